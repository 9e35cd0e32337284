"""Penalized maxima against a general optimiser on a slow sum over explicit risk sets."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize, root

from riskset._core import cox


def slow_moments(time, event, x, coef):
    """Breslow's log partial likelihood, score and information, and the information's slopes."""
    loglik = score = information = slopes = 0.0
    for i in np.flatnonzero(event):
        risk = np.exp(x @ coef) * (time >= time[i])
        chance = risk / risk.sum()
        deviation = x - chance @ x
        loglik += np.log(chance[i])
        score += deviation[i]
        information += (deviation.T * chance) @ deviation
        slopes += np.einsum("i,ij,ik,il->jkl", chance, deviation, deviation, deviation)
    return loglik, score, information, slopes


def maximise(time, event, x, penalty=None):
    return cox.maximise(cox.RiskSets(time, event), cox.Ties.breslow, x, None, None, penalty=penalty)


def random_rows(seed, n, p):
    rng = np.random.default_rng(seed)
    return (
        np.sort(rng.integers(1, n, n)).astype(float),
        rng.random(n) < 0.7,
        rng.normal(size=(n, p)),
    )


def ridge(matrix):
    return lambda coef: (coef @ matrix @ coef / 2, matrix @ coef, matrix)


def firth(time, event, x):
    """−½ log det I, with zeros in place of its second derivatives."""

    def penalty(coef):
        _, _, information, slopes = slow_moments(time, event, x, coef)
        gradient = np.einsum("jk,jkl->l", np.linalg.inv(information), slopes)
        return -np.linalg.slogdet(information)[1] / 2, -gradient / 2, np.zeros_like(information)

    return penalty


# Ten columns take quasi-Newton steps, and 30 are more than 20 rows could identify unpenalized.
@pytest.mark.parametrize(("n", "p"), [(60, 3), (60, 10), (20, 30)])
def test_a_ridge_solves_the_penalized_score_equation(n, p):
    rows = random_rows(0, n, p)
    matrix = np.diag(np.linspace(0, 5, p)) + 0.5
    fit = maximise(*rows, ridge(matrix))
    expected = root(lambda coef: slow_moments(*rows, coef)[1] - matrix @ coef, np.zeros(p)).x
    loglik, _, information, _ = slow_moments(*rows, expected)
    assert fit.converged
    assert not fit.status.any()
    assert_allclose(fit.coef, expected, atol=1e-7)
    assert_allclose(fit.loglik, loglik - expected @ matrix @ expected / 2)
    assert_allclose(fit.information, information + matrix, atol=1e-5)


@pytest.mark.parametrize("p", [3, 10])
def test_a_penalty_of_zero_changes_nothing(p):
    rows = random_rows(1, 60, p)
    plain, penalized = maximise(*rows), maximise(*rows, ridge(np.zeros((p, p))))
    assert_allclose(plain.coef, penalized.coef, rtol=1e-10)
    assert_allclose(plain.loglik, penalized.loglik)


def separated_rows(seed, p):
    """Those with the first covariate all leave, the first by an event, before any other row."""
    _, event, x = random_rows(seed, 40, p)
    x[:, 0], event[0] = np.arange(40) < 6, True
    return np.arange(40.0), event, x


@pytest.mark.parametrize(("seed", "p"), [(0, 1), (1, 2), (2, 3), (3, 8)])
def test_firths_penalty_gives_finite_estimates_on_separated_data(seed, p):
    rows = separated_rows(seed, p)

    def loss(coef):
        loglik, _, information, _ = slow_moments(*rows, coef)
        return -loglik - np.linalg.slogdet(information)[1] / 2

    expected = minimize(loss, np.zeros(p), jac="3-point", tol=1e-8)
    fit = maximise(*rows, firth(*rows))
    assert maximise(*rows).status[0] == cox.INFINITE
    assert fit.converged
    assert not fit.status.any()
    assert_allclose(fit.coef, expected.x, atol=1e-6)
    assert_allclose(fit.loglik, -expected.fun)


def test_firths_estimate_for_one_event_by_hand():
    # The event's chance is q = e^β / (e^β + 4), and log q + ½ log q(1 − q) is largest at q = 3/4.
    rows = np.arange(5.0), np.arange(5) == 0, np.eye(5, 1)
    assert_allclose(maximise(*rows, firth(*rows)).coef, np.log(12), rtol=1e-7)


def test_an_unpenalized_coefficient_can_still_be_infinite():
    fit = maximise(*separated_rows(0, 2), ridge(np.diag([0.0, 1.0])))
    assert fit.status.tolist() == [cox.INFINITE, 0]


def test_a_faulty_penalty_stops_the_fit():
    rows = random_rows(2, 30, 2)
    assert not maximise(*rows, lambda coef: (np.inf, coef, np.eye(2))).converged
    with pytest.raises(ValueError, match="wrong shape"):
        maximise(*rows, lambda coef: (0.0, coef, np.eye(3)))
    with pytest.raises(ZeroDivisionError):
        maximise(*rows, lambda coef: 1 / 0)
