"""The efficient score equations on smoothed risk sets, and their solution.

    U_a = Σ δ_i g(R_i)·(z_i − z̄(R_i))        U_c = Σ δ_i (z_i − z̄(R_i))

δ flags the events, R is the residual log t + a·z, and g is the slope of R's log baseline hazard.
z̄(u) is the risk-weighted mean of z over those at risk at u. A row counts as at risk with the
weight Φ((R − u) / bandwidth), which makes U smooth in θ.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskset._core import smoothing
from riskset.inference.curves import relative_risk
from riskset.inference.quadratic import generalised_inverse
from riskset.models.extended_hazard.slope import Slope
from riskset.models.extended_hazard.space import Space
from riskset.support.arrays import Floats
from riskset.support.tolerances import ROUNDING

_LONGEST_STEP = 0.5
"""In whitened coefficients. U is nearly linear only over a short range."""
_MOST_STEPS = 40
_NEAR_ENOUGH = 0.1
"""A search that stalls within this many standard errors of the root counts as converged."""


class EfficientScore:
    """U at one θ, as `value`, with its derivative, information and residuals.

    For each event, `totals` is the risk in its risk set, `means` is z̄ and `event_z` its own z.
    `factors` has the event's weights in U_a and U_c. `slopes` and `g_slope` are derivatives in the
    residual, of the risk set's sums and of g.
    """

    def __init__(self, equations: "Equations", theta: Floats) -> None:
        space = self.space = equations.space
        self.theta, (residual, log_risk) = theta, space.at(theta)
        self.risk = equations.weights * relative_risk(log_risk - log_risk[space.event].max())
        self.sets = smoothing.RiskSets(residual, equations.bandwidth, space.strata)
        sums, slopes = self.sets.sum_at_risk(np.vstack([self.risk, space.z * self.risk]), True)
        self.events = np.flatnonzero(space.event & (equations.weights > 0))
        sums, slopes = sums.take(self.events, axis=1), slopes.take(self.events, axis=1)
        self.totals = np.maximum(sums[0], np.maximum(self.risk[self.events] / 2, 1e-280))
        self.means, self.slopes = sums[1:] / self.totals, slopes / self.totals
        self.event_z = space.z.take(self.events, axis=1)
        self.g, g_slope = equations.slope.at(residual)
        weights = equations.weights[self.events]
        self.factors = np.array([self.g[self.events] * weights, weights])
        self.g_slope = g_slope[self.events] * weights
        self.value: Floats = (self.factors @ (self.event_z - self.means).T).ravel()

    def _while_at_risk(self, by_event: Floats) -> tuple[Floats, Floats]:
        """Each row's risk times Σ by_event / total, over the risk sets that the row is in.

        The second result is the derivative of that in the row's residual.
        """
        values = np.zeros((len(by_event), len(self.risk)))
        values[:, self.events] = by_event / self.totals
        sums, slopes = self.sets.sum_while_at_risk(values, True)
        sums *= self.risk
        slopes *= self.risk
        return sums, slopes

    def _covariances(self, factor: Floats, expected: Floats) -> Floats:
        """Σ factor · (covariance of z in each event's risk set)."""
        z = self.space.z
        return np.asarray((z * expected) @ z.T - (self.means * factor) @ self.means.T)

    @cached_property
    def _expected(self) -> tuple[Floats, Floats]:
        """Each row's expected number of events, weighted by g, by 1 and by g², and its slope."""
        return self._while_at_risk(np.vstack([self.factors, self.g[self.events] * self.factors[0]]))

    @cached_property
    def _by_risk(self) -> list[Floats]:
        """−dU_a/dc and −dU_c/dc."""
        return [self._covariances(self.factors[k], self._expected[0][k]) for k in range(2)]

    @cached_property
    def information(self) -> Floats:
        """What −dU/dθ is expected to be, if the model holds and g is right."""
        both = self._covariances(self.g[self.events] * self.factors[0], self._expected[0][2])
        return np.block([[both, self._by_risk[0]], self._by_risk])

    @cached_property
    def derivative(self) -> Floats:
        """The observed −dU/dθ, with g held fixed as a function."""
        z, means, rows = self.space.z, self.means, []
        mean_slopes = self.slopes[1:] - means * self.slopes[0]
        for k, factor in enumerate(self.factors):
            by_time = (mean_slopes * factor) @ self.event_z.T + (means * factor) @ self.slopes[1:].T
            by_time += (z * self._expected[1][k]) @ z.T
            if k == 0:
                by_time -= ((self.event_z - means) * self.g_slope) @ self.event_z.T
            rows.append([by_time, self._by_risk[k]])
        return np.block(rows)

    def residuals(self) -> Floats:
        """(2p, n): each row's part in U, as an integral over its martingale residual."""
        parts = []
        for k, factor in enumerate(self.factors):
            part = self._while_at_risk(self.means * factor)[0]
            part -= self.space.z * self._expected[0][k]
            part[:, self.events] += (self.event_z - self.means) * factor
            parts.append(part)
        return np.vstack(parts)


@dataclass(frozen=True, eq=False, kw_only=True)
class Equations:
    """directionsᵀ (U − ridge·θ) = 0, for θ in the span of `directions`."""

    space: Space
    directions: Floats
    slope: Slope
    bandwidth: float
    ridge: Floats
    weights: Floats

    def imbalance(self, score: EfficientScore) -> Floats:
        """The left side of the equations."""
        return (score.value - self.ridge * score.theta) @ self.directions

    def restricted(self, matrix: Floats) -> Floats:
        """A 2p × 2p information plus the ridge, for the model's own parameters."""
        return self.directions.T @ (matrix + np.diag(self.ridge)) @ self.directions

    def solve(self, start: Floats, tolerance: float) -> tuple[EfficientScore, bool]:
        """Newton's method, until the remaining step is within about `tolerance` standard errors.

        It returns the score at the last θ, and whether that solves the equations.
        """
        score = EfficientScore(self, start)
        metric = generalised_inverse(self.restricted(score.information))

        def distance(at: EfficientScore) -> float:
            imbalance = self.imbalance(at)
            return float(imbalance @ metric @ imbalance)

        before = 0.0
        for _ in range(_MOST_STEPS):
            if distance(score) <= tolerance**2:
                return score, True
            # The costly derivative is kept while each step gets twenty times closer to the root.
            if distance(score) > before / 400:
                derivative = self.restricted(score.derivative)
            imbalance, before = self.imbalance(score), distance(score)
            if not np.isfinite(derivative).all():
                break
            newton = np.linalg.lstsq(derivative, imbalance, rcond=ROUNDING)[0]
            # U ripples at the scale of the bandwidth, which can mislead Newton's step. Fisher
            # scoring's step ignores the ripples, so it is tried next, and then shorter steps.
            fisher = metric @ imbalance
            for step in (newton, fisher, newton / 4, fisher / 4, newton / 16):
                move = self.directions @ step
                move /= max(np.linalg.norm(move) / _LONGEST_STEP, 1)
                trial = EfficientScore(self, score.theta + move)
                if distance(trial) < distance(score):
                    score = trial
                    break
            else:
                break
        return score, distance(score) <= _NEAR_ENOUGH**2
