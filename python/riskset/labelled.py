"""Results as pandas objects, made in the ways that cost least on short tables."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from riskset.arrays import Codes


@lru_cache(maxsize=64)
def _index(labels: tuple[str, ...], name: str | None) -> "pd.Index[str]":
    return pd.Index(list(labels), name=name)


def index_of(labels: tuple[str, ...], name: str | None = None) -> "pd.Index[str]":
    """A copy, so that renaming anything in one result leaves the others alone."""
    return _index(labels, name).copy(deep=True)


def categorical_of(codes: Codes, labels: tuple[str, ...]) -> "pd.Categorical[Any]":
    return pd.Categorical.from_codes(codes, index_of(labels), validate=False)


def table_of(columns: Mapping[str, Any], index: "pd.Index[Any] | None" = None) -> pd.DataFrame:
    """Of copies of the columns, which are arrays or indexes of one length."""
    arrays = list(columns.values())
    block, others = np.empty((len(arrays), len(arrays[0]))), []
    for place, values in enumerate(arrays):
        if isinstance(values, np.ndarray) and values.dtype == block.dtype:
            block[place] = values
        else:
            others.append(place)
    table = pd.DataFrame(block.T, index, index_of(tuple(columns)), copy=False)
    for place in others:
        values = arrays[place]
        if values.dtype == object:  # or pandas would guess at another kind
            values = pd.Series(values, table.index, object)
        table.isetitem(place, values)
    return table
