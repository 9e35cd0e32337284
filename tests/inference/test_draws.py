"""Random draws that no release of NumPy can change, and resampling weights under counts."""

import numpy as np
import pytest
from scipy import stats

import riskset as rs
from riskset.inference.draws import normal_draws, random_words
from riskset.inference.resampling import Multipliers
from riskset.support.arrays import Sample
from tests.fitters import FORMULA, patients


def sample_of(n, **parts):
    outcomes = {"time": np.ones(n), "event": np.ones(n, bool), "positions": np.arange(n)}
    return Sample(x=np.empty((n, 0)), **outcomes, **parts)


def test_the_words_are_the_bit_stream_however_they_are_batched():
    stream = np.random.PCG64(7).random_raw(30).reshape(6, 5)
    assert (random_words(7, range(2, 6), 5) == stream[2:]).all()
    assert (normal_draws(7, range(3, 6), 5) == normal_draws(7, range(6), 5)[3:]).all()


def test_normal_draws_are_normal_and_uncorrelated():
    draws = normal_draws(0, range(40_000), 7)
    assert stats.kstest(draws.ravel(), "norm").pvalue > 0.001
    np.testing.assert_allclose(np.cov(draws.T), np.eye(7), atol=0.03)


def test_a_counted_bootstrap_is_the_one_that_numpy_2_4_draws():
    """From `default_rng([0, b]).multinomial` there; NumPy 2.6 changed that method's algorithm."""
    counts = np.arange(1.0, 1001)
    weights = Multipliers.of(sample_of(1000, weights=counts), "bootstrap", 0).draw(range(100))
    assert np.rint(weights * counts).sum(axis=0) @ counts == 33380973054


@pytest.mark.parametrize("scheme", ["bootstrap", "perturbation"])
@pytest.mark.parametrize("counts", [None, np.arange(120) % 3 + 1])
def test_resampling_does_not_use_the_generator_class(scheme, counts, monkeypatch):
    fit = rs.coxph(FORMULA, patients(), weights=counts, weight_type="counts", n_resamples=20)
    monkeypatch.delattr(np.random, "default_rng")
    monkeypatch.delattr(np.random, "Generator")
    assert np.isfinite(fit.confint(method=scheme)).all(axis=None)


@pytest.mark.parametrize("scheme", ["bootstrap", "perturbation"])
def test_a_subject_with_a_count_varies_as_the_mean_of_that_many(scheme):
    subject = np.arange(60, dtype=np.int32).repeat(2)
    counts = np.array([1.0, 4, 25])[subject % 3]
    sample = sample_of(120, subject=subject, weights=counts)
    weights = Multipliers.of(sample, scheme, 0).draw(range(4000))
    assert (weights[:, ::2] == weights[:, 1::2]).all()
    np.testing.assert_allclose(weights.mean(axis=0), 1, atol=0.07)
    np.testing.assert_allclose(weights.var(axis=0) * counts, 1, atol=0.2)


@pytest.mark.parametrize("scheme", ["bootstrap", "perturbation"])
def test_matched_sets_are_judged_by_their_subjects(scheme):
    # Fifty sets of a case and three like controls, and one stratum of two rows but fifty subjects.
    strata, counts = np.arange(51, dtype=np.int32).repeat(2), np.array([1.0, 3] * 50 + [25, 25])
    sample = sample_of(102, strata=strata, weights=counts)
    weights = Multipliers.of(sample, scheme, 0).draw(range(4000))
    assert (weights[:, :100:2] == weights[:, 1:100:2]).all()
    np.testing.assert_allclose(weights[:, :100].var(axis=0), 1, atol=0.2)
    np.testing.assert_allclose(weights[:, 100:].var(axis=0), 1 / 25, rtol=0.35)
    assert (
        Multipliers.of(sample_of(102, strata=strata, weights=9 * counts), scheme, 0).units is None
    )
