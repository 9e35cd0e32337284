"""Cox fits small enough to solve on paper, with r = e^β."""

import numpy as np
import pandas as pd
import pytest

import riskset as rs

TIED = {"time": [1, 1, 2], "status": [1, 1, 0], "x": [1, 0, 0]}
FORMULA = "Surv(time, status) ~ x"


def ratio(*arguments, **options):
    return np.exp(rs.coxph(*arguments, **options).coef["x"])


def test_breslow():
    # L = r / (r + 2)², greatest at r = 2, where the information is 4r / (r + 2)² = 1/2.
    fit = rs.coxph(FORMULA, TIED, ties="breslow")
    assert fit.coef["x"] == pytest.approx(np.log(2))
    assert fit.loglik == pytest.approx(np.log(2 / 16))
    assert fit.vcov.loc["x", "x"] == pytest.approx(2)
    assert fit.basehaz()["hazard"].tolist() == pytest.approx([1 / 2, 1 / 2])
    assert fit.residuals().tolist() == pytest.approx([0, 1 / 2, -1 / 2], abs=1e-7)


def test_efron():
    # L = 2r / ((r + 2)(r + 3)), greatest at r² = 6.
    fit, r = rs.coxph(FORMULA, TIED), np.sqrt(6)
    assert fit.coef["x"] == pytest.approx(np.log(r))
    assert fit.basehaz()["hazard"][0] == pytest.approx(1 / (r + 2) + 2 / (r + 3))


def test_weights():
    # Breslow: L = r² / (2r + 4)³. Efron: L = r² / ((2r + 4)(r + 3.5))^1.5, so r² − 2.75r = 14.
    assert ratio(
        FORMULA, TIED, weights=[2, 1, 3], weight_type="counts", ties="breslow"
    ) == pytest.approx(4)
    r = ratio(FORMULA, TIED, weights=[2, 1, 3], weight_type="counts")
    assert r**2 - 2.75 * r == pytest.approx(14)


def test_start_stop():
    # At time 2 the risk set has x = 1, 0, 0, and at time 4 it has 0, 1: L = r / ((r + 2)(r + 1)).
    data = {"start": [0, 0, 2, 1], "stop": [2, 4, 5, 3], "status": [1, 1, 0, 0], "x": [1, 0, 1, 0]}
    assert ratio("Surv(start, stop, status) ~ x", data) ** 2 == pytest.approx(2)


def test_late_entry_starts_a_new_risk_set():
    data = {"start": [0, 0, 5, 5], "stop": [2, 4, 6, 8], "status": 1, "x": [0, 1, 1, 0]}
    fit = rs.coxph("Surv(start, stop, status) ~ x", data)
    assert fit.basehaz()["hazard"].tolist() == pytest.approx([0.5, 1.5, 2, 3])


def test_near_ties_are_ties():
    data = {
        "time": [0.3, 0.1 + 0.2, 0.5, 0.7, 0.9, 1.1],
        "status": [0, 1, 1, 1, 0, 1],
        "x": [1, 0] * 3,
    }
    assert np.log(ratio(FORMULA, data)) == pytest.approx(-0.48121, abs=1e-5)


def test_one_huge_time_does_not_tie_the_others():
    lung = rs.datasets.load("lung").rename(columns={"age": "x"})
    far = lung.assign(time=lung["time"].replace(1022, 1e15))
    assert ratio(FORMULA, far) == pytest.approx(ratio(FORMULA, lung))


def test_curves_are_steps_that_end_with_follow_up():
    fit = rs.coxph(FORMULA, {"time": [10, 20, 30, 40], "status": 1, "x": [0, 1, 1, 0]})
    curve = fit.predict({"x": 0}, times=[0, 10, 15, 40, 80]).iloc[0]
    np.testing.assert_allclose(curve.values[:3], [1, 0.82615, 0.82615], atol=1e-5)
    assert np.isnan(curve[80])
    assert fit.predict({"x": 0}, times=80, extend=True).iloc[0, 0] == pytest.approx(curve[40] ** 2)


def test_lung():
    fit = rs.coxph("Surv(time, status) ~ age + sex + ph.ecog", rs.datasets.load("lung"))
    assert (fit.n, fit.n_events, fit.n_dropped) == (227, 164, 1)
    expected = [[0.0110668, -0.5526124, 0.4637285], [0.0092674, 0.1677391, 0.1135773]]
    np.testing.assert_allclose(fit.confint()[["estimate", "se"]].T, expected, atol=1e-7)
    curve = fit.confint("survival", newdata={"age": 60, "sex": 2, "ph.ecog": 1}, times=365)
    found = curve[["estimate", "lower", "upper"]].iloc[0]
    np.testing.assert_allclose(found, [0.533744, 0.428040, 0.628423], atol=1e-6)


def test_separation():
    data = {"time": [1, 2, 3, 4, 5, 6], "status": [1, 1, 1, 1, 1, 0], "x": [1, 1, 1, 0, 0, 0]}
    with pytest.warns(rs.RisksetWarning, match="Infinite coefficient for x"):
        fit = rs.coxph(FORMULA, data)
    assert fit.confint().loc["x"].tolist() == [np.inf, np.inf, -np.inf, np.inf]
    assert "Infinite coefficient (the likelihood has no maximum): x" in str(fit.summary())


def test_the_null_model_is_nelson_aalen():
    fit = rs.coxph("Surv(time) ~ 1", {"time": [1, 2, 3]})
    assert fit.summary().table.empty
    assert fit.predict(pd.DataFrame(index=[0]), "cumhaz", 2).iloc[0, 0] == pytest.approx(
        1 / 3 + 1 / 2
    )


def test_matched_pairs_give_the_ratio_of_discordant_pairs():
    exposed_first = np.arange(50_000) % 4 > 0
    x = np.column_stack([exposed_first, ~exposed_first]).ravel() * 1
    data = {
        "time": [1, 2] * 50_000,
        "status": [1, 0] * 50_000,
        "x": x,
        "pair": np.arange(100_000) // 2,
    }
    assert ratio(FORMULA + " + strata(pair)", data) == pytest.approx(3)


def test_a_rare_dummy_in_a_full_set_is_aliased_and_not_infinite():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"time": rng.exponential(size=20_000), "a": rng.random(20_000) < 0.5})
    fit = rs.coxph("Surv(time) ~ a:b", data.assign(b=rng.random(20_000) < 0.002))
    assert fit.coef.isna().tolist() == [False, False, False, True]
