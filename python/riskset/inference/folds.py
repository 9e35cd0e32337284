"""Cross-validation folds that share out the events evenly and keep each unit whole."""

import numpy as np

from riskset.arrays import Codes, Flags, Indices


def assign_folds(event: Flags, units: Codes | None, count: int, seed: int | list[int]) -> Indices:
    """Each row's fold. With fewer units than `count`, each unit is a fold."""
    events = event.astype(np.intp) if units is None else np.bincount(units, event)
    shuffled = np.random.default_rng(seed).permutation(len(events))
    order = shuffled[np.argsort(-events[shuffled], kind="stable")]
    # Dealt there and back, so that no fold gets the largest unit of every round.
    rounds, places = np.divmod(np.arange(len(order)), count)
    folds = np.empty(len(order), np.intp)
    folds[order] = np.where(rounds % 2, count - 1 - places, places)
    return folds if units is None else folds[units]
