"""A formula and a table to the arrays of a regression."""

from dataclasses import dataclass, replace
from itertools import accumulate, compress
from typing import Any, Self

import numpy as np
import pandas as pd

from riskset._core import design as kernels
from riskset.errors import RisksetError
from riskset.formula.columns import as_series
from riskset.formula.design import Design
from riskset.formula.options import ANY_REGRESSION, RowOptions, Takes
from riskset.formula.rows import training_rows
from riskset.formula.values import Column, take
from riskset.support.arrays import Floats, Sample
from riskset.support.phrases import listed

# The square of a covariate beyond this size, or below its inverse, may leave a double's range.
_LARGEST_COVARIATE = 1e140


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelFrame:
    """A regression's training rows as arrays, with the design that treats new rows alike."""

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
    """A column of the design matrix with its centre added back.

    It is rounded to 13 digits, so that a value such as 60 does not come back as 59.99999999999999.
    """
    values = values + centre
    size = np.abs(values).max()
    return np.round(values, 12 - int(np.log10(size))) if 1e-250 < size < 1e250 else values


def _plain_columns(design: Design) -> dict[str, int]:
    """The place in the design matrix of each numeric column that is a term by itself."""
    model = design.model
    return {
        node.value: end - 1
        for term, end in zip(model.covariate_terms, accumulate(design.widths), strict=True)
        if len(term) == 1
        and (node := model.variables[term[0]]).kind == "name"
        and node.value not in design.kinds
    }


def _check_sizes(x: Floats, centre: Floats, names: tuple[str, ...]) -> None:
    """Refuses a covariate whose square would overflow or underflow."""
    sizes, least = np.abs(x[0]) + np.abs(centre), 1 / _LARGEST_COVARIATE
    is_usable = (sizes == 0) | ((sizes >= least) & (sizes < _LARGEST_COVARIATE))
    if not is_usable.all():
        raise RisksetError(
            f"{listed(compress(names, ~is_usable))} is beyond the limits of 1e-140 and 1e140 in "
            "size. Rescale it, or make missing any code for a missing value."
        )


def model_frame(
    formula: str, data: Any, options: RowOptions, takes: Takes = ANY_REGRESSION
) -> ModelFrame:
    """Reads a regression's training rows.

    A feature that the fitter does not take, or a design that is too large, is refused before the
    design matrix is built.
    """
    rows = training_rows(formula, data, options, takes)
    scope, variables = rows.scope, rows.variables
    strata = variables.strata(rows.kept)
    variables.code_factors(rows.kept)
    sample, order = rows.sample(strata)
    names, widths = variables.column_names()
    if takes.most_coefficients is not None and len(names) > takes.most_coefficients:
        raise RisksetError(
            f"The formula gives {len(names):,} coefficients, and {takes.fitter}'s limit is "
            f"{takes.most_coefficients:,}. {takes.remedy}"
        )
    x = variables.matrix(widths, order, takes.copies)
    # As in R, the centre is a weighted mean for right-censored data, and otherwise a plain mean.
    centre = kernels.centre(x, sample.weights if sample.start is None else None)
    _check_sizes(x, centre, names)
    used = variables.right_side.predictor_columns
    read = {name: scope.columns[name] for name in used if name in scope.columns}
    design = Design(
        formula=formula,
        dot=rows.dot,
        learned=scope.learned,
        kinds={name: column.kind for name, column in read.items() if column.kind != "number"},
        names=names,
        widths=widths,
        centre=centre,
        notes=rows.summary_notes(sample),
    )
    others = read.keys() - _plain_columns(design).keys()
    return ModelFrame(
        design=design,
        sample=sample.with_covariates(x, variables.offset(order)),
        index=rows.index,
        n_dropped=len(rows.kept) - len(order),
        columns={name: take(read[name], rows.kept) for name in sorted(others)},
    )
