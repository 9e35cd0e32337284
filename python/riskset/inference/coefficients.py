"""Coefficients with their uncertainty under one method of inference."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Protocol, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr

from riskset._core import cox
from riskset.errors import warn
from riskset.inference.intervals import critical_value
from riskset.inference.small_sample.estimates import Correction
from riskset.inference.small_sample.working_model import WorkingModel
from riskset.support.arguments import check_choice
from riskset.support.arrays import Flags, Floats, Indices
from riskset.support.phrases import listed

Statuses = NDArray[np.int8]
Adjustment = Literal["bonferroni", "holm", "hochberg", "BH", "fdr", "BY"]

# R's names for the adjustments, and statsmodels' names.
_ADJUSTMENTS = {
    "bonferroni": "bonferroni",
    "holm": "holm",
    "hochberg": "simes-hochberg",
    "BH": "fdr_bh",
    "fdr": "fdr_bh",
    "BY": "fdr_by",
}


class Status:
    """The codes in `Statuses`. An enum would be slow to compare with arrays."""

    ESTIMATED = 0
    ALIASED = cox.ALIASED
    """Constant, or a combination of earlier columns: NaN."""
    INFINITE = cox.INFINITE
    """The likelihood rises without end: an infinite estimate."""
    NOT_SELECTED = 3
    """Dropped by selection: 0, with no interval."""
    UNBOUNDED = 4
    """A finite estimate that the data cannot bound: an infinite interval."""
    UNREPLICATED = 5
    """It rests on one independent unit, which shows no variation: an infinite interval."""


def warn_of_infinite(names: Sequence[str], status: Statuses) -> None:
    if infinite := [names[j] for j in (status == Status.INFINITE).nonzero()[0].tolist()]:
        warn(
            f"Infinite coefficient for {listed(infinite)}: the likelihood has no maximum, as when "
            "a group has no events or a covariate orders them perfectly. Merge rare levels, drop "
            "the term, or penalize it in adaptive_coxnet."
        )


class Reference(Protocol):
    """A distribution that replaces the normal one for some coefficients: t, exact or profile."""

    @property
    def applies(self) -> Flags:
        """Whether it serves each coefficient. The others' p-values and margins are ignored."""

    @property
    def df(self) -> Floats:
        """Each coefficient's degrees of freedom if it has t limits, and otherwise infinity."""

    def p(self, z: Floats, estimate: Floats) -> Floats:
        """Two-sided p-values, given each estimate and its z = estimate / se."""

    def margins(self, se: Floats, level: float) -> tuple[Floats, Floats]:
        """How far the lower limit and the upper one lie from the estimate."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Coefficients:
    """The numbers of a coefficient table."""

    estimate: Floats
    se: Floats
    status: Statuses
    covariance: Floats | None
    """That of the `ESTIMATED` coefficients alone; None where there are too many for a matrix."""
    correction: Reference | None = None
    """None where every coefficient has normal limits."""

    @classmethod
    def of(cls, coef: Floats, status: Statuses, covariance: Floats) -> Self:
        """From a solver's finite values, and the covariance of those with status `ESTIMATED`.

        A vector of their variances may stand in for a covariance that is too large.
        """
        is_matrix = covariance.ndim == 2
        estimate, se = coef, np.sqrt(covariance.diagonal() if is_matrix else covariance)
        if np.count_nonzero(status):
            estimate = np.where(status == Status.ALIASED, np.nan, coef)
            estimate = np.where(status == Status.INFINITE, np.copysign(np.inf, coef), estimate)
            is_unbounded = (status == Status.INFINITE) | (status >= Status.UNBOUNDED)
            known, se = se, np.where(is_unbounded, np.inf, np.nan)
            se[status == Status.ESTIMATED] = known
        return cls(
            estimate=estimate, se=se, status=status, covariance=covariance if is_matrix else None
        )

    def with_se_at_least(self, se: Floats) -> Self:
        """With variance added so that no standard error is below its entry in `se`, if finite."""
        assert self.covariance is not None
        known = self.status == Status.ESTIMATED
        extra = np.nan_to_num(np.maximum(se[known] ** 2 - self.se[known] ** 2, 0), posinf=0)
        return self.of(self.estimate, self.status, self.covariance + np.diag(extra))

    def corrected(
        self,
        model: WorkingModel,
        places: Indices,
        contrasts: Floats,
        is_sandwich: bool,
        least: Floats | None = None,
    ) -> Self:
        """With the coefficients at `places` corrected for few events or independent units.

        Each has a row of `contrasts`, which writes it in terms of the working model's coefficients.
        `Correction.of` gives its reference distribution, and the factor that enlarges its variance.
        """
        correction, inflation = Correction.of(model, contrasts, is_sandwich, least)
        if self.correction is not None or not correction.applies.any():
            return self
        correction, factors = correction.placed(places, len(self.se)), np.ones(len(self.se))
        factors[places] = np.sqrt(inflation)
        # A sandwich far below the model's variance is made of rounding errors alone.
        lacking = (correction.df == 0) | (self.se < 1e-4 * correction.event_se)
        status = np.where(lacking, np.int8(Status.UNREPLICATED), self.status)
        known = status == Status.ESTIMATED
        covariance = (self.se * factors)[known] ** 2
        if self.covariance is not None:
            kept = known[self.status == Status.ESTIMATED]
            covariance = self.covariance[np.ix_(kept, kept)] * np.outer(*[factors[known]] * 2)
        correction = replace(correction, event_se=np.where(known, correction.event_se, np.nan))
        return replace(self.of(self.estimate, status, covariance), correction=correction)

    @property
    def is_corrected(self) -> Flags:
        return np.zeros(len(self.se), bool) if self.correction is None else self.correction.applies

    def limits(self, level: float) -> tuple[Floats, Floats]:
        """The lower and upper confidence limits. An infinite standard error gives (−∞, ∞)."""
        centre = np.where(np.isinf(self.se), 0, self.estimate)
        below = above = critical_value(level) * self.se
        if self.correction is not None:
            below, above = np.where(
                self.is_corrected, self.correction.margins(self.se, level), below
            )
        return centre - below, centre + above

    @cached_property
    def z(self) -> Floats:
        usable = np.isfinite(self.se) & (self.se > 0)
        return self.estimate / np.where(usable, self.se, np.nan)

    @property
    def p(self) -> Floats:
        p = 2 * ndtr(-np.abs(self.z))
        if self.correction is None:
            return p
        return np.where(self.is_corrected, self.correction.p(self.z, self.estimate), p)

    def adjusted_p(self, adjustment: str) -> Floats:
        """Coefficients that selection dropped count among the tests, as p = 1."""
        from statsmodels.stats.multitest import multipletests

        method = _ADJUSTMENTS[check_choice("adjust", adjustment, _ADJUSTMENTS)]
        p, tested = self.p, self.status != Status.ALIASED
        if tested.any():
            adjusted = multipletests(np.nan_to_num(p[tested], nan=1.0), method=method)[1]
            p[tested] = np.where(np.isnan(p[tested]), np.nan, adjusted)
        return p

    def table(
        self, index: "pd.Index[Any]", level: float, ratio_sign: int, adjust: str | None = None
    ) -> pd.DataFrame:
        """The summary's table, in which the ratios are e^(ratio_sign · coefficient)."""
        lower, upper = self.limits(level)
        columns = {"estimate": self.estimate, "se": self.se, "z": self.z, "p": self.p}
        columns |= {"lower": lower, "upper": upper}
        with np.errstate(over="ignore"):
            ratios = np.exp(ratio_sign * np.array([self.estimate, *(lower, upper)[::ratio_sign]]))
        columns |= zip(("ratio", "ratio_lower", "ratio_upper"), ratios, strict=True)
        if self.correction is not None and np.isfinite(self.correction.df).any():
            columns["df"] = np.where(np.isfinite(self.se), self.correction.df, np.nan)
        if adjust is not None:
            columns["p_adjusted"] = self.adjusted_p(adjust)
        return pd.DataFrame(columns, index.copy())
