"""Forecasters: models that give every lead of every station of a pool, from the recent past."""
