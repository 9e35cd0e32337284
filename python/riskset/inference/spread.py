"""The sampling variation of subjects' cumulative hazards, whatever method measures it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from riskset.errors import RisksetError
from riskset.inference.curves import Curves, durations
from riskset.support.arrays import Covariates, Flags, Floats, blocks


class Spread(ABC):
    """`times` is (m or 1, T) for the m `rows`. Curves count as level past their horizons.

    For rows that have `survived` to some time, the cumulative hazard is that since then.
    """

    @property
    def is_resampled(self) -> bool:
        """Whether each subject and time costs a pass over the refits."""
        return False

    @abstractmethod
    def variance(self, rows: Covariates, times: Floats) -> Floats:
        """(m, T): of the cumulative hazard."""

    @abstractmethod
    def deviations(self, rows: Covariates, times: Floats) -> Iterator[Floats]:
        """New (b, m, T) batches of draws of the cumulative hazard's error, alike on every call."""

    @abstractmethod
    def loadings(self, rows: Covariates, times: Floats, weights: Floats, pooled: bool) -> Floats:
        """The errors of Σ_t weights[f, i, t] · Λ(t | row i), on independent unit noises.

        The result is (F, m, D), or (F, D) summed over the rows when `pooled`. Loadings add and
        subtract as the sums do, and their squares add up to the variance.
        """

    @property
    def size(self) -> int:
        """About how many noises the loadings have."""
        return 2000

    def area_variance(self, curves: Curves, rows: Covariates, times: Floats) -> Floats:
        """(m, T): of the area under each of `curves`, up to each of the (1, T) times."""
        variance = np.empty((len(rows), times.size))
        for block in blocks(len(rows), times.size * max(curves.most_knots, self.size)):
            part = curves.take(block)
            knots = np.minimum(part.knots(), times.max())
            survival = np.exp(-part.held_cumhaz(knots))
            weights = np.array([-survival * durations(knots, time) for time in times[0]])
            loadings = self.loadings(rows.take(block), knots, weights, pooled=False)
            variance[block] = np.square(loadings).sum(axis=-1).T
        return variance


@dataclass(frozen=True, eq=False)
class LimitSpread(Spread):
    """Where an infinite coefficient drives a curve to 0 or 1, it could lie anywhere between."""

    inner: Spread
    undetermined: Callable[[Covariates, Floats], Flags]

    @property
    def is_resampled(self) -> bool:
        return self.inner.is_resampled

    @property
    def size(self) -> int:
        return self.inner.size

    def variance(self, rows: Covariates, times: Floats) -> Floats:
        return np.where(self.undetermined(rows, times), np.inf, self.inner.variance(rows, times))

    def deviations(self, rows: Covariates, times: Floats) -> Iterator[Floats]:
        return self.inner.deviations(rows, times)

    def loadings(self, rows: Covariates, times: Floats, weights: Floats, pooled: bool) -> Floats:
        # One more noise, large enough to move those survival probabilities across [0, 1].
        extra = (weights * self.undetermined(rows, times)).sum(axis=(1, 2) if pooled else 2)
        usual = self.inner.loadings(rows, times, weights, pooled)
        return np.concatenate([usual, extra[..., None]], axis=-1)


@dataclass(frozen=True, eq=False)
class SumSpread(Spread):
    """Of two independent errors."""

    first: Spread
    second: Spread

    @property
    def is_resampled(self) -> bool:
        return self.first.is_resampled

    @property
    def size(self) -> int:
        return self.first.size

    def variance(self, rows: Covariates, times: Floats) -> Floats:
        return self.first.variance(rows, times) + self.second.variance(rows, times)

    def deviations(self, rows: Covariates, times: Floats) -> Iterator[Floats]:
        others = (draw for batch in self.second.deviations(rows, times) for draw in batch)
        for batch in self.first.deviations(rows, times):
            yield batch + np.array(list(islice(others, len(batch))))

    def loadings(self, rows: Covariates, times: Floats, weights: Floats, pooled: bool) -> Floats:
        parts = [part.loadings(rows, times, weights, pooled) for part in (self.first, self.second)]
        return np.concatenate(parts, axis=-1)


def require_replication(rows: Covariates, lone_strata: Flags | None, remedy: str) -> None:
    """A baseline that rests on one independent unit shows no variation between units."""
    if lone_strata is not None and lone_strata[rows.stratum_codes].any():
        raise RisksetError(
            "A curve was asked for in a stratum that lies within one cluster or matched set, so "
            f"this method cannot measure the uncertainty of its baseline hazard. {remedy}"
        )
