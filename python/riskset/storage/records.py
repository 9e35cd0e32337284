"""A fit's fields to and from JSON. What JSON lacks becomes an object tagged with its kind."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields, is_dataclass
from datetime import date, datetime
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from riskset.storage.schema import RECORDS


class Encoder:
    """Arrays are set aside in `arrays`, once each, and named by their place there."""

    def __init__(self) -> None:
        self.arrays: list[NDArray[Any]] = []
        self._places: dict[int, int] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float):
            return value if math.isfinite(value) else {"float": repr(value)}
        if value is None or isinstance(value, str | int):
            return value
        if isinstance(value, np.ndarray):
            return self._array(value)
        if is_dataclass(value):
            return self._record(value, [field.name for field in fields(value)])
        if hasattr(value, "_fields"):
            return self._record(value, value._fields)
        if isinstance(value, list | tuple):
            items = [self.encode(item) for item in value]
            return items if isinstance(value, list) else {"tuple": items}
        if isinstance(value, dict):
            return {"dict": [self.encode(list(pair)) for pair in value.items()]}
        if isinstance(value, pd.DataFrame):
            columns = {name: column.to_numpy() for name, column in value.items()}
            return {"table": self.encode([columns, value.index])}
        if isinstance(value, pd.Index):
            return self._index(value)
        return _encode_label(value)

    def _index(self, index: "pd.Index[Any]") -> Any:
        if isinstance(index, pd.RangeIndex):
            return {"range": self.encode([index.start, index.stop, index.step, index.name])}
        levels = [index.get_level_values(level) for level in range(index.nlevels)]
        return {
            "index": self.encode(
                [[level.to_numpy(), str(level.dtype), level.name] for level in levels]
            )
        }

    def _array(self, array: NDArray[Any]) -> Any:
        if array.dtype == object:
            return {"objects": self.encode(list(array))}
        if id(array) not in self._places:
            self._places[id(array)] = len(self.arrays)
            self.arrays.append(array)
        return {"array": self._places[id(array)]}

    def _record(self, value: Any, names: list[str]) -> Any:
        kind = type(value).__name__
        if _record_type(kind) is not type(value):
            raise TypeError(f"two records are named {kind}")
        return {
            "record": kind,
            "fields": {name: self.encode(getattr(value, name)) for name in names},
        }


def _encode_label(value: Any) -> Any:
    """Row labels may be anything. A kind that the format lacks is kept as its text."""
    if value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, date) and not isinstance(value, datetime):
        return {"date": value.isoformat()}
    return value.isoformat() if isinstance(value, datetime) else str(value)


def _decode_level(values: NDArray[Any], dtype: str, name: Any) -> "pd.Index[Any]":
    if dtype.startswith("datetime64") and "," in dtype:
        return pd.DatetimeIndex(pd.to_datetime(values, utc=True), name=name).astype(dtype)
    kind: Any = None if dtype == "str" else dtype
    index: pd.Index[Any] = pd.Index(values, name=name, tupleize_cols=False)
    with suppress(TypeError, ValueError, ImportError):
        index = pd.Index(values, dtype=kind, name=name, tupleize_cols=False)
    return index


def _record_type(kind: str) -> Any:
    return getattr(import_module(f"riskset.{RECORDS[kind]}"), kind)


def decode(node: Any, read_array: Callable[[int], NDArray[Any]]) -> Any:
    def inner(part: Any) -> Any:
        return decode(part, read_array)

    match node:
        case list():
            return [inner(item) for item in node]
        case {"record": kind, "fields": values}:
            return _record_type(kind)(**{name: inner(value) for name, value in values.items()})
        case {"array": number}:
            return read_array(number)
        case {"objects": items}:
            return np.fromiter(inner(items), object, len(items))
        case {"float": text}:
            return float(text)
        case {"tuple": items}:
            return tuple(inner(items))
        case {"dict": pairs}:
            return dict(inner(pairs))
        case {"table": parts}:
            return pd.DataFrame(*inner(parts))
        case {"range": parts}:
            start, stop, step, name = inner(parts)
            return pd.RangeIndex(start, stop, step, name=name)
        case {"index": parts}:
            levels = [_decode_level(*level) for level in inner(parts)]
            return levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
        case {"date": text}:
            return date.fromisoformat(text)
        case dict():
            raise ValueError("an unknown kind of value")
    return node
