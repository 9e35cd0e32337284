"""Curves with a formula, such as a parametric model's."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from riskset.inference.curves import Curves
from riskset.support.arrays import Covariates, Floats

_GRID_POINTS, _QUADRATURE_NODES = 2000, 64


@dataclass(frozen=True, eq=False)
class SmoothCurves(Curves):
    """All else is worked out numerically from the cumulative hazard."""

    formula: Callable[[Covariates, Floats], Floats]
    """Subjects and (m or 1, T) times, none negative, to (m, T) cumulative hazards."""
    rows: Covariates
    end: float
    """The last time at which the curves are known."""

    is_smooth = True

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def horizon(self) -> Floats:
        return np.full(len(self), self.end)

    @property
    def most_jumps(self) -> int:
        return _GRID_POINTS

    def take(self, rows: slice) -> Self:
        return replace(self, rows=self.rows.take(rows))

    def jump_times(self) -> Floats:
        return np.linspace(0, self.end, _GRID_POINTS + 1)[None, 1:]

    def held_cumhaz(self, times: Floats) -> Floats:
        return self.formula(self.rows, np.clip(times, 0, self.end))

    def smoothed_hazard(self, times: Floats) -> Floats:
        step = 1e-7 * self.end
        earlier = np.clip(times, 0, self.end - step)
        return (self.held_cumhaz(earlier + step) - self.held_cumhaz(earlier)) / step

    def area(self, times: Floats) -> Floats:
        rule = zip(*np.polynomial.legendre.leggauss(_QUADRATURE_NODES), strict=True)
        heights = [weight * np.exp(-self.held_cumhaz(times * (1 + x) / 2)) for x, weight in rule]
        return np.asarray(times / 2 * np.sum(heights, axis=0))
