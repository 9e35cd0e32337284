"""What a fit remembers of its formula and data, in order to treat new rows in the same way."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import pandas as pd

from riskset.errors import RisksetError
from riskset.formula.columns import Columns
from riskset.formula.matrix import design_matrix
from riskset.formula.options import RowOptions
from riskset.formula.response import read_start, start_node
from riskset.formula.rows import Rows, wanted_columns
from riskset.formula.scope import PINNED, Pinned, Scope, levels_key
from riskset.formula.syntax import name_node, parse
from riskset.formula.terms import Model, expand
from riskset.formula.units import UNIT_KEYS
from riskset.formula.values import Factor, missing_in
from riskset.formula.variables import (
    Variable,
    find_missing,
    read_strata,
    read_variables,
    strata_name,
    total_offset,
)
from riskset.support.arrays import Covariates, Flags, Floats, Indices, Sample
from riskset.support.phrases import listed

_KIND_NAMES = {
    "number": "numbers",
    "logical": "TRUE/FALSE",
    "duration": "durations",
    "date": "dates",
}
_KIND_NAMES |= {"text": "text", "category": "categories", "ordered": "categories"}


class NewRows(NamedTuple):
    covariates: Covariates
    """Of the complete rows."""
    complete: Flags
    index: "pd.Index[Any]"  # type: ignore[assignment]


def code_factors(scope: Scope, model: Model, variables: dict[int, Variable], rows: Flags) -> None:
    for number, variable in variables.items():
        if isinstance(variable, Factor):
            variables[number] = scope.known_levels(variable, model.variables[number].text, rows)


@dataclass(frozen=True, eq=False, kw_only=True)
class Design:
    formula: str
    dot: tuple[str, ...]
    """The columns that . stood for."""
    learned: dict[str, Any]
    kinds: dict[str, str]
    """Of the right side's columns, other than those of plain numbers."""
    names: tuple[str, ...]
    widths: tuple[int, ...]
    """The number of coefficients of each term."""
    centre: Floats
    notes: tuple[str, ...]

    @cached_property
    def model(self) -> Model:
        return expand(self.formula, self.dot)

    @cached_property
    def terms(self) -> dict[str, range]:
        """Each term's columns, by R's label."""
        labels, ends = map(self.model.label, self.model.covariate_terms), accumulate(self.widths)
        spans = zip(labels, ends, self.widths, strict=True)
        return {label: range(end - width, end) for label, end, width in spans}

    def columns_of(self, name: object) -> range:
        """Those of a term, however it is spaced, or of one coefficient."""
        if isinstance(name, str):
            if name in self.names:
                return range(self.names.index(name), self.names.index(name) + 1)
            if (label := name_node(name).text) in self.terms:
                return self.terms[label]
            with suppress(RisksetError):
                named = expand(f"y ~ {name}", ())
                wanted = {named.variables[number].text for number in named.used}
                for term, span in zip(self.model.covariate_terms, self.terms.values(), strict=True):
                    if len(named.terms) == 1 and wanted == {
                        self.model.variables[n].text for n in term
                    }:
                        return span
        raise RisksetError(
            f"{name!r} is not a term of the formula, which has {listed(self.terms)}."
        )

    def levels(self, variable: str) -> tuple[str, ...] | None:
        return self.learned.get(levels_key(variable))

    @property
    def strata_labels(self) -> tuple[str, ...]:
        return self.levels(strata_name(self.model)) or ()

    @property
    def references(self) -> dict[str, str]:
        model, references = self.model, {}
        for term in model.covariate_terms if self.learned else ():
            for number in term:
                name = model.variables[number].text
                levels = self.levels(name)
                if levels and levels != ("FALSE", "TRUE") and model.drops_reference(term, number):
                    references[name] = levels[0]
        return references

    @property
    def start_columns(self) -> tuple[str, ...]:
        """Those from which the formula computes the start of follow-up, if it has one."""
        start = start_node(parse(self.formula)[0])
        return () if start is None else tuple(dict.fromkeys(start.columns()))

    def start_times(self, data: Any) -> Floats | None:
        """Each new row's start, NaN where it is missing; None unless `data` has `start_columns`."""
        left, names = parse(self.formula)[0], self.start_columns
        if not names or (start := start_node(left)) is None:
            return None
        scope = Scope(Columns(data, left.columns()), dict(self.learned), is_training=False)
        return read_start(scope, left, start) if all(n in scope.columns for n in names) else None

    def pin(self, data: pd.DataFrame) -> pd.DataFrame:
        """`data`, marked so that fits to its subsets use these levels and this event coding."""
        data = data.copy(deep=False)
        data.attrs[PINNED] = Pinned(self.learned)
        return data

    def _scope(self, data: Any, wanted: Collection[str] | None) -> Scope:
        columns = Columns(data, wanted)
        names = self.model.predictor_columns
        columns.read_ahead(names)
        for name in names:
            if name in ("T", "F") and name not in columns:
                continue
            column, trained = columns[name], self.kinds.get(name, "number")
            # Text and categories are checked level by level, as numbers may stand for either.
            is_levels = trained in ("text", "category", "ordered")
            if column.kind != trained and not is_levels and not missing_in(column).all():
                raise RisksetError(
                    f"{name} held {_KIND_NAMES[trained]} in the training data, and holds "
                    f"{_KIND_NAMES[column.kind]} here. Convert it to the same kind."
                )
        return Scope(columns, dict(self.learned), is_training=False)

    def covariates(self, data: Any) -> NewRows:
        scope, model = self._scope(data, {*self.model.predictor_columns}), self.model
        variables = read_variables(scope, model, model.predictors)
        named = ((model.variables[number].text, value) for number, value in variables.items())
        complete, _ = find_missing(scope, named)
        covariates = self._covariates(scope, variables, complete, complete.nonzero()[0])
        return NewRows(covariates, complete, scope.columns.index.view())

    def _covariates(
        self, scope: Scope, variables: dict[int, Variable], complete: Flags, rows: Indices
    ) -> Covariates:
        model = self.model
        strata, offset = (
            read_strata(scope, model, variables, complete),
            total_offset(model, variables),
        )
        code_factors(scope, model, variables, complete)
        x = design_matrix(model, variables, self.widths, rows, len(complete))
        x -= self.centre
        return Covariates(
            x=x,
            offset=None if offset is None else offset[rows],
            strata=None if strata is None else strata.codes[rows],
        )

    def outcomes(self, data: Any, options: RowOptions) -> tuple[Sample, Indices]:
        """The complete rows, coded as in training and sorted by time alone, and their places."""
        units = [self.learned[key] for key in UNIT_KEYS.values() if key in self.learned]
        scope = self._scope(data, wanted_columns(self.formula, options, [*self.dot, *units]))
        rows = Rows.read(self.formula, scope, options, dot=self.dot)
        sample, order = rows.sample(None)
        covariates = self._covariates(rows.scope, rows.variables, rows.kept, order)
        return Sample(**vars(sample) | vars(covariates)), order
