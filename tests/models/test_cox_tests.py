"""Nested fits and linear combinations, against other ways to the same numbers."""

import numpy as np
import pytest

import riskset as rs
from tests.fitters import patients

DATA = patients().assign(id=np.arange(120) // 3, count=np.arange(120) % 3 + 1)


def cox(right, data=DATA, **options):
    return rs.coxph(f"Surv(time, status) ~ {right}", data, **options)


def test_weighted_anova_refits_with_the_weights():
    counts = {"weights": "count", "weight_type": "counts"}
    small, large = cox("age", **counts), cox("age + arm", **counts)
    expected = 2 * (large.loglik - small.loglik)
    assert large.anova().loc["arm", ["chisq", "df"]].tolist() == pytest.approx([expected, 2])
    assert rs.anova(small, large)["chisq"].iloc[1] == pytest.approx(expected)
    assert rs.anova(large, small)["chisq"].iloc[1] == pytest.approx(expected)


def test_robust_anova_is_the_wald_test_of_the_restriction():
    small, large = (
        cox(f"age + {arm} + cluster(id)", small_sample=False) for arm in ('I(arm != "a")', "arm")
    )
    contrast = np.array([0, 1, -1])
    expected = (contrast @ large.coef) ** 2 / (contrast @ large.vcov @ contrast)
    assert rs.anova(small, large)["chisq"].iloc[1] == pytest.approx(expected)
    both = large.lincom([{"armb": 1}, {"armc": 1}])
    assert large.anova().loc["arm", ["chisq", "df"]].tolist() == pytest.approx([both.chisq, 2])


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: cox("age + arm", DATA[1:]), "different rows"),
        (lambda: cox("age + arm", DATA.assign(time=DATA["time"].values[::-1])), "outcomes"),
        (lambda: cox("age + arm", ties="breslow"), "ties"),
        (lambda: cox("age + strata(arm)"), "strata"),
        (lambda: cox("arm"), "not nested"),
        (lambda: "age + arm", "coxph fits"),
    ],
)
def test_anova_refusals(other, message):
    with pytest.raises(rs.RisksetError, match=message):
        rs.anova(cox("age"), other())


def test_a_robust_anova_does_not_test_an_infinite_coefficient():
    data = DATA.assign(spared=(DATA["status"] == 0) & (DATA["id"] % 2 == 0))
    with pytest.warns(rs.RisksetWarning, match="Infinite"):
        large = cox("count + spared + cluster(id)", data)
    assert large.anova()["p"].isna().tolist() == [True, False, True]
    assert rs.anova(cox("count + cluster(id)", data), large)["p"].isna().all()


def test_a_difference_of_levels_is_the_coefficient_under_another_reference():
    fit, expected = cox("age + arm"), cox('age + relevel(arm, "b")').summary().table.iloc[2]
    for given in ({"armc": 1, "armb": -1}, [0, -1, 1], {"c against b": {"armc": 1, "armb": -1}}):
        np.testing.assert_allclose(fit.lincom(given).table.iloc[0], expected, rtol=1e-6)
    with pytest.raises(rs.RisksetError, match="No coefficient is named armd"):
        fit.lincom({"armd": 1})
