"""What every study shares: a problem, models, their evaluation, and the predictor."""
