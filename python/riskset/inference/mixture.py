"""The weighted mean of several models' survival curves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from riskset.inference.curves import Curves
from riskset.support.arrays import Floats


@dataclass(frozen=True, eq=False)
class MixedCurves(Curves):
    """S(t) = Σ share·S_part(t), which is known up to the earliest of the parts' horizons.

    When it is extended past that time, each part is extended by its own rule and then averaged.
    """

    parts: Sequence[Curves]
    shares: Sequence[float]

    def __len__(self) -> int:
        return len(self.parts[0])

    @property
    def horizon(self) -> Floats:
        return np.asarray(np.min([part.horizon for part in self.parts], axis=0))

    @property
    def most_jumps(self) -> int:
        return sum(part.most_jumps for part in self.parts)

    def take(self, rows: slice) -> Self:
        return replace(self, parts=[part.take(rows) for part in self.parts])

    def _mean(self, read: Callable[[Curves], Floats]) -> Floats:
        total = self.shares[0] * read(self.parts[0])
        for share, part in zip(self.shares[1:], self.parts[1:], strict=True):
            total += share * read(part)
        return total

    def _mixed(self, cumhaz: Callable[[Curves], Floats]) -> Floats:
        """−log of the mean survival. It goes through 1 − S, to keep small hazards accurate."""
        failure = self._mean(lambda part: -np.expm1(-cumhaz(part)))
        return -np.log1p(-np.minimum(failure, 1 - 2.0**-53))

    def jump_times(self) -> Floats:
        jumps = [part.jump_times() for part in self.parts]
        rows = max(map(len, jumps))
        joined = np.hstack([np.broadcast_to(times, (rows, times.shape[1])) for times in jumps])
        return np.minimum(np.sort(joined, axis=1), self.horizon[:, None])

    def held_cumhaz(self, times: Floats) -> Floats:
        return self._mixed(lambda part: part.held_cumhaz(times))

    def cumhaz(self, times: Floats, extend: bool = False) -> Floats:
        return self._mixed(lambda part: part.cumhaz(times, extend))

    def area(self, times: Floats) -> Floats:
        return self._mean(lambda part: part.area(times))

    def restricted_mean(self, times: Floats, extend: bool = False) -> Floats:
        return self._mean(lambda part: part.restricted_mean(times, extend))

    def smoothed_hazard(self, times: Floats) -> Floats:
        density = self._mean(lambda p: p.smoothed_hazard(times) * np.exp(-p.held_cumhaz(times)))
        return density * np.exp(self.held_cumhaz(times))
