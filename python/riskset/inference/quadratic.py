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
    """The p-value to use in place of the chi-square one, where events or units are few."""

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
    """R, such that R·Rᵀ is the generalised inverse of a symmetric, positive semi-definite matrix.

    R has as many columns as the matrix's rank. It comes from the Cholesky factor if the matrix is
    far from singular, and else from the eigenvalues that are not negligible. Those are judged after
    scaling the diagonal to 1, so that the covariates' units do not matter.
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
    """vᵀ·V⁻¹·v: the Wald or score statistic of a vector v with the covariance V."""
    return float(vector @ generalised_inverse(covariance) @ vector)
