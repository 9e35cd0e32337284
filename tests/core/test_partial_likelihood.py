"""The Cox kernels against a slow log-domain sum over explicit risk sets."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from riskset._core import cox


def random_rows(seed, *, late_entry, n=70):
    rng = np.random.default_rng(seed)
    strata = np.sort(rng.integers(0, 3, n)).astype(np.int32)
    time = rng.integers(1, 25, n).astype(float)
    time = time[np.lexsort((time, strata))]
    start = np.floor(time * rng.random(n)) if late_entry else None
    weights = rng.exponential(size=n) * (rng.random(n) < 0.9)
    return (time, rng.random(n) < 0.7, start, strata), weights, rng.normal(size=(n, 3))


def slow_likelihood(rows, weights, eta, x, ties):
    time, event, start, strata = rows
    value, gradient = 0.0, weights * event
    information, scores, hazard = np.zeros((3, 3)), np.zeros_like(x), []
    for stratum, t in sorted(set(zip(strata[event], time[event], strict=True))):
        at_risk = (strata == stratum) & (time >= t) & (weights > 0)
        if start is not None:
            at_risk &= start < t
        dying = at_risk & event & (time == t)
        count = dying.sum()
        hazard.append(-np.inf)
        for j in range(count):
            mean_weight = weights[dying].mean()
            share = weights * at_risk * (1 - dying * j / count * (ties == "efron"))
            log_sum = logsumexp(eta[at_risk], b=share[at_risk])
            chance = share * np.exp(np.where(at_risk, eta - log_sum, -np.inf))
            deviation = x - chance @ x
            value += (weights * dying) @ eta / count - mean_weight * log_sum
            gradient = gradient - mean_weight * chance
            information += mean_weight * (deviation.T * chance) @ deviation
            scores += (weights * dying / count - mean_weight * chance)[:, None] * deviation
            hazard[-1] = np.logaddexp(hazard[-1], np.log(mean_weight) - log_sum)
    return value, gradient, information, scores, np.array(hazard)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize(
    ("late_entry", "spread"), [(False, 1), (True, 1), (True, 30), (True, 90), (False, 5000)]
)
@pytest.mark.parametrize("seed", range(3))
def test_kernels_match_explicit_risk_sets(seed, late_entry, spread, ties):
    rows, weights, x = random_rows(seed, late_entry=late_entry)
    eta = spread * x[:, 0]
    fast = cox.Likelihood(cox.RiskSets(*rows), cox.Ties.__members__[ties], eta, weights)
    value, gradient, information, scores, log_hazard = slow_likelihood(rows, weights, eta, x, ties)
    assert_allclose(fast.value, value, rtol=1e-12)
    assert_allclose(fast.gradient(), gradient, atol=1e-10)
    assert_allclose(fast.information(x), information, atol=1e-10)
    assert_allclose(fast.score_residuals(x), scores, atol=1e-10)
    if spread < 100:
        assert_allclose(fast.hazard(), np.exp(log_hazard), rtol=1e-11)


@pytest.mark.parametrize("late_entry", [False, True])
def test_hazard_derivatives_match_finite_differences(late_entry):
    rows, weights, x = random_rows(5, late_entry=late_entry)
    sets, eta, step = cox.RiskSets(*rows), x[:, 0].copy(), 1e-6
    at = cox.Likelihood(sets, cox.Ties.efron, eta, weights)

    def slope(eta_change, weight_change):
        above, below = (
            cox.Likelihood(
                sets, cox.Ties.efron, eta + s * eta_change, weights * (1 + s * weight_change)
            ).hazard()
            for s in (step, -step)
        )
        return (above - below) / (2 * step)

    assert_allclose(-at.hazard_slopes(x)[:, 1], slope(x[:, 1], 0), atol=1e-7)
    own = np.bincount(np.maximum(sets.last - 1, 0), at.event_influence() * x[:, 2])
    at_risk = sets.sum_at_risk(x[:, 2:].copy(), weights * np.exp(eta))[:, 0]
    assert_allclose(own - at.hazard_variance() * at_risk, slope(0, x[:, 2]), atol=1e-7)


def test_unsorted_rows_are_refused():
    with pytest.raises(ValueError, match="unsorted"):
        cox.RiskSets(np.array([2.0, 1.0]), np.array([True, True]))


@pytest.mark.parametrize("p", [2, 12])
@pytest.mark.parametrize("n", [60, 3000])
@pytest.mark.parametrize("seed", range(5))
def test_newton_tells_infinite_coefficients_from_large_ones(n, p, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p + 3))
    time = rng.exponential(np.exp(-2 * x[:, 3]))
    x, event = x[np.argsort(time)], rng.random(n) < 0.8
    event[:4], event[-9:-7] = True, False
    x[:, :3] = 0
    x[0, 0] = 1  # alone, and the first to die
    x[-9:-7, 1] = 1  # no events
    x[[1, 3], 2] = 1  # early, but outlasted by another event
    sets = cox.RiskSets(np.sort(time), event)
    fit = cox.maximise(sets, cox.Ties.efron, x, None, None)
    assert fit.converged
    assert list(fit.status) == [cox.INFINITE] * 2 + [0] * (p + 1)
    assert fit.coef[0] > 0 > fit.coef[1]
    score = cox.Likelihood(sets, cox.Ties.efron, x @ fit.coef).gradient() @ x
    assert_allclose(score, 0, atol=1e-6)
