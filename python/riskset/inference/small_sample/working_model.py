"""The proportional hazards model that says how many events and units inform a contrast."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from riskset._core import cox
from riskset.inference.baseline import risk_sets
from riskset.inference.quadratic import generalised_inverse
from riskset.inference.small_sample.events import EventCounts
from riskset.inference.small_sample.leverage import Shortfall, UnitLeverage
from riskset.support.arrays import (
    Covariates,
    Floats,
    Indices,
    Outcomes,
    Sample,
    blocks,
    sum_by,
)

# No estimate needs a correction if each event holds less than this share of its variance.
_AMPLE_SHARE = 1 / 12
# A smaller share of a variance moves no limit visibly, and is not worth a pass over a large sample.
_NEGLIGIBLE_OVERFITTING = 1e-3


@dataclass(frozen=True, eq=False, kw_only=True)
class WorkingModel:
    """A Cox fit's own model; for any other fit, the nearest Cox model.

    It supplies no estimate that users see. It says only how much each event and each unit would
    influence a contrast, which is a linear combination of the k coefficients of `columns`. F
    contrasts are given as an (F, k) matrix of multipliers.
    """

    sample: Outcomes
    covariates: Covariates
    columns: Indices
    """The columns of the design that have a finite coefficient."""
    coef: Floats
    """The coefficients of all the design's columns, and not only of `columns`."""
    ties: cox.Ties = cox.Ties.efron
    known_covariance: Floats | None = None
    """The inverse information, where the fit has it already."""
    largest_x: Floats | None = None
    """The largest absolute value in each column, where the fit has it already."""
    counts_overfitting: bool = True
    """False for a model whose own variance allows for the number of its coefficients."""

    @classmethod
    def fitted(cls, sample: Sample) -> Self:
        """Cox's model with all of the sample's covariates."""
        x = sample.columns()
        fit = cox.maximise(risk_sets(sample), cls.ties, x, sample.offset, sample.weights)
        return cls(
            sample=sample, covariates=sample, columns=np.flatnonzero(fit.status == 0), coef=fit.coef
        )

    @classmethod
    def without_covariates(cls, sample: Outcomes) -> Self:
        rows = Covariates(strata=sample.stratum_codes)
        return cls(sample=sample, covariates=rows, columns=np.arange(0), coef=np.zeros(0))

    @cached_property
    def x(self) -> Floats:
        return self.covariates.columns(self.columns)

    @cached_property
    def log_risk(self) -> Floats:
        return self.covariates.linear_predictor(self.coef)

    @cached_property
    def likelihood(self) -> cox.Likelihood:
        return cox.Likelihood(risk_sets(self.sample), self.ties, self.log_risk, self.sample.weights)

    @cached_property
    def covariance(self) -> Floats:
        if self.known_covariance is not None:
            return self.known_covariance
        if not len(self.columns):
            return np.empty((0, 0))
        return generalised_inverse(self.likelihood.information(self.x))

    @cached_property
    def event_copies(self) -> Floats:
        """For each row that ends in an event, how many identical events it stands for."""
        sample = self.sample
        events = np.count_nonzero(sample.event)
        return np.ones(events) if sample.counts is None else sample.counts[sample.event]

    @cached_property
    def event_weights(self) -> Floats:
        """The sampling weight of each event, which is 1 if the weights are counts."""
        return self.sample.case_weights[self.sample.event] / self.event_copies

    @cached_property
    def typical_weight(self) -> float:
        """The sampling weight of a typical event: Σw² / Σw over the events."""
        if self.sample.weight_type == "counts" or not len(weights := self.event_weights):
            return 1.0
        return float(weights @ weights / weights.sum())

    def event_scores(self, z: Floats) -> Floats:
        """Each event's part in the score of each column of z: its weighted Schoenfeld residual."""
        time_numbers = risk_sets(self.sample).last[self.sample.event] - 1
        means = self.likelihood.event_means(np.ascontiguousarray(z))[time_numbers]
        return np.asarray((z[self.sample.event] - means) * self.event_weights[:, None])

    @cached_property
    def expected(self) -> Floats:
        """Each row's weighted expected events, which are those observed less its residual."""
        observed = self.sample.case_weights * self.sample.event
        return np.maximum(observed - self.likelihood.gradient(), 0)

    @cached_property
    def n_units(self) -> int:
        units = self.sample.cluster
        return len(self.sample) if units is None else int(units.max()) + 1

    def fitted_scores(self, z: Floats, score: Floats) -> Floats:
        """Each unit's expected part in the `score` of z's columns, if that shows a real effect.

        The effect is taken to be one Newton step from 0. Taking these parts from the units' own
        keeps a real effect from inflating the score test's robust variance.
        """
        strata, expected = self.sample.stratum_codes, self.expected[:, None]
        centred = z - (sum_by(strata, z * expected) / (sum_by(strata, expected) + 1e-300))[strata]
        step = generalised_inverse(centred.T @ (centred * expected)) @ score
        return self.sample.by_unit(centred * expected * (centred @ step)[:, None])

    def least_dispersion(self, z: Floats) -> Floats:
        """For each column of z, a low estimate of its score's variance over its information.

        With sampling weights that ratio is the rows' mean weight, each row counting by its part in
        the information. Weights are capped here at a typical event's, as a censored row's weight
        may be large just because it was censored (a case-cohort study).
        """
        if self.sample.weights is None or self.sample.counts is not None:
            return np.ones(z.shape[1])
        squares = np.square(z - self.expected @ z / self.expected.sum()) + 1e-200
        weights = np.minimum(self.sample.weights, self.typical_weight)
        return np.asarray((self.expected * weights) @ squares / (self.expected @ squares))

    @cached_property
    def overfitting(self) -> float:
        return self.overfitting_by(len(self.columns) * self.counts_overfitting)

    def overfitting_by(self, k: int) -> float:
        """The factor by which fitting k coefficients together adds to the variance of each one.

        It is 1 plus the subjects' mean leverage on them, (k − 1)·ΣΛ² / (ΣΛ)², where Λ is a
        subject's cumulative hazard at exit. ΣΛ² is twice the sum of Λ over the events.
        """
        is_unweighted, n_events = self.sample.weights is None, np.count_nonzero(self.sample.event)
        if k < 2 or (is_unweighted and 2 * (k - 1) < _NEGLIGIBLE_OVERFITTING * n_events):
            return 1.0
        sample, sets = self.sample, risk_sets(self.sample)
        events = sets.sum_of_events(sample.weights)
        at_risk = sets.weight_at_risk(sample.weights)
        bounds = sets.event_time_rows.searchsorted(sample.stratum_bounds()).astype(np.int32)
        cumhaz = cox.accumulate_steps((events / at_risk)[:, None], bounds)[1:, 0]
        mean = min(float(events @ cumhaz / events.sum()), 1)
        count = events.sum() / self.typical_weight
        return 1 + 2 * (k - 1) * mean / float(count)

    @cached_property
    def _largest_x(self) -> Floats:
        return np.abs(self.x).max(axis=0) if self.largest_x is None else self.largest_x

    def largest_score(self, directions: Floats) -> Floats:
        """A quick bound on any event's part in the score of x·direction, without weights."""
        return np.asarray(2 * np.abs(directions) @ self._largest_x)

    @cached_property
    def _longest_row(self) -> float:
        """The greatest length of a row of x, with each column scaled to at most 1."""
        scale = 1 / (self._largest_x**2 + 1e-300)
        return float(np.sqrt(np.einsum("ik,ik,k->i", self.x, self.x, scale).max()))

    def _has_large_score(self, directions: Floats, variance: Floats) -> Indices:
        """The directions in which one event might hold more than an ample share of `variance`."""
        found = np.flatnonzero(self.largest_score(directions) ** 2 > _AMPLE_SHARE * variance)
        if not len(found):
            return found
        # With many columns the Cauchy-Schwarz bound is tighter, for all parts but the largest.
        parts = np.sort(np.abs(directions[found]) * self._largest_x, axis=1)
        bound = 2 * (parts[:, -1] + np.linalg.norm(parts[:, :-1], axis=1) * self._longest_row)
        return np.extract(bound**2 > _AMPLE_SHARE * variance[found], found)

    def events_behind(self, contrasts: Floats, is_sandwich: bool) -> tuple[EventCounts, Floats]:
        """Each contrast's `EventCounts`, and the variance that independent rows would give it.

        A sandwich can fall far below that variance by chance, as when a few carriers' residuals
        all happen to be small.
        """
        directions = contrasts @ self.covariance
        variance = np.einsum("fk,fk->f", directions, contrasts)
        moments, examined = np.zeros((3, len(contrasts))), np.arange(len(contrasts))
        if not is_sandwich:
            examined = self._has_large_score(directions, variance)
        for block in blocks(len(examined), len(self.sample)):
            chosen = examined[block]
            # In standard errors, so that the fourth powers stay within range on any scale.
            z = self.x @ (directions[chosen] / np.sqrt(variance[chosen, None] + 1e-300)).T
            scores = self.event_scores(z)
            squares = scores * scores
            moments[:, chosen] = [
                self.event_copies @ m for m in (squares, squares * scores, squares**2)
            ]
            if is_sandwich:
                variance[chosen] *= np.maximum(moments[0, chosen], self.least_dispersion(z))
        return EventCounts.matching(*moments), variance

    @cached_property
    def _leverage(self) -> UnitLeverage:
        # Observed and expected events estimate the same thing, and their mean does so best.
        residuals = self.likelihood.gradient()
        return UnitLeverage.of(self.sample, self.x, self.expected + residuals / 2, residuals)

    def shortfall(self, contrasts: Floats, is_sandwich: bool, levels: Any = None) -> Shortfall:
        """How far each contrast's variance falls short, as `UnitLeverage.shortfall` says.

        Only a sandwich or a resampled variance does, so a model-based one gets no correction.
        """
        if not is_sandwich:
            return Shortfall.none(len(contrasts))
        return self._leverage.shortfall(contrasts, levels)
