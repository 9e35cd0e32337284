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

COST_POWER = 0.1
RIDGE_COST = 1.0

_FOLDS = 10
_SEARCH_TOLERANCE = 2e-3
_LAMBDA1_SHARES = np.geomspace(0.7, 1e-3, 14)


@dataclass(frozen=True, kw_only=True)
class Penalties:
    lambda1: float | None
    """None: each fit and refit tunes its own, at `cost` for each coefficient."""
    lambda2: float
    scale: float
    cost: float = 0.0

    def solver_view(self, tolerance: float) -> penalized.Tuning:
        return penalized.Tuning(self.lambda2, self.scale, self.lambda1, self.cost, tolerance)


def by_criterion(problem: Problem, lambda1: float | None, lambda2: float | None) -> Penalties:
    lambda2 = _ridge_by_criterion(problem) if lambda2 is None else lambda2
    cost = problem.events**COST_POWER / problem.weights.sum()
    return Penalties(lambda1=lambda1, lambda2=lambda2, scale=1 + lambda2, cost=cost)


def _ridge_by_criterion(problem: Problem) -> float:
    """An information criterion for the rescaled ridge fit, on a quadratic model of ℓ."""
    total, free = problem.weights.sum(), problem.n_free
    view, start = problem.solver_view(), problem.start()
    pilot = penalized.ridge(view, problem.weights, start, 0.5 / total, 1e-5)[0]
    likelihood = problem.likelihood(problem.predictor(pilot))
    information = likelihood.information(np.ascontiguousarray(problem.columns.T))
    cross = information[:free, free:]
    profile = (
        information[free:, free:] - cross.T @ generalised_inverse(information[:free, :free]) @ cross
    )
    values, vectors = np.linalg.eigh(profile)
    values = np.maximum(values, 1e-9)
    squared_z = ((values + 1) * (pilot[free:] @ vectors)) ** 2 / values
    grid = np.geomspace(0.01, 100, 81)[:, None] / total
    kept = (1 + grid) * values / (values + 2 * total * grid)
    criterion = (squared_z * (1 - kept) ** 2 + RIDGE_COST * kept).sum(axis=1)
    return float(grid[criterion.argmin(), 0])


def _ridge_factors(problem: Problem, weights: Floats, grid: Floats) -> list[Floats]:
    view, start, factors = problem.solver_view(), problem.ridge_start, []
    for lambda2 in grid:
        start, factor, _ = penalized.ridge(view, weights, start, lambda2, _SEARCH_TOLERANCE)
        factors.append(factor)
    return factors


def _held_out_predictors(
    problem: Problem, lambda2s: Floats, lambda1s: Floats, folds: Folds, fold: int
) -> Floats:
    """(lambda2, lambda1, piece): the unscaled penalized predictors; NaN past a full model."""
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
            if (
                not converged
                or is_cancelled()
                or (j > 0 and np.count_nonzero(coef) > problem.events)
            ):
                break
            eta = problem.predictor(coef)
            result[i, j] = eta[held_out] - np.average(eta, weights=weights)
    return result


def _calibration(
    problem: Problem, sample: Sample, rows: Indices, predictor: Floats
) -> tuple[float, float]:
    """The likelihood ratio and the slope of a held-out predictor, beside the unpenalized terms.

    `sample` holds the folds' pieces, which come from these `rows` of the problem.
    """
    if np.isnan(predictor).any():
        return -np.inf, 0.0
    x = np.vstack([problem.columns[: problem.n_free, rows], predictor]).T
    fit = cox.maximise(risk_sets(sample), TIES[problem.ties], x, sample.offset, sample.weights)
    if fit.status[-1] or fit.coef[-1] <= 0:
        return -np.inf, 0.0
    # The best of many candidates has a slope that is too high by about its standard error.
    slope, se = fit.coef[-1], np.sqrt(generalised_inverse(fit.information)[-1, -1])
    return fit.loglik, float(max(slope - se, slope / 4))


def by_cross_validation(
    problem: Problem, lambda1: float | None, lambda2: float | None, resampling: Resampling
) -> Penalties:
    """The pair whose held-out predictors fit best, with the scale that calibrates them."""
    sample, free = problem.outcomes, problem.n_free
    # The ridge fit starts to shrink hard where 2·lambda2 passes the information's eigenvalues.
    rate, crowding = np.array([problem.events, len(problem.columns)]) / problem.weights.sum()
    lambda2s = rate * np.geomspace(10 * max(crowding, 1), 0.05, 5)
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
    if lambda2 == 0 and len(problem.columns) >= problem.events:
        raise RisksetError("With as many covariates as events, lambda2 must be positive, or None.")
    if tune == "cv":
        return by_cross_validation(problem, lambda1, lambda2, resampling)
    if problem.rotated is not None and (lambda1 is None or lambda2 is None):
        raise RisksetError('With more covariates than rows a criterion overfits. Use tune="cv".')
    return by_criterion(problem, lambda1, lambda2)
