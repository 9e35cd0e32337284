"""Ensemble voting (Sinnott and Cai 2016): keep what enough perturbed fits keep."""

from dataclasses import dataclass, replace

import numpy as np

from riskset.inference.coefficients import Status
from riskset.inference.replicates import Replicates
from riskset.support.arrays import Flags, Floats, blocks

NULL_PERMUTATIONS = 16
FITS_PER_PERMUTATION = 25
NOISE_KEPT = 0.4
SELECTION_SHARE = 0.5
_NOISE_PER_EVENT = 0.125
_LOWEST, _HIGHEST = 0.05, 0.95


@dataclass(frozen=True, eq=False)
class Votes:
    share: Floats
    """Of the perturbed fits in which each coefficient is not 0."""
    threshold: float

    @property
    def kept(self) -> Flags:
        return self.share >= self.threshold - 1e-12


def threshold_from_noise(null_shares: Floats, covariates_per_event: float) -> float:
    """The share that some of the covariates reach once they are cut off from the outcome.

    That is `NOISE_KEPT` of them, or fewer where so many would swamp the events.
    """
    kept = min(NOISE_KEPT, _NOISE_PER_EVENT / covariates_per_event)
    return float(np.clip(np.quantile(null_shares, 1 - kept), _LOWEST, _HIGHEST))


def with_selection_error(voted: Replicates, perturbed: Replicates, per_event: float) -> Replicates:
    """Each refit on the kept set, moved part of the way to the refit of its weights on all columns.

    The first kind takes the vote as given, and so varies too little. `per_event` is the number of
    coefficients fitted for each event, by which resampling, like a sandwich, falls short.
    """
    succeeded = voted.succeeded & perturbed.succeeded
    # An unpenalized coefficient that ran to infinity stays there.
    finite = np.flatnonzero(~(voted.status == Status.INFINITE).any(axis=0))
    coef = voted.coef.copy()
    for block in blocks(len(finite), len(coef)):
        own, other = voted.coef[:, finite[block]], perturbed.coef[:, finite[block]]
        mixed = own + SELECTION_SHARE * (other - own)
        spread = (mixed - mixed[succeeded].mean(axis=0)) / np.sqrt(1 - min(per_event, 0.5))
        coef[:, finite[block]] = own[succeeded].mean(axis=0) + spread
    return replace(voted, coef=coef, succeeded=succeeded)
