"""Simultaneous bands, against exact distributions and a plain simulation of their errors."""

import numpy as np
import pytest
from scipy import stats

import riskset as rs


def critical_value(line):
    """The number of standard errors, on the log-log scale, to a band's lower limit of survival."""
    cumhaz = -np.log(line["estimate"])
    relative_se = line["se"] / line["estimate"] / cumhaz
    return np.log(-np.log(line["lower"]) / cumhaz) / relative_se


@pytest.mark.parametrize("fitter", [rs.survfit, rs.coxph])
@pytest.mark.parametrize("events", [1, 3, 10])
def test_a_band_allows_for_the_skewness_of_the_first_events(fitter, events):
    """At the dth event among n subjects, n times the true cumulative hazard is Gamma(d)."""
    n, new = 5000, {"newdata": {"any": [0]}} if fitter is rs.coxph else {}
    fit = fitter("Surv(time) ~ 1", {"time": np.arange(1, n + 1)}, small_sample=False)
    line = fit.confint("survival", times=[events, 50], band=True, **new).iloc[0]
    tail = stats.norm.sf(critical_value(line))
    assert -n * np.log(line["upper"]) == pytest.approx(stats.gamma(events).ppf(tail), rel=0.01)


@pytest.mark.parametrize("subject", [-1.5, 0, 1.5])
def test_a_band_has_the_quantile_of_the_largest_standardised_error(subject):
    """Breslow's curve errs by independent increments, and by its slope in the coefficient."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=150)
    time = rng.exponential(size=150) * np.exp(-1.5 * x)
    x, time = x[np.argsort(time)], np.sort(time)
    fit = rs.coxph("Surv(time) ~ x", {"time": time, "x": x}, small_sample=False, n_resamples=10_000)

    risks = np.triu(np.ones((150, 150))) * np.exp(fit.coef["x"] * (x - subject))
    jumps = 1 / risks.sum(axis=1)
    means = risks @ x * jumps
    information = (risks @ x**2 * jumps - means**2).sum()
    slopes = np.cumsum((subject - means) * jumps)
    loadings = np.column_stack([np.tri(150) * jumps, slopes / np.sqrt(information)])[20:110]
    loadings /= np.linalg.norm(loadings, axis=1, keepdims=True)
    largest = np.abs(loadings @ rng.normal(size=(151, 10_000))).max(axis=0)

    band = fit.confint("survival", newdata={"x": [subject]}, times=time[[20, 109]], band=True)
    assert critical_value(band.iloc[0]) == pytest.approx(np.quantile(largest, 0.95), rel=0.03)
