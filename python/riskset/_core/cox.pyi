"""Risk sets and the partial likelihood. The headers in cpp/cox hold the contracts."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from riskset.support.arrays import Codes, Flags, Floats, Indices

ALIASED: int
INFINITE: int

class Ties:
    efron: ClassVar[Ties]
    breslow: ClassVar[Ties]
    __members__: ClassVar[dict[str, Ties]]

class RiskSets:
    """For n rows sorted by stratum and time, with K distinct event times."""

    def __init__(
        self, time: Floats, event: Flags, start: Floats | None = None, strata: Codes | None = None
    ) -> None: ...
    @property
    def last(self) -> Codes: ...
    @property
    def event_time_rows(self) -> Codes: ...
    def weight_at_risk(self, weights: Floats | None) -> Floats: ...
    def sum_at_risk(self, values: Floats, factor: Floats) -> Floats:
        """(n, m) values times their rows' factors, summed over each risk set."""

    def sum_of_events(self, weights: Floats | None) -> Floats:
        """The total weight of the events at each event time."""

    def sum_while_at_risk(self, values: Floats) -> Floats:
        """(K, m) values to (n, m) sums over each row's time at risk."""

class Likelihood:
    def __init__(
        self,
        risk_sets: RiskSets,
        ties: Ties,
        eta: Floats,
        weights: Floats | None = None,
        time_weights: Floats | None = None,
    ) -> None: ...
    @property
    def value(self) -> float: ...
    def gradient(self) -> Floats: ...
    def information(self, x: Floats, /) -> Floats: ...
    def curvature(self, vectors: Floats, /) -> Floats:
        """Each row of the (m, n) `vectors` times −d²/d eta²."""

    def hazard(self) -> Floats:
        """The jumps over a double's whole range; `hazards` and `maximise` cap them near e^300."""

    def hazard_variance(self) -> Floats: ...
    def event_influence(self) -> Floats: ...
    def hazard_slopes(self, x: Floats, /) -> Floats: ...
    def event_means(self, x: Floats, /) -> Floats: ...
    def score_residuals(self, x: Floats, /) -> Floats: ...

class Maximum:
    @property
    def coef(self) -> Floats: ...
    @property
    def largest_x(self) -> Floats: ...
    @property
    def status(self) -> NDArray[np.int8]: ...
    @property
    def information(self) -> Floats: ...
    @property
    def hazard(self) -> Floats: ...
    @property
    def loglik(self) -> float: ...
    @property
    def start_loglik(self) -> float: ...
    @property
    def score_test(self) -> float: ...
    @property
    def converged(self) -> bool: ...

def maximise(
    risk_sets: RiskSets,
    ties: Ties,
    x: Floats,
    offset: Floats | None,
    weights: Floats | None,
    penalty: Callable[[Floats], tuple[float, Floats, Floats]] | None = None,
) -> Maximum:
    """Maximises the log partial likelihood less a penalty P, starting from coefficients of 0.

    `penalty(coef)` returns P, its gradient, and the positive semi-definite matrix to add to the
    information: P's second derivatives, or a stand-in such as zeros. The result's log likelihoods,
    information and score test then include the penalty. P must be finite at 0.
    """

def refit(
    risk_sets: RiskSets,
    ties: Ties,
    x: Floats,
    offset: Floats | None,
    weights: Floats,
    start: Floats,
    /,
) -> tuple[Floats, NDArray[np.int8], Flags]:
    """Coefficients, their status and convergence for each row of the (B, n) weights."""

def hazards(risk_sets: RiskSets, ties: Ties, eta: Floats, weights: Floats, /) -> Floats:
    """(B, K) baseline jumps from (B, n) linear predictors and weights."""

def compare_groups(
    risk_sets: RiskSets,
    groups: Codes,
    count: int,
    weights: Floats | None,
    time_weights: Floats | None,
    /,
) -> tuple[Floats, Floats, Floats]:
    """Each group's observed and expected events, and the covariance of their differences."""

def jackknife_variance(
    risk_sets: RiskSets,
    own: Floats,
    exposure: Floats,
    compensator: Floats,
    units: Codes | None,
    unit_count: int,
    /,
) -> Floats:
    """The variance before any event, which is 0, and then from each event time on."""

def propagate(transitions: Floats, states: int, inputs: Floats, bounds: Codes, /) -> Floats:
    """(K, S·B) vectors from (K, S·S) matrices and (K, S·B) inputs."""

def occupancy_variance(
    risk_sets: RiskSets,
    transitions: Floats,
    compensators: Floats,
    states: int,
    origin: Codes,
    destination: Codes,
    own: Floats,
    exposure: Floats,
    units: Codes,
    unit_count: int,
    state: int,
    /,
) -> Floats:
    """The variance of the probability of `state` at each event time."""

def accumulate_steps(jumps: Floats, bounds: Codes, /) -> Floats: ...
def locate_steps(event_times: Floats, bounds: Codes, strata: Codes, at: Floats, /) -> Indices: ...
