"""The sampling variation of subjects' cumulative hazards, whatever method measures it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from riskset.arrays import Covariates, Flags, Floats
from riskset.errors import RisksetError


class Spread(ABC):
    """`times` is (m or 1, T) for the m `rows`. Curves count as level past their horizons."""

    @abstractmethod
    def variance(self, rows: Covariates, times: Floats) -> Floats:
        """(m, T): of the cumulative hazard."""

    @abstractmethod
    def deviations(self, rows: Covariates, times: Floats) -> Iterator[Floats]:
        """Batches (b, m, T) of draws of the cumulative hazard's error, the same on every call."""

    @abstractmethod
    def loadings(self, rows: Covariates, times: Floats, weights: Floats, pooled: bool) -> Floats:
        """The errors of Σ_t weights[f, i, t] · Λ(t | row i), on independent unit noises.

        The result is (F, m, D), or (F, D) summed over the rows when `pooled`. Loadings add and
        subtract as the sums do, and their squares add up to the variance.
        """


def require_replication(rows: Covariates, lone_strata: Flags | None, remedy: str) -> None:
    """A baseline that rests on one independent unit shows no variation between units."""
    if lone_strata is not None and lone_strata[rows.stratum_codes].any():
        raise RisksetError(
            "A curve was asked for in a stratum that lies within one cluster or matched set, so "
            f"this method cannot measure the uncertainty of its baseline hazard. {remedy}"
        )
