"""Numbers at risk in each group at any times."""

import numpy as np

from riskset._core import cox
from riskset.arrays import Codes, Floats, Sample
from riskset.inference.baseline import ROUNDING


def _totals(bounds: Codes, ordered: Floats, values: Floats, groups: Codes, until: Floats) -> Floats:
    """Of the `values` of each group's rows whose `ordered` time is at most `until`."""
    steps = cox.locate_steps(ordered, bounds, groups, until[:, None])[:, 0]
    return np.asarray(cox.accumulate_steps(values[:, None], bounds)[steps, 0])


def at_risk(sample: Sample, groups: Codes, times: Floats) -> Floats:
    """For each pair of a group and a time."""
    strata, weights = sample.stratum_codes, sample.case_weights
    bounds = np.searchsorted(strata, np.arange(strata[-1] + 2, dtype=np.int32)).astype(np.int32)
    before = times - (np.abs(times) * ROUNDING + 1e-300)
    entered = np.bincount(strata, weights).astype(np.float64)[groups]
    if sample.start is not None:
        order = np.lexsort((sample.start, strata))
        entered = _totals(bounds, sample.start[order], weights[order], groups, before)
    return np.maximum(entered - _totals(bounds, sample.time, weights, groups, before), 0)
