"""A formula and a table to the arrays of a regression."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from riskset._core import design as kernels
from riskset.errors import RisksetError
from riskset.formula.columns import Columns, as_series
from riskset.formula.design import Design, code_factors
from riskset.formula.matrix import check_design_size, column_names, design_matrix
from riskset.formula.options import ANY_REGRESSION, RowOptions, Takes
from riskset.formula.rows import Rows, wanted_columns
from riskset.formula.scope import Scope
from riskset.formula.units import unit_notes
from riskset.formula.values import Column, take
from riskset.formula.variables import read_strata, total_offset
from riskset.support.arrays import Floats, Indices, Sample
from riskset.support.phrases import listed


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelFrame:
    design: Design
    sample: Sample
    index: "pd.Index[Any]"
    """The kept rows' labels, in input order."""
    n_dropped: int
    columns: dict[str, Column]
    """The kept rows of the right side's columns, other than those that the design matrix holds."""

    def variables(self) -> pd.DataFrame:
        """The right side's columns for the kept rows, in input order."""
        design, sample = self.design, self.sample
        in_design = _plain_columns(design)
        order = sample.in_input_order(np.arange(len(sample)))
        table = {
            name: as_series(self.columns[name])
            if name in self.columns
            else _uncentred(
                sample.columns(np.array([in_design[name]]))[order, 0],
                design.centre[in_design[name]],
            )
            for name in design.model.predictor_columns
            if name in self.columns or name in in_design
        }
        return pd.DataFrame(table, pd.RangeIndex(len(sample)))

    def with_sample(self, sample: Sample) -> Self:
        """Other rows or weights on the same design, for a refit that only predicts."""
        return replace(self, sample=sample, index=pd.RangeIndex(len(sample)), columns={})


def _uncentred(values: Floats, centre: float) -> Floats:
    """Rounded to 13 digits, which undoes the rounding of the centring."""
    values = values + centre
    size = np.abs(values).max()
    return np.round(values, 12 - int(np.log10(size))) if 1e-250 < size < 1e250 else values


def _plain_columns(design: Design) -> dict[str, int]:
    """The place in the design matrix of each numeric column that is a term by itself."""
    model, places, place = design.model, {}, 0
    for term, width in zip(model.covariate_terms, design.widths, strict=True):
        node = model.variables[term[0]]
        if len(term) == 1 and node.kind == "name" and node.value not in design.kinds:
            places[node.value] = place
        place += width
    return places


def _require_moderate(x: Floats, centre: Floats, names: list[str]) -> None:
    """Squares of the covariates must stay within the range of floating point."""
    sizes = zip(names, (np.abs(x[0]) + np.abs(centre)).tolist(), strict=True)
    if extreme := [name for name, size in sizes if size and not 1e-140 <= size < 1e140]:
        raise RisksetError(
            f"{listed(extreme)} is beyond the limits of 1e-140 "
            "and 1e140 in size. Rescale it, or make missing any code for a missing value."
        )


def model_frame(
    formula: str, data: Any, options: RowOptions, takes: Takes = ANY_REGRESSION
) -> ModelFrame:
    """Whatever the fitter does not take, or is too large, is refused before the matrix is built."""
    scope = Scope(Columns(data, wanted_columns(formula, options)))
    rows = Rows.read(formula, scope, options, competing="causes" in takes.features)
    rows.require_taken(takes)
    model, variables = rows.model, rows.variables
    strata = read_strata(scope, model, variables, rows.kept)
    code_factors(scope, model, variables, rows.kept)
    sample, order = rows.sample(None if strata is None else strata.codes)
    names, widths = column_names(model, variables)
    if takes.most_coefficients is not None and len(names) > takes.most_coefficients:
        raise RisksetError(
            f"The formula gives {len(names):,} coefficients, and {takes.fitter}'s limit is "
            f"{takes.most_coefficients:,}. {takes.remedy}"
        )
    check_design_size(len(order), len(names), takes.copies)
    x = design_matrix(model, variables, tuple(widths), order, len(rows.kept))
    # R weights the centre of right-censored data only.
    centre = kernels.centre(x, sample.weights if sample.start is None else None)
    _require_moderate(x, centre, names)
    offset = total_offset(model, variables)
    read = {name: scope.columns[name] for name in model.predictor_columns if name in scope.columns}
    design = Design(
        formula=formula,
        dot=rows.dot,
        learned=scope.learned,
        kinds={name: column.kind for name, column in read.items() if column.kind != "number"},
        names=tuple(names),
        widths=tuple(widths),
        centre=centre,
        notes=(*unit_notes(sample), *rows.notes),
    )
    others = read.keys() - _plain_columns(design).keys()
    kept: Indices = np.flatnonzero(rows.kept) if others else order
    return ModelFrame(
        design=design,
        sample=sample.with_covariates(x, None if offset is None else offset[order]),
        index=rows.index,
        n_dropped=len(rows.kept) - len(order),
        columns={name: take(read[name], kept) for name in sorted(others)},
    )
