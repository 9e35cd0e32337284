"""A sample as the elastic net solver takes it: standardised columns, the unpenalized ones first."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from riskset._core import cox, penalized
from riskset.errors import RisksetError
from riskset.formula import Design
from riskset.inference.baseline import risk_sets
from riskset.inference.coefficients import Status, Statuses
from riskset.models.cox.hazards import TIES
from riskset.support.arrays import Floats, Indices, Sample
from riskset.support.tolerances import ROUNDING

_MOST_COLUMNS_PER_EVENT = 0.4
"""Beyond this the data are high-dimensional: information criteria overfit, and intervals that take
the selection as right miss the truth (tests/studies/signatures.py).
"""


def unpenalized_columns(design: Design, unpenalized: Any) -> Indices:
    """The design's columns for the terms or coefficients that the caller named."""
    names = [unpenalized] if isinstance(unpenalized, str) else unpenalized
    if names is None:
        names = []
    elif not np.iterable(names):
        raise RisksetError(f'unpenalized must list terms, such as ["age"], not {unpenalized!r}.')
    if not design.names:
        raise RisksetError("The formula has no covariate to select from. Use coxph for ~ 1.")
    return np.array(sorted({j for name in names for j in design.columns_of(name)}), np.intp)


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem:
    """The q columns that can be estimated, standardised, with the `n_free` unpenalized first.

    The solver's coefficients belong to these columns, and `on_data_scale` carries them back.
    """

    outcomes: Sample
    """The sample without covariates. Sampling weights are rescaled to a mean of 1."""
    ties: str
    columns: Floats
    """(q, n): each has mean 0 and variance 1."""
    places: Indices
    """The position of each of `columns` in the design."""
    scales: Floats
    """The standard deviation by which each was divided."""
    free_start: Floats
    """The unpenalized coefficients when fitted alone, with 0 for an infinite one."""
    status: Statuses
    """The status of each of the design's p columns, before any penalized one is selected."""
    rotated: Floats | None = None
    """Fewer columns with the same ridge fits; see `with_rotation`."""

    @classmethod
    def of(cls, sample: Sample, ties: str, free: Indices, allowed: Indices | None = None) -> Self:
        """`free` are the unpenalized columns. Of the others, only any `allowed` may enter."""
        weights, p = sample.case_weights, sample.width
        if sample.needs_sandwich:
            weights = weights / weights.mean()
        status = np.full(p, Status.NOT_SELECTED, np.int8)
        start = np.zeros(0)
        if len(free):
            x = sample.columns(free)
            alone = cox.maximise(risk_sets(sample), TIES[ties], x, sample.offset, weights)
            status[free] = alone.status
            start = np.where(alone.status == Status.ESTIMATED, alone.coef, 0)
            start = start[alone.status != Status.ALIASED]
        penalized_places = np.flatnonzero(status == Status.NOT_SELECTED)
        if allowed is not None:
            penalized_places = np.intersect1d(penalized_places, allowed)
        places = np.append(free[status[free] != Status.ALIASED], penalized_places)
        columns, scales = penalized.standardise(sample.columns(), places, weights)
        if not scales.all():
            status[places[scales == 0]] = Status.ALIASED
            columns, places, scales = columns[scales > 0], places[scales > 0], scales[scales > 0]
        return cls(
            outcomes=replace(sample, x=None, weights=weights),
            ties=ties,
            columns=columns,
            places=places,
            scales=scales,
            free_start=start * scales[: len(start)],
            status=status,
        )

    @property
    def n_free(self) -> int:
        return len(self.free_start)

    @property
    def weights(self) -> Floats:
        return self.outcomes.case_weights

    @property
    def events(self) -> float:
        return float(self.weights @ self.outcomes.event)

    @property
    def is_high_dimensional(self) -> bool:
        """Whether the columns are too many, against the events, for large-sample arguments."""
        return len(self.columns) > _MOST_COLUMNS_PER_EVENT * self.events

    def start(self, width: int | None = None) -> Floats:
        """The coefficients to start from: the unpenalized ones' own fit, and 0 for the others."""
        return np.append(self.free_start, np.zeros((width or len(self.columns)) - self.n_free))

    @property
    def ridge_start(self) -> Floats:
        return self.start(None if self.rotated is None else len(self.rotated))

    @cached_property
    def _norms(self) -> Floats:
        return np.sqrt(np.einsum("qn,qn->q", self.columns, self.columns))  # type: ignore[no-any-return]

    def solver_view(self) -> penalized.Problem:
        sample = self.outcomes
        return penalized.Problem(
            risk_sets(sample),
            TIES[self.ties],
            self.columns,
            self._norms,
            self.n_free,
            sample.offset,
            self.rotated,
        )

    def with_rotation(self) -> Self:
        """Adds `rotated` if there are more penalized columns than rows.

        A ridge fit lies in the span of the rows, so at most n principal components give the same
        fit, at far less cost.
        """
        free, others = np.split(self.columns, [self.n_free])
        if len(others) <= len(self.outcomes):
            return self
        values, vectors = np.linalg.eigh(others.T @ others)
        kept = values > ROUNDING * values[-1]
        return replace(self, rotated=np.vstack([free, (vectors[:, kept] * values[kept] ** 0.5).T]))

    def permuted(self, order: Indices) -> Self:
        """The problem with the penalized covariates given to other subjects, to make them null."""

        def shuffle(columns: Floats) -> Floats:
            shuffled = columns.take(order, axis=1)
            shuffled[: self.n_free] = columns[: self.n_free]
            return shuffled

        rotated = None if self.rotated is None else shuffle(self.rotated)
        return replace(self, columns=shuffle(self.columns), rotated=rotated)

    def predictor(self, coef: Floats) -> Floats:
        """The linear predictor without the offset, for one or more rows of standardised `coef`.

        Most coefficients of a wide fit are 0, and their columns are then skipped.
        """
        used = np.flatnonzero(np.atleast_2d(coef).any(axis=0))
        if 2 * len(used) > len(self.columns):
            return coef @ self.columns
        return coef[..., used] @ self.columns[used]

    def likelihood(self, eta: Floats, weights: Floats | None = None) -> cox.Likelihood:
        sample = self.outcomes
        eta = eta if sample.offset is None else eta + sample.offset
        weights = self.weights if weights is None else weights
        return cox.Likelihood(risk_sets(sample), TIES[self.ties], eta, weights)

    def null_scores(self) -> Floats:
        """The penalized columns' absolute scores per subject, with only the unpenalized fitted.

        The lasso selects nothing while its weight exceeds the largest of these.
        """
        sample, free = self.outcomes, np.ascontiguousarray(self.columns[: self.n_free].T)
        alone = cox.maximise(risk_sets(sample), TIES[self.ties], free, sample.offset, self.weights)
        gradient = self.likelihood(free @ alone.coef).gradient()
        scores: Floats = np.abs(self.columns[self.n_free :] @ gradient) / self.weights.sum()
        return scores

    def on_data_scale(self, coef: Floats) -> Floats:
        result = np.zeros((*coef.shape[:-1], len(self.status)))
        result[..., self.places] = coef / self.scales
        return result


def status_at(status: Statuses, coef: Floats) -> Statuses:
    """A problem's `status`, once these coefficients on the data's scale have been selected."""
    is_selected = (status == Status.NOT_SELECTED) & (coef != 0)
    return np.where(is_selected, np.int8(Status.ESTIMATED), status)
