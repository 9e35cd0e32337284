"""A score with each row's influence on it, from which its standard error and limits follow."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from riskset.support.arrays import Codes, Floats, Outcomes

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
    def of(cls, sample: Outcomes) -> Self:
        return cls(sample.units, sample.counts)

    @property
    def copies(self) -> Floats | None:
        """How many identical units each unit stands for."""
        if self.counts is None or self.codes is None:
            return self.counts
        return np.bincount(self.codes, self.counts) / np.bincount(self.codes)

    def each(self, values: Floats) -> Floats:
        """The sum of the rows' `values` in one copy of each unit."""
        values = values if self.counts is None else values / self.counts
        return values if self.codes is None else np.bincount(self.codes, values).astype(float)

    def dot(self, first: Floats, second: Floats) -> float:
        """The sum of products over every copy of every unit."""
        return float(first @ (second if (copies := self.copies) is None else copies * second))

    def variance(self, influence: Floats) -> float:
        each = self.each(influence)
        return self.dot(each, each)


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

    def margin(self, units: Units, more_variance: float = 0.0) -> Margin:
        """With `more_variance` from a source other than the rows' influence.

        Where units are few, the variance and its degrees of freedom are Bell and McCaffrey's (2002)
        for a mean, with each row's variance taken as proportional to its squared share.
        """
        variance = self.se(*units) ** 2
        if np.isnan(variance):
            return Margin(np.nan, np.nan, np.nan)
        rows, each = Units(None, units.counts), units.each(self.influence)
        squares, total = each * each, rows.variance(self.share)
        spread = units.each(self.share * rows.each(self.share))
        # A few units may hold most of the shares, or of the influence, as rare carriers do.
        if total**2 >= AMPLE_UNITS * units.dot(spread, spread) and (
            3 * variance**2 >= AMPLE_UNITS * units.dot(squares, squares)
        ):
            return Margin(float(np.sqrt(variance + more_variance)), np.inf, 0.0)
        leverage = np.minimum(spread / total, 1 - 1e-6)
        odds = leverage / (1 - leverage)
        cross = units.dot(leverage, odds) ** 2 - units.dot(leverage**2, odds**2)
        df = max(1 / (units.dot(leverage, leverage) + cross), 1.0)
        variance = units.dot(squares, 1 + odds) + more_variance
        return Margin(float(np.sqrt(variance)), df, units.dot(squares, each) / (variance or 1.0))

    def limits(self, units: Units) -> tuple[float, float]:
        """95% limits for a score between 0 and 1."""
        below, above = self.margin(units).reach()
        if np.isnan(below):
            return np.nan, np.nan
        # Among m subjects, a kind with a share of 1 − 0.05^(1/m) is missed in 5% of samples. This
        # is the rule of three, and that kind may score anything within the bounds. Unequal shares
        # stand in for 1/m by their mean, weighted as they weigh in the variance.
        rows = Units(None, units.counts)
        each = rows.each(self.share)
        unseen = 1 - 0.05 ** (rows.dot(each * each, each) / rows.dot(each, each))
        below = max(below, unseen * (self.estimate - self.bounds[0]))
        above = max(above, unseen * (self.bounds[1] - self.estimate))
        lower, upper = np.clip([self.estimate - below, self.estimate + above], 0, 1).tolist()
        return lower, upper
