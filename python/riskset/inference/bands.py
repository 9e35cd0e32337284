"""How far a simultaneous band reaches, in standard errors (Lin, Fleming and Wei 1994)."""

import numpy as np
from scipy.special import gammaincinv, ndtr

from riskset.inference.coefficients import critical_value
from riskset.inference.curves import Curves, knots_reached
from riskset.inference.spread import Spread
from riskset.support.arrays import Covariates, Floats, blocks

_MOST_POINTS = 2000


def _grid(curves: Curves, first: float, last: float) -> Floats:
    """One time in each step that the curves take within [first, last], thinned if they are many."""
    knots = curves.knots()
    begin = (knots <= first).sum(axis=1, keepdims=True) - 1
    count = (knots <= last).sum(axis=1, keepdims=True) - begin
    if count.max() <= _MOST_POINTS:
        places = np.arange(count.max())[None, :]
    else:
        # The standardised error changes fastest among the first and the last few events.
        places = (count * np.sin(np.linspace(0, np.pi / 2, _MOST_POINTS)) ** 2).astype(np.intp)
    places = np.clip(begin + np.minimum(places, count - 1), 0, knots.shape[1] - 1)
    return np.clip(np.take_along_axis(knots, places, axis=1), first, last)


def band_reach(
    curves: Curves, spread: Spread, rows: Covariates, times: Floats, level: float
) -> Floats:
    """(m, 1): the reach around each curve, over all of [min(times), max(times)]."""
    reach = np.empty((len(rows), 1))
    for block in blocks(len(rows), curves.most_knots + 1):
        part, subjects = curves.take(block), rows.take(block)
        grid = _grid(part, times.min(), times.max())
        se = np.sqrt(spread.variance(subjects, grid))
        counted = (part.cumhaz(grid) > 0) & (se > 0) & np.isfinite(se)
        scale = np.divide(1, se, out=np.zeros_like(se), where=counted)
        with np.errstate(invalid="ignore"):  # fmax passes over an infinite error that has no scale
            largest = [
                np.fmax.reduce(
                    np.abs(np.multiply(batch, scale, out=batch), out=batch), axis=2, initial=0
                )
                for batch in spread.deviations(subjects, grid)
            ]
        reach[block, 0] = np.quantile(np.concatenate(largest), level, axis=0)
    return np.maximum(reach, critical_value(level))


def skewed_reach(
    curves: Curves, times: Floats, relative_se: Floats, reach: Floats | float
) -> Floats:
    """(m, T): the reach towards lower hazards that has the normal tail of `reach`.

    After d events the baseline is a gamma variable of shape d, whose logarithm has a long lower
    tail; a normal band from the first event misses there twice as often as it claims. The rest of
    the variance dilutes the skewness to that of the shape d⁴σ⁶.
    """
    events = np.empty_like(relative_se)
    for block in blocks(len(curves), curves.most_knots + 1):
        at = np.broadcast_to(times, events[block].shape)
        events[block] = knots_reached(curves.take(block).knots(), at)
    variance = np.clip(relative_se**2, 1e-8, 1e8)
    shape = np.clip(np.maximum(events**4 * variance**3, 1 / variance), 1, 1e8)  # ties hide events
    quantile = np.maximum(gammaincinv(shape, ndtr(-reach)), 1e-300)
    return np.maximum(-np.log(quantile / shape) * np.sqrt(shape), reach)  # type: ignore[no-any-return]
