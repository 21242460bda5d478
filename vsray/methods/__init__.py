"""The mathematics: arrays in and out, with no knowledge of Ray or of files."""
