"""The arguments by which every fitter chooses its rows, weights them and groups them."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from riskset.errors import RisksetError
from riskset.formula.columns import Columns, read_series
from riskset.formula.evaluate import evaluate
from riskset.formula.operators import kind_of
from riskset.formula.scope import Scope
from riskset.formula.syntax import Node, name_node, parse_expression
from riskset.formula.tables import as_array
from riskset.formula.values import Column, Constant, Value, missing_in
from riskset.support.arguments import check_choice
from riskset.support.arrays import Codes, Floats, WeightType
from riskset.support.phrases import counted, shortened

# Past this total, adding one subject no longer changes a sum in floating point.
_LARGEST_TOTAL_WEIGHT = 1e15
# Variances hold products of several weights, which must not round to 0.
_SMALLEST_WEIGHT = 1e-50


NaAction = Literal["omit", "raise"]
Feature = Literal["start", "causes", "strata", "cluster", "offset"]


@dataclass(frozen=True)
class Takes:
    """What a fitter accepts beyond right-censored rows and plain terms. All else is refused."""

    fitter: str
    features: Collection[Feature]
    """Start-stop rows, several causes of event, and special terms by name."""
    most_coefficients: int | None = None
    remedy: str = "Merge levels, or use fewer terms."
    """The advice for a formula with more than `most_coefficients`."""
    copies: int = 1
    """How many copies of the design matrix the fitter holds, which share the limit on its size."""


ANY_REGRESSION = Takes("A regression", {"start", "strata", "cluster", "offset"})


@dataclass(frozen=True, eq=False)
class RowOptions:
    """The fitters' arguments of the same names, as the caller gave them."""

    weights: Any = None
    weight_type: WeightType | None = None
    subset: Any = None
    cluster: Any = None
    id: Any = None
    na_action: NaAction = "omit"

    def __post_init__(self) -> None:
        check_choice("weight_type", self.weight_type, (None, "counts", "sampling"))
        check_choice("na_action", self.na_action, ("omit", "raise"))


def by_row(columns: Columns, given: Any, argument: str) -> tuple[Column, Node]:
    """An argument that is a column's name, or a value for each row of the caller's table."""
    if isinstance(given, str):
        return columns[given], name_node(given)
    n_rows = len(columns.frame)
    if (
        isinstance(given, dict | set)
        or not hasattr(given, "__len__")
        or getattr(given, "ndim", 1) != 1
        or len(given) != n_rows
    ):
        text = "an R expression" if argument == "subset" else "a column's name"
        raise RisksetError(
            f"{argument} must be {text}, or one value for each of the {n_rows:,} rows."
        )
    return read_series(columns.chosen(pd.Series(as_array(given))), argument), name_node(argument)


def read_labels(data: Any, given: Any, argument: str) -> Codes:
    """A column's name or an array, as codes. None may be missing."""
    scope = Scope(Columns(data))
    column, node = by_row(scope.columns, given, argument)
    codes = scope.factor(column, node).codes
    if (codes < 0).any():
        raise RisksetError(
            f"{node.text} is missing in {scope.columns.rows(codes < 0)}. Fill it in."
        )
    return codes


def read_subset(columns: Columns, subset: Any) -> tuple[Columns, list[str]]:
    """The rows in which `subset` is true, and a note that counts the others."""
    if subset is None:
        return columns, []
    scope = Scope(columns)
    value: Value
    if isinstance(subset, str):
        node = parse_expression(subset)
        value, name = evaluate(scope, node, lenient=True), f"the subset {shortened(node.text, 200)}"
    else:
        (value, node), name = by_row(columns, subset, "subset"), "the subset"
    if isinstance(value, Constant) or kind_of(value) != "logical":
        raise RisksetError(
            f"subset must be true or false for each row, and {shortened(node.text)} is not. Write "
            'a condition, as in subset="etype == 2", or pass an array of booleans.'
        )
    chosen, unknown = scope.row_numbers(value, node) == 1, int(missing_in(value).sum())
    if not chosen.any():
        raise RisksetError(f"None of the {len(chosen):,} rows is in {name}. Check the condition.")
    note = f"Left out by {name}: {counted(int((~chosen).sum()), 'row')} of {len(chosen):,}"
    note += f", in {unknown:,} of which the condition is missing." if unknown else "."
    return columns.subset(np.flatnonzero(chosen)), [note]


def read_weights(scope: Scope, weights: Any) -> Floats | None:
    if weights is None:
        return None
    columns = scope.columns
    column, node = by_row(columns, weights, "weights")
    values = scope.row_numbers(column, node)
    if (values < 0).any():
        raise RisksetError(
            f"{_weights_name(weights)} are negative in {columns.rows(values < 0)}. Correct them; "
            "a weight of 0 leaves a row out."
        )
    if not values.all():
        scope.has_weight = values != 0
    return values


def _weights_name(weights: Any) -> str:
    return f"The weights in {weights}" if isinstance(weights, str) else "The weights"


def decide_weight_type(
    options: RowOptions, weights: Floats | None, has_clusters: bool
) -> WeightType:
    """Whether the weights are counts of subjects or sampling weights.

    Whole numbers could be either, and the standard errors differ greatly, so the caller must say
    which. With clusters, counts have the sandwich variance of sampling weights, and are treated as
    such.
    """
    if weights is None:
        return "counts"
    name, least, most = _weights_name(options.weights), weights.min(), weights.max()
    if least < _SMALLEST_WEIGHT or (weights / _LARGEST_TOTAL_WEIGHT).sum() > 1:
        raise RisksetError(
            f"{name} run from {least:g} to {most:g}, but each must be at least "
            f"{_SMALLEST_WEIGHT:g} and their total at most {_LARGEST_TOTAL_WEIGHT:g}. Divide "
            "sampling weights by their mean, and set any that are negligible to 0."
        )
    are_whole = bool((weights % 1 == 0).all())
    if options.weight_type == "counts" and not are_whole:
        raise RisksetError(
            f"{name} are not all whole numbers, so they cannot be counts of subjects. "
            'Use weight_type="sampling".'
        )
    if has_clusters or not are_whole or options.weight_type == "sampling":
        return "sampling"
    if options.weight_type is None and most > 1:
        raise RisksetError(
            f"{name} are whole numbers, which is ambiguous. Pass "
            'weight_type="counts" if a row stands for that many identical subjects, or '
            'weight_type="sampling" for survey, case-cohort or propensity weights.'
        )
    return "counts"
