"""The numeric functions that a formula can call, with R's argument names."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial, reduce
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from riskset.errors import RisksetError
from riskset.formula import bases
from riskset.formula.operators import Operand, aligned, column_or_constant, kind_of, sequence
from riskset.formula.scope import Scope
from riskset.formula.syntax import Node
from riskset.formula.values import Basis, Constant, Numbers, Value, missing_in
from riskset.support.arrays import Floats
from riskset.support.phrases import shortened

_WIDEST_BASIS = 100
_EPOCH = datetime(1970, 1, 1).toordinal()
# NumPy's names for R's types 1 to 9.
_QUANTILE_TYPES = ["inverted_cdf", "averaged_inverted_cdf", "closest_observation"]
_QUANTILE_TYPES += ["interpolated_inverted_cdf", "hazen", "weibull", "linear"]
_QUANTILE_TYPES += ["median_unbiased", "normal_unbiased"]


def refuse_call(node: Node, reason: str) -> NoReturn:
    raise RisksetError(f"In {shortened(node.text, 100)}: {reason}.")


@dataclass(frozen=True, eq=False)
class Call:
    """A call's evaluated arguments by name; those that `...` takes are in `rest`."""

    scope: Scope
    node: Node
    given: dict[str, Operand]
    rest: list[tuple[str | None, Operand]]

    def refuse(self, reason: str) -> NoReturn:
        refuse_call(self.node, reason)

    def __getitem__(self, name: str) -> Operand:
        if name not in self.given:
            self.refuse(f"the argument {name} is missing")
        return self.given[name]

    def items(self, name: str) -> tuple[Any, ...]:
        value, node = self[name]
        if not isinstance(value, Constant):
            self.refuse(f"{name} must be written out, as in c(1, 2), and {node.text} is a column")
        return value.items

    def numbers(self, name: str) -> list[float]:
        values = self.scope.numbers(Constant(self.items(name)), self[name][1])
        if np.isnan(values).any():
            self.refuse(f"{name} must not be missing")
        return values.tolist()  # type: ignore[no-any-return]

    def number(self, name: str, default: float | None = None) -> float:
        if name not in self.given and default is not None:
            return default
        values = self.numbers(name)
        if len(values) != 1 or np.isinf(values[0]):
            self.refuse(f"{name} must be one finite number")
        return values[0]

    def count(self, name: str, lowest: int, highest: int, default: int | None = None) -> int:
        value = self.number(name, default)
        if value % 1 or not lowest <= value <= highest:
            self.refuse(f"{name} must be a whole number from {lowest} to the limit of {highest:,}")
        return int(value)

    def flag(self, name: str, default: bool = False) -> bool:
        return bool(self.number(name, default))

    def string(self, name: str, default: str) -> str:
        items = self.items(name) if name in self.given else (default,)
        if len(items) != 1 or not isinstance(items[0], str):
            self.refuse(f"{name} must be text in quotes")
        return items[0]

    @property
    def x(self) -> Floats:
        return self.scope.row_numbers(*self["x"])

    def learn(self, make: Callable[[Floats], Any]) -> Any:
        """What `make` computes from the training values of x, such as a spline's knots."""
        return self.scope.learn(
            self.node.text, lambda: make(self.scope.observed(self.x, self["x"][1]))
        )


Function = tuple[Callable[[Call], Value], str]
"""The function, and its parameters in order."""


def _elementwise(function: Callable[[Floats], Floats], call: Call) -> Value:
    operand = call["x"]
    values = call.scope.numbers(*operand) if isinstance(operand[0], Constant) else call.x
    return column_or_constant(function(values), "number", operand)


def _log(call: Call) -> Value:
    """Bases 2 and 10 have their own functions, which are exact at the powers."""
    base = call.number("base", math.e)
    exact: Any = {math.e: np.log, 2: np.log2, 10: np.log10}.get(base)
    return _elementwise(exact or (lambda x: np.log(x) / np.log(base)), call)


def _nearest(digits: int, x: Floats) -> Floats:
    """Rounds to the nearer neighbour as stored in floating point.

    A tie goes to the even digit. This is R's rule, from which NumPy's differs for values such as
    0.15.
    """
    unit = 10.0**digits
    steps = np.floor(x * unit)
    low, high = steps / unit, np.ceil(x * unit) / unit
    is_low = (x - low < high - x) | ((x - low == high - x) & (steps % 2 == 0))
    return np.where(np.abs(steps) < 1e15, np.where(is_low, low, high), x)


def _round(call: Call) -> Value:
    digits = call.count("digits", -15, 15, 0)
    if call.scope.is_from_release_0_1:
        return _elementwise(lambda x: x.round(digits), call)
    return _elementwise(partial(_nearest, digits), call)


def _rowwise_extreme(function: Any, call: Call) -> Value:
    operands = [operand for _, operand in call.rest] or [call["x"]]
    kinds = {kind_of(value) for value, _ in operands}
    kind = next((kind for kind in ("date", "duration") if kind in kinds), "number")
    if call.flag("na.rm"):
        function = np.fmin if function is np.minimum else np.fmax
    return column_or_constant(reduce(function, aligned(call.scope, *operands)), kind, *operands)


def _is_missing(call: Call) -> Value:
    return Numbers(missing_in(call.scope.column(*call["x"])).astype(np.float64), "logical")


def _as_date(call: Call) -> Value:
    value, node = call["x"]
    if kind_of(value) == "date":
        days = call.scope.numbers(value, node)
        return Numbers(days if call.scope.is_from_release_0_1 else np.floor(days), "date")
    try:
        (written,) = map(str, call.items("x"))
        default = "%Y/%m/%d" if "/" in written else "%Y-%m-%d"
        day = datetime.strptime(written, call.string("format", default)).toordinal()
    except (ValueError, re.error):
        call.refuse('write one date as "2020-01-31", and convert a column with pd.to_datetime')
    return Numbers(np.full(call.scope.columns.n_rows, float(day - _EPOCH)), "date")


def _concatenate(call: Call) -> Value:
    parts = [value for _, (value, _) in call.rest if isinstance(value, Constant)]
    if not parts or len(parts) < len(call.rest):
        call.refuse("c() takes numbers or quoted text, and no columns")
    return Constant(tuple(item for part in parts for item in part.items))


def _sequence(call: Call) -> Value:
    given = call.given
    if "length.out" in given:
        count = call.count("length.out", 1, 10_000)
        if "from" in given and "to" in given:
            if "by" in given and not call.scope.is_from_release_0_1:
                call.refuse("give by or length.out, and not both")
            values = np.linspace(call.number("from"), call.number("to"), count)
        else:
            steps = call.number("by", 1) * np.arange(count)
            values = (
                call.number("to") - steps[::-1] if "to" in given else call.number("from", 1) + steps
            )
        return Constant(tuple(values.tolist()))
    if given.keys() == {"from"}:
        return sequence(1, call.count("from", 1, 10_000), 1)
    start, stop = call.number("from", 1), call.number("to")
    items = sequence(start, stop, call.number("by", 1 if stop >= start else -1)).items
    if call.scope.is_from_release_0_1:
        return Constant(items)
    # Rounding can carry the last step past the end.
    return Constant(tuple(np.clip(items, min(start, stop), max(start, stop)).tolist()))


def _statistic(function: Callable[[Floats], Any], call: Call) -> Value:
    """A statistic of the training rows' values, pooled over all the call's arguments."""
    scope = call.scope

    def compute() -> Any:
        parts = [
            scope.numbers(value, node)
            if isinstance(value, Constant)
            else scope.observed(scope.row_numbers(value, node), node)
            for value, node in [operand for _, operand in call.rest] or [call["x"]]
        ]
        return np.atleast_1d(function(np.concatenate(parts))).tolist()

    return Constant(tuple(scope.learn(call.node.text, compute)))


def _mean(call: Call) -> Value:
    share = call.number("trim", 0) if call.scope.is_training else 0
    if not 0 <= share < 0.5:
        call.refuse("trim, the second argument, must be at least 0 and less than 0.5")

    def trimmed(x: Floats) -> Any:
        cut = int(share * len(x))
        return (np.sort(x)[cut:-cut] if cut else x).mean()

    return _statistic(trimmed, call)


def _root_mean_square(x: Floats) -> float:
    """With the divisor n − 1, so that for centred values it is the standard deviation."""
    return float(np.sqrt(x @ x / max(len(x) - 1, 1)))


def _quantile(call: Call) -> Value:
    shares = call.numbers("probs") if "probs" in call.given else [0, 0.25, 0.5, 0.75, 1]
    if min(shares) < 0 or max(shares) > 1:
        call.refuse("probs must lie between 0 and 1")
    method: Any = _QUANTILE_TYPES[call.count("type", 1, 9, 7) - 1]
    return _statistic(partial(np.quantile, q=shares, method=method), call)


def _scale(call: Call) -> Value:
    def setting(name: str, when_true: float, when_false: float) -> float:
        if name in call.given and not isinstance(call.items(name)[0], bool):
            return call.number(name)
        return when_true if call.flag(name, True) else when_false

    def measure(x: Floats) -> list[float]:
        centre = setting("center", float(x.mean()), 0.0)
        return [centre, setting("scale", _root_mean_square(x - centre), 1.0) or 1.0]

    centre, scale = call.learn(measure)
    return Numbers((call.x - centre) / scale)


def _poly(call: Call) -> Value:
    degree = call.count("degree", 1, 20, 1)
    if call.flag("raw"):
        return Basis([call.x**power for power in range(1, degree + 1)])

    def recurrence(x: Floats) -> tuple[list[float], list[float]]:
        if len(pd.unique(x)) <= degree:
            call.refuse("the degree must be less than the number of different values")
        return bases.polynomial_recurrence(x, degree)

    return Basis(bases.orthogonal_polynomials(call.x, *call.learn(recurrence)))


def _spline(natural: bool, call: Call) -> Value:
    degree, intercept = call.count("degree", 1, 10, 3), call.flag("intercept")

    def place_knots(x: Floats) -> tuple[list[float], list[float]]:
        ends = [float(x.min()), float(x.max())]
        if "Boundary.knots" in call.given:
            ends = sorted(call.numbers("Boundary.knots"))
        if len(ends) != 2 or not 0 < ends[1] - ends[0] < np.inf:
            call.refuse("a spline needs two different, finite boundary knots")
        fewest = intercept + (1 if natural else degree)
        if "knots" in call.given:
            knots = sorted(call.numbers("knots"))
        else:
            count = call.count("df", fewest, _WIDEST_BASIS, fewest) - fewest
            if not ((x >= ends[0]) & (x <= ends[1])).any():
                call.refuse("no value lies between the boundary knots")
            knots = bases.quantile_knots(x, count, *ends).tolist()
        if "knots" not in call.given and (tied := {*knots} & {*ends}):
            call.refuse(
                f"{call['x'][1].text} is {min(tied):g} in {np.mean(x == min(tied)):.0%} of the "
                "rows, so the knots, which are at quantiles, fall on that end. Place them "
                "yourself with knots = c(...), or make that value a term of its own"
            )
        if len(knots) > _WIDEST_BASIS or not all(ends[0] < knot < ends[1] for knot in knots):
            call.refuse(
                f"give at most {_WIDEST_BASIS} knots, strictly between the boundary knots "
                f"{ends[0]:g} and {ends[1]:g}"
            )
        return knots, ends

    knots, ends = call.learn(place_knots)
    call.scope.require_finite(call.x, call["x"][1].text, call.scope.has_weight)
    return Basis(bases.spline_basis(call.x, knots, ends, degree, intercept, natural))


_ELEMENTWISE: dict[str, Any] = {"log2": np.log2, "log10": np.log10, "log1p": np.log1p}
_ELEMENTWISE |= {"exp": np.exp, "sqrt": np.sqrt, "abs": np.abs}
_ELEMENTWISE |= {"floor": np.floor, "ceiling": np.ceil}

NUMERIC_FUNCTIONS: dict[str, Function] = {
    **{name: (partial(_elementwise, function), "x") for name, function in _ELEMENTWISE.items()},
    "I": (lambda call: call["x"][0], "x"),
    "as.Date": (_as_date, "x format"),
    "bs": (partial(_spline, False), "x df knots degree intercept Boundary.knots warn.outside"),
    "c": (_concatenate, "..."),
    "is.na": (_is_missing, "x"),
    "log": (_log, "x base"),
    "max": (partial(_statistic, np.max), "... na.rm"),
    "mean": (_mean, "x trim na.rm"),
    "median": (partial(_statistic, np.median), "x na.rm"),
    "min": (partial(_statistic, np.min), "... na.rm"),
    "ns": (partial(_spline, True), "x df knots intercept Boundary.knots"),
    "pmax": (partial(_rowwise_extreme, np.maximum), "... na.rm"),
    "pmin": (partial(_rowwise_extreme, np.minimum), "... na.rm"),
    "poly": (_poly, "x degree raw simple"),
    "quantile": (_quantile, "x probs na.rm names type"),
    "round": (_round, "x digits"),
    "scale": (_scale, "x center scale"),
    "sd": (partial(_statistic, lambda x: _root_mean_square(x - x.mean())), "x na.rm"),
    "seq": (_sequence, "from to by length.out"),
}
