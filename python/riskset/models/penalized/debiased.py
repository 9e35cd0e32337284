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

_LARGEST_COVARIANCE = 5000
# Added to the information's diagonal, for each event. The selected columns are projected out
# almost fully, since their coefficients hold most of the error.
_RIDGE, _SELECTED_RIDGE, _FREE_RIDGE = 0.5, 0.05, 1e-8
_INFLATION = 0.75


def _instruments(problem: Problem, likelihood: cox.Likelihood, ridge: Floats) -> Floats:
    """(q, n): the rows of (XᵀWX + diag(ridge))⁻¹ Xᵀ, by the smaller of two equal systems."""
    columns = problem.columns
    if len(columns) <= columns.shape[1]:
        information = likelihood.information(np.ascontiguousarray(columns.T))
        return np.linalg.inv(information + np.diag(ridge)) @ columns
    scaled = columns / ridge[:, None]
    system = likelihood.curvature(scaled.T @ columns).T + np.eye(columns.shape[1])
    return scaled @ np.linalg.inv(system)


def _inflation(sample: Sample, hazards: ProportionalHazards, fitted_per_event: float) -> float:
    """The factor by which partial likelihood overstates coefficients when it fits many.

    In simulations it grows with the cumulative hazard that subjects reach by their events, from
    nothing when events are rare to 1 + 0.75·p/events when nobody is censored.
    """
    events = sample.take(sample.event)
    reached = hazards.curves(events).held_cumhaz(events.time[:, None])[:, 0]
    return 1 + _INFLATION * fitted_per_event * min(np.average(reached, weights=events.weights), 1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Debiased:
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
        bent = likelihood.curvature(instruments)
        leverage = np.einsum("jn,jn->j", bent, problem.columns)
        status: Statuses = selection.status.copy()
        status[status == Status.NOT_SELECTED] = Status.ESTIMATED
        # A column that the others determine keeps a share of its weight that no step can restore.
        lost = leverage < (1e-9 if problem.is_high_dimensional else 0.999)
        status[problem.places[lost & (status[problem.places] == 0)]] = Status.UNBOUNDED
        known = status[problem.places] == Status.ESTIMATED
        factor = np.where(known, 1 / np.where(known, leverage, 1), 0) / problem.scales

        coef = selection.hazards.coef.copy()
        coef[problem.places] += factor * (instruments @ likelihood.gradient())
        coef /= _inflation(sample, selection.hazards, leverage.sum() / problem.events)
        order = np.flatnonzero(known)[np.argsort(problem.places[known])]
        left, right = (factor[order, None] * part[order] for part in (instruments, bent))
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
        """With each variance raised to the mean squared error that these coefficients suggest."""
        error = np.hypot(self.coefficients.se, self._shortfall(shrunken.estimate))
        return shrunken.with_se_at_least(error)

    def _shortfall(self, coef: Floats) -> Floats:
        known = self.coefficients.status == Status.ESTIMATED
        return np.where(known, self.coefficients.estimate, 0) - np.where(known, coef, 0)

    def possible_bias(self, problem: Problem, selection: Selection, rows: Covariates) -> Floats:
        """(m, q + 2): the error that shrinkage and selection may leave in each row's log risk.

        At two standard errors, a kept coefficient is off by its debiased standard error, and all
        of them together by the debiased step. The dropped ones share a signal of variance 1,
        which may also move everyone's log hazard by half of that.
        """
        coef, places = selection.hazards.coef, problem.places
        kept = (selection.status == Status.ESTIMATED) & np.isfinite(self.coefficients.se)
        missed = 1 / (problem.scales * np.sqrt(len(places)))
        each = np.where(kept[places], self.coefficients.se[places] / 2, missed)
        together = rows.times(np.where(kept, self._shortfall(coef), 0)) / 2
        return np.column_stack(
            [rows.columns()[:, places] * each, together, np.full(len(rows), 0.25)]
        )
