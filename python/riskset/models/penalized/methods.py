"""The methods of inference after selection by the adaptive elastic net."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from riskset.errors import RisksetError
from riskset.inference.coefficients import Coefficients, Status, Statuses
from riskset.inference.curves import Curves
from riskset.inference.replicates import Replicates
from riskset.inference.small_sample.working_model import WorkingModel
from riskset.inference.variance import CurveVariance, LogRiskVariance, SumOfVariances
from riskset.inference.voting import Votes, with_selection_error
from riskset.models.cox.hazards import ProportionalHazards
from riskset.models.method import Method
from riskset.models.penalized import adaptive, tuning
from riskset.models.penalized.adaptive import Selection
from riskset.models.penalized.problem import Problem
from riskset.support.arrays import Covariates, Floats
from riskset.support.public import lazy

if TYPE_CHECKING:
    from riskset.models.penalized.adaptive_fit import AdaptiveFit  # noqa: F401  (named below)


class AfterSelection(Method["AdaptiveFit"]):
    """Intervals around a selected model, which are widened where the data are high-dimensional."""

    allows_for_overfitting = False
    """Whether the method allows for fitting many coefficients. If not, the corrections do."""

    def own_coefficients(self) -> Coefficients:
        """The coefficients, with the covariance that they would have if selection were right."""
        raise NotImplementedError

    def own_variance(self) -> CurveVariance:
        """The variance that the curves would have if the selection were right."""
        raise NotImplementedError

    @property
    def selection(self) -> Selection:
        return self.fit.first

    @property
    def hazards(self) -> ProportionalHazards:
        return self.selection.hazards

    @property
    def status(self) -> Statuses:
        return self.selection.status

    @property
    def is_high_dimensional(self) -> bool:
        return self.fit._problem.is_high_dimensional

    def curves(self, rows: Covariates) -> Curves:
        return self.hazards.curves(rows)

    @lazy
    def uncorrected(self) -> Coefficients:
        own = self.own_coefficients()
        return self.fit._debiased.widen(own) if self.is_high_dimensional else own

    @lazy
    def variance(self) -> CurveVariance:
        fit, hazards, variance = self.fit, self.hazards, self.own_variance()
        if self.is_high_dimensional:
            bias = partial(fit._debiased.possible_bias, fit._problem, self.selection)
            variance = SumOfVariances(
                variance, LogRiskVariance(hazards.curves, bias, self.resampling)
            )
        return hazards.unbounded_where_infinite(variance, self.sample, self.selection.status)

    @lazy
    def working_model(self) -> WorkingModel:
        """The model from which the small-sample corrections are read.

        In high dimensions only the unpenalized terms count as fitted, because the intervals of the
        others are widened already.
        """
        status = self.fit._problem.status if self.is_high_dimensional else self.status
        counts = not (self.allows_for_overfitting or self.is_high_dimensional)
        return self.selection.hazards.working_model(self.sample, status, counts_overfitting=counts)

    def caveats(self) -> list[str]:
        widened = (
            f"{len(self.fit._problem.columns):,} covariates are too many for {self.fit.n_events:,} "
            "events for the oracle intervals, so they are widened to allow for shrinkage and for "
            "signal that selection missed."
        )
        return [
            "These p-values are post-selection, and do not test effects. For tests, and for "
            'weak or dropped coefficients, use summary("debiased").',
            *[widened] * self.is_high_dimensional,
        ]


class Asymptotic(AfterSelection):
    """The sandwich variance of the selected coefficients, with the selection taken as given."""

    detail = "sandwich on the selected set"

    @lazy
    def influence(self) -> Floats:
        return self.selection.influence(self.sample, self.fit._problem)

    def own_coefficients(self) -> Coefficients:
        status = self.selection.status
        influence = self.influence[:, status[self.selection.columns] == Status.ESTIMATED]
        return Coefficients.of(self.hazards.coef, status, influence.T @ influence)

    def own_variance(self) -> CurveVariance:
        columns = self.selection.columns
        return self.hazards.delta_method(
            self.sample, columns, self.resampling, self.influence, True
        )


class Resampled(AfterSelection):
    """The bootstrap or perturbation, with the selection repeated in each resample."""

    @lazy
    def replicates(self) -> Replicates:
        problem, penalties = self.fit._problem, self.selection.penalties
        return adaptive.replicates(problem, penalties, self.multipliers(), self.resampling)

    @property
    def detail(self) -> str:
        return self.replicates.describe()

    def own_coefficients(self) -> Coefficients:
        return self.replicates.coefficients(self.hazards.coef, self.selection.status)

    def own_variance(self) -> CurveVariance:
        return self.hazards.resampled_variance(self.sample, self.replicates)


class Voting(Resampled):
    """The perturbed fits vote on the covariates, and those kept are fitted and perturbed again."""

    allows_for_overfitting = True

    @lazy
    def votes(self) -> Votes:
        fit = self.fit
        if fit.vote is not None and self.resampling == fit.resampling:
            return fit.vote[0]
        perturbed, penalties = self.other("perturbation").replicates, fit.first.penalties
        return adaptive.vote(
            fit._problem, penalties, perturbed, fit.settings.threshold, self.resampling
        )

    @lazy
    def kept_problem(self) -> Problem:
        """The problem in which only the covariates that won the vote may enter."""
        problem = self.fit.settings.problem(self.sample, np.flatnonzero(self.votes.kept))
        return replace(problem, status=self.fit._problem.status)

    @lazy
    def selection(self) -> Selection:
        fit = self.fit
        if fit.vote is not None and self.resampling == fit.resampling:
            return fit.vote[1]
        sample, kept, n_strata = self.sample, self.kept_problem, len(fit.design.strata_labels)
        if fit.tuned_by == "ic":
            penalties = tuning.by_criterion(kept, fit.settings.lambda1, fit.settings.lambda2)
            return Selection.of(sample, kept, penalties, n_strata)
        # Cross-validating on covariates that the same rows chose would overfit, so the penalties
        # stay, and the predictor keeps the standard deviation that cross-validation calibrated.
        refit = Selection.of(sample, kept, fit.first.penalties, n_strata)
        return refit.rescaled(sample, kept, fit.first.predictor_sd(fit._problem))

    @lazy
    def replicates(self) -> Replicates:
        multipliers, penalties = self.multipliers("perturbation"), self.selection.penalties
        refits = adaptive.replicates(self.kept_problem, penalties, multipliers, self.resampling)
        per_event = len(self.selection.columns) / self.kept_problem.events
        return with_selection_error(refits, self.other("perturbation").replicates, per_event)

    @property
    def detail(self) -> str:
        share = f"{self.votes.threshold:.0%} of the votes keep a covariate"
        return f"{self.replicates.describe()}; {share}"

    def own_coefficients(self) -> Coefficients:
        resampled = super().own_coefficients()
        if self.is_high_dimensional:
            return resampled
        # A weak coefficient's refits pile up at 0, which hides how uncertain it is.
        return resampled.with_se_at_least(self.selection.root_mean_square_error(self.sample))


class Debiasing(AfterSelection):
    """One Newton step from the selected model, which gives every coefficient a test."""

    allows_for_overfitting = True
    detail = "one-step correction"

    @property
    def is_sandwich(self) -> bool:
        return self.sample.needs_sandwich

    @property
    def hazards(self) -> ProportionalHazards:
        debiased = self.fit._debiased
        if debiased.hazards is None:
            raise RisksetError(
                "With so many covariates for the events, debiased coefficients serve one at a "
                'time and do not add up to a prediction. Use "voting" for curves and predictions.'
            )
        return debiased.hazards

    @lazy
    def uncorrected(self) -> Coefficients:
        return self.fit._debiased.coefficients

    @property
    def status(self) -> Statuses:
        return self.uncorrected.status

    def own_variance(self) -> CurveVariance:
        status, is_robust = self.status, self.is_sandwich
        return self.hazards.information_variance(self.sample, status, self.resampling, is_robust)

    def caveats(self) -> list[str]:
        return []
