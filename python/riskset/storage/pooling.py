"""A baseline hazard whose steps are pooled over runs of at least five patients' events.

A step of the full baseline is at one patient's time, and two steps in a row differ by that
patient's relative risk. A run keeps only its total, and a span of time with the mean and variance
of its steps, so the pooled curve neither leads nor lags.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from riskset.inference.baseline import Baseline, risk_sets
from riskset.storage.layout import State
from riskset.storage.patients import FEWEST, Patients, extreme, rounded, span
from riskset.support.arrays import Floats, Indices, Outcomes
from riskset.support.tolerances import TINY

# With this many runs in a stratum, each moves the curve by so little that more would gain nothing.
_MOST_RUNS = 500
# A run is read back as this many even steps, each about half the size of one patient's event.
_STEPS_PER_RUN = 10
_RUN_KEYS = ("stratum", "start", "end", "hazard", "n_event", "mean_risk")


@dataclass(frozen=True, eq=False, kw_only=True)
class PooledBaseline(Baseline):
    """Small steps that spread each run's hazard over its span. Only `state` is saved."""

    state: State

    @classmethod
    def read(cls, state: State) -> Self:
        stratum, start, end, hazard, events, risk = (
            state["runs"][key][:, None] for key in _RUN_KEYS
        )
        # Survival at the run's mean risk falls in a straight line, as its patients leave evenly.
        shares = np.linspace(0, 1, _STEPS_PER_RUN + 1)
        rises = -np.log1p(shares[:-1] * np.expm1(-hazard * risk)) / risk
        jumps = np.diff(rises, append=hazard, axis=1)
        times = start + (end - start) * (shares[1:] + shares[:-1]) / 2
        pairs = np.column_stack([stratum.repeat(_STEPS_PER_RUN), times.ravel()])
        steps, places = np.unique(pairs, axis=0, return_inverse=True)
        places, strata = places.ravel(), np.arange(len(state["follow_up_end"]) + 1)
        return cls(
            times=steps[:, 1].copy(),
            jumps=np.bincount(places, jumps.ravel()).astype(float),
            events=np.bincount(places, events.repeat(_STEPS_PER_RUN)) / _STEPS_PER_RUN,
            bounds=steps[:, 0].searchsorted(strata).astype(np.int32),
            origins=state["follow_up_start"],
            horizons=state["follow_up_end"],
            state=state,
        )


def withheld_strata(sample: Outcomes, n_strata: int) -> Indices:
    """The strata that keep no curve: those with under five patients, or events in one to four."""
    patients, codes = Patients.of(sample), sample.stratum_codes
    everyone, failed = (
        patients.count_by(codes[rows], rows, max(n_strata, 1))
        for rows in (np.arange(len(sample)), np.flatnonzero(sample.event))
    )
    return np.flatnonzero((everyone < FEWEST) | ((failed > 0) & (failed < FEWEST)))


def _runs(
    patients: Patients, time: Floats, rows: Indices, steps: Indices
) -> Iterator[tuple[Indices, Indices]]:
    """Divides the event `rows` of one stratum into runs. `steps` gives each row's baseline step.

    Yields each run's steps, and those among them whose times set the run's span.
    """
    if not len(rows):
        return
    own = steps[rows] - steps[rows[0]]
    is_shared = patients.count_by(own, rows, 0)[own] >= FEWEST
    # A time at which five patients fail belongs to none of them, so it keeps a step of its own.
    shared, others = np.unique(steps[rows[is_shared]]), rows[~is_shared]
    least = max(FEWEST, patients.count(others) / _MOST_RUNS)
    # Runs are counted back from the end, so that the remainder falls where the steps are smallest.
    runs = [np.unique(steps[run]) for run in patients.runs(others[::-1], time, least)]
    yield from zip(runs, runs, strict=True)
    # The other events may be too few for a run. Each then joins the nearest shared step.
    strays = np.unique(steps[others[:0] if runs else others])
    nearest = np.array([np.abs(shared - stray).argmin() for stray in strays])
    for place in range(len(shared)):
        yield np.append(shared[place], strays[nearest == place]), shared[place : place + 1]


def _follow_up(sample: Outcomes, rows: Indices, patients: Patients) -> tuple[float, float]:
    """When the follow-up of `rows` starts and ends, judged from the five most extreme patients."""
    if sample.start is None:
        return 0.0, extreme(sample.time, rows, patients, highest=True)

    def limit(own: Floats, other: Floats, highest: bool) -> float:
        # Where one episode ends and another begins, no patient need have entered or left.
        true = rows[~np.isin(own[rows], other[rows])]
        return extreme(own, true if patients.count(true) >= FEWEST else rows, patients, highest)

    return limit(sample.start, sample.time, False), limit(sample.time, sample.start, True)


def pool(baseline: Baseline, sample: Outcomes) -> PooledBaseline:
    """The pooled form of `baseline`, which must have a step at each event time of `sample`.

    A withheld stratum's curve is NaN throughout.
    """
    patients, sets, n_strata = Patients.of(sample), risk_sets(sample), len(baseline.horizons)
    steps, jumps = (sets.last - 1).astype(np.intp), baseline.jumps
    # A step is events / Σ risk, so this is the mean relative risk of those then at risk.
    mean_risk = baseline.events / sets.weight_at_risk(sample.weights) / np.maximum(jumps, TINY)
    bounds, withheld = sample.stratum_bounds(n_strata), set(withheld_strata(sample, n_strata))
    runs: list[tuple[float, ...]] = []
    origins, horizons = np.zeros(n_strata), np.zeros(n_strata)
    for stratum in range(n_strata):
        if stratum in withheld:
            runs.append((stratum, 0, 0, np.nan, np.nan, np.nan))
            continue
        rows = np.arange(bounds[stratum], bounds[stratum + 1])
        origin, horizon = _follow_up(sample, rows, patients)
        for run, timed in _runs(patients, sample.time, rows[sample.event[rows]], steps):
            risk = rounded(mean_risk[run[0]], 2)
            # The span is weighted by how far each step lowers survival at that mean risk.
            drops = -np.diff(np.expm1(-risk * jumps[timed].cumsum()), prepend=0)
            start, end = span(baseline.times[timed], drops + TINY)
            totals = rounded(jumps[run].sum()), rounded(baseline.events[run].sum())
            runs.append((stratum, start, end, *totals, risk))
            origin, horizon = min(origin, start), max(horizon, end)
        # A curve that has fallen to 0 is known for ever, as it is in the full fit.
        origins[stratum] = origin
        horizons[stratum] = np.inf if baseline.horizons[stratum] == np.inf else horizon
    columns = np.array(sorted(runs), float).reshape(-1, len(_RUN_KEYS)).T.copy()
    state = {"follow_up_start": origins, "follow_up_end": horizons}
    return PooledBaseline.read(state | {"runs": dict(zip(_RUN_KEYS, columns, strict=True))})
