"""Sums over risk sets, against the explicit matrix of who is at risk when."""

from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose

from riskset._core import cox


class Cohort(NamedTuple):
    sets: cox.RiskSets
    at_risk: np.ndarray
    """(knots, rows), as is `dies`."""
    dies: np.ndarray
    knot_strata: np.ndarray


def cohort(n, n_strata, late_entry):
    """With ties, and spans of every length."""
    rng = np.random.default_rng(n)
    strata = np.sort(rng.integers(0, n_strata, n)).astype(np.int32)
    time = rng.integers(1, 2 * n, n).astype(float)
    time, event = time[np.lexsort((time, strata))], rng.random(n) < 0.7
    start = time - np.ceil((2.0 * n) ** rng.random(n)) if late_entry else np.zeros(n)
    knot_strata, knots = np.unique(np.c_[strata, time][event], axis=0).T[:, :, None]
    at_risk = (strata == knot_strata) & (start < knots) & (knots <= time)
    sets = cox.RiskSets(time, event, start if late_entry else None, strata)
    return Cohort(sets, at_risk, at_risk & event & (time == knots), knot_strata[:, 0])


each_cohort = pytest.mark.parametrize(
    "rows",
    [
        cohort(n, n_strata, late_entry)
        for n, n_strata in [(5, 1), (53, 1), (1500, 1), (900, 3), (400, 150)]
        for late_entry in (False, True)
    ],
)


@each_cohort
@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("width", [1, 3, 4, 11])
def test_sums_keep_their_precision_over_any_range_of_sizes(rows, width):
    rng, (knots, n) = np.random.default_rng(0), rows.at_risk.shape
    x, by_knot = (np.exp(rng.normal(0, 40, (size, width))) for size in (n, knots))
    weights = np.exp(rng.normal(0, 40, n))
    assert_allclose(rows.sets.sum_at_risk(x, weights), rows.at_risk * weights @ x, rtol=1e-13)
    assert_allclose(rows.sets.sum_while_at_risk(by_knot), rows.at_risk.T @ by_knot, rtol=1e-13)
    assert_allclose(rows.sets.weight_at_risk(weights), rows.at_risk @ weights, rtol=1e-13)
    assert_allclose(rows.sets.weight_at_risk(None), rows.at_risk.sum(axis=1), rtol=0)
    assert_allclose(rows.sets.sum_of_events(weights), rows.dies @ weights, rtol=1e-13)


@each_cohort
def test_groups_are_compared_by_a_hypergeometric_table_at_each_knot(rows):
    rng, (knots, n) = np.random.default_rng(1), rows.at_risk.shape
    groups, weights = rng.integers(0, 5, n).astype(np.int32), rng.integers(1, 4, n).astype(float)
    by_knot, members = rng.random(knots), np.eye(5)[groups] * weights[:, None]
    expected, covariance = np.zeros(5), np.zeros((5, 5))
    for at_risk, deaths, v in zip(
        rows.at_risk @ members, rows.dies @ weights, by_knot, strict=True
    ):
        total, shares = at_risk.sum(), at_risk / at_risk.sum()
        expected += v * deaths * shares
        spread = v * v * deaths * (total - deaths) / max(total - 1, 1)
        covariance += spread * (np.diag(shares) - np.outer(shares, shares))
    found = cox.compare_groups(rows.sets, groups, 5, weights, by_knot)
    for ours, slow in zip(
        found, [by_knot @ rows.dies @ members, expected, covariance], strict=True
    ):
        assert_allclose(ours, slow, atol=1e-10)


@each_cohort
@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize("log_risk_range", [0, 45])
def test_the_jackknife_variance_sums_each_units_squared_influence(rows, clustered, log_risk_range):
    rng, n = np.random.default_rng(2), rows.at_risk.shape[1]
    # As in a Cox model with a strong effect, the highest risks leave first.
    exposure = np.exp(rng.normal(size=n) - log_risk_range * np.arange(n) / n)
    totals = rows.at_risk @ exposure
    own, compensator = 1 / totals @ rows.dies, rows.dies.sum(axis=1) / totals**2
    units = rng.integers(0, 20, n).astype(np.int32) if clustered else None
    on_jumps = rows.dies * own - rows.at_risk * np.outer(compensator, exposure)
    so_far = np.tril(rows.knot_strata[:, None] == rows.knot_strata)
    influence = so_far @ (on_jumps @ np.eye(20)[units] if clustered else on_jumps)
    found = cox.jackknife_variance(rows.sets, own, exposure, compensator, units, 20)
    error = np.abs(found[1:] - np.square(influence).sum(axis=1))
    assert found[0] == 0
    # Against the model-based variance. Doubled precision leaves 2^-106 · e^45 = 4e-13 a row.
    assert (error < 1e-10 * (so_far @ compensator)).all()
