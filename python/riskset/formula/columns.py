"""The caller's table, read one column at a time and never changed."""

import difflib
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from copy import copy
from enum import Enum
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from riskset.errors import RisksetError
from riskset.formula.dates import as_times, read_times
from riskset.formula.syntax import name_node
from riskset.formula.tables import LARGEST_EXACT, from_members, read_table
from riskset.formula.text import as_logical, as_numbers, non_numbers
from riskset.formula.values import Column, Factor, Numbers, label_of, relabel, with_levels
from riskset.support.arrays import Flags, Indices
from riskset.support.phrases import counted, listed, quoted, shortened

# Numeric columns are copied out as one block in a table that is at least this wide and at most
# this long. In a longer one the copy costs more than making a Series of each column.
_FEWEST_BLOCK_COLUMNS, _MOST_BLOCK_ROWS = 20, 2000


def read_series(series: "pd.Series[Any]", name: str) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
        return Numbers(series.to_numpy())
    if isinstance(dtype, pd.ArrowDtype) and (
        dtype.kind in "mM" or dtype.name.startswith("dictionary")
    ):
        # Arrow's own conversion keeps a dictionary's order, and a timestamp's unit and zone.
        series = series.array.__arrow_array__().to_pandas(date_as_object=False)
        dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        labels: list[str | None] = [label_of(value) for value in dtype.categories]
        factor = Factor(np.asarray(series.cat.codes, np.int32), ())
        return _without_blanks(factor, labels, "ordered" if dtype.ordered else "category")
    if dtype.kind in "biuf":
        values = series.to_numpy(np.float64, na_value=np.nan)
        if dtype.kind in "bf" or not (np.abs(values) >= LARGEST_EXACT).any():
            return Numbers(values, "logical" if dtype.kind == "b" else "number")
    if dtype.kind in "mM":
        return read_times(series)
    return _read_objects(series, name)


def _without_blanks(factor: Factor, labels: list[str | None], kind: str) -> Factor:
    return relabel(factor, [text if text and text.strip() else None for text in labels], kind)


def _read_objects(series: "pd.Series[Any]", name: str) -> Column:
    """Text or Python objects, as dates, logical values, numbers or else text levels."""
    try:
        codes, distinct = pd.factorize(series)
    except (TypeError, NotImplementedError):
        raise RisksetError(f"{name} holds lists or the like. Give it one value a row.") from None
    values = np.asarray(distinct, dtype=object)
    kind = pd.api.types.infer_dtype(values)
    if kind in ("date", "datetime", "datetime64", "timedelta", "timedelta64"):
        return read_times(series)
    if len(values) and isinstance(values[0], Enum) and not isinstance(values[0], int):
        return read_series(pd.Series(from_members(series, type(values[0]))), name)
    if kind in ("complex", "bytes"):
        raise RisksetError(f"{name} holds {kind} values. Convert it to real numbers or to text.")
    labels: list[str | None] = [
        v if type(v) is str else repr(v) if type(v) is float and v % 1 else label_of(v)
        for v in values.tolist()
    ]
    text = _without_blanks(Factor(codes.astype(np.int32), ()), labels, "text")
    text = with_levels(text, tuple(sorted(text.labels)))
    if logical := as_logical(text):
        return logical
    if (kind != "string" or not text.labels) and not non_numbers(text):
        numbers = as_numbers(text, name)
        if not (np.abs(numbers) >= LARGEST_EXACT).any():
            return Numbers(numbers)
    return text


class Columns:
    """A table whose columns are converted to `Numbers` or a `Factor` when first asked for.

    Of a table from another library than pandas, only the `wanted` columns are taken; None is all.
    """

    def __init__(self, data: Any, wanted: Collection[str] | None = None) -> None:
        self.frame, self._labels = read_table(data, wanted)
        if self.frame.columns.nlevels > 1:
            raise RisksetError("The columns have several levels of names. Flatten them to one.")
        self.names = list(map(str, self._labels))
        self._places = dict(zip(self.names, range(len(self.names)), strict=True))
        self.index, self.n_rows = self.frame.index, len(self.frame)
        self._read: dict[str, Column] = {}
        self._chosen: Indices | None = None

    def subset(self, rows: Indices) -> Self:
        """These rows as a table of their own. The values in the others are never looked at."""
        part = copy(self)
        part.index, part.n_rows, part._chosen, part._read = self.index[rows], len(rows), rows, {}
        return part

    @property
    def whole(self) -> "Columns":
        """The caller's table, of which this may be a subset."""
        return self if self._chosen is None else Columns(self.frame)

    def chosen(self, series: "pd.Series[Any]") -> "pd.Series[Any]":
        """This table's rows of a column of the whole."""
        return series if self._chosen is None else series.take(self._chosen)

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def __getitem__(self, name: str) -> Column:
        if name not in self._read:
            self._read[name] = read_series(self.series(name), name)
        return self._read[name]

    def series(self, name: str) -> "pd.Series[Any]":
        return self.chosen(self.frame[self._labels[self.place(name)]])

    def select(self, names: Iterable[str]) -> pd.DataFrame:
        """These columns of the whole table."""
        labels = [self._labels[self.place(name)] for name in names]
        return self.frame.take(self.frame.columns.get_indexer_for(pd.Index(labels)), axis=1)

    def place(self, name: str) -> int:
        if name not in self._places:
            raise self._absent(name)
        if len(self._places) < len(self.names) and name in self._repeated:
            raise RisksetError(f"The data have several columns named {name!r}. Rename or drop one.")
        return self._places[name]

    @cached_property
    def _repeated(self) -> set[str]:
        return {name for name, count in Counter(self.names).items() if count > 1}

    def read_numeric_block(self, names: list[str]) -> None:
        """Reads those of the named columns that are numeric, in one block for each type.

        It changes no value. With 20,000 gene columns it makes the whole formula three times as fast
        as reading each column when it is needed.
        """
        if len(names) < _FEWEST_BLOCK_COLUMNS or len(self.frame) > _MOST_BLOCK_ROWS:
            return
        dtypes = dict(zip(map(str, self.frame.columns.tolist()), self.frame.dtypes, strict=True))
        by_type = defaultdict(list)
        for name in names:
            by_type[dtypes.get(name)].append(name)
        for dtype, read in by_type.items():
            if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
                block = self.select(read).to_numpy()
                block = block if self._chosen is None else block[self._chosen]
                self._read.update(zip(read, map(Numbers, block.T), strict=True))

    def rows(self, chosen: Flags) -> str:
        """The chosen rows by label, for a message."""
        places = np.flatnonzero(chosen)
        labels = listed(shortened(str(label)) for label in self.index[places[:5]])
        return f"{counted(len(places), 'row')} ({labels}{', ...' * (len(places) > 5)})"

    def _absent(self, name: str) -> RisksetError:
        def key(text: str) -> str:
            return unicodedata.normalize("NFKC", text[:100]).strip().casefold()

        by_key = {key(other): other for other in self.names}
        nearest: Iterable[str] = difflib.get_close_matches(key(name), by_key, 1, 0.65)
        hint = f"They have {quoted(self.names) or 'no columns'}."
        for match in nearest:
            hint = f"Did you mean {name_node(by_key[match]).text}?"
        if name in self.frame.index.names:
            hint = "It is in the index: pass data.reset_index()."
        if name in ("True", "False", "None"):
            hint = "A formula spells these TRUE, FALSE and NA."
        return RisksetError(f"The data have no column {shortened(name)!r}. {hint}")


def as_series(column: Column) -> "pd.Series[Any]":
    """What `read_series` would read as `column`, with its kind."""
    if isinstance(column, Factor):
        dtype = pd.CategoricalDtype(list(column.labels), ordered=column.kind == "ordered")
        series = pd.Series(pd.Categorical.from_codes(column.codes, dtype=dtype))
        return series.astype(object) if column.kind == "text" else series
    if column.kind in ("duration", "date"):
        return as_times(column)
    series = pd.Series(column.values)
    return series.astype("boolean") if column.kind == "logical" else series
