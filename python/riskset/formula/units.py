"""Clusters and subjects: which rows belong together, and whether their histories are possible."""

from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np
import pandas as pd

from riskset.errors import RisksetError
from riskset.formula import text
from riskset.formula.columns import Columns
from riskset.formula.evaluate import bind
from riskset.formula.options import RowOptions, by_row
from riskset.formula.scope import Scope
from riskset.formula.syntax import Node
from riskset.formula.tables import LARGEST_EXACT
from riskset.formula.terms import RightSide
from riskset.formula.values import Column, Factor, as_factor, take, used_labels
from riskset.support.arrays import Codes, Flags, Indices, Outcomes
from riskset.support.phrases import counted, quoted

UNIT_KEYS = {"cluster": "column named by cluster=", "id": "column named by id="}
"""The keys of `learned` that let new rows be grouped as the training rows were."""


@dataclass(frozen=True, eq=False)
class Unit:
    """The column that names each row's cluster or subject."""

    column: Column
    name: str
    factor: Factor


def _unit(column: Column, node: Node) -> Unit:
    """Numeric IDs get codes but no labels, since there may be millions and none is shown."""
    if isinstance(column, Factor):
        return Unit(column, node.text, text.tidy(column, node.text))
    codes, distinct = pd.factorize(column.values, sort=True)
    if distinct.dtype.kind == "f" and np.abs(distinct).max(initial=0) >= np.float64(LARGEST_EXACT):
        raise RisksetError(
            f"{node.text} holds floats as large as {np.abs(distinct).max():g}, which have lost "
            "their last digits, so different IDs may have merged. Read it as text or as Int64."
        )
    return Unit(column, node.text, Factor(codes.astype(np.int32), ()))


def read_units(scope: Scope, right_side: RightSide, options: RowOptions) -> dict[str, Unit]:
    """The clusters and the subjects, under the keys "cluster" and "id", where there are any.

    New rows are grouped by the columns that the fit used if they have them, and otherwise not at
    all.
    """
    units = {}
    for node in (right_side.variables[number] for number in right_side.specials["cluster"]):
        if options.cluster is not None:
            raise RisksetError(
                f"The formula has {node.text}, and cluster= is given too. Keep one of them."
            )
        if scope.is_training or all(name in scope.columns for name in node.columns()):
            value, inner = bind(scope, node, "x")["x"]
            units["cluster"] = replace(_unit(scope.column(value, inner), inner), name=node.text)
    for argument, given in (("cluster", options.cluster), ("id", options.id)):
        key = UNIT_KEYS[argument]
        if scope.is_training and isinstance(given, str):
            scope.learned[key] = given
        elif given is None and key in scope.learned and scope.learned[key] in scope.columns:
            given = scope.learned[key]
        if given is not None:
            units[argument] = _unit(*by_row(scope.columns, given, argument))
    return units


def with_subjects_as_clusters(sample: Outcomes) -> Outcomes:
    """Makes each subject a cluster where the model-based variance would be wrong.

    As in R, that is with sampling weights, several kinds of event, or a subject with several
    events.
    """
    if sample.subject is None or sample.cluster is not None:
        return sample
    has_repeats = np.bincount(sample.subject[sample.event]).max(initial=0) > 1
    if has_repeats or sample.weight_type == "sampling" or sample.cause is not None:
        return replace(sample, cluster=sample.subject)
    return sample


def _in_table(columns: Columns, places: Indices) -> Flags:
    flags = np.zeros(columns.n_rows, bool)
    flags[places] = True
    return flags


def check_histories(
    columns: Columns, unit: Unit, sample: Outcomes, order: Indices, strata: Codes | None
) -> None:
    """Refuses a subject whose rows overlap or change their count, or with causes leave a gap.

    Row k of `sample` is row `order[k]` of the table, and is in the stratum `strata[k]`.
    """
    subject, time, start = sample.subject, sample.time, sample.start
    assert subject is not None
    if subject.max() + 1 == len(sample):
        return
    # A subject may be at risk in several strata at once, as for each kind of event in a marginal
    # model, but cannot be in two states at once.
    timelines = subject if strata is None or sample.cause is not None else strata
    rows = np.lexsort((time, timelines, subject))
    before, after = rows[:-1], rows[1:]
    is_same = subject[before] == subject[after]
    follows = is_same & (timelines[before] == timelines[after])

    def refuse(wrong: Flags, problem: str, remedy: str) -> NoReturn:
        first, second = before[wrong], after[wrong]
        names = used_labels(as_factor(take(unit.column, order[first])))
        spans = [
            f"({0 if start is None else start[row]:g}, {time[row]:g}]"
            for row in (first[0], second[0])
        ]
        flags = _in_table(columns, order[np.append(first, second)])
        raise RisksetError(
            f"Rows of one subject {problem} where {unit.name} is {quoted(names)}: "
            f"{columns.rows(flags)}, such as {spans[0]} and {spans[1]}. {remedy}"
        )

    if (overlaps := follows if start is None else follows & (start[after] < time[before])).any():
        refuse(
            overlaps,
            "overlap in time",
            "Write successive periods as Surv(start, stop, event). For rows that run side by "
            "side, such as a patient's two eyes, use cluster= in place of id=.",
        )
    gaps = follows & (
        sample.cause is not None and start is not None and start[after] > time[before]
    )
    if gaps.any():
        refuse(
            gaps, "leave a gap in which the state is unknown", "Start each where the last stopped."
        )
    counts = sample.counts
    if counts is not None and (changes := is_same & (counts[before] != counts[after])).any():
        refuse(
            changes,
            "have different counts as weights",
            'Give a subject one count, or use weight_type="sampling" for weights that change.',
        )


def require_separate_rows(columns: Columns, sample: Outcomes, order: Indices) -> None:
    """With competing risks and no `id`, refuses a row that starts where another stops.

    It may continue that row's history, and would be counted as a new subject who has had no event.
    """
    if sample.cause is None or sample.start is None:
        return
    if (continues := np.isin(sample.start, sample.time)).any():
        raise RisksetError(
            f"Follow-up starts where another row's stops in "
            f"{columns.rows(_in_table(columns, order[continues]))}, so a subject may have several "
            "rows, and with several kinds of event the risks depend on that. Name the subject's "
            "column with id=; if each row is a different subject, pass id=range(len(data))."
        )


def unit_notes(sample: Outcomes, options: RowOptions) -> list[str]:
    """What the summary says of the weights, the subjects and the clusters."""
    notes = []
    if sample.weights is not None:
        total = sample.weights.sum()
        shown = f"{total:,.0f}" if total >= 1e4 else f"{total:,.5g}"
        kind = "sampling weights" if sample.counts is None else "counts of identical subjects"
        note = f"The weights are {kind}, with a total weight of {shown}."
        if options.weight_type == "counts" and sample.counts is None:
            note = (
                f"The weights were given as counts, with a total weight of {shown}. With clusters "
                "they are treated as sampling weights, so tests and intervals can differ from "
                "those of the rows written out. To count each subject, repeat its row."
            )
        notes.append(note)
    clusters = None if sample.cluster is sample.subject else sample.cluster
    counts = [
        counted(int(codes.max()) + 1, noun)
        for noun, codes in (("subject", sample.subject), ("cluster", clusters))
        if codes is not None
    ]
    return [*notes, f"The rows belong to {' in '.join(counts)}."] if counts else notes
