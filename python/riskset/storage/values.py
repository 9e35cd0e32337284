"""Plain state to and from JSON. What JSON lacks is an object whose one key starts with $."""

import math
from collections.abc import Callable, Mapping
from datetime import date, datetime
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray


class Encoder:
    """Arrays are set aside in `arrays`, once each, and named by their place there."""

    def __init__(self) -> None:
        self.arrays: list[NDArray[Any]] = []
        self._places: dict[int, int] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float):
            return value if math.isfinite(value) else {"$float": repr(value)}
        if value is None or isinstance(value, str | int):
            return value
        if isinstance(value, np.ndarray):
            return self._array(value)
        if isinstance(value, list | tuple):
            return [self.encode(item) for item in value]
        if isinstance(value, Mapping):
            # A user's column name must never be mistaken for one of the tags.
            if all(isinstance(key, str) and not key.startswith("$") for key in value):
                return {key: self.encode(item) for key, item in value.items()}
            return {"$pairs": self.encode(list(value.items()))}
        if isinstance(value, date):
            return {"$date": value.isoformat()}
        raise TypeError(f"a saved fit cannot hold a {type(value).__name__}")

    def _array(self, array: NDArray[Any]) -> Any:
        if array.dtype == object:
            return {"$objects": self.encode([_plain_label(label) for label in array])}
        if id(array) not in self._places:
            self._places[id(array)] = len(self.arrays)
            self.arrays.append(array)
        return {"$array": self._places[id(array)]}


def _plain_label(label: Any) -> Any:
    """Row labels may be anything. A kind that the format lacks is kept as its text."""
    label = label.item() if isinstance(label, np.generic) else label
    if label is None or label is pd.NA or label is pd.NaT:
        return None
    if isinstance(label, tuple):
        return [_plain_label(part) for part in label]
    if isinstance(label, datetime):
        return label.isoformat()
    return label if isinstance(label, str | int | float | date) else str(label)


def decode(node: Any, read_array: Callable[[int], NDArray[Any]]) -> Any:
    """Every sequence comes back as a tuple."""

    def inner(part: Any) -> Any:
        return decode(part, read_array)

    match node:
        case list():
            return tuple(inner(item) for item in node)
        case {"$array": number}:
            return read_array(number)
        case {"$objects": items}:
            return np.fromiter(inner(items), object, len(items))
        case {"$float": text}:
            return float(text)
        case {"$pairs": pairs}:
            return dict(inner(pairs))
        case {"$date": text}:
            return date.fromisoformat(text)
        case dict():
            return {key: inner(item) for key, item in node.items()}
    return node
