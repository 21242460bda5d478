"""Information density: how much each pair of sensors has in common."""
