"""Awkward fits in format 1. With release 0.1.0, `python -m tests.storage.format1_cases` wrote them.

The files and that release's answers in tests/storage/format1 stay as they are.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import riskset as rs
from tests.fitters import TIMES, patients

FOLDER = Path(__file__).with_name("format1")
INDEXES = {
    "dateutil": pd.date_range("2020-03-01", periods=60, tz="dateutil/Europe/London", name="day"),
    "multi": pd.MultiIndex.from_product([["a", "b"], range(30)], names=["site", None]),
    "mixed": pd.Index([1, "a", 2.5, None, (1, 2)] * 12),
}


def cohort():
    data, rows = patients(60), np.arange(60)
    return data.assign(
        count=1 + rows % 3,
        share=0.5 + rows % 7 / 4,
        centre=rows % 12,
        entry=data["time"] * (rows % 4) / 8,
        cause=data["status"] * (1 + rows % 2),
        shift=np.sin(rows) / 3,
    )


def fits():
    data, y = cohort(), "Surv(time, status) ~ "
    return {
        "counts": rs.coxph(y + "age + strata(arm) + offset(shift)", data, weights="count"),
        "robust": rs.coxph(y + "age + arm", data, weights="count", robust=True),
        "clusters": rs.coxph(
            "Surv(entry, time, status) ~ age + cluster(centre)", data, weights="count"
        ),
        "splines": rs.coxph(y + "ns(age, 3) + poly(shift, 2) + cut(count, 2)", data),
        "debiased": rs.adaptive_coxnet(y + "age + arm", data, inference="debiased"),
        "path": rs.coxnet(y + "age + arm", data, n_lambdas=4, folds=None).at(0.01),
        "eh": rs.ehreg(y + "age + shift", data, weights="share"),
        "causes": rs.survfit("Surv(time, factor(cause)) ~ arm", data, weights="share"),
        "curves": rs.survfit("Surv(entry, time, status) ~ 1", data, weights="count", stype=2),
        "peto": rs.survdiff(y + "arm + strata(count)", data, weights="share", rho=1),
    } | {name: rs.coxph(y + "age", data.set_axis(index)) for name, index in INDEXES.items()}


def estimates(fit):
    """What no change to the methods of inference may move."""
    if hasattr(fit, "chisq"):
        return [*fit.table.to_numpy().ravel().tolist(), fit.chisq]
    if hasattr(fit, "groups"):
        return fit.predict(TIMES).to_numpy().ravel().tolist()
    new = cohort()[:3].drop(columns="entry")  # with it, curves would be given survival to then
    kinds = (("survival", TIMES), ("rmst", TIMES), ("hazard", TIMES), ("lp", None))
    predictions = [np.ravel(fit.predict(new, *kind)) for kind in kinds]
    return np.concatenate([fit.coef, *predictions]).tolist()


def main():
    FOLDER.mkdir()
    made = fits()
    for name, fit in made.items():
        fit.save(FOLDER / f"{name}.riskset")
        if name in ("counts", "debiased", "eh", "causes"):
            fit.save(FOLDER / f"{name}.no-data.riskset", data=False)
    expected = {name: estimates(fit) for name, fit in made.items()}
    (FOLDER / "answers.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    main()
