"""The elastic net solver. The headers in cpp/penalized hold the contracts."""

import numpy as np
from numpy.typing import NDArray

from riskset._core.cox import RiskSets, Ties
from riskset.support.arrays import Flags, Floats, Indices

class Problem:
    def __init__(
        self,
        risk_sets: RiskSets,
        ties: Ties,
        columns: Floats,
        norms: Floats,
        n_free: int,
        offset: Floats | None,
        rotated: Floats | None,
        /,
    ) -> None: ...

class Tuning:
    def __init__(
        self,
        lambda2: float,
        scale: float,
        lambda1: float | None,
        cost: float,
        tolerance: float,
    ) -> None: ...

class ElasticNet:
    """A sequence of solutions, each begun from the last."""

    def __init__(
        self, problem: Problem, weights: Floats, start: Floats, factors: Floats | None, /
    ) -> None: ...
    def solve(self, lasso: float, ridge: float, tolerance: float, /) -> tuple[Floats, bool]: ...

def standardise(x: Floats, chosen: Indices, weights: Floats, /) -> tuple[Floats, Floats]:
    """The (p, n) standardised columns, and their standard deviations."""

def ridge(
    problem: Problem, weights: Floats, start: Floats, penalty: float, tolerance: float, /
) -> tuple[Floats, Floats, bool]:
    """The solution (on the rotated columns, if any), each column's 1 / |ridge|, and success."""

def adaptive(
    problem: Problem, tuning: Tuning, weights: Floats, ridge_start: Floats, free_start: Floats, /
) -> tuple[Floats, NDArray[np.int8], Flags, Floats]:
    """For each row of weights: coefficients, the free ones' status, success and lambda1."""
