"""Impute: a value for every station at every step, with its measured error."""
