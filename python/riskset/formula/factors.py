"""The functions of a formula that make, recode or choose between categories."""

from functools import partial

import numpy as np

from riskset.formula.functions import Call, Function
from riskset.formula.operators import aligned, column_or_constant, kind_of
from riskset.formula.text import find_level, folded, in_order
from riskset.formula.values import (
    Constant,
    Factor,
    Numbers,
    Value,
    as_factor,
    crossed,
    label_of,
    relabel,
    used_labels,
    with_levels,
)
from riskset.support.arrays import Floats
from riskset.support.phrases import quoted

_MOST_BREAKS = 10_000


def _with_labels(call: Call, factor: Factor) -> Factor:
    if "labels" not in call.given:
        return factor
    labels: list[str | None] = [label_of(item) for item in call.items("labels")]
    if len(labels) == 1 and call.node.value != "cut" and len(factor.labels) > 1:
        labels = [f"{labels[0]}{k + 1}" for k in range(len(factor.labels))]
    if len(labels) != len(factor.labels):
        call.refuse(f"give one label for each of the levels {quoted(factor.labels)}")
    return relabel(factor, labels, "declared")


def _listed_levels(call: Call) -> Factor:
    scope, (value, node) = call.scope, call["x"]
    column = scope.column(value, node)
    factor = as_factor(column)
    factor = relabel(factor, [scope.cleaned(label) for label in factor.labels], "declared")
    wanted = [scope.cleaned(label_of(item)) for item in call.items("levels")]
    levels = tuple(dict.fromkeys(find_level(factor.labels, label) or label for label in wanted))
    keys = {folded(level) for level in levels}
    others = [label for label in used_labels(factor) if label not in levels]
    if wrong := [label for label in others if folded(label) in keys or not scope.is_training]:
        call.refuse(f"{node.text} holds {quoted(wrong)}, which is not among the levels")
    return scope.named_as_in_r(with_levels(factor, levels), column, node)


def _with_missing_level(call: Call, factor: Factor) -> Factor:
    if "NA" in factor.labels:
        call.refuse('the text "NA" could not be told from a missing value, so rename that level')
    codes = np.where(factor.codes < 0, np.int32(len(factor.labels)), factor.codes)
    return Factor(codes, (*factor.labels, "NA"), factor.kind)


def _factor(call: Call) -> Value:
    """As in R, missing values are a level where `exclude` is given and does not list NA."""
    scope, (value, node) = call.scope, call["x"]
    is_listed = "levels" in call.given
    factor = _listed_levels(call) if is_listed else scope.factor(value, node)
    if "exclude" in call.given:
        items = call.items("exclude")
        excluded = {find_level(factor.labels, item) for item in items}
        if not is_listed and all(item == item for item in items) and (factor.codes < 0).any():
            factor = _with_missing_level(call, factor)
        factor = with_levels(factor, tuple(x for x in factor.labels if x not in excluded))
    if "labels" in call.given:
        factor = _with_labels(call, factor if is_listed else scope.known_levels(factor, node.text))
    return factor._replace(kind="declared")


def _relevel(call: Call) -> Value:
    """As in R, a number picks a factor's level by its place, and text picks it by its name."""
    value, node = call["x"]
    factor = call.scope.factor(value, node)
    if not call.scope.is_training:
        return factor._replace(kind="declared")
    reference, *others = call.items("ref")
    if isinstance(value, Factor) and isinstance(reference, float):
        reference = factor.labels[call.count("ref", 1, len(factor.labels)) - 1]
    reference = find_level(factor.labels, reference)
    if others or reference is None:
        call.refuse(f"ref must be one of {quoted(factor.labels)}")
    order = (reference, *(label for label in factor.labels if label != reference))
    return with_levels(factor, order)._replace(kind="declared")


def _even_breaks(count: int, x: Floats) -> list[float]:
    low, high = x.min(), x.max()
    margin = ((high - low) or abs(low) or 1) / 1000
    return [
        float(low - margin),
        *np.linspace(low, high, count + 1)[1:-1].tolist(),
        float(high + margin),
    ]


def _break_names(breaks: list[float], digits: int) -> list[str]:
    for shown in range(digits, 18):
        names = [f"{value + 0.0:.{shown}g}".replace("inf", "Inf") for value in breaks]
        if len({*names}) == len(names):
            break
    # R pads Inf to the width of -Inf.
    return [" Inf" if name == "Inf" and names[0] == "-Inf" else name for name in names]


def _cut(call: Call) -> Value:
    breaks, x = sorted(call.numbers("breaks")), call.x
    if len(breaks) == 1:
        breaks = call.learn(partial(_even_breaks, call.count("breaks", 2, _MOST_BREAKS)))
    if len({*breaks}) < len(breaks):
        call.refuse("the breaks must all differ")
    right, names = call.flag("right", True), _break_names(breaks, call.count("dig.lab", 1, 17, 3))
    codes = np.searchsorted(breaks, x, "left" if right else "right").astype(np.int32) - 1
    opening, closing = "(]" if right else "[)"
    labels = [f"{opening}{names[k]},{names[k + 1]}{closing}" for k in range(len(names) - 1)]
    if call.flag("include.lowest"):
        end = 0 if right else -1
        codes[x == breaks[end]] = end % len(labels)
        labels[end] = f"[{labels[end][1:-1]}]"
    codes[codes == len(labels)] = -1
    if "labels" in call.given and call.items("labels") == (False,):
        return Numbers(np.where(codes < 0, np.nan, codes + 1.0))
    return _with_labels(call, Factor(codes, tuple(labels), "declared"))


def _strata(call: Call) -> Value:
    """As in R, the labels name their variables unless all of them are factors."""
    if not call.rest:
        call.refuse("name at least one column")
    scope, factors = call.scope, list[Factor]()
    are_factors = all(isinstance(value, Factor) and not key for key, (value, _) in call.rest)
    is_short = scope.learn(call.node.text, lambda: call.flag("shortlabel", are_factors))
    for key, (value, node) in call.rest:
        factor, prefix = scope.factor(value, node), "" if is_short else f"{key or node.text}="
        if call.flag("na.group") and (factor.codes < 0).any():
            factor = _with_missing_level(call, factor)
        width = 0
        if factors and not is_short:  # R pads the later variables' levels to one width
            width = scope.learn(
                f"width of {node.text}", partial(max, [0, *map(len, factor.labels)])
            )
        labels = tuple([prefix + label.ljust(width) for label in factor.labels])
        factors.append(Factor(factor.codes, labels, "declared"))
    return crossed(factors, call.string("sep", ", "))


def _interaction(call: Call) -> Value:
    if not call.rest:
        call.refuse("name at least one column")
    result, *others = (call.scope.factor(*operand) for _, operand in call.rest)
    separator, step = call.string("sep", "."), 1 if call.flag("lex.order") else -1
    for factor in others:
        # The first factor comes first in the label, and unless lex.order is set it varies fastest.
        cells = crossed([result, factor][::step], "\0")
        labels = (separator.join(label.split("\0", 1)[::step]) for label in cells.labels)
        result = Factor(cells.codes, tuple(labels), "declared")
    if len({*result.labels}) < len(result.labels):
        call.refuse("two combinations of levels get one name; choose another sep")
    return result


def _as_numeric(whole: bool, call: Call) -> Value:
    """As in R, a factor gives the numbers of its levels, and text the numbers that it spells."""
    scope, (value, node) = call.scope, call["x"]
    if scope.learn(call.node.text, lambda: isinstance(value, Factor) and value.kind != "text"):
        factor = scope.factor(value, node)
        levels = scope.learn(f"all levels of {node.text}", lambda: factor.labels)
        codes = with_levels(scope.known_levels(factor, node.text), levels).codes
        return Numbers(np.where(codes < 0, np.nan, codes + 1.0))
    values = scope.numbers(value, node)
    return column_or_constant(np.trunc(values) if whole else values, "number", call["x"])


def _as_character(call: Call) -> Value:
    factor = call.scope.factor(*call["x"])
    return with_levels(factor, in_order(factor.labels))._replace(kind="text")


def _ifelse(call: Call) -> Value:
    scope, branches = call.scope, (call["yes"], call["no"])
    test = scope.row_numbers(*call["test"])
    if not any(_is_text(value) for value, _ in branches):
        _, yes, no = aligned(scope, call["test"], *branches)
        kinds = {kind_of(value) for value, _ in branches} - {"number"}
        values = np.where(np.isnan(test), np.nan, np.where(test != 0, yes, no))
        if all(_is_logical(value) for value, _ in branches) and not scope.is_from_release_0_1:
            return Numbers(values, "logical")
        return Numbers(values, kinds.pop() if kinds in ({"date"}, {"duration"}) else "number")
    factors = [
        _repeated(call, value, len(test))
        if isinstance(value, Constant)
        else scope.factor(value, node)
        for value, node in branches
    ]
    labels = in_order({*factors[0].labels, *factors[1].labels})
    yes_codes, no_codes = (with_levels(factor, labels).codes for factor in factors)
    codes = np.where(np.isnan(test), np.int32(-1), np.where(test != 0, yes_codes, no_codes))
    return scope.factor(Factor(codes, labels), call.node)


def _is_logical(value: Value) -> bool:
    if isinstance(value, Constant):
        return all(isinstance(item, bool) or item != item for item in value.items)
    return kind_of(value) == "logical"


def _is_text(value: Value) -> bool:
    return isinstance(value, Factor) or (
        isinstance(value, Constant) and isinstance(value.items[0], str)
    )


def _repeated(call: Call, constant: Constant, n_rows: int) -> Factor:
    item, *others = constant.items
    if others:
        call.refuse("each branch must be a column or one value")
    if item != item:
        return Factor(np.full(n_rows, -1, np.int32), ())
    return Factor(np.zeros(n_rows, np.int32), (label_of(item),))


FACTOR_FUNCTIONS: dict[str, Function] = {
    "as.character": (_as_character, "x"),
    "as.factor": (_factor, "x"),
    "as.integer": (partial(_as_numeric, True), "x"),
    "as.numeric": (partial(_as_numeric, False), "x"),
    "cut": (_cut, "x breaks labels include.lowest right dig.lab ordered_result"),
    "factor": (_factor, "x levels labels exclude ordered nmax"),
    "ifelse": (_ifelse, "test yes no"),
    "interaction": (_interaction, "... drop sep lex.order"),
    "ordered": (_factor, "x levels labels exclude"),
    "relevel": (_relevel, "x ref"),
    "strata": (_strata, "... na.group shortlabel sep"),
}
