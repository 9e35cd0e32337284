"""`evaluate`, `cross_validate` and `validate`, against the same work done by hand."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import riskset as rs
from tests.fitters import FORMULA, REGRESSIONS, assert_same, each_regression, patients


@each_regression
@pytest.mark.parametrize("times", [[0.8], [0.001, 0.5, 1], np.linspace(0.01, 2, 100)], ids=len)
def test_a_fit_scores_as_its_matrix_does(fitter, times):
    fit, test = fitter(FORMULA, patients()), patients(60, 1)
    matrix = fit.predict(test, times=times, extend=True)
    ours, plain = (
        rs.evaluate(fit, test, times),
        rs.evaluate(matrix, test, response="Surv(time, status)"),
    )
    assert_same(ours.table.values, plain.table)
    assert_same(ours.by_time["brier"], plain.by_time["brier"])
    assert_same(ours.calibration().values, plain.calibration())


def test_antolini_at_the_event_times_compares_all_pairs():
    fit, test = rs.coxph("Surv(time, status) ~ age + strata(arm)", patients()), patients(60, 1)
    events = test[test["status"] == 1]
    survival, credits = fit.predict(test, times=events["time"], extend=True), []
    for row, time in events["time"].items():
        later = survival.loc[test["time"] > time, time]
        credits.extend((1 + np.sign(later - survival.loc[row, time])) / 2)
    found = rs.evaluate(fit, test, events["time"]).score("antolini").estimate
    assert found == pytest.approx(np.mean(credits))


def test_a_matrix_is_not_read_between_its_times():
    result = rs.evaluate([[0.7, 0.4]] * 120, patients(), [0.5, 1], response="Surv(time, status)")
    with pytest.raises(rs.RisksetError, match="nearest is 1"):
        result.calibration(0.9)


def test_concordance_on_the_training_rows_is_the_fits():
    heart = rs.datasets.load("heart")
    fit = rs.coxph("Surv(start, stop, event) ~ age + transplant + cluster(id)", heart)
    found = rs.evaluate(fit, heart).table.loc["harrell", ["estimate", "se"]]
    assert_same(found, [fit.concordance.estimate, fit.concordance.se])


def test_calibration_in_one_group_is_kaplan_meier():
    data = patients()
    found = rs.evaluate(rs.coxph(FORMULA, data), data).calibration(1.0, groups=1).iloc[0]
    curve = rs.survfit("Surv(time, status) ~ 1", data).confint(times=1.0).iloc[0]
    assert_same(
        found[["observed", "lower", "upper"]],
        1 - curve[["estimate", "upper", "lower"]].astype(float),
    )


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.ones((2, 120)), "a row for each"),
        ([[0.2, 0.6]] * 120, "1 − risk"),
        ([[np.nan, 0]] * 120, "missing"),
    ],
)
def test_refused_matrices(matrix, message):
    with pytest.raises(rs.RisksetError, match=message):
        rs.evaluate(matrix, patients(), [0.5, 1], response="Surv(time, status)")


def test_cross_validation_is_the_mean_over_its_folds():
    data = patients().assign(fold=np.arange(120) % 3).set_axis(np.arange(120) * 2)
    data.loc[0, "arm"] = None
    models = {
        "age": (rs.coxph, "Surv(time, status) ~ age"),
        "all": (rs.coxph, "Surv(time, status) ~ ."),
    }
    result, times, rows = (
        rs.cross_validate(models, data, folds="fold", times=[0.5, 1]),
        [0.5, 1],
        data.iloc[1:],
    )
    tables = []
    for fold, test in rows.groupby("fold"):
        fit = rs.coxph(FORMULA, rows[rows["fold"] != fold])
        tables.append(rs.evaluate(fit, test, times).table["estimate"])
        assert_same(
            result.predictions["all"].loc[test.index].values, fit.predict(test, times=times)
        )
    assert_same(result.table.loc["all", tables[0].index], np.mean(tables, axis=0))
    assert list(result.predictions["age"].index) == list(rows.index)
    gap = result.table.diff().iloc[1][tables[0].index]
    assert_same(result.differences.loc["all", "estimate"], gap)


def test_folds_balance_events_and_keep_groups_whole():
    data, seen = patients().assign(id=np.arange(120) // 4), []

    def spy(formula, rows):
        seen.append(list(rows))
        return rs.coxph(formula, rows)

    models = {"cox": (spy, "Surv(time, status) ~ .")}
    grouped = rs.cross_validate(models, data, groups="id", repeats=2).folds
    assert (grouped.groupby(data["id"]).nunique() == 1).all(axis=None)
    assert not grouped[0].equals(grouped[1])
    assert all("id" not in columns for columns in seen)
    assert np.ptp(data["status"].groupby(rs.cross_validate(models, data).folds[0]).sum()) <= 1
    with pytest.raises(rs.RisksetError, match="several of the given folds"):
        rs.cross_validate(models, data, folds=np.arange(120) % 2, groups="id")


def test_every_model_survives_a_level_that_one_fold_lacks():
    data = patients()
    data.loc[data["time"].where(data["status"] == 1).sort_values().index[40], "arm"] = "rare"
    result = rs.cross_validate(
        {name: (fitter, FORMULA) for name, fitter in REGRESSIONS.items()}, data, 3
    )
    assert result.table["harrell"].between(0.6, 0.85).all()
    assert max(map(len, str(result).splitlines())) <= 80


def test_validation_removes_the_optimism_of_noise():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.standard_normal((150, 15))).assign(time=rng.exponential(size=150))
    table = rs.validate(rs.coxph("Surv(time) ~ .", data))
    assert table.loc["concordance", "apparent"] > 0.57 > table.loc["concordance", "corrected"]
    assert table.loc["slope", "apparent"] == pytest.approx(1)
    assert table.loc["slope", "corrected"] < 0.65


@each_regression
def test_every_model_can_be_validated(fitter):
    table = partial(rs.validate, n_resamples=4)(fitter(FORMULA, patients()))
    assert table.loc["concordance", "corrected"] == pytest.approx(0.72, abs=0.08)
