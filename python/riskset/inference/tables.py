"""Intervals as the labelled tables that `confint` and `contrast` return."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskset.errors import RisksetError
from riskset.inference import intervals
from riskset.inference.baseline import Baseline
from riskset.inference.coefficients import Coefficients
from riskset.inference.curves import Curves
from riskset.inference.intervals import Intervals
from riskset.inference.small_sample.curves import CurveCorrector
from riskset.inference.spread import Spread
from riskset.support.arguments import (
    check_choice,
    check_level,
    check_numbers,
    check_result_size,
    check_times,
)
from riskset.support.arrays import Covariates, Flags, Floats

CURVE_QUANTITIES = ("survival", "rmst", "quantile")

_COEFFICIENT_COLUMNS = (
    "estimate",
    "se",
    "z",
    "p",
    "lower",
    "upper",
    "ratio",
    "ratio_lower",
    "ratio_upper",
)


def fill_rows(values: Floats, complete: Flags | None) -> Floats:
    """The values of the complete rows in their places, and NaN for the other rows."""
    if complete is None or np.count_nonzero(complete) == len(complete):
        return values
    result = np.full((len(complete), *values.shape[1:]), np.nan)
    result[complete] = values
    return result


def long_columns(
    label_name: str, labels: "pd.Index[Any]", point_name: str, points: Floats, **columns: Floats
) -> dict[str, Any]:
    """With a row for each label and point, from (labels, points) matrices."""
    keys = {
        label_name: labels.to_flat_index().repeat(len(points)),
        point_name: points[None].repeat(len(labels), axis=0).ravel(),
    }
    return keys | {name: values.ravel() for name, values in columns.items()}


def coefficient_table(
    coefficients: Coefficients,
    index: "pd.Index[Any]",
    level: float,
    ratio_sign: int,
    adjust: str | None,
) -> pd.DataFrame:
    estimate, (lower, upper) = coefficients.estimate, coefficients.limits(level)
    logs = [estimate, lower, upper] if ratio_sign > 0 else [-estimate, -upper, -lower]
    with np.errstate(over="ignore"):
        ratios = np.exp(logs)
    values = [estimate, coefficients.se, coefficients.z, coefficients.p, lower, upper, *ratios]
    table = pd.DataFrame(np.array(values).T, index, pd.Index(_COEFFICIENT_COLUMNS), copy=False)
    if coefficients.correction is not None and np.isfinite(coefficients.correction.df).any():
        table["df"] = np.where(np.isfinite(coefficients.se), coefficients.correction.df, np.nan)
    if adjust is not None:
        table["p_adjusted"] = coefficients.adjusted_p(adjust)
    return table


@dataclass(frozen=True, eq=False)
class CurveQuestion:
    """The checked arguments of `confint` for a quantity read off survival curves."""

    what: str
    points: Floats
    level: float
    transform: str
    band: bool

    @classmethod
    def of(
        cls,
        what: str,
        times: ArrayLike | None,
        probs: ArrayLike | None,
        level: float,
        transform: str,
        band: bool,
    ) -> Self:
        check_choice("what", what, CURVE_QUANTITIES)
        if band and what != "survival":
            raise RisksetError(f'band=True is for confint("survival"), not for {what!r}.')
        if (times if what == "quantile" else probs) is not None:
            raise RisksetError('confint("quantile") takes probs=; the others take times=.')
        if what == "quantile":
            points = check_numbers("probs", 0.5 if probs is None else probs)
            if ((points <= 0) | (points >= 1)).any():
                raise RisksetError("probs must lie between 0 and 1; 0.5 is the median.")
        elif times is None:
            raise RisksetError(f"confint({what!r}) needs times=, such as times=[180, 365].")
        else:
            points = check_times(times)
        transform = check_choice("transform", transform, intervals.TRANSFORMS)
        return cls(what, np.sort(points), check_level(level), transform, bool(band))

    def answer(
        self, curves: Curves, spread: Spread, corrector: CurveCorrector | None, rows: Covariates
    ) -> Intervals:
        if not len(rows):
            return Intervals(*np.empty((4, 0, len(self.points))))
        if self.what == "survival":
            return intervals.survival_intervals(
                curves,
                spread,
                corrector,
                rows,
                self.points[None],
                self.level,
                self.transform,
                self.band,
            )
        if self.what == "rmst":
            return intervals.restricted_mean_intervals(
                curves, spread, corrector, rows, self.points[None], self.level
            )
        return intervals.quantile_intervals(
            curves, spread, corrector, rows, self.points, self.level, self.transform
        )

    def columns(
        self,
        curves: Curves,
        spread: Spread,
        corrector: CurveCorrector | None,
        rows: Covariates,
        labels: "pd.Index[Any]",
        complete: Flags | None = None,
        label_name: str = "row",
    ) -> dict[str, Any]:
        check_result_size(len(labels), 6 * len(self.points))
        answer = self.answer(curves, spread, corrector, rows)._asdict()
        columns = {name: fill_rows(values, complete) for name, values in answer.items()}
        point_name = "prob" if self.what == "quantile" else "time"
        return long_columns(label_name, labels, point_name, self.points, **columns)


def explained(table: pd.DataFrame, complete: Flags | None = None) -> pd.DataFrame:
    """A table of curves' intervals, with a `note` that says why if any row has no answer."""
    estimate, lower = table["estimate"].to_numpy(), table["lower"].to_numpy()
    reasons = {}
    if complete is not None and len(complete):
        reasons["a value is missing in newdata"] = ~complete.repeat(len(table) // len(complete))
    if "prob" in table:
        reasons["not reached during follow-up"] = np.isnan(estimate)
    else:
        is_inside = np.isfinite(estimate) & (estimate > 0) & (estimate != 1)
        reasons["after the end of follow-up"] = np.isnan(estimate)
        reasons["rests on one independent unit"] = is_inside & np.isnan(lower)
    if np.any(flags := list(reasons.values())):
        table["note"] = np.select(flags, list(reasons), "")
    return table


def contrast_columns(
    levels: Sequence[Any], times: Floats, averages: Intervals, differences: Intervals, p: Floats
) -> dict[str, Any]:
    """The first level is the reference, and has no interval for its difference from itself."""
    others = np.arange(len(levels)) > 0
    compared = {
        "difference_se": differences.se,
        "difference_lower": differences.lower,
        "difference_upper": differences.upper,
        "p": p,
    }
    return long_columns(
        "level",
        pd.Index(list(levels)),
        "time",
        times,
        **averages._asdict(),
        difference=differences.estimate,
        **{name: fill_rows(values[1:], others) for name, values in compared.items()},
    )


def baseline_table(baseline: Baseline, strata_labels: tuple[str, ...]) -> pd.DataFrame:
    """By knot: the cumulative hazard, and its smoothed rate."""
    rate = np.empty(len(baseline.times))
    for stratum in np.flatnonzero(np.diff(baseline.bounds)).tolist():
        knots = slice(*baseline.bounds[stratum : stratum + 2])
        rate[knots] = baseline.smoothed_hazard(stratum, baseline.times[knots])
    table = pd.DataFrame({"hazard": baseline.cumhaz[1:], "time": baseline.times, "rate": rate})
    if strata_labels:
        table["strata"] = pd.Categorical.from_codes(baseline.strata, pd.Index(strata_labels))
    return table
