"""Quantiles in which a counted row stands for its copies."""

import numpy as np
from numpy.typing import ArrayLike

from riskset.support.arrays import Floats, Indices


def quantiles(values: Floats, probabilities: ArrayLike, counts: Floats | None) -> Floats:
    """NumPy's default quantiles of the values, each repeated by its count."""
    if counts is None:
        return np.asarray(np.quantile(values, np.asarray(probabilities)))
    order = np.argsort(values)
    ends = np.cumsum(counts[order])
    place, part = np.divmod(np.asarray(probabilities) * (ends[-1] - 1), 1)
    low, high = (values[order[ends[:-1].searchsorted(place + k, "right")]] for k in (0, 1))
    return np.asarray(low + part * (high - low))


def quantile_groups(values: Floats, count: int, counts: Floats | None) -> Indices:
    """Each value's group among `count` of about equal size. Ties stay together."""
    return np.searchsorted(quantiles(values, np.linspace(0, 1, count + 1)[1:-1], counts), values)
