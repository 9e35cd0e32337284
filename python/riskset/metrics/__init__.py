"""Scores of predictions against outcomes. They know no particular model."""
