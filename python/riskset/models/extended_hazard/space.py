"""The sample in the coordinates that the estimators work in.

Covariates are centred on the events and whitened. A point θ = (a, c) has 2p entries: the residual
is R = log t + a·z, and the log risk on that scale is c·z, so h1 = a·z and h2 = (a + c)·z.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from riskset.models.extended_hazard.bandwidth import robust_sd, subject_weights
from riskset.support.arrays import Codes, Flags, Floats, Indices, Outcomes, Sample

MODELS = {"eh": [[1, 0], [0, 1]], "aft": [[1], [0]], "ah": [[1], [-1]], "cox": [[0], [1]]}
"""The matrix that gives (a, c) from each model's own parameters. For example, "ah" has c = −a."""
_PRIOR_SHARE = 0.5
"""Under the ridge's prior, the SD of h1 is about this share of that of the log event times."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Space:
    """The sample with whitened covariates z, which are uncorrelated and have variance 1."""

    z: Floats
    """(p, n): each has mean 0 among the events."""
    log_time: Floats
    """It is centred on the events' mean, so that the unit of time cannot matter."""
    event: Flags
    weights: Floats
    """Rows censored at time 0 have weight 0, as they are never at risk."""
    offset: Floats
    """A fixed part of the log risk, from coefficients that are infinite."""
    strata: Codes | None
    outcomes: Outcomes
    """The sample as it was given, which knows its independent units."""
    whitening: Floats
    """(p, p): coefficients on the data's scale are this times those on z."""

    @classmethod
    def of(cls, sample: Sample, columns: Indices, offset: Floats) -> Self:
        weights, at_risk = subject_weights(sample), sample.time > 0
        on_events = weights * sample.event / (weights @ sample.event)
        x = sample.columns().T[columns]
        x -= (x @ on_events)[:, None]
        scale = np.sqrt(x**2 @ weights / weights.sum())
        x /= scale[:, None]
        correlation = (x * weights) @ x.T / weights.sum()
        decorrelate = np.linalg.inv(np.linalg.cholesky(correlation + 1e-13 * np.eye(len(x))))
        log_time = np.log(np.where(at_risk, sample.time, sample.time[at_risk].min()))
        return cls(
            z=decorrelate @ x,
            log_time=log_time - log_time @ on_events,
            event=sample.event,
            weights=weights * at_risk,
            offset=offset,
            strata=sample.strata,
            outcomes=sample,
            whitening=decorrelate.T / scale[:, None],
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
        """Each row's residual R and log risk at θ."""
        shift, log_risk = theta.reshape(2, self.p) @ self.z
        return self.log_time + shift, log_risk + self.offset

    def robust_sd(self, residual: Floats) -> float:
        """The robust standard deviation of the events' values of `residual`."""
        return robust_sd(residual[self.event], self.weights[self.event])

    def ridge(self, is_used: bool) -> Floats:
        """(2p,): the precisions of a normal prior that holds the time part a near 0, or zeros."""
        precision = is_used * self.p / (self.robust_sd(self.log_time) * _PRIOR_SHARE) ** 2
        return np.repeat([precision, 0.0], self.p)
