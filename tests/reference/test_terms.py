"""The functions of a formula against R's model.matrix, whose answers make_terms.R stores."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from riskset.formula import RowOptions, model_frame

ANSWERS = json.loads(Path(__file__).with_name("terms.json").read_text("utf-8"))
DATA = pd.DataFrame(ANSWERS["data"]).astype({"dose": float, "day": "M8[s]"}).assign(time=1.0)


@pytest.mark.parametrize("answer", ANSWERS["matrices"], ids=lambda answer: answer["right"][:40])
def test_names_and_columns_are_rs(answer):
    frame = model_frame(f"Surv(time) ~ {answer['right']}", DATA, RowOptions())
    design = frame.design
    assert list(design.names) == answer["names"]
    x = frame.sample.in_input_order(frame.sample.x)
    np.testing.assert_allclose(x + design.centre, answer["x"], atol=1e-9)
    # One row at a time, and with whole numbers as integers, new rows are read in the same way.
    for place, label in enumerate(frame.index[:5]):
        new = design.covariates(DATA.loc[[label]].astype({"dose": int, "count": float}))
        np.testing.assert_allclose(new.covariates.x[0], x[place], atol=1e-9)
