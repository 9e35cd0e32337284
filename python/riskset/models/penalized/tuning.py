"""The adaptive elastic net's penalties, by an information criterion or by cross-validation."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from riskset._core import cox, penalized
from riskset.errors import RisksetError
from riskset.inference.baseline import risk_sets
from riskset.inference.folds import Folds
from riskset.inference.quadratic import generalised_inverse
from riskset.inference.resampling import Resampling, is_cancelled, resampling_units
from riskset.models.cox.hazards import TIES
from riskset.models.penalized.problem import Problem
from riskset.support.arrays import Floats, Indices, Sample
from riskset.support.tolerances import CANCELLATION

COST_POWER = 0.1
"""The criterion for lambda1 charges events^COST_POWER for each selected coefficient. A stricter
cost drops weak signals, and intervals then miss (`python -m tests.studies.selection tuning`).
"""
RIDGE_COST = 1.0
"""The criterion for lambda2 charges this for each effective parameter. AIC's 2 shrinks correlated
signals more, and covers their curves less often (the same study).
"""

_FOLDS = 10
_SEARCH_TOLERANCE = 2e-3
_LAMBDA1_SHARES = np.geomspace(0.7, 1e-3, 14)
"""The lambda1 that cross-validation tries, as shares of the smallest that selects nothing."""


@dataclass(frozen=True, kw_only=True)
class Penalties:
    lambda1: float | None
    """If None, each fit and refit chooses its own, charging `cost` for each coefficient."""
    lambda2: float
    scale: float
    """Multiplies the penalized coefficients, to undo the ridge penalty's shrinkage."""
    cost: float = 0.0

    def solver_view(self, tolerance: float) -> penalized.Tuning:
        return penalized.Tuning(self.lambda2, self.scale, self.lambda1, self.cost, tolerance)


def by_criterion(problem: Problem, lambda1: float | None, lambda2: float | None) -> Penalties:
    lambda2 = _ridge_by_criterion(problem) if lambda2 is None else lambda2
    cost = problem.events**COST_POWER / problem.weights.sum()
    return Penalties(lambda1=lambda1, lambda2=lambda2, scale=1 + lambda2, cost=cost)


def _ridge_by_criterion(problem: Problem) -> float:
    """The lambda2 with the least −2ℓ + RIDGE_COST·(effective parameters) for the rescaled ridge.

    ℓ is approximated by a quadratic around a lightly penalized pilot fit, with the unpenalized
    terms profiled out. Along an eigenvector of the information with eigenvalue v, the rescaled fit
    then keeps the share k = (1 + λ2)·v / (v + 2n·λ2) of the unpenalized estimate. That adds z²(1 −
    k)² to −2ℓ, where z is the estimate over its standard error, and counts as k parameters.
    """
    total, free = problem.weights.sum(), problem.n_free
    view, start = problem.solver_view(), problem.start()
    pilot = penalized.ridge(view, problem.weights, start, 0.5 / total, 1e-5)[0]
    likelihood = problem.likelihood(problem.predictor(pilot))
    information = likelihood.information(np.ascontiguousarray(problem.columns.T))
    cross, inverse = information[:free, free:], generalised_inverse(information[:free, :free])
    profile = information[free:, free:] - cross.T @ inverse @ cross
    values, vectors = np.linalg.eigh(profile)
    values = np.maximum(values, CANCELLATION)
    squared_z = ((values + 1) * (pilot[free:] @ vectors)) ** 2 / values
    grid = np.geomspace(0.01, 100, 81)[:, None] / total
    kept = (1 + grid) * values / (values + 2 * total * grid)
    criterion = (squared_z * (1 - kept) ** 2 + RIDGE_COST * kept).sum(axis=1)
    return float(grid[criterion.argmin(), 0])


def _ridge_factors(problem: Problem, weights: Floats, grid: Floats) -> list[Floats]:
    """The adaptive lasso's factors 1 / |ridge estimate|, for each lambda2 of `grid`."""
    view, start, factors = problem.solver_view(), problem.ridge_start, []
    for lambda2 in grid:
        start, factor, _ = penalized.ridge(view, weights, start, lambda2, _SEARCH_TOLERANCE)
        factors.append(factor)
    return factors


def _held_out_predictors(
    problem: Problem, lambda2s: Floats, lambda1s: Floats, folds: Folds, fold: int
) -> Floats:
    """(lambda2, lambda1, row): the fold's linear predictors, from the other folds' fits.

    They hold the penalized terms alone, and are not rescaled. They are NaN from the lambda1 at
    which the fit fails, or selects more coefficients than there are events.
    """
    held_out, free = folds.rows[folds.labels[0] == fold], problem.n_free
    weights = problem.weights - folds.held_out(fold)
    result = np.full((*lambda1s.shape, len(held_out)), np.nan)
    if not weights @ problem.outcomes.event:
        return np.zeros_like(result)
    view = problem.solver_view()
    for i, factors in enumerate(_ridge_factors(problem, weights, lambda2s)):
        net = penalized.ElasticNet(view, weights, problem.start(), factors)
        for j, lambda1 in enumerate(lambda1s[i]):
            coef, converged = net.solve(lambda1, 2 * lambda2s[i], _SEARCH_TOLERANCE)
            coef[:free] = 0
            is_saturated = j > 0 and np.count_nonzero(coef) > problem.events
            if not converged or is_saturated or is_cancelled():
                break
            eta = problem.predictor(coef)
            result[i, j] = eta[held_out] - np.average(eta, weights=weights)
    return result


def _calibration(
    problem: Problem, sample: Sample, rows: Indices, predictor: Floats
) -> tuple[float, float]:
    """The log likelihood and calibration slope of a held-out predictor.

    They come from a Cox model of the predictor and the unpenalized terms. `sample` holds these
    `rows` of the problem; a row whose count is split between folds appears once for each. A
    predictor without a positive slope gets −∞ and 0.
    """
    if np.isnan(predictor).any():
        return -np.inf, 0.0
    x = np.vstack([problem.columns[: problem.n_free, rows], predictor]).T
    fit = cox.maximise(risk_sets(sample), TIES[problem.ties], x, sample.offset, sample.weights)
    if fit.status[-1] or fit.coef[-1] <= 0:
        return -np.inf, 0.0
    # The best of many candidates has a slope that is too high by about its standard error, so that
    # is taken off. A quarter is always left, so that an imprecise slope cannot change its sign.
    slope, se = fit.coef[-1], np.sqrt(generalised_inverse(fit.information)[-1, -1])
    return fit.loglik, float(max(slope - se, slope / 4))


def by_cross_validation(
    problem: Problem, lambda1: float | None, lambda2: float | None, resampling: Resampling
) -> Penalties:
    """The two lambdas whose held-out predictors fit best, with the scale that calibrates them.

    If none predicts anything, lambda1 is set just high enough to select nothing.
    """
    sample, free = problem.outcomes, problem.n_free
    # The ridge fit starts to shrink hard where 2·lambda2 passes the information's eigenvalues.
    rate, per_subject = np.array([problem.events, len(problem.columns)]) / problem.weights.sum()
    lambda2s = rate * np.geomspace(10 * max(per_subject, 1), 0.05, 5)
    if lambda2 is not None:
        lambda2s = np.array([lambda2])
    factors = np.array(_ridge_factors(problem, problem.weights, lambda2s))
    largest = (problem.null_scores() / factors[:, free:]).max(axis=1, initial=1e-100)
    lambda1s = np.outer(largest, _LAMBDA1_SHARES)
    if lambda1 is not None:
        lambda1s = np.full((len(lambda2s), 1), lambda1)
    folds = Folds.of(sample, resampling_units(sample), _FOLDS, [resampling.seed])
    pieces = replace(sample.take(folds.rows), weights=folds.weights)
    numbers, predictors = np.unique(folds.labels).tolist(), np.empty((*lambda1s.shape, len(pieces)))
    work = partial(_held_out_predictors, problem, lambda2s, lambda1s, folds)
    for fold, part in zip(numbers, resampling.map(work, numbers, "folds"), strict=True):
        predictors[..., folds.labels[0] == fold] = part
    calibration = partial(_calibration, problem, pieces, folds.rows)
    results = np.array([[calibration(eta) for eta in row] for row in predictors])
    i, j = np.unravel_index(results[..., 0].argmax(), lambda1s.shape)
    chosen = Penalties(
        lambda1=float(lambda1s[i, j]), lambda2=float(lambda2s[i]), scale=float(results[i, j, 1])
    )
    if chosen.scale == 0 and lambda1 is None:
        return replace(chosen, lambda1=float(largest[i] * 1.001), scale=1.0)
    return chosen if chosen.scale else replace(chosen, scale=1.0)


def choose(
    problem: Problem,
    tune: str,
    lambda1: float | None,
    lambda2: float | None,
    resampling: Resampling,
) -> Penalties:
    """The penalties, of which those given as None are tuned by the method `tune`."""
    if lambda2 == 0 and len(problem.columns) >= problem.events:
        raise RisksetError("With as many covariates as events, lambda2 must be positive, or None.")
    if tune == "cv":
        return by_cross_validation(problem, lambda1, lambda2, resampling)
    if problem.rotated is not None and (lambda1 is None or lambda2 is None):
        raise RisksetError('With more covariates than rows a criterion overfits. Use tune="cv".')
    return by_criterion(problem, lambda1, lambda2)
