"""The sampling variance of subjects' cumulative hazards, whatever method measures it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from riskset.inference.curves import Curves, durations, given_survival
from riskset.inference.draws import normal_draws
from riskset.inference.resampling import Resampling
from riskset.support.arrays import Covariates, Flags, Floats, blocks


class CurveVariance(ABC):
    """Three views of the error of the cumulative hazard Λ(t), for m subjects at T times.

    `times` is (1, T) if the subjects share them, and else (m, T). A curve counts as level past its
    horizon. For a subject who has `survived` to some time, Λ is the rise since then.
    """

    is_resampled = False
    """Whether each subject and time costs a pass over all the refits."""

    @abstractmethod
    def at(self, rows: Covariates, times: Floats) -> Floats:
        """(m, T): the variance, for pointwise intervals."""

    @abstractmethod
    def draws(self, rows: Covariates, times: Floats) -> Iterator[Floats]:
        """New (b, m, T) batches of simulated errors, for bands. Every call gives the same draws."""

    @abstractmethod
    def influence(self, rows: Covariates, times: Floats, weights: Floats, pooled: bool) -> Floats:
        """The influence of D independent sources of error on F sums Σ_t weights[f, i, t]·Λ_i(t).

        The result is (F, m, D), or (F, D) if the sums are `pooled` over the subjects too. It serves
        means and differences: influences add as the sums do, and their squares sum to the variance.
        """

    @property
    def n_sources(self) -> int:
        """About how large D is, which sets the size of a block of work."""
        return Resampling.n_resamples

    def of_area(self, curves: Curves, rows: Covariates, times: Floats) -> Floats:
        """(m, T): the variance of the area under each of `curves`, up to the (1, T) times."""
        variance = np.empty((len(rows), times.size))
        for block in blocks(len(rows), times.size * max(curves.most_jumps, self.n_sources)):
            part = curves.take(block)
            jumps = np.minimum(part.jump_times(), times.max())
            survival = np.exp(-part.held_cumhaz(jumps))
            weights = np.array([-survival * durations(jumps, time) for time in times[0]])
            influence = self.influence(rows.take(block), jumps, weights, pooled=False)
            variance[block] = np.square(influence).sum(axis=-1).T
        return variance


@dataclass(frozen=True, eq=False)
class ParametricVariance(CurveVariance):
    """The delta method for curves that depend on a few parameters, and on nothing else."""

    gradient: Callable[[Covariates, Floats], Floats]
    """(m, T, D): dΛ/dθ times a square root of θ's covariance."""
    resampling: Resampling

    def _since_start(self, rows: Covariates, times: Floats) -> Floats:
        if rows.survived is None:
            return self.gradient(rows, times)
        start = rows.survived[:, None]
        return self.gradient(rows, np.maximum(times, start)) - self.gradient(rows, start)

    def at(self, rows: Covariates, times: Floats) -> Floats:
        return np.asarray(np.square(self._since_start(rows, times)).sum(axis=-1))

    def draws(self, rows: Covariates, times: Floats) -> Iterator[Floats]:
        gradient, numbers = self._since_start(rows, times), range(self.resampling.n_resamples)
        for batch in blocks(len(numbers), gradient[..., 0].size):
            normal = normal_draws(self.resampling.seed, numbers[batch], gradient.shape[-1])
            yield np.tensordot(normal, gradient, (1, 2))

    def influence(self, rows: Covariates, times: Floats, weights: Floats, pooled: bool) -> Floats:
        result = "fd" if pooled else "fid"
        return np.asarray(np.einsum(f"fit,itd->{result}", weights, self._since_start(rows, times)))


@dataclass(frozen=True, eq=False)
class LogRiskVariance(CurveVariance):
    """An error in each subject's log relative risk alone, which scales the whole curve."""

    curves: Callable[[Covariates], Curves]
    on_log_risk: Callable[[Covariates], Floats]
    """(m, D): the influence of each source of error on each subject's log risk."""
    resampling: Resampling

    def _cumhaz(self, rows: Covariates, times: Floats) -> Floats:
        return given_survival(self.curves(rows), rows).held_cumhaz(times)

    def at(self, rows: Covariates, times: Floats) -> Floats:
        variance: Floats = np.square(self.on_log_risk(rows)).sum(axis=1, keepdims=True)
        return variance * self._cumhaz(rows, times) ** 2

    def draws(self, rows: Covariates, times: Floats) -> Iterator[Floats]:
        se = np.sqrt(self.at(rows, times))
        normal = normal_draws([self.resampling.seed, 1], range(self.resampling.n_resamples), 1)
        return (se[None] * draw for draw in normal)

    def influence(self, rows: Covariates, times: Floats, weights: Floats, pooled: bool) -> Floats:
        by_row = np.einsum("fit,it->fi", weights, self._cumhaz(rows, times))
        on_log_risk = self.on_log_risk(rows)
        return np.asarray(by_row @ on_log_risk if pooled else by_row[..., None] * on_log_risk)


@dataclass(frozen=True, eq=False)
class UnboundedVariance(CurveVariance):
    """Where an infinite coefficient drives a curve to 0 or 1, it could lie anywhere between."""

    is_undetermined: Callable[[Covariates, Floats], Flags]

    def at(self, rows: Covariates, times: Floats) -> Floats:
        return np.where(self.is_undetermined(rows, times), np.inf, 0)

    def draws(self, rows: Covariates, times: Floats) -> Iterator[Floats]:
        return iter(())

    def influence(self, rows: Covariates, times: Floats, weights: Floats, pooled: bool) -> Floats:
        # One source of error, large enough to move those survival probabilities across [0, 1].
        moved = weights * self.is_undetermined(rows, times)
        return np.asarray(moved.sum(axis=(1, 2) if pooled else 2)[..., None])


class SumOfVariances(CurveVariance):
    """That of an estimate's own error, and of a second error that is independent of it."""

    def __init__(self, own: CurveVariance, added: CurveVariance) -> None:
        self.own, self.added, self.is_resampled = own, added, own.is_resampled

    @property
    def n_sources(self) -> int:
        return self.own.n_sources

    def at(self, rows: Covariates, times: Floats) -> Floats:
        return self.own.at(rows, times) + self.added.at(rows, times)

    def draws(self, rows: Covariates, times: Floats) -> Iterator[Floats]:
        added = (draw for batch in self.added.draws(rows, times) for draw in batch)
        for batch in self.own.draws(rows, times):
            yield batch + np.array(list(islice(added, len(batch))) or 0)

    def influence(self, rows: Covariates, times: Floats, weights: Floats, pooled: bool) -> Floats:
        parts = [part.influence(rows, times, weights, pooled) for part in (self.own, self.added)]
        return np.concatenate(parts, axis=-1)
