"""`ehreg`, against direct sums, finite differences and a simulated truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import riskset as rs
from riskset.models.extended_hazard.score import EfficientScore
from tests.fitters import assert_same

LL = rs.simulate.hazard_design("ll")


@pytest.fixture(scope="module")
def solved():
    data = LL.sample(400, 1).assign(g=np.arange(400) % 2, w=0.5 + np.arange(400) % 3)
    fit = rs.ehreg(LL.formula + " + strata(g)", data, weights="w")
    return fit.solution.equations(fit._search.space, "eh"), fit.solution.theta


def test_the_score_is_the_direct_sum_and_is_solved(solved):
    equations, theta = solved
    space, (residual, log_risk) = equations.space, equations.space.at(theta + 0.1)
    at_risk = ndtr((residual - residual[:, None]) / equations.bandwidth)
    at_risk *= (space.strata == space.strata[:, None]) * space.weights * np.exp(log_risk)
    centred = (space.z.T - at_risk @ space.z.T / at_risk.sum(axis=1)[:, None]).T * space.event
    expected = [
        centred @ (space.weights * equations.slope.at(residual)[0]),
        centred @ space.weights,
    ]
    score = EfficientScore(equations, theta + 0.1)
    assert_same(score.value, np.ravel(expected))
    assert_same(score.residuals().sum(axis=1), score.value)
    assert np.abs(equations.imbalance(EfficientScore(equations, theta))).max() < 1e-4


def test_derivatives_are_finite_differences(solved):
    equations, theta = solved
    score, step = EfficientScore(equations, theta), 1e-6
    changes = [
        EfficientScore(equations, theta - d).value - EfficientScore(equations, theta + d).value
        for d in step * np.eye(4)
    ]
    np.testing.assert_allclose(np.transpose(changes) / (2 * step), score.derivative, atol=0.05)
    for row in (5, 200):
        heavier = replace(
            equations, weights=equations.weights * (1 + step * (np.arange(400) == row))
        )
        assert_same(
            (EfficientScore(heavier, theta).value - score.value) / step,
            score.residuals()[:, row],
            1e-4,
        )


@pytest.mark.parametrize("model", ["eh", "aft", "ah"])
def test_the_truth_is_recovered(model):
    law = rs.simulate.hazard_design("ll", model=model)
    fit, new = rs.ehreg(law.formula, law.sample(10_000, 2), model=model), law.sample(3, 0)
    assert fit.identified
    table = fit.confint()
    assert (np.abs(table["estimate"] - law.coef[: len(table)].to_numpy()) < 3.5 * table["se"]).all()
    curves = fit.confint("survival", newdata=new, times=[0.5, 2])
    assert (
        np.abs(curves["estimate"] - law.survival(new, [0.5, 2]).values.ravel()) < 3.5 * curves["se"]
    ).all()
    slope = -np.log(law.survival(new, [0.999, 1.001])).diff(axis=1).iloc[:, 1] / 0.002
    np.testing.assert_allclose(fit.predict(new, "hazard", 1.0)[1.0], slope, rtol=0.15)
    rejected = fit.test_submodels()["p"] < 1e-3
    assert rejected.to_dict() == {name: name != model for name in ("cox", "aft", "ah")}
    assert fit.residuals().sum() == pytest.approx(0, abs=1e-6)


def test_terms_are_read_by_the_part_they_act_on():
    law = replace(LL, h1=replace(LL.h1, slopes=(0.5, 0)), h2=replace(LL.h2, slopes=(0, 0.7)))
    fit = rs.ehreg(law.formula, law.sample(5000, 3))
    assert fit.test_terms()["acts_on"].to_dict() == {"x1": "time scale", "x2": "hazard"}
    assert list(fit.predict(type="lp")) == ["time", "hazard"]


@pytest.mark.parametrize("method", ["bootstrap", "perturbation"])
def test_resampling_agrees_with_the_sandwich(method):
    fit = rs.ehreg(LL.formula, LL.sample(1500, 4), n_resamples=200)
    new = LL.sample(2, 0)
    for question in (
        {},
        {"what": "survival", "times": 1, "newdata": new},
        {"what": "rmst", "times": 2, "newdata": new},
    ):
        np.testing.assert_allclose(
            fit.confint(method=method, **question)["se"], fit.confint(**question)["se"], rtol=0.25
        )


def test_copies_within_a_cluster_add_no_information():
    data = LL.sample(1000, 5).assign(id=np.arange(1000))
    once, twice = (
        rs.ehreg(LL.formula + " + cluster(id)", d, model="aft")
        for d in (data, pd.concat([data] * 2))
    )
    np.testing.assert_allclose(twice.confint()["se"], once.confint()["se"], rtol=0.1)


def test_a_weibull_baseline_leaves_only_the_curves_determined():
    law = rs.simulate.hazard_design("weibull")
    fit, new = rs.ehreg(law.formula, law.sample(3000, 6)), law.sample(5, 0)
    assert not fit.identified
    assert np.isinf(fit.confint()[["lower", "upper"]]).all(axis=None)
    assert "Not identified" in str(fit.summary())
    curves = fit.confint("survival", newdata=new, times=[0.5, 1], band=True)
    assert curves["se"].max() < 0.04
    np.testing.assert_allclose(
        curves["estimate"], law.survival(new, [0.5, 1]).values.ravel(), atol=0.05
    )


def test_the_likelihood_estimator_is_a_maximum_without_intervals():
    data = LL.sample(1000, 7)
    fit = rs.ehreg(LL.formula, data, estimator="likelihood", bandwidth="paper")
    assert fit.bandwidth == pytest.approx((8 * np.sqrt(2) / 3 / 1000) ** 0.2)
    x = data[["x1", "x2"]].to_numpy()
    h1, h2 = (x @ fit.coef[part].to_numpy() for part in ("time", "hazard"))
    value, *gradients = rs.kernels.eh_loglik(
        data["time"], data["event"], h1, h2, fit.bandwidth, exact=True
    )
    assert np.abs(np.array(gradients) @ x).max() < 1e-6
    assert fit.loglik == pytest.approx(1000 * value)
    assert fit.summary().table[["se", "p", "lower"]].isna().all(axis=None)
    with pytest.raises(rs.RisksetError, match='estimator="score"'):
        fit.confint("survival", newdata=data[:1], times=1)


def test_aft_shows_time_ratios():
    fit = rs.ehreg("Surv(time, status) ~ sex", rs.datasets.load("lung"), model="aft")
    medians = fit.predict({"sex": [1, 2]}, "median")
    assert fit.summary().table["ratio"].item() == pytest.approx(medians[1] / medians[0], rel=0.02)
    assert "time ratio" in str(fit.summary())


@pytest.mark.parametrize("model", ["eh", "aft", "ah"])
@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("lung", "Surv(time, status) ~ age + sex + ph.ecog"),
        ("veteran", "Surv(time, status) ~ ."),
        ("colon", "Surv(time, status) ~ rx + age + nodes + strata(etype) + cluster(id)"),
        ("pbc", "Surv(time, status == 2) ~ age + log(bili) + albumin + edema"),
        ("gbsg", "Surv(rfstime, status) ~ . - pid"),
        ("rotterdam", "Surv(dtime, death) ~ age + size + nodes + hormon + pgr"),
        ("lung", "Surv(time, status) ~ 1"),
    ],
)
def test_real_data(name, formula, model):
    data = rs.datasets.load(name)
    fit = rs.ehreg(formula, data, model=model)
    assert fit.converged
    assert max(map(len, str(fit.summary()).splitlines())) <= 80
    if model != "ah":
        ours, cox = (
            rs.evaluate(f, data).score("integrated_brier").estimate
            for f in (fit, rs.coxph(formula, data))
        )
        assert ours < cox + 0.005
