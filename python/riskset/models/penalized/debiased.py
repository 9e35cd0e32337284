"""One Newton step from the selected model, which gives every coefficient an interval.

Each coefficient j has an instrument z_j, a combination of the columns that is nearly free of the
others. With g and W the gradient and curvature of ℓ in the linear predictor, its step is
z_j·g / z_jᵀ W x_j. Without regularisation that is the Newton step itself.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from riskset._core import cox
from riskset.inference.coefficients import Coefficients, Status, Statuses
from riskset.models.cox.hazards import ProportionalHazards
from riskset.models.penalized.adaptive import Selection
from riskset.models.penalized.problem import Problem
from riskset.support.arrays import Covariates, Floats, Sample, sum_by
from riskset.support.tolerances import CANCELLATION

_LARGEST_COVARIANCE = 5000
_RIDGE, _SELECTED_RIDGE, _FREE_RIDGE = 0.5, 0.05, 1e-8
"""In high dimensions these are added, per event, to the information's diagonal for the dropped, the
selected and the unpenalized columns. A small ridge frees an instrument almost fully from that
column, as the selected ones need: their coefficients hold most of the error.
"""
_INFLATION = 0.75
"""Without censoring, partial likelihood overstates coefficients by about this times p / events. It
is empirical, and `python -m tests.studies.selection debiased` checks the intervals' coverage.
"""
_LEAST_LEVERAGE = 0.999
"""Without a ridge z_jᵀ W x_j is 1, unless the other columns determine column j."""


def _instruments(problem: Problem, likelihood: cox.Likelihood, ridge: Floats) -> Floats:
    """(q, n): the rows of (XᵀWX + diag(ridge))⁻¹ Xᵀ.

    With more columns than rows, the Woodbury identity gives them from an n × n system.
    """
    columns = problem.columns
    if len(columns) <= columns.shape[1]:
        information = likelihood.information(np.ascontiguousarray(columns.T))
        return np.linalg.inv(information + np.diag(ridge)) @ columns
    scaled = columns / ridge[:, None]
    system = likelihood.curvature(scaled.T @ columns).T + np.eye(columns.shape[1])
    return scaled @ np.linalg.inv(system)


def _inflation(sample: Sample, hazards: ProportionalHazards, fitted_per_event: float) -> float:
    """The factor by which partial likelihood overstates coefficients when it fits many.

    It is 1 + 0.75·(p / events)·(the subjects' mean cumulative hazard at their events, at most 1).
    In simulations the excess runs from 0 when events are rare to its full size when nobody is
    censored.
    """
    events = sample.take(sample.event)
    cumhaz = hazards.curves(events).held_cumhaz(events.time[:, None])[:, 0]
    return 1 + _INFLATION * fitted_per_event * min(np.average(cumhaz, weights=events.weights), 1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Debiased:
    """The coefficients after the step, with their covariance."""

    coefficients: Coefficients
    hazards: ProportionalHazards | None
    """None where the step was regularised: such coefficients do not add up to a predictor."""

    @classmethod
    def of(cls, sample: Sample, problem: Problem, selection: Selection) -> Self:
        start = selection.hazards.coef[problem.places] * problem.scales
        likelihood = problem.likelihood(problem.predictor(start))
        ridge = np.full(len(start), _FREE_RIDGE * 1e-3)
        if problem.is_high_dimensional:
            ridge = np.where(start != 0, _SELECTED_RIDGE, _RIDGE * max(len(start) / len(sample), 1))
            ridge[: problem.n_free] = _FREE_RIDGE
        instruments = _instruments(problem, likelihood, ridge * problem.events)
        weighted = likelihood.curvature(instruments)
        leverage = np.einsum("jn,jn->j", weighted, problem.columns)
        status: Statuses = selection.status.copy()
        status[status == Status.NOT_SELECTED] = Status.ESTIMATED
        collinear = leverage < (CANCELLATION if problem.is_high_dimensional else _LEAST_LEVERAGE)
        collinear &= status[problem.places] == Status.ESTIMATED
        status[problem.places[collinear]] = Status.UNBOUNDED
        known = status[problem.places] == Status.ESTIMATED
        factor = np.where(known, 1 / np.where(known, leverage, 1), 0) / problem.scales

        coef = selection.hazards.coef.copy()
        coef[problem.places] += factor * (instruments @ likelihood.gradient())
        coef /= _inflation(sample, selection.hazards, leverage.sum() / problem.events)
        order = np.flatnonzero(known)[np.argsort(problem.places[known])]
        left, right = (factor[order, None] * part[order] for part in (instruments, weighted))
        if sample.needs_sandwich:
            scores = likelihood.score_residuals(np.ascontiguousarray(left.T))
            left = right = sum_by(sample.cluster, scores).T
        is_small = len(order) <= _LARGEST_COVARIANCE
        covariance = left @ right.T if is_small else np.einsum("jn,jn->j", left, right)
        hazards, n_strata = None, len(selection.hazards.baseline.horizons)
        if not problem.is_high_dimensional:
            hazards = ProportionalHazards.of(sample, coef, problem.ties, n_strata)
        return cls(coefficients=Coefficients.of(coef, status, covariance), hazards=hazards)

    def widen(self, shrunken: Coefficients) -> Coefficients:
        """`shrunken`, with each standard error at least √(debiased variance + shrinkage²)."""
        error = np.hypot(self.coefficients.se, self._shrinkage(shrunken.estimate))
        return shrunken.with_se_at_least(error)

    def _shrinkage(self, coef: Floats) -> Floats:
        """The debiased estimates less `coef`, or 0 where there is no finite debiased estimate."""
        known = self.coefficients.status == Status.ESTIMATED
        return np.where(known, self.coefficients.estimate, 0) - np.where(known, coef, 0)

    def possible_bias(self, problem: Problem, selection: Selection, rows: Covariates) -> Floats:
        """(m, q + 2): independent errors that shrinkage and selection may leave in a row's log
        risk.

        Each column is one error's standard deviation, so a 95% interval allows for twice as much. A
        kept coefficient may be off by its debiased standard error, and all of them together by the
        debiased step. The dropped covariates may hide a linear predictor of variance 1, shared
        equally. That may also move everyone's log hazard by half its variance, which is the last
        column.
        """
        coef, places = selection.hazards.coef, problem.places
        kept = (selection.status == Status.ESTIMATED) & np.isfinite(self.coefficients.se)
        missed = 1 / (problem.scales * np.sqrt(len(places)))
        each = np.where(kept[places], self.coefficients.se[places] / 2, missed)
        together = rows.times(np.where(kept, self._shrinkage(coef), 0)) / 2
        return np.column_stack(
            [rows.columns()[:, places] * each, together, np.full(len(rows), 0.25)]
        )
