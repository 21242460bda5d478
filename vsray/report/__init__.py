"""A run's tables into one HTML file that opens offline."""
