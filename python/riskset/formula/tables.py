"""Tables and columns of other libraries as pandas ones, with every value and level order intact."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import Enum
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from riskset.errors import RisksetError
from riskset.formula.values import label_of

LARGEST_EXACT = 2**53
"""Floating point cannot tell larger whole numbers from their neighbours."""


def as_frame(data: Any) -> pd.DataFrame:
    """Any table that a fitter takes, with all its columns."""
    return read_table(data, None)[0]


def read_table(data: Any, wanted: Collection[str] | None) -> tuple[pd.DataFrame, list[Any]]:
    """A frame with at least those of the `wanted` columns that exist, and the labels of all."""
    if not isinstance(data, pd.DataFrame):
        try:
            if isinstance(table := _wrapped(data), nw.DataFrame | nw.LazyFrame):
                return _from_table(table, wanted)
            data = _from_python(data)
        except RisksetError:
            raise
        except (ValueError, TypeError) as error:
            raise RisksetError(f"The data do not make a table: {error}") from error
    return data, data.columns.tolist()


def _wrapped(data: Any) -> Any:
    if isinstance(data, np.ndarray | Mapping | list):
        return data
    return nw.from_native(data, pass_through=True, allow_series=True)


def _from_python(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.Series):
        return pd.DataFrame([data.to_dict()], index=[data.name or 0])
    if isinstance(data, Mapping):
        # Series are matched by position, where pandas would align their labels.
        index = next((part.index for part in data.values() if isinstance(part, pd.Series)), None)
        if not any(map(pd.api.types.is_list_like, data.values())):
            index = pd.RangeIndex(1)
        columns = {
            name: part.set_axis(index)
            if isinstance(part, pd.Series) and index is not None
            else as_array(part)
            for name, part in data.items()
        }
        return pd.DataFrame(columns, index=index, copy=False)
    if isinstance(data, list) or getattr(getattr(data, "dtype", None), "names", None):
        return pd.DataFrame(data)
    if hasattr(data, "to_pandas"):
        return pd.DataFrame(data.to_pandas())
    raise RisksetError(
        "The data must be a pandas, polars or Arrow table or a dict of columns, not a "
        f"{type(data).__name__}. Read a file first, as with pd.read_csv."
    )


def _from_table(
    table: "nw.DataFrame[Any] | nw.LazyFrame[Any]", wanted: Collection[str] | None
) -> tuple[pd.DataFrame, list[str]]:
    schema = table.collect_schema()
    names, index = schema.names(), None
    if table.implementation.is_pyarrow() and (saved := table.to_native().schema.pandas_metadata):
        # An Arrow table made from a pandas one keeps the row labels among its columns.
        levels = [name for name in names if name in saved["index_columns"]]
        index = table.to_native().select(levels).to_pandas().index
        names = [name for name in names if name not in levels]
    # One column at least is read, to count the rows. A lazy query runs once for all the columns,
    # since its rows may come in another order each time.
    read = [name for name in names if wanted is None or name in wanted] or names[:1]
    eager = table.select(read).collect() if isinstance(table, nw.LazyFrame) else table
    # Thousands of gene columns convert far sooner as one block than one by one.
    floats = {name: None for name in read if isinstance(schema[name], nw.Float64)}
    columns = {name: _from_series(eager[name]) for name in read if name not in floats}
    parts = [pd.DataFrame(columns, copy=False)] if columns else []
    if floats:
        parts.append(pd.DataFrame(eager.select(*floats).to_numpy(), columns=[*floats], copy=False))
    frame = pd.concat(parts, axis=1)[read] if parts else pd.DataFrame()
    return frame if index is None else frame.set_axis(index), names


def as_array(column: Any) -> Any:
    """One column of any library, in a form that pandas takes by position and without loss."""
    if isinstance(column, pd.Series):
        return column.array
    if isinstance(column, list | tuple):
        # pandas would turn long IDs beside a None into floats, and an Enum's members into text.
        first = next((value for value in column if value is not None), None)
        if isinstance(first, Enum) and not isinstance(first, int):
            return from_members(column, type(first))
        if isinstance(first, int) and (inferred := pd.Series(column)).dtype.kind == "f":
            return (
                np.array(column, object)
                if any(isinstance(value, int) and abs(value) >= LARGEST_EXACT for value in column)
                else inferred.array
            )
        return column
    if hasattr(column, "__arrow_c_array__") and hasattr(column, "type"):
        return pd.arrays.ArrowExtensionArray(column)
    return _from_series(series) if isinstance(series := _wrapped(column), nw.Series) else column


def from_members(values: Iterable[Any], kind: type[Enum]) -> pd.Categorical:
    """The members of a Python Enum as categories, in the order of their definition."""
    labels = [None if pd.isna(value) else label_of(value) for value in values]
    return pd.Categorical(labels, pd.Index([*map(label_of, kind), *labels]).dropna().unique())


def _from_series(series: "nw.Series[Any]") -> Any:
    if series.implementation.is_pandas_like():
        return series.to_pandas().array
    dtype = series.dtype
    if (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)) or dtype == nw.Boolean:
        if not series.null_count():
            return series.to_numpy()
        masked = pd.arrays.IntegerArray if dtype.is_integer() else pd.arrays.BooleanArray
        filled = series.fill_null(0 if dtype.is_integer() else False)
        return masked(filled.to_numpy(), series.is_null().to_numpy())
    if dtype.is_float():
        return series.to_numpy()
    if series.implementation.is_pyarrow():
        return pd.arrays.ArrowExtensionArray(series.to_native())
    if isinstance(dtype, nw.Enum):
        return pd.Categorical.from_codes(*_coded(series, dtype.categories), ordered=True)
    if dtype == nw.Categorical:
        # polars sorts a Categorical as text, whatever order its values first came in.
        levels = series.drop_nulls().unique().sort().to_list()
        return pd.Categorical.from_codes(*_coded(series, levels))
    if dtype == nw.String:
        codes, texts = _coded(series, series.drop_nulls().unique().to_list())
        return texts.array.take(codes, allow_fill=True)
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        return pd.DatetimeIndex(series.to_numpy(), tz="UTC").tz_convert(dtype.time_zone).array
    if dtype in (nw.Date, nw.Datetime, nw.Duration):
        return series.to_numpy()
    return np.fromiter(series.to_list(), object, len(series))


def _coded(series: "nw.Series[Any]", levels: Sequence[str]) -> tuple[Any, "pd.Index[Any]"]:
    places = list(range(len(levels)))
    codes = series.cast(nw.String).replace_strict(list(levels), places, return_dtype=nw.Int32)
    return codes.fill_null(-1).to_numpy(), pd.Index(levels)
