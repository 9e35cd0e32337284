"""`ehreg`'s standard errors in small samples, against its errors from a simulated truth."""

import numpy as np
import pandas as pd
import pytest

import riskset as rs


def test_an_unidentified_fits_curves_allow_for_the_bias_of_its_ridge():
    """A hundred subjects seldom separate the two parts, which matters most for unusual patients."""
    law = rs.simulate.hazard_design("ll")
    question = {"newdata": pd.DataFrame({"x1": [-2, -2, 2, 2], "x2": [0, 1, 0, 1]})}
    question["times"] = [0.2, 0.5, 1]
    fits = (rs.ehreg(law.formula, law.sample(100, seed), small_sample=False) for seed in range(150))
    tables = [fit.confint("survival", **question) for fit in fits if not fit.identified]
    assert len(tables) > 100
    truth = law.survival(*question.values()).to_numpy().ravel()
    claimed = np.mean([table["se"] ** 2 for table in tables], axis=0)
    actual = np.mean([(table["estimate"] - truth) ** 2 for table in tables], axis=0)
    assert np.sqrt(claimed / actual).mean() == pytest.approx(1, abs=0.08)


def test_the_sandwich_allows_for_the_events_spent_on_coefficients():
    rng, tables = np.random.default_rng(0), []
    for _ in range(40):
        data = pd.DataFrame(rng.normal(size=(60, 8))).add_prefix("x")
        data["time"] = np.exp(rng.logistic(size=60))
        fit = rs.ehreg("Surv(time) ~ .", data, model="aft", small_sample=False)
        if fit.identified:
            tables.append(fit.confint())
    table = pd.concat(tables)
    assert table["se"].mean() == pytest.approx(table["estimate"].std(), rel=0.15)
