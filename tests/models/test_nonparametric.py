"""Curves by group, by hand. tests/reference compares them with R."""

import numpy as np
import pytest

import riskset as rs
from tests.fitters import assert_same, patients


def uncensored(n):
    return rs.survfit("Surv(time) ~ 1", {"time": np.arange(1, n + 1)})


@pytest.mark.parametrize(("n", "median"), [(4, 2.5), (6, 3.5), (10, 5.5), (5, 3)])
def test_medians(n, median):
    assert uncensored(n).table["median"].item() == median


def test_the_restricted_mean():
    found = uncensored(4).confint("rmst", times=4)
    assert found[["estimate", "se"]].iloc[0].tolist() == pytest.approx([2.5, 0.55902], abs=1e-5)


def test_a_curve_at_0_claims_no_certainty():
    table = uncensored(4).confint("survival", times=[0, 2, 4, 5])
    np.testing.assert_allclose(table["estimate"], [1, 0.5, 0, 0])
    np.testing.assert_allclose(table["se"], [0, 0.25, np.nan, np.nan])


def test_an_incidence_at_1_claims_no_certainty():
    data = {"time": range(1, 8), "cause": [1, 0, 1, 1, 0, 1, 1]}
    table = rs.survfit("Surv(time, factor(cause)) ~ 1", data).summary().table
    assert table["estimate"].iloc[-1] == pytest.approx(1)
    assert table[["se", "lower", "upper"]].isna().sum().tolist() == [1, 1, 1]


def test_nelson_aalen():
    found = uncensored(4).confint("cumhaz", times=2).iloc[0]
    assert [found["estimate"], found["se"] ** 2] == pytest.approx([1 / 4 + 1 / 3, 1 / 16 + 1 / 9])


def test_incidence_without_censoring_is_a_proportion():
    data = {"time": np.arange(1, 11), "status": [1, 2, 1, 1, 2, 2, 1, 2, 2, 0]}
    table = rs.survfit("Surv(time, factor(status)) ~ 1", data).confint(times=5)
    assert table["cause"].tolist() == ["1", "2"]
    assert_same(table[["estimate", "se"]].T.values, [[0.3, 0.2], np.sqrt([0.021, 0.016])])


@pytest.mark.parametrize(
    ("event", "what"), [("status", "survival"), ("status", "rmst"), ("factor(cause)", "incidence")]
)
def test_independent_groups_add_their_variances(event, what):
    data = patients().assign(cause=lambda d: d["status"] * (1 + d["age"] % 2))
    fit = rs.survfit(f"Surv(time, {event}) ~ arm", data)
    own, gaps = fit.confint(what, times=0.8)[:3], fit.contrast("arm", what, times=0.8)[:3]
    assert_same(gaps["difference"], own["estimate"] - own["estimate"][0])
    assert_same(gaps["difference_se"][1:], np.hypot(own["se"][1:], own["se"][0]))


def test_repeating_every_subject_within_its_cluster_adds_nothing():
    data = patients().assign(id=np.arange(120))
    formula, twice = "Surv(time, status) ~ arm + cluster(id)", data.loc[data.index.repeat(2)]
    assert rs.survdiff(formula, twice).chisq == pytest.approx(rs.survdiff(formula, data).chisq)
    fits = (rs.survfit(formula, d, small_sample=False) for d in (data, twice))
    assert_same(*(fit.confint("rmst", times=1)["se"] for fit in fits))
    robust_score = rs.coxph(formula, data)._global_tests("asymptotic")["Robust score test"]
    assert rs.survdiff(formula, data).chisq == pytest.approx(robust_score.chisq)


def test_a_curve_that_ends_before_others_enter_warns():
    with pytest.warns(rs.RisksetWarning, match="falls to 0 at time 1"):
        rs.survfit("Surv(start, stop, status) ~ 1", {"start": [0, 2], "stop": [1, 3], "status": 1})
