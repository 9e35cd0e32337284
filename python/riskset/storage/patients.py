"""Counting the patients behind a number, and summaries that belong to at least five of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import floor, log2, sqrt
from typing import Self

import numpy as np

from riskset.support.arrays import Codes, Flags, Floats, Indices, Outcomes

FEWEST = 5
"""No number in a fit saved without its data may rest on fewer patients than this."""

# Without `id`, clusters of at most this many rows on average are taken to be patients.
_MOST_ROWS_OF_A_PATIENT = 10
# Pooled times sit this irrational share of a step off their grid, where no recorded time falls.
_OFF_GRID = sqrt(2) / 3


@dataclass(frozen=True, eq=False)
class Patients:
    """Who the patients are behind the rows of a sample."""

    who: Codes | Indices
    """The number of each row's patient."""
    size: Floats
    """How many identical patients each row stands for."""
    caveat: str = ""
    """For messages, where clusters were taken for patients: that they were, and the remedy."""

    @classmethod
    def of(cls, sample: Outcomes) -> Self:
        """By `id` if it was given. Otherwise a cluster that could be one patient counts as one."""
        size = np.ones(len(sample)) if sample.counts is None else sample.counts
        if sample.subject is None and sample.cluster is not None:
            count = int(sample.cluster.max()) + 1
            if sample.start is not None or len(sample) <= _MOST_ROWS_OF_A_PATIENT * count:
                caveat = (
                    " Without id=, each cluster counts as one patient, since its rows may all be "
                    f"one patient's, and there are {count:,}. Fit again with id= naming patients."
                )
                return cls(sample.cluster, size, caveat)
        return cls(np.arange(len(sample)) if sample.subject is None else sample.subject, size)

    def count(self, rows: Indices | Flags | slice = slice(None)) -> float:
        """The number of different patients in `rows`."""
        return float(self.size[rows][np.unique(self.who[rows], return_index=True)[1]].sum())

    def count_by(self, codes: Codes | Indices, rows: Indices, length: int) -> Floats:
        """The number of patients with each code, where `codes` are those of `rows`."""
        pairs = codes.astype(np.int64) * len(self.who) + self.who[rows]
        once = np.unique(pairs, return_index=True)[1]
        return np.bincount(codes[once], self.size[rows][once], length).astype(float)

    def first_few(self, rows: Indices) -> Indices:
        """The first row of each patient in `rows`, until there are `FEWEST` patients."""
        rows = rows[np.sort(np.unique(self.who[rows], return_index=True)[1])]
        return rows[: np.cumsum(self.size[rows]).searchsorted(FEWEST) + 1]

    def runs(self, rows: Indices, times: Floats, least: float = FEWEST) -> Iterator[Indices]:
        """Consecutive parts of `rows`, in order of `times`, with `least` patients or more.

        Tied rows stay together and a remainder joins the last part. Too few rows give no part.
        """
        cuts, seen, total = [], set[int](), 0.0
        can_cut = np.diff(times[rows], append=np.inf) != 0
        columns = self.who[rows].tolist(), self.size[rows].tolist(), can_cut.tolist()
        for place, (who, size, is_last_tie) in enumerate(zip(*columns, strict=True), 1):
            total += size * (who not in seen)
            seen.add(who)
            if is_last_tie and total >= least:
                cuts.append(place)
                seen, total = set(), 0.0
        return iter(np.split(rows, cuts[:-1]) if cuts else ())


def rounded(value: float, digits: int = 3) -> float:
    """To that many significant digits. A sum given in full could be solved for its few terms."""
    return float(f"{value:.{digits}g}")


def span(values: Floats, weights: Floats) -> tuple[float, float]:
    """The ends of the uniform distribution with the mean and variance of `values`.

    They are mean ± √3·SD, with the mean and the half-width rounded to about a tenth of the range.
    Values that all tie belong to no single patient, and stay as they are.
    """
    low, high = float(values.min()), float(values.max())
    if low == high:
        return low, high
    step, mean = 2.0 ** floor(log2((high - low) / 8)), np.average(values, weights=weights)
    deviation = sqrt(np.average((values - mean) ** 2, weights=weights))
    centre = (floor(mean / step) + _OFF_GRID) * step
    half = max(round(sqrt(3) * deviation / step), 1) * step
    half = min(half, centre) if low >= 0 else half
    return centre - half, centre + half


def extreme(values: Floats, rows: Indices, patients: Patients, highest: bool) -> float:
    """An estimate of the least or greatest of `values[rows]`, from the five patients nearest it."""
    few = patients.first_few(rows[np.argsort(-values[rows] if highest else values[rows])])
    return span(values[few], patients.size[few])[highest]


def shared_means(x: Floats, means: Floats, rows: Indices, patients: Patients) -> Floats:
    """The `means` of `x[rows]`, with a column's usual value where few patients have any other.

    The mean of a column that is 0 for all patients but one would give that patient's value.
    """
    x, means = x[rows], means.copy()
    usual = np.median(x, axis=0)
    differs = x != usual
    for j in np.flatnonzero(2 * differs.sum(axis=0) < len(rows)):
        if patients.count(rows[differs[:, j]]) < FEWEST <= patients.count(rows[~differs[:, j]]):
            means[j] = usual[j]
    return means
