"""Ensemble voting (Sinnott and Cai 2016): keep what enough perturbed fits keep."""

from dataclasses import dataclass, replace

import numpy as np

from riskset.arrays import Flags, Floats
from riskset.inference.replicates import Replicates

NULL_PERMUTATIONS = 16
FITS_PER_PERMUTATION = 25
NOISE_KEPT = 0.4
SELECTION_SHARE = 0.5
_LOWEST, _HIGHEST = 0.05, 0.95


@dataclass(frozen=True, eq=False)
class Votes:
    share: Floats
    """Of the perturbed fits in which each coefficient is not 0."""
    threshold: float

    @property
    def kept(self) -> Flags:
        return self.share >= self.threshold - 1e-12


def threshold_from_noise(null_shares: Floats) -> float:
    """The share that `NOISE_KEPT` of the covariates reach once they are cut off from the outcome."""
    return float(np.clip(np.quantile(null_shares, 1 - NOISE_KEPT), _LOWEST, _HIGHEST))


def with_selection_noise(voted: Replicates, perturbed: Replicates, shift: Floats) -> Replicates:
    """Each refit on the kept set, moved part of the way to the refit of its weights on all columns.

    The first kind takes the vote as given, and varies too little. The second selects afresh around
    an estimate that holds noise already, and varies too much. `shift` is the voted estimate less
    the first one.
    """
    coef = perturbed.coef + shift
    coef -= voted.coef
    coef *= SELECTION_SHARE
    coef += voted.coef
    return replace(voted, coef=coef, succeeded=voted.succeeded & perturbed.succeeded)
