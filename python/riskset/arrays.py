"""The arrays that pass from the formula layer to the models. They carry no names."""

from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Codes = NDArray[np.int32]
Indices = NDArray[np.intp]

_Array = TypeVar("_Array", bound=NDArray[Any])


def renumbered(numbers: Codes | Indices) -> Codes:
    """In the same order, from 0 and without gaps."""
    return (np.cumsum(np.bincount(numbers) > 0, dtype=np.int32) - 1)[numbers]


def pick_columns(x: Floats, columns: Indices) -> Floats:
    """Ascending `columns` of x, row-major, with no copy when they are all of them."""
    return x if len(columns) == x.shape[1] else x.take(columns, axis=1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Covariates:
    """What a model needs to know about a subject in order to predict. All of it is finite."""

    x: Floats
    """(n, p), row-major, with the design's centre subtracted."""
    offset: Floats | None = None
    strata: Codes | None = None
    """Positions in the design's stratum labels."""
    survived: Floats | None = None
    """The time to which each subject is known to have survived, from which its curve starts."""

    def __len__(self) -> int:
        return len(self.x)

    @property
    def stratum_codes(self) -> Codes:
        return np.zeros(len(self), np.int32) if self.strata is None else self.strata

    def take(self, rows: Indices | Codes | Flags | slice) -> Self:
        """The chosen rows. A `Sample` stays sorted only if `rows` ascends."""
        by_row = {name: part for name, part in vars(self).items() if isinstance(part, np.ndarray)}
        return replace(self, **{name: part[rows] for name, part in by_row.items()})


@dataclass(frozen=True, eq=False, kw_only=True)
class Sample(Covariates):
    """Complete rows with their outcomes, sorted by stratum and then time; ties keep input order."""

    time: Floats
    """Near-ties are already exact ties, also between `start` and `time`."""
    event: Flags
    positions: Indices
    """Each row's place among the kept rows in input order: `result[positions] = values`."""
    start: Floats | None = None
    weights: Floats | None = None
    """Positive case weights."""
    weight_type: str = "counts"
    """Either "counts", where a row stands for that many identical subjects, or "sampling"."""
    cluster: Codes | None = None
    """Numbered from 0. Rows of one cluster may be dependent, so the variance is robust."""
    subject: Codes | None = None
    """Numbered from 0, where `id` says which rows follow the same subject."""
    cause: Codes | None = None
    """With competing risks: 0 for censoring, else the number of the event type."""

    @property
    def case_weights(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def counts(self) -> Floats | None:
        """The weights, if they are numbers of identical subjects."""
        return self.weights if self.weight_type == "counts" else None

    @property
    def units(self) -> Codes | None:
        """Each row's independent unit: its cluster, else its subject. None where rows are units."""
        return self.subject if self.cluster is None else self.cluster

    @property
    def needs_sandwich(self) -> bool:
        """Whether clusters or sampling weights make the model-based variance wrong."""
        return self.cluster is not None or self.weight_type == "sampling"

    def stratum_bounds(self, n_strata: int = 1) -> Codes:
        """Stratum s, of at least `n_strata`, owns the rows bounds[s]:bounds[s + 1]."""
        strata = self.stratum_codes
        codes = np.arange(max(n_strata, int(strata[-1]) + 1) + 1, dtype=np.int32)
        return strata.searchsorted(codes).astype(np.int32)

    def subset(self, chosen: Flags) -> Self:
        """The chosen rows as a whole sample, with its positions and clusters numbered afresh."""
        part = self.take(chosen)
        cluster, subject = (
            None if codes is None else renumbered(codes) for codes in (part.cluster, part.subject)
        )
        positions = renumbered(part.positions).astype(np.intp)
        return replace(part, positions=positions, cluster=cluster, subject=subject)

    def in_input_order(self, values: _Array) -> _Array:
        """Per-row `values` of a whole sample, rearranged as the caller's rows were."""
        result: _Array = np.empty_like(values)
        result[self.positions] = values
        return result
