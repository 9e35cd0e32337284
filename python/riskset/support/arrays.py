"""The arrays that pass from the formula layer to the models. They carry no names."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Codes = NDArray[np.int32]
Indices = NDArray[np.intp]
WeightType = Literal["counts", "sampling"]

_Array = TypeVar("_Array", bound=NDArray[Any])

# Work on many rows goes in blocks of this many numbers (16 MB), so that memory stays small.
_BLOCK_CELLS = 1 << 21


def blocks(rows: int, cells_per_row: int) -> Iterator[slice]:
    """Slices of rows, each small enough that a matrix of their cells is no burden."""
    size = max(1, _BLOCK_CELLS // max(cells_per_row, 1))
    return (slice(start, start + size) for start in range(0, rows, size))


def renumbered(numbers: Codes | Indices) -> Codes:
    """The numbers in the same order, from 0 and without gaps."""
    return (np.cumsum(np.bincount(numbers) > 0, dtype=np.int32) - 1)[numbers]


def sum_by(groups: Codes | Indices | None, values: Floats, size: int = 0) -> Floats:
    """The rows of a matrix summed by group number. Without groups, each row is left alone."""
    if groups is None:
        return values
    from scipy.sparse import csc_array

    n = len(groups)
    shape = (max(size, int(groups.max(initial=-1)) + 1), n)
    return np.asarray(csc_array((np.ones(n), groups, np.arange(n + 1)), shape=shape) @ values)


class Matrix(Protocol):
    """A design matrix: a NumPy array, a SciPy sparse array, or one that is read in blocks.

    Only `Covariates` looks inside it. Of any but a NumPy array it asks what a sparse one offers:
    `x[rows]` for a matrix of the same kind, `x[:, columns].toarray()`, and `x @ coef`.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...
    def __getitem__(self, key: Any, /) -> Any: ...
    def __matmul__(self, coef: Floats, /) -> Any: ...


@dataclass(frozen=True, eq=False, kw_only=True)
class _Rows:
    strata: Codes | None = None
    """Each row's position among the design's stratum labels."""

    def __len__(self) -> int:
        return int(next(iter(self._arrays().values())).shape[0])

    def _arrays(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if hasattr(part, "shape")}

    @property
    def stratum_codes(self) -> Codes:
        return np.zeros(len(self), np.int32) if self.strata is None else self.strata

    def take(self, rows: Indices | Codes | Flags | slice) -> Self:
        """The chosen rows. Outcomes stay sorted only if `rows` ascends."""
        return replace(self, **{name: part[rows] for name, part in self._arrays().items()})


@dataclass(frozen=True, eq=False, kw_only=True)
class Covariates(_Rows):
    """What a model needs to know about subjects in order to predict. All of it is finite."""

    x: Matrix | None = None
    """(n, p), with the design's centre subtracted. Groups that are only strata have none."""
    offset: Floats | None = None
    survived: Floats | None = None
    """The time to which each subject is known to have survived, from which its curve starts."""

    @property
    def width(self) -> int:
        return 0 if self.x is None else self.x.shape[1]

    def columns(self, chosen: Indices | None = None) -> Floats:
        """The ascending `chosen` columns, or all, as a dense row-major array. Do not change it."""
        if self.x is None:
            return np.empty((len(self), 0))
        is_whole = chosen is None or len(chosen) == self.width
        if isinstance(self.x, np.ndarray):
            return self.x if is_whole or chosen is None else self.x.take(chosen, axis=1)
        return np.ascontiguousarray(self.x[:, slice(None) if is_whole else chosen].toarray())

    def times(self, coef: Floats) -> Floats:
        """x·coef: (n,) for one vector of coefficients, or (b, n) for b of them."""
        used = np.flatnonzero(np.atleast_2d(coef).any(axis=0))
        # After selection most coefficients are 0, and their columns need not be read.
        if self.x is None or 8 * len(used) <= self.width:
            return coef[..., used] @ self.columns(used).T
        return coef @ self.x.T if isinstance(self.x, np.ndarray) else (self.x @ coef.T).T

    def linear_predictor(self, coef: Floats) -> Floats:
        """x·coef plus the offset."""
        return self.times(coef) if self.offset is None else self.times(coef) + self.offset


@dataclass(frozen=True, eq=False, kw_only=True)
class Outcomes(_Rows):
    """What happened to each row. Rows are sorted by stratum and time; ties keep input order.

    They are right-censored. With `start` they are start-stop rows, and with `cause` the events are
    of several kinds.
    """

    time: Floats
    """Times that differed by rounding alone are already equal, here and in `start`."""
    event: Flags
    positions: Indices
    """Each row's place among the kept rows in input order: `result[positions] = values`."""
    start: Floats | None = None
    cause: Codes | None = None
    """0 for censoring, or else the number of the kind of event."""
    weights: Floats | None = None
    """Positive case weights."""
    weight_type: WeightType = "counts"
    """With "counts", a row stands for that many identical subjects."""
    cluster: Codes | None = None
    """Numbered from 0. Rows of one cluster may be dependent, so the variance is robust."""
    subject: Codes | None = None
    """Numbered from 0, where `id` says which rows follow the same subject."""

    @property
    def outcomes(self) -> "Outcomes":
        """These alone, without any covariates."""
        return Outcomes(**{field.name: getattr(self, field.name) for field in fields(Outcomes)})

    def with_covariates(self, x: Matrix | None, offset: Floats | None = None) -> "Sample":
        return Sample(**vars(self.outcomes), x=x, offset=offset)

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

    def by_unit(self, scores: Floats) -> Floats:
        """The rows' weighted (n, q) parts in a sum, as independent terms with its covariance.

        A row with count w stands for w subjects, so it adds w times one subject's squared part.
        """
        if self.counts is not None:
            scores = scores / np.sqrt(self.counts)[:, None]
        return sum_by(self.cluster, scores)

    def stratum_bounds(self, n_strata: int = 1) -> Codes:
        """Stratum s, of at least `n_strata`, owns the rows bounds[s]:bounds[s + 1]."""
        strata = self.stratum_codes
        codes = np.arange(max(n_strata, int(strata[-1]) + 1) + 1, dtype=np.int32)
        return strata.searchsorted(codes).astype(np.int32)

    def subset(self, chosen: Flags) -> Self:
        """The chosen rows as a whole sample, with its positions and units numbered afresh."""
        part = self.take(chosen)
        cluster, subject = (
            None if codes is None else renumbered(codes) for codes in (part.cluster, part.subject)
        )
        positions = renumbered(part.positions).astype(np.intp)
        return replace(part, positions=positions, cluster=cluster, subject=subject)

    def in_input_order(self, values: _Array) -> _Array:
        """A value for each row of a whole sample, rearranged as the caller's rows were."""
        result: _Array = np.empty_like(values)
        result[self.positions] = values
        return result


@dataclass(frozen=True, eq=False, kw_only=True)
class Sample(Outcomes, Covariates):
    """The outcomes of a regression's rows, beside their covariates."""
