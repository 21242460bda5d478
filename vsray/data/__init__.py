"""A dataset as panels for a study: its scope, blocks, pair statistics and new readings."""
