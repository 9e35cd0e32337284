"""Tiny and degenerate data sets give a result or a refusal from every call, and never a crash."""

import os
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import riskset as rs
from tests.fitters import FITTERS

RIGHT_SIDES = [
    "x",
    "x + g",
    "1",
    "x + strata(g)",
    "x * g",
    "g + cluster(id)",
    "x + offset(z)",
    "x + z",
]
OPTIONS = {
    "adaptive_coxnet": [{}, {"tune": "cv"}, {"inference": "debiased"}, {"unpenalized": "x"}],
    "ehreg": [{}, {"model": "eh"}, {"model": "ah"}, {"estimator": "likelihood"}],
    "deepeh": [{}, {"model": "aft"}, {"model": "cox"}],
}


def awkward(rng):
    n = rng.choice([2, 3, 6, 12, 40])
    x = [rng.normal(size=n), rng.random(n) < 0.2, np.exp(5 * rng.normal(size=n)), np.arange(n)]
    time = [
        rng.exponential(size=n),
        rng.integers(1, 3, n),
        np.ones(n),
        np.arange(1, n + 1),
        np.exp(9 * rng.normal(size=n)),
    ]
    data = pd.DataFrame(
        {"time": time[rng.integers(5)], "x": 1.0 * x[rng.integers(4)], "z": 3 * rng.normal(size=n)}
    )
    weights = [None, None, rng.integers(0, 4, n), np.exp(3 * rng.normal(size=n))][rng.integers(4)]
    data = data.assign(
        status=rng.random(n) < rng.choice([0.2, 0.7, 1]), g=rng.choice(["a", "b", "c"], n)
    )
    return data.assign(id=rng.integers(0, 4, n), start=data["time"] * rng.random(n)), weights


def calls(fit, data):
    times, new = [0, 0.5, 1, 30], data[:2]
    yield lambda: str(fit)
    if hasattr(fit, "groups"):
        yield from (
            lambda: str(fit.summary()),
            lambda: fit.summary(times),
            lambda: fit.contrast(times=times),
        )
        yield from (
            lambda: fit.confint(times=times, band=True),
            lambda: fit.confint("rmst", times=times),
        )
    for method in getattr(fit, "methods", ()):
        if not hasattr(fit, "history"):
            yield lambda method=method: str(fit.summary(method))
        for question in (
            {"what": "survival", "times": times, "band": True},
            {"what": "rmst", "times": times},
            {"what": "quantile"},
        ):
            yield lambda method=method, question=question: fit.confint(
                newdata=new, method=method, **question
            )
    if hasattr(fit, "design"):
        yield from (lambda: str(fit.summary()), lambda: fit.contrast("g", "rmst", times=times))
        yield from (lambda: str(rs.evaluate(fit, data)), lambda: rs.validate(fit, n_resamples=2))
        yield lambda: rs.evaluate(fit, data, data["time"].median()).by_time
        yield lambda: rs.evaluate(fit, data).calibration()
        for kind in ("hazard", "rmst", "median", "lp"):
            yield lambda kind=kind: fit.predict(new, kind, times, extend=True)
    for name in ("zph", "anova", "basehaz", "residuals", "importance", "test_submodels"):
        if hasattr(fit, name):
            yield getattr(fit, name)


@pytest.mark.parametrize("seed", range(int(os.environ.get("RISKSET_FUZZ", 1500)) // 100))
@pytest.mark.parametrize("name", FITTERS)
def test_a_result_or_a_refusal(name, seed):
    rng = np.random.default_rng([seed, len(name)])
    data, weights = awkward(rng)
    weight_type = "counts" if weights is not None and weights.dtype.kind == "i" else None
    left = "Surv(start, time, status)" if rng.random() < 0.2 else "Surv(time, status)"
    right = rng.choice(
        ["g", "g + cluster(id)", "g + strata(id)"] if name.startswith("surv") else RIGHT_SIDES
    )
    with warnings.catch_warnings(action="ignore", category=rs.RisksetWarning):
        try:
            fit = FITTERS[name](
                f"{left} ~ {right}",
                data,
                weights=weights,
                weight_type=weight_type,
                **rng.choice(OPTIONS.get(name, [{}])),
            )
        except rs.RisksetError:
            return
        for call in calls(fit, data):
            with suppress(rs.RisksetError):
                table = call()
                if isinstance(table, pd.DataFrame) and {"estimate", "lower", "upper"} <= {*table}:
                    assert not (table["lower"] > table["upper"] + 1e-9).any()
