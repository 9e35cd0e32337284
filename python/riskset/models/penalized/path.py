"""The elastic net path on glmnet's scale, and its cross-validation."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from riskset._core import penalized
from riskset.errors import RisksetError
from riskset.inference.folds import Folds
from riskset.inference.resampling import Resampling, is_cancelled, resampling_units
from riskset.models.penalized.problem import Problem
from riskset.support.arrays import Floats

_TOLERANCE = 2e-6
_FOLD_TOLERANCE = 1e-3
"""The folds' fits only rank the lambdas, so they may stop sooner than the path itself."""
_SMALLEST_ALPHA = 1e-3
"""Ridge sets no coefficient to 0, so its path starts, as glmnet's does, where this alpha would."""


def _penalty_factor(problem: Problem) -> float:
    """The multiplier of each penalty, since glmnet rescales its 0/1 factors to a mean of 1."""
    p = len(problem.status)
    return p / max(p - problem.n_free, 1)


def default_lambdas(problem: Problem, alpha: float, count: int, ratio: float | None) -> Floats:
    """glmnet's grid, which falls geometrically from just above the lambda that selects nothing."""
    largest = (
        problem.null_scores().max(initial=0)
        / max(alpha, _SMALLEST_ALPHA)
        / _penalty_factor(problem)
    )
    if ratio is None:
        ratio = 1e-2 if round(problem.weights.sum()) < len(problem.status) else 1e-4
    return max(largest * (1 + 1e-9), 1e-10) * np.geomspace(1, ratio, count)


def solutions(
    problem: Problem, alpha: float, lambdas: Floats, weights: Floats, tolerance: float = _TOLERANCE
) -> Iterator[tuple[Floats, bool]]:
    """Standardised coefficients and whether they converged, for descending `lambdas`."""
    net = penalized.ElasticNet(problem.solver_view(), weights, problem.start(), None)
    for strength in lambdas * _penalty_factor(problem):
        yield net.solve(alpha * strength, (1 - alpha) * strength, tolerance)


def _fold_deviance(
    problem: Problem, alpha: float, lambdas: Floats, folds: Folds, fold: int
) -> Floats:
    """What the fold adds to the training rows' deviance (Verweij and van Houwelingen 1993)."""
    weights, deviance = problem.weights - folds.held_out(fold), np.full(len(lambdas), np.nan)
    if not weights @ problem.outcomes.event:
        raise RisksetError("One fold holds all the events. Use folds=None for the path alone.")
    path = solutions(problem, alpha, lambdas, weights, _FOLD_TOLERANCE)
    for step, (coef, converged) in enumerate(path):
        if not converged or is_cancelled():
            break
        eta = problem.predictor(coef)
        training = problem.likelihood(eta, weights).value
        deviance[step] = 2 * (training - problem.likelihood(eta).value)
    return deviance


def cross_validated_deviance(
    problem: Problem, alpha: float, lambdas: Floats, count: int, resampling: Resampling
) -> tuple[Floats, Floats]:
    """The mean deviance per event at each lambda, and its standard error between folds.

    Each fold's squared error is divided by its events, or by half the mean number if it has fewer,
    so that a fold with almost no events cannot dominate.
    """
    sample = problem.outcomes
    folds = Folds.of(sample, resampling_units(sample), count, [resampling.seed])
    events = np.bincount(folds.labels[0], folds.weights * sample.event[folds.rows])
    numbers = np.unique(folds.labels).tolist()
    work = partial(_fold_deviance, problem, alpha, lambdas, folds)
    deviance = np.array(list(resampling.map(work, numbers, "folds")))
    events = events[numbers, None]
    mean = deviance.sum(axis=0) / events.sum()
    squares = ((deviance - events * mean) ** 2 / np.maximum(events, events.mean() / 2)).sum(axis=0)
    return mean, np.sqrt(squares / events.sum() / (len(numbers) - 1))
