"""The columns that names refer to, and what a fit learned from them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from riskset.errors import RisksetError
from riskset.formula import text
from riskset.formula.columns import Columns
from riskset.formula.dates import date_labels, read_times
from riskset.formula.syntax import Node
from riskset.formula.values import (
    Basis,
    Column,
    Constant,
    Factor,
    Numbers,
    Value,
    as_factor,
    relabel,
    used_labels,
    with_levels,
)
from riskset.support.arrays import Flags, Floats
from riskset.support.phrases import quoted

_Learned = TypeVar("_Learned")

PINNED = "riskset"
"""The key in `DataFrame.attrs` under which a fold carries the levels of the whole table."""
RULES = "version of the rules"
"""The key of `learned` that fits saved by release 0.1 lack."""


class Pinned(dict[str, Any]):
    """What a fit learned from a whole table, which its folds carry in `DataFrame.attrs`."""

    def __deepcopy__(self, memo: Any) -> "Pinned":
        return self  # pandas would copy it for every column that is read


def levels_key(name: str) -> str:
    return f"levels of {name}"


@dataclass(eq=False)
class Scope:
    """A table in which formulas are evaluated, either to train a fit or as its new rows."""

    columns: Columns
    learned: dict[str, Any] = field(default_factory=lambda: {RULES: 2})
    """What the training rows decided, such as spline knots, scales and levels. It is saved."""
    is_training: bool = True
    has_weight: Flags | None = None
    """The rows with positive weight, which alone are learned from; None if that is all."""
    converted: dict[str, None] = field(default_factory=dict)
    """The names of the text columns that were read as numbers, for the summary."""
    in_utc: bool = False
    """Whether dates with a time zone are read in UTC, and not from their local clock."""

    @property
    def is_from_release_0_1(self) -> bool:
        """Whether the fit was saved by release 0.1, which read dates, text and round() otherwise.

        Such a fit must compute new rows just as it computed its training rows.
        """
        return RULES not in self.learned

    def read(self, name: str) -> Column:
        column = self.columns[name]
        if column.kind == "date" and (self.in_utc or self.is_from_release_0_1):
            return read_times(self.columns.series(name), in_utc=True)
        return column

    def cleaned(self, label: str) -> str:
        return label.strip() if self.is_from_release_0_1 else text.cleaned(label)

    def learn(self, key: str, make: Callable[[], _Learned]) -> _Learned:
        """The value that the training rows gave for `key`. `make` computes it the first time."""
        if key not in self.learned:
            self.learned[key] = make()
        return self.learned[key]  # type: ignore[no-any-return]

    def observed(self, values: Floats, node: Node) -> Floats:
        """The values from which a statistic or a spline's knots are computed.

        As in R, they include those of rows that are later dropped for another column's missing
        value.
        """
        self.require_finite(values, node.text, self.has_weight)
        values = values if self.has_weight is None else values[self.has_weight]
        values = values[~np.isnan(values)]
        if not len(values):
            raise RisksetError(f"{node.text} is missing in every row. Leave it out.")
        return values

    def require_finite(self, values: Floats, name: str, rows: Flags | None) -> None:
        infinite = np.isinf(values) if rows is None else np.isinf(values) & rows
        if infinite.any():
            raise RisksetError(
                f"{name} is infinite in {self.columns.rows(infinite)}. Correct those values or "
                "make them missing; for the log of a zero, use log1p."
            )

    def column(self, value: Value, node: Node) -> Column:
        if isinstance(value, Basis):
            raise RisksetError(f"{node.text} makes several columns, so it must stand as a term.")
        if isinstance(value, Constant):
            raise RisksetError(f"{node.text} is a constant, where a column is needed.")
        return value

    def numbers(self, value: Value, node: Node) -> Floats:
        """A column's number in each row, or a constant's own numbers."""
        if isinstance(value, Constant):
            if any(isinstance(item, str) for item in value.items):
                raise RisksetError(f"{node.text} is text, where a number is needed.")
            return np.array(value.items, np.float64)
        column = self.column(value, node)
        if isinstance(column, Factor):
            self.converted[node.text] = None
            return text.as_numbers(column, node.text)
        return column.values.astype(np.float64, copy=False)

    def row_numbers(self, value: Value, node: Node) -> Floats:
        """A number for each row. Constants and dates are refused."""
        if isinstance(value, Numbers) and value.kind == "date":
            raise RisksetError(
                f"{node.text} holds dates. Subtract another date for the days between them, or "
                f"write as.numeric({node.text}) for the days since 1970."
            )
        return self.numbers(self.column(value, node), node)

    def factor(self, value: Value, node: Node) -> Factor:
        factor = as_factor(column := self.column(value, node))
        if column.kind == "date" and not self.is_from_release_0_1:
            return relabel(factor, date_labels(factor.labels), "declared")
        if isinstance(column, Numbers):
            return self.named_as_in_r(factor, column, node)
        if self.is_from_release_0_1:
            return relabel(factor, [label.strip() for label in factor.labels], factor.kind)
        factor = text.tidy(factor, node.text)
        return (
            with_levels(factor, text.in_order(factor.labels)) if factor.kind == "text" else factor
        )

    def named_as_in_r(self, factor: Factor, column: Column, node: Node) -> Factor:
        """Gives numeric levels R's labels, in which 200000 is "2e+05" if it is stored as a float.

        New rows are labelled as the training rows were, however they store their numbers.
        """
        key = f"scientific names for {node.text}"
        is_float = isinstance(column, Numbers) and column.values.dtype.kind == "f"
        if not (is_float if self.is_training else key in self.learned):
            return factor
        labels = tuple(map(text.as_r_prints, factor.labels))
        if labels != factor.labels:
            self.learned[key] = True
        return factor._replace(labels=labels)

    def known_levels(self, factor: Factor, name: str, rows: Flags | None = None) -> Factor:
        """The factor recoded on the levels of the training `rows`. An unseen level is refused."""
        key = levels_key(name)
        pinned = self.columns.frame.attrs.get(PINNED, {})
        labels = self.learn(key, lambda: pinned.get(key) or used_labels(factor, rows))
        coded = with_levels(factor, labels)
        if not self.is_training:
            unseen = (coded.codes < 0) & (factor.codes >= 0)
            unseen = unseen if rows is None else unseen & rows
            if unseen.any():
                raise RisksetError(
                    f"{name} is {quoted(used_labels(factor, unseen))} in "
                    f"{self.columns.rows(unseen)}, which the fit has not seen. It knows "
                    f"{quoted(labels)}: use those, or leave the rows out."
                )
        return coded
