"""Intervals for survival, restricted means and quantiles, from any curves and their spread."""

from typing import NamedTuple

import numpy as np

from riskset.inference.bands import band_reach, skewed_reach
from riskset.inference.baseline import EXHAUSTED
from riskset.inference.coefficients import critical_value
from riskset.inference.curves import Curves, decay_in_place, first_crossing
from riskset.inference.small_sample.curves import CurveCorrection, CurveCorrector
from riskset.inference.spread import Spread
from riskset.support.arrays import Covariates, Floats, blocks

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
    limits = survival_limits(*as_cumhaz(estimate, se, whole), z, z, transform)
    return Intervals(
        estimate, se, *(np.where(se == 0, estimate, whole * end) for end in limits[2:])
    )


def as_cumhaz(estimate: Floats, se: Floats, whole: Floats | float) -> tuple[Floats, Floats]:
    """An estimate between 0 and `whole`, as the cumulative hazard that leaves that share."""
    share = (estimate / np.maximum(whole, 1e-150)).clip(1e-150, 1)
    cumhaz = np.where(share == 1e-150, EXHAUSTED, 0 - np.log(share))
    with np.errstate(over="ignore"):
        return cumhaz, se / (np.maximum(whole, 1e-150) * share)


def corrected(
    usual: Intervals,
    cumhaz: Floats,
    se: Floats,
    z: Floats | float,
    correction: CurveCorrection,
    whole: Floats | float = 1.0,
    is_band: bool = False,
) -> Intervals:
    """The `usual` intervals for whole·e^−cumhaz, widened where few events or units inform them."""
    few = (correction.lacks_events(se) | correction.lacks_units) & ~np.isnan(cumhaz)
    if not few.any():
        return usual
    z, whole = (np.broadcast_to(values, few.shape)[few] for values in (z, whole))
    new_se, least, most = correction.take(few).limits(cumhaz[few], se[few], z, is_band)
    result = Intervals(usual.estimate, *(values.copy() for values in usual[1:]))
    with np.errstate(invalid="ignore"):
        result.se[few] = usual.estimate[few] * new_se
    is_unknown = np.where(np.isnan(least), np.nan, 0)
    result.lower[few] = np.fmin(usual.lower[few], whole * np.exp(-most)) + is_unknown
    result.upper[few] = np.fmax(usual.upper[few], whole * np.exp(-least)) + is_unknown
    return result


def survival_intervals(
    curves: Curves,
    spread: Spread,
    corrector: CurveCorrector | None,
    rows: Covariates,
    times: Floats,
    level: float,
    transform: str = "log-log",
    band: bool = False,
) -> Intervals:
    """At (m or 1, T) times, or (1, T) for a band. `curves` are those of `rows`."""
    cumhaz, se = curves.cumhaz(times), np.sqrt(spread.variance(rows, times))
    z = band_reach(curves, spread, rows, times, level) if band else critical_value(level)
    result = survival_limits(cumhaz, se, z, z, transform)
    if band:
        # Only the log-log scale is close enough to normal, so any other band holds that one too.
        safe = _log_log_band(curves, spread, rows, times, cumhaz, se, z)
        result = result._replace(
            lower=np.minimum(result.lower, safe.lower), upper=np.maximum(result.upper, safe.upper)
        )
    if corrector is None:
        return result
    return corrected(result, cumhaz, se, z, corrector.of_subjects(rows, times), is_band=band)


def _log_log_band(
    curves: Curves,
    spread: Spread,
    rows: Covariates,
    times: Floats,
    cumhaz: Floats,
    se: Floats,
    reach: Floats | float,
) -> Intervals:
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
    return safe


def restricted_mean_intervals(
    curves: Curves,
    spread: Spread,
    corrector: CurveCorrector | None,
    rows: Covariates,
    times: Floats,
    level: float,
) -> Intervals:
    estimate = curves.restricted_mean(times)
    se = np.where(np.isnan(estimate), np.nan, np.sqrt(spread.area_variance(curves, rows, times)))
    z = critical_value(level)
    usual = share_limits(estimate, se, times, z)
    if corrector is None:
        return usual
    halfway = times / 2 if rows.survived is None else (times + rows.survived[:, None]) / 2
    at_end, at_half = (corrector.of_subjects(rows, at) for at in (times, halfway))
    correction = at_end.for_restricted_mean(at_half)
    return corrected(usual, *as_cumhaz(estimate, se, times), z, correction, times)


def quantile_intervals(
    curves: Curves,
    spread: Spread,
    corrector: CurveCorrector | None,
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
        knots = at = part.knots()
        if corrector is not None:
            # With few at risk, the lower limit falls as soon as follow-up begins.
            origins = corrector.origins(rows.take(block))[:, None]
            knots = np.hstack([origins, np.broadcast_to(knots, (len(origins), knots.shape[1]))])
            at = np.hstack([origins + 1e-6 * (knots[:, 1:2] - origins), knots[:, 1:]])
        limits = survival_intervals(part, spread, corrector, rows.take(block), at, level, transform)
        for column, probability in enumerate(probabilities):
            lower[block, column] = first_crossing(
                knots, limits.lower, 1 - probability, part.horizon
            )
            upper[block, column] = first_crossing(
                knots, limits.upper, 1 - probability, part.horizon
            )
    return Intervals(estimate, (upper - lower) / (2 * critical_value(level)), lower, upper)
