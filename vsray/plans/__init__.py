"""A stored plan: its verdicts, its monitoring and its refit."""
