"""The variance and limits of `contrast`, against the jackknife and working by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import riskset as rs
from tests.fitters import assert_same


def trial(n, seed=0):
    """Age matters so much that a cohort's mean survival depends on who was sampled."""
    rng = np.random.default_rng(seed)
    age, arm = rng.normal(size=n), np.arange(n) % 2
    time = rng.exponential(size=n) * np.exp(-1.5 * age - arm)
    return pd.DataFrame({"time": time, "age": age, "arm": arm})


@pytest.mark.parametrize("what", ["survival", "rmst"])
def test_a_contrast_adds_the_variance_of_the_cohort_to_that_of_the_curves(what):
    data = trial(60).assign(site=np.arange(60) // 5, w=0.5 + np.arange(60) % 3)

    def fitted(weights):
        formula = "Surv(time) ~ age + arm + cluster(site)"
        return rs.coxph(formula, data, weights=weights, small_sample=False)

    def predictions(fit):
        """For each subject: untreated, treated, and the difference."""
        untreated, treated = (fit.predict(data.assign(arm=k), what, 0.6)[0.6] for k in (0, 1))
        return np.column_stack([untreated, treated, treated - untreated])

    # A site's weights act on the mean twice: through the fitted curves, and through its share.
    of_curves, of_cohort, fit = [], [], fitted(data["w"])
    values = predictions(fit)
    mean = np.average(values, axis=0, weights=data["w"])
    for site in range(12):
        heavier = data["w"] * (1 + 1e-6 * (data["site"] == site))
        refitted = predictions(fitted(heavier))
        of_curves.append((np.average(refitted, axis=0, weights=data["w"]) - mean) / 1e-6)
        of_cohort.append((np.average(values, axis=0, weights=heavier) - mean) / 1e-6)
    table = fit.contrast("arm", what, times=0.6)
    np.testing.assert_allclose(
        [*table["se"], table["difference_se"][1]],
        np.linalg.norm(of_curves + of_cohort, axis=0),
        rtol=1e-4,
    )


def test_the_error_of_a_mean_curve_is_its_spread_over_samples():
    tables = pd.concat(
        rs.coxph("Surv(time) ~ age + arm", trial(200, seed), small_sample=False).contrast(
            "arm", times=0.6
        )
        for seed in range(150)
    ).groupby("level")
    np.testing.assert_allclose(tables["se"].mean(), tables["estimate"].std(), rtol=0.15)


def test_a_lopsided_difference_is_recovered_from_the_two_curves_limits():
    """Zou and Donner (2008). The curves share 20 events, and so are strongly correlated."""
    data = trial(400)
    fit, time = rs.coxph("Surv(time) ~ arm", data), np.sort(data["time"])[19]
    first, second = (line for _, line in fit.contrast("arm", times=time).iterrows())
    se, gap = second["difference_se"], second["difference"]
    correlation = (first["se"] ** 2 + second["se"] ** 2 - se**2) / (2 * first["se"] * second["se"])
    assert correlation > 0.7
    own, other = second["estimate"] - second["lower"], first["upper"] - first["estimate"]
    below = np.sqrt(own**2 + other**2 - 2 * correlation * own * other)
    assert below > 1.1 * norm.ppf(0.975) * se
    assert_same(second["difference_lower"], gap - below)
