"""Checks of the arguments that many public functions share."""

from numbers import Integral, Real
from typing import Any, TypeVar, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskset.errors import RisksetError
from riskset.support.arrays import Floats

MOST_RESULT_CELLS = 500_000_000

_Choice = TypeVar("_Choice")


def check_choice(name: str, value: _Choice, choices: Any) -> _Choice:
    """`choices` is a collection or a `Literal` type."""
    choices = get_args(choices) or choices
    for choice in choices:
        if isinstance(value, type(choice)) and value == choice:
            return value
    raise RisksetError(f"{name}={value!r} is not one of {', '.join(map(repr, choices))}.")


def check_count(name: str, value: object, lowest: int, highest: int) -> int:
    if isinstance(value, bool) or not isinstance(value, (int, Integral)):
        raise RisksetError(f"{name} must be a whole number, not {value!r}.")
    if not lowest <= int(value) <= highest:
        raise RisksetError(f"{name} must lie between {lowest:,} and {highest:,}, not {value}.")
    return int(value)


def check_level(level: object) -> float:
    if not isinstance(level, (float, Real)) or not 0 < float(level) < 1:
        raise RisksetError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    return float(level)


def check_real(name: str, value: object, lowest: float, highest: float) -> float:
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not lowest <= float(value) <= highest
    ):
        raise RisksetError(
            f"{name} must be a number from {lowest:g} to {highest:g}, not {value!r}."
        )
    return float(value)


def check_numbers(name: str, values: ArrayLike) -> Floats:
    """One or more finite numbers, in the caller's order."""
    try:
        numbers = np.atleast_1d(np.asarray(values))
    except ValueError as error:
        raise RisksetError(f"{name} must be a number or a flat list of numbers.") from error
    if numbers.dtype.kind not in "iuf" or numbers.ndim != 1 or not numbers.size:
        raise RisksetError(f"{name} must be a number or a flat list of numbers, not {values!r}.")
    if not np.isfinite(numbers).all():
        raise RisksetError(f"{name} holds a missing or infinite value; remove it.")
    return numbers.astype(np.float64)


def check_times(times: ArrayLike, name: str = "times") -> Floats:
    """Times on the fit's scale; durations count in days, as they do in a formula."""
    listed = times if pd.api.types.is_list_like(times) else [times]
    if pd.api.types.infer_dtype(listed) in ("timedelta", "timedelta64"):
        times = pd.to_timedelta(np.asarray(listed)) / pd.Timedelta(days=1)
    return check_numbers(name, times)


def check_starts(start: ArrayLike, labels: "pd.Index[Any]") -> Floats:
    """One time for each of the curves that `labels` names, NaN where it is missing."""
    count = len(labels)
    if isinstance(start, pd.Series) and start.index.is_unique and labels.isin(start.index).all():
        start = start.reindex(labels)
    if np.ndim(start) == 0:
        return np.repeat(check_times(start, "start"), count)
    given = pd.Series(np.asarray(start)) if np.ndim(start) == 1 else pd.Series()
    if len(given) != count:
        raise RisksetError(f"start must be one time, or one for each of the {count:,} curves.")
    starts, known = np.full(count, np.nan), given.notna().to_numpy()
    if known.any():
        starts[known] = check_times(given[known].infer_objects(), "start")
    return starts


def check_result_size(rows: int, columns: int) -> None:
    if rows * columns > MOST_RESULT_CELLS:
        raise RisksetError(
            f"The result would hold {rows:,} × {columns:,} numbers, and the limit is "
            f"{MOST_RESULT_CELLS:,}. Ask for fewer times, or for a part of the rows at once."
        )
