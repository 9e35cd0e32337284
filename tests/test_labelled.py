"""Results share no labels and no numbers with the fit, or with each other."""

import pytest

import riskset as rs

LUNG = rs.datasets.load("lung")
FIT = rs.coxph("Surv(time, status) ~ age + sex", LUNG)
CURVES = rs.survfit("Surv(time, status) ~ sex", LUNG)
RESULTS = {
    "summary": lambda: FIT.summary().table,
    "confint": FIT.confint,
    "survival": lambda: FIT.confint("survival", newdata=LUNG[:3], times=[100]),
    "predict": lambda: FIT.predict(LUNG, times=[100]),
    "fitted": lambda: FIT.predict(times=[100]),
    "vcov": lambda: FIT.vcov,
    "dfbeta": lambda: FIT.residuals("dfbeta"),
    "zph": lambda: FIT.zph().table,
    "life table": lambda: CURVES.summary().table,
    "medians": lambda: CURVES.table,
    "log-rank": lambda: rs.survdiff("Surv(time, status) ~ sex", LUNG).table,
}


@pytest.mark.parametrize("name", RESULTS)
def test_editing_a_result_changes_no_later_one(name):
    edited = RESULTS[name]()
    before = edited.to_csv(), edited.columns.name
    edited.index.name = edited.columns.name = "edited"
    edited.loc[:, edited.dtypes == "float64"] = -1.0
    if edited.columns.dtype == object:  # pandas 2, which lets a label be overwritten
        edited.columns.values[0] = "edited"
    again = RESULTS[name]()
    assert (again.to_csv(), again.columns.name) == before
    assert LUNG.index.name is None
