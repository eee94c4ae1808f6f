"""Scores, significance tests and reports. Predictions go in; nothing here needs torch."""
