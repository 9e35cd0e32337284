"""Intervals and tests for the differences between curves' values and the first curve's.

Where events are few, each value has its own lopsided limits. The difference's limits are then
recovered from those and from the values' correlation (Zou and Donner 2008), and its p is the level
at which they reach 0.
"""

import numpy as np
from scipy.special import ndtr, stdtr

from riskset.inference.intervals import Intervals, as_cumhaz, survival_limits
from riskset.inference.small_sample.curves import CurveCorrection, DifferenceCorrection
from riskset.inference.small_sample.estimates import t_critical_value
from riskset.inference.small_sample.events import FEWEST_EVENTS, EventCounts
from riskset.support.arrays import Floats, Indices

# Symmetric limits stand if neither recovered limit lies this much farther out, as they then miss
# at most 3.8% of the time on that side and less on the other.
_LOPSIDED = 1.1
_LARGEST_Z = 37.0


def usual_differences(gaps: Floats, se: Floats, z: float) -> tuple[Intervals, Floats]:
    """With their p-values."""
    p = 2 * ndtr(-np.abs(gaps) / np.where(se > 0, se, np.nan))
    return Intervals(gaps, se, gaps - z * se, gaps + z * se), p


class _Side:
    """One of the two values in each difference, as a flat array."""

    def __init__(
        self,
        values: Intervals,
        whole: Floats,
        correction: CurveCorrection,
        cells: tuple[Indices, ...],
    ) -> None:
        self.estimate, self.se, self.whole = values.estimate[cells], values.se[cells], whole[cells]
        self.correction = correction.take(cells)
        self.cumhaz, self.cumhaz_se = as_cumhaz(self.estimate, self.se, self.whole)
        self.is_few = self.correction.lacks_events(self.cumhaz_se) | self.correction.lacks_units
        self.is_few |= self.correction.skewness**2 * FEWEST_EVENTS > 1

    def margins(self, z: Floats | float) -> tuple[Floats, Floats]:
        """How far its lower limit and its upper one lie from it."""
        usual = survival_limits(self.cumhaz, self.cumhaz_se, z, z, "log-log")
        lower, upper = usual.lower, usual.upper
        if self.is_few.any():
            least, most = self.correction.exact_limits(self.cumhaz, self.cumhaz_se, z, mid_p=True)
            lower, upper = np.where(self.is_few, np.exp([-most, -least]), [lower, upper])
        return self.estimate - self.whole * lower, self.whole * upper - self.estimate


def corrected_differences(
    values: Intervals,
    whole: Floats,
    gaps: Floats,
    se: Floats,
    z: float,
    correction: CurveCorrection,
    of_gaps: DifferenceCorrection,
) -> tuple[Intervals, Floats]:
    """For (L, T) `values` between 0 and `whole`."""
    result, p = usual_differences(gaps, se.copy(), z)
    rows, columns = cells = np.nonzero(~np.isnan(gaps) & (np.arange(len(gaps)) > 0)[:, None])
    whole = np.broadcast_to(whole, gaps.shape)
    own, first = (_Side(values, whole, correction, (r, columns)) for r in (rows, 0 * rows))
    gap, se = gaps[cells], se[cells]
    correlation = (own.se**2 + first.se**2 - se**2) / (2 * own.se * first.se + 1e-300)
    correlation = np.where(own.se * first.se > 0, correlation, 0).clip(-1, 1)

    def margins(deviate: Floats | float) -> list[Floats]:
        pairs = zip(own.margins(deviate), first.margins(deviate)[::-1], strict=True)
        return [np.sqrt(np.maximum(a * a + b * b - 2 * correlation * a * b, 0)) for a, b in pairs]

    below, above = margins(z)
    inflation, df = of_gaps.inflation[rows], of_gaps.df[rows]
    # Events that raise the difference in hazard lower that in survival.
    counts = EventCounts(*(part[rows] for part in of_gaps.counts.reversed))
    skewed = [side.critical_value(float(ndtr(-z))) for side in (counts, counts.reversed)]
    is_few = own.is_few | first.is_few | np.isfinite(df) | (np.maximum(*skewed) > 1.001 * z)
    is_few |= np.maximum(below, above) > _LOPSIDED * z * se
    if not is_few.any():
        return result, p

    low, high = np.zeros(len(gap)), np.full(len(gap), _LARGEST_Z)
    for _ in range(28):
        middle = (low + high) / 2
        reaches = np.where(gap > 0, *margins(middle)) >= np.abs(gap)
        low, high = np.where(reaches, low, middle), np.where(reaches, middle, high)
    se = se * np.sqrt(inflation)
    by_units = t_critical_value(df, ndtr(-z)) * se
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.abs(gap) / se
    tail = np.where(gap > 0, counts.upper_tail(t), counts.reversed.upper_tail(t))
    exact_p = np.minimum(2 * np.fmax.reduce([ndtr(-low), stdtr(df, -t), tail]), 1)
    exact_p = np.clip(of_gaps.least_p[rows], exact_p, 1)
    exact_p[(gap == 0) & (se == 0)] = np.nan
    lower = np.maximum(gap - np.fmax.reduce([below, by_units, skewed[0] * se]), -own.whole)
    upper = np.minimum(gap + np.fmax.reduce([above, by_units, skewed[1] * se]), own.whole)
    holds_zero = exact_p > 2 * ndtr(-z)
    lower, upper = np.where(
        holds_zero, [np.minimum(lower, 0), np.maximum(upper, 0)], [lower, upper]
    )
    is_known = (df > 0) & (own.correction.df > 0) & (first.correction.df > 0)
    for target, source in zip((*result[1:], p), (se, lower, upper, exact_p), strict=True):
        target[rows[is_few], columns[is_few]] = np.where(is_known, source, np.nan)[is_few]
    return result, p
