"""Scores of predicted survival at fixed times, for right-censored rows sorted by time.

By time t a row is a case (its event came at or before t; weight 1/G(its time−)), a control (known
to be event-free at t; weight 1/G(t−)) or lost (weight 0), as in R survival's `brier`. Standard
errors allow for the estimation of G.
"""

from dataclasses import replace

import numpy as np

from riskset import _core
from riskset.arrays import Flags, Floats, Indices, Sample
from riskset.metrics.censoring import Censoring
from riskset.metrics.concordance import harrell
from riskset.metrics.score import Score


class Horizons:
    """A sample's outcomes with their censoring weights, ready to score many predictions."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.weights = sample.case_weights
        self.censoring = Censoring.of(sample.time, sample.event, self.weights)
        # A row censored at t is still a control at t.
        self._ends = np.where(sample.event, sample.time, np.nextafter(sample.time, np.inf))
        self._as_case = sample.event / self.censoring.before_each_row

    def brier(self, time: float, survival: Floats) -> Score:
        cases, inverse, step = self._status(time)
        return self._mean(inverse * np.square(~cases - survival), step)

    def integrated_brier(self, times: Floats, survival: Floats) -> Score:
        """The trapezoid mean over ascending `times` of the Brier scores of (n, times) survival."""
        widths = np.diff(times)
        share = np.r_[widths, 0] + np.r_[0, widths] if len(times) > 1 else np.ones(1)
        share /= share.sum()
        steps = self.censoring.steps(times)
        as_case, as_control, by_time = _core.metrics.sum_squared_errors(
            survival,
            np.searchsorted(times, self._ends),
            self.weights,
            share,
            share * _inverse(self.censoring.curve[steps]),
        )
        as_case *= self._as_case
        reliance = self.censoring.reliance(self.censoring.place, self.weights * as_case)
        reliance += self.censoring.reliance(steps, by_time)
        return self._average(as_case + as_control, reliance)

    def risk(self, time: float) -> Score:
        """The share with an event by `time`. This is one minus the Kaplan-Meier estimate."""
        cases, inverse, step = self._status(time)
        return self._mean(inverse * cases, step)

    def auc(self, time: float, survival: Floats) -> Score:
        """The chance that a case has lower predicted survival than a control; ties count half."""
        cases, inverse, step = self._status(time)
        pairs = replace(
            self.sample,
            time=np.zeros(len(survival)),
            event=cases,
            weights=self.weights * inverse,
        )
        score = harrell(pairs, -survival, rounding=0.0)
        return self._with_censoring(score, step)

    def slope(self, time: float, survival: Floats) -> Score:
        """Slope of the outcome on the prediction, both on the complementary log-log scale."""
        cases, inverse, step = self._status(time)
        weights = self.weights * inverse
        hazard = np.log(-np.log(np.clip(survival, 1e-9, 1 - 1e-9)))
        x = np.c_[np.ones(len(hazard)), hazard]
        coef = np.array([0.0, 1.0])
        for _ in range(50):
            rate = np.exp(np.clip(x @ coef, -30, 4))
            odds_term = rate / np.expm1(rate)
            residual = np.where(cases, odds_term, -rate)
            curvature = np.where(cases, odds_term * (rate + odds_term - 1), rate)
            information = x.T @ (x * (weights * curvature)[:, None])
            if not np.linalg.det(information) > 1e-12 * information.diagonal().prod():
                break
            influence = (x * (weights * residual)[:, None]) @ np.linalg.inv(information)
            change = influence.sum(axis=0)
            coef += change / max(1.0, np.abs(change).max())
            if np.abs(change).max() < 1e-9:
                return self._with_censoring(Score(float(coef[1]), influence[:, 1]), step)
        return Score.undefined(len(survival))

    def _status(self, time: float) -> tuple[Flags, Floats, Indices]:
        """Who is a case, each row's censoring weight, and the step of G that it inverts."""
        ended = self._ends <= time
        step = np.where(ended, self.censoring.place, self.censoring.steps(time))
        cases = ended & self.sample.event
        return cases, (cases | ~ended) * _inverse(self.censoring.curve[step]), step

    def _mean(self, terms: Floats, step: Indices) -> Score:
        return self._average(terms, self.censoring.reliance(step, self.weights * terms))

    def _average(self, terms: Floats, reliance: Floats) -> Score:
        share = self.weights / self.weights.sum()
        mean = float(share @ terms)
        return Score(mean, share * (terms - mean + self.censoring.influence(reliance)))

    def _with_censoring(self, score: Score, step: Indices) -> Score:
        reliance = self.censoring.reliance(step, score.influence)
        extra = self.weights * self.censoring.influence(reliance)
        return Score(score.estimate, score.influence + extra)


def _inverse(values: Floats) -> Floats:
    inverse: Floats = np.divide(1.0, values, out=np.zeros_like(values), where=values > 0)
    return inverse
