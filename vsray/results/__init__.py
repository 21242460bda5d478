"""A typed result for each study, and the one table of scores. Nothing here is prose."""
