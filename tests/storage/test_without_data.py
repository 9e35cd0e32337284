"""`save(data=False)`: no patient can be read back, and predictions stay close."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

import riskset as rs
from tests.fitters import FORMULA, each_fitter, each_regression, numbers, patients
from tests.storage.closeness import errors


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit"


def bare(fit, path):
    fit.save(path, data=False)
    return rs.load(path)


def contents(path):
    """The saved state with its arrays in place, and every number in the file."""
    found = []
    with zipfile.ZipFile(path) as file:

        def with_array(node):
            if "$array" in node:
                node = np.load(io.BytesIO(file.read(f"{node['$array']}.npy")))
                found.extend(node.ravel().tolist())
            return node

        def number(text):
            found.append(float(text))
            return found[-1]

        state = json.loads(file.read("fit.json"), object_hook=with_array, parse_float=number)
    return state["fit"], np.array(found, float)


def matches(found, secrets):
    return np.isclose(found[:, None], np.ravel(secrets), rtol=1e-9, atol=0).any(axis=0).sum()


def cohort(n=137):
    rng, data = np.random.default_rng(3), patients(n).rename(index="patient-{}".format)
    return data.assign(
        age=data["age"] + rng.uniform(size=n),
        w=rng.uniform(1, 3, n),
        entry=data["time"] * rng.uniform(0, 0.5, n),
        centre=rng.integers(0, 30, n),
        marker=rng.lognormal(size=n),
    )


def test_the_steps_no_longer_give_back_ages(path):
    """Breslow's jump is 1 / Σ risk, so two jumps in a row give the risk of the one who left."""
    data = cohort()
    fit = rs.coxph("Surv(time, status) ~ age", data, ties="breslow")

    def recovered(jumps):
        risks = -np.diff(1 / jumps)
        ages = data["age"].mean() + np.log(risks[risks > 0]) / fit.coef["age"]
        return matches(ages, data["age"])

    def steps(fit):
        cumhaz = fit.predict({"age": data["age"].mean()}, "cumhaz").to_numpy()[0]
        return np.diff(cumhaz, prepend=0)

    assert recovered(steps(fit)) > 80
    assert recovered(steps(bare(fit, path))) == 0
    runs = contents(path)[0]["baseline"]["runs"]
    assert recovered(runs["hazard"]) == 0
    assert runs["n_event"].min() >= 5
    assert runs["n_event"].sum() == data["status"].sum()


def assert_private(fit, data, path):
    fit.save(path, data=False)
    assert b"patient-" not in path.read_bytes()
    secrets = data[["time", "age", "w", "entry", "marker"]]
    centred = secrets - np.average(secrets, axis=0, weights=data["w"])
    assert matches(contents(path)[1], [secrets, centred, secrets - secrets.mean()]) == 0


@each_fitter
def test_no_time_weight_or_covariate_is_in_the_file(fitter, path):
    data = cohort()
    data.loc["patient-0", "arm"] = None
    formula = FORMULA if fitter.args else FORMULA + " + marker"
    assert_private(fitter(formula, data, weights="w"), data[1:], path)


@pytest.mark.parametrize(
    ("fitter", "formula", "options"),
    [
        (rs.coxph, "Surv(entry, time, status) ~ age + strata(arm) + cluster(centre)", {}),
        (rs.coxnet, "Surv(entry, time, status) ~ age + marker + strata(arm)", {"folds": 3}),
        (rs.coxnet, FORMULA, {"folds": None}),
        (rs.adaptive_coxnet, FORMULA, {"inference": "debiased"}),
        (rs.ehreg, "Surv(time, status) ~ age + strata(arm)", {}),
        (rs.survfit, "Surv(entry, time, status) ~ arm", {"stype": 2}),
        (rs.survfit, "Surv(time, factor(status * (1 + (age > 60)))) ~ arm", {}),
    ],
)
def test_nor_with_strata_episodes_clusters_or_causes(fitter, formula, options, path):
    assert_private(fitter(formula, cohort(), weights="w", **options), cohort(), path)


@each_regression
def test_predictions_stay_within_a_few_steps_and_do_not_lag(fitter, path):
    data = patients(600)
    gaps = errors(fitter(FORMULA, data), path, np.linspace(0, 3, 300), data[:100])
    # A step curve that waited for each run's end would be high by 2 / 500 on average.
    assert abs(gaps.mean()) < 0.001
    assert np.abs(gaps).mean() < 0.002
    assert len(gaps) > 0.9 * 300 * 100


@each_fitter
def test_it_says_so_and_can_be_saved_again(fitter, path):
    fit = fitter(FORMULA, patients(200))
    first = bare(fit, path)
    np.testing.assert_array_equal(numbers(bare(first, path)), numbers(first))
    if hasattr(fit, "summary"):
        assert "pooled" in str(first.summary())
    if hasattr(fit, "design"):
        assert first.summary().table.equals(fit.summary().table)


def test_times_that_many_share_keep_their_steps(path):
    data = patients(2000).assign(time=lambda d: np.ceil(d["time"]))
    data.loc[0, ["time", "status"]] = 1.234, 1
    gaps = errors(rs.survfit("Surv(time, status) ~ 1", data), path, [0.99, 1, 1.99, 2, 3])
    assert np.abs(gaps).max() < 0.002
    assert matches(contents(path)[1], [1.234]) == 0


def test_a_patient_with_many_events_counts_once(path):
    who, stop = np.repeat(np.arange(10), 6), np.arange(60) + 1.0
    data = pd.DataFrame({"who": who, "start": stop - 1, "stop": stop, "status": 1})
    fit = rs.survfit("Surv(start, stop, status) ~ 1", data, id="who", stype=2)
    assert len(bare(fit, path).summary().table) == 2
    assert len(contents(path)[0]["baseline"]["runs"]["hazard"]) == 2


def test_a_small_group_loses_its_curve_and_the_others_keep_theirs(path):
    lung = rs.datasets.load("lung")
    curves = bare(rs.survfit("Surv(time, status) ~ ph.ecog", lung), path)
    assert curves.predict([200])[200].isna().tolist() == [False, False, False, True]
    assert curves.table.loc["ph.ecog=3"].dropna().to_dict() == {"n": 1}
    assert curves.summary().table["n_event"].min() >= 5
    assert "No curve is kept for ph.ecog=3" in str(curves)
    test = bare(rs.survdiff("Surv(time, status) ~ ph.ecog", lung), path)
    assert test.table["expected"].isna().tolist() == [False, False, False, True]
    fit = bare(rs.coxph("Surv(time, status) ~ age + strata(ph.ecog)", lung), path)
    for kind in ("survival", "hazard", "rmst", "median"):
        found = fit.predict({"age": [60, 60], "ph.ecog": [1, 3]}, kind, times=100, extend=True)
        assert np.isnan(np.ravel(found)).tolist() == [False, True]


def test_curves_with_hardly_any_events_are_saved(path):
    data = patients().assign(status=np.arange(120) < 3, late=np.arange(120) >= 60)
    curves = bare(rs.survfit("Surv(time, status) ~ late", data), path)
    np.testing.assert_array_equal(curves.predict([0.5]), [[np.nan], [1]])
    assert curves.summary().table.empty
    assert str(curves.summary())


def test_a_rare_level_is_saved_without_its_carriers_values(path):
    lung = rs.datasets.load("lung").dropna(subset="ph.ecog")
    fit = rs.coxph("Surv(time, status) ~ age * factor(ph.ecog)", lung)
    assert bare(fit, path).summary().table.equals(fit.summary().table)
    age = lung.loc[lung["ph.ecog"] == 3, "age"]
    assert matches(contents(path)[1], age / len(lung)) == 0


@each_regression
def test_a_rare_covariate_moves_no_curve(fitter, path):
    data = patients(400).assign(dose=np.r_[7.3137, 3.1, np.zeros(398)])
    gaps = errors(fitter(FORMULA + " + dose", data), path, np.linspace(0, 2, 50), data[2:])
    assert abs(gaps.mean()) < 0.002
    assert matches(np.abs(contents(path)[1]), [10.4137 / 400]) == 0


@pytest.mark.parametrize(
    ("terms", "remedy"),
    [
        ("I(age / max(age))", "round number"),
        ("I(age > median(age))", "round number"),
        ("I(marker - min(log(marker)))", "round number"),
        ("age + strata(round(marker, 1), arm)", "Merge them"),
    ],
)
def test_what_cannot_be_hidden_is_refused(terms, remedy, path):
    with pytest.raises(rs.RisksetError, match=remedy):
        rs.coxph(f"Surv(time, status) ~ {terms}", cohort()).save(path, data=False)
    assert not path.exists()


def test_knots_and_values_that_many_share_are_kept(path):
    terms = "I(age > median(age)) + ns(wt.loss, knots = quantile(wt.loss, 0.4)) + cut(meal.cal, 2)"
    fit = rs.coxph(f"Surv(time, status) ~ {terms}", rs.datasets.load("lung"))
    assert bare(fit, path).coef.equals(fit.coef)


def test_subjects_who_pass_through_several_states(path):
    """Half fall ill and die later. Being event-free ends at the first event, at times 1 to 60."""
    who, first = np.arange(60), np.arange(60) + 1.0
    early = pd.DataFrame({"who": who, "a": 0.0, "b": first, "s": np.where(who % 2, "ill", "dead")})
    late = early[who % 2 == 1].assign(a=lambda d: d["b"], b=lambda d: d["b"] + 30.5, s="dead")
    alive = pd.DataFrame({"who": who[:20] + 60, "a": 0.0, "b": 100.0, "s": "censored"})
    data = pd.concat([early, late, alive])
    curves = bare(rs.survfit("Surv(a, b, factor(s)) ~ 1", data, id="who"), path)
    np.testing.assert_allclose(curves.predict([20, 40, 80]), [[0.75, 0.5, 0.25]], atol=0.015)
    table = curves.summary().table.groupby("cause", observed=True)
    assert table["estimate"].last().to_dict() == {"dead": 60 / 80, "ill": 30 / 80}
    assert table["n_event"].sum().to_dict() == {"dead": 60, "ill": 30}


def test_a_few_clusters_of_episodes_ask_for_id(path):
    data = cohort().assign(site=np.arange(137) % 4, who=np.arange(137))
    formula = "Surv(entry, time, status) ~ age + cluster(site)"
    with pytest.raises(rs.RisksetError, match=r"each cluster counts as one patient.*with id="):
        rs.coxph(formula, data).save(path, data=False)
    assert bare(rs.coxph(formula, data, id="who"), path).predict(data, times=1).notna().all().all()


def test_a_curve_that_has_reached_zero_stays_there(path):
    time, has_ended = np.arange(80.0) + 1, np.arange(80) % 2
    data = pd.DataFrame({"time": time, "status": time != 79, "has_ended": has_ended})
    curves = bare(rs.survfit("Surv(time, status) ~ has_ended", data), path)
    np.testing.assert_array_equal(curves.predict([1000]), [[np.nan], [0]])
    np.testing.assert_allclose(curves.predict([40.5, 72.5]), [[0.5, 0.1]] * 2, atol=0.025)
    assert curves.table["median"].between(38, 43).all()
