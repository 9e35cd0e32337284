"""The efficient score equations on smoothed risk sets, and their solution.

    U_a = Σ δ_i g(R_i)·(z_i − z̄(R_i))        U_c = Σ δ_i (z_i − z̄(R_i))

z̄(u) is the risk-weighted mean over the risk set at u, whose edge is smoothed by Φ.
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

_LONGEST_STEP = 0.5


class EfficientScore:
    """At one θ. Everything about it costs a few transforms of p rows each."""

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
        self.own = space.z.take(self.events, axis=1)
        self.g, rise = equations.slope.at(residual)
        mass = equations.weights[self.events]
        self.factors = np.array([self.g[self.events] * mass, mass])
        self.rise = rise[self.events] * mass
        self.value: Floats = (self.factors @ (self.own - self.means).T).ravel()

    def _while_at_risk(self, by_event: Floats) -> tuple[Floats, Floats]:
        """For each row, Σ by_event / total over the risk sets that it is in, times its risk."""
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
        return self._while_at_risk(np.vstack([self.factors, self.g[self.events] * self.factors[0]]))

    @cached_property
    def _by_risk(self) -> list[Floats]:
        return [self._covariances(self.factors[k], self._expected[0][k]) for k in range(2)]

    @cached_property
    def information(self) -> Floats:
        """What −dU/dθ is expected to be, if the model holds and g is right."""
        both = self._covariances(self.g[self.events] * self.factors[0], self._expected[0][2])
        return np.block([[both, self._by_risk[0]], self._by_risk])

    @cached_property
    def derivative(self) -> Floats:
        """−dU/dθ."""
        z, means, rows = self.space.z, self.means, []
        mean_slopes = self.slopes[1:] - means * self.slopes[0]
        for k, factor in enumerate(self.factors):
            by_time = (mean_slopes * factor) @ self.own.T + (means * factor) @ self.slopes[1:].T
            by_time += (z * self._expected[1][k]) @ z.T
            if k == 0:
                by_time -= ((self.own - means) * self.rise) @ self.own.T
            rows.append([by_time, self._by_risk[k]])
        return np.block(rows)

    def residuals(self) -> Floats:
        """(2p, n): each row's part in U, as an integral over its martingale residual."""
        parts = []
        for k, factor in enumerate(self.factors):
            part = self._while_at_risk(self.means * factor)[0]
            part -= self.space.z * self._expected[0][k]
            part[:, self.events] += (self.own - self.means) * factor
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
        return (score.value - self.ridge * score.theta) @ self.directions

    def restricted(self, matrix: Floats) -> Floats:
        return self.directions.T @ (matrix + np.diag(self.ridge)) @ self.directions

    def solve(self, start: Floats, tolerance: float) -> tuple[EfficientScore, bool]:
        """Until the remaining step is within about `tolerance` standard errors."""
        score = EfficientScore(self, start)
        metric = generalised_inverse(self.restricted(score.information))

        def distance(at: EfficientScore) -> float:
            imbalance = self.imbalance(at)
            return float(imbalance @ metric @ imbalance)

        before = 0.0
        for _ in range(40):
            if distance(score) <= tolerance**2:
                return score, True
            # The derivative costs more than the score, and serves while steps gain this fast.
            if distance(score) > before / 400:
                derivative = self.restricted(score.derivative)
            imbalance, before = self.imbalance(score), distance(score)
            if not np.isfinite(derivative).all():
                break
            newton = np.linalg.lstsq(derivative, imbalance, rcond=1e-12)[0]
            # The equations ripple at the scale of the bandwidth; the expected step ignores that.
            for step in (
                newton,
                metric @ imbalance,
                newton / 4,
                metric @ imbalance / 4,
                newton / 16,
            ):
                move = self.directions @ step
                move /= max(np.linalg.norm(move) / _LONGEST_STEP, 1)
                trial = EfficientScore(self, score.theta + move)
                if distance(trial) < distance(score):
                    score = trial
                    break
            else:
                break
        return score, distance(score) <= 0.01
