"""A design matrix that is sparse, or read in blocks, gives the numbers that a dense one gives."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

import riskset as rs
from riskset.support.arrays import Covariates


class BlockMatrix:
    """Chosen rows and columns of a `.npy` file, which is read a few rows at a time."""

    def __init__(self, path, rows, columns):
        self.path, self.rows, self.columns = path, rows, columns
        self.shape = len(rows), len(columns)

    def _blocks(self):
        stored = np.load(self.path, mmap_mode="r")
        return (stored[np.ix_(rows, self.columns)] for rows in np.array_split(self.rows, 7))

    def __getitem__(self, key):
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        return BlockMatrix(self.path, self.rows[rows], self.columns[columns])

    def __matmul__(self, coef):
        return np.concatenate([block @ coef for block in self._blocks()])

    def toarray(self):
        return np.vstack(list(self._blocks()))


@pytest.fixture(params=["sparse", "blocks"])
def stored(request, tmp_path):
    def in_blocks(x):
        np.save(tmp_path / "x.npy", x)
        return BlockMatrix(tmp_path / "x.npy", *map(np.arange, x.shape))

    return csr_array if request.param == "sparse" else in_blocks


@pytest.mark.parametrize("n_used", [0, 2, 20])
def test_products_rows_and_columns(stored, n_used):
    rng = np.random.default_rng(0)
    x, offset = rng.normal(size=(30, 20)) * (rng.random((30, 20)) < 0.2), rng.normal(size=30)
    coef = rng.normal(size=(3, 20)) * (np.arange(20) < n_used)
    rows = Covariates(x=stored(x), offset=offset)
    assert_allclose(rows.linear_predictor(coef[0]), x @ coef[0] + offset)
    assert_allclose(rows.linear_predictor(coef), coef @ x.T + offset)
    assert_allclose(rows.columns(np.array([1, 5])), x[:, [1, 5]])
    for chosen in (slice(4, 9), np.array([7, 2, 2]), offset > 0):
        assert_allclose(rows.take(chosen).columns(), x[chosen])


@pytest.mark.parametrize("robust", [False, True])
def test_a_cox_fit_whose_rows_are_not_dense(stored, robust):
    lung = rs.datasets.load("lung")
    formula = "Surv(time, status) ~ age + sex + factor(ph.ecog)"
    dense = rs.coxph(formula, lung, robust=robust)
    sample = replace(dense.frame.sample, x=stored(dense.frame.sample.x))
    other = dense._refit(replace(dense.frame, sample=sample))
    for ask in (
        lambda fit: fit.summary().table,
        lambda fit: fit.predict(type="lp").to_frame(),
        lambda fit: fit.predict(times=[100, 365]),
        lambda fit: fit.confint("survival", times=[100, 365]),
    ):
        pd.testing.assert_frame_equal(ask(other), ask(dense), rtol=1e-8)
