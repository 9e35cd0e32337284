"""A fitting function and its fit class for each model, with the estimation beside it."""
