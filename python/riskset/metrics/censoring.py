"""G(t | x), the chance of staying uncensored, whose inverse weights the rows that stay observed.

G is a Kaplan-Meier curve within each group of rows that are alike in their risk of censoring. One
group gives the usual marginal weights. Rows are right-censored and sorted by time.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from riskset._core import cox, metrics
from riskset.metrics.quantiles import quantile_groups
from riskset.metrics.score import Units
from riskset.support.arrays import Codes, Flags, Floats, Indices, Outcomes, Sample, renumbered
from riskset.support.tolerances import TINY

# A covariate counts as linked to censoring at this level, after Bonferroni's correction.
_LEVEL = 0.01
# The Cox model for censoring takes only this many, the most strongly linked, so that it is stable.
_MOST_COVARIATES = 10
# More groups would remove hardly any more bias, and Uno's concordance takes a pass for each.
_MOST_GROUPS = 20
# Once nobody comparable is followed for this share of the subjects, nothing is scored. It bounds
# the bias of a Brier score, and lets scoring go on past a group that has all but died out.
_MOST_UNREPRESENTED = 0.02


@dataclass(frozen=True, eq=False)
class Censoring:
    """The Kaplan-Meier curves of censoring in a sample."""

    sample: Outcomes
    groups: Codes | None = None
    """Each row's group, numbered from 0. None gives one curve for all rows."""

    @classmethod
    def given(cls, sample: Outcomes, x: Floats) -> Self:
        """Grouped by the linear predictor of a Cox model for censoring on the columns of `x`."""
        if not x.shape[1] or sample.event.all():
            return cls(sample)
        predictor = _cox_predictor(sample, ~sample.event, x)
        # With n^(1/3) groups, the bias left within them falls faster than the standard error.
        subjects = len(sample) if sample.counts is None else sample.counts.sum()
        count = int(np.clip(np.cbrt(subjects), 2, _MOST_GROUPS))
        values, groups = np.unique(predictor.round(10), return_inverse=True)
        if len(values) > 2 * count:
            groups = quantile_groups(values[groups], count, sample.counts)
        return cls(sample, renumbered(groups))

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the cached C++ curves, which cannot be pickled."""
        return {"sample": self.sample, "groups": self.groups}

    @cached_property
    def curves(self) -> list[tuple[Indices | slice, metrics.Censoring]]:
        """Each group's rows and its G."""
        time, event, weights = self.sample.time, self.sample.event, self.sample.case_weights
        members: list[Indices | slice] = [slice(None)]
        if self.groups is not None:
            members = [np.flatnonzero(self.groups == g) for g in range(self.groups.max() + 1)]
        return [(i, metrics.Censoring(time[i], event[i], weights[i])) for i in members]

    @cached_property
    def before_each_row(self) -> Floats:
        """G(t−) at each row's own time t, from the curve of its group."""
        staying = np.empty(len(self.sample))
        for rows, curve in self.curves:
            staying[rows] = curve.before_each_row()
        return staying

    @cached_property
    def horizon(self) -> float:
        """The last time at which the subjects still have someone comparable under follow-up."""
        if self.groups is None:
            return np.inf
        sample, weights = self.sample, self.sample.case_weights
        ends = np.array([sample.time[rows][-1] for rows, _ in self.curves])
        # The weighted events account for all of a group but its survivors at its last time.
        survivors = np.bincount(self.groups, weights * (1 - sample.event / self.before_each_row))
        order = np.argsort(ends)
        is_past = np.cumsum(survivors[order]) > _MOST_UNREPRESENTED * weights.sum()
        return float(ends[order][is_past].min(initial=np.inf))


def _cox_predictor(sample: Outcomes, outcome: Flags, x: Floats) -> Floats:
    x = np.ascontiguousarray(x - x.mean(axis=0))
    sets = cox.RiskSets(sample.time, outcome)
    return x @ cox.maximise(sets, cox.Ties.breslow, x, None, sample.weights).coef


class ScoreTests:
    """Robust score tests of whether covariates, each alone, predict the hazard of `outcome`.

    With r the martingale residuals of the Cox model on the columns `adjusted_for`, or on none, a
    centred column x has z = Σ r·x / √Σ (r·x)². The second sum runs over the independent units.
    """

    def __init__(
        self, sample: Outcomes, outcome: Flags, adjusted_for: Floats | None = None
    ) -> None:
        self._units, self._weights = Units.of(sample), sample.case_weights
        self._residuals = eta = np.zeros(len(sample))
        if outcome.any():
            if adjusted_for is not None:
                eta = _cox_predictor(sample, outcome, adjusted_for)
            sets = cox.RiskSets(sample.time, outcome)
            self._residuals = cox.Likelihood(sets, cox.Ties.breslow, eta, sample.weights).gradient()

    def z(self, x: Floats) -> Floats:
        """The size of each column's statistic."""
        units, residuals = self._units, self._residuals
        centred = x - self._weights @ x / self._weights.sum()
        # The residuals sum to 0, so what rounding leaves of a constant column has a score of 0.
        scores = np.abs(residuals @ centred)
        if units.codes is None:
            variances = residuals * units.totals(residuals) @ np.square(centred, out=centred)
        else:
            variances = np.array([units.variance(column * residuals) for column in centred.T])
        return np.asarray(scores / np.sqrt(np.maximum(variances, TINY)))

    def linked(self, x: Floats) -> Indices:
        """The columns of `x` that are significant, the strongest first."""
        return significant(self.z(x))


def significant(z: Floats) -> Indices:
    """The places of those statistics that pass Bonferroni's bound, the largest first."""
    strongest = np.argsort(-z)[:_MOST_COVARIATES]
    return strongest.compress(z[strongest] > -ndtri(_LEVEL / 2 / max(len(z), 1)))


def covariates_of(sample: Sample) -> Floats:
    """The design's columns, with an indicator for each stratum unless there are many."""
    if sample.strata is None or len(levels := np.unique(sample.strata)) > _MOST_GROUPS:
        return sample.columns()
    return np.column_stack([sample.columns(), sample.strata[:, None] == levels])
