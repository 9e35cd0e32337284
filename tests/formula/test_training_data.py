"""Real tables, through every fitter: the clean result, or a refusal that names the cause."""

import io
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import riskset as rs
from tests.fitters import FORMULA, assert_same, each_fitter, each_regression, numbers, patients


@cache
def clean(fitter):
    return numbers(fitter(FORMULA, patients()))


def changed(column, value, row=3):
    def change(data):
        values = data[column].astype(object if isinstance(value, str) else float)
        return data.assign(**{column: values.mask(data.index == row, value)})

    return change


def read_only(data):
    columns = {name: np.array(column) for name, column in data.items()}
    for column in columns.values():
        column.flags.writeable = False
    return columns


def untidy_csv(data):
    text = data.assign(arm=data["arm"] + " ").to_csv(index=False, float_format="%.17g")
    return pd.read_csv(io.StringIO(text.replace("\n", "\n,,,\n", 3) + ",,,\n\n"))


SAME = {
    "1/2": lambda d: d.assign(status=d["status"] + 1),
    "boolean": lambda d: d.assign(status=d["status"] == 1),
    "text 0/1": lambda d: d.assign(status=d["status"].astype(str)),
    "text 1/2": lambda d: d.assign(status=" " + (d["status"] + 1).astype(str)),
    "text TRUE/false": lambda d: d.assign(status=d["status"].map({1: "TRUE", 0: "false"})),
    "categorical event": lambda d: d.astype({"status": "category"}),
    "times as text": lambda d: d.assign(time=d["time"].map(" {!r} ".format)),
    "ages as text": lambda d: d.assign(age=" " + d["age"].astype(str)),
    "some cells as text": lambda d: changed("age", f"{d['age'][3]} ")(d),
    "padding": lambda d: changed("arm", f" {d['arm'][3]} ")(d),
    "durations": lambda d: d.assign(time=pd.to_timedelta(d["time"], unit="D")),
    "nullable": lambda d: d.convert_dtypes(),
    "arrow": lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
    "small types": lambda d: d.astype({"age": "float32", "status": "uint8"}),
    "objects": lambda d: d.astype(object),
    "unused level": lambda d: d.assign(arm=pd.Categorical(d["arm"], ["z", "a", "b", "c"])),
    "polars": pl.from_pandas,
    "lazy": lambda d: pl.from_pandas(d).lazy(),
    "polars series": lambda d: pl.from_pandas(d).to_dict(),
    "arrow arrays": lambda d: {name: pa.array(column) for name, column in d.items()},
    "arrow batch": pa.RecordBatch.from_pandas,
    "arrow table": pa.Table.from_pandas,
    "read-only arrays": read_only,
    "series with other labels": lambda d: dict(d) | {"age": d["age"].set_axis(d.index[::-1])},
    "repeated labels": lambda d: d.set_axis([7] * len(d)),
    "two levels of labels": lambda d: d.set_index([d["arm"].rename("k"), d.index % 2]),
    "unused columns": lambda d: d.assign(a=np.nan, b=[[1]] * len(d), c=np.inf),
    "untidy file": untidy_csv,
    "a row with a missing mark": lambda d: pd.concat([d, changed("age", "n/a", 0)(d[:1])]),
}
REFUSED = {
    "0/1/2": (changed("status", 2), r"status holds 0, 1, 2.*status == 2.*competing.*overstates"),
    "words": (lambda d: d.assign(status=d["status"].map({1: "dead", 0: "alive"})), '== "dead"'),
    "fractions": (changed("status", 0.5), "0, 0.5, 1"),
    "swapped": (lambda d: d.assign(status=d["time"], time=d["status"]), "The time comes first"),
    "no events": (lambda d: d.assign(status=0), "no events"),
    "no rows": (lambda d: d[:0], "no rows"),
    "one row": (lambda d: d[:1], "one row"),
    "empty column": (lambda d: d.assign(age=np.nan), "No rows.*age"),
    "negative time": (changed("time", -1), r"time is negative in 1 row \(3\)"),
    "infinite time": (changed("time", np.inf), "time is infinite"),
    "dates as times": (lambda d: d.assign(time=pd.Timestamp(0)), "time holds dates"),
    "decimal comma": (changed("time", "1,5"), "time.*'1,5'.*decimal"),
    "a word among numbers": (changed("age", "old"), "age.*'old'"),
    "a limit among numbers": (changed("age", "<40"), "age.*'<40'"),
    "case": (changed("arm", "A"), "arm.*'A', 'a'"),
    "width": (changed("arm", "ａ"), "arm.*'a', 'ａ'"),
    "misspelt": (lambda d: d.rename(columns={"age": "Age "}), "Did you mean `Age `"),
    "repeated name": (lambda d: pd.concat([d, d["age"]], axis=1), "several columns named 'age'"),
    "in the index": (lambda d: d.set_index("age"), "reset_index"),
    "lists": (lambda d: d.assign(age=[[1]] * len(d)), "age holds lists"),
    "a path": (lambda d: "patients.csv", "read_csv"),
}


@each_fitter
@pytest.mark.parametrize("change", SAME.values(), ids=SAME)
def test_the_same_data_in_another_form(fitter, change):
    assert_same(numbers(fitter(FORMULA, change(patients()))), clean(fitter), 1e-6)


@each_fitter
@pytest.mark.parametrize(("change", "message"), REFUSED.values(), ids=REFUSED)
def test_refusals(fitter, change, message):
    with pytest.raises(rs.RisksetError, match=message):
        fitter(FORMULA, change(patients()))


@each_regression
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (changed("age", np.inf), "age is infinite"),
        (changed("age", 1e300), "age is beyond"),
        (changed("arm", "."), "arm holds '.'"),
        (lambda d: d.assign(age=(d["age"] % 4).astype(str)), r"as.numeric\(age\) or factor\(age\)"),
        (lambda d: d.assign(age=(d["age"] % 3).astype(str) + ",5"), "decimal"),
        (lambda d: d.assign(age=(d["age"] % 10 * 951).map("{:,.1f}".format)), "thousands"),
        (lambda d: d.assign(age=(d["age"] % 5).map("${:.2f}".format)), "must hold numbers"),
        (lambda d: d.assign(id=[f"P{k}" for k in d.index]), "id looks like an ID"),
        (lambda d: d.assign(**{"Unnamed: 0": d.index}), "no heading"),
        (lambda d: d.assign(seen=pd.Timestamp(0)), "seen holds dates"),
    ],
)
def test_refused_covariates(fitter, change, message):
    with pytest.raises(rs.RisksetError, match=message):
        fitter("Surv(time, status) ~ .", change(patients()))


@each_fitter
def test_missing_values_drop_a_row_once(fitter):
    data = patients().assign(w=1.0)
    gaps = data[:4].assign(
        status=[np.nan, 1, 1, 1], arm=["a", None, None, "a"], w=[1, 1, np.nan, 0]
    )
    formula, whole = FORMULA.replace("status", "status == 1"), pd.concat([gaps, data])
    fit = fitter(formula, whole, weights="w")
    assert (fit.n, fit.n_dropped) == (120, 4)
    assert_same(numbers(fit), clean(fitter), 1e-6)
    with pytest.raises(rs.RisksetError, match=r"missing in arm \(2\)"):
        fitter(formula, whole, weights="w", na_action="raise")


@each_fitter
@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([-1] + [1] * 119, "negative"),
        ([1] * 3, "120 rows"),
        ("wt", "no column 'wt'"),
        ([0] * 120, "are 0"),
    ],
)
def test_refused_weights(fitter, weights, message):
    with pytest.raises(rs.RisksetError, match=message):
        fitter(FORMULA, patients(), weights=weights)


@each_fitter
def test_the_fit_and_the_data_do_not_affect_each_other(fitter):
    columns = {name: np.array(column) for name, column in patients().items()}
    data = pd.DataFrame(columns, copy=False)
    fit = fitter(FORMULA, data)
    pd.testing.assert_frame_equal(data, patients())
    columns["time"][:], columns["age"][:] = 1, 1
    assert_same(numbers(fit), clean(fitter))


@each_fitter
def test_differences_of_dates_are_days(fitter):
    data = patients().assign(begin=pd.Timestamp("2020-03-01", tz="Europe/Paris"))
    data["end"] = data["begin"] + pd.to_timedelta(data.pop("time"), unit="D")
    fit = fitter(FORMULA.replace("time", "end - begin"), data)
    assert_same(numbers(fit), clean(fitter), 1e-5)
    assert "Times are in days" in str(fit.summary() if hasattr(fit, "summary") else fit)


@each_fitter
def test_a_row_censored_at_0_is_accepted(fitter):
    data = patients()
    fit = fitter(FORMULA, pd.concat([data, data[:1].assign(time=0.0, status=0)]))
    assert fit.n == 121
    assert np.isfinite(numbers(fit)).all()


@pytest.mark.parametrize("fitter", [rs.ehreg, rs.deepeh])
def test_what_log_time_models_refuse(fitter):
    data = patients().assign(start=-1.0)
    with pytest.raises(rs.RisksetError, match=r"1 event at time 0 \(rows: 3\)"):
        fitter(FORMULA, changed("time", 0)(data.assign(status=1)))
    with pytest.raises(rs.RisksetError, match="start-stop"):
        fitter("Surv(start, time, status) ~ age", data)
    with pytest.raises(rs.RisksetError, match=r"offset\(\)"):
        fitter(FORMULA + " + offset(age)", data)


@pytest.mark.parametrize("fitter", [rs.coxph, rs.coxnet, rs.adaptive_coxnet, rs.survfit])
def test_start_must_precede_stop(fitter):
    data = patients()
    for start in (data["time"][3], data["time"][3] * (1 - 1e-15)):
        with pytest.raises(rs.RisksetError, match=r"start is not before time in 1 row \(3\)"):
            fitter(
                "Surv(start, time, status) ~ arm", changed("start", start)(data.assign(start=-1))
            )


@each_regression
def test_constant_and_collinear_columns_are_harmless(fitter):
    data = patients().assign(one=1.0, site="x", twice=lambda d: 2 * d["age"])
    fit = fitter("Surv(time, status) ~ age + one + site + twice + arm", data)
    assert np.isfinite(fit.predict(data, times=0.3)).all(axis=None)
    if fitter.func is not rs.deepeh:
        assert fit.coef[["one", "sitex"]].isna().all()
        assert "Not estimable" in str(fit.summary())


@each_regression
def test_far_more_columns_than_events(fitter):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.standard_normal((50, 200))).add_prefix("g")
    data = data.assign(time=rng.exponential(size=50), status=np.arange(50) < 6)
    if fitter.func in (rs.coxph, rs.ehreg):
        with pytest.raises((rs.RisksetError, rs.RisksetWarning), match="adaptive_coxnet"):
            fitter("Surv(time, status) ~ .", data)
    else:
        fit = fitter("Surv(time, status) ~ .", data)
        assert np.isfinite(fit.predict(data, times=0.1)).all(axis=None)
        assert "n = 50" in str(fit.summary())


@each_fitter
def test_a_column_known_only_at_the_event_warns(fitter):
    data = patients().assign(arm=lambda d: d["arm"].where(d["status"] == 1))
    with pytest.warns(rs.RisksetWarning, match="Every censored row.*missing arm"):
        fitter(FORMULA, data)


def test_long_ids_stay_distinct():
    data = patients()
    ids = pd.Series(2**60 + data.index // 2)
    expected = rs.coxph(FORMULA + " + cluster(id)", data.assign(id=data.index // 2)).vcov
    for column in (ids, ids.astype("Int64"), ids.astype(str), ids.astype(object)):
        assert_same(
            rs.coxph(FORMULA + " + cluster(id)", data.assign(id=column)).vcov.values, expected
        )


def test_a_spreadsheet():
    data, file = patients(), io.BytesIO()
    sheet = changed("age", str(data["age"][3]))(data).reindex([-1, *data.index])
    sheet.to_excel(file, index=False)
    assert_same(rs.coxph(FORMULA, pd.read_excel(file)).coef, rs.coxph(FORMULA, data).coef)
