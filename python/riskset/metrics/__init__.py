"""Scores of predictions against outcomes. They know a fit only by its public members."""
