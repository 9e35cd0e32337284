"""`save` and `load`."""

import dataclasses
import datetime
import json
import os
import subprocess
import sys
import zipfile
import zoneinfo
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from dateutil import tz

import riskset as rs
from riskset.storage import archive
from tests.fitters import FITTERS, FORMULA, TIMES, each_regression, numbers, patients
from tests.storage.make_saved import SAVED, answers

VARIANTS = FITTERS | {
    "eh": rs.ehreg,
    "debiased": partial(rs.adaptive_coxnet, inference="debiased"),
    "transformed": lambda _, data, **options: rs.coxph(
        "Surv(time, status) ~ ns(age, 2) + cut(age, 2) + poly(age, 2):I(arm == 'a') + strata(arm)",
        data,
        **options,
    ),
}


def text(fit):
    return str(fit.summary() if hasattr(fit, "summary") else fit)


def assert_identical(found, expected, where="fit"):
    """Field by field, so that a field that no layout lists is noticed."""
    if dataclasses.is_dataclass(expected):
        assert type(found) is type(expected), where
        for field in (field for field in dataclasses.fields(expected) if field.compare):
            parts = getattr(found, field.name), getattr(expected, field.name)
            assert_identical(*parts, f"{where}.{field.name}")
    elif isinstance(expected, dict):
        assert_identical(list(found.items()), list(expected.items()), where)
    elif isinstance(expected, list | tuple):
        for parts in zip(found, expected, strict=True):
            assert_identical(*parts, where)
    elif isinstance(expected, pd.Index | pd.DataFrame):
        assert found.equals(expected), where
    else:
        np.testing.assert_array_equal(found, expected, where)


@pytest.mark.parametrize("fitter", VARIANTS.values(), ids=VARIANTS)
def test_every_field_is_saved(fitter, tmp_path):
    data = patients().assign(w=np.linspace(1, 2, 120), who=np.arange(120))
    fit = fitter(FORMULA, data, weights="w", id="who")
    for whole in (fit, fit._without_rows()):
        whole.save(tmp_path / "fit")
        found = rs.load(tmp_path / "fit")
        if getattr(whole, "kept_tables", None):
            assert found.summary().table.equals(whole.summary().table)
            found, whole = (dataclasses.replace(f, kept_tables=None) for f in (found, whole))
        assert_identical(found, whole)


def test_a_new_process_gets_identical_answers(tmp_path):
    fits = [fitter(FORMULA, patients()) for fitter in VARIANTS.values()]
    for number, fit in enumerate(fits):
        fit.save(tmp_path / str(number))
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
    stored = json.loads((path.parent / "answers.json").read_text())
    expected = stored.get(path.stem) or stored[path.name.split(".")[0]]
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


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([f"p{k}" for k in range(120)], name="id"),
        pd.Index([1, "a", 2.5, None] * 30),
        pd.Index([datetime.date(2020, 1, 1)] * 120),
        pd.date_range("2020", periods=120, tz="Europe/Paris"),
        pd.date_range("2020", periods=120, tz="dateutil/Europe/London"),
        pd.date_range("2020", periods=120, tz=tz.tzutc()),
        pd.date_range("2020", periods=120, tz=tz.tzoffset(None, 19800)),
        pd.date_range("2020", periods=120, tz=tz.tzlocal()),
        pd.date_range("2020", periods=120, tz=zoneinfo.ZoneInfo("Asia/Tokyo"), freq="500ms"),
        pd.date_range("2020", periods=120, tz=datetime.timezone(datetime.timedelta(hours=2), "X")),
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
    assert found.equals(index) or list(map(str, found)) == list(map(str, index))
    assert found.equals(index) or index.tz
    assert found.names == index.names


def rewritten(path, change):
    """The archive with its manifest changed, and with checksums that hold."""
    with zipfile.ZipFile(path) as source:
        members = {name: source.read(name) for name in source.namelist()}
    members["fit.json"] = json.dumps(change(json.loads(members["fit.json"])))
    with zipfile.ZipFile(path.with_name("changed"), "w") as target:
        for name, content in members.items():
            target.writestr(name, content)
    return path.with_name("changed")


def test_truncated_and_foreign_files_are_refused(tmp_path):
    path = tmp_path / "fit"
    rs.coxph(FORMULA, patients()).save(path)
    whole = path.read_bytes()
    foreign = rewritten(path, lambda manifest: manifest | {"format": "other"}).read_bytes()
    for content in (b"", whole[: len(whole) // 2], whole[:-5], b"time,status", foreign):
        path.write_bytes(content)
        with pytest.raises(rs.RisksetError, match="truncated or damaged"):
            rs.load(path)


def test_what_this_release_does_not_know_is_refused(tmp_path):
    path = tmp_path / "fit"
    rs.coxph(FORMULA, patients()).save(path)
    changes = [{"version": 99}, {"fitter": "survreg"}, {"fit": {"frailty": 1}}]
    changes += [{"model": name} for name in ("parametric", "fit", "../storage", "cox.fit", "")]
    for change in changes:
        with pytest.raises(rs.RisksetError, match="upgrade riskset"):
            rs.load(rewritten(path, lambda manifest, change=change: manifest | change))


def test_the_design_is_stored_once_and_no_class_is_named(tmp_path):
    rs.coxph(FORMULA, patients()).save(tmp_path / "fit")
    content = (tmp_path / "fit").read_bytes()
    assert content.count(FORMULA.encode()) == 1
    assert b"CoxFit" not in content


@pytest.mark.parametrize("version", [1, 2])
def test_a_flipped_bit_is_refused_or_harmless(version, tmp_path):
    """Each bit of each kind of record in the archive, and a sample of all the other bits."""
    path = tmp_path / "fit"
    path.write_bytes((SAVED / "1" / "coxph.riskset").read_bytes())
    expected = rs.load(path)
    if version == 2:
        expected.save(path)
    whole = path.read_bytes()
    with zipfile.ZipFile(path) as file:
        member = file.getinfo("1.npy").header_offset
    entry = whole.rindex(b"PK\x01\x02", 0, whole.rindex(b"7.npy"))
    places = [*range(member, member + 140), *range(entry, entry + 51), *range(-22, 0)]
    bits = [8 * place + bit for place in places for bit in range(8)]
    refusals = []
    for number in [*bits, *range(0, 8 * len(whole), 101)]:
        content = bytearray(whole)
        content[number // 8] ^= 1 << number % 8
        path.write_bytes(content)
        try:
            assert_identical(rs.load(path), expected)
        except rs.RisksetError as error:
            refusals.append(str(error))
    assert all("damaged" in refusal for refusal in refusals)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs POSIX files")
def test_only_an_ordinary_writable_file_is_replaced(tmp_path):
    fit = rs.coxph(FORMULA, patients())
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link").symlink_to("pipe")
    (tmp_path / "folder").mkdir()
    (tmp_path / "locked").write_text("kept")
    (tmp_path / "locked").chmod(0o444)
    for name in ("pipe", "link", "folder", "locked", "missing/fit"):
        with pytest.raises(rs.RisksetError, match="read-only" if name == "locked" else "ordinary"):
            fit.save(tmp_path / name)
    assert (tmp_path / "link").is_fifo()
    assert (tmp_path / "locked").read_text() == "kept"
    assert len(list(tmp_path.iterdir())) == 4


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
