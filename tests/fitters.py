"""Every fitter behind one signature, for the tests that hold for all of them."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import riskset as rs

FORMULA = "Surv(time, status) ~ age + arm"
TIMES = [0.3, 0.8]
REGRESSIONS = {
    "coxph": partial(rs.coxph, n_resamples=60),
    "adaptive_coxnet": partial(rs.adaptive_coxnet, n_resamples=60),
    "coxnet": partial(rs.coxnet, n_lambdas=12, folds=3),
    "ehreg": partial(rs.ehreg, model="aft", n_resamples=30),
    "deepeh": partial(rs.deepeh, hidden=(4,), ensemble=2, max_epochs=5, n_resamples=3),
}


def _by_group(fitter, formula, data, **options):
    return fitter(formula.replace("~ age + ", "~ I(age > 60) + "), data, **options)


FITTERS = REGRESSIONS | {
    name: partial(_by_group, getattr(rs, name)) for name in ("survfit", "survdiff")
}

each_regression = pytest.mark.parametrize("fitter", REGRESSIONS.values(), ids=REGRESSIONS)
each_fitter = pytest.mark.parametrize("fitter", FITTERS.values(), ids=FITTERS)


def patients(n=120, seed=0):
    rng = np.random.default_rng(seed)
    age, arm = rng.integers(40, 80, n), rng.choice(["a", "b", "c"], n)
    failure = np.exp(rng.logistic(size=n) / 2 - (age - 60) / 20 - (arm == "b"))
    censoring = rng.uniform(0.5, 5, n)
    outcome = {"time": np.minimum(failure, censoring), "status": 1 * (failure < censoring)}
    return pd.DataFrame(outcome | {"age": age, "arm": arm})


def numbers(fit, newdata=None, times=TIMES):
    """What a fit says, as one array."""
    if hasattr(fit, "chisq"):
        return np.append(fit.table, fit.chisq)
    if hasattr(fit, "groups"):
        return fit.predict(times).to_numpy()
    return fit.predict(patients(5, 1) if newdata is None else newdata, times=times).to_numpy()


def assert_same(first, second, tolerance=1e-9):
    assert np.isfinite(first).any()
    np.testing.assert_allclose(first, second, rtol=tolerance, atol=tolerance)
