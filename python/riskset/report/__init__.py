"""Summary tables and plots."""
