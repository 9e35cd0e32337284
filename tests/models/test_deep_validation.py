"""The scores that weigh `deepeh`'s networks against its linear model."""

import numpy as np
import pandas as pd
import pytest

from tests.fitters import REGRESSIONS


def test_validation_finds_no_signal_in_noise():
    """On its own training rows, a model with this many covariates has a concordance near 0.7."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(200, 60))).add_prefix("x")
    data["time"] = rng.exponential(size=200)
    fit = REGRESSIONS["deepeh"]("Surv(time) ~ .", data, model="cox", ensemble=5)
    scores = fit.summary().table
    assert scores["concordance"].tolist() == pytest.approx([0.5] * 3, abs=0.08)
    assert scores["integrated_brier"]["combined"] <= scores["integrated_brier"].min() + 1e-12
