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

    def at(self, times: Floats) -> Floats:
        return self.curve[np.searchsorted(self.times, times, side="right")]

    def influence(self, reliance: Floats) -> Floats:
        """Derivative in each row's weight of −Σ_k reliance[k]·log curve[k].

        A sum of inverse-weighted terms has this much more influence than it would if G were known,
        where reliance[k] totals its terms that divide by curve[k].
        """
        after = np.cumsum(reliance[:0:-1])[::-1]
        staying = self.exposed * (1 - self.hazard)
        jump = np.divide(after, staying, out=np.zeros_like(after), where=staying > 0)
        drift = np.r_[0.0, np.cumsum(jump * self.hazard)]
        result: Floats = self.censored * jump[self.place] - drift[self.place + self.censored]
        return result
