"""Corrected limits for cumulative hazards, and for differences between survival curves.

After d events a cumulative hazard is a gamma variable of shape d. Its upper limit must allow for
the event that nearly happened, which also gives a curve with no events an interval (Fay and Feuer
1997; for Kaplan-Meier curves this is the beta product of Fay, Brittain and Proschan 2013).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, vstack
from scipy.special import gammainccinv, gammaincinv, ndtr

from riskset.inference.baseline import EXHAUSTED, AtRisk, Baseline, risk_sets
from riskset.inference.small_sample.estimates import needs_correction, t_critical_value
from riskset.inference.small_sample.events import FEWEST_EVENTS, EventCounts
from riskset.inference.small_sample.leverage import Shortfall
from riskset.inference.small_sample.working_model import WorkingModel
from riskset.support.arrays import Codes, Covariates, Flags, Floats, blocks, sum_by
from riskset.support.tolerances import TINY

# From this many events on, log-log limits miss a Poisson mean at most 6% of the time.
_FEWEST_EVENTS = 5
# A few clusters' errors cannot cross as often as the subjects' own do, so a simulated band is too
# narrow. This suits independent increments over a tenfold range of variance (Nair 1984).
_BAND_CRITICAL_VALUE = 3.0
# Only the events with the most leverage can make an estimate skewed.
_MOST_EXAMINED = 200
# The number of points at which the risk set is read between two event times.
_GAP_POINTS = 64
# The overfitting at which 95% limits miss as often as 6.5% of the time.
_LARGEST_OVERFITTING = 1.13


@dataclass(frozen=True, eq=False, kw_only=True)
class CurveCorrection:
    """What the working model says of cumulative hazards. The arrays have one shape."""

    cumhaz: Floats
    least_variance: Floats
    """Relative to the square of the estimate."""
    early_variance: Floats
    """What events would have added, on average, at times when few had yet entered."""
    skewness: Floats
    """Of the events' influences on the estimate."""
    has_rare_group: Flags
    """Whether the coefficients alone make it as skewed as a group with few events."""
    next_jump: Floats
    """What one more event would add."""
    next_survivor: Floats
    """The share by which one more survivor with a heavy sampling weight would lower the estimate,
    for each unit of that survivor's cumulative hazard."""
    risk_variance: Floats
    """Of the subject's log relative risk."""
    inflation: Floats
    df: Floats
    overfitting: float

    def for_restricted_mean(self, halfway: Self, has_tail: Flags) -> "MeanCorrection":
        """An event takes from the mean only the time that is left, which is half on average."""
        changed: dict[str, Any] = {"skewness": halfway.skewness, "next_jump": halfway.next_jump / 2}
        return MeanCorrection(**vars(self) | changed, has_tail=has_tail)

    def take(self, cells: Any) -> Self:
        arrays = (field.name for field in fields(self) if field.name != "overfitting")
        return replace(self, **{name: getattr(self, name)[cells] for name in arrays})

    @property
    def lacks_units(self) -> Flags:
        return np.isfinite(self.df)

    def lacks_events(self, se: Floats) -> Flags:
        few = ~(se >= _FEWEST_EVENTS**0.5 * self.next_jump) | (
            self.skewness**2 * _FEWEST_EVENTS > 1
        )
        few |= self.early_variance > (_LARGEST_OVERFITTING - 1) * se**2
        return np.asarray(few | self.has_rare_group | (self.overfitting > _LARGEST_OVERFITTING))

    def exact_limits(
        self, cumhaz: Floats, se: Floats, z: Floats | float, mid_p: bool = False
    ) -> tuple[Floats, Floats]:
        """Lower and upper limits for `cumhaz` at the normal deviate z, never inside log-log's.

        `mid_p` counts half the chance of what was seen, as suits a comparison of two curves.
        """
        is_exhausted, tail = (cumhaz >= EXHAUSTED) & ~(se > 0), ndtr(-z)
        cumhaz = np.where(is_exhausted, self.cumhaz, cumhaz)
        relative = np.where(is_exhausted, 0, se) / np.where(cumhaz > 0, cumhaz, np.inf)
        relative = np.sqrt(np.maximum(relative**2, self.least_variance) * self.overfitting)
        shape = 1 / np.clip(self.skewness**2, 1e-7, 1)
        skewed = -np.log(np.maximum(gammaincinv(shape, tail), 1e-300) / shape) * np.sqrt(shape)
        below, above = (np.where(s * self.skewness > 0, skewed, z) for s in (1, -1))
        mean = cumhaz + self.next_jump
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            variance = (cumhaz * relative) ** 2 + self.next_jump**2 * (1 + self.risk_variance)
            shape = np.maximum(mean**2 / (variance + self.early_variance), 0.1)
            one_more = mean * gammainccinv(shape, tail * (1 + mid_p)) / shape
            upper = np.fmax(cumhaz * np.exp(above * relative), one_more)
            lower = cumhaz * np.exp(-below * relative)
        is_open = is_exhausted | np.isinf(relative) | np.isinf(self.next_jump)
        return np.where(np.isinf(relative), 0, lower), np.where(is_open, np.inf, upper)

    def limits(
        self, cumhaz: Floats, se: Floats, z: Floats | float, is_band: bool
    ) -> tuple[Floats, Floats, Floats]:
        """The corrected se and limits of `cumhaz`. All are NaN where the variance is unknown."""
        least = np.where(self.lacks_units & is_band, _BAND_CRITICAL_VALUE, 0)
        lower, upper = self.exact_limits(cumhaz, se, np.maximum(z, least))
        se = se * np.sqrt(self.inflation)
        with np.errstate(over="ignore", invalid="ignore"):
            t = t_critical_value(self.df, ndtr(-z))
            relative = se / np.where(cumhaz > 0, cumhaz, np.inf)
            # A sandwich cannot show that the sample lacks its rare, heavily weighted survivors.
            unseen = self.next_survivor * cumhaz
            lower = np.fmin(lower, cumhaz * np.exp(-t * np.hypot(relative, unseen)))
            upper = np.fmax(upper, cumhaz * np.exp(t * relative))
        se, lower, upper = np.where(self.df > 0, [se, lower, upper], np.nan)
        return se, lower, upper


@dataclass(frozen=True, eq=False, kw_only=True)
class MeanCorrection(CurveCorrection):
    """For a restricted mean, where `cumhaz` is minus the log of the share of the time lived.

    While most of the time is lived, `cumhaz` is in proportion to the hazard, and so is a gamma
    variable. Once the curve has ended, that is true of the odds of time lost to time lived, and the
    slope of `cumhaz` in the log hazard stays at 1. The limits hold those of both scales.
    """

    has_tail: Flags
    """Whether so little of the time is lived that a few long survivors skew the mean."""

    def lacks_events(self, se: Floats) -> Flags:
        return super().lacks_events(se) | self.has_tail

    def exact_limits(
        self, cumhaz: Floats, se: Floats, z: Floats | float, mid_p: bool = False
    ) -> tuple[Floats, Floats]:
        # The curve's own variance overstates the mean's, so it is a floor only with few events.
        floor = self.least_variance * (super().lacks_events(se) | self.lacks_units)
        on_log = replace(self, least_variance=floor / np.fmax(cumhaz, 1) ** 2)
        lower, upper = CurveCorrection.exact_limits(on_log, cumhaz, se, z, mid_p)
        slope = np.exp(np.minimum(cumhaz, 100))
        on_odds = replace(self, least_variance=floor, next_jump=self.next_jump * slope)
        least, most = CurveCorrection.exact_limits(on_odds, slope - 1, se * slope, z, mid_p)
        return np.fmin(lower, np.log1p(least)), np.fmax(upper, np.log1p(most))


class DifferenceCorrection(NamedTuple):
    """For each cohort's difference from the first in log cumulative hazard."""

    inflation: Floats
    df: Floats
    counts: EventCounts
    least_p: Floats


@dataclass(frozen=True, eq=False)
class CurveCorrector:
    """Makes the `CurveCorrection` of any subjects, at (m or 1, T) times."""

    model: WorkingModel
    is_sandwich: bool
    n_strata: int = 1
    share_exposed: Callable[[Codes, Floats], Floats] | None = None
    """For a cumulative incidence: those free of all events, among those free of this one."""

    @cached_property
    def _centre(self) -> Floats:
        x = self.model.x
        return np.average(x, axis=0, weights=self.model.expected) if x.size else np.zeros(0)

    @cached_property
    def _typical_log_risk(self) -> float:
        return float(np.median(self.model.log_risk))

    @cached_property
    def _exposure(self) -> Floats:
        return self.model.sample.case_weights * self._relative_risk(self.model.log_risk)

    @cached_property
    def _baseline(self) -> tuple[Baseline, Floats]:
        """With the running sums of the events' influences to the powers 1 to 3, by step.

        A fourth sum is of `_early_variances`.
        """
        sample, sets = self.model.sample, risk_sets(self.model.sample)
        per_event = 1 / np.maximum(sets.weight_at_risk(self._exposure), 1e-100)
        baseline = Baseline.on(sample, per_event, self.n_strata)
        sums = [baseline.events] * 3
        if sample.weight_type == "sampling":
            sums = [sets.sum_of_events(sample.case_weights**power) for power in (1, 2, 3)]
        powers = [sums[0] * per_event, sums[1] * per_event**2, sums[2] * per_event**2 * per_event]
        early = self._early_variances(baseline) * sums[1]
        return baseline, baseline.accumulate(np.column_stack([*powers, early]))

    def _early_variances(self, baseline: Baseline) -> Floats:
        """What the usual variance misses at each event time, where the risk set is still filling.

        An event among Y at risk adds 1/Y² to the variance. With delayed entry, most samples lack
        the rare early event that would add much, and so look too precise. An event could have come
        at any time since the one before, with a chance in proportion to Y, so its expected part
        is ∫dt/Y over ∫Y·dt. The result is the excess of that over 1/Y².
        """
        excess, before = np.zeros(len(baseline.times)), baseline.previous_steps
        if self.model.sample.start is None:
            return excess
        filling = np.flatnonzero(np.append(np.inf, baseline.jumps)[before] > 1.1 * baseline.jumps)
        since = np.where(before > 0, baseline.times[before - 1], baseline.origins[baseline.strata])
        midpoints = (np.arange(_GAP_POINTS) + 0.5) / _GAP_POINTS
        for block in blocks(len(filling), 8 * _GAP_POINTS):
            own = filling[block]
            times = since[own, None] + (baseline.times - since)[own, None] * midpoints
            at_risk = self._at_risk(baseline.strata[own], times)
            # Sums that should cancel to 0 leave rounding, which is nobody.
            inverse = 1 / np.where(at_risk * baseline.jumps[own, None] > 1e-6, at_risk, np.inf)
            expected = inverse.sum(axis=1) / (at_risk.sum(axis=1) + TINY)
            excess[own] = np.maximum(expected - baseline.jumps[own] ** 2, 0)
        return excess

    @cached_property
    def _at_risk(self) -> AtRisk:
        return AtRisk(self.model.sample, self._exposure, self.n_strata)

    @cached_property
    def _influences(self) -> tuple[Floats, Floats]:
        """Of the events with the most leverage on the coefficients, and their numbers of copies."""
        model = self.model
        scores = model.event_scores(model.x)
        influences = scores @ model.covariance
        top = np.argsort(-np.einsum("dk,dk->d", scores, influences))[:_MOST_EXAMINED]
        return influences[top], model.event_copies[top]

    def _of_baseline(self, strata: Codes, times: Floats, start: Floats | None) -> list[Floats]:
        """(m, T) each: the four sums since `start`, and what one more event would add."""
        baseline, sums = self._baseline
        steps = baseline.locate(strata, times)
        totals = sums.take(steps, axis=0)
        if start is not None:
            totals = np.maximum(totals - sums[baseline.locate(strata, start[:, None])], 0)
        origins = np.fmax(baseline.origins[strata], np.nan if start is None else start)[:, None]
        # Past the last exit the curve is known only if it has ended, and then nothing can be added.
        at = np.minimum(times, np.maximum(baseline.horizons[strata, None], origins))
        exposed = self._at_risk(strata, at)
        with np.errstate(divide="ignore"):
            jump = np.where(at > origins, self.model.typical_weight / exposed, 0)
        if self.share_exposed is not None:
            jump *= self.share_exposed(strata, at)
        return [*np.moveaxis(totals, -1, 0), jump]

    def _of_covariates(self, x: Floats) -> tuple[Floats, Floats]:
        """The variance and third moment that the coefficients add to each row's log risk."""
        model, centred = self.model, x - self._centre
        variance, third = np.zeros((2, len(x)))
        if centred.size:
            variance = np.einsum("mk,mk->m", centred @ model.covariance, centred)
            influences, copies = self._influences
            for block in blocks(len(x), len(copies)):
                third[block] = copies @ (influences @ centred[block].T) ** 3
        return variance * self._dispersion, third

    @cached_property
    def _dispersion(self) -> float:
        model = self.model
        return float(model.least_dispersion(model.x).min()) if model.x.size else 1.0

    @cached_property
    def _weight_excess(self) -> float:
        """By how much the weights that dominate a variance exceed a typical event's."""
        if self.model.sample.weight_type == "counts":
            return 0.0
        weights = self.model.sample.case_weights
        return max(
            float(np.average(weights, weights=weights**2)) / self.model.typical_weight - 1, 0
        )

    def _combine(
        self, baseline: list[Floats], x: Floats, risk: Floats, shortfall: Shortfall
    ) -> CurveCorrection:
        first, second, third, early, jump = baseline
        variance, skew = (part[:, None] for part in self._of_covariates(x))
        scale = 1 / np.where(first > 0, first, np.inf)
        total = second * scale**2 + variance
        by_row = {"risk_variance": variance} | {
            name: values[:, None] for name, values in shortfall._asdict().items()
        }
        return CurveCorrection(
            cumhaz=risk[:, None] * first,
            least_variance=total,
            early_variance=(risk[:, None] * np.sqrt(early)) ** 2,
            skewness=(third * scale**2 * scale + skew) / (total * np.sqrt(total) + 1e-150),
            has_rare_group=skew**2 * FEWEST_EVENTS > total**2 * total,
            next_jump=risk[:, None] * jump,
            next_survivor=self._weight_excess * total,
            overfitting=self.model.overfitting,
            **{name: np.broadcast_to(values, first.shape) for name, values in by_row.items()},
        )

    def origins(self, rows: Covariates) -> Floats:
        """When each subject's curve starts."""
        origins = self._baseline[0].origins[rows.stratum_codes]
        return origins if rows.survived is None else np.maximum(origins, rows.survived)

    def _risk(self, rows: Covariates) -> Floats:
        return self._relative_risk(rows.linear_predictor(self.model.coef))

    def _relative_risk(self, log_risk: Floats) -> Floats:
        """To a typical subject's, and within the range in which cubes stay finite."""
        return np.exp(np.clip(log_risk - self._typical_log_risk, -200, 200))

    def of_subjects(
        self, rows: Covariates, times: Floats, owners: Codes | slice = slice(None)
    ) -> CurveCorrection:
        """With `owners`, each row of `times` belongs to the subject that they name."""
        x, strata = rows.columns(self.model.columns), rows.stratum_codes
        levels = csr_array(
            (np.ones(len(x)), strata, np.arange(len(x) + 1)), (len(x), self.n_strata)
        )
        shortfall = self.model.shortfall(x, self.is_sandwich, levels)
        rows = rows.take(owners)
        shortfall = Shortfall(*(part[owners] for part in shortfall.where_needed()))
        baseline = self._of_baseline(rows.stratum_codes, times, rows.survived)
        return self._combine(baseline, x[owners], self._risk(rows), shortfall)

    def of_averages(
        self, cohorts: Sequence[Covariates], weights: Floats
    ) -> tuple[Callable[[Floats], CurveCorrection], DifferenceCorrection]:
        """That of each cohort's mean curve, at (L or 1, T) times; and of the cohorts' differences.

        A mean curve is treated as that of one subject, who has the cohort's mean covariates and
        lies in each stratum by its share, both weighted by the subjects' risks.
        """
        model, masses = self.model, np.array([weights * self._risk(rows) for rows in cohorts])
        risks, masses = masses.sum(axis=1) / weights.sum(), masses / masses.sum(axis=1)[:, None]
        pairs = list(zip(cohorts, masses, strict=True))
        x = np.array([mass @ rows.columns(model.columns) for rows, mass in pairs])
        shares = vstack(
            [
                csr_array((mass, (0 * rows.stratum_codes, rows.stratum_codes)), (1, self.n_strata))
                for rows, mass in pairs
            ]
        )
        own = model.shortfall(x, self.is_sandwich, shares).where_needed()
        survived, cells = cohorts[0].survived, shares.tocoo()
        start = None if survived is None else np.full(cells.nnz, np.median(survived))

        def at(times: Floats) -> CurveCorrection:
            parts = self._of_baseline(
                cells.col.astype(np.int32), times[cells.row % len(times)], start
            )
            # The strata's baselines are independent, so each moment enters by a power of the share.
            powers = zip((1, 2, 3, 2, 2), parts, strict=True)
            sums = [sum_by(cells.row, cells.data[:, None] ** k * part) for k, part in powers]
            return self._combine(sums, x, risks, own)

        gaps = model.shortfall(x - x[0], self.is_sandwich, shares - shares[[0] * len(x)])
        counts, variance = model.events_behind(x - x[0], is_sandwich=False)
        needed = needs_correction(counts, gaps, model.overfitting)
        # Where only the coefficients separate two cohorts, their curves differ just if those do.
        z = (x - x[0]) @ model.coef[model.columns] / np.sqrt(variance * self._dispersion + TINY)
        tail = np.where(z > 0, counts.upper_tail(z), counts.reversed.upper_tail(-z))
        is_same = [np.array_equal(rows.stratum_codes, cohorts[0].stratum_codes) for rows in cohorts]
        least_p = np.where(needed & is_same & (variance > 0), 2 * tail, 0)
        return at, DifferenceCorrection(*gaps.where_needed(), counts.where(needed), least_p)
