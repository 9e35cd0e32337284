"""Linear combinations of coefficients."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from riskset.errors import RisksetError
from riskset.inference.coefficients import Coefficients, Status
from riskset.inference.quadratic import ChiSquare, quadratic_form
from riskset.support.arrays import Floats
from riskset.support.phrases import listed


def _multipliers(given: Any, index: "pd.Index[Any]") -> pd.DataFrame:
    """Any of the forms that `lincom` takes, as a table with a row for each combination."""
    if isinstance(given, pd.DataFrame):
        return given.astype(float).fillna(0)
    names = None
    if isinstance(given, Mapping) and all(isinstance(row, Mapping) for row in given.values()):
        given, names = list(given.values()), list(given)
    elif isinstance(given, Mapping | pd.Series):
        given = [dict(given)]
    if not all(isinstance(row, Mapping) for row in given):
        return pd.DataFrame(np.atleast_2d(given), columns=index, dtype=float)
    unnamed = {name: 0 for row in given for name in row}
    return pd.DataFrame([unnamed | dict(row) for row in given], names, dtype=float)


def _label(row: Floats, index: "pd.Index[Any]") -> str:
    """The combination written out, such as "2 * age - sex", with its positive terms first."""
    parts = (
        f"{'-' if row[j] < 0 else '+'} {'' if abs(row[j]) == 1 else f'{abs(row[j]):g} * '}"
        + (": ".join(index[j]) if index.nlevels > 1 else index[j])
        for j in sorted(np.flatnonzero(row).tolist(), key=lambda j: row[j] < 0)
    )
    return " ".join(parts).removeprefix("+ ")


def read_combinations(given: Any, index: "pd.Index[Any]") -> tuple[Floats, "pd.Index[Any]"]:
    """A row of multipliers for each combination, and their names."""
    try:
        table = _multipliers(given, index)
    except (TypeError, ValueError):
        table = pd.DataFrame()
    if table.empty or not np.isfinite(table.to_numpy()).all() or not table.any(axis=1).all():
        raise RisksetError(
            f"Give a combination as {{coefficient: multiplier}}, or as {len(index):,} numbers."
        )
    if unknown := [str(name) for name in table.columns if name not in index.to_flat_index()]:
        raise RisksetError(
            f"No coefficient is named {listed(unknown)}: see {listed(map(str, index))}."
        )
    matrix = np.zeros((len(table), len(index)))
    matrix[:, index.to_flat_index().get_indexer(table.columns.to_flat_index())] = table.to_numpy()
    is_named = not isinstance(table.index, pd.RangeIndex)
    labels = pd.Index(map(str, table.index) if is_named else (_label(row, index) for row in matrix))
    return matrix, labels


def combine(
    coefficients: Coefficients, matrix: Floats, index: "pd.Index[Any]"
) -> tuple[Coefficients, ChiSquare]:
    """The combinations as coefficients, and the Wald test that all are 0."""
    known = (coefficients.status == Status.ESTIMATED) & np.isfinite(coefficients.se)
    if (lacking := matrix.any(axis=0) & ~known).any() or coefficients.covariance is None:
        raise RisksetError(
            f"There is no finite covariance for {listed(map(str, index[lacking])) or 'these'}, "
            "so the combination cannot be tested. Leave out what the summary has no interval for."
        )
    used = matrix[:, known]
    estimate = used @ coefficients.estimate[known]
    covariance = used @ coefficients.covariance @ used.T
    test = ChiSquare(quadratic_form(estimate, covariance), int(np.linalg.matrix_rank(used)))
    return Coefficients.of(estimate, np.zeros(len(matrix), np.int8), covariance), test
