"""One model's scores on held-out rows, and their variance over the data and the training.

With e_k the score of fold k, the variance of the folds' mean has two parts. The first takes each
fold's model as given, and is the sum of the rows' squared influences. The second holds the
covariances: fold l helps to train the model that fold k scores, and the reverse. To second order,
Cov(e_k, e_l) = E[Δ_l e_k · Δ_k e_l], where Δ_l is the change due to training on fold l. By Cauchy
and Schwarz their sum is at most the variance of each row's influence over training sets, summed
over the rows. The folds' models are a grouped jackknife of the training set, so their spread gives
that variance. It doubles the variance for a model of pure noise, and fades for a stable model.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from riskset.errors import RisksetError
from riskset.metrics.censoring import Censoring
from riskset.metrics.concordance import pooled, uno
from riskset.metrics.horizon import Horizons
from riskset.metrics.predictions import SCORES, Predictions
from riskset.metrics.score import Score, Uncertainty, Units
from riskset.models.fit import Fit
from riskset.support.arrays import Flags, Floats, Indices, Outcomes, renumbered

# A fold with fewer events cannot estimate its own error or its own censoring weights.
_FEWEST_EVENTS = 10
# Every fold's model is compared on up to this many units with an event, and as many without.
_MOST_COMPARED = 1000


@dataclass(frozen=True, eq=False)
class Candidate:
    """One of the models that are compared, ready to be fitted to any of the rows."""

    fitter: Callable[..., Any]
    formula: str
    data: pd.DataFrame
    """The common rows, in input order."""
    options: dict[str, Any]
    """The fitter's arguments about rows. Any array among them has a value for each row."""

    def fit(self, rows: Indices) -> Fit:
        options = {k: v[rows] if isinstance(v, np.ndarray) else v for k, v in self.options.items()}
        fit = self.fitter(self.formula, self.data.take(rows), **options)
        if not isinstance(fit, Fit):
            raise RisksetError("Each fitter must return a regression fit, as rs.coxph does.")
        return fit


class FoldResult(NamedTuple):
    """What one fold's model gives on the `rows` that were held out from it."""

    rows: Indices
    survival: Floats
    concordances: dict[str, Score]
    influences: Floats
    """(score, compared row): the influence of each row on each score of this fold's model."""


class Validated(NamedTuple):
    """A cross-validated score, with what its variance over training sets needs."""

    score: Score
    deviations: Floats
    """(fold, compared row): influences less their mean over the K folds, times √((K − 1) / K)."""

    def less(self, other: Self) -> "Validated":
        """The difference between two models' scores, paired by row and by fold."""
        estimate = self.score.estimate - other.score.estimate
        influence = self.score.influence - other.score.influence
        score = replace(self.score, estimate=estimate, influence=influence)
        return Validated(score, self.deviations - other.deviations)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The outcomes that every model is scored on."""

    censoring: Censoring
    times: Floats
    compared: Indices
    """The rows on which the folds' models are compared."""
    strides: Floats
    """How many rows each of those stands for."""

    @classmethod
    def of(cls, censoring: Censoring, times: Floats) -> Self:
        sample = censoring.sample
        units = np.arange(len(sample)) if sample.units is None else sample.units
        has_event = np.bincount(units, sample.event) > 0
        strides = np.zeros(len(has_event))
        for members in (np.flatnonzero(has_event), np.flatnonzero(~has_event)):
            stride = len(members) // _MOST_COMPARED + 1
            strides[members[::stride]] = stride
        compared = np.flatnonzero(strides[units])
        return cls(censoring, times, compared, strides[units[compared]])

    @property
    def sample(self) -> Outcomes:
        return self.censoring.sample

    def has_few_events(self, split: Indices) -> bool:
        """Whether some fold has too few independent units with an event to be scored alone."""
        sample, folds = self.sample, renumbered(split)
        events = np.flatnonzero(sample.event)
        if sample.units is not None:
            events = events[np.unique(sample.units[events], return_index=True)[1]]
        counts = None if sample.counts is None else sample.counts[events]
        return bool(np.bincount(folds[events], counts, folds.max() + 1).min() < _FEWEST_EVENTS)

    def score_fold(self, task: tuple[Candidate, Flags, bool]) -> FoldResult:
        """Fits the candidate without the flagged rows, and scores it on them.

        A fold with few events borrows the censoring weights of the whole sample.
        """
        candidate, is_held_out, has_few_events = task
        sample, times, rows = self.sample, self.times, np.flatnonzero(is_held_out)
        fit = candidate.fit(np.flatnonzero(~sample.in_input_order(is_held_out)))
        is_needed = is_held_out.copy()
        is_needed[self.compared] = True
        needed = np.flatnonzero(is_needed)
        covariates = fit.design.covariates(candidate.data.take(sample.positions[needed])).covariates

        def predict(rows: Indices, strides: Floats | float) -> Predictions:
            part = sample.take(rows)
            curves = fit._default_curves(covariates.take(needed.searchsorted(rows)))
            return Predictions.of(curves, replace(part, weights=part.case_weights * strides), times)

        own, common = predict(rows, 1.0), predict(self.compared, self.strides)
        scores = {"harrell": own.harrell, "antolini": own.antolini()}
        scores["uno"], survival = Score.undefined(len(rows)), np.full((len(rows), 1), np.nan)
        if sample.start is None:
            shared = (
                (self.censoring, rows)
                if has_few_events or self.censoring.groups is not None
                else ()
            )
            scores["uno"], survival = uno(own.sample, own.risk, times[-1], *shared), own.survival
        marginal = Censoring(common.sample)
        influences = [common.score(name, lambda: marginal).influence for name in SCORES]
        return FoldResult(rows, survival, scores, np.nan_to_num(influences))

    def _brier(self, split: Indices, survival: Floats) -> Score:
        sample, groups = self.sample, self.censoring.groups
        if sample.start is not None or self.times[-1] > self.censoring.horizon:
            return Score.undefined(len(sample))
        if groups is None and not self.has_few_events(split):
            # This is the mean of the folds' own scores, each with its own censoring weights.
            groups, weights = renumbered(split), sample.case_weights
            sample = replace(sample, weights=weights / np.bincount(groups, weights)[groups])
        return Horizons(sample, Censoring(sample, groups)).integrated_brier(self.times, survival)

    def combine(
        self, splits: Indices, results: list[list[FoldResult]]
    ) -> tuple[dict[str, Validated], Floats]:
        """A model's scores and its out-of-fold survival, both as means over the splits."""
        n, scores = len(self.sample), []
        survival, mean_survival = np.zeros((2, n, len(self.times)))
        for split, folds in zip(splits, results, strict=True):
            for fold in folds:
                survival[fold.rows] = fold.survival
            mean_survival += survival
            equally = not self.has_few_events(split)
            own = {
                name: pooled([(fold.rows, fold.concordances[name]) for fold in folds], n, equally)
                for name in folds[0].concordances
            }
            if self.times[-1] > self.censoring.horizon:
                own["uno"] = Score.undefined(n)
            scores.append(own | {"integrated_brier": self._brier(split, survival)})
        deviations = np.array([fold.influences for folds in results for fold in folds])
        deviations -= deviations.mean(axis=0)
        deviations *= np.sqrt((len(results[0]) - 1) / len(deviations))
        mean_survival /= len(splits)
        return {
            name: Validated(_mean([own[name] for own in scores]), deviations[:, k])
            for k, name in enumerate(SCORES)
        }, mean_survival

    def uncertainty(self, validated: Validated) -> Uncertainty:
        """That of a score, with the variance over training sets added to the rows' own."""
        units, rows = Units.of(self.sample), self.compared
        codes = None if units.codes is None else renumbered(units.codes[rows])
        compared = Units(codes, self.strides * (1 if units.counts is None else units.counts[rows]))
        return units.uncertainty(validated.score, sum(map(compared.variance, validated.deviations)))


def _mean(scores: list[Score]) -> Score:
    """The mean of a score over those splits in which it is defined."""
    scores = [score for score in scores if score.total] or scores
    influence, share = np.mean([[score.influence, score.share] for score in scores], axis=0)
    return Score(float(np.mean([score.estimate for score in scores])), influence, share)
