"""Row labels and data frames as plain state."""

import re
from contextlib import suppress
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from riskset.storage.layout import Codec, State


def _write_index(index: "pd.Index[Any]") -> State:
    if isinstance(index, pd.RangeIndex):
        return {"range": [index.start, index.stop, index.step], "name": index.name}
    levels = map(index.get_level_values, range(index.nlevels))
    return {
        "levels": [
            {"values": level.to_numpy(), "dtype": str(level.dtype), "name": level.name}
            for level in levels
        ]
    }


def _zoned_times(texts: NDArray[Any], unit: Any, zone: str, name: Any) -> pd.DatetimeIndex:
    """The instants are always exact. A zone that has no name here becomes an offset from UTC."""
    times = pd.DatetimeIndex(pd.to_datetime(texts, utc=True, format="ISO8601"), name=name)
    times = times.as_unit(unit)
    zone = re.sub(r"tzfile\('(?:.*zoneinfo/)?(.*)'\)", r"dateutil/\1", zone)
    is_path = "//" in zone or "." in zone  # which dateutil would open, wherever it led
    with suppress(LookupError, TypeError, ValueError):
        if not is_path and (zoned := times.tz_convert(zone)).tz is not None:
            return zoned
    return times.tz_convert(pd.Timestamp(next(filter(None, texts), "2000-01-01T00:00Z")).tz)


def _read_level(values: NDArray[Any], dtype: str, name: Any) -> "pd.Index[Any]":
    if zoned := re.fullmatch(r"datetime64\[(\w+), (.*)\]", dtype):
        return _zoned_times(values, zoned[1], zoned[2], name)
    kind: Any = None if dtype == "str" else dtype
    index: pd.Index[Any] = pd.Index(values, name=name, tupleize_cols=False)
    with suppress(TypeError, ValueError, ImportError, NotImplementedError):
        index = pd.Index(values, dtype=kind, name=name, tupleize_cols=False)
    return index


def _read_index(state: State) -> "pd.Index[Any]":
    if "range" in state:
        return pd.RangeIndex.from_range(range(*state["range"]), name=state["name"])
    levels = [_read_level(**level) for level in state["levels"]]
    return levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)


INDEX = Codec(_write_index, _read_index)
TABLE = Codec(
    lambda table: {
        "columns": {name: column.to_numpy() for name, column in table.items()},
        "index": _write_index(table.index),
    },
    lambda state: pd.DataFrame(state["columns"], _read_index(state["index"])),
)
