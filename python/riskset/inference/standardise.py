"""Curves averaged over a cohort under each setting of one variable, and their differences."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskset.inference.coefficients import critical_value
from riskset.inference.curves import Curves
from riskset.inference.differences import corrected_differences, usual_differences
from riskset.inference.intervals import Intervals, as_cumhaz, corrected, share_limits
from riskset.inference.small_sample.curves import CurveCorrector
from riskset.inference.spread import Spread
from riskset.support.arrays import Codes, Covariates, Floats, Indices, blocks, sum_by

_MOST_POINTS = 512
_MOST_KNOTS = 2048
_MOST_UNKNOWN = 0.05
# An average's error is smooth over subjects and times, so these many give its variance well within
# the 3% by which 2,000 resamples miss it anyway.
_MOST_RESAMPLED_POINTS, _MOST_RESAMPLED_ROWS, _ROWS_FOR_A_STRATUM = 48, 1000, 20


@dataclass(frozen=True, eq=False, kw_only=True)
class Cohorts:
    """The same subjects under each level of a variable, the reference first."""

    levels: Sequence[Any]
    rows: Sequence[Covariates]
    weights: Floats
    counted: bool = True
    """Whether the weights are numbers of subjects."""
    cluster: Codes | None = None


def _integration_rule(
    curves: Sequence[Curves], times: Floats, is_costly: bool
) -> tuple[Floats, Floats]:
    """Points (G,) and widths (T, G) that give the area under the curves up to each time.

    Exact where the curves have few knots between them; otherwise the midpoint rule.
    """
    count, most = (_MOST_POINTS, _MOST_KNOTS) if not is_costly else (_MOST_RESAMPLED_POINTS,) * 2
    edges = np.append(np.linspace(0, times.max(), count), times)
    if all(len(part) * part.most_knots <= 1 << 22 for part in curves):
        earliest = [part.knots()[:, : most + 1].ravel() for part in curves]
        knots = np.unique(np.concatenate(earliest))
        if np.count_nonzero(knots < times.max()) <= most:
            edges = np.concatenate([[0], knots, times])
    edges = np.unique(np.clip(edges, 0, max(times.max(), 0)))
    return (edges[1:] + edges[:-1]) / 2, np.diff(edges) * (edges[1:] <= times[:, None])


def _representatives(
    cohort: Covariates, share: Floats, values: Floats, is_costly: bool
) -> tuple[Indices | slice, Floats]:
    """The subjects whose errors stand for the cohort's, with their shares of it."""
    strata = cohort.stratum_codes
    count = max(_MOST_RESAMPLED_ROWS, _ROWS_FOR_A_STRATUM * len(np.unique(strata)))
    if not is_costly or len(cohort) <= count:
        return slice(None), share
    order = np.lexsort((values, strata))
    places = np.cumsum(share[order]).searchsorted((np.arange(count) + 0.5) / count)
    return order[places], np.full(count, 1 / count)


def _squares(loadings: Floats) -> Floats:
    return np.einsum("...d,...d->...", loadings, loadings)  # type: ignore[no-any-return]


def standardise(
    curves_of: Callable[[Covariates], Curves],
    spread: Spread,
    corrector: CurveCorrector | None,
    cohorts: Cohorts,
    what: str,
    times: Floats,
    level: float,
) -> tuple[Intervals, Intervals, Floats]:
    """The (L, T) averages of survival or restricted means, each less the first, and its p.

    The variance includes that of having sampled the cohort's subjects. Where a few subjects' curves
    end early they are extended, and the limits widen by all that those could add; where the doubt
    passes `_MOST_UNKNOWN` in survival, or most curves have ended, the average is NaN.
    """
    all_curves, weights = [curves_of(cohort) for cohort in cohorts.rows], cohorts.weights
    points, widths = times, np.eye(len(times))
    if what == "rmst":
        points, widths = _integration_rule(all_curves, times, spread.is_resampled)
    share = weights / weights.sum()
    values = np.empty((len(weights), len(all_curves), len(times)))
    variance, gap_variance, ended, doubt, lost_time = np.zeros((5, *values.shape[1:]))
    for setting, (cohort, curves) in enumerate(zip(cohorts.rows, all_curves, strict=True)):
        for block in blocks(len(cohort), 16 * len(times)):
            part = curves.take(block)
            read = part.restricted_mean if what == "rmst" else part.survival
            values[block, setting] = read(times[None], extend=True)
            beyond = share[block, None] * part.beyond(times[None])
            alive = beyond * np.exp(-part.held_cumhaz(times[None]))
            ended[setting] += beyond.sum(axis=0)
            doubt[setting] += alive.sum(axis=0)
            lost_time[setting] += (alive * np.maximum(times - part.horizon[:, None], 0)).sum(axis=0)
        if not setting:
            chosen, shares = _representatives(cohort, share, values[:, 0, -1], spread.is_resampled)
        errors, subjects = np.zeros((len(times), 1)), cohort.take(chosen)
        for block in blocks(len(subjects), widths.size):
            rows = subjects.take(block)
            survival = np.exp(-curves_of(rows).held_cumhaz(points[None]))
            slopes = -(shares[block, None] * survival) * widths[:, None, :]
            errors = errors + spread.loadings(rows, points[None], slopes, pooled=True)
        if not setting:
            reference = errors
        variance[setting], gap_variance[setting] = _squares(errors), _squares(errors - reference)

    means = np.tensordot(share, values, 1)
    means[(doubt > _MOST_UNKNOWN) | (ended > 0.5)] = np.nan
    row_scale = share / np.sqrt(weights) if cohorts.counted else share
    cohort_errors = sum_by(
        cohorts.cluster, row_scale[:, None] * (values - means).reshape(len(share), -1)
    )
    cohort_errors = cohort_errors.T.reshape(*means.shape, -1)
    z = critical_value(level)
    extension = ((lost_time if what == "rmst" else doubt) / z) ** 2
    variance += _squares(cohort_errors) + extension
    gap_variance += _squares(cohort_errors - cohort_errors[0])
    gap_variance[1:] += extension[1:] + extension[0]

    whole = times if what == "rmst" else np.ones(len(times))
    averages = share_limits(means, np.sqrt(variance), whole, z)
    gaps, se = means - means[0], np.sqrt(gap_variance)
    # Before any event, the ratio of two rounding errors would make a p-value.
    is_rounding = np.maximum(np.abs(gaps), se) < 1e-11 * np.abs(means)
    gaps[is_rounding] = se[is_rounding] = 0
    if corrector is None:
        return averages, *usual_differences(gaps, se, z)
    correction, of_gaps = corrector.of_averages(cohorts.rows, weights, times[None])
    if what == "rmst":
        start = 0 if (survived := cohorts.rows[0].survived) is None else np.median(survived)
        halfway = corrector.of_averages(cohorts.rows, weights, (times[None] + start) / 2)[0]
        correction = correction.for_restricted_mean(halfway)
    differences = corrected_differences(averages, whole, gaps, se, z, correction, of_gaps)
    return corrected(averages, *as_cumhaz(*averages[:2], whole), z, correction, whole), *differences
