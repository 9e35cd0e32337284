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


@dataclass(frozen=True, eq=False, kw_only=True)
class Covariates:
    """What a model needs to know about a subject in order to predict. All of it is finite."""

    x: Floats
    """(n, p), row-major, with the design's centre subtracted."""
    offset: Floats | None = None
    strata: Codes | None = None
    """Positions in the design's stratum labels."""

    def __len__(self) -> int:
        return len(self.x)

    @property
    def stratum_codes(self) -> Codes:
        return np.zeros(len(self), np.int32) if self.strata is None else self.strata

    def take(self, rows: Indices | Flags | slice) -> Self:
        """The chosen rows. A `Sample` stays sorted only if `rows` ascends."""
        present = {name: value for name, value in vars(self).items() if value is not None}
        return replace(self, **{name: value[rows] for name, value in present.items()})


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
    cluster: Codes | None = None
    """Numbered from 0."""
    cause: Codes | None = None
    """With competing risks: 0 for censoring, else the number of the event type."""

    @property
    def case_weights(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    def stratum_bounds(self, n_strata: int = 1) -> Codes:
        """Stratum s, of at least `n_strata`, owns the rows bounds[s]:bounds[s + 1]."""
        strata = self.stratum_codes
        codes = np.arange(max(n_strata, int(strata[-1]) + 1) + 1, dtype=np.int32)
        return strata.searchsorted(codes).astype(np.int32)

    def subset(self, chosen: Flags) -> Self:
        """The chosen rows as a whole sample, with its positions and clusters numbered afresh."""
        part = self.take(chosen)
        cluster = None if part.cluster is None else renumbered(part.cluster)
        return replace(part, positions=renumbered(part.positions).astype(np.intp), cluster=cluster)

    def in_input_order(self, values: _Array) -> _Array:
        """Per-row `values` of a whole sample, rearranged as the caller's rows were."""
        result: _Array = np.empty_like(values)
        result[self.positions] = values
        return result
