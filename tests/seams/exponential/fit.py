"""`expreg` and its fit, in which a subject's hazard is the constant exp(α + x·β + offset).

To stay short, it takes no weights and does not look for aliased or infinite coefficients.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.optimize import root

from riskset.formula import ModelFrame, RowOptions, Takes, model_frame
from riskset.inference.coefficients import Coefficients, Status
from riskset.inference.curves import Curves
from riskset.inference.quadratic import inverse_root
from riskset.inference.resampling import Resampling
from riskset.inference.smooth import SmoothCurves
from riskset.inference.variance import CurveVariance, ParametricVariance
from riskset.models.capabilities import WithCovariance
from riskset.models.method import Method
from riskset.support.arrays import Covariates, Floats, Sample
from riskset.support.public import lazy, public

# Whatever is not listed here, such as strata() or cluster(), is refused with a message.
_TAKES = Takes("expreg", {"start", "offset"})


def _with_intercept(rows: Covariates) -> Floats:
    return np.column_stack([np.ones(len(rows)), rows.columns()])


def _log_hazard(parameters: Floats, rows: Covariates) -> Floats:
    return parameters[0] + rows.linear_predictor(parameters[1:])


def _expected_events(parameters: Floats, sample: Sample) -> Floats:
    time_at_risk = sample.time if sample.start is None else sample.time - sample.start
    return np.exp(_log_hazard(parameters, sample)) * time_at_risk


def _score(parameters: Floats, sample: Sample) -> Floats:
    return (sample.event - _expected_events(parameters, sample)) @ _with_intercept(sample)


def _information(parameters: Floats, sample: Sample) -> Floats:
    z = _with_intercept(sample)
    return (z.T * _expected_events(parameters, sample)) @ z


class Asymptotic(Method["ExponentialFit"]):
    """The parameters' covariance is the inverse of their information."""

    is_sandwich = False

    @lazy
    def covariance_root(self) -> Floats:
        """R, such that R·Rᵀ is the covariance of (α, β)."""
        return inverse_root(_information(self.fit.parameters, self.sample))

    @lazy
    def uncorrected(self) -> Coefficients:
        coef, of_coef = self.fit.parameters[1:], self.covariance_root[1:]
        status = np.full(len(coef), Status.ESTIMATED, np.int8)
        return Coefficients.of(coef, status, of_coef @ of_coef.T)

    @lazy
    def variance(self) -> CurveVariance:
        def gradient(rows: Covariates, times: Floats) -> Floats:
            """The derivative of Λ(t) in (α, β) is Λ(t)·(1, x)."""
            cumhaz = self.fit._curves(rows).held_cumhaz(times)
            return cumhaz[..., None] * (_with_intercept(rows) @ self.covariance_root)[:, None]

        return ParametricVariance(gradient, self.resampling)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ExponentialFit(WithCovariance):
    """The result of `expreg`."""

    parameters: Floats
    """α, which is the log hazard at the design's centre, and then β."""
    end: float
    """The end of follow-up."""

    _methods: ClassVar = {"asymptotic": Asymptotic}

    @classmethod
    def _of(cls, frame: ModelFrame, resampling: Resampling, small_sample: bool) -> Self:
        sample = frame.sample
        start = np.zeros(1 + sample.width)
        start[0] = np.log(sample.event.sum() / _expected_events(start, sample).sum())
        solution = root(_score, start, (sample,), jac=lambda *at: -_information(*at))
        log_hazard = _log_hazard(solution.x, sample)
        return cls(
            **cls._fields_from(frame, resampling, small_sample),
            loglik=float(sample.event @ log_hazard - _expected_events(solution.x, sample).sum()),
            converged=bool(solution.success),
            parameters=solution.x,
            end=float(sample.time.max()),
        )

    @property
    def _title(self) -> str:
        return "Exponential regression"

    @property
    def _event_times(self) -> Floats:
        """A grid will do for smooth curves, and unlike the event times it names no patient."""
        return np.linspace(0, self.end, 101)[1:]

    def _linear_predictor(self, rows: Covariates) -> Floats:
        return rows.linear_predictor(self.parameters[1:])

    def _curves(self, rows: Covariates) -> Curves:
        def cumhaz(rows: Covariates, times: Floats) -> Floats:
            return np.exp(_log_hazard(self.parameters, rows))[:, None] * times

        return SmoothCurves(cumhaz, rows, self.end)

    def _refit(self, frame: ModelFrame) -> Self:
        return self._of(frame, self.resampling, self.small_sample)


@public
def expreg(formula: str, data: Any, *, small_sample: bool = True) -> ExponentialFit:
    """Fit an exponential regression, whose coefficients are log hazard ratios."""
    frame = model_frame(formula, data, RowOptions(), _TAKES)
    return ExponentialFit._of(frame, Resampling(), small_sample)
