"""The corrections for few clusters and many coefficients, against textbook distributions."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import riskset as rs


def test_equal_clusters_give_a_joint_test_hotellings_distribution():
    """Each of 6 sites estimates the same 3 effects, so this is the one-sample T² test."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.choice([-1, 1], (6000, 3)), columns=[*"abc"])
    data["site"] = np.arange(6000) % 6
    data["time"] = rng.exponential(size=6000) * np.exp(0.03 * (data["a"] + data["b"]))
    corrected, usual = (
        rs.coxph("Surv(time) ~ a + b + c + cluster(site)", data, small_sample=s).lincom(np.eye(3))
        for s in (True, False)
    )
    # The sandwich divides by the number of sites, and T² by one less.
    t_squared = usual.chisq * 5 / 6
    assert corrected.p == pytest.approx(stats.f(3, 3).sf(t_squared * 3 / (3 * 5)), rel=0.03)


def test_shared_frailty_leaves_unequal_clusters_fewer_degrees_of_freedom():
    """Imbens and Kolesár (2016), where each site's error is nearly all its frailty."""
    rng = np.random.default_rng(0)
    sizes = np.tile([900, 600, 300, 200, 200, 100, 100, 100, 100, 100], 2)
    site, arm = np.repeat(np.arange(20), sizes), np.arange(20) // 10
    time = rng.exponential(size=len(site)) * np.exp(0.4 * (-1) ** site)
    data = pd.DataFrame({"time": time, "arm": arm[site], "site": site})
    fit = rs.coxph("Surv(time) ~ arm + cluster(site)", data)

    events = sizes - np.bincount(site, fit.residuals()) / 2
    design = np.column_stack([np.ones(20), arm]) * np.sqrt(events)[:, None]
    residual_maker = np.eye(20) - design @ np.linalg.pinv(design)
    loadings = residual_maker * np.linalg.pinv(design)[1] / np.sqrt(residual_maker.diagonal())

    def satterthwaite(variances):
        covariance = loadings.T @ np.diag(variances) @ loadings
        return np.trace(covariance) ** 2 / np.square(covariance).sum()

    independent, shared = satterthwaite(np.ones(20)), satterthwaite(events)
    assert shared < 0.75 * independent
    assert fit.summary().table["df"].item() == pytest.approx(shared, rel=0.15)


def test_limits_widen_by_as_much_as_many_coefficients_add_to_the_variance():
    """With 20 null covariates for 100 events, Wald's z has a variance well above 1."""
    rng, tables = np.random.default_rng(0), []
    for _ in range(80):
        data = pd.DataFrame(rng.choice([-1, 1], (100, 20))).add_prefix("x")
        fit = rs.coxph("Surv(time) ~ .", data.assign(time=rng.exponential(size=100)))
        tables.append(fit.confint())
    table = pd.concat(tables)
    widening = (table["upper"] - table["lower"]) / (2 * stats.norm.ppf(0.975) * table["se"])
    variance = np.mean((table["estimate"] / table["se"]) ** 2)
    assert np.mean(widening**2) == pytest.approx(variance, rel=0.1)
    # Without censoring, the mean cumulative hazard at the events is 1. Skewness adds a little more.
    by_hand = 1 + 2 * (20 - 1) / 100
    assert by_hand <= np.mean(widening**2) <= 1.05 * by_hand
