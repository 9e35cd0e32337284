"""`save` and `load`."""

import datetime
import io
import json
import subprocess
import sys
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import riskset as rs
from riskset.storage import archive
from tests.fitters import FITTERS, FORMULA, TIMES, each_fitter, each_regression, numbers, patients
from tests.storage.make_saved import SAVED, answers

VARIANTS = FITTERS | {
    "eh": rs.ehreg,
    "debiased": partial(rs.adaptive_coxnet, inference="debiased"),
    "transformed": lambda _, data: rs.coxph(
        "Surv(time, status) ~ ns(age, 2) + cut(age, 2) + poly(age, 2):I(arm == 'a') + strata(arm)",
        data,
    ),
}


def text(fit):
    return str(fit.summary() if hasattr(fit, "summary") else fit)


@pytest.mark.parametrize("data", [True, False])
def test_a_new_process_gets_identical_answers(data, tmp_path):
    fits = [fitter(FORMULA, patients()) for fitter in VARIANTS.values()]
    for number, fit in enumerate(fits):
        fit.save(tmp_path / str(number), data=data)
    script = f"""
import json, sys, riskset as rs
from tests.storage.test_saved_fits import answers, text
fits = [rs.load(f"{{sys.argv[1]}}/{{number}}") for number in range({len(fits)})]
print(json.dumps([[answers(fit), text(fit)] for fit in fits]))
"""
    found = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path], cwd=Path(__file__).parents[2], text=True
    )
    assert found.strip() == json.dumps([[answers(fit), text(fit)] for fit in fits])


@pytest.mark.parametrize(
    "path", sorted(SAVED.glob("*/*.riskset")), ids=lambda p: f"{p.parent.name} {p.stem}"
)
def test_every_released_format_opens(path):
    expected = json.loads((path.parent / "answers.json").read_text())[path.name.split(".")[0]]
    np.testing.assert_allclose(answers(rs.load(path)), expected, rtol=1e-6, atol=1e-12)


@each_regression
def test_intervals_survive_with_the_rows_and_are_refused_without(fitter, tmp_path):
    fit = fitter(FORMULA, patients())
    fit.save(tmp_path / "whole")
    fit.save(tmp_path / "bare", data=False)
    with pytest.raises(rs.RisksetError, match="data=False"):
        rs.load(tmp_path / "bare").predict()
    if fitter.func is not rs.coxnet:
        question = {"variable": "arm", "times": TIMES, "method": "bootstrap"}
        assert rs.load(tmp_path / "whole").contrast(**question).equals(fit.contrast(**question))
        with pytest.raises(rs.RisksetError, match="data=False"):
            rs.load(tmp_path / "bare").confint("survival", newdata=patients(1), times=1)


@each_fitter
def test_without_data_nothing_is_stored_by_row(fitter, tmp_path):
    data = patients(137).rename(index="patient-{}".format)
    fitter(FORMULA, data).save(tmp_path / "fit", data=False)
    assert b"patient-" not in (tmp_path / "fit").read_bytes()
    with zipfile.ZipFile(tmp_path / "fit") as file:
        shapes = [np.load(io.BytesIO(file.read(name))).shape for name in file.namelist()[1:]]
    assert not any(137 in shape for shape in shapes)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([f"p{k}" for k in range(120)], name="id"),
        pd.Index([1, "a", 2.5, None] * 30),
        pd.Index([datetime.date(2020, 1, 1)] * 120),
        pd.date_range("2020", periods=120, tz="Europe/Paris"),
        pd.period_range("2020", periods=120, freq="M"),
        pd.to_timedelta(np.arange(120), unit="D"),
        pd.CategoricalIndex(["a", "b"] * 60),
        pd.Index([2**60, None] * 60, dtype="Int64"),
        pd.MultiIndex.from_product([["a", "b"], range(60)], names=["site", None]),
    ],
    ids=lambda index: str(index.dtype),
)
def test_row_labels_survive(index, tmp_path):
    rs.coxph(FORMULA, patients().set_axis(index)).save(tmp_path / "fit")
    found = rs.load(tmp_path / "fit").residuals().index
    assert found.equals(index)
    assert found.names == index.names


def test_damaged_foreign_and_newer_files_are_refused(tmp_path):
    path = tmp_path / "fit"
    rs.coxph(FORMULA, patients()).save(path)
    whole = path.read_bytes()

    def archive_of(manifest):
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as written:
            written.writestr(
                "fit.json", json.dumps({"format": "riskset fit", "version": 1} | manifest)
            )
        return file.getvalue()

    middle = whole.index(b"\x93NUMPY") + 130
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    foreign = archive_of({"fit": {"record": "system", "fields": {}}})
    for content in (b"", whole[: len(whole) // 2], whole[:-5], flipped, b"time,status", foreign):
        path.write_bytes(content)
        with pytest.raises(rs.RisksetError, match="truncated or damaged"):
            rs.load(path)
    path.write_bytes(archive_of({"version": 99}))
    with pytest.raises(rs.RisksetError, match="upgrade riskset"):
        rs.load(path)


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(fit, file):
        file.write(b"half")
        raise OSError("disk full")

    fit = rs.coxph(FORMULA, patients())
    fit.save(tmp_path / "fit")
    monkeypatch.setattr(archive, "_write", fail)
    with pytest.raises(OSError, match="disk full"):
        fit.save(tmp_path / "fit")
    assert [path.name for path in tmp_path.iterdir()] == ["fit"]
    assert (numbers(rs.load(tmp_path / "fit")) == numbers(fit)).all()
