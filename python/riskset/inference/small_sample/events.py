"""The exact distributions that stand in for the normal one when an estimate rests on few events.

Each event has some influence a on an estimate. Two groups with d₁ and d₂ events have influences
1/d₁ and −1/d₂, and the error of their estimated rate ratio has the F distribution on 2d₂ and 2d₁
degrees of freedom (Cox 1953). Any other estimate is treated as the pair of groups whose influences
have the same skewness and kurtosis. That recovers a rare group's own count of events, and also
serves a skewed covariate, an outlier or unequal weights.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import (
    betainc,
    betaincinv,
    chdtrc,
    chdtri,
    expit,
    gammainc,
    gammaincc,
    logit,
    ndtr,
    ndtri,
)

from riskset.support.arrays import Flags, Floats

LARGEST_SIZE = 0.06
"""The usual 5% test stands, with R's numbers, if it would reject no more true nulls than this."""
FEWEST_EVENTS = 15
"""A group with fewer events gives p < 0.001 about three times too often, or more."""

_COUNTLESS = 1e7  # a count beyond which the F distribution is the normal one


class EventCounts(NamedTuple):
    """The events of the two equivalent groups: those that raise the estimate, and that lower it."""

    raising: Floats
    lowering: Floats

    @classmethod
    def matching(cls, second: Floats, third: Floats, fourth: Floats) -> Self:
        """The groups that match an estimate, given the sums of a², a³ and a⁴ over its events."""
        second = np.maximum(second, 1e-150)
        skewness, kurtosis = third / second**1.5, fourth / second**2
        # For two groups, `total` and `difference` are 1/d₁ + 1/d₂ and 1/d₁ − 1/d₂.
        total = np.maximum(4 * kurtosis - 3 * skewness**2, 0)
        difference = skewness * np.sqrt(total)
        return cls(*(2 / np.maximum(total + s * difference, 2 / _COUNTLESS) for s in (1, -1)))

    def where(self, needed: Flags) -> "EventCounts":
        """These counts where `needed`, and elsewhere ones so large that the error is normal."""
        return EventCounts(*(np.where(needed, counts, _COUNTLESS) for counts in self))

    @property
    def reversed(self) -> "EventCounts":
        """The counts of minus the estimate, for which the two groups change places."""
        return EventCounts(self.lowering, self.raising)

    @property
    def _se(self) -> Floats:
        """The usual standard error of the two groups' log rate ratio."""
        return np.sqrt(1 / self.raising + 1 / self.lowering)

    def upper_tail(self, z: ArrayLike) -> Floats:
        """The chance that the estimate lies more than z standard errors above the truth.

        It is the F distribution's tail, written as a beta one, but never less than the normal tail.
        """
        share = expit(np.log(self.raising / self.lowering) - np.multiply(z, self._se))
        return np.maximum(betainc(self.raising, self.lowering, share), ndtr(np.negative(z)))

    def critical_value(self, tail: float) -> Floats:
        """The z at which `upper_tail` is `tail`."""
        share = betaincinv(self.raising, self.lowering, tail)
        exact = (np.log(self.raising / self.lowering) - logit(share)) / self._se
        return np.asarray(np.maximum(exact, -ndtri(tail)))

    def size(self, df: int, overfitting: float) -> Floats:
        """How often the usual 5% chi-square test would reject a true null hypothesis.

        The test has `df` degrees of freedom, and its strongest contrast has these counts. The true
        variance is `overfitting` times the one that the test uses.
        """
        z = np.sqrt(chdtri(df, 0.05) / overfitting)
        sides = []
        for counts in (self, self.reversed):
            share = expit(np.log(counts.raising / counts.lowering) - z * self._se)
            sides.append(chi_square_p(betainc(counts.raising, counts.lowering, share), df))
        return np.asarray(np.mean(sides, axis=0))

    @property
    def has_rare_group(self) -> Flags:
        """Whether the skewness is that of a group with fewer than `FEWEST_EVENTS`."""
        skewness = (1 / self.raising - 1 / self.lowering) / self._se
        return np.asarray(skewness**2 * FEWEST_EVENTS > 1)


def chi_square_p(tail: ArrayLike, df: int) -> Floats:
    """The p of a test on `df` degrees of freedom, from the one-sided p of its strongest contrast.

    A chi-square statistic is the largest z² among all contrasts. So that contrast's z is replaced
    by the normal deviate with the same exact tail, as in a directional test.
    """
    return np.asarray(chdtrc(df, ndtri(np.minimum(tail, 0.5)) ** 2))


def poisson_tail(z: float, jump: float, mid_p: bool = False) -> float:
    """The chance that a score passes z standard deviations, if an event adds `jump` of them.

    Such a score is a Poisson count with mean 1/jump², or minus that count if `jump` is negative.
    With `mid_p`, the observed count itself adds only about half of its probability to the tail.
    """
    if jump**2 * _COUNTLESS < 1:
        return float(ndtr(-z))
    mean = 1 / jump**2
    count = max(mean + z / jump + (0.5 if mid_p else jump < 0), 1e-300)
    return float((gammainc if jump > 0 else gammaincc)(count, mean))
