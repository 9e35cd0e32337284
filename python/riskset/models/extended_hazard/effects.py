"""Linear effects on the data's scale: curves at given coefficients, and their variance."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from riskset._core import cox
from riskset.inference.baseline import Baseline, risk_sets
from riskset.inference.curves import ScaledCurves, relative_risk
from riskset.inference.delta_method import DeltaMethod
from riskset.inference.influence import breslow_errors
from riskset.inference.resampling import Resampling
from riskset.models.extended_hazard.baseline import accelerate, scaled_curves, step_baseline
from riskset.support.arrays import Covariates, Floats, Sample


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearEffects:
    """The model with h1 and h2 linear in x, and its baseline."""

    coef: Floats
    """(2, p): the coefficients of h1 and of h2. All are finite, and an aliased one is 0."""
    centre: Floats
    """The events' mean of x, at which both effects are 0."""
    baseline: Baseline

    @classmethod
    def of(cls, sample: Sample, coef: Floats, centre: Floats, n_strata: int) -> Self:
        h1, h2 = _effects(sample, coef, centre)
        return cls(coef=coef, centre=centre, baseline=step_baseline(sample, h1, h2, n_strata))

    def curves(self, rows: Covariates) -> ScaledCurves:
        h1, h2 = _effects(rows, self.coef, self.centre)
        return scaled_curves(self.baseline, h1, h2, rows.strata)

    def refitted_cumhaz(
        self, sample: Sample, coef: Floats, multipliers: Floats, rows: Covariates, times: Floats
    ) -> Floats:
        """The rows' cumulative hazards in b resamples, from their (b, 2p) `coef` and weights."""
        n_strata, result = len(self.baseline.horizons), []
        for own, weights in zip(coef, multipliers * sample.case_weights, strict=True):
            resample = replace(sample, weights=weights)
            effects = self.of(resample, own.reshape(2, -1), self.centre, n_strata)
            result.append(effects.curves(rows).held_cumhaz(times))
        return np.array(result)

    def delta_method(
        self,
        sample: Sample,
        slopes: Floats,
        resampling: Resampling,
        uncertainty: Floats,
        robust: bool,
    ) -> DeltaMethod:
        """The curves' variance, from the errors of the baseline and of the 2p coefficients.

        `uncertainty` is the coefficients' covariance or, if `robust`, each independent unit's
        influence on them. `slopes` is g, the slope of the log baseline hazard, at each row's
        residual. Moving h1 by Δ multiplies a row's hazard on the accelerated time scale by e^(−gΔ),
        so g carries an error in the time part into the baseline and into a subject's own curve.
        """
        h1, h2 = _effects(sample, self.coef, self.centre)
        accelerated, order = accelerate(sample, h1)
        sets, eta = risk_sets(accelerated), (h2 - h1)[order]
        likelihood = cox.Likelihood(sets, cox.Ties.breslow, eta, accelerated.weights)
        by_risk = likelihood.hazard_slopes(sample.columns()[order] - self.centre)
        g = slopes[order[sets.event_time_rows]]

        def gradient(on_time: float, on_hazard: float, rows: Covariates) -> Floats:
            centred = rows.columns() - self.centre
            return np.hstack([on_time * centred, on_hazard * centred])

        if robust and sample.cluster is None:
            uncertainty = uncertainty[order]
        risk = relative_risk(eta)
        errors = breslow_errors(accelerated, self.baseline, likelihood, risk, uncertainty, robust)
        return DeltaMethod(
            curves=self.curves,
            baseline=errors,
            jump_slopes=np.hstack([by_risk * (g - 1)[:, None], by_risk]),
            risk_gradient=lambda rows: gradient(-1, 1, rows),
            speed_gradient=lambda rows: gradient(1, 0, rows),
            rates=self.baseline.accumulate(self.baseline.jumps * g),
            resampling=resampling,
        )


def _effects(rows: Covariates, coef: Floats, centre: Floats) -> Floats:
    """(2, m): the rows' h1 and h2."""
    return rows.times(coef) - (coef @ centre)[:, None]
