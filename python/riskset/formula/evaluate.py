"""An expression's value on a table. Only columns and the listed functions can be reached."""

import difflib
from dataclasses import replace

import numpy as np

from riskset.errors import RisksetError
from riskset.formula import operators
from riskset.formula.dates import has_zone
from riskset.formula.factors import FACTOR_FUNCTIONS
from riskset.formula.functions import NUMERIC_FUNCTIONS, Call, refuse_call
from riskset.formula.operators import Operand
from riskset.formula.scope import Scope
from riskset.formula.syntax import Node
from riskset.formula.values import Constant, Numbers, Value, missing_in
from riskset.support.phrases import listed, shortened

_FUNCTIONS = NUMERIC_FUNCTIONS | FACTOR_FUNCTIONS
_FRAILTY = "cluster(id) gives standard errors that allow for the grouping"
_UNSUPPORTED = {
    **dict.fromkeys(["frailty", "frailty.gamma", "frailty.gaussian", "frailty.t"], _FRAILTY),
    "tt": "cut follow-up with rs.split and write x:strata(period)",
    "pspline": "use ns(x, df = 4)",
    "rcs": "use ns(x, df = 4)",
    "ridge": "use coxnet with alpha=0",
    "C": "use factor(x) or relevel(x, ref =)",
    **dict.fromkeys(["cluster", "offset"], "it must stand alone as a term"),
    "Surv": "it must be the whole left side",
}


def match_arguments(
    node: Node, signature: str
) -> tuple[dict[str, Node], list[tuple[str | None, Node]]]:
    """A call's arguments by parameter, and those that are left over for `...`.

    As in R, they are matched by name or the beginning of a name, and then by position. `signature`
    lists the parameters, separated by spaces.
    """
    parameters = signature.split()
    named = [name for name in parameters if name != "..."]
    given: dict[str, Node] = {}
    rest: list[tuple[str | None, Node]] = []
    for keyword, child in zip(node.keywords, node.children, strict=True):
        matches = [name for name in named if keyword and name.startswith(keyword)]
        if keyword in named or (len(matches) == 1 and "..." not in parameters):
            name = keyword if keyword in named else matches[0]
            if name in given:
                refuse_call(node, f"{name} is given twice")
            given[name] = child
        elif keyword and "..." not in parameters:
            refuse_call(node, f"there is no argument {keyword}; {node.value} takes {listed(named)}")
        else:
            rest.append((keyword, child))
    if "..." in parameters:
        return given, rest
    free = [name for name in named if name not in given]
    if len(rest) > len(free):
        refuse_call(node, f"there are too many arguments; {node.value} takes {listed(named)}")
    return given | {name: child for name, (_, child) in zip(free, rest, strict=False)}, []


def bind(scope: Scope, node: Node, signature: str, lenient: bool = False) -> Call:
    """A call with its arguments matched and evaluated."""
    given, rest = match_arguments(node, signature)
    # NULL leaves an argument out, except that exclude = NULL excludes nothing, not even NA.
    nothing = {name: (Constant(()), given[name]) for name in given if given[name].text == "NULL"}
    given = {name: child for name, child in given.items() if name not in nothing}
    return Call(
        scope,
        node,
        {name: (evaluate(scope, child, lenient), child) for name, child in given.items()}
        | {name: operand for name, operand in nothing.items() if name == "exclude"},
        [(keyword, (evaluate(scope, child, lenient), child)) for keyword, child in rest],
    )


def evaluate(scope: Scope, node: Node, lenient: bool = False) -> Value:
    """The value of an expression in each row, or a constant.

    An undefined result, such as the log of a negative number, is refused. With `lenient` it is
    missing instead, as it must be in a branch that ifelse() may discard.
    """
    if node.kind == "name":
        if node.value in ("T", "F") and node.value not in scope.columns:
            return Constant((node.value == "T",))
        return scope.read(node.value)
    if node.kind == "constant":
        if node.value is None:
            raise RisksetError("NULL can only stand for an argument that is left out.")
        return Constant((node.value,))
    if node.kind == "dot":
        raise RisksetError("A . stands for terms, so it cannot be inside a call.")
    with np.errstate(all="ignore"):
        if node.kind == "call":
            return _call(scope, node, lenient)
        value = evaluate(scope, node.children[0], lenient)
        if node.kind == "unary" and node.value != "+":
            zero = Constant((0.0,)), node
            operator = "==" if node.value == "!" else "-"
            return operators.apply(scope, operator, zero, (value, node.children[0]))
        return _chain(scope, node, value, lenient) if node.kind == "chain" else value


def _chain(scope: Scope, node: Node, value: Value, lenient: bool) -> Value:
    """Applies a chain's operators from left to right, starting from its first `value`."""
    joins_dates = False
    for operator, child in zip(node.value, node.children[1:], strict=True):
        operands = (value, node.children[0]), (evaluate(scope, child, lenient), child)
        joins_dates |= all(operators.kind_of(operand) == "date" for operand, _ in operands)
        value = operators.apply(scope, operator, *operands)
        if not lenient:
            _require_defined(scope, node, value, operands)
    if joins_dates and not scope.in_utc and isinstance(value, Numbers) and value.kind != "date":
        return _by_elapsed_time(scope, node, value, lenient)
    return value


def _by_elapsed_time(scope: Scope, node: Node, by_calendar: Numbers, lenient: bool) -> Numbers:
    """A difference of dates with a time zone, corrected for any change of the clocks.

    Two midnights stay a whole number of calendar days apart. Where a date has a time of day, the
    difference is recomputed in UTC, which gives the time that elapsed.
    """
    columns = scope.columns
    dates = [name for name in node.columns() if name in columns and columns[name].kind == "date"]
    has_constant = any(part.calls("as.Date") for part in node.walk())
    if has_constant or not all(has_zone(columns.series(name)) for name in dates):
        return by_calendar
    has_hours = np.any([scope.numbers(columns[name], node) % 1 > 0 for name in dates], axis=0)
    elapsed = scope.numbers(evaluate(replace(scope, in_utc=True), node, lenient), node)
    return by_calendar._replace(values=np.where(has_hours, elapsed, by_calendar.values))


def _call(scope: Scope, node: Node, lenient: bool) -> Value:
    name = node.value
    if name in _UNSUPPORTED:
        raise RisksetError(f"{name}() is not supported here: {_UNSUPPORTED[name]}.")
    if name not in _FUNCTIONS:
        nearest = difflib.get_close_matches(name[:100], [*_FUNCTIONS, "cluster", "offset"], 1)
        raise RisksetError(
            f"{shortened(name)}() is not a function that a formula can call. "
            + (f"Did you mean {nearest[0]}()?" if nearest else "Make it a column of the data.")
        )
    function, signature = _FUNCTIONS[name]
    call = bind(scope, node, signature, lenient or name == "ifelse")
    value = function(call)
    if not lenient and (name.startswith("log") or name == "sqrt"):
        _require_defined(scope, node, value, (call["x"],))
    return value


def _require_defined(scope: Scope, node: Node, value: Value, operands: tuple[Operand, ...]) -> None:
    """Refuses a result that is NaN in a row whose operands are all known.

    R would drop such rows as missing, which changes the population without saying so.
    """
    if not isinstance(value, Numbers) or not (undefined := missing_in(value)).any():
        return
    for operand, child in operands:
        if isinstance(operand, Constant):
            undefined &= all(item == item for item in operand.items)
        elif value.kind == "logical":
            return
        else:
            undefined &= ~np.isnan(scope.numbers(operand, child))
    if scope.has_weight is not None:
        undefined &= scope.has_weight
    if undefined.any():
        raise RisksetError(
            f"{shortened(node.text, 100)} is undefined in {scope.columns.rows(undefined)}, as for "
            "the log of a negative number or 0/0. Correct those values, or change the term."
        )
