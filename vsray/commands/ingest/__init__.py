"""Ingest: from files to a version of a dataset."""
