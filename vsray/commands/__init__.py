"""The commands that are no study, and the execution of every request."""
