"""The left side of a formula: times and events."""

from typing import NamedTuple, NoReturn

import numpy as np

from riskset._core import design as kernels
from riskset.arrays import Codes, Flags, Floats, Indices
from riskset.errors import RisksetError
from riskset.formula import text
from riskset.formula.evaluate import bind, evaluate, match_arguments
from riskset.formula.operators import Operand, kind_of
from riskset.formula.scope import PINNED, Scope
from riskset.formula.syntax import Node, string_text
from riskset.formula.values import Constant, Factor, Numbers, as_factor, label_of, used_labels
from riskset.phrases import listed, quoted, shortened

EVENT_CODE = "code of an event"
CAUSES = "causes"
_MOST_EVENT_CODES = 10
_SURV = "time time2 event type origin"


class Response(NamedTuple):
    """A number for each row of the table, NaN where it is missing."""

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
    call = bind(scope, node, _SURV)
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
        if competing and (kind == "mstate" or _names_causes(event)):
            values["event"] = _causes(scope, event)
        else:
            values["event"] = _events(scope, event)
    return Response({role: operand[1] for role, operand in operands.items()}, values, notes)


def start_node(left: Node) -> Node | None:
    """The expression for the start of a row's follow-up, if Surv() has one."""
    given, _ = match_arguments(left, _SURV)
    return given["time"] if "time2" in given and "event" in given else None


def read_start(scope: Scope, left: Node, start: Node) -> Floats:
    """The start times alone, for new rows that may have no outcome."""
    times = _times(scope, (evaluate(scope, start), start))
    if origin := match_arguments(left, _SURV)[0].get("origin"):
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


def _names_causes(operand: Operand) -> bool:
    value, node = operand
    if not isinstance(value, Factor) or value.kind == "text":
        return False
    codes = {text.folded(label) for label in value.labels}
    is_binary = any(codes <= {*pair} for pair in ("01", "12", ("false", "true")))
    return node.kind == "call" or not is_binary


def _causes(scope: Scope, operand: Operand) -> Floats:
    factor = scope.factor(*operand)
    scope.learned[CAUSES] = factor.labels
    return np.where(factor.codes < 0, np.nan, factor.codes)


def _events(scope: Scope, operand: Operand) -> Floats:
    value, node = operand
    if isinstance(value, Constant) and len(value.items) == 1:
        value = Numbers(np.full(scope.columns.n_rows, scope.numbers(value, node)))
    if isinstance(value, Factor):
        logical = text.as_logical(value, ("false", "true", "f", "t", "0", "1"))
        if logical is not None and not text.strangers(value):
            logical = None
        if logical is None and text.strangers(value):
            labels = used_labels(value)
            _refuse_codes(node, quoted(labels), string_text(labels[-1].strip()))
        value = logical or value
    codes = scope.row_numbers(value, node)
    if kind_of(value) == "logical":
        return codes
    pinned = scope.columns.frame.attrs.get(PINNED, {}).get(EVENT_CODE)
    code = scope.learn(EVENT_CODE, lambda: pinned or _event_code(scope, node, codes))
    events = codes if code == 1 else codes - 1
    others = events[(events != 0) & (events != 1)]
    if len(others) and not np.isnan(others).all():
        found = np.unique(codes[~np.isnan(codes)]).tolist()
        if not scope.is_training:
            raise RisksetError(
                f"{node.text} holds {listed(map(label_of, found))}, but the fit read {code} as an "
                f"event and {code - 1} as censoring. Code it as in the training data."
            )
        if len(found) > _MOST_EVENT_CODES:
            raise RisksetError(
                f"{node.text} holds {len(found):,} different values, so it is no event. The time "
                "comes first: Surv(time, event), or Surv(start, stop, event)."
            )
        _refuse_codes(node, listed(map(label_of, found)), label_of(found[-1]))
    return events


def _event_code(scope: Scope, node: Node, codes: Floats) -> int:
    """2 where the column is coded 1/2, even if a subset holds only its 1s."""
    highest = np.fmax.reduce(codes, initial=0)
    if highest == 1 and codes.all() and (whole := scope.columns.whole) is not scope.columns:
        column = evaluate(Scope(whole), node, lenient=True)
        if isinstance(column, Numbers | Factor):
            found = {label.strip() for label in used_labels(as_factor(column))}
            highest = 2 if "2" in found and "0" not in found else 1
    return 2 if highest == 2 else 1


def _refuse_codes(node: Node, found: str, example: str) -> NoReturn:
    name = node.children[0].text if node.calls("factor") else node.text
    raise RisksetError(
        f"{name} holds {found}, so it is unclear what an event is. Use 0/1, 1/2 or TRUE/FALSE, or "
        f"say which, as in Surv(time, {name} == {example}). That censors any competing events, so "
        f"1 − S overstates the risk; survfit with Surv(time, factor({name})) allows for them."
    )


def check_times(scope: Scope, response: Response, kept: Flags) -> None:
    time, start = response.values["time"], response.values.get("start")
    name = response.nodes["time"].text
    wrong = kept & (time < 0 if start is None else start >= time)
    if not np.count_nonzero(wrong):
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
    """The order of `rows` by stratum and time, and their times and starts with near-ties exact."""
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
