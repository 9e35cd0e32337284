"""The left side of a formula: times and events."""

from typing import NamedTuple

import numpy as np

from riskset._core import design as kernels
from riskset.errors import RisksetError
from riskset.formula.evaluate import bind, evaluate, match_arguments
from riskset.formula.events import read_event
from riskset.formula.operators import Operand, kind_of
from riskset.formula.scope import Scope
from riskset.formula.syntax import Node
from riskset.formula.values import Constant
from riskset.support.arrays import Codes, Flags, Floats, Indices
from riskset.support.phrases import shortened

_SURV_PARAMETERS = "time time2 event type origin censored"


class Response(NamedTuple):
    """The left side's expressions, and their values in every row, with NaN for missing."""

    nodes: dict[str, Node]
    values: dict[str, Floats]
    """By role: time, and perhaps start and event, which is 0 for censoring."""
    notes: list[str]


def read_response(scope: Scope, node: Node, competing: bool) -> Response:
    if not node.calls("Surv"):
        raise RisksetError(
            f"The left side must be Surv(time, event) or Surv(start, stop, event), not "
            f"{shortened(node.text)}."
        )
    call = bind(scope, node, _SURV_PARAMETERS)
    kind = call.items("type")[0] if "type" in call.given else "right"
    if kind not in ("right", "counting", "mstate"):
        call.refuse("left and interval censoring are not supported")
    operands = {"time": call["time"]}
    if "time2" in call.given and "event" in call.given:
        operands = {"start": call["time"], "time": call["time2"]}
    origin = call.number("origin", 0)
    values = {role: _times(scope, operand) for role, operand in operands.items()}
    if origin:
        values = {role: times - origin for role, times in values.items()}
    notes = []
    if any(kind_of(value) == "duration" for value, _ in operands.values()):
        notes.append("Times are in days.")
    if event := call.given.get("event") or call.given.get("time2"):
        operands["event"] = event
        values["event"] = read_event(call, event, competing, kind == "mstate")
    elif "censored" in call.given:
        call.refuse("censored = needs the column of events")
    return Response({role: operand[1] for role, operand in operands.items()}, values, notes)


def start_columns(left: Node) -> tuple[str, ...]:
    """The columns from which Surv() computes the start of follow-up, if it has a start."""
    given, _ = match_arguments(left, _SURV_PARAMETERS)
    has_start = "time2" in given and "event" in given
    return tuple(dict.fromkeys(given["time"].columns())) if has_start else ()


def read_start(scope: Scope, left: Node) -> Floats:
    """The start times alone, for new rows that may have no outcome."""
    given, _ = match_arguments(left, _SURV_PARAMETERS)
    start = given["time"]
    times = _times(scope, (evaluate(scope, start), start))
    if origin := given.get("origin"):
        times = times - scope.numbers(evaluate(scope, origin), origin)
    scope.require_finite(times, start.text, None)
    return times


def _times(scope: Scope, operand: Operand) -> Floats:
    value, node = operand
    if isinstance(value, Constant) and len(value.items) == 1:
        return np.full(scope.columns.n_rows, scope.numbers(value, node))
    if kind_of(value) == "logical":
        raise RisksetError(f"{node.text} is true or false, and no time. Write Surv(time, event).")
    return scope.row_numbers(value, node)


def check_times(scope: Scope, response: Response, kept: Flags) -> None:
    time, start = response.values["time"], response.values.get("start")
    name = response.nodes["time"].text
    wrong = kept & (time < 0 if start is None else start >= time)
    if not wrong.any():
        return
    if start is None:
        raise RisksetError(
            f"{name} is negative in {scope.columns.rows(wrong)}, such as {time[wrong][0]:g}. "
            "Correct those times, or make them missing."
        )
    raise _empty_interval(scope, response, wrong)


def _empty_interval(scope: Scope, response: Response, wrong: Flags) -> RisksetError:
    start, time = (response.values[role][wrong][0] for role in ("start", "time"))
    return RisksetError(
        f"{response.nodes['start'].text} is not before {response.nodes['time'].text} in "
        f"{scope.columns.rows(wrong)}, such as ({start:g}, {time:g}]. Correct those times, or "
        "leave the rows out."
    )


def sorted_times(
    scope: Scope, response: Response, rows: Indices | slice, strata: Codes | None
) -> tuple[Indices, Floats, Floats | None]:
    """The order of `rows` by stratum and time, and their times and starts in that order.

    Times that differ only by rounding are made equal. A row whose start and stop become equal in
    that way is refused.
    """
    start = response.values.get("start")
    positions, time, start = kernels.sort_rows(
        response.values["time"][rows],
        None if start is None else start[rows],
        None if strata is None else strata[rows],
    )
    if start is None:
        return positions, time, None
    start = start.take(positions)
    if (empty := start == time).any():
        wrong = np.zeros(scope.columns.n_rows, bool)
        wrong[np.arange(len(wrong))[rows][positions[empty]]] = True
        raise _empty_interval(scope, response, wrong)
    return positions, time, start
