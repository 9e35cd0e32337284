"""The labelled tables that `confint` and `contrast` return, for every model and for `survfit`."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskset.errors import RisksetError
from riskset.inference.baseline import Baseline
from riskset.inference.intervals import Intervals, Transform
from riskset.inference.quantities import QUANTITIES, Confidence, CurveEstimate
from riskset.inference.standardise import Cohorts, standardise
from riskset.support import arguments
from riskset.support.arrays import Covariates, Flags, Floats

CurveQuantity = Literal["survival", "cumhaz", "rmst", "quantile", "incidence"]
ContrastQuantity = Literal["survival", "rmst", "incidence"]
ByCause = Mapping[str | None, CurveEstimate]
"""The curves of each cause by its label, or under None those of any event."""


def fill_rows(values: Floats, complete: Flags) -> Floats:
    """The values of the complete rows in their places, and NaN for the other rows."""
    if complete.all():
        return values
    result = np.full((len(complete), *values.shape[1:]), np.nan)
    result[complete] = values
    return result


def _long_columns(
    labels: "pd.Index[Any]", point_name: str, points: Floats, columns: Mapping[str, Floats]
) -> dict[str, Any]:
    """With a row for each label and point, from (labels, points) matrices."""
    keys = {str(labels.name): labels.repeat(len(points)), point_name: np.tile(points, len(labels))}
    return keys | {name: values.ravel() for name, values in columns.items()}


def stacked(parts: Mapping[str | None, dict[str, Any]]) -> pd.DataFrame:
    """One table from each cause's columns, with the cause after the first of them."""
    if None in parts:
        return pd.DataFrame(parts[None])
    tables = [pd.DataFrame(columns) for columns in parts.values()]
    table = pd.concat(tables, ignore_index=True)
    table.insert(1, "cause", pd.Index(list(parts)).repeat([len(part) for part in tables]))
    return table


def _explained(table: pd.DataFrame, reasons: dict[str, Any]) -> pd.DataFrame:
    """With a `note` that says why, if any row has no answer. The first of `reasons` prevails."""
    estimate, lower = table["estimate"].to_numpy(), table["lower"].to_numpy()
    if "prob" in table:
        reasons["not reached during follow-up"] = np.isnan(estimate)
    else:
        is_inside = np.isfinite(estimate) & (estimate > 0) & (estimate != 1)
        reasons["after the end of follow-up"] = np.isnan(estimate)
        reasons["not determined by the data"] = np.isinf(table["se"].to_numpy())
        reasons["rests on one independent unit"] = is_inside & np.isnan(lower)
    if np.any(flags := list(reasons.values())):
        table["note"] = np.select(flags, list(reasons), "")
    return table


def check_confidence(level: float, transform: Transform, band: bool = False) -> Confidence:
    transform = arguments.check_choice("transform", transform, Transform)
    return Confidence(
        arguments.check_level(level), transform, arguments.check_choice("band", band, (True, False))
    )


def check_points(
    what: str, times: ArrayLike | None, probs: ArrayLike | None, event_times: Callable[[], Floats]
) -> Floats:
    """The ascending times at which `what` is read, or for a quantile the shares."""
    if (times if what == "quantile" else probs) is not None:
        raise RisksetError('confint("quantile") takes probs=; the others take times=.')
    if what == "quantile":
        points = arguments.check_numbers("probs", 0.5 if probs is None else probs)
        if ((points <= 0) | (points >= 1)).any():
            raise RisksetError("probs must lie between 0 and 1; 0.5 is the median.")
    elif times is None and what == "rmst":
        raise RisksetError('confint("rmst") needs times=, such as times=[180, 365].')
    else:
        points = event_times() if times is None else arguments.check_times(times)
    return np.sort(points)


def interval_table(
    what: str,
    estimates: ByCause,
    rows: Covariates,
    complete: Flags,
    labels: "pd.Index[Any]",
    points: Floats,
    asked: Confidence,
) -> pd.DataFrame:
    """`rows` holds the `complete` ones among the subjects whom `labels` names."""
    quantity, parts = QUANTITIES[what], {}
    if asked.band and not quantity.has_band:
        raise RisksetError(f'band=True is for confint("survival"), not for {what!r}.')
    arguments.check_result_size(len(labels), 6 * len(points))
    for cause, estimate in estimates.items():
        answer = Intervals(*np.empty((4, 0, len(points))))
        if len(rows):
            answer = quantity.intervals(estimate, rows, points[None], asked)
        columns = {name: fill_rows(values, complete) for name, values in answer._asdict().items()}
        parts[cause] = _long_columns(
            labels, "prob" if what == "quantile" else "time", points, columns
        )
    is_missing = np.tile(~complete.repeat(len(points)), len(parts))
    return _explained(stacked(parts), {"a value is missing in newdata": is_missing})


def contrast_table(
    what: str, estimates: ByCause, cohorts: Cohorts, times: ArrayLike | None, level: float
) -> pd.DataFrame:
    """The first level is the reference, and has no interval for its difference from itself."""
    if times is None:
        raise RisksetError("contrast needs times=, such as times=[180, 365].")
    points, asked = np.sort(arguments.check_times(times)), check_confidence(level, "log-log")
    arguments.check_result_size(len(cohorts.weights), len(cohorts.levels) * len(points))
    labels, parts = pd.Index(list(cohorts.levels), name="level"), {}
    for cause, estimate in estimates.items():
        averages, gaps, p = standardise(QUANTITIES[what], estimate, cohorts, points, asked)
        compared = {f"difference_{name}": getattr(gaps, name) for name in gaps._fields[1:]}
        compared |= {"p": p}
        for values in compared.values():
            values[0] = np.nan
        columns = averages._asdict() | {"difference": gaps.estimate} | compared
        parts[cause] = _long_columns(labels, "time", points, columns)
    return _explained(stacked(parts), {})


def baseline_table(baseline: Baseline, strata_labels: tuple[str, ...]) -> pd.DataFrame:
    """At each event time: the cumulative hazard, and its smoothed rate."""
    rate = np.empty(len(baseline.times))
    for stratum in np.flatnonzero(np.diff(baseline.bounds)).tolist():
        own = slice(*baseline.bounds[stratum : stratum + 2])
        rate[own] = baseline.smoothed_hazard(stratum, baseline.times[own])
    table = pd.DataFrame({"hazard": baseline.cumhaz[1:], "time": baseline.times, "rate": rate})
    if strata_labels:
        table["strata"] = pd.Categorical.from_codes(baseline.strata, pd.Index(strata_labels))
    return table
