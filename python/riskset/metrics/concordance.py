"""Concordance indices: the share of comparable pairs that a prediction puts in the right order.

An event is comparable with each row of its stratum that is then at risk and does not have its own
event at that time. A pair tied on the prediction counts half. These are R survival's conventions.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from riskset import _core
from riskset.arrays import Floats, Sample
from riskset.metrics.score import Score

# A matrix product may round equal rows differently by this much, and those are still ties.
ROUNDING = 1e-14


@dataclass(frozen=True)
class Concordance:
    """A concordance index and its infinitesimal-jackknife standard error."""

    estimate: float
    se: float

    def __str__(self) -> str:
        return f"{self.estimate:.3f} (se = {self.se:.3f})"


def concordance(sample: Sample, risk: Floats) -> Concordance:
    """Harrell's index as R's `concordance` gives it for a Cox fit; NaN if no pair is comparable.

    `risk` is in the sample's order, and higher for those expected to fail sooner.
    """
    score = harrell(sample, risk)
    return Concordance(score.estimate, score.se(sample.cluster))


def harrell(sample: Sample, risk: Floats, rounding: float = ROUNDING) -> Score:
    return _rank_score(sample, risk, np.ones(len(sample)), rounding)


def uno(sample: Sample, risk: Floats, until: float = np.inf) -> Score:
    """Events up to `until`, weighted by 1/G(t−)² within strata. For right-censored rows."""
    weights, staying = sample.case_weights, np.empty(len(sample))
    changes = [] if sample.strata is None else (np.flatnonzero(np.diff(sample.strata)) + 1).tolist()
    for begin, end in pairwise([0, *changes, len(sample)]):
        rows = slice(begin, end)
        censoring = _core.metrics.Censoring(sample.time[rows], sample.event[rows], weights[rows])
        staying[rows] = censoring.before_each_row()
    return _rank_score(sample, risk, (sample.time <= until) / (staying * staying))


def antolini(sample: Sample, blocks: Iterable[tuple[Floats, Floats]]) -> Score:
    """Each pair is judged by the two survival curves at the earlier row's event time.

    For right-censored rows in one stratum. Each block holds K + 1 ascending times and the (n, K)
    survival probabilities that hold from each of those times until the next.
    """
    weights, ones = sample.case_weights, np.ones(len(sample))
    counts = np.zeros((2, len(sample)))
    for edges, survival in blocks:
        bounds = np.searchsorted(sample.time, edges)
        counts += _core.metrics.count_curve_pairs(
            sample.time, sample.event, weights, ones, survival, bounds
        )
    return _from_counts(counts, weights)


def ordered_antolini(sample: Sample, risk: Floats, since: float) -> Score:
    """The same for curves that keep the order of `risk`, and are all 1 before the time `since`."""
    is_early = (sample.time < since).astype(np.float64)
    counts = _pair_counts(sample, risk, 1 - is_early)
    counts += _pair_counts(sample, 0 * risk, is_early)
    return _from_counts(counts, sample.case_weights)


def _rank_score(
    sample: Sample, risk: Floats, time_weights: Floats, rounding: float = ROUNDING
) -> Score:
    if not len(risk) or np.isnan(risk).any():
        return Score.undefined(len(sample))
    return _from_counts(_pair_counts(sample, risk, time_weights, rounding), sample.case_weights)


def _pair_counts(
    sample: Sample, risk: Floats, time_weights: Floats, rounding: float = ROUNDING
) -> Floats:
    return _core.metrics.count_pairs(
        sample.time,
        sample.event,
        sample.case_weights,
        time_weights,
        sample.start,
        sample.strata,
        risk,
        rounding,
    )


def _from_counts(counts: Floats, weights: Floats) -> Score:
    counts *= weights
    twice_pairs, twice_excess = counts.sum(axis=1)
    if twice_pairs <= 1e-12 * weights.min() ** 2:  # none, but for rounding
        return Score.undefined(len(weights))
    somers = twice_excess / twice_pairs
    return Score(float((1 + somers) / 2), (counts[1] - somers * counts[0]) / twice_pairs)
