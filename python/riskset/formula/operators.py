"""R's arithmetic, comparisons and logic on columns. Missing values propagate."""

from typing import Any

import numpy as np

from riskset.errors import RisksetError
from riskset.formula.scope import Scope
from riskset.formula.syntax import Node
from riskset.formula.text import find_level, folded, non_numbers
from riskset.formula.values import Constant, Factor, Numbers, Value, label_of, with_levels
from riskset.support.arrays import Floats
from riskset.support.phrases import quoted

Operand = tuple[Value, Node]

LONGEST_CONSTANT = 100_000
# As in R, a sequence includes a last step that passes its end by at most this part of a step.
_STEP_ROUNDING = 1e-10

_ARITHMETIC: dict[str, Any] = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_ARITHMETIC |= {"^": np.power, "%%": np.mod, "%/%": np.floor_divide}
_COMPARISONS: dict[str, Any] = {"==": np.equal, "!=": np.not_equal, "<": np.less, ">": np.greater}
_COMPARISONS |= {"<=": np.less_equal, ">=": np.greater_equal}


def kind_of(value: Value) -> str:
    return value.kind if isinstance(value, Numbers | Factor) else "number"


def aligned(scope: Scope, *operands: Operand) -> list[Floats]:
    """The operands as numbers of one length. R would recycle a short vector; this refuses it."""
    arrays = [scope.numbers(*operand) for operand in operands]
    by_row = not all(isinstance(value, Constant) for value, _ in operands)
    length = 1 if by_row else max(map(len, arrays))
    for (value, node), array in zip(operands, arrays, strict=True):
        if isinstance(value, Constant) and len(array) not in (1, length):
            raise RisksetError(f"{node.text} must be one value here. To match several, use %in%.")
    return list(np.broadcast_arrays(*arrays))


def column_or_constant(values: Floats, kind: str, *operands: Operand) -> Value:
    """The result of a calculation: a constant if all its operands are, and else a column."""
    if all(isinstance(value, Constant) for value, _ in operands):
        return Constant(tuple(values.tolist()))
    return Numbers(values, kind)


def sequence(start: float, stop: float, step: float) -> Constant:
    count = (stop - start) / step if step else np.nan
    if not 0 <= count < LONGEST_CONSTANT:
        raise RisksetError(f"A sequence must reach its end within {LONGEST_CONSTANT:,} steps.")
    return Constant(tuple((start + step * np.arange(int(count + _STEP_ROUNDING) + 1)).tolist()))


def apply(scope: Scope, operator: str, left: Operand, right: Operand) -> Value:
    if operator == "%in%" or (operator in _COMPARISONS and _compares_levels(left[0], right[0])):
        return _match(scope, operator, left, right)
    a, b = aligned(scope, left, right)
    if operator == ":":
        if not (isinstance(left[0], Constant) and isinstance(right[0], Constant) and len(a) == 1):
            raise RisksetError("Inside a call, : takes two numbers. Use interaction() for factors.")
        return sequence(a[0], b[0], 1 if b[0] >= a[0] else -1)
    if operator in _ARITHMETIC:
        result = _ARITHMETIC[operator](a, b)
        return column_or_constant(result, _unit(operator, left, right), left, right)
    unknown = np.isnan(a) | np.isnan(b)
    if operator in _COMPARISONS:
        result = _COMPARISONS[operator](a, b)
    elif operator == "&":
        result = (a != 0) & (b != 0)
        unknown &= result
    else:
        result = (np.abs(a) > 0) | (np.abs(b) > 0)
        unknown &= ~result
    return column_or_constant(np.where(unknown, np.nan, result), "logical", left, right)


def _unit(operator: str, left: Operand, right: Operand) -> str:
    """Whether the result of arithmetic is a date, a duration or a plain number."""
    kinds = kind_of(left[0]), kind_of(right[0])
    if kinds == ("date", "date") and operator == "-":
        return "duration"
    if "date" in kinds:
        if (operator == "+" and kinds != ("date", "date")) or (operator, kinds[0]) == ("-", "date"):
            return "date"
        raise RisksetError(
            f"{left[1].text} {operator} {right[1].text} makes no sense for dates. Subtract one "
            "date from another, and convert both with pd.to_datetime."
        )
    return "duration" if "duration" in kinds and operator in "+-" else "number"


def _has_text(value: Value) -> bool:
    return isinstance(value, Constant) and any(isinstance(item, str) for item in value.items)


def _compares_levels(*values: Value) -> bool:
    if any(map(_has_text, values)):
        return True
    return all(isinstance(value, Factor) and non_numbers(value) for value in values)


def _match(scope: Scope, operator: str, left: Operand, right: Operand) -> Value:
    """A comparison of levels or text, or %in%.

    Unlike R's, this %in% is missing where its left side is, so that such a row is dropped.
    """
    if isinstance(left[0], Constant) and operator != "%in%":
        left, right = right, left
        operator = operator.translate(str.maketrans("<>", "><"))
    wanted, node = right
    if operator == "%in%" and not _has_text(wanted):
        if not isinstance(wanted, Constant):
            raise RisksetError(f"%in% needs values such as c(1, 2), not {node.text}.")
        values, items = scope.row_numbers(*left), scope.numbers(*right)
        if_missing = 1.0 if np.isnan(items).any() else np.nan
        return Numbers(np.where(np.isnan(values), if_missing, np.isin(values, items)), "logical")
    if kind_of(left[0]) == "date":
        raise RisksetError(f'Compare the dates in {left[1].text} with as.Date("2020-01-31").')
    factor = scope.known_levels(scope.factor(*left), left[1].text)
    if isinstance(wanted, Constant):
        labels = [
            find_level(factor.labels, item) or scope.cleaned(label_of(item))
            for item in wanted.items
        ]
        _require_same_spelling(factor, labels, left[1].text)
        if operator != "%in%" and len(labels) != 1:
            raise RisksetError(f"{node.text} must be one value here. To match several, use %in%.")
        places = [factor.labels.index(label) for label in labels if label in factor.labels]
        equal, unknown = np.isin(factor.codes, places), factor.codes < 0
    else:
        other, places = scope.factor(*right), []
        equal = factor.codes == with_levels(other, factor.labels).codes
        unknown = (factor.codes < 0) | (other.codes < 0)
    if operator in ("==", "!=", "%in%"):
        result = equal != (operator == "!=")
    elif scope.learn(f"kind of {left[1].text}", lambda: factor.kind) == "ordered" and places:
        result = _COMPARISONS[operator](factor.codes, places[0])
    else:
        raise RisksetError(
            f"{operator} needs numbers, or an ordered category and one of its levels. "
            f"List the levels of {left[1].text} with %in% c(...)."
        )
    return Numbers(np.where(unknown, np.nan, result), "logical")


def _require_same_spelling(factor: Factor, wanted: list[str], name: str) -> None:
    keys = {folded(label) for label in wanted}
    close = [text for text in factor.labels if folded(text) in keys and text not in wanted]
    if close and not {*wanted} <= {*factor.labels}:
        raise RisksetError(
            f"{name} holds {quoted(close)}, and the formula has {quoted(wanted)}. Spell them alike."
        )
