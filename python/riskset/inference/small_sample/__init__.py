"""Tests and limits that hold when few events or few independent units inform them.

Large-sample theory fails in two ways, and each has its own remedy:

- Few events make an estimate skewed, and tie its standard error to its value (`events`).
- Few clusters or carriers make a sandwich or resampled variance too small and noisy (`leverage`).

A corrected test must pass both remedies, and a corrected interval holds both of theirs. What each
needs to know is read off a proportional hazards model of the same rows (`working_model`).
"""
