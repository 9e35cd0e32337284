"""Tables of other libraries: their types, their orders of levels, and their dates."""

import datetime as dt
import enum
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import riskset as rs
from riskset.formula import RowOptions, Takes, as_frame, model_frame

BASE = {"time": [1.0, 2, 3, 4, 5, 6], "x": [0.3, 0.1, 0.9, 0.5, 0.2, 0.7]}
GRADES = ["mid", "high", "low", None, "low", "mid"]
ORDER = ["low", "mid", "high"]
Grade = enum.StrEnum("Grade", ORDER)
MEMBERS = [grade and Grade(grade) for grade in GRADES]
DICTIONARY = pa.array(pd.Categorical(GRADES, ORDER))


def frame(right, data, left="Surv(time)", **options):
    return model_frame(f"{left} ~ {right}", data, RowOptions(**options))


def column(right, data):
    found = frame(right, data)
    return (found.sample.in_input_order(found.sample.x) + found.design.centre)[:, 0]


def test_polars_needs_no_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
import polars as pl, riskset as rs
lung = rs.datasets.load("lung")
data = pl.DataFrame({name: lung[name].to_numpy() for name in ("time", "status", "sex")})
data = data.with_columns(arm=pl.col("sex").replace_strict({1: "a", 2: "b"}))
for table in (data, data.cast({"arm": pl.Categorical}).lazy()):
    assert round(rs.coxph("Surv(time, status) ~ arm", table).coef["armb"], 4) == -0.5310
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def exotic_tables():
    extras = {"big": pl.Series([2**100] * 6, dtype=pl.Int128), "list": [[1]] * 6, "none": None}
    extras |= {"object": pl.Series([object()] * 6, dtype=pl.Object), "struct": [{"a": 1}] * 6}
    union = pa.UnionArray.from_sparse(pa.array([0] * 6, pa.int8()), [pa.array(range(6))])
    table = pl.DataFrame(BASE | extras)
    return [table, table.lazy(), pa.table(BASE | {"union": union})]


@pytest.mark.parametrize("table", exotic_tables(), ids=["polars", "lazy", "arrow"])
def test_unused_columns_may_hold_anything(table):
    assert column("x", table) == pytest.approx(BASE["x"])
    assert as_frame(table)["x"].tolist() == BASE["x"]
    assert len(rs.split("Surv(time) ~ .", table, cut=[5.5])) == 7
    with pytest.raises(rs.RisksetError, match="Did you mean time"):
        frame("x", table, "Surv(tim)")


def test_a_lazy_query_computes_only_the_columns_used():
    table = pl.LazyFrame(BASE | {"g": [*"aabbcc"]}).with_columns(fails=pl.col("g").cast(pl.Int8))
    found = frame("x", table, subset='g != "c"', cluster="g")
    assert len(found.sample) == 4
    assert found.design.outcomes(table, RowOptions())[0].cluster.max() == 2
    assert len(frame("1", table).design.covariates(table).complete) == 6


def test_an_arrow_table_keeps_the_labels_of_its_pandas_rows():
    found = frame(".", pa.Table.from_pandas(pd.DataFrame(BASE, index=[*"abcdef"])))
    assert (found.design.names, list(found.index)) == (("x",), [*"abcdef"])


IDS = [2**60, 2**60 + 1, 2**60 + 2, None, 2**60, 2**60 + 1]


@pytest.mark.parametrize("kind", [dict, pl.DataFrame, pl.LazyFrame, pa.table])
def test_long_ids_beside_a_null_stay_distinct(kind):
    assert frame("x + cluster(k)", kind(BASE | {"k": IDS})).sample.cluster.tolist() == [
        0,
        1,
        2,
        0,
        1,
    ]


@pytest.mark.parametrize("kind", [list, pl.Series, pa.array])
def test_long_ids_as_an_argument_stay_distinct(kind):
    assert frame("x", BASE, cluster=kind(IDS)).sample.cluster.max() == 2
    with pytest.raises(rs.RisksetError, match="last digits"):
        frame("x", BASE, cluster=np.array(IDS, float))


@pytest.mark.parametrize(
    "data",
    [
        pl.DataFrame(BASE | {"g": pl.Series(GRADES, dtype=pl.Enum(ORDER))}),
        BASE | {"g": pl.Series(GRADES, dtype=pl.Enum(ORDER))},
        BASE | {"g": MEMBERS},
        BASE | {"g": pd.Series(MEMBERS, dtype=object)},
        BASE | {"g": DICTIONARY},
        pa.table(BASE | {"g": DICTIONARY}),
        pa.table(BASE | {"g": DICTIONARY}).to_pandas(types_mapper=pd.ArrowDtype),
    ],
)
def test_levels_keep_their_librarys_order(data):
    found = frame("g", data)
    assert (found.design.names, found.n_dropped) == (("gmid", "ghigh"), 1)
    assert column("g", data) == pytest.approx([1, 0, 0, 0, 1])


def test_a_polars_categorical_sorts_as_in_polars():
    table = pl.DataFrame(BASE | {"g": pl.Series(GRADES, dtype=pl.Categorical)})
    assert frame("g", table).design.names == frame("g", table.reverse()).design.names
    assert frame("g", table).design.names == ("glow", "gmid")


def test_a_dictionary_of_integers_is_a_factor():
    codes = pd.arrays.ArrowExtensionArray(pa.array(pd.Categorical([1, 2, 5] * 2, [5, 1, 2])))
    assert frame("g", BASE | {"g": codes}).design.names == ("g1", "g2")


def test_text_levels():
    accents = ["caf\u00e9", "cafe\u0301", " caf\u00e9", "Bar", "apple", "apple\u00a0"]
    assert frame("g", BASE | {"g": accents}).design.names == ("gBar", "gcaf\u00e9")
    assert column('I(g == "cafe\u0301")', BASE | {"g": accents}) == pytest.approx(
        [1, 1, 1, 0, 0, 0]
    )
    digits = rs.survfit("Surv(time) ~ g", BASE | {"g": ["10", "2", "1.5"] * 2})
    assert list(digits.groups) == ["g=1.5", "g=2", "g=10"]


DAYS = [dt.date(2020, 1, 3), dt.date(9999, 12, 31), None, dt.date(1600, 1, 1)]


@pytest.mark.parametrize(
    "days",
    [
        DAYS,
        np.array(DAYS, "M8[s]"),
        pl.Series(DAYS),
        pl.Series(DAYS).cast(pl.Datetime).dt.replace_time_zone("UTC"),
        pa.array(DAYS),
    ],
)
def test_dates_far_from_the_present(days):
    data, right = {"time": [1, 2, 3, 4], "day": days}, 'I(day - as.Date("2020-01-01"))'
    expected = [(day - dt.date(2020, 1, 1)).days for day in DAYS if day]
    assert column(right, data) == pytest.approx(expected, abs=1e-6)
    again = frame(right, data).variables().assign(time=1)
    assert column(right, again) == pytest.approx(expected, abs=1e-6)
    assert column('I(day == as.Date("9999-12-31"))', data) == pytest.approx([0, 1, 0])


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas, lambda d: d.astype(object)]
)
def test_midnights_are_calendar_days_apart_and_other_moments_are_timed(convert):
    """The clocks in Berlin went forward on 29 March 2020."""
    begin = pd.DatetimeIndex(["2020-01-01", "2020-03-28", "2020-03-28 12:00"], tz="Europe/Berlin")
    end = pd.DatetimeIndex(["2020-01-03", "2020-03-30", "2020-03-29 12:00"], tz="Europe/Berlin")
    data = convert(pd.DataFrame({"begin": begin, "end": end, "time": 1}))
    assert frame("1", data, "Surv(end - begin)").sample.time == pytest.approx([23 / 24, 2, 2])
    assert column('I(begin >= as.Date("2020-03-28"))', data) == pytest.approx([0, 1, 1])
    assert column("I(as.Date(end) - as.Date(begin))", data) == pytest.approx([2, 2, 1])


def test_too_many_coefficients_are_refused_before_the_matrix_is_built():
    data = {"time": np.arange(60_000) + 1, "g": np.arange(60_000) % 15_000}
    with pytest.raises(
        rs.RisksetError, match=r"14,999 coefficients, and f's limit is 500\. Less\."
    ):
        model_frame(
            "Surv(time) ~ factor(g)",
            data,
            RowOptions(),
            Takes("f", (), most_coefficients=500, remedy="Less."),
        )
