"""Limits on the scale of a link, for survival and for any other share of a whole."""

from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtri

from riskset.inference.baseline import EXHAUSTED
from riskset.inference.small_sample.curves import CurveCorrection
from riskset.support.arrays import Floats
from riskset.support.tolerances import TINY_ROOT

Transform = Literal["log-log", "log", "plain"]


def critical_value(level: float) -> float:
    return float(ndtri((1 + level) / 2))


class Intervals(NamedTuple):
    """Arrays of one shape: a row for each subject, a column for each time or probability."""

    estimate: Floats
    se: Floats
    lower: Floats
    upper: Floats


def survival_limits(
    cumhaz: Floats, se: Floats, below: Floats | float, above: Floats | float, transform: Transform
) -> Intervals:
    """`se` is that of `cumhaz`. Survival's limits lie `below` and `above` standard errors away."""
    survival = np.exp(-cumhaz)
    with np.errstate(over="ignore", invalid="ignore"):
        if transform == "log-log":
            relative = se / np.where(cumhaz > 0, cumhaz, np.inf)
            lower = np.exp(-cumhaz * np.exp(below * relative))
            upper = np.exp(-cumhaz * np.exp(-above * relative))
        elif transform == "log":
            lower, upper = np.exp(-cumhaz - below * se), np.exp(above * se - cumhaz)
        else:
            lower, upper = np.maximum(survival * (1 - below * se), 0), survival * (1 + above * se)
        return Intervals(survival, survival * se, lower, np.minimum(upper, 1))


def share_limits(
    estimate: Floats, se: Floats, whole: Floats | float, z: float, transform: Transform = "log-log"
) -> Intervals:
    """For an estimate between 0 and `whole`, such as a probability or a restricted mean."""
    limits = survival_limits(*as_cumhaz(estimate, se, whole), z, z, transform)
    return Intervals(
        estimate, se, *(np.where(se == 0, estimate, whole * end) for end in limits[2:])
    )


def as_cumhaz(estimate: Floats, se: Floats, whole: Floats | float) -> tuple[Floats, Floats]:
    """An estimate between 0 and `whole`, as the cumulative hazard that leaves that share."""
    share = (estimate / np.maximum(whole, TINY_ROOT)).clip(TINY_ROOT, 1)
    cumhaz = np.where(share == TINY_ROOT, EXHAUSTED, 0 - np.log(share))
    with np.errstate(over="ignore"):
        return cumhaz, se / (np.maximum(whole, TINY_ROOT) * share)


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
