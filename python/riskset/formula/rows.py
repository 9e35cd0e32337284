"""A table's complete rows with their outcomes, in the order that the kernels need."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from riskset.errors import RisksetError, warn
from riskset.formula import text
from riskset.formula.columns import Columns
from riskset.formula.events import CAUSES, censoring_notes
from riskset.formula.options import (
    ANY_REGRESSION,
    RowOptions,
    Takes,
    decide_weight_type,
    read_subset,
    read_weights,
)
from riskset.formula.response import Response, check_times, read_response, sorted_times
from riskset.formula.scope import Scope
from riskset.formula.syntax import Node, parse, parse_expression
from riskset.formula.terms import SPECIALS, RightSide, expand
from riskset.formula.units import (
    Unit,
    check_histories,
    read_units,
    require_separate_rows,
    unit_notes,
    with_subjects_as_clusters,
)
from riskset.formula.values import Factor, crossed
from riskset.formula.variables import Variable, Variables, find_missing
from riskset.support.arrays import Flags, Floats, Indices, Outcomes, WeightType, renumbered
from riskset.support.phrases import counted, listed

_MOST_LEVELS_UNDER_DOT = 100
# With fewer censored rows than this, all of them could be dropped by chance.
_FEWEST_CENSORED_TO_WARN = 10


def wanted_columns(
    formula: str, options: RowOptions, dot: Collection[str] | None = None
) -> set[str] | None:
    """The names of the columns that a fit may read.

    It is None, for all of them, if the formula has a . and `dot` does not yet say what that stands
    for.
    """
    nodes = [*parse(formula)]
    if dot is None and _has_dot(nodes[1]):
        return None
    if isinstance(options.subset, str):
        nodes.append(parse_expression(options.subset))
    names = {name for node in nodes for name in node.columns()}
    arguments = options.weights, options.cluster, options.id
    return names.union(dot or (), [name for name in arguments if isinstance(name, str)])


def _has_dot(side: Node) -> bool:
    return "." in side.text and any(node.kind == "dot" for node in side.walk())


def dot_columns(formula: str, columns: Columns, options: RowOptions) -> tuple[str, ...]:
    """The columns that . stands for: all that have no other job in the formula or the options."""
    left, right = parse(formula)
    if not _has_dot(right):
        return ()
    specials = [node for node in right.walk() if node.kind == "call" and node.value in SPECIALS]
    taken = {name for node in (left, *specials) for name in node.columns()}
    for given in (options.weights, options.cluster, options.id):
        taken.add(given if isinstance(given, str) else str(getattr(given, "name", "")))
    return tuple([name for name in columns.names if name not in taken])


def _check_right_side(
    scope: Scope, right_side: RightSide, response: Response, formula: str
) -> None:
    """Refuses a covariate that is part of the outcome, or a removed term that is no column."""
    outcome = {name for node in response.nodes.values() for name in node.columns()}
    if "start" in response.nodes:  # known when a row's follow-up begins
        outcome -= {*response.nodes["start"].columns()}
    if leaked := [
        name for name in outcome.intersection(right_side.predictor_columns) if name in scope.columns
    ]:
        raise RisksetError(
            f"{listed(sorted(leaked))} is in Surv() and on the right side, where it would use the "
            "future to predict itself. For an effect that changes with time, cut follow-up with "
            "rs.split and write x:strata(period). If it is known at entry, copy the column."
        )
    if len(right_side.used) < len(right_side.variables):
        for name in parse(formula)[1].columns():
            scope.columns.place(name)


def _check_dot(variables: Variables, formula: str) -> None:
    """Refuses an ID or a saved index that the formula takes in only through its dot."""
    named = {*parse(formula)[1].columns()}
    for number, variable in variables.values.items():
        node = variables.right_side.variables[number]
        if node.kind != "name" or node.value in named:
            continue
        if isinstance(variable, Factor):
            text.require_not_id(variable, node.text, _MOST_LEVELS_UNDER_DOT)
        if node.value.startswith("Unnamed: "):
            raise RisksetError(
                f"The . would take in {node.text}, a column with no heading, like a saved index. "
                f"Drop it, or write . - {node.text}."
            )


@dataclass(frozen=True, eq=False)
class Rows:
    """All that a formula and the row options read from a table, and which rows are `kept`."""

    scope: Scope
    options: RowOptions
    dot: tuple[str, ...]
    response: Response
    variables: Variables
    weights: Floats | None
    weight_type: WeightType
    units: dict[str, Unit]
    kept: Flags
    notes: list[str]

    @classmethod
    def read(
        cls,
        formula: str,
        scope: Scope,
        options: RowOptions,
        *,
        dot: tuple[str, ...] | None = None,
        as_groups: bool = False,
        competing: bool = False,
    ) -> Self:
        dot = dot_columns(formula, scope.columns, options) if dot is None else dot
        right_side = expand(formula, dot)
        if not scope.columns.n_rows:
            raise RisksetError("The data have no rows. Check the step that filtered them.")
        scope.columns, notes = read_subset(scope.columns, options.subset)
        weights = read_weights(scope, options.weights)
        left = parse(formula)[0]
        if scope.is_training:
            scope.columns.read_numeric_block([*left.columns(), *right_side.predictor_columns])
        response = read_response(scope, left, competing)
        if scope.is_training:
            _check_right_side(scope, right_side, response, formula)
        variables = Variables(scope, right_side, as_groups)
        if dot and scope.is_training:
            _check_dot(variables, formula)
        named: list[tuple[str, Variable]] = [
            (node.text, response.values[role]) for role, node in response.nodes.items()
        ]
        named += variables.named()
        if weights is not None:
            name = options.weights if isinstance(options.weights, str) else "weights"
            named.append((name, weights))
        units = read_units(scope, right_side, options)
        named += [(unit.name, unit.factor) for unit in units.values()]
        kept, missing = find_missing(scope, named, scope.has_weight)
        notes += [*response.notes, *_dropping_notes(scope, kept, missing, options.na_action)]
        check_times(scope, response, kept)
        if scope.is_training and "event" in response.values:
            censored = response.values["event"] == 0
            notes += censoring_notes(scope, response.nodes["event"], censored & kept)
            if missing:
                _warn_if_all_censoring_is_lost(censored, kept, missing)
        weight_type = decide_weight_type(
            options, None if weights is None else weights[kept], "cluster" in units
        )
        return cls(
            scope, options, dot, response, variables, weights, weight_type, units, kept, notes
        )

    def summary_notes(self, sample: Outcomes) -> tuple[str, ...]:
        """What the summary says of the weights, the units and the rows that were left out."""
        return (*unit_notes(sample, self.options), *self.notes)

    def sample(self, stratified_by: Factor | None) -> tuple[Outcomes, Indices]:
        """The outcomes, without covariates, and the row of the table that each came from."""
        strata = None if stratified_by is None else stratified_by.codes
        # A slice saves a copy of every column where no row was dropped.
        rows: Indices | slice = slice(None) if self.kept.all() else np.flatnonzero(self.kept)
        positions, time, start = sorted_times(self.scope, self.response, rows, strata)
        order = positions if isinstance(rows, slice) else rows[positions]
        events = self.response.values.get("event")
        has_causes = events is not None and CAUSES in self.scope.learned
        codes = {key: renumbered(unit.factor.codes[order]) for key, unit in self.units.items()}
        sample = Outcomes(
            strata=None if strata is None else strata.take(order),
            time=time,
            event=np.ones(len(order), bool) if events is None else (events != 0).take(order),
            positions=positions,
            start=start,
            weights=None if self.weights is None else self.weights[order],
            weight_type=self.weight_type,
            cluster=codes.get("cluster"),
            subject=codes.get("id"),
            cause=events[order].astype(np.int32) if has_causes and events is not None else None,
        )
        sample = with_subjects_as_clusters(sample)
        if self.scope.is_training:
            self._check_subjects(sample, order)
            self._require_enough(sample)
        return sample, order

    def _check_subjects(self, sample: Outcomes, order: Indices) -> None:
        if "id" not in self.units:
            return require_separate_rows(self.scope.columns, sample, order)
        # The sample's strata may be survfit's groups. A subject may be at risk twice at once only
        # in different strata() of the formula, so the check uses those.
        factors = self.variables.strata_factors()
        strata = crossed(factors).codes[order] if factors else None
        return check_histories(self.scope.columns, self.units["id"], sample, order, strata)

    def _require_enough(self, sample: Outcomes) -> None:
        if len(sample) == 1:
            raise RisksetError("The data have only one row that is complete. A fit needs more.")
        if not sample.event.any():
            raise RisksetError(
                f"There are no events: {self.response.nodes['event'].text} marks all "
                f"{len(sample):,} complete rows as censored. Check how the event is coded."
            )
        if sample.cluster is not None and not sample.cluster.any():
            raise RisksetError(
                "All rows are in one cluster, which leaves no way to measure variation between "
                "clusters. Check the column of clusters or subjects, or remove it."
            )

    @property
    def index(self) -> "pd.Index[Any]":
        """The kept rows' labels. A whole RangeIndex stays one, so that it takes no memory."""
        index = self.scope.columns.index
        is_range = isinstance(index, pd.RangeIndex) and self.kept.all()
        return index.view() if is_range else index[self.kept]


def training_rows(
    formula: str, data: Any, options: RowOptions, takes: Takes, as_groups: bool = False
) -> Rows:
    """Reads a fit's own rows, and refuses whatever the formula has that the fitter cannot take."""
    scope = Scope(Columns(data, wanted_columns(formula, options)))
    competing = "causes" in takes.features
    rows = Rows.read(formula, scope, options, as_groups=as_groups, competing=competing)
    if "start" in rows.response.values and "start" not in takes.features:
        raise RisksetError(
            f"{takes.fitter} takes right-censored data, Surv(time, event), and not start-stop "
            "data. coxph takes both."
        )
    for name, terms in rows.variables.right_side.specials.items():
        if terms and name not in takes.features:
            raise RisksetError(
                f"{takes.fitter} does not support {name}(). Remove it, or use coxph."
            )
    return rows


def read_outcomes(formula: str, data: Any, options: RowOptions) -> tuple[Outcomes, Indices]:
    """The rows that are complete for `formula`, sorted by time alone, and their places."""
    return training_rows(formula, data, options, ANY_REGRESSION).sample(None)


def _dropping_notes(
    scope: Scope, kept: Flags, missing: dict[str, Flags], na_action: str
) -> list[str]:
    """Notes that count the rows left out and say why, or a refusal if that cannot be allowed."""
    notes = []
    if scope.has_weight is not None:
        missing = {name: flags & scope.has_weight for name, flags in missing.items()}
        notes.append(f"Left out for weight 0: {counted(int((~scope.has_weight).sum()), 'row')}.")
    counts = {name: count for name, flags in missing.items() if (count := np.count_nonzero(flags))}
    worst = sorted(counts, key=counts.__getitem__, reverse=True)
    by_name = listed(f"{name} ({counts[name]:,})" for name in worst)
    if worst and na_action == "raise":
        raise RisksetError(
            f"Values are missing in {by_name}; for {worst[0]}, in "
            f'{scope.columns.rows(missing[worst[0]])}. Fill them in, or use na_action="omit".'
        )
    if not kept.any():
        cause = f"values are missing in {by_name}" if worst else "all the weights are 0"
        raise RisksetError(f"No rows are left: {cause}. Leave out or correct those columns.")
    if worst:
        notes.append(f"Rows dropped for missing values in {by_name}.")
    if scope.converted:
        notes.append(f"Text read as numbers: {listed(scope.converted)}.")
    return notes


def _warn_if_all_censoring_is_lost(censored: Flags, kept: Flags, missing: dict[str, Flags]) -> None:
    lost = {name: np.count_nonzero(flags & censored) for name, flags in missing.items()}
    worst = max(lost, key=lost.__getitem__)
    if lost[worst] >= _FEWEST_CENSORED_TO_WARN and not (censored & kept).any():
        warn(
            f"Every censored row was dropped, {lost[worst]:,} of them for a missing {worst}. A "
            "column that is recorded only at the event, such as its cause, must be left out."
        )
