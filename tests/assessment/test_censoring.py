"""Scores where censoring depends on the covariates, against the uncensored outcomes."""

import warnings

import numpy as np
import pandas as pd
import pytest

import riskset as rs
from tests.fitters import FORMULA, assert_same, patients

BOTH = "Surv(time, event) ~ x + year"


def cohort(n, seed=0, effect=0.5, is_administrative=False, whole_years=True):
    rng = np.random.default_rng(seed)
    x, year = rng.normal(size=n), rng.integers(0, 5, n) if whole_years else rng.uniform(0, 4, n)
    rate = 0.25 * np.exp(0.6 * x + effect * (year - 2))
    failure = rng.exponential(1 / rate)
    end = 6.0 - year if is_administrative else rng.exponential(5 * np.exp((2 - year) / 2))
    observed = {"time": np.minimum(failure, end), "event": failure <= end}
    return pd.DataFrame(observed | {"x": x, "year": year, "rate": rate, "failure": failure})


def uncensored(data):
    return data.assign(time=data["failure"], event=True)


@pytest.mark.parametrize("whole_years", [True, False])
@pytest.mark.parametrize("last", [2.5, 5])
@pytest.mark.filterwarnings("ignore::riskset.RisksetWarning")
def test_curves_that_end_with_follow_up_get_no_score(whole_years, last):
    data, times = cohort(1000, 0, 0, True, whole_years), np.linspace(0.1, last, 30)
    true = np.exp(-np.outer(data["rate"], times))
    false = true * (times <= 6 - data[["year"]].to_numpy())

    def brier(curves, rows=data, **options):
        return rs.evaluate(curves, rows, times, **options).score("integrated_brier").estimate

    assert brier(false, censoring="km") < brier(true, censoring="km")
    assert np.isnan(brier(false))
    assert brier(true) == pytest.approx(brier(true, uncensored(data)), abs=0.01)


def test_no_score_past_the_last_entrants_follow_up():
    data = cohort(1000, is_administrative=True)
    fit, models = rs.coxph(BOTH, data), {"cox": (rs.coxph, BOTH)}
    assert 1.9 < rs.evaluate(fit, data).by_time.index[-1] <= 2
    assert 1.9 < rs.cross_validate(models, data).predictions["cox"].columns[-1] <= 2
    result = rs.evaluate(fit, data, [1, 4])
    with pytest.warns(rs.RisksetWarning, match="nobody comparable"):
        by_time, scores, groups = result.by_time, result.table, result.calibration(4)
    assert by_time["brier"].isna().tolist() == [False, True]
    assert scores["estimate"].isna().tolist() == [False, True, False, True]
    assert groups["observed"].isna().all()
    with pytest.warns(rs.RisksetWarning, match="nobody comparable"):
        table = rs.cross_validate(models, data, times=[1, 4]).table
    assert table[["uno", "integrated_brier"]].isna().all(axis=None)


def test_weights_remove_the_bias_of_dependent_censoring():
    data, times = cohort(20_000), [1, 2, 3]
    fit, models = rs.coxph(BOTH, data), {"cox": (rs.coxph, BOTH)}

    def scores(rows, **options):
        result = rs.evaluate(fit, rows, times, **options)
        brier = rs.cross_validate(models, rows, times=times, **options).table["integrated_brier"]
        observed = result.calibration(3, groups=1)["observed"]
        return np.concatenate([result.by_time.loc[3, ["brier", "auc"]], brier, observed])

    truth = scores(uncensored(data))
    marginal = np.abs(scores(data, censoring="km") - truth)
    for censoring in (None, "~ factor(year)"):
        assert (np.abs(scores(data, censoring=censoring) - truth) < marginal / 2).all()
    matrix = rs.evaluate(fit.predict(data, times=times), data)
    assert_same(matrix.table.values, rs.evaluate(fit, data, times).table)


def test_a_covariate_that_the_fit_misjudges_still_shapes_the_weights():
    fit, data = rs.coxph(BOTH, cohort(5000, 1, effect=0)), cohort(20_000)
    truth, found, marginal = (
        rs.evaluate(fit, rows, [3], censoring=censoring).by_time.loc[3, "observed"]
        for rows, censoring in ((uncensored(data), None), (data, None), (data, "km"))
    )
    assert abs(found - truth) < 0.01 < abs(marginal - truth)


def test_uno_weights_a_pair_by_both_members_censoring():
    data = cohort(150).assign(late=lambda rows: rows["year"] > 2)
    time, event, late = (data[name].to_numpy() for name in ("time", "event", "late"))

    def staying(group, until):
        lost = time[(late == group) & ~event & (time < until)]
        return np.prod([1 - 1 / np.sum((late == group) & (time >= t)) for t in lost])

    before = np.array([[staying(group, t) for t in time] for group in (False, True)])
    own, other = before[1 * late, np.arange(150)], before[1 * late].T
    with np.errstate(divide="ignore"):
        is_pair = (event & (time <= 1.5))[:, None] & (time[:, None] < time)
        weights = np.where(is_pair, 1 / (own[:, None] * other), 0)
    rate = data["rate"].to_numpy()
    result = rs.evaluate(np.exp(-rate[:, None]), data, [1.5], censoring="~ late")
    expected = np.average(rate[:, None] > rate, weights=weights)
    assert result.score("uno").estimate == pytest.approx(expected)


def test_independent_censoring_keeps_the_marginal_weights():
    fit, data = rs.coxph(FORMULA, patients()), patients(400, 1)
    marginal = rs.evaluate(fit, data, censoring="km").table
    pd.testing.assert_frame_equal(rs.evaluate(fit, data).table, marginal)


@pytest.mark.parametrize(
    ("censoring", "message"), [(1, "km"), ("~ gap", "missing values in row"), ("~ yaer", "yaer")]
)
def test_refused_censoring(censoring, message):
    data = cohort(50).assign(gap=lambda rows: rows["x"].where(rows.index != 3))
    with pytest.raises(rs.RisksetError, match=message):
        rs.evaluate(rs.coxph(BOTH, data), data, censoring=censoring)


def test_weights_remove_most_of_the_bias_where_dependence_is_hard_to_detect():
    times, errors = [1, 2, 3], []
    for seed in range(200):
        data = cohort(300, seed)
        end = np.random.default_rng([seed, 1]).exponential(5 * np.exp(0.3 * (2 - data["year"])))
        data = data.assign(time=np.minimum(data["failure"], end), event=data["failure"] <= end)
        curves = np.exp(-np.outer(data["rate"], times))
        truth = np.square(curves - (data[["failure"]].to_numpy() > times)).mean(0) @ [1, 2, 1] / 4
        with warnings.catch_warnings(action="ignore", category=rs.RisksetWarning):
            results = (rs.evaluate(curves, data, times, censoring=how) for how in (None, "km"))
            errors.append([r.score("integrated_brier").estimate - truth for r in results])
    default, marginal = np.abs(np.nanmean(errors, axis=0))
    assert default < marginal / 2
