"""Estimate: virtual sensors at new sites, and backups for real stations."""
