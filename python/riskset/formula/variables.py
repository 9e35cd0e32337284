"""The values of a formula's variables, and the rows in which all of them are known."""

from collections.abc import Iterable

import numpy as np

from riskset._core import design as kernels
from riskset.errors import RisksetError
from riskset.formula import text
from riskset.formula.evaluate import bind, evaluate
from riskset.formula.scope import Scope, levels_key
from riskset.formula.syntax import Node
from riskset.formula.terms import Model
from riskset.formula.values import Basis, Factor, Numbers, crossed, missing_in
from riskset.support.arrays import Flags, Floats

Variable = Floats | Basis | Factor


def _require_conditions(scope: Scope, node: Node) -> None:
    """A term a | b is R's "or", but people write (1 | centre) for a random effect."""
    for child in node.children:
        value = evaluate(scope, child)
        if (
            not isinstance(value, Numbers)
            or not (np.isin(value.values, (0, 1)) | missing_in(value)).all()
        ):
            group = node.children[-1].text
            raise RisksetError(
                f"({node.text}) looks like a random effect or frailty, which is not supported. "
                f"Write cluster({group}) for standard errors that allow for the grouping, or "
                f'strata({group}) for separate baselines. For a logical "or", write I({node.text}).'
            )


def read_variable(scope: Scope, node: Node, as_group: bool = False) -> Variable:
    if node.calls("offset"):
        return scope.row_numbers(*bind(scope, node, "x")["x"])
    if scope.is_training and node.kind == "chain" and "|" in node.value:
        _require_conditions(scope, node)
    value = evaluate(scope, node)
    if as_group:
        return scope.factor(value, node)
    if isinstance(value, Basis):
        return value if len(value.columns) > 1 else value.columns[0]
    if not scope.is_training:
        is_factor = levels_key(node.text) in scope.learned
        return scope.factor(value, node) if is_factor else scope.row_numbers(value, node)
    if isinstance(value, Factor) and value.kind == "text" and not node.calls("as.character"):
        value = text.as_covariate(value, node.text)
        if isinstance(value, Numbers):
            scope.converted[node.text] = None
    if isinstance(value, Factor) or (isinstance(value, Numbers) and value.kind == "logical"):
        return scope.factor(value, node)
    return scope.row_numbers(value, node)


def read_variables(
    scope: Scope, model: Model, numbers: list[int], as_groups: bool = False
) -> dict[int, Variable]:
    variables: dict[int, Variable] = {}
    for number in numbers:
        node = model.variables[number]
        column = scope.columns[node.value] if node.kind == "name" else None
        # The short way for plain numbers, of which there may be many thousands.
        is_factor = as_groups or (not scope.is_training and levels_key(node.text) in scope.learned)
        if isinstance(column, Numbers) and column.kind == "number" and not is_factor:
            variables[number] = column.values.astype(np.float64, copy=False)
        else:
            variables[number] = read_variable(scope, node, as_groups)
    return variables


def find_missing(
    scope: Scope, named: Iterable[tuple[str, Variable]], rows: Flags | None = None
) -> tuple[Flags, dict[str, Flags]]:
    """Those of `rows` that are complete, and what each name lacks. They hold nothing infinite."""
    missing: dict[str, Flags] = {}
    names: list[str] = []
    columns: list[Floats] = []
    for name, variable in named:
        if isinstance(variable, np.ndarray):
            names.append(name)
            columns.append(variable)
        elif isinstance(variable, Basis):
            names += [name] * len(variable.columns)
            columns += variable.columns
        elif np.count_nonzero(flags := missing_in(variable)):
            missing[name] = flags
    suspects = kernels.not_finite(columns, scope.columns.n_rows)
    for place in suspects:
        if (flags := np.isnan(columns[place])).any():
            missing[names[place]] = flags
    complete = np.ones(scope.columns.n_rows, bool) if rows is None else rows.copy()
    for flags in missing.values():
        complete &= ~flags
    for place in suspects:
        scope.require_finite(columns[place], names[place], complete)
    return complete, missing


def strata_factors(model: Model, variables: dict[int, Variable]) -> list[Factor]:
    numbers = model.specials["strata"]
    return [factor for number in numbers if isinstance(factor := variables[number], Factor)]


def read_strata(
    scope: Scope, model: Model, variables: dict[int, Variable], rows: Flags
) -> Factor | None:
    if not (factors := strata_factors(model, variables)):
        return None
    return scope.known_levels(crossed(factors), strata_name(model), rows)


def strata_name(model: Model) -> str:
    return " + ".join(model.variables[number].text for number in model.specials["strata"])


def total_offset(model: Model, variables: dict[int, Variable]) -> Floats | None:
    parts = [np.asarray(variables[number]) for number in model.specials["offset"]]
    return np.sum(parts, axis=0) if parts else None
