"""Quadratic forms and their chi-square tests."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.special import chdtrc

from riskset.arrays import Floats


class ChiSquare(NamedTuple):
    chisq: float
    df: int

    @property
    def p(self) -> float:
        return float(chdtrc(self.df, np.maximum(self.chisq, 0))) if self.df else np.nan


def chi_square_table(tests: Mapping[str, ChiSquare]) -> pd.DataFrame:
    rows = [(*test, test.p) for test in tests.values()]
    return pd.DataFrame(rows, list(tests), ["chisq", "df", "p"])


def generalised_inverse(matrix: Floats) -> Floats:
    """Of a symmetric matrix, with its rank judged after scaling, so that units do not matter."""
    scale = np.sqrt(np.maximum(matrix.diagonal(), 0))
    scale[scale == 0] = 1
    scales = scale[:, None] * scale
    factor, failure = dpotrf(matrix / scales)
    if len(matrix) and not failure and factor.diagonal().min() > 1e-4:
        root = dtrtri(factor)[0]
        return root @ root.T / scales  # type: ignore[no-any-return]
    values, vectors = np.linalg.eigh(matrix / scales)
    kept = values > 1e-14 * values.max(initial=0)
    root = vectors[:, kept] / np.sqrt(values[kept])
    return root @ root.T / scales  # type: ignore[no-any-return]


def quadratic_form(vector: Floats, covariance: Floats) -> float:
    return float(vector @ generalised_inverse(covariance) @ vector)
