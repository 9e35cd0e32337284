"""Scores of predicted survival at fixed times, for right-censored rows sorted by time.

By time t a row is a case (its event came at or before t; weight 1/G(its time−)), a control (known
to be event-free at t; weight 1/G(t−)) or lost (weight 0), as in R survival's `brier`. Standard
errors allow for the estimation of G.
"""

from dataclasses import replace

import numpy as np

from riskset import _core
from riskset.metrics.censoring import Censoring
from riskset.metrics.concordance import harrell
from riskset.metrics.score import Score
from riskset.support.arrays import Flags, Floats, Outcomes
from riskset.support.tolerances import CANCELLATION, ROUNDING

NEARLY_ZERO = 1e-9
"""Predicted survival within this of 0 or 1 is taken to be 0 or 1."""
_MOST_NEWTON_STEPS = 50


class Horizons:
    """A sample's outcomes with their censoring weights, ready to score many predictions."""

    def __init__(self, sample: Outcomes, censoring: Censoring | None = None) -> None:
        """By default G is one Kaplan-Meier curve for the whole sample."""
        self.sample = sample
        self.weights = sample.case_weights
        self._shares = self.weights / self.weights.sum()
        self._censoring = censoring or Censoring(sample)
        self._as_case = sample.event / self._censoring.before_each_row

    def brier(self, time: float, survival: Floats) -> Score:
        """The mean of (1 if event-free at `time`, else 0, less `survival`)², weighted by 1/G."""
        cases, inverse = self._status(time)
        terms = inverse * np.square(~cases - survival)
        extra = self._through_censoring(self.weights * terms, cases, time)
        return self._average(terms, extra, inverse)

    def integrated_brier(self, times: Floats, survival: Floats) -> Score:
        """The trapezoid mean over ascending `times` of the Brier scores of (n, times) survival."""
        share = trapezoid_weights(times) if len(times) > 1 else np.ones(1)
        share /= share.sum()
        # A row censored at t is still a control at t.
        time, event = self.sample.time, self.sample.event
        ended = np.where(event, times.searchsorted(time), times.searchsorted(time, "right"))
        terms, extra, inverse = np.empty((3, len(time)))
        for rows, curve in self._censoring.curves:
            weights, as_control = self.weights[rows], share * _inverse(curve.before(times))
            case_terms, control_terms, by_time = _core.metrics.sum_squared_errors(
                survival[rows], ended[rows], weights, share, as_control
            )
            case_terms *= self._as_case[rows]
            terms[rows] = case_terms + control_terms
            extra[rows] = curve.influence(weights * case_terms, times, by_time)
            inverse[rows] = np.append(0, as_control.cumsum())[ended[rows]]
        inverse += self._as_case * (1 - np.append(0, share.cumsum()))[ended]
        return self._average(terms, extra, inverse)

    def risk(self, time: float, among: Flags | None = None) -> Score:
        """The share with an event by `time`. With one G, this is one minus Kaplan-Meier's curve."""
        cases, inverse = self._status(time)
        share = self.weights * (inverse if among is None else inverse * among)
        if not share.any():
            return Score.undefined(len(share))
        share /= share.sum()
        risk = min(float(share @ cases), 1.0)
        return self._with_censoring(Score(risk, share * (cases - risk), share), cases, time)

    def auc(self, time: float, survival: Floats) -> Score:
        """The chance that a case has lower predicted survival than a control; ties count half."""
        cases, inverse = self._status(time)
        pairs = replace(
            self.sample, time=np.zeros(len(cases)), event=cases, weights=self.weights * inverse
        )
        score = harrell(pairs, -survival, rounding=0.0)
        return self._with_censoring(score, cases, time)

    def slope(self, time: float, survival: Floats) -> Score:
        """The calibration slope b in P(case) = 1 − exp(−e^(a + b·log(−log survival))).

        It is the weighted maximum likelihood estimate, by Newton's method with steps of at most 1.
        """
        cases, inverse = self._status(time)
        weights = self.weights * inverse
        hazard = log_cumhaz(survival)
        powers = np.array([weights, weights * hazard, weights * hazard * hazard])
        coef = np.array([0.0, 1.0])
        for _ in range(_MOST_NEWTON_STEPS):
            # Beyond these bounds the chance of being a case is 0 or 1 in floating point.
            rate = np.exp((coef[0] + coef[1] * hazard).clip(-30, 4))
            residual = np.where(cases, rate / np.expm1(rate), -rate)
            curvature = np.where(cases, residual * (rate + residual - 1), rate)
            a, b, c = (powers @ curvature).tolist()
            if not a * c - b * b > ROUNDING * a * c:
                break
            covariance = np.array([[c, -b], [-b, a]]) / (a * c - b * b)
            change = covariance @ (powers[:2] @ residual)
            coef += change / max(1.0, *abs(change))
            if max(abs(change)) < CANCELLATION:
                influence = (covariance[1] @ powers[:2]) * residual
                score = Score(float(coef[1]), influence, self._shares)
                return self._with_censoring(score, cases, time)
        return Score.undefined(len(survival))

    def _status(self, time: float) -> tuple[Flags, Floats]:
        """Who is a case, and each row's censoring weight."""
        cases = self.sample.event & (self.sample.time <= time)
        inverse = np.empty(len(cases))
        for rows, curve in self._censoring.curves:
            inverse[rows] = _inverse(curve.before(np.array([time])))[0]
        inverse[: self.sample.time.searchsorted(time)] = 0
        np.copyto(inverse, self._as_case, where=cases)
        return cases, inverse

    def _through_censoring(self, terms: Floats, cases: Flags, time: float) -> Floats:
        """What estimating G adds to each row's influence on the sum of the weighted `terms`."""
        own, extra = terms * cases, np.empty(len(terms))
        for rows, curve in self._censoring.curves:
            controls = terms[rows].sum() - own[rows].sum()
            extra[rows] = curve.influence(own[rows], np.array([time]), np.array([controls]))
        return extra

    def _average(self, terms: Floats, through_censoring: Floats, inverse: Floats) -> Score:
        """The weighted mean of `terms`, which already hold the censoring weights `inverse`."""
        mean = float(self._shares @ terms)
        influence = self._shares * (terms - mean + through_censoring)
        return Score(mean, influence, self._shares * inverse)

    def _with_censoring(self, score: Score, cases: Flags, time: float) -> Score:
        """`score`, whose influences took G as known, with the part from estimating G added."""
        extra = self.weights * self._through_censoring(score.influence, cases, time)
        return replace(score, influence=score.influence + extra)


def log_cumhaz(survival: Floats) -> Floats:
    """log(−log survival), kept finite."""
    return np.asarray(np.log(-np.log(survival.clip(NEARLY_ZERO, 1 - NEARLY_ZERO))))


def _inverse(staying: Floats) -> Floats:
    """1/G, or 0 where G is 0, since nobody is then left to be weighted."""
    return 1 / np.where(staying > 0, staying, np.inf)


def trapezoid_weights(points: Floats) -> Floats:
    """The weight that the trapezoid rule gives to a function's value at each of the `points`."""
    padded = np.concatenate([points[:1], points, points[-1:]])
    return (padded[2:] - padded[:-2]) / 2
