"""Quadratic forms and their chi-square tests."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.special import chdtrc

from riskset.support.arrays import Floats


class ChiSquare(NamedTuple):
    chisq: float
    df: int
    corrected_p: float | None = None
    """In place of the chi-square distribution's, where few events or units inform the test."""

    @property
    def p(self) -> float:
        if self.corrected_p is not None:
            return float(self.corrected_p)
        return float(chdtrc(self.df, np.maximum(self.chisq, 0))) if self.df else np.nan


def chi_square_table(tests: Mapping[str, ChiSquare]) -> pd.DataFrame:
    chisq = np.array([test.chisq for test in tests.values()])
    df = np.array([test.df for test in tests.values()], int)
    p = np.array([test.p for test in tests.values()])
    return pd.DataFrame({"chisq": chisq, "df": df, "p": p}, pd.Index(list(tests)))


def inverse_root(matrix: Floats) -> Floats:
    """R, with a column for each dimension of a symmetric matrix, such that R·Rᵀ is its inverse.

    The rank is judged after scaling, so that units do not matter.
    """
    factor, failure = dpotrf(matrix)
    if len(matrix) and not failure and (factor.diagonal() ** 2 / matrix.diagonal()).min() > 1e-8:
        return np.asarray(dtrtri(factor)[0])
    scale = np.sqrt(np.maximum(matrix.diagonal(), 0))
    scale[scale == 0] = 1
    values, vectors = np.linalg.eigh(matrix / np.outer(scale, scale))
    kept = values > 1e-14 * values.max(initial=0)
    return np.asarray(vectors[:, kept] / np.sqrt(values[kept]) / scale[:, None])


def generalised_inverse(matrix: Floats) -> Floats:
    root = inverse_root(matrix)
    return root @ root.T


def quadratic_form(vector: Floats, covariance: Floats) -> float:
    return float(vector @ generalised_inverse(covariance) @ vector)
