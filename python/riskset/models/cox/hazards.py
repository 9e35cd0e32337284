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

_LARGEST_LOG_RISK = 100
"""A typical event's log risk may be this far from 0 before the baseline is moved to it. Relative
risks are cut off at e^±300, so this leaves room for the other rows.
"""
_UNDETERMINED = 1e3
"""A cumulative hazard is undetermined if its variance is this many times its square. Its standard
error is then some thirty times its size, which only an infinite coefficient brings about.
"""


def offset_center(sample: Sample) -> float:
    """The weighted mean of the offset, at which the baseline hazard is kept."""
    offset = sample.offset
    return 0.0 if offset is None else float(np.average(offset, weights=sample.weights))


def _log_risk(rows: Covariates, coef: Floats, center: float) -> Floats:
    """The rows' log relative risks: (m,) for one vector `coef`, or (b, m) for b of them."""
    return rows.linear_predictor(coef) - center


def baseline_shift(sample: Sample, coef: Floats, center: float) -> float:
    """What to add to `center` so that the baseline hazard neither underflows nor overflows.

    It is 0, unless an outlier has dragged the covariates' means far from the other rows. Then it is
    the median log risk of up to a hundred evenly spaced events.
    """
    events = np.flatnonzero(sample.event)
    if not len(events):
        return 0.0
    typical = np.median(_log_risk(sample.take(events[:: len(events) // 100 + 1]), coef, center))
    return float(typical) if abs(typical) > _LARGEST_LOG_RISK else 0.0


@dataclass(frozen=True, eq=False, kw_only=True)
class ProportionalHazards:
    """The cumulative hazard Λ0(t)·exp(x·coef + offset − offset_center), with Λ0 by stratum."""

    coef: Floats
    """All are finite: an aliased or dropped one is 0, and an infinite one is where it stopped."""
    ties: str
    offset_center: float
    baseline: Baseline
    """Λ0 is that of a subject at the design's centre, whose offset is `offset_center`."""

    @classmethod
    def of(cls, sample: Sample, coef: Floats, ties: str, n_strata: int = 1) -> Self:
        """The model at `coef`, with the Breslow or Efron baseline that `sample` then gives."""
        center = offset_center(sample)
        center += baseline_shift(sample, coef, center)
        eta = _log_risk(sample, coef, center)
        jumps = cox.hazards(risk_sets(sample), TIES[ties], eta[None], sample.case_weights[None])[0]
        baseline = Baseline.on(sample, jumps, n_strata)
        return cls(coef=coef, ties=ties, offset_center=center, baseline=baseline)

    def linear_predictor(self, rows: Covariates) -> Floats:
        """The linear predictor as R gives it: the covariates are centred, and the offset is not."""
        return _log_risk(rows, self.coef, 0.0)

    def curves(self, rows: Covariates) -> ScaledCurves:
        # A baseline jump is capped near e^300. Where one is that large, relative risks are floored
        # at e^−300 so that the two still cancel; otherwise they may fall to the smallest float.
        lowest = -300 if self.baseline.jumps.max(initial=0) > 1e120 else -690
        risk = relative_risk(_log_risk(rows, self.coef, self.offset_center), lowest)
        return ScaledCurves(self.baseline, risk, rows.strata)

    def likelihood(self, sample: Sample, time_weights: Floats | None = None) -> cox.Likelihood:
        """The partial likelihood at `coef`, which gives its value, derivatives and residuals.

        `time_weights` multiplies the term of each event time, as the test of proportional hazards
        needs.
        """
        eta = _log_risk(sample, self.coef, self.offset_center)
        return cox.Likelihood(risk_sets(sample), TIES[self.ties], eta, sample.weights, time_weights)

    def working_model(self, sample: Sample, status: Statuses, **known: Any) -> WorkingModel:
        """This model for the small-sample corrections, with its finite estimates as parameters."""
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
        """The curves' variance, from the errors of the baseline and of `columns`' coefficients.

        `uncertainty` is those coefficients' covariance or, if `robust`, each independent unit's
        influence on them. The other coefficients are taken as known.
        """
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
        """The curves' variance, taking `coef` for the maximum partial likelihood estimate."""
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
        """`variance`, made infinite for the parts of curves that rest on an infinite coefficient.

        Sandwiches and resamples stay small as a coefficient runs off, and only the information
        shows it, by vanishing. So the variance that the information implies for those coefficients
        is carried to each curve. A floor of 1e-10 of a typical information keeps the matrix
        invertible.
        """
        columns = np.flatnonzero(status == Status.INFINITE)
        if not len(columns):
            return variance
        x = sample.columns(columns)
        floor = 1e-10 * np.diag(x.var(axis=0)) * (sample.case_weights @ sample.event)
        covariance = np.linalg.inv(self.likelihood(sample).information(x) + floor)
        covariance *= np.mean(sample.case_weights)
        of_infinite = self.delta_method(sample, columns, Resampling(), covariance, robust=False)

        def undetermined(rows: Covariates, times: Floats) -> Flags:
            return (
                of_infinite.at(rows, times)
                > _UNDETERMINED * self.curves(rows).held_cumhaz(times) ** 2
            )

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
        """(b, m, times): the rows' cumulative hazards in b resamples, with their own baselines."""
        eta = _log_risk(sample, coef, self.offset_center)
        weights = multipliers * sample.case_weights
        jumps = cox.hazards(sets, TIES[self.ties], eta, weights)
        by_step = self.baseline.accumulate(jumps.T).T
        risk = relative_risk(_log_risk(rows, coef, self.offset_center))
        return risk[..., None] * by_step.take(self.baseline.locate(rows.strata, times), axis=1)
