"""Who is at risk when, and the step cumulative hazard that this gives each stratum."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from riskset._core import cox
from riskset.support.arrays import Codes, Floats, Indices, Outcomes
from riskset.support.tolerances import ROUNDING

EXHAUSTED = 800.0
"""The jump that takes a curve to 0: its exponential is 0 in floating point."""


_risk_sets: "WeakKeyDictionary[Outcomes, cox.RiskSets]" = WeakKeyDictionary()


def risk_sets(sample: Outcomes) -> cox.RiskSets:
    """The sample's risk sets, which are made once and kept for as long as the sample lives."""
    if (sets := _risk_sets.get(sample)) is None:
        sets = cox.RiskSets(sample.time, sample.event, sample.start, sample.strata)
        _risk_sets[sample] = sets
    return sets


@dataclass(frozen=True, eq=False, kw_only=True)
class Baseline:
    """A cumulative hazard for each stratum, which jumps at the stratum's distinct event times.

    The K event times of all strata are held in one array, stratum after stratum. A step is a level
    stretch of a curve: step k + 1 begins at event time k, and step 0 is the stretch before the
    first event of any stratum. So arrays "by event time" have K entries, and those "by step" K + 1.
    """

    times: Floats
    jumps: Floats
    events: Floats
    """The weighted number of events at each event time."""
    bounds: Codes
    """Stratum s owns the event times bounds[s]:bounds[s + 1]."""
    origins: Floats
    """The start of each stratum's follow-up."""
    horizons: Floats
    """The end of each stratum's follow-up."""

    @classmethod
    def on(cls, sample: Outcomes, jumps: Floats, n_strata: int = 1) -> Self:
        """The baseline that rises by `jumps` at the distinct event times of `sample`."""
        sets = risk_sets(sample)
        event_time_rows = sets.event_time_rows
        if sample.strata is None:
            row_bounds, horizons = np.array([0, len(sample)], np.int32), sample.time[-1:].copy()
        else:
            row_bounds = sample.stratum_bounds(n_strata)
            ends = sample.time[row_bounds[1:] - 1]
            horizons = np.where(row_bounds[1:] > row_bounds[:-1], ends, -np.inf)
        origins = np.zeros(len(horizons))
        if sample.start is not None:
            occupied = horizons > -np.inf
            origins[occupied] = np.minimum.reduceat(sample.start, row_bounds[:-1][occupied])
        return cls(
            times=sample.time.take(event_time_rows),
            jumps=jumps,
            events=sets.sum_of_events(sample.weights),
            bounds=event_time_rows.searchsorted(row_bounds).astype(np.int32),
            origins=origins,
            horizons=horizons,
        )

    def of_stratum(self, stratum: int) -> "Baseline":
        bounds, own = self.bounds[stratum : stratum + 2], slice(stratum, stratum + 1)
        events = slice(*bounds)
        return Baseline(
            times=self.times[events],
            jumps=self.jumps[events],
            events=self.events[events],
            bounds=bounds - bounds[0],
            origins=self.origins[own],
            horizons=self.horizons[own],
        )

    @cached_property
    def cumhaz(self) -> Floats:
        """The cumulative hazard during each step."""
        return self.accumulate(self.jumps)

    @cached_property
    def strata(self) -> Codes:
        """The stratum of each event time."""
        counts = self.bounds[1:] - self.bounds[:-1]
        return np.arange(len(counts), dtype=np.int32).repeat(counts)

    @cached_property
    def previous_steps(self) -> Indices:
        """The step that ends at each event time, which is step 0 for a stratum's first."""
        steps, firsts = np.arange(len(self.times) + 1), self.bounds[:-1]
        steps[firsts] = 0
        return steps[:-1]

    def accumulate(self, by_time: Floats) -> Floats:
        """From values (or rows) by event time to their running sums within strata, by step."""
        matrix = by_time[:, None] if by_time.ndim == 1 else by_time
        by_step = cox.accumulate_steps(matrix, self.bounds)
        return by_step[:, 0] if by_time.ndim == 1 else by_step

    def accumulate_backwards(self, by_time: Floats) -> Floats:
        """For each event time, the sum of its row and those of its stratum's later event times."""
        return cox.accumulate_steps(by_time[::-1], self.bounds[-1] - self.bounds[::-1])[:0:-1]

    def locate(self, strata: Codes | None, times: Floats) -> Indices:
        """The step of each of the (m or 1, T) times in the m subjects' strata.

        A time that falls short of an event time by rounding alone counts as that time.
        """
        if strata is None:
            strata = np.zeros(len(times), np.int32)
        elif len(times) == 1 and len(strata) > len(self.horizons):  # One search serves a stratum.
            every = np.arange(len(self.horizons), dtype=np.int32)
            return self.locate(every, times).take(strata, axis=0)
        elif len(times) == 1:
            times = times.repeat(len(strata), axis=0)
        nudged = np.maximum(times * (1 + ROUNDING), times * (1 - ROUNDING))
        return cox.locate_steps(self.times, self.bounds, strata, nudged)

    def smoothed_hazard(self, stratum: int, times: Floats) -> Floats:
        """The hazard rate, as events over time at risk within a moving Gaussian window.

        The window moves along the running count of events, and not along time. It thus holds the
        same share of the events everywhere, and the ratio needs no correction at the ends. That
        share shrinks as K^(−1/5) with K event times, the usual rate for a kernel smoother.
        """
        from scipy.ndimage import gaussian_filter1d

        own = slice(*self.bounds[stratum : stratum + 2])
        events = self.events[own]
        edges = np.append(self.origins[stratum], self.times[own])
        if edges[-1] <= edges[0]:
            return np.zeros_like(times)
        at_risk = events / np.maximum(self.jumps[own], 1e-290)
        counted = np.append(0, np.cumsum(events))
        grid = np.linspace(0, counted[-1], 513)
        exposure = np.diff(
            np.interp(grid, counted, np.append(0, np.cumsum(at_risk * np.diff(edges))))
        )
        width = 0.3 * len(events) ** -0.2 * len(exposure)
        hazard = grid[1] / np.maximum(gaussian_filter1d(exposure, width, mode="reflect"), 1e-150)
        centres = np.interp((grid[1:] + grid[:-1]) / 2, counted, edges)
        return np.where(times < edges[0], 0.0, np.interp(times, centres, hazard))


class AtRisk:
    """The weighted number at risk at any time: rows that have started, and not yet ended.

    A row is at risk after its start and up to its end. By that rule nobody would be at risk at a
    stratum's earliest start, so at that time the rows that are entering are counted.
    """

    def __init__(self, sample: Outcomes, weights: Floats, n_strata: int = 1) -> None:
        self._bounds = sample.stratum_bounds(n_strata)
        self._ends = sample.time, self._sums_from_each_row(weights)
        self._starts = None
        if sample.start is not None:
            order = np.lexsort((sample.start, sample.stratum_codes))
            self._starts = sample.start[order], self._sums_from_each_row(weights[order])

    def _sums_from_each_row(self, weights: Floats) -> Floats:
        """For each row, the sum of the weights from it to its stratum's end. A 0 is appended."""
        backwards = self._bounds[-1] - self._bounds[::-1]
        return cox.accumulate_steps(weights[::-1, None], backwards)[::-1, 0]

    def _after(self, ordered: Floats, sums: Floats, strata: Codes, times: Floats) -> Floats:
        """The total weight of each stratum's rows whose `ordered` time is later than each time."""
        rows = cox.locate_steps(ordered, self._bounds, strata, times)
        rows = np.maximum(rows, self._bounds[strata, None])
        return np.where(rows < self._bounds[strata + 1, None], sums[rows], 0)

    def __call__(self, strata: Codes, times: Floats) -> Floats:
        """(m, T): the number at risk in each of the m `strata`, at its own row of `times`."""
        rounding = np.abs(times) * ROUNDING + 1e-300
        remaining = self._after(*self._ends, strata, times - rounding)
        if self._starts is None:
            return remaining
        earliest = self._starts[0].take(self._bounds[strata, None], mode="clip")
        until = np.where(times - rounding <= earliest, times + rounding, times - rounding)
        return np.maximum(remaining - self._after(*self._starts, strata, until), 0)
