"""An extended hazard fit's methods of inference, for the 2p coefficients of h1 and h2."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from riskset.errors import RisksetError
from riskset.inference.coefficients import Coefficients, Status, Statuses
from riskset.inference.quadratic import generalised_inverse
from riskset.inference.replicates import Replicates
from riskset.inference.small_sample.working_model import WorkingModel
from riskset.inference.variance import CurveVariance, SumOfVariances
from riskset.models.extended_hazard import estimate, reading
from riskset.models.extended_hazard.score import EfficientScore
from riskset.models.method import Method
from riskset.support.arrays import Floats
from riskset.support.public import lazy

if TYPE_CHECKING:
    from riskset.models.extended_hazard.fit import ExtendedHazardFit


class Linearisation(NamedTuple):
    """The first-order errors of the 2p coefficients, on the data's scale."""

    of_units: Floats
    """Each independent unit's influence on the coefficients."""
    of_ridge: Floats
    """Independent terms whose squares add up to the squared bias that the ridge may cause."""
    slopes: Floats
    """The slope g of the log baseline hazard, at each row's residual."""
    covariance: Floats
    """The inverse information."""

    @classmethod
    def of(cls, fit: ExtendedHazardFit) -> Linearisation:
        space = fit._search.space
        equations = fit.solution.equations(space, fit.model)
        score = EfficientScore(equations, fit.solution.theta)
        to_data = fit._search.on_data_scale(np.eye(2 * space.p))
        onto = to_data.T @ equations.directions
        covariance = onto @ generalised_inverse(equations.restricted(score.information)) @ onto.T
        return cls(*estimate.influence(equations, score, to_data), score.g, covariance)


class Sandwich(Method["ExtendedHazardFit"]):
    """The sandwich variance of the estimating equations."""

    def own_coefficients(self, coef: Floats, status: Statuses) -> Coefficients:
        influence = self.fit._linearisation.of_units[:, np.flatnonzero(status == Status.ESTIMATED)]
        return Coefficients.of(coef, status, influence.T @ influence)

    def own_variance(self) -> CurveVariance:
        influence, _, slopes, _ = self.fit._linearisation
        return self.fit.effects.delta_method(self.sample, slopes, self.resampling, influence, True)

    @lazy
    def uncorrected(self) -> Coefficients:
        """A covariate whose Cox estimate is infinite has no known time part, except in AFT."""
        fit = self.fit
        coef, status = fit.effects.coef.ravel().copy(), np.tile(fit.cox.status, 2)
        infinite = np.flatnonzero(fit.cox.status == Status.INFINITE)
        if fit.model == "aft":
            coef[infinite] = fit.cox.hazards.coef[infinite]
        else:
            status[infinite] = Status.UNBOUNDED
        coef, status = coef[: len(fit._index)], status[: len(fit._index)]
        if not fit.identified:
            status[status == Status.ESTIMATED] = Status.UNBOUNDED
        count = np.count_nonzero(status == Status.ESTIMATED)
        if fit._has_intervals and count:
            return self.own_coefficients(coef, status)
        return Coefficients.of(coef, status, np.full((count, count), np.nan))

    @lazy
    def variance(self) -> CurveVariance:
        if not self.fit._has_intervals:
            raise RisksetError(reading.NO_INTERVALS)
        variance, cox = self.own_variance(), self.fit.cox
        if not self.fit.identified:
            variance = SumOfVariances(variance, self._hidden_by_ridge())
        return cox.hazards.unbounded_where_infinite(variance, self.sample, cox.status)

    def _hidden_by_ridge(self) -> CurveVariance:
        """The variance that the ridge's possible bias in the time part adds to a curve.

        The baseline's own error is in the main variance already, so here it is 0. Another seed
        keeps a band's draws of the two independent.
        """
        effects, (_, bias, slopes, _) = self.fit.effects, self.fit._linearisation
        resampling = replace(self.resampling, seed=self.resampling.seed ^ 1)
        variance = effects.delta_method(self.sample, slopes, resampling, bias.T @ bias, False)
        known = replace(variance.baseline, jump_variance=0 * effects.baseline.jumps)  # type: ignore[type-var]
        return replace(variance, baseline=known)

    @lazy
    def working_model(self) -> WorkingModel:
        return replace(self.fit.cox.working_model(self.sample), counts_overfitting=False)

    @property
    def model_covariance(self) -> Floats:
        count = len(self.fit._index)
        return self.fit._linearisation.covariance[:count, :count]


class Resampled(Sandwich):
    """The bootstrap or perturbation. The bandwidths and g stay as they are."""

    @lazy
    def replicates(self) -> Replicates:
        fit, search, solution = self.fit, self.fit._search, self.fit.solution
        equations = solution.equations(search.space, fit.model)
        by_likelihood = fit.model if fit.estimator == "likelihood" else None
        found = estimate.replicates(
            equations, solution, by_likelihood, self.multipliers(), self.resampling
        )
        coef = fit.effects.coef.ravel() + search.on_data_scale(found.coef - solution.theta)
        return replace(found, coef=coef, status=np.zeros(coef.shape, np.int8))

    @property
    def detail(self) -> str:
        return self.replicates.describe() if self.fit.identified else "sandwich"

    def own_coefficients(self, coef: Floats, status: Statuses) -> Coefficients:
        return self.replicates.coefficients(coef, status)

    def own_variance(self) -> CurveVariance:
        effects, sample = self.fit.effects, self.sample
        return self.replicates.variance(
            sample, partial(effects.refitted_cumhaz, sample), effects.curves
        )
