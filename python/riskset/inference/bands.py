"""Simultaneous bands, from simulated errors of the whole curve (Lin, Fleming and Wei 1994)."""

import numpy as np
from scipy.special import gammaincinv, ndtr

from riskset.inference.curves import Curves, jumps_until
from riskset.inference.intervals import Intervals, critical_value, survival_limits
from riskset.inference.variance import CurveVariance
from riskset.support.arrays import Covariates, Floats, blocks
from riskset.support.tolerances import TINY

_MOST_POINTS = 2000
_COUNTLESS = 1e8  # a number of events beyond which the gamma distribution is the normal one


def _grid(curves: Curves, first: float, last: float) -> Floats:
    """One time in each step that the curves take within [first, last], thinned if they are many."""
    jumps = curves.jump_times()
    begin = (jumps <= first).sum(axis=1, keepdims=True) - 1
    count = (jumps <= last).sum(axis=1, keepdims=True) - begin
    if count.max() <= _MOST_POINTS:
        places = np.arange(count.max())[None, :]
    else:
        # The standardised error changes fastest among the first and the last few events.
        places = (count * np.sin(np.linspace(0, np.pi / 2, _MOST_POINTS)) ** 2).astype(np.intp)
    places = np.clip(begin + np.minimum(places, count - 1), 0, jumps.shape[1] - 1)
    return np.clip(np.take_along_axis(jumps, places, axis=1), first, last)


def band_critical_value(
    curves: Curves, variance: CurveVariance, rows: Covariates, times: Floats, level: float
) -> Floats:
    """(m, 1): the quantile of each curve's largest |error| / se over [min(times), max(times)]."""
    critical = np.empty((len(rows), 1))
    for block in blocks(len(rows), curves.most_jumps + 1):
        part, subjects = curves.take(block), rows.take(block)
        grid = _grid(part, times.min(), times.max())
        se = np.sqrt(variance.at(subjects, grid))
        is_counted = (part.cumhaz(grid) > 0) & (se > 0) & np.isfinite(se)
        scale, largest = np.divide(1, se, out=np.zeros_like(se), where=is_counted), []
        for errors in variance.draws(subjects, grid):
            # An infinite error times a scale of 0 is NaN, which fmax passes over.
            with np.errstate(invalid="ignore"):
                errors *= scale
            largest.append(np.fmax.reduce(np.abs(errors, out=errors), axis=2, initial=0))
        critical[block, 0] = np.quantile(np.concatenate(largest), level, axis=0)
    return np.maximum(critical, critical_value(level))


def _skewed(curves: Curves, times: Floats, relative_se: Floats, z: Floats | float) -> Floats:
    """(m, T): the critical value towards lower hazards that has the normal tail beyond z.

    After d events the baseline is a gamma variable of shape d, whose logarithm has a long lower
    tail; a normal band from the first event misses there twice as often as it claims. The rest of
    the relative variance σ² dilutes the skewness to that of the shape d⁴σ⁶.
    """
    events = np.empty_like(relative_se)
    for block in blocks(len(curves), curves.most_jumps + 1):
        part, at = curves.take(block), np.broadcast_to(times, events[block].shape)
        # A curve given survival to some time rests on the later events alone.
        start = np.where(part.origin > 0, part.origin, -np.inf)[:, None]
        counts = jumps_until(part.jump_times(), np.hstack([start, at]))
        events[block] = counts[:, 1:] - counts[:, :1]
    variance = np.clip(relative_se**2, 1 / _COUNTLESS, _COUNTLESS)
    # Tied events make one jump, and a smooth curve has none, but there are always at least 1 / σ².
    events *= not curves.is_smooth
    shape = np.clip(np.maximum(events**4 * variance**3, 1 / variance), 1, _COUNTLESS)
    quantile = np.maximum(gammaincinv(shape, ndtr(-z)), TINY)
    return np.asarray(np.maximum(-np.log(quantile / shape) * np.sqrt(shape), z))


def log_log_band(
    curves: Curves,
    variance: CurveVariance,
    rows: Covariates,
    times: Floats,
    se: Floats,
    z: Floats | float,
) -> Intervals:
    """The band at the critical value z, given the cumulative hazard's `se` at `times`."""

    def band(at: Floats, cumhaz: Floats, se: Floats) -> Intervals:
        relative = np.divide(se, cumhaz, out=np.zeros_like(se), where=cumhaz > 0)
        return survival_limits(cumhaz, se, z, _skewed(curves, at, relative, z), "log-log")

    cumhaz = curves.cumhaz(times)
    result = band(times, cumhaz, se)
    if (is_early := (cumhaz == 0) & (times > curves.origin[:, None])).any():
        # Before its first step, a curve is at least what it is after that step.
        first = curves.first_step()[:, None]
        after = band(first, curves.held_cumhaz(first), np.sqrt(variance.at(rows, first)))
        np.copyto(result.lower, np.where(after.lower < 1, after.lower, 0), where=is_early)
    return result
