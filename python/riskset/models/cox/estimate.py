"""The maximum partial likelihood estimate, its variances and its refits, on arrays."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Self

import numpy as np

from riskset._core import cox
from riskset.inference.baseline import Baseline, risk_sets
from riskset.inference.coefficients import Status, Statuses
from riskset.inference.quadratic import generalised_inverse
from riskset.inference.replicates import Replicates
from riskset.inference.resampling import Multipliers, Resampling
from riskset.inference.small_sample.working_model import WorkingModel
from riskset.models.cox.hazards import TIES, ProportionalHazards, baseline_shift, offset_center
from riskset.support.arrays import Flags, Floats, Indices, Sample


def _refit(
    sample: Sample,
    columns: Indices,
    hazards: ProportionalHazards,
    start: Floats,
    multipliers: Floats,
) -> tuple[Floats, Statuses, Flags]:
    """The coefficients, their statuses and convergence, for each row of resampling weights."""
    coef = np.zeros((len(multipliers), len(start)))
    status = np.full(coef.shape, Status.ALIASED, np.int8)
    coef[:, columns], status[:, columns], converged = cox.refit(
        risk_sets(sample),
        TIES[hazards.ties],
        sample.columns(columns),
        sample.offset,
        multipliers * sample.case_weights,
        start[columns],
    )
    return coef, status, converged


@dataclass(frozen=True, eq=False, kw_only=True)
class CoxEstimate:
    """A Cox model at the maximum of its partial likelihood."""

    hazards: ProportionalHazards
    status: Statuses
    inverse_information: Floats
    """The model-based covariance of the coefficients that are not aliased."""
    loglik: float
    null_loglik: float
    score_test: float
    converged: bool
    largest_x: Floats | None = field(default=None, compare=False)
    """Each column's largest absolute value. It spares a pass over large data, and is not saved."""

    @classmethod
    def of(cls, sample: Sample, ties: str, n_strata: int = 1) -> Self:
        center = offset_center(sample)
        offset = None if sample.offset is None else sample.offset - center
        fit = cox.maximise(risk_sets(sample), TIES[ties], sample.columns(), offset, sample.weights)
        kept = fit.status != Status.ALIASED
        baseline = Baseline.on(sample, fit.hazard, n_strata)
        hazards = ProportionalHazards(
            coef=fit.coef, ties=ties, offset_center=center, baseline=baseline
        )
        if baseline_shift(sample, fit.coef, center):
            hazards = ProportionalHazards.of(sample, fit.coef, ties, n_strata)
        return cls(
            hazards=hazards,
            status=fit.status,
            inverse_information=generalised_inverse(fit.information[np.ix_(kept, kept)]),
            loglik=fit.loglik,
            null_loglik=fit.start_loglik,
            score_test=fit.score_test,
            converged=fit.converged,
            largest_x=fit.largest_x,
        )

    @cached_property
    def columns(self) -> Indices:
        """The design's columns that are not aliased. Their estimates may be infinite."""
        return np.flatnonzero(self.status != Status.ALIASED)

    def influence(self, sample: Sample) -> Floats:
        return self.hazards.influence(sample, self.columns, self.inverse_information)

    def working_model(self, sample: Sample) -> WorkingModel:
        finite = self.status == Status.ESTIMATED
        return self.hazards.working_model(
            sample,
            self.status,
            known_covariance=self.among_finite(self.inverse_information),
            largest_x=None if self.largest_x is None else self.largest_x[finite],
        )

    def among_finite(self, covariance: Floats) -> Floats:
        """A covariance among `columns`, without the rows and columns of infinite coefficients."""
        finite = self.status[self.columns] == Status.ESTIMATED
        return np.asarray(covariance[np.ix_(finite, finite)])

    def replicates(
        self, sample: Sample, multipliers: Multipliers, resampling: Resampling
    ) -> Replicates:
        # A refit must run up to an infinite coefficient again in order to find it infinite.
        start = np.where(self.status == Status.INFINITE, 0, self.hazards.coef)
        refit = partial(_refit, sample, self.columns, self.hazards, start)
        n, p = len(sample), sample.width
        seconds_each = n * (50 + p * (5 + p / 6)) * 1e-9
        return Replicates.run(refit, multipliers, resampling, seconds_each)
