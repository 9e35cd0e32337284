"""What can be read off a survival curve: each quantity's value, its gradient and its link.

A quantity is a function of S(t) = e^−Λ(t). Its error follows from its gradient in S and from the
`CurveVariance` of Λ. Its limits are symmetric on the scale of its link, which is log-log for
survival and for any other share of a whole, and are then corrected where events or units are few.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from riskset.inference.bands import band_critical_value, log_log_band
from riskset.inference.curves import Curves, first_crossing, given_survival
from riskset.inference.intervals import (
    Intervals,
    Transform,
    as_cumhaz,
    corrected,
    critical_value,
    share_limits,
    survival_limits,
)
from riskset.inference.small_sample.curves import CurveCorrection, CurveCorrector
from riskset.inference.variance import CurveVariance
from riskset.support.arrays import Covariates, Floats, blocks

# An area's error is integrated exactly over this many jumps, and beyond that by the midpoint rule.
_MOST_JUMPS, _MIDPOINTS = 2048, 512
# It is smooth in time, so these points give it well within the 3% by which 2,000 resamples miss.
_RESAMPLED_POINTS = 48
# Beyond this, survival is too small for floating point to give its cumulative hazard back.
_LARGEST_CUMHAZ = 700.0


class CurveEstimate(NamedTuple):
    """A model's curves for any subjects, with all that their intervals need.

    For one of several causes, Λ is the cumulative subdistribution hazard −log(1 − F).
    """

    from_origin: Callable[[Covariates], Curves]
    variance: CurveVariance
    corrector: CurveCorrector | None
    """None leaves the large-sample limits as they are."""

    def curves(self, rows: Covariates) -> Curves:
        return given_survival(self.from_origin(rows), rows)


class Confidence(NamedTuple):
    """The kind of limits that are asked for."""

    level: float
    transform: Transform = "log-log"
    band: bool = False

    @property
    def z(self) -> float:
        return critical_value(self.level)


class Survival:
    """S(t), and the base of the other quantities."""

    sign = 1
    """Whether the quantity rises with survival, or falls."""
    has_band = True

    def value(self, curves: Curves, times: Floats, extend: bool = False) -> Floats:
        return curves.survival(times, extend)

    def gradient(
        self, curves: Sequence[Curves], times: Floats, is_costly: bool
    ) -> tuple[Floats, Floats]:
        """G points in time, and the (T, G) derivatives of the values in S at those points."""
        return times, np.eye(len(times))

    def possible(self, curves: Curves, times: Floats) -> tuple[Floats, Floats]:
        """The least value and the greatest. The link acts on the value's share of that range."""
        return np.zeros((len(curves), 1)), np.ones(times.shape)

    def at_stake(self, times: Floats, horizon: Floats) -> Floats:
        """How far the value would move if a subject alive at `horizon` died there and then."""
        return np.ones(times.shape)

    def correction(
        self, at: Callable[[Floats], CurveCorrection], times: Floats, start: Floats, value: Floats
    ) -> CurveCorrection:
        """That of the `value` above its least, from the cumulative hazard's `at` any times."""
        return at(times)

    def expressed(self, limits: Intervals, usual: Intervals, asked: Confidence) -> Intervals:
        """The quantity's own intervals, from those of `value` with and without correction."""
        return limits

    def intervals(
        self, estimate: CurveEstimate, rows: Covariates, times: Floats, asked: Confidence
    ) -> Intervals:
        """At (m or 1, T) times, or (1, T) for a band."""
        curves, variance = estimate.curves(rows), estimate.variance
        cumhaz, se = curves.cumhaz(times), np.sqrt(variance.at(rows, times))
        z = (
            band_critical_value(curves, variance, rows, times, asked.level)
            if asked.band
            else asked.z
        )
        limits = usual = survival_limits(cumhaz, se, z, z, asked.transform)
        if asked.band:
            # Only the log-log scale is close enough to normal, so any other band holds that one.
            safe = log_log_band(curves, variance, rows, times, se, z)
            lower, upper = np.minimum(usual.lower, safe.lower), np.maximum(usual.upper, safe.upper)
            limits = usual._replace(lower=lower, upper=upper)
        if estimate.corrector is not None:
            correction = estimate.corrector.of_subjects(rows, times)
            limits = corrected(limits, cumhaz, se, z, correction, is_band=asked.band)
        return self.expressed(limits, usual, asked)


class CumulativeHazard(Survival):
    """−log S(t)."""

    def intervals(
        self, estimate: CurveEstimate, rows: Covariates, times: Floats, asked: Confidence
    ) -> Intervals:
        limits = super().intervals(estimate, rows, times, asked)
        if not (is_lost := limits.estimate > _LARGEST_CUMHAZ).any():
            return limits
        cumhaz, variance = estimate.curves(rows).cumhaz(times), estimate.variance.at(rows, times)
        own = np.where(is_lost, [cumhaz, np.sqrt(variance)], limits[:2])
        return Intervals(own[0], own[1], np.minimum(limits.lower, _LARGEST_CUMHAZ), limits.upper)

    def expressed(self, limits: Intervals, usual: Intervals, asked: Confidence) -> Intervals:
        with np.errstate(divide="ignore", invalid="ignore"):
            estimate, lower, upper = 0 - np.log([limits.estimate, limits.upper, limits.lower])
            return Intervals(estimate, limits.se / limits.estimate, lower, upper)


class Incidence(Survival):
    """F(t), the chance of an event of one cause by t."""

    sign = -1

    def expressed(self, limits: Intervals, usual: Intervals, asked: Confidence) -> Intervals:
        """Pointwise limits that need no correction take the link of F itself, as R's do."""
        own = share_limits(1 - usual.estimate, usual.se, 1.0, asked.z, asked.transform)
        is_usual = (limits.lower == usual.lower) & (limits.upper == usual.upper) & (not asked.band)
        ends = np.where(is_usual, own[2:], [1 - limits.upper, 1 - limits.lower])
        return Intervals(own.estimate, limits.se, *ends)


class RestrictedMean(Survival):
    """The area under S, from 0 to a time."""

    has_band = False

    def value(self, curves: Curves, times: Floats, extend: bool = False) -> Floats:
        return curves.restricted_mean(times, extend)

    def gradient(
        self, curves: Sequence[Curves], times: Floats, is_costly: bool
    ) -> tuple[Floats, Floats]:
        count, most = (_RESAMPLED_POINTS,) * 2 if is_costly else (_MIDPOINTS, _MOST_JUMPS)
        edges = np.append(np.linspace(0, times.max(), count), times)
        if all(len(part) * part.most_jumps <= _MOST_JUMPS**2 for part in curves):
            earliest = [part.jump_times()[:, : most + 1].ravel() for part in curves]
            jumps = np.unique(np.concatenate(earliest))
            if np.count_nonzero(jumps < times.max()) <= most:
                edges = np.concatenate([[0], jumps, times])
        edges = np.unique(np.clip(edges, 0, max(times.max(), 0)))
        return (edges[1:] + edges[:-1]) / 2, np.diff(edges) * (edges[1:] <= times[:, None])

    def possible(self, curves: Curves, times: Floats) -> tuple[Floats, Floats]:
        return np.minimum(np.maximum(curves.origin[:, None], 0), times), times

    def at_stake(self, times: Floats, horizon: Floats) -> Floats:
        return np.maximum(times - horizon, 0)

    def correction(
        self, at: Callable[[Floats], CurveCorrection], times: Floats, start: Floats, value: Floats
    ) -> CurveCorrection:
        # Past twice the mean, little area is left to lose, however few remain at risk.
        span, has_tail = np.fmin(times - start, 2 * value), 3 * value < times - start
        return at(start + span).for_restricted_mean(at(start + span / 2), has_tail)

    def intervals(
        self, estimate: CurveEstimate, rows: Covariates, times: Floats, asked: Confidence
    ) -> Intervals:
        curves, corrector = estimate.curves(rows), estimate.corrector
        mean = self.value(curves, times)
        se = np.where(
            np.isnan(mean), np.nan, np.sqrt(estimate.variance.of_area(curves, rows, times))
        )
        start, end = self.possible(curves, times)
        limits = share_limits(mean - start, se, end - start, asked.z, asked.transform)
        if corrector is not None:
            correction = self.correction(
                partial(corrector.of_subjects, rows), times, start, mean - start
            )
            cumhaz, cumhaz_se = as_cumhaz(mean - start, se, end - start)
            limits = corrected(limits, cumhaz, cumhaz_se, asked.z, correction, end - start)
        return Intervals(mean, limits.se, limits.lower + start, limits.upper + start)


class Quantile(Survival):
    """The time by which a share has had the event. Those shares stand in place of `times`.

    Its limits are where the pointwise limits of survival cross that level (Brookmeyer and Crowley
    1982). They are not symmetric, so `se` is their distance over 2z.
    """

    has_band = False

    def intervals(
        self, estimate: CurveEstimate, rows: Covariates, times: Floats, asked: Confidence
    ) -> Intervals:
        curves, shares = estimate.curves(rows), times[0]
        values = np.column_stack([curves.quantile(share) for share in shares])
        ends = np.empty((2, *values.shape))
        for block in blocks(len(rows), curves.most_jumps):
            part, subjects = curves.take(block), rows.take(block)
            jumps = at = part.jump_times()
            if estimate.corrector is not None:
                # With few at risk, the lower limit falls as soon as follow-up begins.
                origins = estimate.corrector.origins(subjects)[:, None]
                jumps = np.hstack([origins, np.broadcast_to(jumps, (len(origins), jumps.shape[1]))])
                wait = np.where(jumps > origins, jumps - origins, np.inf).min(axis=1, keepdims=True)
                at = np.maximum(jumps, origins + 1e-6 * np.nan_to_num(wait, posinf=1))
            limits = super().intervals(estimate, subjects, at, asked)
            for end, limit in zip(ends, limits[2:], strict=True):
                crossings = [first_crossing(jumps, limit, 1 - p, part.horizon) for p in shares]
                end[block] = np.transpose(crossings)
        return Intervals(values, (ends[1] - ends[0]) / (2 * asked.z), *ends)


QUANTITIES = {
    "survival": Survival(),
    "cumhaz": CumulativeHazard(),
    "rmst": RestrictedMean(),
    "quantile": Quantile(),
    "incidence": Incidence(),
}
