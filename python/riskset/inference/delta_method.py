"""The variance of curves by the delta method, for any model of the form risk · Λ0(t · speed)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskset.inference.curves import ScaledCurves
from riskset.inference.draws import normal_draws
from riskset.inference.influence import BaselineErrors, require_replication
from riskset.inference.resampling import Resampling
from riskset.inference.variance import CurveVariance
from riskset.support.arrays import Covariates, Floats, Indices, blocks


@dataclass(frozen=True)
class _Linearised:
    """The error δΛ of subject i's cumulative hazard at time t, to first order.

    δΛ[i, t] = risk[i] · δΛ0[steps[i, t]] + Σ scale[i, t] · direction[i]·δθ, where δΛ0 and δθ are
    the errors of the baseline and the coefficients. The sum is over the (scale, direction) pairs in
    `terms`: one for the relative risk, and one for the speed if the model has that. For a subject
    known to have survived to the step `since[i]`, the baseline's error up to then is taken away.
    """

    risk: Floats
    steps: Indices
    since: Indices | None
    terms: list[tuple[Floats, Floats]]


def _rise(by_step: Floats, steps: Indices, since: Indices | None) -> Floats:
    """How much a running sum has grown by `steps`, from the step `since` or else from 0."""
    return by_step[steps] if since is None else by_step[steps] - by_step[since]


@dataclass(frozen=True, eq=False, kw_only=True)
class DeltaMethod(CurveVariance):
    """Carries the errors of Λ0's K jumps and of the q coefficients θ over to subjects' curves.

    `baseline` holds those errors, with the jumps' taken at fixed θ. The derivatives below say how
    an error in θ moves the jumps, and each subject's risk and speed.
    """

    curves: Callable[[Covariates], ScaledCurves]
    baseline: BaselineErrors
    jump_slopes: Floats
    """(K, q): −d jump / dθ, at a fixed time on the baseline's clock."""
    risk_gradient: Callable[[Covariates], Floats]
    """(m, q): d log risk / dθ."""
    speed_gradient: Callable[[Covariates], Floats] | None = None
    """(m, q): d log speed / dθ."""
    rates: Floats | None = None
    """By step, with `speed_gradient`: the baseline's rise for each unit of log time."""
    resampling: Resampling
    """The number and seed of the Gaussian multipliers behind a band."""

    @cached_property
    def _slopes(self) -> Floats:
        """(K + 1, q): −dΛ0 / dθ during each step."""
        return self.baseline.estimate.accumulate(self.jump_slopes)

    def _linearise(self, rows: Covariates, times: Floats) -> _Linearised:
        require_replication(
            rows, self.baseline.lone_strata, "Fit without cluster() for such curves."
        )
        curves = self.curves(rows)
        steps, since, risk = curves.steps(times), None, curves.risk[:, None]
        if rows.survived is not None:
            since = curves.steps(rows.survived[:, None])
            steps = np.maximum(steps, since)
        terms = [(risk * _rise(curves.baseline.cumhaz, steps, since), self.risk_gradient(rows))]
        if self.speed_gradient is not None and self.rates is not None:
            terms.append((risk * _rise(self.rates, steps, since), self.speed_gradient(rows)))
        return _Linearised(curves.risk, steps, since, terms)

    def _baseline_variance(self, at: _Linearised) -> Floats:
        """The variance at fixed θ of the baseline's rise from each subject's start to each time."""
        if at.since is None:
            return self.baseline.variance[at.steps]
        variance = np.empty(at.steps.shape)
        for step in np.unique(at.since).tolist():
            rows, later = at.since[:, 0] == step, 1.0 * (np.arange(len(self.jump_slopes)) >= step)
            variance[rows] = self.baseline.weighted_variance(later)[at.steps[rows]]
        return variance

    @property
    def n_sources(self) -> int:
        return max(self.baseline.n_sources, len(self.jump_slopes))

    def at(self, rows: Covariates, times: Floats) -> Floats:
        """risk²·Var(Λ0) + g·(V·g + 2·risk·c), for g = dΛ/dθ, V = Var(θ) and c = Cov(θ, Λ0)."""
        baseline, result = self.baseline, np.empty((len(rows), times.shape[1]))
        width = self.jump_slopes.shape[1]
        for block in blocks(len(rows), times.shape[1] * width):
            at = self._linearise(rows.take(block), times if len(times) == 1 else times[block])
            risk = at.risk[:, None]
            gradient = -risk[..., None] * _rise(self._slopes, at.steps, at.since)
            for scale, direction in at.terms:
                gradient += scale[..., None] * direction[:, None, :]
            weighted = np.tensordot(gradient, baseline.covariance, 1)
            if baseline.cross_covariance is not None:
                weighted += (
                    2 * risk[..., None] * _rise(baseline.cross_covariance, at.steps, at.since)
                )
            result[block] = risk**2 * self._baseline_variance(at)
            result[block] += np.einsum("itq,itq->it", weighted, gradient)
        return np.maximum(result, 0)

    def draws(self, rows: Covariates, times: Floats) -> Iterator[Floats]:
        at = self._linearise(rows, times)
        seed, draws = self.resampling.seed, self.resampling.n_resamples
        cells = max(self.baseline.n_sources, len(self._slopes), len(rows) * times.shape[1])
        for batch in blocks(draws, 8 * cells):
            normal = normal_draws(seed, range(draws)[batch], self.baseline.n_sources)
            jumps, coef = self.baseline.errors(np.ascontiguousarray(normal.T))
            by_step = self.baseline.estimate.accumulate(jumps) - self._slopes @ coef
            errors = at.risk[:, None] * by_step.T.take(at.steps, axis=1)
            if at.since is not None:
                errors -= at.risk[:, None] * by_step.T.take(at.since, axis=1)
            for scale, direction in at.terms:
                if direction.size:
                    errors += scale * (direction @ coef).T[..., None]
            yield errors

    def influence(self, rows: Covariates, times: Floats, weights: Floats, pooled: bool) -> Floats:
        """Each source's influence on the sums, by the chain rule.

        First come the sums' derivatives in the baseline's steps, and from them those in θ and in
        the jumps, which `baseline.of_sums` turns into influences.
        """
        at = self._linearise(rows, times)
        sums, n_rows, n_steps = len(weights), len(rows), len(self._slopes)
        kept = (sums,) if pooled else (sums, n_rows)
        columns = np.arange(np.prod(kept)).reshape(sums, -1, 1)
        if pooled and len(at.steps) == 1:
            on_values = (at.risk @ weights)[:, None, :]
        else:
            on_values = weights * at.risk[:, None]
        places = np.broadcast_to(at.steps * columns.size + columns, on_values.shape)
        totals = np.bincount(places.ravel(), on_values.ravel(), n_steps * columns.size)
        if at.since is not None:
            places = np.broadcast_to(at.since * columns.size + columns, on_values.shape)
            totals -= np.bincount(places.ravel(), on_values.ravel(), len(totals))
        on_steps = totals.reshape(n_steps, -1).astype(np.float64, copy=False)
        on_coef = -self._slopes.T @ on_steps
        for scale, direction in at.terms:
            by_row = np.einsum("fit,it->fi", weights, scale)
            if pooled:
                on_coef += (by_row @ direction).T
            else:
                on_coef += (direction.T[:, None, :] * by_row).reshape(on_coef.shape)
        on_jumps = self.baseline.estimate.accumulate_backwards(on_steps[1:])
        return self.baseline.of_sums(on_jumps, on_coef).T.reshape(*kept, -1)
