"""The local maximum of the smoothed likelihood that lies near a sensible start.

The global maximum is degenerate: coefficients that are large enough pull the residuals so far apart
that each subject's kernel covers only that subject. So the search is held within a box.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from riskset._core import smoothing
from riskset.models.extended_hazard.space import Space
from riskset.support.arrays import Floats

_BOX_HALF_WIDTH = 3.0
"""How far each whitened coefficient may move from its start: for the time part, in robust SDs of
log time. A search that ends on the edge is taken to be heading for the degenerate maximum.
"""


@dataclass(frozen=True, eq=False)
class Maximum:
    theta: Floats
    value: float
    is_interior: bool


def log_likelihood(
    space: Space, theta: Floats, bandwidth: float, resampling: Floats | None = None
) -> tuple[float, Floats]:
    """The smoothed log likelihood and its gradient in θ. `resampling` is a resample's weights."""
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
    """Maximises the likelihood less ridge·θ²/2, until the gradient per event is below `tolerance`.

    The time part is measured in robust SDs of log time, so that the tolerance suits any data.
    """
    units = np.repeat([space.robust_sd(space.log_time), 1.0], space.p)
    directions = space.directions(model)
    directions /= np.abs(directions / units[:, None]).max(axis=0, initial=0)
    events = space.events

    def loss(step: Floats) -> tuple[float, Floats]:
        theta = start + directions @ step
        value, gradient = log_likelihood(space, theta, bandwidth, resampling)
        penalized = float(ridge @ theta**2 / 2 - value)
        return penalized / events, (ridge * theta - gradient) @ directions / events

    if not space.p:
        return Maximum(start, -loss(np.zeros(0))[0], True)
    found = minimize(
        loss,
        np.zeros(directions.shape[1]),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-_BOX_HALF_WIDTH, _BOX_HALF_WIDTH)] * directions.shape[1],
        options={"gtol": tolerance, "ftol": 0, "maxiter": 300, "maxcor": 20},
    )
    is_interior = np.abs(found.x).max() < _BOX_HALF_WIDTH and np.abs(found.jac).max() < max(
        tolerance, 1e-5
    )
    return Maximum(start + directions @ found.x, -float(found.fun), bool(is_interior))
