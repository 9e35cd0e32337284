"""Numbers at risk, and of events and censorings, in each group at any times."""

import numpy as np

from riskset._core import cox
from riskset.arrays import Codes, Floats, Sample
from riskset.inference.baseline import ROUNDING


def counts_at(sample: Sample, n_groups: int, groups: Codes, times: Floats) -> dict[str, Floats]:
    """For (group, time) pairs sorted by both. Events and censorings are since the time before."""
    strata, weights = sample.stratum_codes, sample.case_weights
    bounds = np.searchsorted(strata, np.arange(n_groups + 1)).astype(np.int32)
    margin = np.abs(times) * ROUNDING + 1e-300

    def total(ordered: Floats, values: Floats, until: Floats) -> Floats:
        steps = cox.locate_steps(ordered, bounds, groups, until[:, None])[:, 0]
        return cox.accumulate_steps(values, bounds)[steps]

    entered = np.bincount(strata, weights, n_groups)[groups]
    if sample.start is not None:
        order = np.lexsort((sample.start, strata))
        entered = total(sample.start[order], weights[order, None], times - margin)[:, 0]
    gone = total(sample.time, weights[:, None], times - margin)[:, 0]
    ended = total(
        sample.time,
        np.column_stack([weights * sample.event, weights * ~sample.event]),
        times + margin,
    )
    ended[1:] -= ended[:-1] * (groups[1:] == groups[:-1])[:, None]
    return {
        "n_risk": np.maximum(entered - gone, 0),
        "n_event": ended[:, 0],
        "n_censor": ended[:, 1],
    }
