"""A score with each row's influence on it, from which every standard error follows."""

from dataclasses import dataclass

import numpy as np

from riskset.arrays import Codes, Floats


@dataclass(frozen=True, eq=False)
class Score:
    """An estimate and its infinitesimal jackknife: weight × derivative in that row's weight."""

    estimate: float
    influence: Floats

    def se(self, cluster: Codes | None) -> float:
        totals = self.influence if cluster is None else np.bincount(cluster, self.influence)
        return float(np.sqrt(np.square(totals).sum()))

    @classmethod
    def undefined(cls, n: int) -> "Score":
        return cls(np.nan, np.full(n, np.nan))
