"""Quadratic forms and their chi-square tests."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.special import chdtrc

from riskset.arrays import Floats
from riskset.labelled import index_of, table_of


def _upper_tail(chisq: ArrayLike, df: ArrayLike) -> Floats:
    return np.where(df, chdtrc(df, np.maximum(chisq, 0)), np.nan)


class ChiSquare(NamedTuple):
    chisq: float
    df: int

    @property
    def p(self) -> float:
        return float(_upper_tail(self.chisq, self.df))


def chi_square_table(tests: Mapping[str, ChiSquare]) -> pd.DataFrame:
    chisq = np.array([test.chisq for test in tests.values()])
    df = np.array([test.df for test in tests.values()], int)
    return table_of({"chisq": chisq, "df": df, "p": _upper_tail(chisq, df)}, index_of(tuple(tests)))


def generalised_inverse(matrix: Floats) -> Floats:
    """Of a symmetric matrix, with its rank judged after scaling, so that units do not matter."""
    factor, failure = dpotrf(matrix)
    if len(matrix) and not failure and (factor.diagonal() ** 2 / matrix.diagonal()).min() > 1e-8:
        root = dtrtri(factor)[0]
        return root @ root.T  # type: ignore[no-any-return]
    scale = np.sqrt(np.maximum(matrix.diagonal(), 0))
    scale[scale == 0] = 1
    scales = scale[:, None] * scale
    values, vectors = np.linalg.eigh(matrix / scales)
    kept = values > 1e-14 * values.max(initial=0)
    root = vectors[:, kept] / np.sqrt(values[kept])
    return root @ root.T / scales  # type: ignore[no-any-return]


def quadratic_form(vector: Floats, covariance: Floats) -> float:
    return float(vector @ generalised_inverse(covariance) @ vector)
