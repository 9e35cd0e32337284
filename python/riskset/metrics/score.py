"""A score with each row's influence on it, from which its standard error and limits follow."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from riskset.support.arrays import Codes, Floats, Outcomes
from riskset.support.public import Documented

Z = float(ndtri(0.975))

# With this many effective units, plain normal limits hold their level, and are kept.
_AMPLE_UNITS = 50
# A unit that holds a whole score would have leverage 1, and the correction divides by 1 − leverage.
_MOST_LEVERAGE = 1 - 1e-6


@dataclass(frozen=True, eq=False)
class Score(Documented):
    """One score of some predictions.

    Attributes
    ----------
    estimate : float
        Its value, or NaN where it is undefined.
    """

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


class Uncertainty(NamedTuple):
    """What 95% limits and a test need besides the estimate.

    As in Wilson's interval, the variance is the one that would hold at the limit. On the side to
    which the influences are skewed, a limit lies at the distance r with r² = t²·se² + z²·|skew|·r.
    """

    se: float
    df: float
    skew: float
    """The third cumulant over the second: the rate at which the variance grows with the score."""

    def margins(self) -> tuple[float, float]:
        """How far the limits lie below and above the estimate."""
        plain, shift = float(stdtrit(self.df, 0.975) * self.se), Z**2 * abs(self.skew) / 2
        longer = shift + float(np.hypot(shift, plain))
        return (plain, longer) if self.skew > 0 else (longer, plain)

    def p(self, estimate: float) -> float:
        """The two-sided p-value against 0. It is below 0.05 just when the limits exclude 0."""
        square = estimate**2 - Z**2 * max(-self.skew * estimate, 0)
        return float(2 * stdtr(self.df, -np.sqrt(max(square, 0)) / self.se))


class Units:
    """The independent units behind some rows: clusters, subjects or else the rows themselves.

    `codes` gives each row's unit. A row with one of the `counts`, w, stands for w subjects, so its
    unit has w identical copies, each with a w-th of the row's influence.
    """

    def __init__(self, codes: Codes | None = None, counts: Floats | None = None) -> None:
        self.codes, self.counts, self._copies = codes, counts, counts
        if codes is not None and counts is not None:
            self._copies = np.bincount(codes, counts) / np.bincount(codes)

    @classmethod
    def of(cls, sample: Outcomes) -> Self:
        return cls(sample.units, sample.counts)

    def totals(self, values: Floats) -> Floats:
        """The sum of the rows' `values` in one copy of each unit."""
        values = values if self.counts is None else values / self.counts
        return values if self.codes is None else np.bincount(self.codes, values).astype(float)

    def _dot(self, first: Floats, second: Floats) -> float:
        """The sum of first · second, which are by unit, over every copy of every unit."""
        return float(first @ (second if self._copies is None else self._copies * second))

    def variance(self, influence: Floats) -> float:
        """The infinitesimal jackknife's: the sum of the units' squared influences."""
        totals = self.totals(influence)
        return self._dot(totals, totals)

    def se(self, score: Score) -> float:
        """The standard error, which is NaN if there is only one unit."""
        if self.codes is not None and not self.codes.any():
            return np.nan
        return float(np.sqrt(self.variance(score.influence)))

    def uncertainty(self, score: Score, more_variance: float = 0.0) -> Uncertainty:
        """That of `score`, with `more_variance` from a source other than the rows' influence.

        Where units are few, the variance and its degrees of freedom are Bell and McCaffrey's (2002)
        for a mean, with each row's variance taken as proportional to its squared share. A unit's
        leverage h is then its part of the sum of squared shares, its squared influence is divided
        by 1 − h, and 1/df = Σ h² + Σ_{i≠j} h_i²·h_j² / ((1 − h_i)·(1 − h_j)).
        """
        variance = self.se(score) ** 2
        if np.isnan(variance):
            return Uncertainty(np.nan, np.nan, np.nan)
        rows, influence = Units(None, self.counts), self.totals(score.influence)
        squares = influence**2
        leverage = self.totals(score.share * rows.totals(score.share)) / rows.variance(score.share)
        # The effective number of units is 1 / Σ h² by the shares, and 3·variance² / Σ influence⁴
        # by the influences, most of which a few rare carriers may hold.
        if _AMPLE_UNITS * self._dot(leverage, leverage) <= 1 and (
            _AMPLE_UNITS * self._dot(squares, squares) <= 3 * variance**2
        ):
            return Uncertainty(float(np.sqrt(variance + more_variance)), np.inf, 0.0)
        leverage = np.minimum(leverage, _MOST_LEVERAGE)
        odds = leverage / (1 - leverage)
        cross = self._dot(leverage, odds) ** 2 - self._dot(leverage**2, odds**2)
        df = max(1 / (self._dot(leverage, leverage) + cross), 1.0)
        variance = self._dot(squares, 1 + odds) + more_variance
        skew = self._dot(squares, influence) / (variance or 1.0)
        return Uncertainty(float(np.sqrt(variance)), df, skew)

    def limits(self, score: Score) -> tuple[float, float]:
        """95% limits for a score between 0 and 1."""
        below, above = self.uncertainty(score).margins()
        if np.isnan(below):
            return np.nan, np.nan
        # Among m subjects, a kind with a share of 1 − 0.05^(1/m) is missed in 5% of samples. This
        # is the rule of three, and that kind may score anything within the bounds. Where the shares
        # s are unequal, Σ s³ / Σ s² stands in for 1/m.
        rows = Units(None, self.counts)
        share = rows.totals(score.share)
        unseen = 1 - 0.05 ** (rows._dot(share**2, share) / rows._dot(share, share))
        below = max(below, unseen * (score.estimate - score.bounds[0]))
        above = max(above, unseen * (score.bounds[1] - score.estimate))
        return float(max(score.estimate - below, 0)), float(min(score.estimate + above, 1))
