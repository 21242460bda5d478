"""What every study shares: a problem, models, the contest among them, and the predictor."""
