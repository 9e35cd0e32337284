"""Curves, resampling, intervals and bands, written once for every model."""
