import json
from pathlib import Path

import numpy as np
import pytest

from riskset.metrics.concordance import antolini, concordance, harrell, uno
from riskset.metrics.score import Units
from tests.metrics.samples import sorted_sample

R = json.loads(Path(__file__).with_name("concordance.json").read_text())


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("case", R["cases"], ids=lambda case: case["kind"])
def test_matches_r(case):
    data = R["data"]
    wanted = {"weights": "weight", "strata": "stratum", "cluster": "cluster"}
    columns = {name: data[column] for name, column in wanted.items() if case[name]}
    if case["kind"] == "start":
        columns["start"] = data["start"]
    sample = sorted_sample(data["time"], data["event"], **columns)
    risk = np.array(data["risk"])[sample.positions]
    if case["kind"].startswith("uno"):
        score = uno(sample, risk, 12 if case["kind"] == "uno_until" else np.inf)
    else:
        score = harrell(sample, risk)
    assert score.estimate == pytest.approx(case["estimate"], abs=1e-10)
    assert Units(sample.cluster).se(score) == pytest.approx(case["se"], abs=1e-10)


def test_by_hand():
    # The event at 1 beats two rows and ties one; the event at 2 loses to the row censored at 2.
    sample = sorted_sample([1, 2, 2, 3], [1, 1, 0, 1])
    assert concordance(sample, np.array([3.0, 2, 3, 1])).estimate == pytest.approx(3.5 / 5)


def test_rounding_does_not_break_a_tie():
    sample = sorted_sample([1, 2], [1, 1])
    assert concordance(sample, np.array([0.1 + 0.2, 0.3])).estimate == 0.5


def test_is_nan_without_a_comparable_pair_or_a_risk():
    assert np.isnan(concordance(sorted_sample([1, 1], [1, 1]), np.array([1.0, 2])).estimate)
    assert np.isnan(concordance(sorted_sample([1, 2], [1, 1]), np.array([np.nan, 2])).estimate)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("columns", [1, 3, 40])
def test_antolini_matches_all_pairs(columns):
    rng = np.random.default_rng(columns)
    n = 700
    sample = sorted_sample(
        rng.integers(0, 120, n), rng.random(n) < 0.6, weights=rng.uniform(0.5, 2, n)
    )
    edges = np.linspace(0, 120, columns + 1)
    survival = rng.random((n, columns)).round(2)
    time, event, weights = sample.time, sample.event, sample.weights
    at_event = survival[:, np.searchsorted(edges, time, side="right") - 1].T
    later = (time > time[:, None]) | ((time == time[:, None]) & ~event)
    pairs = event[:, None] * later * np.outer(weights, weights)
    credit = (1 + np.sign(at_event - np.diag(at_event)[:, None])) / 2
    expected = (pairs * credit).sum() / pairs.sum()
    centred = pairs * (credit - expected) / pairs.sum()

    half = columns // 2
    blocks = [(edges[: half + 1], survival[:, :half]), (edges[half:], survival[:, half:])]
    score = antolini(sample, blocks)
    assert score.estimate == pytest.approx(expected, abs=1e-12)
    np.testing.assert_allclose(score.influence, centred.sum(0) + centred.sum(1), atol=1e-14)
