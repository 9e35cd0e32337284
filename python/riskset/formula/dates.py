"""Dates and durations as numbers of days, in NumPy's units, which reach past the year 9999."""

from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from riskset.formula.values import Numbers

_DAY, _EPOCH = np.timedelta64(1, "D"), np.datetime64(0, "D")
_MICROSECONDS_A_DAY = 86_400e6
_MOST_DAYS = 1e8


def read_times(series: "pd.Series[Any]", in_utc: bool = False) -> Numbers:
    """A date with a time zone is read from its local calendar and clock, or else `in_utc`."""
    if isinstance(series.dtype, pd.DatetimeTZDtype):
        series = series.dt.tz_convert(None) if in_utc else series.dt.tz_localize(None)
    if series.dtype.kind in "mM" and isinstance(series.dtype, np.dtype):
        return _in_days(series.to_numpy())
    codes, distinct = pd.factorize(series.astype(object))
    if len(distinct) and isinstance(distinct[0], timedelta | np.timedelta64):
        return _in_days(np.array([*distinct, None], "m8[us]")[codes])
    local = [_without_zone(moment, in_utc) for moment in distinct]
    return _in_days(np.array([*local, None], "M8[us]")[codes])


def _without_zone(moment: Any, in_utc: bool) -> Any:
    if getattr(moment, "tzinfo", None) is None:
        return moment
    return moment.replace(tzinfo=None) - moment.utcoffset() * in_utc


def has_zone(series: "pd.Series[Any]") -> bool:
    return any(getattr(moment, "tzinfo", None) for moment in series.dropna().iloc[:1])


def _in_days(values: Any) -> Numbers:
    if values.dtype.kind == "m":
        return Numbers(values / _DAY, "duration")
    return Numbers((values - _EPOCH) / _DAY, "date")


def as_times(column: Numbers) -> "pd.Series[Any]":
    """What `read_times` would read as `column`."""
    spans = np.round(column.values * _MICROSECONDS_A_DAY).astype("m8[us]")
    return pd.Series(spans if column.kind == "duration" else _EPOCH + spans)


def date_labels(days: tuple[str, ...]) -> list[str | None]:
    """Levels that count the days since 1970, as dates such as 2020-01-31."""
    seconds = np.array(days, float).clip(-_MOST_DAYS, _MOST_DAYS) * 86_400
    dates = np.datetime_as_string(_EPOCH + seconds.round().astype("m8[s]"), "auto").tolist()
    return [
        date if abs(float(day)) < _MOST_DAYS else day for day, date in zip(days, dates, strict=True)
    ]
