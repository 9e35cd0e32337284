"""A model in a folder of its own gets every shared feature, with the right numbers.

With one binary covariate, each arm's hazard is its d events over its time at risk, and the log of
that has variance 1/d. With more covariates the reference is a Poisson regression.
"""

import pickle
import zipfile
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import stats

import riskset as rs
from riskset import models

LUNG = rs.datasets.load("lung").assign(died=lambda d: d["status"] == d["status"].max())
ARMS = {"sex": [1, 2]}
DEATHS = LUNG.groupby("sex")["died"].sum().to_numpy()[:, None]
RATE = DEATHS / LUNG.groupby("sex")["time"].sum().to_numpy()[:, None]
TIMES = np.array([100.0, 365.0, 700.0])
Z = stats.norm.ppf(0.975)


@pytest.fixture(scope="module")
def expreg():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(models, "__path__", [*models.__path__, str(Path(__file__).parent)])
        yield import_module("riskset.models.exponential").expreg
    pyplot.close("all")


@pytest.fixture(scope="module")
def arms(expreg):
    return expreg("Surv(time, status) ~ sex", LUNG, small_sample=False)


@pytest.fixture(scope="module")
def adjusted(expreg):
    return expreg("Surv(time, status) ~ age + sex", LUNG, small_sample=False)


@pytest.fixture(scope="module")
def poisson():
    x = sm.add_constant(LUNG[["age", "sex"]])
    return sm.GLM(1.0 * LUNG["died"], x, sm.families.Poisson(), exposure=LUNG["time"]).fit(
        tol=1e-13
    )


def by_arm(table, column):
    return table[column].to_numpy().reshape(2, -1)


def test_the_coefficients_are_a_poisson_regressions(adjusted, poisson):
    summary = adjusted.summary()
    expected = np.column_stack([poisson.params, poisson.bse, poisson.pvalues, poisson.conf_int()])
    assert_allclose(summary.table[["estimate", "se", "p", "lower", "upper"]], expected[1:], 1e-5)
    assert_allclose(adjusted.confint()[["lower", "upper"]], poisson.conf_int()[1:], 1e-5)
    assert_allclose(adjusted.vcov, poisson.cov_params().iloc[1:, 1:], 1e-5)
    test = poisson.t_test([0, 10, -1])
    assert_allclose(adjusted.lincom({"age": 10, "sex": -1}).p, test.pvalue, 1e-5)
    assert "Exponential regression" in str(summary)
    assert "model-based" in str(summary)


def test_it_takes_what_it_declares(expreg, arms):
    episodes = LUNG.assign(start=LUNG["time"] / 2, log_two=np.log(2) * LUNG["sex"])
    fit = expreg("Surv(start, time, status) ~ sex + offset(log_two)", episodes)
    assert_allclose(fit.coef, np.log(RATE[1] / RATE[0] / 2), 1e-6)
    with pytest.raises(rs.RisksetError, match=r"expreg does not support strata\(\)"):
        expreg("Surv(time, status) ~ age + strata(sex)", LUNG)
    assert "parameters" not in dir(arms)


def test_predictions(arms):
    survival = np.exp(-RATE * TIMES)
    expected = {"survival": survival, "cumhaz": RATE * TIMES, "rmst": (1 - survival) / RATE}
    for kind, values in (expected | {"hazard": RATE + 0 * TIMES}).items():
        assert_allclose(arms.predict(ARMS, kind, TIMES), values, 1e-6)
    assert_allclose(arms.predict(ARMS, "median"), np.log(2) / RATE[:, 0], 1e-6)
    assert arms.predict(ARMS, times=2000).isna().all(axis=None)
    assert_allclose(arms.predict(ARMS, times=2000, extend=True), np.exp(-RATE * 2000), 1e-6)


@pytest.mark.parametrize("start", [None, 50.0])
def test_intervals_for_survival(arms, start):
    table = arms.confint("survival", newdata=ARMS, times=TIMES, start=start)
    cumhaz = RATE * (TIMES - (start or 0))
    assert_allclose(by_arm(table, "se"), np.exp(-cumhaz) * cumhaz / np.sqrt(DEATHS), 1e-6)
    for end, sign in (("lower", 1), ("upper", -1)):
        limit = np.exp(-cumhaz * np.exp(sign * Z / np.sqrt(DEATHS)))
        assert_allclose(by_arm(table, end), limit, 1e-6)


def test_intervals_for_the_restricted_mean_and_the_median(arms):
    table, survival = arms.confint("rmst", newdata=ARMS, times=TIMES), np.exp(-RATE * TIMES)
    slope = (1 - survival) / RATE - TIMES * survival
    # These errors and limits are read off a grid, whose steps here are half a day.
    assert_allclose(by_arm(table, "se"), slope / np.sqrt(DEATHS), 0.01)
    limits = np.log(2) / RATE * np.exp(np.array([-Z, Z]) / np.sqrt(DEATHS))
    assert_allclose(arms.confint("quantile", newdata=ARMS)[["lower", "upper"]], limits, atol=0.52)


def test_a_band_for_one_parameter_is_nearly_the_pointwise_interval(arms):
    """One parameter moves the whole curve, so the band adds only the skewness of d events."""
    times = np.array([1.0, 10.0, *TIMES])
    table = arms.confint("cumhaz", newdata=ARMS, times=times, band=True, n_resamples=20_000)
    assert_allclose(by_arm(table, "upper"), RATE * times * np.exp(Z / np.sqrt(DEATHS)), 0.005)
    exact = stats.gamma.ppf(0.025, DEATHS) / DEATHS
    assert_allclose(by_arm(table, "lower"), RATE * times * exact, 0.005)


@pytest.mark.parametrize("what", ["survival", "rmst"])
def test_contrast(adjusted, poisson, what):
    """The difference's variance is the delta method's, plus that of a mean over the cohort."""
    values, gradients = [], []
    for sex in (1, 2):
        x = np.column_stack([np.ones(len(LUNG)), LUNG["age"], np.full(len(LUNG), sex)])
        rate = np.exp(x @ poisson.params)
        survival = np.exp(-365 * rate)
        value = survival if what == "survival" else (1 - survival) / rate
        slope = -365 * rate * survival if what == "survival" else 365 * survival - value
        values.append(value)
        gradients.append(slope @ x / len(x))
    gaps, gradient = values[1] - values[0], gradients[1] - gradients[0]
    variance = gradient @ poisson.cov_params() @ gradient + gaps.var() / len(gaps)
    table = adjusted.contrast("sex", what, times=365)
    assert_allclose(table["estimate"], np.mean(values, axis=1), 1e-6)
    assert_allclose(table.loc[1, "difference"], gaps.mean(), 1e-5)
    assert_allclose(table.loc[1, "difference_se"], np.sqrt(variance), 1e-5)


def test_few_events_get_the_corrections(expreg):
    """With 3 events in an arm, the ratio of the estimated rates is nearly an F variable."""
    few = LUNG.assign(rare=LUNG.index.isin(LUNG.index[LUNG["died"]][::60]))
    assert few["rare"].sum() == 3
    usual, corrected = (
        expreg("Surv(time, status) ~ rare", few, small_sample=flag) for flag in (False, True)
    )
    assert corrected.confint()["lower"].item() < usual.confint()["lower"].item() - 0.1
    for fit, least in ((usual, np.exp(-Z / 3**0.5)), (corrected, stats.gamma.ppf(0.025, 3) / 3)):
        curve = fit.confint("cumhaz", newdata={"rare": [True]}, times=365)
        assert_allclose(curve["lower"] / curve["estimate"], least, 0.05)


def test_plots(arms):
    ax = arms.plot_survival(ARMS, band=True)
    for line, rate in zip(ax.lines, RATE, strict=True):
        assert_allclose(line.get_ydata(), np.exp(-rate * line.get_xdata()), 1e-6)
    assert len(ax.collections) == 2
    drawn = np.concatenate([line.get_xdata() for line in arms.plot_coef().lines])
    assert np.isclose(drawn, RATE[1] / RATE[0]).any()


def test_saving(arms, tmp_path):
    arms.save(tmp_path / "fit")
    for fit in (rs.load(tmp_path / "fit"), pickle.loads(pickle.dumps(arms))):
        assert str(fit.summary()) == str(arms.summary())
        table = fit.confint("cumhaz", newdata=ARMS, times=TIMES)
        assert_allclose(by_arm(table, "se"), RATE * TIMES / np.sqrt(DEATHS), 1e-6)


def test_saving_without_data(expreg, tmp_path):
    """Three patients alone have a dose, so its mean cannot be kept as the design's centre."""
    data = LUNG.assign(dose=np.where(np.arange(len(LUNG)) % 100 == 0, 7.3, 0))
    fit, new = expreg("Surv(time, status) ~ sex + dose", data), ARMS | {"dose": [0, 7.3]}
    fit.save(tmp_path / "fit", data=False)
    loaded = rs.load(tmp_path / "fit")
    assert_allclose(loaded.predict(new, times=TIMES), fit.predict(new, times=TIMES))
    assert_allclose(loaded.summary().table, fit.summary().table)
    with zipfile.ZipFile(tmp_path / "fit") as archive:
        assert str(float(LUNG["time"].max())) not in archive.read("fit.json").decode()
    with pytest.raises(rs.RisksetError, match="data=False"):
        loaded.confint("survival", newdata=new, times=TIMES)


def test_evaluate(arms):
    """Where nobody is censored, the scores are plain means over the rows or their pairs."""
    dead = LUNG[LUNG["died"]]
    time, rate = dead["time"].to_numpy()[:, None], RATE[dead["sex"] - 1]
    result = rs.evaluate(arms, dead, times=TIMES)
    brier = np.square((time > TIMES) - np.exp(-rate * TIMES)).mean(axis=0)
    assert_allclose(result.by_time["brier"], brier, 1e-6)
    concordance = (np.sign(rate - rate.T)[time < time.T].mean() + 1) / 2
    assert_allclose(result.table.loc["harrell", "estimate"], concordance)


def test_validation_refits_it(expreg, arms):
    """With one covariate, any model that finds the effect's sign ranks patients as Cox's does."""
    formula = "Surv(time, status) ~ sex"
    cox = rs.coxph(formula, LUNG)
    own, reference = (rs.validate(fit, n_resamples=10).iloc[0] for fit in (arms, cox))
    assert_allclose(own, reference)
    table = rs.cross_validate({"own": (expreg, formula), "cox": (rs.coxph, formula)}, LUNG).table
    assert_allclose(*table["harrell"])
