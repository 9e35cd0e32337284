"""The adaptive elastic net estimate, its refits and its votes, on arrays."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from riskset._core import penalized
from riskset.inference import voting
from riskset.inference.coefficients import Status, Statuses
from riskset.inference.draws import stable_generator
from riskset.inference.quadratic import generalised_inverse
from riskset.inference.replicates import Replicates
from riskset.inference.resampling import Multipliers, Resampling
from riskset.models.cox.hazards import ProportionalHazards
from riskset.models.penalized.problem import Problem, status_at
from riskset.models.penalized.tuning import Penalties
from riskset.support.arrays import Flags, Floats, Indices, Sample

_TOLERANCE = 1e-9
_REPLICATE_TOLERANCE = 2e-3
"""Refits only measure variation, which is far larger than this, so they may stop sooner."""
_NULL_SHARES = 4000
"""The number of permuted covariates' vote shares that is enough to find the threshold."""


def _solve(
    problem: Problem, penalties: Penalties, start: Floats, weights: Floats, tolerance: float
) -> tuple[Floats, Statuses, Flags, Floats]:
    """A fit for each row of `weights`: its coefficients, statuses, convergence and lambda1."""
    coef, free_status, converged, lambda1 = penalized.adaptive(
        problem.solver_view(), penalties.solver_view(tolerance), weights, start, problem.free_start
    )
    coef = problem.on_data_scale(coef)
    status = status_at(problem.status, coef)
    status[:, problem.places[: problem.n_free]] = free_status
    return coef, status, converged, lambda1


def _refit(
    problem: Problem, penalties: Penalties, start: Floats, multipliers: Floats
) -> tuple[Floats, Statuses, Flags]:
    weights = multipliers * problem.weights
    return _solve(problem, penalties, start, weights, _REPLICATE_TOLERANCE)[:3]


def _warm_start(problem: Problem, penalties: Penalties) -> Floats:
    """The data's own ridge fit, from which the ridge fit of each resample starts."""
    view, weights, start = problem.solver_view(), problem.weights, problem.ridge_start
    ridge, _, _ = penalized.ridge(view, weights, start, penalties.lambda2, _REPLICATE_TOLERANCE)
    # A refit must run up to an infinite coefficient again in order to find it infinite.
    infinite = problem.status[problem.places[: problem.n_free]] == Status.INFINITE
    ridge[: problem.n_free][infinite] = 0
    return ridge


def replicates(
    problem: Problem, penalties: Penalties, multipliers: Multipliers, resampling: Resampling
) -> Replicates:
    """The selection and estimation, repeated under each resample's weights."""
    refit = partial(_refit, problem, penalties, _warm_start(problem, penalties))
    q, n = problem.columns.shape
    seconds = n * (200 + q * (5 + min(q, 150) / 10)) * 1e-9
    return Replicates.run(refit, multipliers, resampling, seconds)


def _null_shares(
    problem: Problem, penalties: Penalties, multipliers: Multipliers, number: int
) -> Floats:
    """The share of perturbed fits that keep each penalized covariate, once its rows are permuted.

    `number` says which permutation. Wide data are fitted in parts, to bound the memory.
    """
    order = stable_generator([multipliers.seed, number]).permutation(multipliers.n_rows)
    permuted, count = problem.permuted(order), voting.FITS_PER_PERMUTATION
    start, fits = _warm_start(permuted, penalties), range(number * count, (number + 1) * count)
    parts = np.array_split(fits, min(count, 1 + problem.columns.size // 100_000))
    kept = [
        _refit(permuted, penalties, start, multipliers.draw(range(part[0], part[-1] + 1)))[0] != 0
        for part in parts
    ]
    shares: Floats = np.vstack(kept).mean(axis=0)[problem.places[problem.n_free :]]
    return shares


def vote(
    problem: Problem,
    penalties: Penalties,
    perturbed: Replicates,
    threshold: float | None,
    resampling: Resampling,
) -> voting.Votes:
    """Each covariate's share of the perturbed fits that keep it, and the share that it needs.

    Without a `threshold` from the caller, that is set from the shares of covariates which
    permutation has cut off from the outcome. Unpenalized terms are always kept.
    """
    share = (perturbed.coef != 0)[perturbed.succeeded].mean(axis=0)
    share[problem.places[: problem.n_free]] = 1
    if threshold is None and problem.n_free < len(problem.columns):
        # The shares are pooled, so many columns need few permutations.
        count = int(np.clip(_NULL_SHARES // len(problem.columns), 2, voting.NULL_PERMUTATIONS))
        work = partial(_null_shares, problem, penalties, perturbed.multipliers)
        shares = list(resampling.map(work, range(count), "permutations"))
        threshold = voting.permutation_threshold(
            np.concatenate(shares), len(problem.columns) / problem.events
        )
    return voting.Votes(share, 0.5 if threshold is None else threshold)


@dataclass(frozen=True, eq=False, kw_only=True)
class Selection:
    """One adaptive elastic net fit: the selected model, and the penalties that gave it."""

    hazards: ProportionalHazards
    status: Statuses
    penalties: Penalties
    lambda1: float
    converged: bool

    @classmethod
    def of(cls, sample: Sample, problem: Problem, penalties: Penalties, n_strata: int) -> Self:
        coef, status, converged, lambda1 = _solve(
            problem, penalties, problem.ridge_start, problem.weights[None], _TOLERANCE
        )
        return cls(
            hazards=ProportionalHazards.of(sample, coef[0], problem.ties, n_strata),
            status=status[0],
            penalties=penalties,
            lambda1=float(lambda1[0]),
            converged=bool(converged[0]),
        )

    @property
    def columns(self) -> Indices:
        """The design's columns that are in the selected model."""
        return np.flatnonzero((self.status == Status.ESTIMATED) | (self.status == Status.INFINITE))

    def predictor_sd(self, problem: Problem) -> float:
        """The standard deviation of the penalized part of the linear predictor."""
        coef = self.hazards.coef[problem.places] * problem.scales
        coef[: problem.n_free] = 0
        return float(np.sqrt(np.average(problem.predictor(coef) ** 2, weights=problem.weights)))

    def rescaled(self, sample: Sample, problem: Problem, sd: float) -> Self:
        """The fit again, rescaled so that its `predictor_sd` is `sd`."""
        own = self.predictor_sd(problem)
        if not own:
            return self
        penalties = replace(self.penalties, scale=self.penalties.scale * sd / own)
        return self.of(sample, problem, penalties, len(self.hazards.baseline.horizons))

    def root_mean_square_error(self, sample: Sample) -> Floats:
        """√(variance + bias²) for each selected coefficient, and 0 for the others.

        The variance is that of an unpenalized refit of the selected model. The bias is the Newton
        step from the shrunken estimate towards that refit.
        """
        x, likelihood = sample.columns(self.columns), self.hazards.likelihood(sample)
        inverse = generalised_inverse(likelihood.information(x))
        variance = np.diag(inverse)
        if sample.needs_sandwich:
            variance = np.square(self.hazards.influence(sample, self.columns, inverse)).sum(axis=0)
        error = np.zeros(len(self.status))
        error[self.columns] = np.sqrt(variance + (inverse @ (likelihood.gradient() @ x)) ** 2)
        return error

    def influence(self, sample: Sample, problem: Problem) -> Floats:
        """Each cluster's (or row's) first-order effect on the coefficients of `columns`.

        In high dimensions the information may be singular, so the ridge penalty's curvature is
        added to it.
        """
        x, likelihood = sample.columns(self.columns), self.hazards.likelihood(sample)
        information = likelihood.information(x)
        if problem.is_high_dimensional:
            ridge = 2 * self.penalties.lambda2 * sample.case_weights.sum() / self.penalties.scale
            variances = np.zeros(len(self.status))
            variances[problem.places[problem.n_free :]] = problem.scales[problem.n_free :] ** 2
            information += np.diag(ridge * variances[self.columns])
        return self.hazards.influence(sample, self.columns, generalised_inverse(information))
