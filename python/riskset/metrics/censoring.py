"""The Kaplan-Meier curve of censoring, whose inverse weights the rows that stay observed."""

from dataclasses import dataclass

import numpy as np

from riskset.arrays import Flags, Floats, Indices


@dataclass(frozen=True, eq=False)
class Censoring:
    """G(t), the chance of staying uncensored past t. At a tied time, events come first."""

    times: Floats
    """The distinct times."""
    place: Indices
    """Each row's place in `times`."""
    censored: Flags
    exposed: Floats
    """Weight that could be censored at each time."""
    hazard: Floats
    curve: Floats
    """1, and then G after each time."""

    @classmethod
    def of(cls, time: Floats, event: Flags, weights: Floats) -> "Censoring":
        """From rows sorted by time."""
        is_first = np.r_[True, time[1:] != time[:-1]]
        place = np.cumsum(is_first) - 1
        lost = np.bincount(place, weights * ~event)
        later = np.r_[np.cumsum(np.bincount(place, weights)[:0:-1])[::-1], 0.0]
        exposed = later + lost
        hazard = np.divide(lost, exposed, out=np.zeros_like(lost), where=lost > 0)
        curve = np.r_[1.0, np.cumprod(1 - hazard)]
        return cls(time[is_first], place, ~event, exposed, hazard, curve)

    @property
    def before_each_row(self) -> Floats:
        return self.curve[self.place]

    def steps(self, times: Floats | float) -> Indices:
        """The places in `curve` that hold G just before `times`."""
        return np.asarray(np.searchsorted(self.times, times))

    def reliance(self, steps: Indices, terms: Floats) -> Floats:
        """Totals of the `terms` that divide by each entry of `curve`."""
        return np.bincount(steps, terms, len(self.curve)).astype(np.float64, copy=False)

    def influence(self, reliance: Floats) -> Floats:
        """Derivative in each row's weight of −Σ_k reliance[k]·log curve[k].

        A sum of inverse-weighted terms has this much more influence than it would if G were known.
        """
        after = np.cumsum(reliance[:0:-1])[::-1]
        staying = self.exposed * (1 - self.hazard)
        jump = np.divide(after, staying, out=np.zeros_like(after), where=staying > 0)
        drift = np.r_[0.0, np.cumsum(jump * self.hazard)]
        result: Floats = self.censored * jump[self.place] - drift[self.place + self.censored]
        return result
