"""The one standard error rule and the corrections after selection, by hand and by simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar

import riskset as rs


def uncensored(n, coef, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, len(coef)))
    data = pd.DataFrame(x).add_prefix("x").assign(time=rng.exponential(size=n) / np.exp(x @ coef))
    return data.sort_values("time", ignore_index=True)


def test_lambda_1se_is_one_standard_error_of_the_folds_from_the_best():
    """There are as many clusters as folds, so each is a fold."""
    data, lambdas = uncensored(200, [0.8]), np.linspace(0.6, 0.02, 30)
    data["site"] = np.arange(200) % 5
    fit = rs.coxnet("Surv(time) ~ x0 + cluster(site)", data, lambdas=lambdas, folds=5)
    x = (data["x0"] / data["x0"].std(ddof=0)).to_numpy()

    def loglik(coef, x):
        return (coef * x - np.log(np.cumsum(np.exp(coef * x[::-1])))[::-1]).sum()

    def deviance_per_event(strength, training):
        coef = minimize_scalar(
            lambda coef: strength * abs(coef) - loglik(coef, training) / len(training),
            bounds=(-1, 3),
        ).x
        return 2 * (loglik(coef, training) - loglik(coef, x)) / 40

    folds = [x[data["site"] != site] for site in range(5)]
    deviance = np.array([[deviance_per_event(s, fold) for s in lambdas] for fold in folds])
    mean, se = deviance.mean(axis=0), deviance.std(axis=0, ddof=1) / np.sqrt(5)
    np.testing.assert_allclose(fit.cv["deviance"], mean, atol=2e-3)
    np.testing.assert_allclose(fit.cv["se"], se, rtol=0.01, atol=1e-5)
    best = mean.argmin()
    one, two = (lambdas[mean <= mean[best] + k * se[best]].max() for k in (1, 2))
    assert lambdas[best] < one < two
    assert fit.lambda_1se == one


def test_debiasing_removes_the_overstatement_of_many_coefficients():
    truth, overstatements = np.repeat([0.6, -0.6, 0], [4, 4, 22]), []
    for seed in range(30):
        data = uncensored(150, truth, seed)
        debiased = rs.adaptive_coxnet("Surv(time) ~ .", data, inference="debiased")
        fits = rs.coxph("Surv(time) ~ .", data), debiased
        overstatements.append([fit.coef @ truth / (truth @ truth) for fit in fits])
    cox, debiased = np.mean(overstatements, axis=0)
    assert cox > 1.1
    assert debiased == pytest.approx(1, abs=0.06)


def test_voting_stretches_the_refits_for_the_coefficients_that_were_fitted():
    """With no penalty every covariate is kept, so its refits are the perturbed Cox fits."""
    data = uncensored(60, np.zeros(12))
    options = {"small_sample": False, "n_resamples": 200}
    cox = rs.coxph("Surv(time) ~ .", data, **options)
    voted = rs.adaptive_coxnet("Surv(time) ~ .", data, lambda1=0, lambda2=0, threshold=0, **options)
    stretched = cox.confint(method="perturbation")["se"] * np.sqrt(60 / (60 - 12))
    expected = np.maximum(stretched, cox.confint()["se"])
    assert (expected == stretched).any()
    np.testing.assert_allclose(voted.confint()["se"], expected, rtol=0.01)
