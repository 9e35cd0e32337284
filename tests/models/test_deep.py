"""`deepeh`."""

import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch

import riskset as rs
from riskset.models.deep import training
from tests.fitters import FORMULA, REGRESSIONS, assert_same, numbers, patients

small = REGRESSIONS["deepeh"]


@pytest.mark.parametrize("model", ["eh", "aft", "cox"])
def test_a_curved_effect_is_found(model):
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(-2, 2, (2, 1500))
    data = {"time": rng.exponential(np.exp(-(x**2) / 2)), "x": x, "noise": noise}
    fit = rs.deepeh("Surv(time) ~ .", data, model=model, hidden=(16,), learning_rate=0.02)
    new = {"x": np.array([-1.5, 0, 1.5]), "noise": 0.0}
    truth = np.exp(-0.4 * np.exp(new["x"] ** 2 / 2))
    np.testing.assert_allclose(fit.predict(new, times=0.4)[0.4], truth, atol=0.07)
    scores, importance = fit.summary().table["concordance"], fit.importance()
    assert scores["network"] > scores.iloc[1] + 0.1
    assert importance["x"] > 10 * abs(importance["noise"])
    median = fit.predict(new, "median")[1]
    before, after = fit.predict(new, times=[median * 0.999, median]).iloc[1]
    assert before > 0.5 >= after - 1e-7
    grid = np.linspace(0, 1, 4001)
    assert_same(
        fit.predict(new, "rmst", 1)[1], np.trapezoid(fit.predict(new, times=grid), grid), 1e-3
    )


def test_a_seed_repeats_the_fit_and_leaves_global_state_alone():
    def state():
        numpy_state = np.random.get_state()[1].tolist()  # noqa: NPY002
        return (
            torch.get_rng_state().tolist(),
            numpy_state,
            random.getstate(),
            torch.get_num_threads(),
        )

    before = state()
    fits = [small(FORMULA, patients(), seed=seed, shrink=False) for seed in (1, 1, 2)]
    assert state() == before
    assert (numbers(fits[0]) == numbers(fits[1])).all()
    assert (numbers(fits[0]) != numbers(fits[2])).any()


def test_a_search_keeps_the_best_candidate():
    fit = small(FORMULA, patients(), hidden=[(), (8,)], learning_rate=[1e-8, 0.05])
    assert len(fit.search) == 4
    assert fit.settings["learning_rate"] == 0.05
    assert fit.settings["hidden"] == fit.search["hidden"][fit.search["integrated_brier"].idxmin()]
    paper = small(FORMULA, patients(), search="paper", max_trials=3).search
    assert len(paper) == 3
    assert set(paper["dropout"]) <= {0, 0.2, 0.4, 0.6}


def test_reckless_training_is_stopped_before_the_degenerate_maximum():
    law = rs.simulate.hazard_design("case1")
    options = {
        "dropout": 0,
        "weight_decay": 0,
        "learning_rate": 0.3,
        "ensemble": 1,
        "shrink": False,
    }
    fit, test = rs.deepeh(law.formula, law.sample(500, 1), **options), law.sample(200, 2)
    assert law.rise(fit.predict(test, times=np.linspace(0, 12, 50), extend=True), test) < 0.2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: small(FORMULA, patients()).coef, "importance"),
        (lambda: small(FORMULA, patients()).confint(), "no coefficients"),
        (lambda: small(FORMULA, patients(), device="abacus"), "device"),
        (lambda: small(FORMULA, patients(), dropout=2), "dropout"),
        (lambda: small(FORMULA, patients(4)), "5 events"),
        (lambda: small(FORMULA + " + strata(arm)", patients()), "strata"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(rs.RisksetError, match=message):
        call()


def test_without_the_extras_the_rest_works(tmp_path):
    small(FORMULA, patients()).save(tmp_path / "network")
    script = """
import sys
class Absent:
    def find_spec(self, name, *_):
        if name in ("torch", "matplotlib", "sklearn"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent())
import pytest, riskset as rs
lung, formula = rs.datasets.load("lung"), "Surv(time, status) ~ age"
assert rs.load("network").predict(times=1).notna().all(axis=None)
with pytest.raises(rs.RisksetError, match="pip install torch"):
    rs.deepeh(formula, lung)
with pytest.raises(rs.RisksetError, match="pip install matplotlib"):
    rs.coxph(formula, lung).plot_coef()
with pytest.raises(ImportError, match="pip install scikit-learn"):
    import riskset.sklearn
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)


@pytest.mark.parametrize(
    "mode", [torch.inference_mode, torch.no_grad, partial(torch.autocast, "cpu")]
)
def test_training_ignores_the_callers_mode(mode):
    expected = numbers(small(FORMULA, patients(), n_jobs=1))
    with mode():
        assert (numbers(small(FORMULA, patients(), n_jobs=1)) == expected).all()


def test_threads_started_during_and_after_training_keep_the_count():
    def count_in_a_new_thread():
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(torch.get_num_threads).result()

    original = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        with training._training_mode("cpu"):
            assert (torch.get_num_threads(), count_in_a_new_thread()) == (1, 3)
        small(FORMULA, patients(), ensemble=8, n_jobs=4)
        assert torch.get_num_threads() == count_in_a_new_thread() == 3
    finally:
        torch.set_num_threads(original)
