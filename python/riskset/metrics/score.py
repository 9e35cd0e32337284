"""A score with each row's influence on it, from which its standard error and limits follow."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from riskset.arrays import Codes, Floats, Sample

Z = float(ndtri(0.975))

# With this many effective units, plain normal limits hold their level, and are kept.
AMPLE_UNITS = 50


class Units(NamedTuple):
    """The independent units behind some rows."""

    codes: Codes | None
    """Each row's unit. None where the rows are the units."""
    counts: Floats | None = None
    """How many identical subjects each row stands for."""

    @classmethod
    def of(cls, sample: Sample) -> Self:
        return cls(sample.units, sample.counts)

    @property
    def copies(self) -> Floats | float:
        """How many identical units each unit stands for."""
        if self.counts is None:
            return 1.0
        if self.codes is None:
            return self.counts
        return np.bincount(self.codes, self.counts) / np.bincount(self.codes)

    def totals(self, values: Floats) -> Floats:
        """The sum of the rows' `values` in each unit, over all its copies."""
        return values if self.codes is None else np.bincount(self.codes, values).astype(float)

    def variance(self, influence: Floats) -> float:
        """Each of a unit's c copies has 1/c of its influence, so together they add total² / c."""
        totals = self.totals(influence)
        return float(totals @ (totals if self.counts is None else totals / self.copies))


class Margin(NamedTuple):
    """What 95% limits and a test need besides the estimate.

    As in Wilson's interval, the variance is the one that would hold at the limit. On the side to
    which the influences are skewed, a limit lies at the distance r with r² = t²·se² + z²·|skew|·r.
    """

    se: float
    df: float
    skew: float
    """The third cumulant over the second: the rate at which the variance grows with the score."""

    def reach(self) -> tuple[float, float]:
        """How far the limits lie below and above the estimate."""
        plain, shift = float(stdtrit(self.df, 0.975) * self.se), Z**2 * abs(self.skew) / 2
        longer = shift + float(np.hypot(shift, plain))
        return (plain, longer) if self.skew > 0 else (longer, plain)

    def p(self, estimate: float) -> float:
        """Two-sided, against 0. It is below 0.05 just when the limits exclude 0."""
        square = estimate**2 - Z**2 * max(-self.skew * estimate, 0)
        return float(2 * stdtr(self.df, -np.sqrt(max(square, 0)) / self.se))


@dataclass(frozen=True, eq=False)
class Score:
    """An estimate and its infinitesimal jackknife."""

    estimate: float
    influence: Floats
    """Each row's weight times the derivative of the estimate in that weight."""
    share: Floats
    """Each row's share of the terms that are averaged. Shares of pairs sum to 2."""
    total: float = 1.0
    """The weight of all those terms."""
    bounds: tuple[float, float] = (0.0, 1.0)
    """The least and the most that one more subject's terms could average."""

    @classmethod
    def undefined(cls, n: int) -> Self:
        return cls(np.nan, np.full(n, np.nan), np.zeros(n), 0.0)

    def se(self, cluster: Codes | None, counts: Floats | None = None) -> float:
        """The standard error, given the rows' clusters and counts. One cluster gives none."""
        if cluster is not None and not cluster.any():
            return np.nan
        return float(np.sqrt(Units(cluster, counts).variance(self.influence)))

    def small_sample(self, units: Units) -> tuple[float, float]:
        """The variance corrected for leverage, and its degrees of freedom.

        These are Bell and McCaffrey's (2002) for a mean, with each row's variance taken as
        proportional to its squared share. Where units are ample the variance is the plain one,
        and the degrees of freedom are infinite.
        """
        variance = self.se(*units) ** 2
        if np.isnan(variance):
            return np.nan, np.nan
        copies = units.copies
        spread = units.totals(self.share**2 / (1 if units.counts is None else units.counts))
        leverage = np.minimum(spread / spread.sum() / copies, 1 - 1e-9)
        squares = np.square(units.totals(self.influence) / copies)
        cross = leverage**2 / (1 - leverage)
        df = 1 / (np.sum(copies * (leverage**2 - cross**2)) + np.sum(copies * cross) ** 2)
        # A few units may also hold most of the influence, as rare carriers or events do.
        if df >= AMPLE_UNITS and 3 * variance**2 >= AMPLE_UNITS * np.sum(copies * squares**2):
            return variance, np.inf
        return float(np.sum(copies * squares / (1 - leverage))), max(float(df), 1.0)

    def margin(self, units: Units, more_variance: float = 0.0) -> Margin:
        """With `more_variance` from a source other than the rows' influence."""
        variance, df = self.small_sample(units)
        variance, skew = variance + more_variance, 0.0
        if np.isfinite(df) and variance > 0:
            each = units.totals(self.influence) / units.copies
            skew = float(np.sum(units.copies * each * each * each)) / variance
        return Margin(float(np.sqrt(variance)), df, skew)

    def limits(self, units: Units) -> tuple[float, float]:
        """95% limits for a score between 0 and 1."""
        below, above = self.margin(units).reach()
        if np.isnan(below):
            return np.nan, np.nan
        # Among m subjects, a kind with a share of 1 − 0.05^(1/m) is missed in 5% of samples. This
        # is the rule of three, and that kind may score anything within the bounds. For 1/m, the
        # sum of squared shares suits a mean with unequal weights, and a typical share suits pairs.
        each = self.share if units.counts is None else self.share / units.counts
        squares = self.share * each
        unseen = 1 - 0.05 ** min(squares.sum(), squares @ each / squares.sum())
        below = max(below, unseen * (self.estimate - self.bounds[0]))
        above = max(above, unseen * (self.bounds[1] - self.estimate))
        lower, upper = np.clip([self.estimate - below, self.estimate + above], 0, 1).tolist()
        return lower, upper
