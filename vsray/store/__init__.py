"""Datasets and runs, under one root that all nodes and users share."""
