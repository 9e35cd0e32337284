"""First-order errors of a baseline's K jumps (at fixed coefficients) and of q coefficients."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from riskset._core import cox
from riskset.errors import RisksetError
from riskset.inference.baseline import Baseline, risk_sets
from riskset.support.arrays import Codes, Covariates, Flags, Floats, Outcomes, sum_by


def lone_strata(strata: Codes, units: Codes | None) -> Flags | None:
    """Whether each stratum's rows all belong to one independent unit. Rows come by stratum."""
    if units is None:
        return None
    changes = (units[1:] != units[:-1]) & (strata[1:] == strata[:-1])
    return np.bincount(strata[1:][changes], minlength=strata[-1] + 1) < 1


def require_replication(rows: Covariates, lone: Flags | None, remedy: str) -> None:
    """Refuses curves in the `lone` strata, where one unit cannot show how much units vary."""
    if lone is not None and lone[rows.stratum_codes].any():
        raise RisksetError(
            "A curve was asked for in a stratum that lies within one cluster or matched set, so "
            f"this method cannot measure the uncertainty of its baseline hazard. {remedy}"
        )


class BaselineErrors(ABC):
    """The errors as linear functions of `n_sources` independent variables of variance 1.

    Those variables are the "sources" of error. For a robust variance there is one for each cluster
    or row, and what multiplies it is that unit's influence function.
    """

    estimate: Baseline
    covariance: Floats
    """(q, q): the covariance of the coefficients."""
    lone_strata: Flags | None = None
    """The strata in which curves are refused, as all their rows belong to one unit."""

    @property
    @abstractmethod
    def n_sources(self) -> int: ...

    @property
    @abstractmethod
    def variance(self) -> Floats:
        """The variance of the baseline cumulative hazard during each step."""

    def weighted_variance(self, factors: Floats) -> Floats:
        """The variance, during each step, of the running sum of each jump times its factor."""
        raise NotImplementedError

    @property
    def cross_covariance(self) -> Floats | None:
        """(K + 1, q): the cumulative hazard's covariance with the coefficients, or None for 0."""
        return None

    @abstractmethod
    def errors(self, normal: Floats) -> tuple[Floats, Floats]:
        """The errors of the jumps (K, B) and coefficients (q, B), from B draws of the sources."""

    @abstractmethod
    def of_sums(self, on_jumps: Floats, on_coef: Floats) -> Floats:
        """(n_sources, F): each source's influence on F linear functions of the estimates.

        `on_jumps` (K, F) and `on_coef` (q, F) are the functions' derivatives.
        """


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelBasedErrors(BaselineErrors):
    """Model-based: the jumps are uncorrelated with each other and with the coefficients."""

    estimate: Baseline
    jump_variance: Floats
    covariance: Floats

    @property
    def n_sources(self) -> int:
        return len(self.jump_variance) + len(self.covariance)

    @cached_property
    def variance(self) -> Floats:
        return self.estimate.accumulate(self.jump_variance)

    def weighted_variance(self, factors: Floats) -> Floats:
        return self.estimate.accumulate(self.jump_variance * factors**2)

    @cached_property
    def _root(self) -> Floats:
        """R, such that R·Rᵀ is the covariance. It is scaled first, so that units do not matter."""
        scale = np.sqrt(np.diag(self.covariance))
        scale[scale == 0] = 1
        values, vectors = np.linalg.eigh(self.covariance / np.outer(scale, scale))
        return scale[:, None] * vectors * np.sqrt(np.maximum(values, 0))  # type: ignore[no-any-return]

    def errors(self, normal: Floats) -> tuple[Floats, Floats]:
        jumps, coef = np.split(normal, [len(self.jump_variance)])
        return np.sqrt(self.jump_variance)[:, None] * jumps, self._root @ coef

    def of_sums(self, on_jumps: Floats, on_coef: Floats) -> Floats:
        return np.vstack([np.sqrt(self.jump_variance)[:, None] * on_jumps, self._root.T @ on_coef])


@dataclass(frozen=True, eq=False, kw_only=True)
class RobustErrors(BaselineErrors):
    """Robust: each cluster (or row) is a source of error, through its influence function.

    Row i moves the jump at its own event time by `own[i]`, and each jump k at which it is at risk
    by −`exposure[i]` · `compensator[k]`. Rows are in the order of `sets`.
    """

    estimate: Baseline
    sets: cox.RiskSets
    own: Floats
    exposure: Floats
    compensator: Floats
    influence: Floats
    """(clusters or rows, q): each one's influence on the coefficients."""
    cluster: Codes | None = None
    lone_strata: Flags | None = None

    @property
    def n_sources(self) -> int:
        return len(self.influence)

    @cached_property
    def covariance(self) -> Floats:  # type: ignore[override]
        return self.influence.T @ self.influence

    @cached_property
    def cross_covariance(self) -> Floats:
        return self.estimate.accumulate(self._jump_errors(self.influence))

    @cached_property
    def variance(self) -> Floats:
        return cox.jackknife_variance(
            self.sets, self.own, self.exposure, self.compensator, self.cluster, self.n_sources
        )

    def weighted_variance(self, factors: Floats) -> Floats:
        own, compensator = self.own * factors[self.sets.last - 1], self.compensator * factors
        return replace(self, own=own, compensator=compensator).variance

    def _jump_errors(self, normal: Floats) -> Floats:
        by_row = normal if self.cluster is None else normal[self.cluster]
        own = np.add.reduceat(self.own[:, None] * by_row, self.sets.event_time_rows)
        return own - self.compensator[:, None] * self.sets.sum_at_risk(by_row, self.exposure)

    def errors(self, normal: Floats) -> tuple[Floats, Floats]:
        return self._jump_errors(normal), self.influence.T @ normal

    def of_sums(self, on_jumps: Floats, on_coef: Floats) -> Floats:
        at_risk = self.sets.sum_while_at_risk(self.compensator[:, None] * on_jumps)
        own = self.own[:, None] * on_jumps[self.sets.last - 1]
        by_row = own - self.exposure[:, None] * at_risk
        return sum_by(self.cluster, by_row, self.n_sources) + self.influence @ on_coef


def breslow_errors(
    sample: Outcomes,
    baseline: Baseline,
    likelihood: cox.Likelihood,
    risk: Floats,
    uncertainty: Floats,
    robust: bool,
) -> BaselineErrors:
    """The errors of the baseline that the partial `likelihood` gives, for rows of relative `risk`.

    `uncertainty` is each cluster's (or row's) influence on the coefficients if `robust`, and else
    their covariance. A row with count w has the influence of w independent subjects together. That
    is divided by √w, so that its square is w times one subject's.
    """
    variance = likelihood.hazard_variance()
    if not robust:
        return ModelBasedErrors(estimate=baseline, jump_variance=variance, covariance=uncertainty)
    copies = 1 if sample.counts is None else sample.counts
    return RobustErrors(
        estimate=baseline,
        sets=risk_sets(sample),
        own=likelihood.event_influence() / np.sqrt(copies),
        exposure=sample.case_weights * risk / np.sqrt(copies),
        compensator=variance,
        influence=uncertainty,
        cluster=sample.cluster,
        lone_strata=lone_strata(sample.stratum_codes, sample.cluster),
    )
