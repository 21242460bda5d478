"""The rules of evidence: splits, metrics and intervals."""
