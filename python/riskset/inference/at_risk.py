"""The total weight of the rows that are at risk, at any times."""

import numpy as np

from riskset._core import cox
from riskset.support.arrays import Codes, Floats, Outcomes
from riskset.support.tolerances import ROUNDING


class AtRisk:
    """A row is at risk after its start and up to its end.

    At a stratum's earliest start nobody would be, so there the rows that are entering count.
    """

    def __init__(self, sample: Outcomes, weights: Floats, n_strata: int = 1) -> None:
        self._bounds = sample.stratum_bounds(n_strata)
        self._ends = sample.time, self._sums_from_each_row(weights)
        self._starts = None
        if sample.start is not None:
            order = np.lexsort((sample.start, sample.stratum_codes))
            self._starts = sample.start[order], self._sums_from_each_row(weights[order])

    def _sums_from_each_row(self, weights: Floats) -> Floats:
        """To the end of its stratum, and then a 0."""
        backwards = self._bounds[-1] - self._bounds[::-1]
        return cox.accumulate_steps(weights[::-1, None], backwards)[::-1, 0]

    def _after(self, ordered: Floats, sums: Floats, strata: Codes, times: Floats) -> Floats:
        rows = cox.locate_steps(ordered, self._bounds, strata, times)
        rows = np.maximum(rows, self._bounds[strata, None])
        return np.where(rows < self._bounds[strata + 1, None], sums[rows], 0)

    def __call__(self, strata: Codes, times: Floats) -> Floats:
        """(m, T): in each of the m strata, at its row of `times`."""
        rounding = np.abs(times) * ROUNDING + 1e-300
        remaining = self._after(*self._ends, strata, times - rounding)
        if self._starts is None:
            return remaining
        earliest = self._starts[0].take(self._bounds[strata, None], mode="clip")
        until = np.where(times - rounding <= earliest, times + rounding, times - rounding)
        return np.maximum(remaining - self._after(*self._starts, strata, until), 0)
