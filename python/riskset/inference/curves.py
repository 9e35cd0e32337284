"""Subjects' survival curves, and what is read off them.

`times` is always a matrix: (1, T) when the m subjects share their times, else (m, T).
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from riskset._core import cox
from riskset.errors import RisksetError
from riskset.inference.baseline import EXHAUSTED, Baseline
from riskset.support.arrays import Codes, Covariates, Flags, Floats, Indices, blocks
from riskset.support.tolerances import ROUNDING

# Where less than e^−this is left at a curve's start, a difference of areas is mostly rounding.
_LARGEST_CUMHAZ_FOR_AREAS = 12.0
_FLAT = 1.5e-8  # a curve this close to a quantile's level lies on it

# Interpolation from these points in [0, 1] gives exp(−c·e^u) within 1e-12, whatever c is.
_NODES = (chebpts1(16) + 1) / 2
_FROM_NODES = np.linalg.inv(chebvander(2 * _NODES - 1, len(_NODES) - 1))


def first_crossing(jumps: Floats, survival: Floats, level: float, horizon: Floats) -> Floats:
    """When each step curve falls to `level`; the midpoint where it stays exactly there."""
    rows = np.arange(len(survival))

    def first(below: float) -> Floats:
        places = (survival < below).argmax(axis=1)
        return np.where(survival[rows, places] < below, jumps[rows % len(jumps), places], np.inf)

    reached, passed = first(level + _FLAT), np.minimum(first(level - _FLAT), horizon)
    return np.where(np.isfinite(reached), (reached + np.maximum(passed, reached)) / 2, np.nan)


def jumps_until(jumps: Floats, times: Floats) -> Indices:
    """(m, T): how many of each row's (m or 1, G) ascending jumps are at or before each time."""
    bounds = np.arange(len(jumps) + 1, dtype=np.int32) * jumps.shape[1]
    owners = np.arange(len(times), dtype=np.int32) % len(jumps)
    steps = cox.locate_steps(jumps.ravel(), bounds, owners, times)
    return np.where(steps > 0, steps - bounds[owners, None], 0)


def durations(jumps: Floats, time: float) -> Floats:
    """How much of [0, time] lies between each of the `jumps` and the next."""
    return np.diff(np.clip(jumps, 0, time), append=time, axis=1)


class Curves(ABC):
    """Right-continuous curves, in steps or smooth, known up to each subject's horizon.

    Extended past it, a curve keeps its average hazard: Λ(t) = Λ(horizon) · t / horizon.
    """

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def horizon(self) -> Floats:
        """(m,): the last time about which the training data say anything."""

    @property
    def origin(self) -> Floats:
        """(m,): the time until which each curve is 1 by definition."""
        return np.zeros(len(self))

    @property
    @abstractmethod
    def most_jumps(self) -> int:
        """An upper bound on the width of `jump_times()`."""

    @abstractmethod
    def take(self, rows: slice) -> Self: ...

    @abstractmethod
    def jump_times(self) -> Floats:
        """(m or 1, G): the ascending times at which each curve steps; the last may repeat.

        For a smooth curve they are a grid so fine that it may be taken for level between them.
        """

    @abstractmethod
    def held_cumhaz(self, times: Floats) -> Floats:
        """(m, T): a new array of cumulative hazards, held level past the horizon."""

    @abstractmethod
    def smoothed_hazard(self, times: Floats) -> Floats:
        """(m, T): a new array of hazards, with any value past the horizon."""

    def risk_score(self, until: float) -> Floats:
        """(m,): higher for those expected to fail sooner, by the time lost before `until`."""
        return until - self.restricted_mean(np.array([[until]]), extend=True)[:, 0]

    @property
    def never_cross(self) -> bool:
        """Whether `risk_score` gives the curves' order at every time."""
        return False

    @property
    def is_smooth(self) -> bool:
        """Whether `jump_times` is a mere grid, and so says nothing of when events happened."""
        return False

    def passing_times(self, levels: Floats) -> Floats:
        """When each curve first passes each of (m or 1, L) cumulative hazards, if it ever does."""
        high = self.horizon[:, None].repeat(levels.shape[1], axis=1)
        low = np.zeros_like(high)
        for _ in range(50):
            middle = (low + high) / 2
            has_passed = self.held_cumhaz(middle) > levels
            low, high = np.where(has_passed, low, middle), np.where(has_passed, middle, high)
        return high

    def first_step(self) -> Floats:
        """(m,): when each curve leaves 1; its horizon if it never does."""
        return self.passing_times(np.array([[1e-14]]))[:, 0] + np.zeros(len(self))

    def beyond(self, times: Floats) -> Flags:
        horizon = self.horizon[:, None]
        return times - np.abs(times) * ROUNDING > horizon

    def tail_hazard(self) -> Floats:
        horizon = self.horizon[:, None]
        return self.held_cumhaz(horizon) / np.where(horizon > 0, horizon, np.inf)

    def cumhaz(self, times: Floats, extend: bool = False) -> Floats:
        values = self.held_cumhaz(times)
        if times.size and np.count_nonzero(times.max(axis=1) > self.horizon):
            tail = np.nan
            with np.errstate(invalid="ignore"):
                if extend:
                    tail = values + self.tail_hazard() * (times - self.horizon[:, None])  # type: ignore[assignment]
            np.copyto(values, tail, where=self.beyond(times))
        return values

    def survival(self, times: Floats, extend: bool = False) -> Floats:
        values = self.cumhaz(times, extend)
        # For many subjects and times, a second array would cost more than the arithmetic.
        return np.exp(np.negative(values, out=values), out=values)

    def failure(self, times: Floats, extend: bool = False) -> Floats:
        return -np.expm1(-self.cumhaz(times, extend))

    def hazard(self, times: Floats, extend: bool = False) -> Floats:
        tail = self.tail_hazard() if extend else np.nan
        return np.where(self.beyond(times), tail, self.smoothed_hazard(times))

    @abstractmethod
    def area(self, times: Floats) -> Floats:
        """Under each curve, up to (m, T) times that lie between 0 and its horizon."""

    def restricted_mean(self, times: Floats, extend: bool = False) -> Floats:
        """(m, T): the area under each curve from 0 to each of the (1, T) times."""
        from scipy.special import exprel

        known = np.clip(times, 0, np.maximum(self.horizon[:, None], 0))
        means = self.area(known)
        if not extend:
            return np.where(self.beyond(times), np.nan, means)
        if not np.count_nonzero(tail := np.maximum(times - known, 0)):
            return means
        with np.errstate(invalid="ignore"):
            tail = np.nan_to_num(tail * exprel(-self.tail_hazard() * tail))
        return means + np.exp(-self.held_cumhaz(known)) * tail  # type: ignore[no-any-return]

    def quantile(self, probability: float, extend: bool = False) -> Floats:
        """(m,): the time by which that share has had the event; NaN if it is not reached."""
        cumhaz = -np.log1p(-probability)
        jumps = self.passing_times(
            -np.log(np.maximum(1 - probability + np.array([[_FLAT, -_FLAT]]), 1e-300))
        )
        survival = np.exp(-self.held_cumhaz(jumps))
        result = first_crossing(jumps, survival, 1 - probability, self.horizon)
        if extend:
            left = cumhaz - self.held_cumhaz(self.horizon[:, None])
            with np.errstate(divide="ignore", invalid="ignore"):
                later = self.horizon + (left / self.tail_hazard())[:, 0]
            result = np.where(np.isnan(result), later, result)
        return result


@dataclass(frozen=True, eq=False)
class ScaledCurves(Curves):
    """Λ(t | subject) = risk · Λ0(t · speed), with the baseline of the subject's stratum."""

    baseline: Baseline
    risk: Floats
    strata: Codes | None = None
    speed: Floats | None = None

    def __len__(self) -> int:
        return len(self.risk)

    @property
    def stratum_codes(self) -> Codes:
        return np.zeros(len(self), np.int32) if self.strata is None else self.strata

    @property
    def horizon(self) -> Floats:
        horizons = self.baseline.horizons[self.stratum_codes]
        return horizons if self.speed is None else horizons / self.speed

    @property
    def origin(self) -> Floats:
        return self.baseline.origins[self.stratum_codes] / (1 if self.speed is None else self.speed)

    @property
    def most_jumps(self) -> int:
        return int(np.diff(self.baseline.bounds).max())

    def take(self, rows: slice) -> Self:
        return replace(
            self,
            risk=self.risk[rows],
            strata=None if self.strata is None else self.strata[rows],
            speed=None if self.speed is None else self.speed[rows],
        )

    @property
    def never_cross(self) -> bool:
        return self.strata is None and self.speed is None

    def risk_score(self, until: float) -> Floats:
        return np.log(self.risk) if self.never_cross else super().risk_score(until)

    def _clock(self, times: Floats) -> Floats:
        return times if self.speed is None else times * self.speed[:, None]

    def steps(self, times: Floats) -> Indices:
        """(m or 1, T): the baseline's step at each time."""
        return self.baseline.locate(self.strata, self._clock(times))

    def _event_times(self, places: Indices) -> Floats:
        """Those at these places within each subject's stratum; the horizon if it has none."""
        strata = np.zeros((1, 1), np.int32) if self.strata is None else self.strata[:, None]
        begin, end = self.baseline.bounds[strata], self.baseline.bounds[strata + 1]
        times = self.baseline.horizons[strata]
        if len(self.baseline.times):
            steps = begin + np.maximum(places, 0)
            known = self.baseline.times.take(np.minimum(steps, end - 1))
            np.copyto(known, times, where=end == begin)
            times = known
        return times if self.speed is None else times / self.speed[:, None]

    def jump_times(self) -> Floats:
        counts = np.diff(self.baseline.bounds)[self.stratum_codes]
        return self._event_times(np.arange(counts.max(initial=1))[None, :])

    def passing_times(self, levels: Floats) -> Floats:
        baseline, strata = self.baseline, self.stratum_codes
        levels = levels / self.risk[:, None]
        steps = cox.locate_steps(baseline.cumhaz[1:], baseline.bounds, strata, levels)
        return self._event_times(steps - baseline.bounds[strata, None])

    def held_cumhaz(self, times: Floats) -> Floats:
        return self.risk[:, None] * self.baseline.cumhaz.take(self.steps(times))

    def area(self, times: Floats) -> Floats:
        """The area is smooth in log risk, so a few curves stand in for all: O(m + K), not O(mK)."""
        if self.strata is not None and len(self) == 1 < len(self.baseline.horizons):
            alone = replace(self, baseline=self.baseline.of_stratum(self.strata[0]), strata=None)
            return alone.area(times)
        baseline, steps = self.baseline, self.steps(times)
        since = np.maximum(np.append(0, baseline.times), 0)
        result = np.exp(-self.held_cumhaz(times)) * (self._clock(times) - since[steps])
        before = baseline.previous_steps
        widths, levels = (since[1:] - since[before])[:, None], baseline.cumhaz[before, None]
        panels, within = np.divmod(np.log(np.maximum(self.risk, 1e-300)), 1)
        for panel in np.unique(panels):
            members = np.flatnonzero(panels == panel)
            nodes, places = np.unique(within[members], return_inverse=True)
            is_few = len(nodes) <= len(_NODES)
            risks = np.exp(panel + (nodes if is_few else _NODES))
            areas = baseline.accumulate(np.exp(-levels * risks) * widths)
            if is_few:
                result[members] += areas[steps[members], places[:, None]]
                continue
            for block in blocks(len(members), times.shape[1] * len(_NODES)):
                rows = members[block]
                shares = chebvander(2 * within[rows] - 1, len(_NODES) - 1) @ _FROM_NODES
                result[rows] += np.einsum("itn,in->it", areas[steps[rows]], shares)
        return result if self.speed is None else result / self.speed[:, None]  # type: ignore[no-any-return]

    def smoothed_hazard(self, times: Floats) -> Floats:
        clock = self._clock(times)
        if self.strata is None:
            hazard = self.baseline.smoothed_hazard(0, clock)
        else:
            hazard = np.empty((len(self), times.shape[1]))
            order = np.argsort(self.strata)
            strata, starts = np.unique(self.strata[order], return_index=True)
            for stratum, rows in zip(strata, np.split(order, starts[1:]), strict=False):
                own = clock if len(clock) == 1 else clock[rows]
                hazard[rows] = self.baseline.smoothed_hazard(stratum, own)
        scale = self.risk if self.speed is None else self.risk * self.speed
        return scale[:, None] * hazard


def relative_risk(log_risk: Floats, lowest: float = -300) -> Floats:
    """e^log_risk, kept within the range in which squares and products stay finite."""
    return np.exp(np.clip(log_risk, lowest, 300))


@dataclass(frozen=True, eq=False)
class ConditionalCurves(Curves):
    """S(t) / S(start), which is 1 until the start. Times keep their scale and origin."""

    whole: Curves
    start: Floats
    """(m, 1)."""

    def __len__(self) -> int:
        return len(self.whole)

    @cached_property
    def _before(self) -> Floats:
        return self.whole.held_cumhaz(self.start)

    @property
    def horizon(self) -> Floats:
        # A curve that fell to 0 before the start says nothing of anyone who is still alive then.
        horizon, start = self.whole.horizon, self.start[:, 0]
        has_ended = np.isinf(horizon) & (self._before[:, 0] >= EXHAUSTED)
        return np.where(has_ended, start, np.maximum(horizon, start))

    @property
    def origin(self) -> Floats:
        return np.maximum(self.whole.origin, self.start[:, 0])

    @property
    def most_jumps(self) -> int:
        return self.whole.most_jumps

    @property
    def is_smooth(self) -> bool:
        return self.whole.is_smooth

    def take(self, rows: slice) -> Self:
        return replace(self, whole=self.whole.take(rows), start=self.start[rows])

    def jump_times(self) -> Floats:
        return np.maximum(self.whole.jump_times(), self.start)

    def held_cumhaz(self, times: Floats) -> Floats:
        return self.whole.held_cumhaz(np.maximum(times, self.start)) - self._before

    def smoothed_hazard(self, times: Floats) -> Floats:
        return np.where(times < self.start, 0, self.whole.smoothed_hazard(times))

    def tail_hazard(self) -> Floats:
        return self.whole.tail_hazard()

    def passing_times(self, levels: Floats) -> Floats:
        return np.maximum(self.whole.passing_times(levels + self._before), self.start)

    def area(self, times: Floats) -> Floats:
        start = np.clip(self.start, 0, times)
        end = np.minimum(times, np.maximum(self.whole.horizon[:, None], 0))
        area = self.whole.area(end) - self.whole.area(np.minimum(start, end))
        area = start + area * np.exp(np.minimum(self._before, _LARGEST_CUMHAZ_FOR_AREAS))
        for row in np.flatnonzero(self._before > _LARGEST_CUMHAZ_FOR_AREAS).tolist():
            alone = self.take(slice(row, row + 1))
            edges = np.append(0, alone.jump_times())[None]
            survival = np.exp(-alone.held_cumhaz(edges))
            area[row] = [(survival * durations(edges, time)).sum() for time in times[row]]
        return area


def check_observed_from(curves: Curves, start: Floats) -> None:
    """Refuses a start so long before the first entry that events would have gone unseen.

    Nobody enters at the very start in continuous time, so a gap is allowed if it is shorter than
    the wait that follows for the first event. A start of 0 asks for the whole curve, as in R.
    """
    origin = curves.origin
    gap = np.where(start > 0, origin - start, 0)
    if (gap > 0).any() and (early := (gap > 0) & (gap > curves.first_step() - origin)).any():
        raise RisksetError(
            f"A start at {start[early][0]:g} is before anyone was observed: follow-up begins at "
            f"{origin[early][0]:g}. Pass a later start=."
        )


def given_survival(curves: Curves, rows: Covariates) -> Curves:
    """The `curves` of `rows`, from the time to which each has survived."""
    return curves if rows.survived is None else ConditionalCurves(curves, rows.survived[:, None])
