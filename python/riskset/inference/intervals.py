"""Intervals for survival, restricted means and quantiles, from any curves and their spread."""

from typing import NamedTuple

import numpy as np

from riskset.arrays import Covariates, Floats
from riskset.inference.bands import band_reach, skewed_reach
from riskset.inference.coefficients import critical_value
from riskset.inference.curves import Curves, blocks, decay_in_place, durations, first_crossing
from riskset.inference.spread import Spread

TRANSFORMS = ("log-log", "log", "plain")


class Intervals(NamedTuple):
    """Arrays of one shape: a row for each subject, a column for each time or probability."""

    estimate: Floats
    se: Floats
    lower: Floats
    upper: Floats


def survival_limits(
    cumhaz: Floats, se: Floats, below: Floats | float, above: Floats | float, transform: str
) -> Intervals:
    """`se` is that of `cumhaz`. Survival's limits lie `below` and `above` standard errors away."""
    survival = decay_in_place(cumhaz.copy())
    with np.errstate(over="ignore", invalid="ignore"):
        if transform == "log-log":
            relative = se / np.where(cumhaz > 0, cumhaz, np.inf)
            lower = decay_in_place(cumhaz * decay_in_place(-below * relative))
            upper = decay_in_place(cumhaz * decay_in_place(above * relative))
        elif transform == "log":
            lower, upper = decay_in_place(cumhaz + below * se), decay_in_place(cumhaz - above * se)
        else:
            lower, upper = np.maximum(survival * (1 - below * se), 0), survival * (1 + above * se)
        return Intervals(survival, survival * se, lower, np.minimum(upper, 1, out=upper))


def share_limits(
    estimate: Floats, se: Floats, whole: Floats | float, z: float, transform: str = "log-log"
) -> Intervals:
    """For an estimate between 0 and `whole`, such as a probability or a restricted mean."""
    whole = np.maximum(whole, 1e-150)
    share = (estimate / whole).clip(1e-150, 1)
    with np.errstate(over="ignore"):
        limits = survival_limits(-np.log(share), se / (whole * share), z, z, transform)
    return Intervals(
        estimate, se, *(np.where(se == 0, estimate, whole * end) for end in limits[2:])
    )


def survival_intervals(
    curves: Curves,
    spread: Spread,
    rows: Covariates,
    times: Floats,
    level: float,
    transform: str = "log-log",
    band: bool = False,
) -> Intervals:
    """At (m or 1, T) times, or (1, T) for a band. `curves` are those of `rows`."""
    cumhaz, se = curves.cumhaz(times), np.sqrt(spread.variance(rows, times))
    if not band:
        z = critical_value(level)
        return survival_limits(cumhaz, se, z, z, transform)
    # Only the log-log scale is close enough to normal, so any other band holds that one too.
    reach = band_reach(curves, spread, rows, times, level)

    def log_log_band(at: Floats, cumhaz: Floats, se: Floats) -> Intervals:
        relative = np.divide(se, cumhaz, out=np.zeros_like(se), where=cumhaz > 0)
        return survival_limits(
            cumhaz, se, reach, skewed_reach(curves, at, relative, reach), "log-log"
        )

    safe = log_log_band(times, cumhaz, se)
    if (early := (cumhaz == 0) & (times > 0)).any():
        # Before its first step a curve is at least what it is after it.
        first = curves.first_step()[:, None]
        bound = log_log_band(
            first, curves.held_cumhaz(first), np.sqrt(spread.variance(rows, first))
        )
        np.copyto(safe.lower, np.where(bound.lower < 1, bound.lower, 0), where=early)
    asked = survival_limits(cumhaz, se, reach, reach, transform)
    return asked._replace(
        lower=np.minimum(asked.lower, safe.lower), upper=np.maximum(asked.upper, safe.upper)
    )


def restricted_mean_intervals(
    curves: Curves, spread: Spread, rows: Covariates, times: Floats, level: float
) -> Intervals:
    estimate = curves.restricted_mean(times)
    se = np.empty_like(estimate)
    for block in blocks(len(rows), times.size * max(curves.most_knots, 2000)):
        part = curves.take(block)
        knots = np.minimum(part.knots(), times.max())
        survival = np.exp(-part.held_cumhaz(knots))
        weights = np.array([-survival * durations(knots, time) for time in times[0]])
        loadings = spread.loadings(rows.take(block), knots, weights, pooled=False)
        se[block] = np.linalg.norm(loadings, axis=-1).T
    se[np.isnan(estimate)] = np.nan
    return share_limits(estimate, se, times, critical_value(level))


def quantile_intervals(
    curves: Curves,
    spread: Spread,
    rows: Covariates,
    probabilities: Floats,
    level: float,
    transform: str = "log-log",
) -> Intervals:
    """Limits are where the pointwise survival limits cross (Brookmeyer and Crowley 1982).

    They are not symmetric, so `se` is their distance over 2z.
    """
    estimate = np.column_stack([curves.quantile(probability) for probability in probabilities])
    lower, upper = np.empty_like(estimate), np.empty_like(estimate)
    for block in blocks(len(rows), curves.most_knots):
        part = curves.take(block)
        knots = part.knots()
        limits = survival_intervals(part, spread, rows.take(block), knots, level, transform)
        for column, probability in enumerate(probabilities):
            lower[block, column] = first_crossing(
                knots, limits.lower, 1 - probability, part.horizon
            )
            upper[block, column] = first_crossing(
                knots, limits.upper, 1 - probability, part.horizon
            )
    return Intervals(estimate, (upper - lower) / (2 * critical_value(level)), lower, upper)
