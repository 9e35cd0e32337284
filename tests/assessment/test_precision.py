"""Errors and limits of scores, where events, clusters or folds are few."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import riskset as rs
from riskset.metrics.score import Score, Units
from tests.fitters import FORMULA, assert_same, patients


def noise(seed, events):
    rng = np.random.default_rng(seed)
    time = rng.exponential(size=200)
    end = np.sort(time)[events - 1]
    covariates = {"a": rng.normal(size=200), "b": rng.normal(size=200)}
    return pd.DataFrame({"time": np.minimum(time, end), "event": time <= end} | covariates)


@pytest.mark.parametrize(("events", "folds"), [(10, 5), (20, 10)])
def test_two_models_of_noise_rarely_differ(events, folds):
    models = {name: (rs.coxph, f"Surv(time, event) ~ {name}") for name in "ab"}
    found = [rs.cross_validate(models, noise(seed, events), folds, n_jobs=1) for seed in range(60)]
    assert (np.mean([result.differences["p"] < 0.05 for result in found], axis=0) <= 0.075).all()
    estimate, se = np.transpose([result.differences.iloc[0, :2] for result in found])
    assert 0.75 < np.sqrt(np.mean(se**2)) / estimate.std() < 1.4


def test_thin_folds_pool_their_pairs():
    lung, formula = rs.datasets.load("lung"), "Surv(time, status) ~ age + sex"
    result = rs.cross_validate({"cox": (rs.coxph, formula)}, lung, folds=165, n_jobs=1)
    credits = []
    for _, fold in lung.groupby(result.folds[0]):
        fold = fold.sort_values(["time", "status"], ascending=[True, False])
        if len(fold) == 2 and fold["status"].iloc[0] == 2:
            first, second = rs.coxph(formula, lung.drop(fold.index)).predict(fold, "lp")
            credits.append((1 + np.sign(first - second)) / 2)
    row = result.table.iloc[0]
    assert row["harrell"] == pytest.approx(np.mean(credits))
    assert 1 <= row["harrell_se"] / stats.sem(credits, ddof=0) < 1.6
    assert 0.005 < row["integrated_brier_se"] < 0.02


def test_equivalent_formulas_get_no_test():
    models = {k: (rs.coxph, f"Surv(time, status) ~ {k}") for k in ("age + sex", "sex + I(age/7)")}
    differences = rs.cross_validate(models, rs.datasets.load("lung"), seed=1).differences
    assert differences[["lower", "upper", "p"]].isna().all(axis=None)
    assert differences["estimate"].abs().max() < 1e-9


def test_a_mean_of_equal_clusters_gets_students_limits():
    values = 0.5 + np.array([-0.2, -0.1, 0, 0.1, 0.2])
    score = Score(0.5, np.repeat(values - 0.5, 40) / 200, np.full(200, 1 / 200))
    limits = Units(np.arange(200, dtype=np.int32) // 40).limits(score)
    assert_same(limits, stats.ttest_1samp(values, 0).confidence_interval())


def test_no_events_yet_give_the_exact_binomial_limit():
    data = pd.DataFrame({"time": np.arange(1.0, 31), "event": 1})
    group = rs.evaluate(np.full((30, 1), 0.9), data, [0.5]).calibration(groups=1).iloc[0]
    exact = stats.binomtest(0, 30, alternative="less").proportion_ci()
    assert_same(group[["lower", "upper"]], exact)


def test_a_perfect_order_of_few_events_is_not_certain():
    data = pd.DataFrame({"time": [1, 2, 3, 4, 5] + [60] * 95, "event": np.arange(100) < 5})
    row = rs.evaluate(np.linspace(0.1, 0.9, 100)[:, None], data, [50]).table.loc["harrell"]
    assert row["estimate"] == 1
    assert row["lower"] == pytest.approx(0.05 ** (1 / 5), abs=0.03)


def test_ample_units_keep_normal_limits():
    table = rs.evaluate(rs.coxph(FORMULA, patients()), patients(500, 1)).table
    assert_same(table["upper"], table["estimate"] + stats.norm.ppf(0.975) * table["se"])


def test_one_cluster_gives_no_error():
    data = patients().assign(site=1)
    table = rs.evaluate(rs.coxph(FORMULA, data), data, cluster="site").table
    assert table[["se", "lower", "upper"]].isna().all(axis=None)


def test_tables_are_copies():
    data = patients()
    scores = rs.evaluate(rs.coxph(FORMULA, data), data, [0.5, 1])
    comparison = rs.cross_validate(dict.fromkeys("ab", (rs.coxph, FORMULA)), data)
    for read in (
        *(lambda: scores.table, lambda: scores.by_time, lambda: comparison.table),
        *(lambda: comparison.differences, lambda: comparison.folds),
        lambda: comparison.predictions["a"],
    ):
        table = read()
        table.iloc[0, 0] = -1
        assert read().iloc[0, 0] != -1
