"""What storage asks of a new model's folder."""

import json
import sys
import zipfile
from importlib import import_module

import numpy as np
import pytest

import riskset as rs
from riskset import models
from riskset.storage.privacy import without_patients
from tests.fitters import FORMULA, patients

STATE = """
from dataclasses import dataclass
from riskset.storage import Saveable
from riskset.storage.layout import Layout

@dataclass
class Rates(Saveable):
    rates: object

    def _without_rows(self):
        return self

LAYOUTS = {"rates": Layout(Rates, "rates")}
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty model named `extra`, on the path of `riskset.models`."""
    (tmp_path / "extra").mkdir()
    (tmp_path / "extra" / "__init__.py").touch()
    monkeypatch.setattr(models, "__path__", [*models.__path__, str(tmp_path)])
    yield tmp_path / "extra"
    for name in ("riskset.models.extra", "riskset.models.extra.state"):
        sys.modules.pop(name, None)
    vars(models).pop("extra", None)


def test_a_folder_on_the_path_is_saved_and_loaded(folder, tmp_path):
    (folder / "state.py").write_text(STATE)
    import_module("riskset.models.extra.state").Rates(np.array([0.5, 2])).save(tmp_path / "fit")
    assert rs.load(tmp_path / "fit").rates.tolist() == [0.5, 2]


def test_a_folder_without_a_state_is_not_imported(folder, tmp_path):
    with zipfile.ZipFile(tmp_path / "fit", "w") as file:
        manifest = {"format": "riskset fit", "version": 2, "model": "extra"}
        file.writestr("fit.json", json.dumps(manifest))
    with pytest.raises(rs.RisksetError, match="does not know"):
        rs.load(tmp_path / "fit")
    assert "riskset.models.extra" not in sys.modules


def test_a_model_with_nothing_to_pool_loses_its_rows_and_hides_rare_values():
    data = patients(400).assign(dose=np.r_[7.3137, 3.1, np.zeros(398)])
    bare = without_patients(rs.coxph(FORMULA, data))
    assert bare.frame is None
    assert without_patients(bare) is bare
    with pytest.raises(rs.RisksetError, match="mean of dose"):
        without_patients(rs.coxph(FORMULA + " + dose", data))
