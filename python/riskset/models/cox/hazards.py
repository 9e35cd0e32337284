"""Proportional hazards at given coefficients: curves and their variance, for every Cox-type fit."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from riskset._core import cox
from riskset.inference.baseline import Baseline, risk_sets
from riskset.inference.coefficients import Status, Statuses
from riskset.inference.curves import ScaledCurves, relative_risk
from riskset.inference.delta_method import DeltaMethod
from riskset.inference.influence import breslow_errors
from riskset.inference.quadratic import generalised_inverse
from riskset.inference.replicates import Replicates, ResampledVariance
from riskset.inference.resampling import Resampling
from riskset.inference.small_sample.working_model import WorkingModel
from riskset.inference.variance import CurveVariance, SumOfVariances, UnboundedVariance
from riskset.support.arrays import Covariates, Flags, Floats, Indices, Sample

Ties = Literal["efron", "breslow"]
TIES = cox.Ties.__members__


def offset_center(sample: Sample) -> float:
    offset = sample.offset
    return 0.0 if offset is None else float(np.average(offset, weights=sample.weights))


def _log_risk(rows: Covariates, coef: Floats, center: float) -> Floats:
    """(m,) for one vector of coefficients, or (b, m) for b of them."""
    return rows.linear_predictor(coef) - center


def drift(sample: Sample, coef: Floats, center: float) -> float:
    """The typical event's log risk, if an outlier has dragged the design's centre far from it.

    The baseline is then kept at that risk, so that it neither underflows nor overflows.
    """
    events = np.flatnonzero(sample.event)
    if not len(events):
        return 0.0
    typical = np.median(_log_risk(sample.take(events[:: len(events) // 100 + 1]), coef, center))
    return float(typical) if abs(typical) > 100 else 0.0


@dataclass(frozen=True, eq=False, kw_only=True)
class ProportionalHazards:
    coef: Floats
    """Finite: 0 where a coefficient is aliased or dropped."""
    ties: str
    offset_center: float
    baseline: Baseline
    """At the design's centre and the mean offset."""

    @classmethod
    def of(cls, sample: Sample, coef: Floats, ties: str, n_strata: int = 1) -> Self:
        """With the Breslow or Efron baseline that `sample` gives at `coef`."""
        center = offset_center(sample)
        center += drift(sample, coef, center)
        eta = _log_risk(sample, coef, center)
        jumps = cox.hazards(risk_sets(sample), TIES[ties], eta[None], sample.case_weights[None])[0]
        baseline = Baseline.on(sample, jumps, n_strata)
        return cls(coef=coef, ties=ties, offset_center=center, baseline=baseline)

    def linear_predictor(self, rows: Covariates) -> Floats:
        """As in R: centred covariates, and the offset as it is."""
        return _log_risk(rows, self.coef, 0.0)

    def curves(self, rows: Covariates) -> ScaledCurves:
        # Jumps are capped near e^300, and a risk that meets such a jump needs the matching floor.
        lowest = -300 if self.baseline.jumps.max(initial=0) > 1e120 else -690
        risk = relative_risk(_log_risk(rows, self.coef, self.offset_center), lowest)
        return ScaledCurves(self.baseline, risk, rows.strata)

    def likelihood(self, sample: Sample, time_weights: Floats | None = None) -> cox.Likelihood:
        """The partial likelihood here, for its value, derivatives and residuals."""
        eta = _log_risk(sample, self.coef, self.offset_center)
        return cox.Likelihood(risk_sets(sample), TIES[self.ties], eta, sample.weights, time_weights)

    def working_model(self, sample: Sample, status: Statuses, **known: Any) -> WorkingModel:
        """This model, in which the coefficients with the status `ESTIMATED` vary."""
        columns = np.flatnonzero(status == Status.ESTIMATED)
        return WorkingModel(
            sample=sample,
            covariates=sample,
            columns=columns,
            coef=self.coef,
            ties=TIES[self.ties],
            **known,
        )

    def delta_method(
        self,
        sample: Sample,
        columns: Indices,
        resampling: Resampling,
        uncertainty: Floats,
        robust: bool,
    ) -> DeltaMethod:
        """The coefficients of `columns` vary, as `breslow_errors` says; the others are known."""
        likelihood, risk = self.likelihood(sample), self.curves(sample).risk
        errors = breslow_errors(sample, self.baseline, likelihood, risk, uncertainty, robust)
        return DeltaMethod(
            curves=self.curves,
            baseline=errors,
            jump_slopes=likelihood.hazard_slopes(sample.columns(columns)),
            risk_gradient=lambda rows: rows.columns(columns),
            resampling=resampling,
        )

    def influence(self, sample: Sample, columns: Indices, inverse_information: Floats) -> Floats:
        """Each cluster's (or row's) first-order effect on the coefficients of `columns`."""
        scores = self.likelihood(sample).score_residuals(sample.columns(columns))
        return sample.by_unit(scores) @ inverse_information

    def information_variance(
        self, sample: Sample, status: Statuses, resampling: Resampling, robust: bool
    ) -> DeltaMethod:
        """As for maximum partial likelihood estimates."""
        columns = np.flatnonzero(status != Status.ALIASED)
        information = self.likelihood(sample).information(sample.columns(columns))
        uncertainty = generalised_inverse(information)
        if robust:
            uncertainty = self.influence(sample, columns, uncertainty)
        return self.delta_method(sample, columns, resampling, uncertainty, robust)

    def resampled_variance(self, sample: Sample, replicates: Replicates) -> ResampledVariance:
        cumhaz = partial(self._replicate_cumhaz, sample, risk_sets(sample))
        return replicates.variance(sample, cumhaz, self.curves)

    def unbounded_where_infinite(
        self, variance: CurveVariance, sample: Sample, status: Statuses
    ) -> CurveVariance:
        """`variance`, with no bound on the parts of curves that rest on an infinite coefficient."""
        columns = np.flatnonzero(status == Status.INFINITE)
        if not len(columns):
            return variance
        # Sandwiches and resamples miss this; the information alone shows it, by vanishing.
        x = sample.columns(columns)
        floor = 1e-10 * np.diag(x.var(axis=0)) * (sample.case_weights @ sample.event)
        covariance = np.linalg.inv(self.likelihood(sample).information(x) + floor)
        covariance *= np.mean(sample.case_weights)
        probe = self.delta_method(sample, columns, Resampling(), covariance, robust=False)

        def undetermined(rows: Covariates, times: Floats) -> Flags:
            return probe.at(rows, times) > 1e3 * self.curves(rows).held_cumhaz(times) ** 2

        return SumOfVariances(variance, UnboundedVariance(undetermined))

    def _replicate_cumhaz(
        self,
        sample: Sample,
        sets: cox.RiskSets,
        coef: Floats,
        multipliers: Floats,
        rows: Covariates,
        times: Floats,
    ) -> Floats:
        eta = _log_risk(sample, coef, self.offset_center)
        weights = multipliers if sample.weights is None else multipliers * sample.weights
        jumps = cox.hazards(sets, TIES[self.ties], eta, weights)
        by_step = self.baseline.accumulate(jumps.T).T
        risk = relative_risk(_log_risk(rows, coef, self.offset_center))
        return risk[..., None] * by_step.take(self.baseline.locate(rows.strata, times), axis=1)
