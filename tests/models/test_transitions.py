"""Incidences for subjects who pass through several states."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from riskset.inference.resampling import Resampling
from riskset.models.nonparametric import transitions
from riskset.models.nonparametric.estimates import Estimates, group_curves, group_rows
from riskset.support.arrays import Sample

STORED = json.loads(Path(__file__).with_name("transitions.json").read_text())
DATA, TIMES = pd.DataFrame(STORED["data"]), np.array([STORED["times"]], float)
GROUPS = group_rows(np.arange(2, dtype=np.int32))


def sample_of(data, weights=None, cluster=None, weight_type="sampling"):
    data = data.reset_index(drop=True).sort_values(["group", "stop"], kind="stable")

    def codes(name):
        return np.unique(data[name], return_inverse=True)[1].astype(np.int32)

    return Sample(
        x=np.empty((len(data), 0)),
        strata=codes("group"),
        time=data["stop"].to_numpy(float),
        start=data["start"].to_numpy(float),
        event=data["event"].to_numpy() > 0,
        cause=data["event"].to_numpy(np.int32),
        positions=data.index.to_numpy(),
        subject=codes("id"),
        cluster=cluster and codes(cluster),
        weights=weights and data[weights].to_numpy(float),
        weight_type=weight_type if weights else "counts",
    )


def curves_of(sample, count=4):
    return list(transitions.incidences(sample, count, sample.strata.max() + 1, Resampling(4000)))


def read(curve, times=TIMES, rows=GROUPS):
    baseline, errors = curve
    free = np.exp(-group_curves(baseline, rows).held_cumhaz(times))
    return 1 - free, free * np.sqrt(errors.at(rows, times))


def test_a_death_after_relapse_counts():
    columns = {"id": [1, 1, 2, 3, 4], "start": [0, 1, 0, 0, 0], "stop": [1, 3, 2, 4, 5]}
    sample = sample_of(pd.DataFrame(columns | {"event": [1, 2, 2, 0, 0], "group": 0}))
    times, group = np.array([[0.5, 1, 2, 3, 5]]), GROUPS.take(slice(1))
    relapse, death = (read(curve, times, group) for curve in curves_of(sample, 2))
    # Nobody is censored before time 4, so these are binomial shares of four subjects.
    for (estimate, se), shares in ((relapse, [0, 1, 1, 1, 1]), (death, [0, 0, 1, 2, 2])):
        shares = np.array([shares]) / 4
        np.testing.assert_allclose(estimate, shares, atol=1e-12)
        np.testing.assert_allclose(se, np.sqrt(shares * (1 - shares) / 4), atol=1e-12)
    first = transitions.until_first_event(sample)
    assert first.time.tolist() == [1, 2, 4, 5]
    assert transitions.continues_after_event(sample)
    assert not transitions.continues_after_event(first)


@pytest.mark.parametrize("answer", STORED["answers"])
def test_against_r(answer):
    weights = "weight" if answer["weighted"] else None
    sample = sample_of(DATA, weights, "centre" if answer["clustered"] else None)
    estimate, se = read(curves_of(sample)[answer["cause"] - 1])
    np.testing.assert_allclose(estimate.ravel(), answer["estimate"], atol=1e-9)
    np.testing.assert_allclose(se.ravel(), answer["se"], atol=1e-9)


def test_errors_are_the_numerical_influence_with_gaps_repeats_and_changes_of_group():
    rng = np.random.default_rng(0)
    data = DATA[rng.random(len(DATA)) < 0.9].copy()
    data["group"], data["event"] = rng.integers(2, size=len(data)), rng.integers(5, size=len(data))

    def estimates(centre, step):
        moved = data.assign(weight=data["weight"] * (1 + step * (data["centre"] == centre)))
        return np.array([read(curve)[0] for curve in curves_of(sample_of(moved, "weight"))])

    influence = [(estimates(centre, 1e-5) - estimates(centre, -1e-5)) / 2e-5 for centre in range(9)]
    se = [read(curve)[1] for curve in curves_of(sample_of(data, "weight", "centre"))]
    np.testing.assert_allclose(se, np.linalg.norm(influence, axis=0), atol=1e-8)


def test_influence_and_draws_have_the_variance():
    for _, errors in curves_of(sample_of(DATA, "weight", "centre")):
        variance = errors.at(GROUPS, TIMES)
        weights = np.eye(4)[:, None, :].repeat(2, axis=1)
        influence = errors.influence(GROUPS, TIMES, weights, pooled=False)
        np.testing.assert_allclose(np.square(influence).sum(axis=2).T, variance, atol=1e-12)
        draws = np.concatenate(list(errors.draws(GROUPS, TIMES)))
        np.testing.assert_allclose(draws.var(axis=0), variance, rtol=0.1, atol=1e-12)


def test_a_counted_subject_is_that_many_subjects():
    data = DATA.assign(count=DATA["id"] % 3 + 1)
    copies = [data[data["count"] > k].eval(f"id = id + 1000 * {k}") for k in range(3)]
    counted, expanded = sample_of(data, "count", None, "counts"), sample_of(pd.concat(copies))
    for first, second in zip(curves_of(counted), curves_of(expanded), strict=True):
        np.testing.assert_allclose(read(first), read(second), atol=1e-12)


def test_first_events_alone_give_competing_risks():
    sample = transitions.until_first_event(sample_of(DATA, None, "id"))
    competing = Estimates(sample, Resampling(), 2).incidences(4)
    for first, second in zip(curves_of(sample), competing, strict=True):
        np.testing.assert_allclose(read(first)[0], read(second)[0], atol=1e-12)


def test_a_certain_event_has_no_error_and_an_absent_one_no_risk():
    columns = {"id": [1, 1, 2, 3], "start": [0, 1, 0, 0], "stop": [1, 3, 2, 4]}
    sample = sample_of(pd.DataFrame(columns | {"event": [1, 2, 2, 2], "group": 0}))
    _, death, absent = (
        read(curve, np.array([[4.0]]), GROUPS.take(slice(1))) for curve in curves_of(sample, 3)
    )
    np.testing.assert_array_equal(np.ravel([death, absent]), [1, np.nan, 0, 0])
