"""Sites that have only a short count."""
