"""The sample in the coordinates that the estimators work in.

Covariates are centred on the events and whitened. A point θ = (a, c) has 2p entries: the residual
is R = log t + a·z, and the log risk on that scale is c·z, so h1 = a·z and h2 = (a + c)·z.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from riskset.models.extended_hazard.bandwidth import spread, subject_weights
from riskset.support.arrays import Codes, Flags, Floats, Indices, Sample, sum_by

# Each model's parameters as multiples of (a, c).
MODELS = {"eh": [[1, 0], [0, 1]], "aft": [[1], [0]], "ah": [[1], [-1]], "cox": [[0], [1]]}


@dataclass(frozen=True, eq=False, kw_only=True)
class Space:
    """Rows censored at time 0 have weight 0 here, as they are never at risk."""

    z: Floats
    """(p, n)."""
    log_time: Floats
    """Less its mean over the events, so that the unit of time cannot matter."""
    event: Flags
    weights: Floats
    offset: Floats
    """A fixed part of the log risk."""
    strata: Codes | None
    cluster: Codes | None
    counts: Floats | None
    centre: Floats
    whitening: Floats
    """(p, p): coefficients on the data's scale are this times those on z."""

    @classmethod
    def of(cls, sample: Sample, columns: Indices, offset: Floats) -> Self:
        weights, at_risk = subject_weights(sample), sample.time > 0
        on_events = weights * sample.event / (weights @ sample.event)
        x = sample.columns().T[columns]
        centre = x @ on_events
        x -= centre[:, None]
        scale = np.sqrt(x**2 @ weights / weights.sum())
        x /= scale[:, None]
        correlation = (x * weights) @ x.T / weights.sum()
        unmix = np.linalg.inv(np.linalg.cholesky(correlation + 1e-13 * np.eye(len(x))))
        log_time = np.log(np.where(at_risk, sample.time, sample.time[at_risk].min()))
        return cls(
            z=unmix @ x,
            log_time=log_time - log_time @ on_events,
            event=sample.event,
            weights=weights * at_risk,
            offset=offset,
            strata=sample.strata,
            cluster=sample.cluster,
            counts=sample.weights if not sample.needs_sandwich else None,
            centre=centre,
            whitening=unmix.T / scale[:, None],
        )

    @property
    def p(self) -> int:
        return len(self.z)

    @property
    def events(self) -> float:
        return float(self.weights @ self.event)

    def directions(self, model: str) -> Floats:
        """(2p, q): θ is this times the model's own parameters."""
        return np.kron(np.array(MODELS[model], float), np.eye(self.p))

    def at(self, theta: Floats) -> tuple[Floats, Floats]:
        """The residuals and the log risks."""
        shift, log_risk = theta.reshape(2, self.p) @ self.z
        return self.log_time + shift, log_risk + self.offset

    def spread(self, residual: Floats) -> float:
        return spread(residual[self.event], self.weights[self.event])

    def by_unit(self, scores: Floats) -> Floats:
        """(q, n) terms of a sum as (units, q) independent ones with the same covariance."""
        if self.counts is not None:
            scores = scores / np.sqrt(self.counts)
        return sum_by(self.cluster, scores.T)

    def ridge(self, strength: float) -> Floats:
        """(2p,): the precision of a prior under which h1 spreads about half as far as log t."""
        precision = strength * self.p / (self.spread(self.log_time) / 2) ** 2
        return np.repeat([precision, 0.0], self.p)
