"""Writes a fit of each model in the current format: `python -m tests.storage.make_saved`.

It replaces the current version's folder, so run it only until that version is released.
"""

import json
from pathlib import Path

import riskset as rs
from riskset.storage.archive import VERSION
from tests.fitters import FITTERS, FORMULA, numbers, patients

SAVED = Path(__file__).with_name("saved")


def answers(fit):
    table = fit.summary().table if hasattr(fit, "summary") else fit.table
    return [
        *numbers(fit).ravel().tolist(),
        *table.select_dtypes("number").to_numpy().ravel().tolist(),
    ]


def main():
    folder, expected = SAVED / str(VERSION), {}
    folder.mkdir(exist_ok=True)
    for name, fitter in FITTERS.items():
        fit = fitter(FORMULA, patients(40))
        expected[name] = answers(fit)
        fit.save(folder / f"{name}.riskset")
        fit.save(folder / f"{name}.no-data.riskset", data=False)
        expected[f"{name}.no-data"] = answers(rs.load(folder / f"{name}.no-data.riskset"))
    (folder / "answers.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    main()
