"""Sweep: which model, trained on which data, does best."""
