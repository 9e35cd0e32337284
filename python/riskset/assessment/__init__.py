"""Fits judged on new rows, across folds, or over resamples."""
