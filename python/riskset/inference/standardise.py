"""Curves averaged over a cohort under each setting of one variable, and their differences."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskset.inference.differences import corrected_differences, usual_differences
from riskset.inference.intervals import Intervals, as_cumhaz, corrected, share_limits
from riskset.inference.quantities import Confidence, CurveEstimate, Survival
from riskset.support.arrays import Codes, Covariates, Flags, Floats, Indices, blocks, sum_by
from riskset.support.tolerances import ROUNDING

# There is no average once this share of the cohort is still alive where its curves end.
_MOST_UNKNOWN = 0.05
# An average's error is smooth over subjects, so these many give its variance well within the 3% by
# which 2,000 resamples miss it anyway.
_RESAMPLED_ROWS, _ROWS_FOR_A_STRATUM = 1000, 20


@dataclass(frozen=True, eq=False, kw_only=True)
class Cohorts:
    """The same subjects under each level of a variable, the reference first."""

    levels: Sequence[Any]
    rows: Sequence[Covariates]
    weights: Floats
    counted: bool = True
    """Whether the weights are numbers of subjects."""
    cluster: Codes | None = None


def _representatives(
    cohort: Covariates, share: Floats, values: Floats, is_costly: bool
) -> tuple[Indices | slice, Floats]:
    """The subjects whose errors stand for the cohort's, with their shares of it."""
    strata = cohort.stratum_codes
    count = max(_RESAMPLED_ROWS, _ROWS_FOR_A_STRATUM * len(np.unique(strata)))
    if not is_costly or len(cohort) <= count:
        return slice(None), share
    order = np.lexsort((values, strata))
    places = np.cumsum(share[order]).searchsorted((np.arange(count) + 0.5) / count)
    return order[places], np.full(count, 1 / count)


def _squares(influence: Floats) -> Floats:
    return np.asarray(np.einsum("...d,...d->...", influence, influence))


def _opened(limits: Intervals, is_open: Flags, least: Floats | float, most: Floats) -> Intervals:
    """Within the possible range, and spanning all of it where `is_open`."""
    se, lower, upper = np.where(is_open, [[[np.inf]], [[-np.inf]], [[np.inf]]], limits[1:])
    return Intervals(limits.estimate, se, np.maximum(lower, least), np.minimum(upper, most))


def standardise(
    quantity: Survival, estimate: CurveEstimate, cohorts: Cohorts, times: Floats, asked: Confidence
) -> tuple[Intervals, Intervals, Floats]:
    """The (levels, T) averages of the quantity, each one less the first, and that difference's p.

    The variance has three parts: the curves' own, that of having sampled the cohort's subjects, and
    one for subjects whose curves end before the time. Those curves are extended, and if their share
    s is still alive where they end, (s·a / z)² is added, where a is the most that one such
    subject's value could be wrong by. The limits then allow for any future of theirs.
    """
    all_curves, weights = [estimate.curves(cohort) for cohort in cohorts.rows], cohorts.weights
    share, is_costly, z = weights / weights.sum(), estimate.variance.is_resampled, asked.z
    points, gradient = quantity.gradient(all_curves, times, is_costly)
    values = np.empty((len(weights), len(all_curves), len(times)))
    variance, gap_variance, ended, unknown, at_stake = np.zeros((5, *values.shape[1:]))
    for setting, (cohort, curves) in enumerate(zip(cohorts.rows, all_curves, strict=True)):
        for block in blocks(len(cohort), 16 * len(times)):
            part = curves.take(block)
            values[block, setting] = quantity.value(part, times[None], extend=True)
            beyond = share[block, None] * part.beyond(times[None])
            alive = beyond * np.exp(-part.held_cumhaz(times[None]))
            ended[setting] += beyond.sum(axis=0)
            unknown[setting] += alive.sum(axis=0)
            at_stake[setting] += (alive * quantity.at_stake(times, part.horizon[:, None])).sum(0)
        if not setting:
            chosen, shares = _representatives(cohort, share, values[:, 0, -1], is_costly)
        influence, subjects = np.zeros((len(times), 1)), cohort.take(chosen)
        for block in blocks(len(subjects), gradient.size):
            rows = subjects.take(block)
            survival = np.exp(-estimate.curves(rows).held_cumhaz(points[None]))
            slopes = -(shares[block, None] * survival) * gradient[:, None, :]
            influence = influence + estimate.variance.influence(rows, points[None], slopes, True)
        if not setting:
            first = influence
        variance[setting], gap_variance[setting] = _squares(influence), _squares(influence - first)

    means = np.tensordot(share, values, 1)
    means[(unknown > _MOST_UNKNOWN) | (ended > 0.5)] = np.nan
    row_scale = share / np.sqrt(weights) if cohorts.counted else share
    of_cohort = sum_by(
        cohorts.cluster, row_scale[:, None] * (values - means).reshape(len(share), -1)
    )
    of_cohort, of_extension = of_cohort.T.reshape(*means.shape, -1), (at_stake / z) ** 2
    variance += _squares(of_cohort) + of_extension
    gap_variance += _squares(of_cohort - of_cohort[0])
    gap_variance[1:] += of_extension[1:] + of_extension[0]

    ranges = [quantity.possible(curves, times[None]) for curves in all_curves]
    least = np.min([share @ lowest for lowest, _ in ranges], axis=0)
    whole = ranges[0][1][0] - least
    averages = usual = share_limits(means - least, np.sqrt(variance), whole, z)
    gaps, se = means - means[0], np.sqrt(gap_variance)
    # Before any event, the ratio of two rounding errors would make a p-value.
    is_rounding = np.maximum(np.abs(gaps), se) < 10 * ROUNDING * np.abs(means)
    gaps[is_rounding] = se[is_rounding] = 0
    differences, p = usual_differences(gaps, se, z)
    if (corrector := estimate.corrector) is not None:
        at, of_gaps = corrector.of_averages(cohorts.rows, weights)
        correction = quantity.correction(at, times[None], least, usual.estimate)
        differences, p = corrected_differences(usual, whole, gaps, se, z, correction, of_gaps)
        averages = corrected(usual, *as_cumhaz(*usual[:2], whole), z, correction, whole)
    # Nothing within a range has a standard deviation above half of it. Such an error marks a level
    # whose curves rest on an infinite coefficient, and which could lie anywhere.
    is_open = usual.se > whole / 2 + ROUNDING * np.abs(means)
    averages = _opened(averages, is_open, 0, whole)
    averages = Intervals(means, averages.se, averages.lower + least, averages.upper + least)
    differences = _opened(differences, is_open | is_open[0], -whole, whole)
    p[is_open | is_open[0]] = np.nan
    if quantity.sign < 0:
        differences = Intervals(0 - gaps, differences.se, -differences.upper, -differences.lower)
    return quantity.expressed(averages, usual, asked), differences, p
