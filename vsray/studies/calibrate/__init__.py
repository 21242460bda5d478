"""Calibrate: a reference instrument's reading, from a cheap sensor's raw signals."""
