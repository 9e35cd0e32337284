"""Resampled standard errors, against refitting the model under each resample's weights."""

import numpy as np
import pytest

import riskset as rs
from riskset.inference.resampling import Multipliers
from tests.fitters import FORMULA, patients


@pytest.mark.parametrize("method", ["bootstrap", "perturbation"])
def test_a_curves_error_is_its_refits_spread_relative_to_their_mean(method):
    data = patients(60).sort_values("time").assign(w=lambda d: 0.2 + (d["age"] % 4) ** 2)
    new, times = {"age": [45, 75], "arm": ["a", "b"]}, [0.3, 1]

    def fitted(weights):
        return rs.coxph(
            FORMULA, data, weights=weights, ties="breslow", small_sample=False, n_resamples=40
        )

    fit = fitted(data["w"])
    draws = Multipliers(scheme=method, seed=0, n_rows=60).draw(range(40))
    refits = [fitted(data["w"] * draw) for draw in draws]
    np.testing.assert_allclose(
        fit.confint(method=method)["se"],
        np.std([refit.coef for refit in refits], axis=0, ddof=1),
        rtol=2e-3,
    )
    cumhaz = np.array([refit.predict(new, "cumhaz", times).to_numpy().ravel() for refit in refits])
    table = fit.confint("cumhaz", newdata=new, times=times, method=method)
    np.testing.assert_allclose(
        table["se"] / table["estimate"], cumhaz.std(axis=0, ddof=1) / cumhaz.mean(axis=0), rtol=2e-3
    )
