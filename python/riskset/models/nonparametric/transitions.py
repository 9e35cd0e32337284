"""Aalen-Johansen curves for subjects whose follow-up goes on after an event.

A subject starts in state 0 and is afterwards in the state of its last event. The incidence of a
cause is the probability of having entered its state, which is that of being in it once the state is
made absorbing. The variance is the infinitesimal jackknife's, by cluster or else by subject.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from riskset._core import cox
from riskset.inference.baseline import EXHAUSTED, Baseline, risk_sets
from riskset.inference.influence import BaselineErrors
from riskset.inference.resampling import Resampling
from riskset.models.nonparametric.estimates import GroupVariance, StepVariance, group_curves
from riskset.support.arrays import Codes, Flags, Floats, Indices, Outcomes, sum_by

_CERTAIN = 1e-13  # an incidence this close to 1 differs from it by rounding alone


class _Histories:
    """The rows of each subject, in order of time."""

    def __init__(self, sample: Outcomes) -> None:
        assert sample.subject is not None
        self.order = np.lexsort((sample.time, sample.subject))
        self.subject = sample.subject[self.order]

    def latest_before(self, marked: Flags) -> Indices:
        """For each row, its subject's latest marked row before it; −1 if there is none."""
        places = np.where(marked[self.order], np.arange(len(marked)), -1)
        before = np.append(-1, np.maximum.accumulate(places)[:-1])
        is_own = (before >= 0) & (self.subject[before] == self.subject)
        rows = np.empty_like(before)
        rows[self.order] = np.where(is_own, self.order[before], -1)
        return rows


def continues_after_event(sample: Outcomes) -> bool:
    """Whether any subject has a row that follows one of its events."""
    if sample.subject is None:
        return False
    return bool((_Histories(sample).latest_before(sample.event) >= 0).any())


def until_first_event(sample: Outcomes) -> Outcomes:
    """The rows up to each subject's first event, which give the event-free curve."""
    return sample.subset(_Histories(sample).latest_before(sample.event) < 0)


@dataclass(frozen=True, eq=False, kw_only=True)
class _TransitionErrors(BaselineErrors):
    """Of −log(1 − F), where F is the probability of `state`. Each unit is a source of error.

    For S states and K event times, with the notation of cpp/cox/transitions.hpp.
    """

    estimate: Baseline
    sample: Outcomes
    units: Codes
    state: int
    origin: Codes
    destination: Codes
    own: Floats
    exposure: Floats
    transitions: Floats
    """(K, S, S)."""
    compensators: Floats
    """(K, S, S)."""

    @property
    def covariance(self) -> Floats:  # type: ignore[override]
        return np.empty((0, 0))

    @cached_property
    def n_sources(self) -> int:
        return int(self.units.max()) + 1

    @cached_property
    def _slope(self) -> Floats:
        """By event time: the derivative of −log(1 − F) in F, held finite where F has reached 1."""
        return np.exp(np.minimum(self.estimate.cumhaz[1:], -math.log(_CERTAIN)))

    @cached_property
    def variance(self) -> Floats:
        n_times, states, _ = self.transitions.shape
        variance = cox.occupancy_variance(
            risk_sets(self.sample),
            self.transitions.reshape(n_times, states**2),
            self.compensators.reshape(n_times, states**2),
            states,
            self.origin,
            self.destination,
            self.own,
            self.exposure,
            self.units,
            self.n_sources,
            self.state,
        )
        return np.append(0, self._slope**2 * variance)

    def errors(self, normal: Floats) -> tuple[Floats, Floats]:
        sets, by_row = risk_sets(self.sample), normal[self.units]
        n_times, states, _ = self.transitions.shape
        changes = np.zeros((n_times, states, normal.shape[1]))
        for state in np.unique(self.origin):
            exposed = sets.sum_at_risk(by_row, self.exposure * (self.origin == state))
            changes -= self.compensators[:, state, :, None] * exposed[:, None]
        rows = np.flatnonzero(self.own)
        for ends, sign in ((self.origin, -1), (self.destination, 1)):
            places = (sets.last[rows] - 1) * states + ends[rows]
            moved = sum_by(places, self.own[rows, None] * by_row[rows], n_times * states)
            changes += sign * moved.reshape(changes.shape)
        of_incidence = _propagate(self.transitions, changes, self.estimate.bounds)[:, self.state]
        by_step = np.vstack([np.zeros(normal.shape[1]), self._slope[:, None] * of_incidence])
        return by_step[1:] - by_step[self.estimate.previous_steps], normal[:0]

    def of_sums(self, on_jumps: Floats, on_coef: Floats) -> Floats:
        sets, bounds = risk_sets(self.sample), self.estimate.bounds
        on_states = np.zeros((*self.transitions.shape[:2], on_jumps.shape[1]))
        # A value of the curve adds to the jump at its own event time, and takes from the next jump.
        on_next = sum_by(self.estimate.previous_steps, on_jumps, len(on_jumps) + 1)[1:]
        on_states[:, self.state] = self._slope[:, None] * (on_jumps - on_next)
        # A change at one time acts through the later transitions, so this runs backwards.
        later = np.roll(self.transitions, -1, axis=0).swapaxes(1, 2)
        on_changes = _propagate(later[::-1], on_states[::-1], bounds[-1] - bounds[::-1])[::-1]
        by_row = np.zeros((len(self.own), on_jumps.shape[1]))
        for state in np.unique(self.origin):
            pulls = np.einsum("ks,ksf->kf", self.compensators[:, state], on_changes)
            exposure = self.exposure * (self.origin == state)
            by_row -= exposure[:, None] * sets.sum_while_at_risk(pulls)
        rows = np.flatnonzero(self.own)
        own_times = sets.last[rows] - 1
        gains = (
            on_changes[own_times, self.destination[rows]] - on_changes[own_times, self.origin[rows]]
        )
        by_row[rows] += self.own[rows, None] * gains
        return sum_by(self.units, by_row, self.n_sources)


def _propagate(transitions: Floats, inputs: Floats, bounds: Codes) -> Floats:
    """(K, S, B): the inputs so far in each stratum, each carried through the later transitions."""
    n_times, states, width = inputs.shape
    matrices = transitions.reshape(n_times, states**2)
    added = inputs.reshape(n_times, states * width)
    return cox.propagate(matrices, states, added, bounds).reshape(inputs.shape)


def _estimate(
    sample: Outcomes, steps: Baseline, origin: Codes, destination: Codes, state: int
) -> _TransitionErrors:
    """Each row is at risk in its `origin`, and ends in its `destination`."""
    sets, weights = risk_sets(sample), sample.case_weights
    n_times, states = len(steps.times), max(int(destination.max()), int(origin.max()), state) + 1
    stay, moves = np.eye(states), np.flatnonzero(origin != destination)
    where = sets.last[moves] - 1, origin[moves]
    moved = np.zeros((n_times, states, states))
    np.add.at(moved, (*where, destination[moves]), weights[moves])
    at_risk = sets.sum_at_risk(stay[origin], weights)
    at_risk[at_risk == 0] = np.inf
    hazards = (moved - stay * moved.sum(axis=2, keepdims=True)) / at_risk[..., None]

    # Everyone is in state 0 before a stratum's first event time.
    transitions, is_first = stay + hazards, steps.previous_steps == 0
    opening = (transitions[:, 0] * is_first[:, None])[..., None]
    occupancy = np.vstack([stay[0], _propagate(transitions, opening, steps.bounds)[..., 0]])
    per_subject = occupancy[steps.previous_steps] / at_risk

    # A row with count w stands for w subjects, so it adds w times one subject's squared influence.
    exposure = weights if sample.counts is None else np.sqrt(weights)
    own = np.zeros(len(sample))
    own[moves] = exposure[moves] * per_subject[where]
    incidence = np.minimum(occupancy[:, state], 1 - _CERTAIN)
    cumhaz = np.where(incidence < 1 - _CERTAIN, -np.log1p(-incidence), EXHAUSTED + 1)
    jumps = cumhaz[1:] - cumhaz[steps.previous_steps]
    assert sample.units is not None
    return _TransitionErrors(
        estimate=replace(steps, jumps=jumps, events=moved[..., state].sum(axis=1)),
        sample=sample,
        units=sample.units,
        state=state,
        origin=origin,
        destination=destination,
        own=own,
        exposure=exposure,
        transitions=transitions,
        compensators=per_subject[..., None] * hazards,
    )


def incidences(
    sample: Outcomes, count: int, n_groups: int, resampling: Resampling
) -> Iterator[tuple[Baseline, StepVariance]]:
    """Of the curve 1 − F for each of `count` causes. All step at every event time."""
    assert sample.cause is not None
    histories = _Histories(sample)
    steps = Baseline.on(sample, np.zeros(len(risk_sets(sample).event_time_rows)), n_groups)
    previous = histories.latest_before(sample.event)
    during = np.where(previous < 0, 0, sample.cause[previous])
    after = np.where(sample.event, sample.cause, during)
    for cause in range(1, count + 1):
        # Pooling the other states in which nobody is followed keeps the matrices small.
        kept = np.union1d(during, [0, cause])
        numbers = np.full(count + 1, len(kept), np.int32)
        numbers[kept] = np.arange(len(kept))
        absorbed = histories.latest_before(sample.cause == cause) >= 0
        origin, destination = numbers[np.where(absorbed, cause, [during, after])]
        errors = _estimate(sample, steps, origin, destination, int(numbers[cause]))
        variance = GroupVariance(
            curves=partial(group_curves, errors.estimate),
            baseline=errors,
            jump_slopes=np.zeros((len(steps.times), 0)),
            risk_gradient=lambda rows: rows.columns(),
            resampling=resampling,
        )
        yield errors.estimate, variance
