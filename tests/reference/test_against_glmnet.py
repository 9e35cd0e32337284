"""glmnet's stored paths; make_glmnet.R writes them."""

import json
from pathlib import Path

import numpy as np
import pytest

import riskset as rs

PATHS = json.loads(Path(__file__).with_name("glmnet.json").read_text())
ALL = "Surv(rfstime, status) ~ age + meno + size + grade + nodes + pgr + er + hormon"
CASES = {
    "lasso": (ALL, {}),
    "breslow": (ALL, {"alpha": 0.5, "ties": "breslow"}),
    "ridge": (ALL, {"alpha": 0}),
    "unpenalized": (ALL, {"unpenalized": ["age", "hormon"]}),
    "weights": (
        ALL + " + offset(size / 100)",
        {"alpha": 0.8, "weights": 0.5 + np.arange(1, 687) % 7 / 4},
    ),
    "strata": (ALL.replace("meno", "strata(meno)"), {"ties": "breslow"}),
    "start": ("Surv(start, stop, event) ~ age + year + surgery", {}),
}


@pytest.mark.parametrize("name", CASES)
def test_paths(name):
    (formula, options), expected = CASES[name], PATHS[name]
    data = rs.datasets.load("heart" if name == "start" else "gbsg")
    path = rs.coxnet(formula, data, n_lambdas=12, lambda_min_ratio=0.01, folds=None, **options).path
    np.testing.assert_allclose(path.index, expected["lambdas"], rtol=1e-5)
    first = name == "ridge"  # glmnet reports its first ridge solution as 0
    np.testing.assert_allclose(path.iloc[int(first) :], expected["coef"][first:], atol=1e-5)
