import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from riskset.metrics.censoring import Censoring
from riskset.metrics.concordance import antolini, harrell, uno
from riskset.metrics.horizon import Horizons
from riskset.metrics.score import Units
from tests.metrics.samples import sorted_sample

PEERS = json.loads(Path(__file__).with_name("scores.json").read_text())
DATA = {name: np.array(values) for name, values in PEERS["data"].items()}
SAMPLE = sorted_sample(DATA["time"], DATA["event"])
SCALE, SHAPE = DATA["scale"][SAMPLE.positions], DATA["shape"][SAMPLE.positions]


def curves(times):
    return np.exp(-((np.asarray(times) / SCALE[:, None]) ** SHAPE[:, None]))


def by_time(score, times, survival):
    return [score(t, column).estimate for t, column in zip(times, survival.T, strict=True)]


@pytest.mark.usefixtures("instruction_set")
def test_matches_scikit_survival():
    expected, times, horizons = PEERS["sksurv"], DATA["times"], Horizons(SAMPLE)
    found = {
        "harrell": harrell(SAMPLE, -SCALE).estimate,
        "uno": uno(SAMPLE, -SCALE, times[-1]).estimate,
        "brier": by_time(horizons.brier, times, curves(times)),
        "integrated_brier": horizons.integrated_brier(times, curves(times)).estimate,
        "auc": by_time(horizons.auc, times, curves(times)),
    }
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, atol=1e-12, err_msg=name)


def test_matches_pycox():
    expected = PEERS["pycox"]
    score = antolini(SAMPLE, [(np.r_[SAMPLE.time, np.inf], curves(SAMPLE.time))])
    assert score.estimate == pytest.approx(expected["antolini"], abs=1e-12)
    brier = by_time(Horizons(SAMPLE).brier, expected["times"], curves(expected["times"]))
    np.testing.assert_allclose(brier, expected["brier"], atol=1e-12)


def test_matches_r_where_times_are_tied():
    r = PEERS["r"]
    sample = sorted_sample(r["time"], r["event"])
    brier = by_time(Horizons(sample).brier, r["times"], np.array(r["survival"])[sample.positions])
    np.testing.assert_allclose(brier, r["brier"], atol=1e-10)


def test_observed_risk_is_kaplan_meier_with_greenwoods_error():
    risk = Horizons(sorted_sample([1, 2, 2, 3, 4], [1, 1, 0, 1, 0])).risk(3)
    survival = 4 / 5 * 3 / 4 * 1 / 2
    assert risk.estimate == pytest.approx(1 - survival)
    assert Units().se(risk) == pytest.approx(survival * np.sqrt(1 / 20 + 1 / 12 + 1 / 2))


@pytest.mark.parametrize("name", ["brier", "auc", "slope", "integrated_brier"])
@pytest.mark.parametrize("groups", [None, np.arange(len(SAMPLE), dtype=np.int32) % 3])
def test_influence_is_the_derivative_in_each_weight(name, groups):
    weights = np.random.default_rng(1).uniform(0.5, 2, len(SAMPLE))
    tied = replace(SAMPLE, time=SAMPLE.time.round(1))
    times = DATA["times"]
    arguments = (times, curves(times)) if name == "integrated_brier" else (1.0, curves([1.0])[:, 0])

    def score(weights):
        sample = replace(tied, weights=weights)
        return getattr(Horizons(sample, Censoring(sample, groups)), name)(*arguments)

    rows = np.arange(0, len(SAMPLE), 5)
    nudges = 1e-5 * np.eye(len(SAMPLE))[rows] * weights
    slopes = [(score(weights + d).estimate - score(weights - d).estimate) / 2e-5 for d in nudges]
    np.testing.assert_allclose(score(weights).influence[rows], slopes, atol=1e-8)


def test_slope_recovers_a_known_exaggeration():
    rng = np.random.default_rng(2)
    lp = rng.normal(size=20_000)
    failure, censoring = rng.exponential(np.exp(-lp)), rng.uniform(0, 3, len(lp))
    sample = sorted_sample(np.minimum(failure, censoring), failure < censoring)
    slope = Horizons(sample).slope(1.0, np.exp(-np.exp(1.25 * lp[sample.positions] - 2)))
    assert slope.estimate == pytest.approx(0.8, abs=3 * Units().se(slope))
    assert Units().se(slope) < 0.02
