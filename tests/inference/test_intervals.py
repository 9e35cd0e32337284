"""Intervals for curves, against the jackknife, direct sums and a simulated truth."""

import numpy as np
import pandas as pd
import pytest

import riskset as rs
from riskset.inference.resampling import Multipliers
from riskset.support.arrays import Sample
from tests.fitters import FORMULA, assert_same, patients

NEW = patients(2, 1)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("what", ["survival", "rmst"])
def test_robust_curves_have_the_infinitesimal_jackknife_variance(ties, what):
    data = (
        patients(60)
        .round({"time": 1})
        .assign(start=lambda d: d["time"] / 3 - 0.2, id=np.arange(60) % 15)
    )
    formula, weights = (
        "Surv(start, time, status) ~ age + strata(arm) + cluster(id)",
        0.5 + data["age"] % 3,
    )

    def estimate(cluster, step=0.0):
        fit = rs.coxph(
            formula,
            data,
            weights=weights * (1 + step * (data["id"] == cluster)),
            ties=ties,
            small_sample=False,
        )
        return fit.confint(what, newdata=NEW, times=[0.5, 1])

    slopes = [
        (estimate(k, 1e-4)["estimate"] - estimate(k, -1e-4)["estimate"]) / 2e-4 for k in range(15)
    ]
    assert_same(estimate(0)["se"], np.linalg.norm(slopes, axis=0), 1e-4)


def test_restricted_means_are_areas():
    data = patients()
    fit, edges = rs.coxph(FORMULA, data), np.unique([0, *data["time"][data["time"] < 2], 2])
    assert_same(
        fit.predict(data, "rmst", 2)[2], fit.predict(data, times=edges[:-1]) @ np.diff(edges)
    )


@pytest.mark.parametrize("what", ["survival", "rmst"])
def test_a_contrast_averages_predictions_and_matches_the_bootstrap_of_it_all(what):
    data, rng = patients(200), np.random.default_rng(0)

    def contrast(rows):
        return rs.coxph(FORMULA, rows, robust=True).contrast("arm", what, times=0.8)

    found, fit = contrast(data), rs.coxph(FORMULA, data)
    means = [fit.predict(data.assign(arm=arm), what, 0.8).to_numpy().mean() for arm in "abc"]
    assert_same(found["difference"], np.subtract(means, means[0]))
    again = pd.DataFrame(
        [
            contrast(data.sample(frac=1, replace=True, random_state=rng))["difference"]
            for _ in range(150)
        ]
    )
    np.testing.assert_allclose(found["difference_se"][1:], again.std()[1:], rtol=0.2)


def test_a_contrast_bridges_only_a_few_curves_that_end_early():
    data = patients(200)
    early = data["time"].rank()
    few, many = (
        rs.coxph(FORMULA + " + strata(early)", data.assign(early=early <= k)) for k in (4, 120)
    )
    found = few.contrast("arm", times=1)
    assert few.predict(times=1).isna().sum().item() == 4
    assert (found["estimate"] - found["lower"]).between(0, 0.2).all()
    assert many.contrast("arm", times=1)["estimate"].isna().all()


@pytest.mark.parametrize("what", ["survival", "rmst"])
@pytest.mark.parametrize("seed", range(5))
def test_a_contrast_before_any_event_has_no_p_value(what, seed):
    rng = np.random.default_rng(seed)
    data = {"time": 2 + rng.random(300), "x": rng.normal(size=300), "arm": np.arange(300) % 2}
    fit = rs.coxph("Surv(time) ~ x + arm", data, weights=rng.random(300))
    table = fit.contrast("arm", what, times=[0.7, 1.3])
    assert (table["difference"] == 0).all()
    assert table["p"].isna().all()


def test_a_contrast_follows_the_formulas_reference():
    fit = rs.coxph('Surv(time, status) ~ age + relevel(arm, "c")', patients())
    assert fit.contrast("arm", times=1)["level"].tolist() == ["c", "a", "b"]
    assert fit.contrast("age", times=1, values=[50, 70])["difference"][1] < 0
    with pytest.raises(rs.RisksetError, match="values="):
        fit.contrast("age", times=1)


@pytest.mark.parametrize("method", ["bootstrap", "perturbation"])
def test_resampling_agrees_with_the_delta_method(method):
    fit = rs.coxph(FORMULA, patients(600), n_resamples=500, robust=True)
    for question in (
        {},
        {"what": "survival", "newdata": NEW, "times": [0.3, 1]},
        {"what": "rmst", "newdata": NEW, "times": 1},
    ):
        np.testing.assert_allclose(
            fit.confint(method=method, **question)["se"], fit.confint(**question)["se"], rtol=0.15
        )


def test_a_band_depends_on_its_range_and_not_on_the_times_within():
    fit = rs.coxph(FORMULA, patients())
    few, many = (
        fit.confint("survival", newdata=NEW, times=t, band=True)
        for t in ([0.2, 2], [0.2, 0.5, 1, 2])
    )
    assert_same(few.values, many[many["time"].isin([0.2, 2])])


def test_bands_cover_whole_curves():
    design, times, hits = rs.simulate.selection_design(5), np.linspace(0.5, 1, 30), []
    truth = design.survival(design.patients[:1], times).to_numpy()[0]
    for seed in range(200):
        fit = rs.coxph(design.formula, design.sample(300, seed), n_resamples=200)
        band = fit.confint(
            "survival", newdata=design.patients[:1], times=times, band=True, level=0.8
        )
        hits.append(((band["lower"] <= truth) & (truth <= band["upper"])).all())
    assert np.mean(hits) == pytest.approx(0.83, abs=0.08)


@pytest.mark.parametrize("scheme", ["bootstrap", "perturbation"])
def test_weights_have_mean_and_variance_1_and_follow_their_units(scheme):
    rows = np.arange(400)
    plain = {"x": np.empty((400, 0)), "time": 1.0 * rows, "event": rows >= 0, "positions": rows}
    for unit in ("cluster", "strata"):
        multipliers = Multipliers.of(
            Sample(**plain, **{unit: (rows // 2).astype(np.int32)}), scheme, 1
        )
        weights = multipliers.draw(range(300))
        assert (weights[:, ::2] == weights[:, 1::2]).all()
        assert [weights.mean(), weights.var()] == pytest.approx([1, 1], abs=0.03)
        assert (multipliers.draw(range(7, 9)) == weights[7:9]).all()


def test_resamples_without_events_are_counted_and_limited():
    data = patients(40).sort_values("time")
    fit = rs.coxph("Surv(time, status) ~ 1 + age", data.assign(status=np.arange(40) % 10 == 5))
    assert "failed" in str(fit.summary("bootstrap"))
    fit = rs.coxph("Surv(time, status) ~ age", data.assign(status=np.arange(40) == 12))
    with pytest.raises(rs.RisksetError, match="limit is 5%"):
        fit.summary("bootstrap")


def test_adjusted_p_values():
    table = rs.coxph(FORMULA, patients()).summary(adjust="bonferroni").table
    assert_same(table["p_adjusted"], np.minimum(3 * table["p"], 1))
