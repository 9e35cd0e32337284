"""The kinds of value that a formula computes with. Missing is NaN, or a factor's code −1."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from riskset._core import design as kernels
from riskset.support.arrays import Codes, Flags, Floats, Indices


class Numbers(NamedTuple):
    values: NDArray[Any]
    """Integers stay integers until they are computed with, so that long IDs stay distinct."""
    kind: str = "number"
    """One of "number", "logical", "duration" and "date". The last two count days."""


class Factor(NamedTuple):
    codes: Codes
    labels: tuple[str, ...]
    kind: str = "category"
    """A categorical column is "category" or "ordered", and one of strings is "text". Levels that
    the formula made are "declared", and need no check for typing errors."""


class Basis(NamedTuple):
    """Several columns for one variable."""

    columns: list[Floats]


class Constant(NamedTuple):
    """What R calls a vector, written in the formula or learned from the training rows."""

    items: tuple[Any, ...]


Column = Numbers | Factor
Value = Numbers | Factor | Basis | Constant


def label_of(value: Any) -> str:
    """A level's name, the same for 2 and 2.0."""
    if isinstance(value, str):
        return str.__str__(value)  # plain text, also for the member of an Enum
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float | np.floating):
        number = float(value)
        return f"{number:.15g}" if number % 1 or abs(number) > 2**53 else str(int(number))
    return str(value)


def missing_in(value: Column | Basis) -> Flags:
    if isinstance(value, Factor):
        return value.codes < 0
    flags: Flags = np.isnan(value.columns[0] if isinstance(value, Basis) else value.values)
    return flags


def take(column: Column, rows: Indices | Flags) -> Column:
    if isinstance(column, Factor):
        return column._replace(codes=column.codes[rows])
    return column._replace(values=column.values[rows])


def recode(codes: Codes, new_codes: list[int]) -> Codes:
    """Level k becomes new_codes[k]; the missing stay missing."""
    return np.array([*new_codes, -1], np.int32).take(codes)


def relabel(factor: Factor, labels: list[str | None], kind: str) -> Factor:
    """Levels given one label merge, and those given None go missing."""
    places = {label: k for k, label in enumerate(dict.fromkeys(filter(None, labels)))}
    codes = factor.codes
    if len(places) < len(labels):
        codes = recode(codes, [places.get(label or "", -1) for label in labels])
    return Factor(codes, tuple(places), kind)


def with_levels(factor: Factor, labels: tuple[str, ...]) -> Factor:
    """Values that are not among `labels` go missing."""
    if labels == factor.labels:
        return factor
    places = dict(zip(labels, range(len(labels)), strict=True))
    codes = recode(factor.codes, [places.get(label, -1) for label in factor.labels])
    return Factor(codes, labels, factor.kind)


def used_labels(factor: Factor, rows: Flags | None = None) -> tuple[str, ...]:
    if unused := {*kernels.unused_levels(factor.codes, len(factor.labels), rows)}:
        return tuple(label for k, label in enumerate(factor.labels) if k not in unused)
    return factor.labels


def as_factor(column: Column) -> Factor:
    """A column's distinct values as levels, in ascending order."""
    if isinstance(column, Factor):
        return column
    if column.kind != "logical" and (
        whole := kernels.whole_levels(column.values.astype(float, copy=False))
    ):
        return Factor(*whole, "declared")
    codes, distinct = pd.factorize(column.values, sort=True)
    if column.kind == "logical":
        distinct = distinct.astype(bool)
    labels = tuple(map(label_of, distinct.tolist()))
    return relabel(Factor(codes.astype(np.int32), labels), list(labels), "declared")


def crossed(factors: list[Factor], separator: str = ", ") -> Factor:
    """The combinations that occur, the last factor's levels varying fastest."""
    result = factors[0]
    for factor in factors[1:]:
        width = len(factor.labels)
        cells = result.codes.astype(np.int64) * width + factor.codes
        present = (result.codes >= 0) & (factor.codes >= 0)
        codes = np.full(len(cells), -1, np.int32)
        codes[present], distinct = pd.factorize(cells[present], sort=True)
        pairs = (divmod(cell, width) for cell in distinct.tolist())
        labels = [f"{result.labels[a]}{separator}{factor.labels[b]}" for a, b in pairs]
        if len({*labels}) < len(labels):  # a level holds the separator
            pairs = (divmod(cell, width) for cell in distinct.tolist())
            labels = [f"{result.labels[a]!r}{separator}{factor.labels[b]!r}" for a, b in pairs]
        result = Factor(codes, tuple(labels), "declared")
    return result
