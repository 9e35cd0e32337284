"""Weighted numbers of rows in each group: in all, or at risk at any times."""

import numpy as np

from riskset._core import cox
from riskset.arrays import Codes, Flags, Floats, Sample
from riskset.inference.baseline import ROUNDING


def _totals(bounds: Codes, ordered: Floats, values: Floats, groups: Codes, until: Floats) -> Floats:
    """Of the `values` of each group's rows whose `ordered` time is at most `until`."""
    steps = cox.locate_steps(ordered, bounds, groups, until[:, None])[:, 0]
    return np.asarray(cox.accumulate_steps(values[:, None], bounds)[steps, 0])


def by_group(sample: Sample, chosen: Flags | None = None) -> Floats:
    """Of the `chosen` rows, in groups of which none is empty."""
    weights = sample.case_weights if chosen is None else sample.case_weights * chosen
    return np.add.reduceat(weights, sample.stratum_bounds()[:-1])


def at_risk(sample: Sample, groups: Codes, times: Floats) -> Floats:
    """For each pair of a group and a time."""
    strata, weights = sample.stratum_codes, sample.case_weights
    bounds = sample.stratum_bounds()
    before = times - (np.abs(times) * ROUNDING + 1e-300)
    entered = by_group(sample)[groups]
    if sample.start is not None:
        order = np.lexsort((sample.start, strata))
        entered = _totals(bounds, sample.start[order], weights[order], groups, before)
    return np.maximum(entered - _totals(bounds, sample.time, weights, groups, before), 0)
