"""Quality checks. Each takes one station's readings and returns a mask and a reason."""
