"""The cohort of a contrast, with one variable set to each of its levels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskset.errors import RisksetError
from riskset.formula import ModelFrame, as_frame
from riskset.formula.text import find_level
from riskset.inference.standardise import Cohorts
from riskset.models.fit import starting_at
from riskset.support.arguments import check_result_size
from riskset.support.arrays import Floats
from riskset.support.phrases import counted, listed

_MOST_NUMERIC_LEVELS = 10


def _levels(frame: ModelFrame, column: "pd.Series[Any]", values: Sequence[Any] | None) -> list[Any]:
    if values is not None:
        if not pd.api.types.is_list_like(values) or not len(values) or pd.isna(list(values)).any():
            raise RisksetError("values must list the levels to compare, the reference first.")
        return list(values)
    distinct = column.dropna().drop_duplicates().sort_values().tolist()
    # A factor made of this column alone has the reference that the formula chose.
    for node in frame.design.model.variables:
        labels = frame.design.levels(node.text) or ()
        if node.columns() != [column.name] or len(labels) != len(distinct):
            continue
        by_label = {find_level(labels, value): value for value in distinct}
        if {*labels} == by_label.keys():
            return [by_label[label] for label in labels]
    if len(distinct) > _MOST_NUMERIC_LEVELS:
        raise RisksetError(
            f"{column.name!r} takes {len(distinct):,} values. Choose those to compare with "
            "values=[...], the reference first."
        )
    return distinct


def variable_column(table: pd.DataFrame, variable: str) -> "pd.Series[Any]":
    if not isinstance(variable, str) or variable not in table:
        raise RisksetError(
            f"{variable!r} is not a column on the formula's right side, which uses "
            f"{listed(map(str, table.columns)) or 'none'}."
        )
    return table[variable]


def require_entered(starts: Floats, time: float) -> None:
    """Those who enter later would count as survivors at every level, and hide any difference."""
    if late := int(np.count_nonzero((starts >= time) & (starts > 0))):
        raise RisksetError(
            f"{counted(late, 'row')} of newdata would start at or after time {time:g}. Pass start= "
            "to follow the whole cohort from one time, or leave out those who enter later."
        )


def cohorts_by_level(
    frame: ModelFrame,
    variable: str,
    values: Sequence[Any] | None,
    newdata: Any,
    start: ArrayLike | None = None,
) -> Cohorts:
    table, sample = frame.variables(), frame.sample
    levels = _levels(frame, variable_column(table, variable), values)
    if newdata is not None:
        table = as_frame(newdata)
    elif sample.start is not None:
        raise RisksetError(
            "Start-stop rows may be episodes and not subjects, so they are no cohort to average "
            "over. Pass newdata= with one row for each subject."
        )
    check_result_size(len(table), len(levels) * sample.width)
    settings = []
    for level in levels:
        subjects = table.assign(**{variable: level})
        own = frame.design.start_times(subjects) if start is None else start
        settings.append(starting_at(frame.design.covariates(subjects), own))
    if not len(table) or not all(setting.complete.all() for setting in settings):
        raise RisksetError(
            f"The cohort is empty or has missing values with {variable!r} set to "
            f"{listed(map(str, levels))}. Drop the incomplete rows from newdata."
        )
    rows = [setting.covariates for setting in settings]
    if newdata is not None:
        return Cohorts(levels=levels, rows=rows, weights=np.ones(len(table)))
    return Cohorts(
        levels=levels,
        rows=rows,
        weights=sample.in_input_order(sample.case_weights),
        counted=sample.weight_type == "counts",
        cluster=None if sample.units is None else sample.in_input_order(sample.units),
    )
