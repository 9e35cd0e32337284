"""The local maximum of the smoothed likelihood that lies near a sensible start.

Its global maximum is nonsense: far out, every subject's kernel sees only that subject. The search
is therefore held within a box.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from riskset._core import smoothing
from riskset.models.extended_hazard.space import Space
from riskset.support.arrays import Floats

_REACH = 3.0  # of each whitened coefficient from its start, in spreads of log time


@dataclass(frozen=True, eq=False)
class Maximum:
    theta: Floats
    value: float
    is_interior: bool


def log_likelihood(
    space: Space, theta: Floats, bandwidth: float, resampling: Floats | None = None
) -> tuple[float, Floats]:
    """Summed over subjects, with its gradient in θ."""
    h1, log_risk = theta.reshape(2, space.p) @ space.z
    value, by_h1, by_h2 = smoothing.loglik(
        space.log_time,
        space.event,
        h1,
        h1 + log_risk + space.offset,
        bandwidth,
        weights=space.weights,
        resampling=resampling,
        strata=space.strata,
    )
    total = float(space.weights.sum() if resampling is None else space.weights @ resampling)
    return value * total, total * np.concatenate([space.z @ (by_h1 + by_h2), space.z @ by_h2])


def maximise(
    space: Space,
    model: str,
    start: Floats,
    bandwidth: float,
    ridge: Floats,
    tolerance: float,
    resampling: Floats | None = None,
) -> Maximum:
    """`tolerance` bounds the gradient per event, with R in units of its spread."""
    units = np.repeat([space.spread(space.log_time), 1.0], space.p)
    directions = space.directions(model)
    directions /= np.abs(directions / units[:, None]).max(axis=0, initial=0)
    events = space.events

    def loss(step: Floats) -> tuple[float, Floats]:
        theta = start + directions @ step
        value, gradient = log_likelihood(space, theta, bandwidth, resampling)
        return float(ridge @ theta**2 / 2 - value) / events, (
            ridge * theta - gradient
        ) @ directions / events

    if not space.p:
        return Maximum(start, -loss(np.zeros(0))[0], True)
    found = minimize(
        loss,
        np.zeros(directions.shape[1]),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-_REACH, _REACH)] * directions.shape[1],
        options={"gtol": tolerance, "ftol": 0, "maxiter": 300, "maxcor": 20},
    )
    is_interior = np.abs(found.x).max() < _REACH and np.abs(found.jac).max() < max(tolerance, 1e-5)
    return Maximum(start + directions @ found.x, -float(found.fun), bool(is_interior))
