"""The public kernels against dense log-domain sums, differentiated by PyTorch."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from riskset import RisksetError
from riskset._core import smoothing
from riskset.kernels import cox_loglik, eh_loglik


def dense_loglik(time, event, h1, h2, bandwidth, weights=None, resampling=None, strata=None):
    n = len(time)
    h1, h2 = (torch.tensor(h, dtype=torch.float64, requires_grad=True) for h in (h1, h2))
    case, drawn = (np.ones(n) if w is None else w for w in (weights, resampling))
    mass = np.where(np.eye(n, dtype=bool), case, case * drawn)
    if strata is not None:
        mass = mass * (strata[:, None] == strata)
    used = np.flatnonzero(event * case * drawn > 0)
    residual = torch.tensor(np.log(time)) + h1
    z = (residual - residual[used, None]) / bandwidth
    log_mass = torch.tensor(mass[used]).log()
    events = torch.logsumexp(log_mass + torch.tensor(1.0 * event).log() - z**2 / 2, dim=1)
    # The derivative of PyTorch's log Φ cancels far in the tail, where erfcx does not.
    tail = z.clamp(max=0)
    log_tail = torch.special.erfcx(-tail / np.sqrt(2)).log() - tail**2 / 2 - np.log(2)
    log_cdf = torch.where(z < 0, log_tail, torch.special.log_ndtr(z.clamp(min=0)))
    at_risk = torch.logsumexp(log_mass + h2 - h1 + log_cdf, dim=1)
    terms = (h2 - residual)[used] + events - np.log(bandwidth * np.sqrt(2 * np.pi)) - at_risk
    value = terms @ torch.tensor((case * drawn)[used]) / (case @ drawn)
    value.backward()
    return value.item(), h1.grad.numpy(), h2.grad.numpy()


def assert_agree(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours, theirs, rtol=0, atol=1e-8 * np.abs(theirs).max())


def rows(kind, n=500):
    rng = np.random.default_rng(7)
    time, event = rng.lognormal(size=n), rng.random(n) < 0.7
    h1, noise = rng.normal(size=(2, n))
    late = np.log(time) + h1 > 0
    clumps = 1e5 * rng.integers(0, 40, n) + 0.1 * h1
    return {
        "ordinary": (time, event, h1, noise, 0.2),
        "one box": (time, event, h1, noise, 50.0),
        "tied": (np.ceil(time), event, 0 * h1, noise, 0.05),
        "random weights": (time, event, h1, h1 + rng.uniform(-30, 30, n), 0.2),
        "heavy early": (time, event, h1, h1 + np.where(late, -30, 30), 0.3),
        "heavy late": (time, event, h1, h1 + np.where(late, 30, -30), 0.3),
        "falling weights": (time, event, h1, h1 - 8 * (np.log(time) + h1), 0.5),
        "overflowing weights": (time, event, h1, h1 + np.where(late, -600, 600), 0.05),
        "narrow": (time, event, h1, noise, 2e-6),
        "narrow and heavy": (time, event, h1, h1 + rng.uniform(-30, 30, n), 1e-3),
        "beyond rounding": (np.ceil(time), event, 0 * h1, noise, 1e-14),
        "clumps": (time, event, clumps, clumps + noise, 0.2),
        "clumps, weights to match": (time, event, clumps, noise, 0.2),
    }[kind]


KINDS = [
    *("ordinary", "one box", "tied", "random weights", "heavy early", "heavy late"),
    *("falling weights", "overflowing weights", "narrow", "narrow and heavy", "beyond rounding"),
    *("clumps", "clumps, weights to match"),
]


@pytest.mark.parametrize("kind", KINDS)
def test_fast_sums_match_dense_ones(kind, instruction_set):
    assert_agree(eh_loglik(*rows(kind)), dense_loglik(*rows(kind)))


@pytest.mark.parametrize("kind", KINDS)
def test_exact_sums_match_dense_ones(kind):
    assert_agree(eh_loglik(*rows(kind), exact=True), dense_loglik(*rows(kind)))


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("kind", ["ordinary", "heavy early", "overflowing weights", "narrow"])
@pytest.mark.parametrize("n_strata", [3, 200])
def test_strata_and_both_kinds_of_weight(kind, exact, n_strata):
    time, event, h1, h2, bandwidth = rows(kind)
    rng = np.random.default_rng(1)
    extras = (
        rng.exponential(size=500),
        rng.poisson(size=500).astype(float),
        rng.integers(0, n_strata, 500, dtype=np.int32),
    )
    assert_agree(
        smoothing.loglik(np.log(time), event, h1, h2, bandwidth, exact, *extras),
        dense_loglik(time, event, h1, h2, bandwidth, *extras),
    )


def test_one_event_by_hand():
    value, by_h1, by_h2 = eh_loglik([2.0], [1], [0.3], [0.8], 0.5)
    assert value == pytest.approx(np.log(2 / (2.0 * 0.5 * np.sqrt(2 * np.pi))))
    assert_allclose([by_h1, by_h2], 0, atol=1e-11)


def test_integer_weights_are_repeated_rows():
    *columns, bandwidth = rows("ordinary")
    counts = np.random.default_rng(2).integers(0, 4, 500)
    repeated = [np.repeat(column, counts) for column in columns]
    weighted = eh_loglik(*columns, bandwidth, weights=counts)[0]
    assert weighted == pytest.approx(eh_loglik(*repeated, bandwidth)[0], abs=1e-11)


@pytest.mark.parametrize("exact", [False, True])
def test_a_row_censored_at_zero_only_counts_in_n(exact):
    *columns, bandwidth = rows("ordinary")
    value, by_h1, by_h2 = eh_loglik(*[np.append(c, 0) for c in columns], bandwidth, exact)
    assert by_h1[-1] == by_h2[-1] == 0
    found = [part * 501 / 500 for part in (value, by_h1[:-1], by_h2[:-1])]
    assert_agree(found, dense_loglik(*columns, bandwidth))


def test_no_events_give_zero():
    time, event, h1, h2, bandwidth = rows("ordinary")
    for result in eh_loglik(time, 0 * event, h1, h2, bandwidth), cox_loglik(time, 0 * event, h1):
        assert not any(np.any(part) for part in result)


@pytest.mark.parametrize(
    ("ties", "denominators"), [("breslow", [10, 10, 2]), ("efron", [10, 7.5, 2])]
)
def test_cox_by_hand(ties, denominators):
    time, event, eta = [3, 1, 2, 1], [1, 1, 0, 1], np.log([2, 1, 3, 4])
    value, gradient = cox_loglik(time, event, eta, ties)
    assert value == pytest.approx(np.log(8 / np.prod(denominators)))
    nudged = [cox_loglik(time, event, eta + step, ties)[0] for step in 1e-7 * np.eye(4)]
    assert_allclose(gradient, (np.array(nudged) - value) / 1e-7, atol=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time": []}, "`time` has shape"),
        ({"time": [1, -2]}, r"`time\[1\]` is -2"),
        ({"time": [0, 2]}, "events at time 0"),
        ({"time": ["1", "2"]}, "`time` has dtype"),
        ({"event": [1, 2]}, r"`event\[1\]` is 2"),
        ({"event": [1, np.nan]}, r"`event\[1\]` is nan"),
        ({"h1": [[0.0], [0.0]]}, r"`h1` has shape \(2, 1\)"),
        ({"h1": 0.0}, "`h1` has shape"),
        ({"h1": [0.0]}, "`h1` has shape"),
        ({"h1": [[0.0], 1.0]}, "`h1` must be a vector"),
        ({"h1": [1e308, 0], "bandwidth": 1e-3}, "overflows"),
        ({"h2": [0, np.nan]}, r"`h2\[1\]` is nan"),
        ({"h2": [0, 1j]}, "`h2` has dtype complex"),
        ({"h2": np.ma.masked_equal([0, 1], 1)}, "masked"),
        ({"bandwidth": 0}, "`bandwidth`"),
        ({"bandwidth": np.nan}, "`bandwidth`"),
        ({"bandwidth": "paper"}, "`bandwidth`"),
        ({"weights": [1, -1]}, "negative"),
    ],
)
def test_bad_input_is_refused(change, message):
    good = {"time": [1, 2], "event": [1, 0], "h1": [0, 0], "h2": [0, 0], "bandwidth": 0.5}
    with pytest.raises(RisksetError, match=message):
        eh_loglik(**good | change)


def test_cox_refuses_bad_input():
    with pytest.raises(RisksetError, match="`ties`"):
        cox_loglik([1, 2], [1, 0], [0, 0], "exact")
    with pytest.raises(RisksetError, match=r"`eta\[1\]` is inf"):
        cox_loglik([1, 2], [1, 0], [0, np.inf])
