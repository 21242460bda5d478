"""A predictor as a graph that runs on a device, with neither vsray nor torch."""
