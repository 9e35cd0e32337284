"""The numeric functions that a formula can call, with R's argument names."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from riskset.arrays import Floats
from riskset.errors import RisksetError
from riskset.formula import bases
from riskset.formula.operators import Operand, aligned, kind_of, like, sequence
from riskset.formula.scope import Scope
from riskset.formula.syntax import Node
from riskset.formula.values import Basis, Constant, Numbers, Value, missing_in
from riskset.phrases import shortened

_WIDEST_BASIS = 100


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

    @property
    def x(self) -> Floats:
        return self.scope.row_numbers(*self["x"])

    def learn(self, make: Callable[[Floats], Any]) -> Any:
        return self.scope.learn(
            self.node.text, lambda: make(self.scope.observed(self.x, self["x"][1]))
        )


Function = tuple[Callable[[Call], Value], str]
"""The function, and its parameters in order."""


def _elementwise(function: Callable[[Floats], Floats], call: Call) -> Value:
    operand = call["x"]
    values = call.scope.numbers(*operand) if isinstance(operand[0], Constant) else call.x
    return like(function(values), "number", operand)


def _log(call: Call) -> Value:
    divisor = np.log(call.number("base")) if "base" in call.given else 1.0
    return _elementwise(lambda x: np.log(x) / divisor, call)


def _round(call: Call) -> Value:
    digits = call.count("digits", -15, 15, 0)
    return _elementwise(lambda x: x.round(digits), call)


def _parallel(function: Any, call: Call) -> Value:
    operands = [operand for _, operand in call.rest] or [call["x"]]
    kinds = {kind_of(value) for value, _ in operands}
    kind = next((kind for kind in ("date", "duration") if kind in kinds), "number")
    if call.flag("na.rm"):
        function = np.fmin if function is np.minimum else np.fmax
    return like(reduce(function, aligned(call.scope, *operands)), kind, *operands)


def _is_missing(call: Call) -> Value:
    return Numbers(missing_in(call.scope.column(*call["x"])).astype(np.float64), "logical")


def _as_date(call: Call) -> Value:
    if kind_of(call["x"][0]) == "date":
        return call["x"][0]
    try:
        (date,) = pd.to_datetime(list(map(str, call.items("x"))), format="%Y-%m-%d")
        days = date.timestamp() / 86400
    except ValueError:
        call.refuse('write one date as "2020-01-31", and convert a column with pd.to_datetime')
    return Numbers(np.full(call.scope.columns.n_rows, days), "date")


def _concatenate(call: Call) -> Value:
    parts = [value for _, (value, _) in call.rest if isinstance(value, Constant)]
    if not parts or len(parts) < len(call.rest):
        call.refuse("c() takes numbers or quoted text, and no columns")
    return Constant(tuple(item for part in parts for item in part.items))


def _sequence(call: Call) -> Value:
    start, stop = call.number("from"), call.number("to")
    if "length.out" in call.given:
        return Constant(
            tuple(np.linspace(start, stop, call.count("length.out", 1, 10_000)).tolist())
        )
    return sequence(start, stop, call.number("by", 1 if stop >= start else -1))


def _statistic(function: Callable[[Floats], Any], call: Call) -> Value:
    return Constant(tuple(call.learn(lambda x: np.atleast_1d(function(x)).tolist())))


def _deviation(x: Floats) -> float:
    return float(np.sqrt(x @ x / max(len(x) - 1, 1)))


def _quantile(call: Call) -> Value:
    shares = call.numbers("probs") if "probs" in call.given else [0, 0.25, 0.5, 0.75, 1]
    if min(shares) < 0 or max(shares) > 1:
        call.refuse("probs must lie between 0 and 1")
    return _statistic(partial(np.quantile, q=shares), call)


def _scale(call: Call) -> Value:
    def setting(name: str, when_true: float, when_false: float) -> float:
        if name in call.given and not isinstance(call.items(name)[0], bool):
            return call.number(name)
        return when_true if call.flag(name, True) else when_false

    def measure(x: Floats) -> list[float]:
        centre = setting("center", float(x.mean()), 0.0)
        return [centre, setting("scale", _deviation(x - centre), 1.0) or 1.0]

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
            inside = ((x >= ends[0]) & (x <= ends[1])).any()
            knots = bases.quantile_knots(x, count, *ends).tolist() if inside else ends
        if len(knots) > _WIDEST_BASIS or not all(ends[0] < knot < ends[1] for knot in knots):
            call.refuse(
                f"give at most {_WIDEST_BASIS} knots, strictly between the boundary knots "
                f"{ends[0]:g} and {ends[1]:g}"
            )
        return knots, ends

    knots, ends = call.learn(place_knots)
    call.scope.require_finite(call.x, call["x"][1].text, call.scope.weighted)
    return Basis(bases.spline_basis(call.x, knots, ends, degree, intercept, natural))


_ELEMENTWISE: dict[str, Any] = {"log2": np.log2, "log10": np.log10, "log1p": np.log1p}
_ELEMENTWISE |= {"exp": np.exp, "sqrt": np.sqrt, "abs": np.abs}
_ELEMENTWISE |= {"floor": np.floor, "ceiling": np.ceil}
_STATISTICS: dict[str, Any] = {"mean": np.mean, "median": np.median, "min": np.min, "max": np.max}
_STATISTICS |= {"sd": lambda x: _deviation(x - x.mean())}

NUMERIC_FUNCTIONS: dict[str, Function] = {
    **{name: (partial(_elementwise, function), "x") for name, function in _ELEMENTWISE.items()},
    **{name: (partial(_statistic, function), "x na.rm") for name, function in _STATISTICS.items()},
    "I": (lambda call: call["x"][0], "x"),
    "as.Date": (_as_date, "x"),
    "bs": (partial(_spline, False), "x df knots degree intercept Boundary.knots"),
    "c": (_concatenate, "..."),
    "is.na": (_is_missing, "x"),
    "log": (_log, "x base"),
    "ns": (partial(_spline, True), "x df knots intercept Boundary.knots"),
    "pmax": (partial(_parallel, np.maximum), "... na.rm"),
    "pmin": (partial(_parallel, np.minimum), "... na.rm"),
    "poly": (_poly, "x degree raw"),
    "quantile": (_quantile, "x probs na.rm"),
    "round": (_round, "x digits"),
    "scale": (_scale, "x center scale"),
    "seq": (_sequence, "from to by length.out"),
}
