"""R survival's stored answers; make.R writes them, for the cases in the two .tsv files."""

import csv
import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import riskset as rs

HERE = Path(__file__).parent
R = json.loads((HERE / "survival.json").read_text())


def cases(name, answers):
    with (HERE / name).open() as file:
        rows = list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[1:]
    return [pytest.param(*row, r, id=" ".join(row)) for row, r in zip(rows, answers, strict=True)]


@cache
def table(name):
    if name == "episodes":
        return rs.split("Surv(time, status) ~ .", table("veteran"), cut=[90, 180], episode="period")
    if name == "small":
        return table("veteran")[["time", "status", "trt", "celltype", "karno"]]
    data = rs.datasets.load("colon" if name == "both" else name)
    subsets = {
        "colon": "etype == 2 and id <= 400",
        "both": "id <= 150",
        "rotterdam": "index % 6 == 0",
    }
    data = (data.query(subsets[name]) if name in subsets else data).reset_index(drop=True)
    row = np.arange(1, len(data) + 1)
    data = data.assign(count=1 + row % 3, fraction=0.5 + row % 7 / 4, unit=row % 40)
    return data.assign(**{"tumour size": data["wt.loss"]}) if name == "lung" else data


def some(values):
    values = np.asarray(values, float).reshape(len(values), -1)
    return values[:: -(-len(values) // 12)]


def check(name, found, expected):
    expected = np.array(expected, float)
    found, size = (
        np.asarray(found, float).reshape(expected.shape),
        np.nanmax(np.abs(expected), initial=0),
    )
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-8 * size + 1e-12, err_msg=name)


def weighted(column):
    return {"weights": column or None, "weight_type": "counts" if column == "count" else None}


@cache
def cox_fit(data, formula, weights, ties):
    return rs.coxph(formula, table(data), **weighted(weights), ties=ties, small_sample=False)


each_cox_case = pytest.mark.parametrize(
    ("data", "formula", "weights", "ties", "r"), cases("cox_cases.tsv", R["cox"])
)


@each_cox_case
def test_cox_estimates(data, formula, weights, ties, r):
    fit = cox_fit(data, formula, weights, ties)
    assert list(fit.coef.index) == r["names"]
    assert (fit.n, fit.n_events, fit.robust) == (r["n"], r["events"], r["robust"])
    check("coef", fit.coef, r["coef"])
    check("vcov", fit.vcov.fillna(0), r["vcov"])
    check("loglik", fit.loglik, r["loglik"])
    check("tests", [test.chisq for test in fit._global_tests("asymptotic").values()], r["tests"])
    check("concordance", [fit.concordance.estimate, fit.concordance.se], r["concordance"])
    check("lp", some(fit.predict(type="lp")), r["lp"])


@each_cox_case
def test_cox_diagnostics(data, formula, weights, ties, r):
    fit = cox_fit(data, formula, weights, ties)
    for kind, expected in r["residuals"].items():
        check(kind, some(fit.residuals(kind)), expected)
    for transform, expected in r["zph"].items():
        if expected:
            found = fit.zph(transform).table
            assert list(found.index) == expected["terms"]
            check(transform, found[["chisq", "df"]].T, [expected["chisq"], expected["df"]])
    if r["anova"]:
        check("anova", fit.anova()[["loglik", "chisq", "df"]], r["anova"])


@each_cox_case
def test_cox_curves(data, formula, weights, ties, r):
    fit = cox_fit(data, formula, weights, ties)
    if r["basehaz"]:
        both = fit.basehaz()[["hazard", "time"]].assign(at_0=fit.basehaz(False)["hazard"])
        check("basehaz", some(both), r["basehaz"])
    for label, expected in zip(fit.frame.index[[1, 8]], r["curves"], strict=True):
        if expected:
            row = table(data).loc[[label]]
            curve = fit.confint("survival", newdata=row, start=-1e9, times=r["times"]).iloc[:, 2:]
            median = fit.confint("quantile", newdata=row, start=-1e9)[
                ["estimate", "lower", "upper"]
            ]
            # R's robust curves keep the model-based variance of the baseline; ours do not.
            kept = 1 if r["robust"] else None
            check("survival", curve.iloc[:, :kept], np.array(expected["survival"])[:, :kept])
            kept = kept or len(expected["median"])
            check("median", median.iloc[:, :kept], expected["median"][:kept])


@pytest.mark.parametrize(("data", "formula", "weights", "r"), cases("curve_cases.tsv", R["curves"]))
def test_curves_by_group(data, formula, weights, r):
    fit = rs.survfit(formula, table(data), **weighted(weights), small_sample=False)
    life = fit.summary(r["times"]).table
    if "strata" not in formula:
        assert list(fit.groups) == (r["groups"] or ["all"])
    if "incidence" in r:
        return check("incidence", life[["estimate", "se", "lower", "upper"]], r["incidence"])
    known = life["estimate"].notna().to_numpy()
    found = life.drop(columns=["group", "time"])[known]
    check("table", found, np.array(r["table"], float)[known])
    quantiles = fit.confint("quantile", probs=[0.25, 0.5])
    check("quantiles", quantiles[["estimate", "lower", "upper"]], r["quantiles"])
    # R's standard error of a restricted mean is never robust.
    means = fit.confint("rmst", times=r["times"][2])[["estimate", "se"]].to_numpy()
    kept, known = 1 if weights == "fraction" or "cluster" in formula else 2, ~np.isnan(means[:, 0])
    check("rmst", means[known, :kept], np.array(r["rmst"])[known, :kept])
    for expected in filter(None, r["tests"] or []):
        test = rs.survdiff(formula, table(data), rho=expected["rho"], small_sample=False)
        check("test", [test.chisq, test.p], [expected["chisq"], expected["p"]])
        check("counts", test.table[["observed", "expected"]], expected["counts"])
    return None


def test_episodes():
    check(
        "split", table("episodes")[["tstart", "time", "status", "period", "karno"]], R["episodes"]
    )
