"""Also run on each built wheel, with no test packages: `python tests/test_wheel.py`.

A compiler's fast maths would let the models run and get their numbers wrong, so this checks
numbers from each family of kernels.
"""

import numpy as np
from numpy.testing import assert_allclose
from scipy.stats import norm

import riskset as rs
from riskset import _core


def test_numbers():
    lung, formula = rs.datasets.load("lung"), "Surv(time, status) ~ age + sex"
    # The first figures are R survival's.
    coef = [0.0170453318, -0.5132185171]
    fit = rs.coxph(formula, lung)
    assert_allclose(fit.coef, coef, rtol=1e-6)
    assert_allclose(
        [fit.loglik, fit.concordance.estimate], [-742.8482457838, 0.6028530029], rtol=1e-8
    )
    assert_allclose(rs.coxnet(formula, lung, lambdas=[1e-9], folds=None).coef, coef, rtol=1e-3)

    # Exponentials and logarithms over a wide range, against NumPy's.
    time, event = np.arange(1.0, 201), np.ones(200)
    eta = 100 * np.sin(time)
    expected = np.sum(eta - np.logaddexp.accumulate(eta[::-1])[::-1])
    assert_allclose(rs.kernels.cox_loglik(time, event, eta)[0], expected, rtol=1e-12)

    # The smoothed likelihood without covariates, from its definition.
    z = (np.log(time) - np.log(time)[:, None]) / 0.3
    expected = np.log(norm.pdf(z).sum(axis=1) / (0.3 * time * norm.cdf(z).sum(axis=1))).mean()
    assert_allclose(rs.kernels.eh_loglik(time, event, 0 * eta, 0 * eta, 0.3)[0], expected, 1e-8)

    # Fast maths assumes that NaN never occurs, and would let it through.
    assert not _core.metrics.holds_survival(np.full((50, 50), np.nan))


if __name__ == "__main__":
    test_numbers()
