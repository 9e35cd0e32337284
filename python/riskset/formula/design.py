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
from riskset.formula.options import RowOptions
from riskset.formula.response import read_start, start_columns
from riskset.formula.rows import Rows, wanted_columns
from riskset.formula.scope import PINNED, Pinned, Scope, levels_key
from riskset.formula.syntax import name_node, parse
from riskset.formula.terms import RightSide, expand
from riskset.formula.units import UNIT_KEYS
from riskset.formula.values import missing_in
from riskset.formula.variables import Variables, find_missing
from riskset.support.arrays import Covariates, Flags, Floats, Indices, Sample
from riskset.support.phrases import listed

_LEVEL_KINDS = {"text": "text", "category": "categories", "ordered": "categories"}
_KIND_NAMES = {"number": "numbers", "logical": "TRUE/FALSE", "duration": "durations"}
_KIND_NAMES |= {"date": "dates", **_LEVEL_KINDS}


class NewRows(NamedTuple):
    covariates: Covariates
    """Those of the complete rows alone."""
    complete: Flags
    """Whether each of the caller's rows has all the values that the formula needs."""
    index: "pd.Index[Any]"  # type: ignore[assignment]


@dataclass(frozen=True, eq=False, kw_only=True)
class Design:
    formula: str
    dot: tuple[str, ...]
    """The columns that . stood for."""
    learned: dict[str, Any]
    """What the training rows decided, such as spline knots, scales and levels."""
    kinds: dict[str, str]
    """The kind of each column on the right side that did not hold plain numbers."""
    names: tuple[str, ...]
    widths: tuple[int, ...]
    """The number of coefficients of each term."""
    centre: Floats
    """What is subtracted from each column of the design matrix."""
    notes: tuple[str, ...]

    @cached_property
    def model(self) -> RightSide:
        return expand(self.formula, self.dot)

    @cached_property
    def terms(self) -> dict[str, range]:
        """Each term's columns, by R's label."""
        labels, ends = map(self.model.label, self.model.covariate_terms), accumulate(self.widths)
        spans = zip(labels, ends, self.widths, strict=True)
        return {label: range(end - width, end) for label, end, width in spans}

    def columns_of(self, name: object) -> range:
        """The design matrix's columns for a term, however it is spaced, or for a coefficient."""
        if isinstance(name, str):
            if name in self.names:
                return range(self.names.index(name), self.names.index(name) + 1)
            if (label := name_node(name).text) in self.terms:
                return self.terms[label]
            with suppress(RisksetError):
                named, model = expand(f"y ~ {name}", ()), self.model
                wanted = {named.variables[number].text for number in named.used}
                for term, span in zip(model.covariate_terms, self.terms.values(), strict=True):
                    if len(named.terms) == 1 and wanted == {model.variables[n].text for n in term}:
                        return span
        raise RisksetError(
            f"{name!r} is not a term of the formula, which has {listed(self.terms)}."
        )

    def levels(self, variable: str) -> tuple[str, ...] | None:
        """A factor's levels in the training rows; None if the variable is not a factor."""
        return self.learned.get(levels_key(variable))

    @property
    def strata_labels(self) -> tuple[str, ...]:
        return self.levels(self.model.strata_name) or ()

    @property
    def references(self) -> dict[str, str]:
        """The reference level of each factor that has one, other than TRUE/FALSE variables."""
        model, references = self.model, {}
        for term in model.covariate_terms:
            for number in term:
                name = model.variables[number].text
                levels = self.levels(name)
                if levels and levels != ("FALSE", "TRUE") and model.drops_reference(term, number):
                    references[name] = levels[0]
        return references

    @cached_property
    def start_columns(self) -> tuple[str, ...]:
        """The columns from which the formula computes the start of follow-up, if it has one."""
        return start_columns(parse(self.formula)[0])

    def start_times(self, data: Any) -> Floats | None:
        """Each new row's start, NaN where it is missing; None unless `data` has `start_columns`."""
        if not self.start_columns:
            return None
        left = parse(self.formula)[0]
        scope = Scope(Columns(data, left.columns()), dict(self.learned), is_training=False)
        has_start = all(name in scope.columns for name in self.start_columns)
        return read_start(scope, left) if has_start else None

    def pin(self, data: pd.DataFrame) -> pd.DataFrame:
        """`data`, marked so that fits to its subsets use these levels and this event coding."""
        data = data.copy(deep=False)
        data.attrs[PINNED] = Pinned(self.learned)
        return data

    def _scope(self, data: Any, wanted: Collection[str] | None) -> Scope:
        """New rows as a scope, once each column is known to be of the kind that the fit had."""
        columns = Columns(data, wanted)
        names = self.model.predictor_columns
        columns.read_numeric_block(names)
        for name in names:
            if name in ("T", "F") and name not in columns:
                continue
            column, trained = columns[name], self.kinds.get(name, "number")
            # Text and categories are checked level by level, as numbers may stand for either.
            is_levels = trained in _LEVEL_KINDS
            if column.kind != trained and not is_levels and not missing_in(column).all():
                raise RisksetError(
                    f"{name} held {_KIND_NAMES[trained]} in the training data, and holds "
                    f"{_KIND_NAMES[column.kind]} here. Convert it to the same kind."
                )
        return Scope(columns, dict(self.learned), is_training=False)

    def covariates(self, data: Any) -> NewRows:
        """The centred design matrix, offsets and strata of new rows."""
        scope = self._scope(data, {*self.model.predictor_columns})
        variables = Variables(scope, self.model)
        complete, _ = find_missing(scope, variables.named())
        covariates = self._covariates(variables, complete, complete.nonzero()[0])
        return NewRows(covariates, complete, scope.columns.index.view())

    def _covariates(self, variables: Variables, complete: Flags, rows: Indices) -> Covariates:
        """`rows` lists the `complete` rows in the order that is wanted."""
        strata = variables.strata(complete)
        variables.code_factors(complete)
        x = variables.matrix(self.widths, rows)
        x -= self.centre
        codes = None if strata is None else strata.codes[rows]
        return Covariates(x=x, offset=variables.offset(rows), strata=codes)

    def outcomes(self, data: Any, options: RowOptions) -> tuple[Sample, Indices]:
        """The complete rows, coded as in training and sorted by time alone, and their places."""
        units = [self.learned[key] for key in UNIT_KEYS.values() if key in self.learned]
        scope = self._scope(data, wanted_columns(self.formula, options, [*self.dot, *units]))
        rows = Rows.read(self.formula, scope, options, dot=self.dot)
        sample, order = rows.sample(None)
        covariates = self._covariates(rows.variables, rows.kept, order)
        return Sample(**vars(sample) | vars(covariates)), order
