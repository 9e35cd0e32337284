"""Kaplan-Meier, Nelson-Aalen and Aalen-Johansen curves with their variance. Groups are strata.

Each is held as the cumulative hazard −log S, so that intervals and bands are a regression's.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from riskset._core import cox
from riskset.inference.baseline import EXHAUSTED, Baseline, risk_sets
from riskset.inference.curves import Curves, ScaledCurves
from riskset.inference.delta_method import DeltaMethod
from riskset.inference.influence import BaselineErrors, ModelBasedErrors, RobustErrors
from riskset.inference.quantities import CurveEstimate
from riskset.inference.resampling import Resampling
from riskset.inference.small_sample.curves import CurveCorrector
from riskset.inference.small_sample.working_model import WorkingModel
from riskset.inference.variance import CurveVariance
from riskset.support.arrays import Codes, Covariates, Floats, Indices, Outcomes


def group_rows(groups: Codes) -> Covariates:
    return Covariates(strata=groups)


def group_curves(baseline: Baseline, rows: Covariates) -> ScaledCurves:
    return ScaledCurves(baseline, np.ones(len(rows)), rows.strata)


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupVariance(DeltaMethod):
    """As in R, a curve that has reached 0 has no standard error."""

    @cached_property
    def by_step(self) -> Floats:
        exhausted = self.baseline.estimate.cumhaz >= EXHAUSTED
        return np.where(exhausted, np.nan, self.baseline.variance)

    def at(self, rows: Covariates, times: Floats) -> Floats:
        return self.by_step.take(self.baseline.estimate.locate(rows.strata, times))

    def of_area(self, curves: Curves, rows: Covariates, times: Floats) -> Floats:
        """An error in a jump moves the area in proportion to the area that lies after it."""
        baseline, variance = self.baseline.estimate, np.empty((len(rows), times.size))
        ends = baseline.locate(rows.strata, times)
        following = np.append(baseline.times[1:], np.inf)
        following[baseline.bounds[1:] - 1] = np.inf
        for column, time in enumerate(times[0]):
            widths = np.clip(following, 0, max(time, 0)) - np.clip(baseline.times, 0, max(time, 0))
            after = baseline.accumulate_backwards((np.exp(-baseline.cumhaz[1:]) * widths)[:, None])
            variance[:, column] = self.baseline.weighted_variance(after[:, 0])[ends[:, column]]
        return variance


@dataclass(frozen=True, eq=False)
class _IncidenceVariance(CurveVariance):
    """Of −log(1 − F), where the error of the incidence F is first − F · second."""

    baseline: Baseline
    first: DeltaMethod
    second: DeltaMethod
    both: DeltaMethod

    def _factors(self, rows: Covariates, times: Floats) -> tuple[Floats, Floats]:
        cumhaz = np.minimum(group_curves(self.baseline, rows).held_cumhaz(times), 30)
        return np.exp(cumhaz), -np.expm1(cumhaz)

    @cached_property
    def by_step(self) -> Floats:
        cumhaz = np.minimum(self.baseline.cumhaz, 30)
        a, b = np.exp(cumhaz), -np.expm1(cumhaz)
        first, second, both = (s.baseline.variance for s in (self.first, self.second, self.both))
        variance = a * a * first + a * b * (both - first - second) + b * b * second
        # An incidence that has reached 1 has no standard error, like a curve that has reached 0.
        return np.where(cumhaz < 30, np.maximum(variance, 0), np.nan)

    def at(self, rows: Covariates, times: Floats) -> Floats:
        return self.by_step[self.baseline.locate(rows.strata, times)]

    def draws(self, rows: Covariates, times: Floats) -> Iterator[Floats]:
        a, b = self._factors(rows, times)
        pairs = zip(self.first.draws(rows, times), self.second.draws(rows, times), strict=True)
        return (a * first + b * second for first, second in pairs)

    def influence(self, rows: Covariates, times: Floats, weights: Floats, pooled: bool) -> Floats:
        a, b = self._factors(rows, times)
        first = self.first.influence(rows, times, weights * a, pooled)
        return first + self.second.influence(rows, times, weights * b, pooled)


StepVariance = GroupVariance | _IncidenceVariance
"""`by_step` is the variance at each step of the curves."""


class GroupCurves(NamedTuple):
    """One curve for each group, with what its intervals need."""

    baseline: Baseline
    variance: StepVariance
    corrector: CurveCorrector | None

    @property
    def estimate(self) -> CurveEstimate:
        return CurveEstimate(partial(group_curves, self.baseline), self.variance, self.corrector)


@dataclass(frozen=True, eq=False)
class Estimates:
    sample: Outcomes
    resampling: Resampling
    n_groups: int

    @property
    def _sets(self) -> cox.RiskSets:
        return risk_sets(self.sample)

    @cached_property
    def at_risk(self) -> Floats:
        return self._sets.weight_at_risk(self.sample.weights)

    @cached_property
    def nelson_aalen(self) -> Baseline:
        counts = Baseline.on(self.sample, self.at_risk, self.n_groups)
        return replace(counts, jumps=counts.events / self.at_risk)

    @cached_property
    def _per_survivor(self) -> Floats:
        left = self.at_risk - self.nelson_aalen.events
        left[left <= 1e-12 * self.at_risk] = np.inf
        return np.divide(1, left, out=left)

    @cached_property
    def kaplan_meier(self) -> Baseline:
        jumps = self.nelson_aalen.events * self._per_survivor
        np.log1p(jumps, out=jumps)
        jumps[self._per_survivor == 0] = EXHAUSTED
        # A curve that has reached 0 is known for all time.
        horizons = self.nelson_aalen.horizons.copy()
        horizons[self.sample.stratum_codes[self._sets.event_time_rows[jumps == EXHAUSTED]]] = np.inf
        return replace(self.nelson_aalen, jumps=jumps, horizons=horizons)

    def corrector(self, cause: int = 0, incidence: Baseline | None = None) -> CurveCorrector:
        """For the curves of all the events or of one `cause`, whose `incidence` may be given."""
        sample = self.sample
        sample = replace(sample, event=np.asarray(sample.cause == cause)) if cause else sample
        model = WorkingModel.without_covariates(sample)
        if incidence is None:
            return CurveCorrector(model, sample.needs_sandwich, self.n_groups)
        # The latest event could have been of this cause, so its subject counts as exposed.
        before = np.append(0, self.kaplan_meier.cumhaz[incidence.previous_steps])
        by_step = np.exp(np.minimum(incidence.cumhaz - before, 0))
        return CurveCorrector(
            model, sample.needs_sandwich, self.n_groups, lambda *at: by_step[incidence.locate(*at)]
        )

    @cached_property
    def _own_times(self) -> Indices:
        """By row: the last event time at which it is at risk."""
        return (self._sets.last - 1).astype(np.intp)

    def _by_row(self, by_time: Floats) -> Floats:
        """The value at each row's own event; 0 if it has none."""
        return by_time.take(self._own_times) * self.sample.event

    @cached_property
    def _exposure(self) -> Floats:
        weights = self.sample.case_weights
        return weights if self.sample.counts is None else np.sqrt(weights)

    def _variance(
        self, baseline: Baseline, own: Floats, compensator: Floats, robust: bool
    ) -> GroupVariance:
        """A row's event moves its jump by `own`; being at risk moves each by −`compensator`."""
        sample = self.sample
        errors: BaselineErrors
        if robust:
            units = len(sample) if sample.cluster is None else int(sample.cluster.max()) + 1
            errors = RobustErrors(
                estimate=baseline,
                sets=self._sets,
                own=own * self._exposure,
                exposure=self._exposure,
                compensator=compensator,
                influence=np.zeros((units, 0)),
                cluster=sample.cluster,
            )
        else:
            errors = ModelBasedErrors(
                estimate=baseline, jump_variance=compensator, covariance=np.empty((0, 0))
            )
        return GroupVariance(
            curves=partial(group_curves, baseline),
            baseline=errors,
            jump_slopes=np.zeros((len(compensator), 0)),
            risk_gradient=lambda rows: rows.columns(),
            resampling=self.resampling,
        )

    def variance(self, product_limit: bool) -> StepVariance:
        """Greenwood's variance or Aalen's; the infinitesimal jackknife if the data need it."""
        baseline = self.kaplan_meier if product_limit else self.nelson_aalen
        slope = self._per_survivor if product_limit else 1 / self.at_risk
        compensator, robust = slope * self.nelson_aalen.jumps, self.sample.needs_sandwich
        return self._variance(
            baseline, self._by_row(slope) if robust else slope, compensator, robust
        )

    def incidences(self, count: int) -> Iterator[tuple[Baseline, StepVariance]]:
        """Of the curve 1 − F for each of the causes."""
        sample, hazard, slope = self.sample, self.nelson_aalen, self._per_survivor
        before = hazard.previous_steps
        per_event = np.exp(-self.kaplan_meier.cumhaz.take(before)) / self.at_risk
        on_event = self._by_row(per_event)
        own = self._by_row(slope)
        compensator = slope * hazard.jumps
        # The variances use only the event times of their baseline, which all the causes share.
        second = self._variance(hazard, own, compensator, robust=True)
        for cause in range(1, count + 1):
            is_cause = sample.cause == cause
            events = self._sets.sum_of_events(sample.case_weights * is_cause)
            rises = per_event * events
            incidence = hazard.accumulate(rises)
            cumhaz = -np.log1p(-np.minimum(incidence, 1 - 2.0**-53))
            baseline = replace(
                self.kaplan_meier, jumps=cumhaz[1:] - cumhaz.take(before), events=events
            )
            by_row = on_event * is_cause + own * incidence[1:].take(self._own_times)
            by_time = rises / self.at_risk + compensator * incidence[1:]
            first = self._variance(hazard, by_row, by_time, robust=True)
            both = self._variance(hazard, by_row + own, by_time + compensator, robust=True)
            yield baseline, _IncidenceVariance(baseline, first, second, both)
