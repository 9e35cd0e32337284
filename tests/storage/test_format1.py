"""Awkward fits saved by release 0.1.0, against what that release said of them."""

import json

import numpy as np
import pytest

import riskset as rs
from tests.storage.format1_cases import FOLDER, INDEXES, estimates


def load(name):
    return rs.load(FOLDER / f"{name}.riskset")


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.riskset")))
def test_it_answers_as_it_did_and_again_when_saved_anew(name, tmp_path):
    expected = json.loads((FOLDER / "answers.json").read_text())[name.split(".")[0]]
    load(name).save(tmp_path / "fit")
    for fit in (load(name), rs.load(tmp_path / "fit")):
        np.testing.assert_allclose(estimates(fit), expected, rtol=1e-9, atol=1e-12)
        assert str(fit.summary() if hasattr(fit, "summary") else fit)


def test_weights_keep_their_meaning():
    samples = {name: load(name).frame.sample for name in ("counts", "robust", "clusters", "eh")}
    samples |= {name: load(name).sample for name in ("curves", "causes")}
    counts = {name for name, sample in samples.items() if sample.weight_type == "counts"}
    assert counts == {"counts", "curves"}


@pytest.mark.parametrize("name", INDEXES)
def test_row_labels_come_back(name):
    assert load(name).residuals().index.equals(INDEXES[name])


@pytest.mark.parametrize("name", ["counts", "causes"])
def test_unpooled_steps_are_not_passed_on_as_private(name, tmp_path):
    load(name).save(tmp_path / "fit", data=False)
    with pytest.raises(rs.RisksetError, match="Fit it again"):
        load(f"{name}.no-data").save(tmp_path / "fit", data=False)
