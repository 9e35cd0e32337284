"""Refits under resampling weights, and the variance of coefficients and curves among them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np

from riskset.errors import RisksetError
from riskset.inference.coefficients import Coefficients, Status, Statuses
from riskset.inference.curves import Curves, given_survival
from riskset.inference.influence import lone_strata, require_replication
from riskset.inference.resampling import Multipliers, Resampling
from riskset.inference.variance import CurveVariance
from riskset.support.arrays import Covariates, Flags, Floats, Sample, blocks

_MOST_KEPT_CELLS = 1 << 19  # moments for more subjects and times than this are not cached
_MOST_FAILED = 0.05  # with more failures, the refits that remain are no fair sample
_MOST_INFINITE = 0.025  # a 95% limit lies among the infinite replicates beyond this share

Refit = Callable[[Floats], tuple[Floats, Statuses, Flags]]
"""(b, n) multipliers to coefficients (b, q), their status (b, q) and success (b,)."""
ReplicateCumhaz = Callable[[Floats, Floats, Covariates, Floats], Floats]
"""Coefficients (b, q), multipliers (b, n), rows and times to cumulative hazards (b, m, T)."""


def require_few_failures(failed: int, total: int, scheme: str) -> None:
    if failed > _MOST_FAILED * total:
        raise RisksetError(
            f"{failed} of {total} {scheme} resamples could not be fitted, and the limit is "
            f"{_MOST_FAILED:.0%}. The data hold too few events for this model: use fewer terms, "
            "or another method."
        )


def _refit_batch(
    refit: Refit, multipliers: Multipliers, numbers: range
) -> tuple[Floats, Statuses, Flags]:
    return refit(multipliers.draw(numbers))


@dataclass(frozen=True, eq=False, kw_only=True)
class Replicates:
    """The q coefficients of B refits, each under its own draw of the `multipliers`."""

    multipliers: Multipliers
    coef: Floats
    """(B, q), finite where the refit succeeded."""
    status: Statuses
    succeeded: Flags

    @classmethod
    def run(
        cls, refit: Refit, multipliers: Multipliers, resampling: Resampling, seconds_each: float
    ) -> Self:
        """`refit` should release the GIL, and must pickle in order to run on a cluster."""
        work = partial(_refit_batch, refit, multipliers)
        coef, status, succeeded = resampling.replicate(
            work, seconds_each, multipliers.n_rows, multipliers.scheme
        )
        result = cls(multipliers=multipliers, coef=coef, status=status, succeeded=succeeded)
        require_few_failures(result.n_failed, len(coef), multipliers.scheme)
        return result

    @property
    def n_failed(self) -> int:
        return int(np.count_nonzero(~self.succeeded))

    def describe(self) -> str:
        failed = f", of which {self.n_failed} failed" if self.n_failed else ""
        return f"{len(self.coef):,} resamples{failed}"

    def variance(
        self, sample: Sample, cumhaz: ReplicateCumhaz, curves: Callable[[Covariates], Curves]
    ) -> "ResampledVariance":
        """The variance of subjects' curves among the refits.

        The refits' baselines would be too large to keep, so `cumhaz` makes each one again from its
        coefficients and weights, a batch at a time.
        """
        lone, numbers = (
            lone_strata(sample.stratum_codes, self.multipliers.units),
            range(len(self.coef)),
        )

        def refitted(rows: Covariates, times: Floats) -> Iterator[Floats]:
            require_replication(rows, lone, 'Use method="asymptotic".')
            for batch in blocks(len(numbers), 8 * max(len(sample), len(rows) * times.shape[1])):
                kept = self.succeeded[batch]
                if kept.any():
                    multipliers = self.multipliers.draw(numbers[batch])[kept]
                    yield cumhaz(self.coef[batch][kept], multipliers, rows, times)

        return ResampledVariance(refitted, curves)

    def coefficients(self, coef: Floats, status: Statuses) -> Coefficients:
        """The fit's own `coef` and `status`, with the refits' covariance as theirs."""
        status = status.copy()
        columns = np.flatnonzero(status == Status.ESTIMATED)
        infinite = self.status[np.ix_(self.succeeded, columns)] == Status.INFINITE
        unbounded = infinite.mean(axis=0) > _MOST_INFINITE
        status[columns[unbounded]] = Status.UNBOUNDED
        columns = columns[~unbounded]
        values = self.coef[np.ix_(self.succeeded, columns)]
        # Where a solver left an infinite coefficient is arbitrary: count it as the most extreme.
        finite = np.where(infinite[:, ~unbounded], coef[columns], values)
        values = np.clip(values, finite.min(axis=0), finite.max(axis=0))
        values -= values.mean(axis=0)
        return Coefficients.of(coef, status, values.T @ values / (len(values) - 1))


def _deviations(batch: Floats, centre: Floats) -> Floats:
    """`batch` − `centre`, in place. Huge values are capped, so that their squares are finite."""
    return np.subtract(np.minimum(batch, 1e100, out=batch), centre, out=batch)


@dataclass(frozen=True, eq=False)
class ResampledVariance(CurveVariance):
    """The variance of cumulative hazards among refits. Each refit is one source of error."""

    refitted: Callable[[Covariates, Floats], Iterator[Floats]]
    """Rows and times to new (b, m, T) batches of the refits' cumulative hazards."""
    curves: Callable[[Covariates], Curves]
    """The curves of the original fit."""
    _latest: list[Any] = field(default_factory=lambda: [None] * 3, init=False)
    """The last rows and times with their moments, which a band needs for `at` and for `draws`."""

    is_resampled = True

    def _batches(self, rows: Covariates, times: Floats) -> Iterator[Floats]:
        if rows.survived is None:
            return self.refitted(rows, times)
        start = rows.survived[:, None]
        both = self.refitted(rows, np.hstack([start, np.maximum(times, start)]))
        return (batch[..., 1:] - batch[..., :1] for batch in both)

    def _moments(self, rows: Covariates, times: Floats) -> tuple[Floats, Floats, Floats]:
        """The refits' mean, the factor that takes it to the estimate, and their variance.

        Refits overfit more than the fit does, so their mean is not the estimate. It is their
        coefficient of variation that carries over: the estimate's standard error is their standard
        deviation times estimate / mean.
        """
        asked_rows, asked_times, moments = tuple(self._latest)
        if asked_rows is rows and asked_times is times:
            return moments  # type: ignore[no-any-return]
        estimate, count = given_survival(self.curves(rows), rows).held_cumhaz(times), 0
        total, squares = np.zeros((2, *estimate.shape))
        for batch in self._batches(rows, times):
            count += len(batch)
            batch = _deviations(batch, np.minimum(estimate, 1e100))
            total += batch.sum(axis=0)
            squares += np.einsum("bit,bit->it", batch, batch)
        mean = estimate + total / count
        factor = np.divide(estimate, mean, out=np.ones_like(mean), where=mean > 1e-9 * estimate)
        variance = np.maximum(squares - total**2 / count, 0) / (count - 1)
        if mean.size <= _MOST_KEPT_CELLS:
            self._latest[:] = rows, times, (mean, factor, variance)
        return mean, factor, variance

    def at(self, rows: Covariates, times: Floats) -> Floats:
        _, factor, variance = self._moments(rows, times)
        return factor**2 * variance

    def draws(self, rows: Covariates, times: Floats) -> Iterator[Floats]:
        mean, factor, _ = self._moments(rows, times)
        return (_deviations(batch, mean) * factor for batch in self._batches(rows, times))

    def influence(self, rows: Covariates, times: Floats, weights: Floats, pooled: bool) -> Floats:
        def combine(batch: Floats) -> Floats:
            if pooled:
                return np.tensordot(weights, batch, ((1, 2), (1, 2)))
            return (weights.transpose(1, 0, 2) @ batch.transpose(1, 2, 0)).transpose(1, 0, 2)

        sums = np.concatenate([combine(batch) for batch in self.draws(rows, times)], axis=-1)
        return sums / np.sqrt(sums.shape[-1] - 1)  # type: ignore[no-any-return]
