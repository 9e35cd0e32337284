"""Concordance indices: the share of comparable pairs that a prediction puts in the right order.

An event is comparable with each row of its stratum that is then at risk and does not have its own
event at that time. A pair tied on the prediction counts half. These are R survival's conventions.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from riskset import _core
from riskset.metrics.censoring import Censoring
from riskset.metrics.score import Score, Units
from riskset.support.arrays import Flags, Floats, Indices, Outcomes, renumbered
from riskset.support.public import Documented
from riskset.support.tolerances import ROUNDING

# A matrix product may round equal rows differently by this much, and those are still ties.
_TIED_RISK = 1e-14


@dataclass(frozen=True)
class Concordance(Documented):
    """Harrell's concordance of a fit with its own rows.

    Attributes
    ----------
    estimate : float
        The share of comparable pairs in which the higher risk failed first. Ties count half.
    se : float
        Its standard error, by the infinitesimal jackknife.
    """

    estimate: float
    se: float

    def __str__(self) -> str:
        return f"{self.estimate:.3f} (se = {self.se:.3f})"


def concordance(sample: Outcomes, risk: Floats) -> Concordance:
    """Harrell's index as R's `concordance` gives it for a Cox fit; NaN if no pair is comparable.

    `risk` is in the sample's order, and higher for those expected to fail sooner.
    """
    score = harrell(sample, risk)
    return Concordance(score.estimate, Units(sample.cluster).se(score))


def harrell(sample: Outcomes, risk: Floats, rounding: float = _TIED_RISK) -> Score:
    """Every comparable pair counts alike. Risks within `rounding` of each other are tied."""
    if not len(risk) or np.isnan(risk).any():
        return Score.undefined(len(sample))
    return _from_counts(_pair_counts(sample, risk, np.ones(len(sample)), rounding), sample, risk)


def uno(
    sample: Outcomes,
    risk: Floats,
    until: float = np.inf,
    censoring: Censoring | None = None,
    rows: Indices | slice = slice(None),
) -> Score:
    """Events up to `until`, with each pair weighted by 1/G(t−) of both its members.

    For right-censored rows, which are those `rows` of the sample behind `censoring`. By default G
    is the Kaplan-Meier curve of each stratum.
    """
    if not len(risk) or np.isnan(risk).any():
        return Score.undefined(len(sample))
    if censoring is None:
        censoring = Censoring(sample, None if sample.strata is None else renumbered(sample.strata))
    staying = censoring.before_each_row[rows]
    as_event = (sample.time <= until) / staying
    if censoring.groups is None or sample.strata is not None:
        return _from_counts(_pair_counts(sample, risk, as_event / staying), sample, risk)
    counts = np.zeros((2, len(sample)))
    for group, (_, curve) in enumerate(censoring.curves):
        # All events meet this group's survivors. The other groups' events enter just before their
        # own times, so that they are nobody's survivors.
        is_member = censoring.groups[rows] == group
        chosen = np.flatnonzero(is_member | sample.event)
        part = sample.take(chosen)
        start = np.where(is_member[chosen], -np.inf, np.nextafter(part.time, -np.inf))
        staying = curve.before(part.time)
        time_weights = as_event[chosen] / np.where(staying > 0, staying, np.inf)
        counts[:, chosen] += _pair_counts(replace(part, start=start), risk[chosen], time_weights)
    return _from_counts(counts, sample, risk)


def antolini(
    sample: Outcomes, blocks: Iterable[tuple[Floats, Floats]], risk: Floats | None = None
) -> Score:
    """Each pair is judged by the two survival curves at the earlier row's event time.

    For right-censored rows in one stratum. Each block holds K + 1 ascending times and the (n, K)
    survival probabilities that judge the events from each of those times until the next. `risk`
    is equal for rows whose curves are equal.
    """
    weights, ones = sample.case_weights, np.ones(len(sample))
    counts = np.zeros((2, len(sample)))
    for edges, survival in blocks:
        bounds = np.searchsorted(sample.time, edges)
        counts += _core.metrics.count_curve_pairs(
            sample.time, sample.event, weights, ones, survival, bounds
        )
    return _from_counts(counts, sample, risk)


def ordered_antolini(sample: Outcomes, risk: Floats, is_early: Flags) -> Score:
    """Antolini's index for curves that never cross, and so keep the order of `risk`.

    At the events flagged `is_early` every curve is still 1, so all their pairs are tied.
    """
    counts = _pair_counts(sample, risk, (~is_early).astype(float))
    counts += _pair_counts(sample, np.zeros(len(risk)), is_early.astype(float))
    return _from_counts(counts, sample, risk)


def pooled(parts: Iterable[tuple[Indices, Score]], n: int, equally: bool) -> Score:
    """The concordance of all the pairs within some parts of n rows, or the parts' plain mean."""
    parts = [(rows, score) for rows, score in parts if score.total]
    if not parts:
        return Score.undefined(n)
    weights = np.array([1.0 if equally else score.total for _, score in parts])
    weights /= weights.sum()
    estimate = float(weights @ [score.estimate for _, score in parts])
    influence, share = np.zeros((2, n))
    for weight, (rows, score) in zip(weights, parts, strict=True):
        # A part's own influence is centred on its own estimate, which hides a lone event's.
        gap = 0.0 if equally else score.estimate - estimate
        influence[rows] = weight * (score.influence + gap * score.share)
        share[rows] = weight * score.share
    return Score(estimate, influence, share)


def _pair_counts(
    sample: Outcomes, risk: Floats, time_weights: Floats, rounding: float = _TIED_RISK
) -> Floats:
    """(2, n): the weight of each row's comparable pairs, and of its concordant less discordant.

    A pair is also weighted by the `time_weights` of the row that has the event.
    """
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


def _from_counts(counts: Floats, sample: Outcomes, risk: Floats | None) -> Score:
    """The index (1 + D) / 2, where Somers' D is (concordant − discordant) / comparable pairs."""
    weights = sample.case_weights
    counts *= weights
    twice_pairs, twice_excess = counts.sum(axis=1)
    if twice_pairs <= ROUNDING * weights.min() ** 2:  # none, but for rounding
        return Score.undefined(len(weights))
    somers = twice_excess / twice_pairs
    influence = (counts[1] - somers * counts[0]) / twice_pairs
    # One more event, even at the lowest or highest risk, would tie with the rows that share it.
    # That bounds what its pairs could average.
    low, high = (0, 0) if risk is None else (weights @ (risk == f(risk)) for f in (np.min, np.max))
    bounds = low / weights.sum() / 2, 1 - high / weights.sum() / 2
    share = counts[0] * (2 / twice_pairs)
    return Score(float((1 + somers) / 2), influence, share, twice_pairs / 2, bounds)
