"""Monitor: whether a plan's kept sensors, and the network that they stand for, are as they were."""
