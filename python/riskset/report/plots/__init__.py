"""Plots of tables. Each takes `ax=` and returns the Axes; none needs Matplotlib until called."""
