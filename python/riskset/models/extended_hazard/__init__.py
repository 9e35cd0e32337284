"""The linear extended hazard family."""
