"""A Cox fit's methods of inference."""

from __future__ import annotations

from typing import TYPE_CHECKING

from riskset.inference.coefficients import Coefficients
from riskset.inference.replicates import Replicates
from riskset.inference.small_sample.working_model import WorkingModel
from riskset.inference.variance import CurveVariance
from riskset.models.method import Method
from riskset.support.public import lazy

if TYPE_CHECKING:
    from riskset.models.cox.fit import CoxFit  # noqa: F401  (named in a string below)


class _CoxMethod(Method["CoxFit"]):
    @lazy
    def working_model(self) -> WorkingModel:
        return self.fit.estimate.working_model(self.sample)


class Asymptotic(_CoxMethod):
    """The covariance is the inverse information, or for a robust fit the sandwich."""

    @property
    def is_sandwich(self) -> bool:
        return self.fit.robust

    @property
    def detail(self) -> str:
        return "robust" if self.fit.robust else "model-based"

    @lazy
    def uncorrected(self) -> Coefficients:
        estimate, covariance = self.fit.estimate, self.fit.estimate.inverse_information
        if self.fit.robust:
            influence = estimate.influence(self.sample)
            covariance = influence.T @ influence
        covariance = estimate.among_finite(covariance)
        return Coefficients.of(estimate.hazards.coef, estimate.status, covariance)

    @lazy
    def variance(self) -> CurveVariance:
        hazards, status, sample = self.fit.estimate.hazards, self.fit.estimate.status, self.sample
        variance = hazards.information_variance(sample, status, self.resampling, self.fit.robust)
        return hazards.unbounded_where_infinite(variance, sample, status)


class Resampled(_CoxMethod):
    """The bootstrap or perturbation: the model is fitted again under random weights."""

    @lazy
    def replicates(self) -> Replicates:
        return self.fit.estimate.replicates(self.sample, self.multipliers(), self.resampling)

    @property
    def detail(self) -> str:
        return self.replicates.describe()

    @lazy
    def uncorrected(self) -> Coefficients:
        return self.replicates.coefficients(
            self.fit.estimate.hazards.coef, self.fit.estimate.status
        )

    @lazy
    def variance(self) -> CurveVariance:
        hazards, status = self.fit.estimate.hazards, self.fit.estimate.status
        variance = hazards.resampled_variance(self.sample, self.replicates)
        return hazards.unbounded_where_infinite(variance, self.sample, status)
