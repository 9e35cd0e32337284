"""Curves given survival to a time, and curves at and past the ends of follow-up."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest

import riskset as rs
from tests.fitters import FORMULA, assert_same, each_regression, patients

NEW = patients(3, 1)


@each_regression
def test_curves_are_ratios_of_the_whole_curves(fitter):
    fit, starts = fitter(FORMULA, patients()), np.array([0.2, 0.4, 0.3])
    grid = np.linspace(0, 1, 4001)
    whole = fit.predict(NEW, times=grid).to_numpy()
    before = np.diag(fit.predict(NEW, times=starts))[:, None]
    expected = np.minimum(whole / before, 1)
    assert_same(fit.predict(NEW, times=grid, start=starts).to_numpy(), expected)
    area = fit.predict(NEW, "rmst", times=1, start=starts)[1].to_numpy()
    assert_same(area, np.trapezoid(expected, grid), 1e-3)
    median = fit.predict(NEW, "median", start=starts)
    later = fit.predict(NEW, times=median.fillna(0) * (1 + 1e-6), start=starts)
    assert (np.diag(later)[median.notna()] <= 0.5 + 1e-6).all()
    assert not (median < fit.predict(NEW, "median")).any()


@pytest.mark.parametrize("options", [{}, {"cluster": np.arange(120) % 40}])
@pytest.mark.parametrize("what", ["survival", "rmst", "quantile"])
def test_a_null_model_starts_afresh_among_the_survivors(options, what):
    data, question = patients(), {"probs": 0.4} if what == "quantile" else {"times": [1, 1.5]}
    formula, options = "Surv(time, status) ~ 1", options | {"small_sample": False}
    fit = rs.coxph(formula, data, **options)
    later = "Surv(0 * time + 0.5, time, status) ~ 1"
    survivors = rs.survfit(later, data, subset="time > 0.5", stype=2, **options)
    expected = survivors.confint(what, **question).iloc[:, 2:]
    assert_same(
        fit.confint(what, newdata=NEW[:1], start=0.5, **question).iloc[:, 2:].values, expected
    )
    curves = rs.survfit(formula, data, stype=2, **options)
    assert_same(curves.confint(what, start=0.5, **question).iloc[:, 2:].values, expected)


def test_the_robust_error_is_the_infinitesimal_jackknife():
    data, unit = patients(60), np.arange(60) % 15

    def answer(cluster, step):
        weights = 1.5 + step * 1.5 * (unit == cluster)
        fit = rs.coxph(FORMULA, data, weights=weights, cluster=unit, small_sample=False)
        return fit.confint("survival", newdata=NEW, times=1, start=[0.2, 0.5, 0.2])

    slopes = [
        (answer(k, 1e-4)["estimate"] - answer(k, -1e-4)["estimate"]) / 2e-4 for k in range(15)
    ]
    assert_same(answer(0, 0)["se"], np.linalg.norm(slopes, axis=0), 1e-4)


@pytest.mark.parametrize("method", ["bootstrap", "perturbation"])
def test_resampling_agrees_with_the_delta_method(method):
    fit, question = rs.coxph(FORMULA, patients(600)), {"newdata": NEW, "times": 1, "start": 0.6}
    for what in ("survival", "rmst"):
        ratio = (
            fit.confint(what, method=method, **question)["se"] / fit.confint(what, **question)["se"]
        )
        np.testing.assert_allclose(ratio, 1, atol=0.15)


def test_the_new_rows_own_start_is_the_default():
    data = rs.datasets.load("rotterdam").assign(exit=lambda d: d["age"] + d["dtime"] / 365.25)
    fit = rs.coxph("Surv(age, exit, death) ~ nodes", data)
    women = pd.DataFrame({"nodes": 2, "age": [80, 85, np.nan]})
    whole = fit.predict({"nodes": 2}, times=[80, 85]).iloc[0]
    assert_same(fit.predict(women, times=85)[85].to_numpy(), [whole[85] / whole[80], 1, np.nan])
    assert (fit.predict(women[:2], "median") > women["age"][:2]).all()
    assert fit.predict(women, "lp").notna().all()
    table = fit.confint("survival", newdata=women, times=85)
    assert table["note"].tolist() == ["", "", "a value is missing in newdata"]
    averages = fit.contrast("nodes", values=[2, 5], newdata=women[:1], times=85)
    assert averages["estimate"][0] == pytest.approx(whole[85] / whole[80])
    assert fit.plot_survival(women[:1]).lines[0].get_xdata()[0] == 80
    with pytest.raises(rs.RisksetError, match="one for each of the 3"):
        fit.predict(women, start=[1, 2])


def test_a_curve_that_has_reached_0_stays_there():
    fit = rs.survfit("Surv(time, status) ~ 1", {"time": [1, 2, 3, 4], "status": [1, 0, 1, 1]})
    assert fit.predict(10).iloc[0, 0] == fit.summary(10).table["estimate"].item() == 0
    mean = fit.confint("rmst", times=10).iloc[0]
    assert [mean["estimate"], mean["se"]] == pytest.approx([2.875, 0.603], abs=5e-4)


def test_a_missing_answer_says_why():
    fit = rs.survfit("Surv(time, status) ~ 1", {"time": [1, 2, 3, 4], "status": [1, 0, 0, 0]})
    assert fit.confint(times=[2, 10])["note"].tolist() == ["", "after the end of follow-up"]
    assert fit.confint("quantile")["note"].item() == "not reached during follow-up"
    assert "after the end" in str(fit.summary([10]))


def test_those_who_enter_at_the_origin_are_at_risk_there():
    fit = rs.survfit("Surv(start, stop, event) ~ 1", rs.datasets.load("heart"))
    assert fit.summary([-1, 0]).table["n_risk"].tolist() == [0, 103]


def test_a_subject_passes_through_several_states():
    rows = {"id": [1, 1, 2, 3, 4], "start": [0, 1, 0, 0, 0], "stop": [1, 3, 2, 4, 5]}
    rows["state"] = ["relapse", "death", "death", "censored", "censored"]
    formula = "Surv(start, stop, factor(state)) ~ 1"
    fit = rs.survfit(formula, rows, id="id")
    for table in (
        fit.confint(times=3),
        fit.summary(3).table,
        fit.summary().table.query("time == 3"),
    ):
        assert table.set_index("cause")["estimate"].to_dict() == {"death": 0.5, "relapse": 0.25}
    assert fit.confint("survival", times=3)["estimate"].item() == pytest.approx(0.5)
    assert "median event-free" in str(fit)
    with pytest.raises(rs.RisksetError, match="id="):
        rs.survfit(formula, rows)


def test_a_baseline_far_from_the_data_is_not_clipped():
    data = {"time": range(1, 7), "status": [1, 1, 1, 0, 1, 1]}
    fit = rs.coxph(
        "Surv(time, status) ~ year", data | {"year": [2016, 2008, 2014, 1998, 2010, 2002]}
    )
    assert fit.basehaz(centered=False)["hazard"][0] == pytest.approx(1.02e-244, rel=1e-2, abs=0)


def test_a_censored_outlier_that_is_never_at_risk_changes_no_curve():
    data = patients()
    outlier = data[:1].assign(age=-3e6, time=1e-9, status=0)
    both = (rs.coxph(FORMULA, table) for table in (data, pd.concat([data, outlier])))
    assert_same(*(fit.predict(NEW, times=1).to_numpy() for fit in both), 1e-5)


def _late_entrants():
    data = patients()
    return data.assign(entry=50 + np.linspace(0, 0.01, len(data)), time=data["time"] + 50.02)


def _both(data, outcome="Surv(time, status)"):
    cox, curves = rs.coxph(f"{outcome} ~ 1", data), rs.survfit(f"{outcome} ~ 1", data)
    return [partial(cox.confint, newdata=NEW[:1]), curves.confint]


def test_limits_given_survival_do_not_depend_on_the_origin_of_time():
    data = patients()
    start, end = data["time"].quantile([0.7, 0.8]) + 1e-6
    later = data[data["time"] > start].assign(time=lambda rows: rows["time"] - start)
    for given, fresh in zip(_both(data), _both(later), strict=True):
        questions = [("rmst", {"times": end}, {"times": end - start})]
        for what, first, second in [*questions, ("quantile", *[{"probs": 0.02}] * 2)]:
            columns = ["estimate", "lower", "upper"]
            found = given(what, start=start, **first)[columns] - start
            np.testing.assert_allclose(found, fresh(what, **second)[columns], atol=1e-3)


def test_a_band_given_survival_counts_the_later_events_alone():
    data, grid = patients(600), np.linspace(0.52, 1, 20)
    fits = [
        rs.coxph("Surv(time, status) ~ 1", rows, small_sample=False, n_resamples=20_000)
        for rows in (data, data[data["time"] > 0.5])
    ]
    given, fresh = (
        fit.confint("survival", newdata=NEW[:1], times=grid, start=start, band=True)
        for fit, start in zip(fits, (0.5, None), strict=True)
    )
    np.testing.assert_allclose(1 - given["upper"], 1 - fresh["upper"], rtol=0.05)


def test_a_band_is_one_until_its_start():
    for confint in _both(patients()):
        band = confint("survival", times=[0.1, 0.3, 0.6], start=0.3, band=True)
        assert band["lower"].tolist()[:2] == [1, 1]


def test_a_start_long_before_the_first_entry_is_refused():
    for confint in _both(_late_entrants(), "Surv(entry, time, status)"):
        with pytest.raises(rs.RisksetError, match="follow-up begins at 50"):
            confint("survival", times=51, start=40)
        assert confint("survival", times=50.5, start=49.999)["estimate"].iloc[0] < 1


def test_a_curve_that_has_ended_says_nothing_of_later_survivors():
    data = {"entry": [0, 0, 4, 4], "time": [1, 2, 5, 6], "status": [1, 1, 1, 0]}
    assert np.isnan(rs.survfit("Surv(time, time < 9) ~ 1", data).predict(8, start=7).iloc[0, 0])
    with pytest.warns(rs.RisksetWarning, match="falls to 0"):
        fit = rs.survfit("Surv(entry, time, status) ~ 1", data)
    np.testing.assert_allclose(fit.predict([5.5, 7], start=4).iloc[0], [0.5, np.nan])


def test_limits_allow_for_the_time_when_one_subject_was_at_risk():
    """One subject alone is at risk for the first half, which says little of its hazard."""
    time = np.append(3, 1 + np.arange(1, 201) / 100)
    data = {"entry": np.append(0, np.ones(200)), "time": time, "status": np.arange(201) > 0}
    for confint in _both(data, "Surv(entry, time, status)"):
        line = confint("survival", times=2).iloc[0]
        # The later hazard, 0.7, would have spared that subject half the time.
        assert line["lower"] < 0.5 * np.exp(-0.7) < line["estimate"] < line["upper"]


def test_a_level_without_events_has_no_test_and_possible_limits():
    data = patients().assign(rare=0)
    data.loc[0, ["rare", "time", "status"]] = [1, 2.0, 0]
    with pytest.warns(rs.RisksetWarning):
        fit = rs.coxph("Surv(time, status) ~ rare", data)
    line = fit.contrast("rare", times=0.5).iloc[1]
    assert np.isnan(line["p"])
    assert line[["lower", "upper", "difference_lower", "difference_upper"]].tolist() == [
        0,
        1,
        -1,
        1,
    ]
    assert line["note"] == "not determined by the data"


def test_a_start_after_a_group_has_left_gives_no_numerical_warning():
    fit = rs.survfit("Surv(time, status) ~ sex", rs.datasets.load("lung"))
    with warnings.catch_warnings(action="error"):
        table = fit.confint(times=1010, start=[100, 1000])
    assert table["estimate"].isna().tolist() == [False, True]


def test_a_restricted_mean_is_as_precise_after_its_curve_has_ended():
    """Every adenocarcinoma patient had died by day 186, and R gives 65.6 days with se 9.93."""
    fit = rs.survfit("Surv(time, status) ~ celltype", rs.datasets.load("veteran"))
    table = fit.confint("rmst", times=[365, 999]).query("group == 'celltype=adeno'")
    assert table["lower"].between(65.6 - 3 * 9.93, 65.6 - 1.7 * 9.93).all()
    assert table["upper"].between(65.6 + 1.96 * 9.93, 65.6 + 5 * 9.93).all()
    assert fit.contrast("rmst", times=365).set_index("level")["p"]["celltype=adeno"] < 0.002


def test_a_series_of_starts_is_matched_by_label():
    fit, new = rs.coxph(FORMULA, patients()), NEW.set_axis(["a", "b", "c"])
    by_label = fit.predict(new, times=1, start=pd.Series({"c": 0.6, "a": 0.0, "b": 0.3}))
    assert by_label.equals(fit.predict(new, times=1, start=[0, 0.3, 0.6]))


def test_a_cohort_must_have_entered_and_follows_a_contrast_in_its_start():
    data = patients().assign(entry=lambda rows: rows["time"] * np.tile([0, 0.5], len(rows) // 2))
    fit = rs.coxph("Surv(entry, time, status) ~ arm + entry", data)
    with pytest.raises(rs.RisksetError, match="would start at or after time"):
        fit.contrast("arm", times=0.3, newdata=data)
    table = fit.contrast("entry", values=[0, 0.4], times=1, newdata=data[:1])
    own = fit.predict(data.iloc[[0, 0]].assign(entry=[0, 0.4]), times=1)
    np.testing.assert_allclose(table["estimate"], own[1])


def test_a_plotted_curve_stops_with_its_follow_up():
    pytest.importorskip("matplotlib")
    data = {"t": [1, 2, 4, 1, 50, 100], "e": [1, 1, 0, 1, 1, 0], "g": list("aaabbb")}
    lines = rs.survfit("Surv(t, e) ~ g", data).plot().lines
    assert [line.get_xdata()[-1] for line in lines[:2]] == [4, 100]


def test_unusable_numbers_are_named():
    fit = rs.coxph("Surv(time, status) ~ age", patients())
    with pytest.raises(rs.RisksetError, match="infinite"):
        fit.predict({"age": [60, np.inf]}, times=1)
    with pytest.raises(rs.RisksetError, match="multiplier"):
        rs.coxph(FORMULA, patients()).lincom([{"age": 1}, {"age": np.nan, "armb": 1}])


def test_a_huge_cumulative_hazard_is_the_baseline_times_the_risk():
    fit = rs.coxph("Surv(time, status) ~ age", rs.datasets.load("lung"))
    table = fit.confint("cumhaz", newdata={"age": [60, 600]}, times=300)
    expected = table["estimate"][0] * np.exp(540 * fit.coef["age"])
    np.testing.assert_allclose(table["estimate"][1], expected)
    assert table["lower"][1] < expected < table["upper"][1]
