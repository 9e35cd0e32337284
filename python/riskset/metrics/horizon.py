"""Scores of predicted survival at fixed times, for right-censored rows sorted by time.

By time t a row is a case (its event came at or before t; weight 1/G(its time−)), a control (known
to be event-free at t; weight 1/G(t−)) or lost (weight 0), as in R survival's `brier`. Standard
errors allow for the estimation of G.
"""

from dataclasses import replace

import numpy as np

from riskset import _core
from riskset.arrays import Flags, Floats, Sample
from riskset.metrics.concordance import harrell
from riskset.metrics.score import Score


class Horizons:
    """A sample's outcomes with their censoring weights, ready to score many predictions."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.weights = sample.case_weights
        self._shares = self.weights / self.weights.sum()
        self._censoring = _core.metrics.Censoring(sample.time, sample.event, self.weights)
        self._as_case = sample.event / self._censoring.before_each_row()

    def brier(self, time: float, survival: Floats) -> Score:
        cases, inverse = self._status(time)
        return self._mean(inverse * np.square(~cases - survival), cases, time)

    def integrated_brier(self, times: Floats, survival: Floats) -> Score:
        """The trapezoid mean over ascending `times` of the Brier scores of (n, times) survival."""
        share = trapezoid_weights(times) if len(times) > 1 else np.ones(1)
        share /= share.sum()
        # A row censored at t is still a control at t.
        time, event = self.sample.time, self.sample.event
        ended = np.where(event, times.searchsorted(time), times.searchsorted(time, "right"))
        as_case, as_control, by_time = _core.metrics.sum_squared_errors(
            survival, ended, self.weights, share, share * self._as_control(times)
        )
        as_case *= self._as_case
        extra = self._censoring.influence(self.weights * as_case, times, by_time)
        return self._average(as_case + as_control, extra)

    def risk(self, time: float) -> Score:
        """The share with an event by `time`. This is one minus the Kaplan-Meier estimate."""
        cases, inverse = self._status(time)
        return self._mean(inverse * cases, cases, time)

    def auc(self, time: float, survival: Floats) -> Score:
        """The chance that a case has lower predicted survival than a control; ties count half."""
        cases, inverse = self._status(time)
        pairs = replace(
            self.sample, time=np.zeros(len(cases)), event=cases, weights=self.weights * inverse
        )
        score = harrell(pairs, -survival, rounding=0.0)
        return self._with_censoring(score, cases, time)

    def slope(self, time: float, survival: Floats) -> Score:
        """Slope of the outcome on the prediction, both on the complementary log-log scale."""
        cases, inverse = self._status(time)
        weights = self.weights * inverse
        hazard = np.log(-np.log(survival.clip(1e-9, 1 - 1e-9)))
        powers = np.array([weights, weights * hazard, weights * hazard * hazard])
        coef = np.array([0.0, 1.0])
        for _ in range(50):
            rate = np.exp((coef[0] + coef[1] * hazard).clip(-30, 4))
            residual = np.where(cases, rate / np.expm1(rate), -rate)
            curvature = np.where(cases, residual * (rate + residual - 1), rate)
            a, b, c = (powers @ curvature).tolist()
            if not a * c - b * b > 1e-12 * a * c:
                break
            covariance = np.array([[c, -b], [-b, a]]) / (a * c - b * b)
            change = covariance @ (powers[:2] @ residual)
            coef += change / max(1.0, *abs(change))
            if max(abs(change)) < 1e-9:
                score = Score(float(coef[1]), (covariance[1] @ powers[:2]) * residual)
                return self._with_censoring(score, cases, time)
        return Score.undefined(len(survival))

    def _as_control(self, times: Floats) -> Floats:
        staying = self._censoring.before(times)
        return 1 / np.where(staying > 0, staying, np.inf)

    def _status(self, time: float) -> tuple[Flags, Floats]:
        """Who is a case, and each row's censoring weight."""
        at, after = (self.sample.time.searchsorted(time, side) for side in ("left", "right"))
        cases, inverse = self.sample.event.copy(), self._as_case.copy()
        cases[after:] = False
        inverse[at:][~cases[at:]] = self._as_control(np.array([time]))[0]
        return cases, inverse

    def _through_censoring(self, terms: Floats, cases: Flags, time: float) -> Floats:
        """What estimating G adds to each row's influence on the sum of the weighted `terms`."""
        own = terms * cases
        return self._censoring.influence(own, np.array([time]), np.array([terms.sum() - own.sum()]))

    def _mean(self, terms: Floats, cases: Flags, time: float) -> Score:
        return self._average(terms, self._through_censoring(self.weights * terms, cases, time))

    def _average(self, terms: Floats, through_censoring: Floats) -> Score:
        mean = float(self._shares @ terms)
        return Score(mean, self._shares * (terms - mean + through_censoring))

    def _with_censoring(self, score: Score, cases: Flags, time: float) -> Score:
        extra = self.weights * self._through_censoring(score.influence, cases, time)
        return Score(score.estimate, score.influence + extra)


def trapezoid_weights(points: Floats) -> Floats:
    """Of the values at `points`, in the area under the line through them."""
    padded = np.concatenate([points[:1], points, points[-1:]])
    return (padded[2:] - padded[:-2]) / 2
