"""Cross-validation folds that share out the events evenly and keep each unit whole."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from riskset.inference.draws import stable_generator
from riskset.support.arrays import Codes, Flags, Floats, Indices, Outcomes

_MOST_COPIES = 2_000_000


def assign_folds(event: Flags, units: Codes | None, count: int, seed: int | list[int]) -> Indices:
    """Each row's fold. With fewer units than `count`, each unit is a fold."""
    events = event.astype(np.intp) if units is None else np.bincount(units, event)
    shuffled = stable_generator(seed).permutation(len(events))
    order = shuffled[np.argsort(-events[shuffled], kind="stable")]
    # Dealt there and back, so that no fold gets the largest unit of every round.
    rounds, places = np.divmod(np.arange(len(order)), count)
    folds = np.empty(len(order), np.intp)
    folds[order] = np.where(rounds % 2, count - 1 - places, places)
    return folds if units is None else folds[units]


def copies_of(counts: Floats, most: int) -> tuple[Indices, Floats]:
    """Counted rows written out: the row that each copy comes from, and the copy's count.

    That count is 1, unless the copies would outnumber both `most` and four times the rows. Then
    they come in batches of about equal size.
    """
    batches = np.ceil(counts / np.ceil(counts.sum() / max(most, 4 * len(counts))))
    rows = np.repeat(np.arange(len(counts)), batches.astype(np.intp))
    places = np.arange(len(rows)) - (np.cumsum(batches) - batches)[rows]
    size, left_over = np.divmod(counts, batches)
    return rows, size[rows] + (places < left_over[rows])


class Folds(NamedTuple):
    """Rows cut into pieces, each of which lies in one fold. Only a counted row has several."""

    rows: Indices
    """The row that each piece comes from, ascending."""
    weights: Floats
    labels: Indices
    """(repeat, piece): the fold."""

    @classmethod
    def of(
        cls, sample: Outcomes, units: Codes | None, count: int, seeds: Sequence[int | list[int]]
    ) -> Self:
        """A split for each seed. A counted row's copies fall as they would if written out."""
        rows, weights = np.arange(len(sample)), sample.case_weights
        if units is None and sample.counts is not None:
            rows, weights = copies_of(weights, _MOST_COPIES)
        labels = np.array([assign_folds(sample.event[rows], units, count, seed) for seed in seeds])
        if len(rows) == len(sample):
            return cls(rows, weights, labels)
        pieces = rows
        for split in labels:
            _, first, pieces = np.unique(pieces * count + split, True, True)
        return cls(rows[first], np.bincount(pieces, weights).astype(float), labels[:, first])

    def held_out(self, fold: int) -> Floats:
        """Each row's weight in this fold of the first split."""
        return np.bincount(self.rows, self.weights * (self.labels[0] == fold)).astype(float)
