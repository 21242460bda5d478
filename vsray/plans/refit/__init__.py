"""Refit: the same plan, with the virtual sensors that have been measured again retrained."""
