"""The few sizes below which a number is taken for rounding error, or for 0."""

TINY = 1e-300
"""Added to a divisor or used as its floor, so that 0 / 0 is 0. No real quantity is this small."""
TINY_ROOT = 1e-150
"""The same, for a number that will be squared."""
ROUNDING = 1e-12
"""The relative error that a long sum or a few products may gather."""
CANCELLATION = 1e-9
"""The relative size at which a difference of two large sums, or a matrix's pivot, is rounding."""
