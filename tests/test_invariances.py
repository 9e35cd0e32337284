"""Changes to the data that must not change the answer, in any model."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import riskset as rs
from riskset.formula.text import in_order
from tests.fitters import (
    FITTERS,
    FORMULA,
    REGRESSIONS,
    TIMES,
    assert_same,
    each_fitter,
    each_regression,
    numbers,
    patients,
)

few = settings(max_examples=4)
seeds = st.integers(0, 1000)


@each_fitter
@few
@given(seeds)
def test_shuffling_rows(fitter, seed):
    data = patients(seed=seed)
    assert_same(
        *(numbers(fitter(FORMULA, d)) for d in (data, data.sample(frac=1, random_state=seed)))
    )


@each_fitter
@few
@given(
    seeds,
    st.lists(
        st.text("xyz<&é 1", min_size=1).map("L{}.".format),
        min_size=3,
        max_size=3,
        unique_by=lambda text: "".join(text.split()),
    ),
)
def test_renaming_levels(fitter, seed, names):
    def renamed(data):
        return data.assign(arm=data["arm"].map(dict(zip("abc", in_order(names), strict=True))))

    data = patients(seed=seed)
    found = numbers(fitter(FORMULA, renamed(data)), renamed(patients(5, 1)))
    assert_same(found, numbers(fitter(FORMULA, data)))


@each_regression
@settings(max_examples=6)
@given(seeds, st.sampled_from([(2e4, 1), (1e9, 1), (0, 1e8), (0, 1e-8)]))
def test_shifting_or_scaling_a_covariate(fitter, seed, change):
    def moved(data):
        return data.assign(age=change[0] + change[1] * data["age"])

    fit, other = fitter(FORMULA, patients(seed=seed)), fitter(FORMULA, moved(patients(seed=seed)))
    assert_same(numbers(other, moved(patients(5, 1))), numbers(fit), 1e-5)
    if fitter.func not in (rs.deepeh, rs.coxnet):
        assert_same(other.summary().table["z"], fit.summary().table["z"], 1e-4)


@pytest.mark.parametrize("name", [*FITTERS, "eh", "ah"])
@few
@given(seeds, st.sampled_from([1e-9, 365.25, 1e9]))
def test_changing_the_unit_of_time(name, seed, unit):
    fitter = FITTERS.get(name, lambda *arguments: rs.ehreg(*arguments, model=name))
    data = patients(seed=seed)
    found = numbers(
        fitter(FORMULA, data.assign(time=data["time"] * unit)), times=np.multiply(TIMES, unit)
    )
    assert_same(found, numbers(fitter(FORMULA, data)), 1e-5)


@pytest.mark.parametrize(
    "fitter",
    [
        rs.coxph,
        lambda *a: rs.coxph(*a, ties="breslow"),
        FITTERS["survfit"],
        FITTERS["survdiff"],
    ],
)
@few
@given(seeds, st.lists(st.floats(0.05, 3), min_size=1, max_size=4))
def test_splitting_follow_up(fitter, seed, cuts):
    data = patients(seed=seed).round({"time": 1}).query("time > 0")
    episodes = rs.split("Surv(time, status) ~ .", data, cut=cuts)
    whole, split = fitter(FORMULA, data), fitter(FORMULA.replace("time", "tstart, time"), episodes)
    assert_same(*(fit.chisq if hasattr(fit, "chisq") else numbers(fit) for fit in (whole, split)))


@pytest.mark.parametrize(
    ("fitter", "options"),
    [
        (rs.coxph, {"ties": "breslow"}),
        (rs.coxnet, {"ties": "breslow", "lambdas": [0.02], "folds": None}),
        (rs.adaptive_coxnet, {"ties": "breslow", "inference": "asymptotic"}),
        (rs.adaptive_coxnet, {"ties": "breslow", "inference": "debiased"}),
        (rs.ehreg, {"model": "aft"}),
        (FITTERS["survfit"], {}),
        (FITTERS["survdiff"], {}),
    ],
)
@few
@given(seeds)
def test_whole_weights_are_repeated_rows(fitter, options, seed):
    data, counts = patients(seed=seed), np.random.default_rng(seed).integers(0, 4, 120)
    weighted = fitter(FORMULA, data, weights=counts, weight_type="counts", **options)
    repeated = fitter(FORMULA, data.loc[data.index.repeat(counts)], **options)
    assert_same(numbers(weighted), numbers(repeated), 1e-5)
    if fitter in (rs.coxph, rs.adaptive_coxnet, rs.ehreg):
        assert_same(weighted.confint().values, repeated.confint(), 1e-5)


@pytest.mark.parametrize("name", REGRESSIONS)
@settings(max_examples=2)
@given(seeds)
def test_the_number_of_jobs(name, seed):
    results = []
    for n_jobs in (1, 2):
        options = {} if name in ("coxnet", "ehreg", "deepeh") else {"n_resamples": 600}
        fit = REGRESSIONS[name](FORMULA, patients(seed=seed), n_jobs=n_jobs, seed=seed, **options)
        question = {"newdata": patients(2), "times": TIMES, "method": "bootstrap", "band": True}
        results.append(fit.cv if name == "coxnet" else fit.confint("survival", **question))
    assert results[0].equals(results[1])
