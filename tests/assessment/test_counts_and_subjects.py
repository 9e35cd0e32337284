"""Counted rows against the same rows written out, and subjects against their rows."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import riskset as rs
from riskset.inference.folds import copies_of
from tests.fitters import FORMULA, assert_same, patients

DATA = patients(70).assign(w=np.random.default_rng(0).integers(1, 6, 70))
EXPANDED = DATA.loc[DATA.index.repeat(DATA["w"])].reset_index(drop=True)
COUNTS = {"weights": "w", "weight_type": "counts"}
COX = partial(rs.coxph, ties="breslow")


@pytest.mark.parametrize("censoring", [None, "~ age"])
def test_evaluate(censoring):
    fit = COX(FORMULA, patients(seed=1))
    counted = rs.evaluate(fit, DATA, censoring=censoring, **COUNTS)
    expanded = rs.evaluate(fit, EXPANDED, censoring=censoring)
    assert_same(counted.table.values, expanded.table)
    assert_same(counted.by_time.values[5:], expanded.by_time[5:], 1e-7)
    assert_same(counted.calibration().values, expanded.calibration())


def test_concordance():
    counted, expanded = COX(FORMULA, DATA, **COUNTS), COX(FORMULA, EXPANDED)
    assert counted.concordance.estimate == pytest.approx(expanded.concordance.estimate)


@pytest.mark.parametrize("options", [{}, {"folds": 20}, {"repeats": 3}])
def test_cross_validate(options):
    models = {"age": (COX, "Surv(time, status) ~ age"), "both": (COX, FORMULA)}
    counted = rs.cross_validate(models, DATA, **options, **COUNTS)
    expanded = rs.cross_validate(models, EXPANDED, **options)
    assert_same(counted.table.values, expanded.table, 1e-6)
    assert_same(counted.differences.values, expanded.differences, 1e-6)
    by_row = expanded.predictions["both"].groupby(DATA.index.repeat(DATA["w"])).mean()
    assert_same(counted.predictions["both"].values, by_row, 1e-6)


@pytest.mark.parametrize(
    "fitter",
    [partial(rs.coxnet, rule="1se"), partial(rs.adaptive_coxnet, tune="cv", n_resamples=5)],
)
def test_tuning(fitter):
    counted = fitter(FORMULA, DATA, ties="breslow", **COUNTS)
    expanded = fitter(FORMULA, EXPANDED, ties="breslow")
    if hasattr(counted, "cv"):
        assert_same(counted.cv.values, expanded.cv, 1e-3)
        assert counted.lambda_1se == pytest.approx(expanded.lambda_1se)
    else:
        assert_same([counted.lambda1, counted.lambda2], [expanded.lambda1, expanded.lambda2], 1e-4)


@pytest.mark.parametrize("fitter", [COX, partial(rs.coxnet, ties="breslow", n_lambdas=10, folds=3)])
def test_validate(fitter):
    validate = partial(rs.validate, n_resamples=10)
    counted, expanded = fitter(FORMULA, DATA, **COUNTS), fitter(FORMULA, EXPANDED)
    assert_same(validate(counted).values, validate(expanded), 1e-5)


def test_counts_and_a_subset_that_are_bound_to_the_fitter():
    def table(data, **bound):
        return rs.cross_validate({"cox": (partial(COX, **bound), FORMULA)}, data).table.values

    counted = table(DATA.assign(id=DATA.index), id="id", subset="age > 45", **COUNTS)
    assert_same(counted, table(EXPANDED.query("age > 45")), 1e-6)


def test_huge_counts_come_in_batches():
    counts = np.array([1, 7, 1e12 + 1])
    rows, sizes = copies_of(counts, 100)
    assert len(rows) <= 103
    assert np.array_equal(np.bincount(rows, sizes), counts)


def test_whole_numbers_are_ambiguous():
    with pytest.raises(rs.RisksetError, match="weight_type"):
        rs.evaluate(COX(FORMULA, DATA), DATA, weights="w")
    with pytest.raises(rs.RisksetError, match="weight_type"):
        rs.cross_validate({"cox": (COX, FORMULA)}, DATA, weights="w")


def test_sampling_weights_have_no_scale():
    def table(scale):
        options = {"weights": scale * DATA["w"], "weight_type": "sampling"}
        return rs.cross_validate({"cox": (COX, FORMULA)}, DATA, **options).table.values

    assert_same(table(1), table(1000), 1e-6)


@pytest.mark.parametrize("argument", ["id", "cluster"])
@pytest.mark.parametrize("as_array", [False, True])
@pytest.mark.parametrize("is_bound", [False, True])
def test_folds_keep_a_subjects_rows_together(argument, as_array, is_bound):
    heart = rs.datasets.load("heart")
    given = {argument: heart["id"].to_numpy() if as_array else "id"}
    bound, passed = (given, {}) if is_bound else ({}, given)
    models = {"cox": (partial(rs.coxph, **bound), "Surv(start, stop, event) ~ age")}
    folds = rs.cross_validate(models, heart, **passed).folds[0]
    assert (folds.groupby(heart["id"]).nunique() == 1).all()


def test_episodes_of_a_subject_have_the_subjects_error():
    data = patients().assign(id=np.arange(120))
    early = data.assign(start=0.0, time=data["time"] / 2, status=0)
    late = data.assign(start=data["time"] / 2)
    episodes = pd.concat([early, late], ignore_index=True)
    fit, whole = COX("Surv(start, time, status) ~ age + arm", episodes, id="id"), COX(FORMULA, data)
    assert_same(rs.evaluate(fit, episodes).table.loc["harrell", "se"], whole.concordance.se)
