"""New rows, for prediction and evaluation, through every regression."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest

import riskset as rs
from riskset.formula import RowOptions, model_frame
from riskset.formula.scope import RULES
from tests.fitters import FORMULA, TIMES, assert_same, each_regression, numbers, patients


@cache
def fitted(fitter, formula=FORMULA):
    return fitter(formula, patients().assign(status=lambda d: d["status"] + 1))


@each_regression
def test_rows_keep_their_order_labels_and_values(fitter):
    fit = fitted(fitter, "Surv(time, status) ~ ns(age, 2) + arm:scale(age) + I(age > median(age))")
    new = patients(6, 1).set_axis(["f", "a", "a", "z", "b", "c"])
    whole = fit.predict(new, times=TIMES)
    assert list(whole.index) == list(new.index)
    for place in range(6):
        assert_same(numbers(fit, new.iloc[[place]]), whole.iloc[[place]])
    assert_same(numbers(fit, new.iloc[3]), whole.iloc[[3]])
    assert_same(numbers(fit, pl.from_pandas(new)), whole)
    gaps = new.assign(age=new["age"].mask(new.index == "f"), arm=new["arm"].mask(new.index == "c"))
    for kind in ("survival", "risk", "cumhaz", "hazard", "rmst", "lp", "median"):
        found, expected = (fit.predict(rows, kind, TIMES, extend=True) for rows in (gaps, new))
        assert found.iloc[[0, 5]].isna().all(axis=None)
        assert_same(found.iloc[1:5].values, expected.iloc[1:5])
        assert len(fit.predict(new[:0], kind, TIMES)) == 0
        assert fit.predict(gaps[:1], kind, TIMES).isna().all(axis=None)


@each_regression
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.assign(arm="d"), "arm is 'd'.*not seen"),
        (lambda d: d.assign(arm="A"), "arm is 'A'"),
        (lambda d: d.assign(arm=1), "arm is '1'"),
        (lambda d: d.drop(columns="arm"), "no column 'arm'"),
        (lambda d: d.assign(age="old"), "age held numbers"),
        (lambda d: d.assign(age=True), "age held numbers"),
        (lambda d: d.assign(age=pd.Timestamp(0)), "age held numbers"),
        (lambda d: d.assign(age=np.inf), "age is infinite"),
    ],
)
def test_refusals(fitter, change, message):
    fit, new = fitted(fitter), change(patients(20, 1).assign(status=2))
    for call in (fit.predict, lambda rows: rs.evaluate(fit, rows)):
        with pytest.raises(rs.RisksetError, match=message):
            call(new)


@each_regression
def test_the_event_coding_is_the_fits(fitter):
    fit, new = fitted(fitter), patients(20, 1)
    assert "with 0 events" in str(rs.evaluate(fit, new.assign(status=1)))
    with pytest.raises(rs.RisksetError, match="read 2 as an event"):
        rs.evaluate(fit, new.assign(status=0))


@pytest.mark.parametrize(
    "term",
    ["strata(arm)", 'I(arm == "b")', 'factor(arm, levels = c("a", "b", "c"))', 'relevel(arm, "b")'],
)
def test_an_unseen_level_is_never_the_reference(term):
    fit = rs.coxph(f"Surv(time, status) ~ age + {term}", patients())
    assert_same(numbers(fit, {"age": 50, "arm": "c "}), numbers(fit, {"age": 50, "arm": "c"}))
    with pytest.raises(rs.RisksetError, match="d'"):
        fit.predict({"age": 50, "arm": "d"})


def test_numbers_name_the_levels_of_a_factor():
    heart = rs.datasets.load("heart")
    fit = rs.coxph("Surv(start, stop, event) ~ transplant + factor(surgery)", heart)
    found = fit.predict({"transplant": [1.0], "surgery": [1.0]}, "lp")
    assert found[0] == pytest.approx(fit.coef.sum())


def test_a_design_saved_by_the_first_release_keeps_its_rules():
    """It rounded 0.15 up, kept two encodings of é apart, and read dates in UTC."""
    day = pd.Timestamp("2020-01-01", tz="Europe/Berlin")
    data = pd.DataFrame({"t": [1, 2], "x": [0.15, 1], "g": ["a", "b"], "dose": [1, 2], "day": day})
    formula = 'Surv(t) ~ round(x, 1) + g + factor(dose) + I(day - as.Date("2020-01-01"))'
    learned = {"levels of g": ("e\u0301", "\u00e9"), "levels of factor(dose)": ("100000", "200000")}
    design = model_frame(formula, data, RowOptions()).design
    assert RULES in design.learned
    design = replace(design, learned=learned, centre=np.zeros(4))
    new = design.covariates(data.assign(g=["e\u0301", "\u00e9"], dose=[1e5, 2e5]))
    np.testing.assert_allclose(new.covariates.x, [[0.2, 0, 0, -1 / 24], [1, 1, 1, -1 / 24]])
