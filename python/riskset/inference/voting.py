"""Ensemble voting (Sinnott and Cai 2016): keep what enough perturbed fits keep."""

from dataclasses import dataclass, replace

import numpy as np

from riskset.inference.coefficients import Status
from riskset.inference.replicates import Replicates
from riskset.support.arrays import Flags, Floats, blocks

NULL_PERMUTATIONS = 16
"""The most permutations of the rows, which make the null covariates that set the threshold."""
FITS_PER_PERMUTATION = 25
NULLS_KEPT = 0.4
"""The share of null covariates that the vote keeps. It is lenient, so as to keep weak signals."""
SELECTION_SHARE = 0.5
"""How far `with_selection_error` moves each refit."""
_MOST_NULLS_PER_EVENT = 0.125
_LOWEST, _HIGHEST = 0.05, 0.95  # bounds on the threshold


@dataclass(frozen=True, eq=False)
class Votes:
    share: Floats
    """For each coefficient, the share of the perturbed fits in which it is not 0."""
    threshold: float

    @property
    def kept(self) -> Flags:
        return self.share >= self.threshold - 1e-12


def permutation_threshold(null_shares: Floats, covariates_per_event: float) -> float:
    """The share of votes that a covariate needs, from the shares that null covariates get.

    It lets `NULLS_KEPT` of the null covariates through, or fewer if that would be more than one
    for every eight events.
    """
    kept = min(NULLS_KEPT, _MOST_NULLS_PER_EVENT / covariates_per_event)
    return float(np.clip(np.quantile(null_shares, 1 - kept), _LOWEST, _HIGHEST))


def with_selection_error(voted: Replicates, perturbed: Replicates, per_event: float) -> Replicates:
    """The `voted` refits, made to vary as much as if the covariates had been chosen anew in each.

    They use only the covariates that the vote kept, and so vary too little. Each is moved part of
    the way to the `perturbed` refit with the same weights, which selected among all covariates.
    Resampling, like a sandwich, also understates a variance by the factor 1 − `per_event`, where
    that is the number of coefficients for each event. So the deviations are divided by its root.
    """
    succeeded = voted.succeeded & perturbed.succeeded
    # An unpenalized coefficient that ran to infinity stays there.
    finite = np.flatnonzero(~(voted.status == Status.INFINITE).any(axis=0))
    coef = voted.coef.copy()
    for block in blocks(len(finite), len(coef)):
        own, other = voted.coef[:, finite[block]], perturbed.coef[:, finite[block]]
        moved = own + SELECTION_SHARE * (other - own)
        deviations = (moved - moved[succeeded].mean(axis=0)) / np.sqrt(1 - min(per_event, 0.5))
        coef[:, finite[block]] = own[succeeded].mean(axis=0) + deviations
    return replace(voted, coef=coef, succeeded=succeeded)
