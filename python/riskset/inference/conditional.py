"""Curves for subjects who are known to have survived to some time."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from riskset.inference.curves import Curves, durations
from riskset.support.arrays import Covariates, Floats

# Where less than e^−this is left at the start, a difference of two areas would be mostly rounding.
_LARGEST_CUMHAZ_FOR_AREAS = 12.0


@dataclass(frozen=True, eq=False)
class ConditionalCurves(Curves):
    """S(t) / S(start), which is 1 until the start. Times keep their scale and origin."""

    whole: Curves
    start: Floats
    """(m, 1)."""

    def __len__(self) -> int:
        return len(self.whole)

    @cached_property
    def _before(self) -> Floats:
        return self.whole.held_cumhaz(self.start)

    @property
    def horizon(self) -> Floats:
        return np.maximum(self.whole.horizon, self.start[:, 0])

    @property
    def most_knots(self) -> int:
        return self.whole.most_knots

    def take(self, rows: slice) -> Self:
        return replace(self, whole=self.whole.take(rows), start=self.start[rows])

    def knots(self) -> Floats:
        return np.maximum(self.whole.knots(), self.start)

    def held_cumhaz(self, times: Floats) -> Floats:
        return self.whole.held_cumhaz(np.maximum(times, self.start)) - self._before

    def smoothed_hazard(self, times: Floats) -> Floats:
        return np.where(times < self.start, 0, self.whole.smoothed_hazard(times))

    def tail_hazard(self) -> Floats:
        return self.whole.tail_hazard()

    def passing_times(self, levels: Floats) -> Floats:
        return np.maximum(self.whole.passing_times(levels + self._before), self.start)

    def area(self, times: Floats) -> Floats:
        start = np.clip(self.start, 0, times)
        end = np.minimum(times, np.maximum(self.whole.horizon[:, None], 0))
        area = self.whole.area(end) - self.whole.area(np.minimum(start, end))
        area = start + area * np.exp(np.minimum(self._before, _LARGEST_CUMHAZ_FOR_AREAS))
        for row in np.flatnonzero(self._before > _LARGEST_CUMHAZ_FOR_AREAS).tolist():
            alone = self.take(slice(row, row + 1))
            edges = np.append(0, alone.knots())[None]
            survival = np.exp(-alone.held_cumhaz(edges))
            area[row] = [(survival * durations(edges, time)).sum() for time in times[row]]
        return area


def given_survival(curves: Curves, rows: Covariates) -> Curves:
    """The `curves` of `rows`, from the time to which each has survived."""
    return curves if rows.survived is None else ConditionalCurves(curves, rows.survived[:, None])
