"""The event in Surv(): which rows are censored, and which cause ended each of the others."""

import re
from collections import Counter
from typing import NoReturn

import numpy as np
import pandas as pd

from riskset.errors import RisksetError
from riskset.formula import text
from riskset.formula.evaluate import evaluate, match_arguments
from riskset.formula.factors import FACTOR_FUNCTIONS
from riskset.formula.functions import Call
from riskset.formula.operators import Operand, kind_of
from riskset.formula.scope import PINNED, Scope
from riskset.formula.syntax import Node, string_text
from riskset.formula.values import (
    Constant,
    Factor,
    Numbers,
    as_factor,
    label_of,
    relabel,
    used_labels,
    with_levels,
)
from riskset.support.arrays import Flags, Floats
from riskset.support.phrases import counted, listed, quoted

EVENT_CODE = "code of an event"
CAUSES = "causes"
_MOST_EVENT_CODES = 10
# CDISC's CNSR and "censored" are 1 where a row is censored, and "censor" is published with both
# meanings. "cens" is 1 for an event in the German breast cancer data and others, so it is read so.
_NAME_OF_CENSORING = re.compile(
    r"(cnsr|(?<!un)(?<!not)(?<!non)(?<!not[_. ])(?<!non[-_. ])censor(ed|ing)?)"
    r"[_. ]?(\d*|fl|flag|ind|indicator)$",
    re.IGNORECASE,
)


def read_event(call: Call, operand: Operand, competing: bool, is_mstate: bool) -> Floats:
    """0 for censoring, and else 1, or with `competing` risks its cause's number."""
    scope, node = call.scope, operand[1]
    if "censored" in call.given:
        if not competing:
            name = _without_factor(node).text
            call.refuse(
                "censored = declares competing risks, which only survfit takes. For the hazard of "
                f"one cause, say which, as in Surv(time, {name} == 1)"
            )
        return _causes(scope, *_declared_censoring(call, operand))
    if scope.is_training and (bare := _without_factor(node)).kind == "name":
        require_event_name(bare.value, bare.text)
    if competing and (is_mstate or _names_causes(operand)):
        factor = scope.factor(*operand)
        return _causes(scope, factor, _plain_censoring(scope, factor, node))
    events, value = _events(scope, operand), operand[0]
    is_ordered = scope.is_training and _puts_censoring_first(scope, node)
    if is_ordered and isinstance(value, Factor) and events[value.codes == 0].any():
        call.refuse(
            f"the order of the levels makes {value.labels[0]} censoring, but as a code it is the "
            "event. Say which is the event with =="
        )
    return events


def require_event_name(name: str, written: str) -> None:
    if _NAME_OF_CENSORING.search(name):
        raise RisksetError(
            f"Surv() takes an event, but the name {written} suggests that it marks censoring, "
            f"which would reverse the two. Write Surv(time, {written} == 0) if 0 is the event, as "
            f"in CDISC data, or Surv(time, {written} == 1) if 1 is."
        )


def _without_factor(node: Node) -> Node:
    is_plain = (node.calls("factor") or node.calls("as.factor")) and len(node.children) == 1
    return node.children[0] if is_plain else node


def _written(label: str) -> str:
    return label if text.is_number(label) else string_text(label.strip())


def _names_causes(operand: Operand) -> bool:
    """Whether the event is a factor of causes, and not a categorical column of 0/1 or the like."""
    value, node = operand
    if not isinstance(value, Factor) or value.kind == "text":
        return False
    codes = {text.folded(label) for label in value.labels}
    is_binary = any(codes <= {*pair} for pair in ("01", "12", ("false", "true")))
    return node.kind == "call" or not is_binary


def _says_censored(label: str) -> bool:
    return text.folded(label).startswith("cens")


def _is_censoring(label: str) -> bool:
    return _says_censored(label) or label == "FALSE" or (text.is_number(label) and not float(label))


def _declared_censoring(call: Call, operand: Operand) -> tuple[Factor, list[str]]:
    """The event as a factor, and the levels that `censored =` names.

    A level that no row has is refused as misspelt. The exception is one such as 0 or "censored",
    when no other level looks like censoring: then no row is censored.
    """
    factor, levels = call.scope.factor(*operand), []
    for item in call.items("censored"):
        level = text.find_level(factor.labels, item)
        is_plain = _is_censoring(label_of(item)) and not any(map(_is_censoring, factor.labels))
        if level is None and not is_plain:
            call.refuse(
                f"{operand[1].text} holds {quoted(factor.labels)}, and not {label_of(item)!r}. "
                "Name one of those, or write censored = 0 if no row is censored"
            )
        levels.append(level or label_of(item))
    return factor, levels


def _puts_censoring_first(scope: Scope, node: Node) -> bool:
    """Whether the formula itself orders the levels, or labels codes of which the first is 0."""
    if not (node.calls("factor") or node.calls("ordered")):
        return node.calls("relevel")
    given, _ = match_arguments(node, FACTOR_FUNCTIONS[node.value][1])
    if "levels" in given or "labels" not in given:
        return "levels" in given
    return any(map(_is_censoring, scope.factor(evaluate(scope, given["x"]), given["x"]).labels[:1]))


def _plain_censoring(scope: Scope, factor: Factor, node: Node) -> list[str]:
    """The level that plainly means censoring, or a refusal if there is not exactly one.

    R takes the first level, but that is often a cause that merely sorts first.
    """
    labels = factor.labels
    if _puts_censoring_first(scope, node):
        plain = [*filter(_says_censored, labels[1:]), *labels[:1]]
    else:
        plain = [*filter(_is_censoring, labels)]
    if len(plain) != 1 and labels:
        name = _without_factor(node).text
        raise RisksetError(
            f"{name} holds {quoted(labels)}, so it is unclear which level is censoring. Say which, "
            f"as in Surv(time, {name}, censored = {_written((plain or labels)[0])}), or write "
            f"censored = 0 if no row is censored. For one kind of event, write {name} == "
            f"{_written(labels[-1])} or the like."
        )
    return plain


def _causes(scope: Scope, factor: Factor, censored: list[str]) -> Floats:
    """Each row's cause, numbered from 1, with 0 for all the `censored` levels."""
    first = " or ".join(dict.fromkeys(censored))
    merged = relabel(factor, [first if x in censored else x for x in factor.labels], "declared")
    factor = with_levels(merged, (first, *(label for label in merged.labels if label != first)))
    scope.learned[CAUSES] = factor.labels
    return np.where(factor.codes < 0, np.nan, factor.codes)


def _events(scope: Scope, operand: Operand) -> Floats:
    """One kind of event as 0/1, from a coding of 0/1, 1/2 or TRUE/FALSE."""
    value, node = operand
    if isinstance(value, Constant) and len(value.items) == 1:
        value = Numbers(np.full(scope.columns.n_rows, scope.numbers(value, node)))
    if isinstance(value, Factor):
        logical = text.as_logical(value, ("false", "true", "f", "t", "0", "1"))
        if logical is not None and not text.non_numbers(value):
            logical = None
        if logical is None and text.non_numbers(value):
            labels = used_labels(value)
            _refuse_codes(node, quoted(labels), _written(labels[-1]))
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
    """The code of an event: 2 if the whole column is coded 1/2, whatever a subset holds, or 1."""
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
        f"1 − S overstates the risk; survfit allows for them with Surv(time, {name}, censored = 0)"
        ", where 0 is the code of censoring."
    )


def censoring_notes(scope: Scope, node: Node, censored: Flags) -> list[str]:
    """Counts the `censored` rows by code, where a condition such as status == 2 merges several."""
    names = [name for name in dict.fromkeys(node.columns()) if name in scope.columns]
    if len(names) != 1 or CAUSES in scope.learned:
        return []
    if node.kind == "name":
        note = f"A {node.text} of {scope.learned.get(EVENT_CODE, 'TRUE')} is read as an event."
        return [note] if "cens" in node.value.casefold() else []
    column = scope.columns[names[0]]
    counts = pd.Series(column[0].compress(censored)).value_counts(sort=False)
    if len(counts) > _MOST_EVENT_CODES:
        return []
    by_label = Counter[str]()
    labels = [*column.labels, "NA"] if isinstance(column, Factor) else None
    for code, count in sorted(zip(counts.index.tolist(), counts.tolist(), strict=True)):
        by_label[text.cleaned(labels[code]) if labels else label_of(code)] += count
    parts = [f"{label} ({counted(count, 'row')})" for label, count in by_label.items()]
    note = (
        f"Treated as censored: {names[0]} = {listed(parts, _MOST_EVENT_CODES)}. If one of these is "
        "a competing event, 1 − S overstates the absolute risk, which survfit gives with "
        f"Surv(time, {names[0]}, censored = ...)."
    )
    return [note] if len(parts) > 1 else []
