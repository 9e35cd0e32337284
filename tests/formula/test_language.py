"""The formula language. tests/reference checks its meaning against R."""

import os
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import riskset as rs
from riskset.formula import RowOptions, Takes, group_frame, model_frame
from tests.fitters import assert_same, patients

DATA = patients(30).assign(dose=lambda d: np.linspace(0, 1, 30), flag=lambda d: d["age"] > 60)


def frame(right, data=DATA, **options):
    return model_frame(f"Surv(time, status) ~ {right}", data, RowOptions(**options))


def values(expression, x):
    """NaN where the row is dropped."""
    data = {"time": np.arange(len(x) + 2) + 1, "status": 1, "x": [*x, 5, 6]}
    found = frame(f"as.numeric({expression})", data).design
    new = found.covariates({"x": x})
    result = np.full(len(x), np.nan)
    result[new.complete] = new.covariates.x[:, 0] + found.centre
    return result


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("x^2", [1, 9, np.nan]),
        ("-x^2", [-1, -9, np.nan]),
        ("2^x^2", [2, 512, np.nan]),
        ("2^-x * 8", [4, 1, np.nan]),
        ("x ** 2 - 1 - 1", [-1, 7, np.nan]),
        ("!x > 2", [1, 0, np.nan]),
        ("x > 2 | TRUE", [1, 1, 1]),
        ("x > 2 & FALSE", [0, 0, 0]),
        ("x > 2 & TRUE", [0, 1, np.nan]),
        ("x == 1 | x == 3 & x > 5", [1, 0, np.nan]),
        ("x %in% c(3, 4)", [0, 1, np.nan]),
        ("x %in% 0:2", [1, 0, np.nan]),
        ("is.na(x)", [0, 0, 1]),
        ("ifelse(x > 2, log(x - 2), 7)", [7, 0, np.nan]),
        ("pmax(x, 2) + round(x / 2 + 0.26, 1)", [2.8, 4.8, np.nan]),
        ("log(x + 1, base = 2)", [1, 2, np.nan]),
        ("cut(x, seq(0, 6, by = 2))", [1, 2, np.nan]),
    ],
)
def test_operators_follow_r(expression, expected):
    np.testing.assert_allclose(values(expression, [1, 3, np.nan]), expected, atol=1e-12)


@pytest.mark.parametrize(
    "name", ["ph.ecog", "âge", "class", "log", "Surv", "आयु", "`a b`", "`a+b`", "`if`", r"`a\`b`"]
)
def test_any_name_works_anywhere(name):
    data = DATA.rename(columns={"age": name.strip("`").replace("\\", "")})
    found = frame(f"{name} + log({name}):flag", data)
    assert found.design.names == (name, f"log({name}):flagFALSE", f"log({name}):flagTRUE")
    assert_same(found.sample.x, frame("age + log(age):flag").sample.x)


def test_dot_leaves_out_the_columns_with_other_jobs():
    data = DATA.assign(w=1, id=np.arange(30), o=0.5)
    found = frame(". + strata(arm) + cluster(id) + offset(log(o)) - dose", data, weights="w")
    assert found.design.names == ("age", "flagTRUE")


def test_statistics_come_from_the_training_rows_that_have_them():
    data = DATA.assign(age=DATA["age"].mask(DATA.index == 0))
    found = frame("scale(age)", data)
    assert found.n_dropped == 1
    assert found.sample.x.std(ddof=1) == pytest.approx(1)


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("arm:log(time)", "time is in Surv.*rs.split"),
        ("frailty(arm)", r"frailty\(\) is not supported"),
        ("tt(age)", r"tt\(\).*rs.split"),
        ("pspline(age)", r"pspline\(\)"),
        ("np.log(age)", "Did you mean log"),
        ("agee", "Did you mean age"),
        (". - dosee", "Did you mean dose"),
        ("age/10", r"I\(age / 10\)"),
        ("log(dose)", r"log\(dose\) is infinite in 1 row \(0\)"),
        ("sqrt(age - 60)", "undefined"),
        ("I(dose/dose)", "undefined"),
        ("I(age == c(50, 60))", "%in%"),
        ('I(arm == "B")', "Spell them alike"),
        ('I(arm > "a")', "ordered"),
        ("log(arm)", "arm must hold numbers"),
        ("ns(age, dof = 3)", "no argument dof"),
        ('relevel(arm, "z")', "ref must be one of"),
        ("age:cluster(arm)", "interaction"),
        ("age + (1 | arm)", r"random effect.*cluster\(arm\)"),
        ("(1 + age | arm)", "random effect"),
        ("flag | arm", "random effect"),
        ("(flag | round(age))", "random effect"),
        ("lung$age", r"cannot use \$"),
        ("bs(pmax(dose - 0.9, 0), df = 5)", "is 0 in 9.% of the rows.*knots ="),
        ("age +", "ends too soon"),
        ("age dose", "backticks"),
        ('__import__("os")', "not a function"),
        ("age.__class__", "no column"),
        ("I(lambda x: x)", "no Python"),
        ("I(age[0])", "no Python"),
        ("I(age)(1)", "no Python"),
        ("(" * 10_000 + "age" + ")" * 10_000, "limit of 60"),
        ("-" * 10_000 + "age", "limit of 60"),
        ("age+" * 600_000, "limit of 2,000,000"),
        ("*".join(f"x{k}" for k in range(40)), "limit of 12"),
        ("(" + "+".join(f"x{k}" for k in range(3000)) + ")^2", "limit of 200,000"),
        ("I(age %in% 1:1e12)", "100,000 steps"),
        ("poly(age, 1e9)", "limit of 20"),
    ],
    ids=lambda text: text[:30],
)
def test_refusals(right, message):
    with pytest.raises(rs.RisksetError, match=message):
        frame(right)


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="the sanitizer reserves terabytes")
def test_limits_hold_under_a_cap_on_memory():
    script = """
import resource, numpy as np, pandas as pd, pytest, riskset as rs
row = np.arange(100_000)
data = pd.DataFrame({"t": row + 1.0, "x": np.sin(row), "g": row % 50_000})
fit = rs.coxph("Surv(t) ~ x", data)
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
for call in (
    lambda: rs.coxph("Surv(t) ~ factor(g)", data),
    lambda: rs.coxnet("Surv(t) ~ factor(g):factor(g + 1)", data),
    lambda: fit.predict(data),
    lambda: fit.confint("survival", newdata=data, times=row),
    lambda: rs.evaluate(fit, data, row + 1),
    lambda: rs.split("Surv(t) ~ .", data, cut=row),
    lambda: rs.survdiff("Surv(t) ~ g", data),
    lambda: rs.survfit("Surv(t) ~ g", data).confint(),
):
    with pytest.raises(rs.RisksetError, match="limit"):
        call()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


FUNCTIONS = "I log sqrt exp factor relevel cut scale poly ns bs strata cluster offset c ifelse pmin"
FUNCTIONS += " interaction as.numeric as.character quantile mean seq round is.na as.Date Surv max"
ATOMS = [
    "age",
    "arm",
    "dose",
    "flag",
    "time",
    ".",
    "0",
    "1",
    "2",
    "3",
    "0.5",
    "1e300",
    "NA",
    "Inf",
    "NULL",
    "TRUE",
    '"a"',
    '""',
    "`a",
    "b`",
    "gap",
    "day",
]
OPERATORS = ["+", "-", "*", "/", ":", "^", "%in%", "%%", "==", "<", "&", "|", "~"]
KEYWORDS = [
    "",
    "",
    "",
    *(
        f"{name}="
        for name in [
            "df",
            "ref",
            "levels",
            "labels",
            "knots",
            "breaks",
            "raw",
            "censored",
            "exclude",
            "sep",
        ]
    ),
]
expressions = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, st.sampled_from(OPERATORS), inner),
        st.builds("{}({})".format, st.sampled_from(["", "-", "!"]), inner),
        st.builds(
            lambda name, first, rest: f"{name}({', '.join([first, *map(''.join, rest)])})",
            st.sampled_from(FUNCTIONS.split()),
            inner,
            st.lists(st.tuples(st.sampled_from(KEYWORDS), inner), max_size=2),
        ),
    ),
    max_leaves=6,
)
formulas = st.one_of(
    expressions.map("Surv(time, status) ~ {}".format),
    expressions.map("Surv(time, status) ~ I({})".format),
    st.builds("Surv({}, {}) ~ 1".format, expressions, expressions),
    st.builds("Surv(time, {}, censored = {}) ~ 1".format, expressions, expressions),
    st.text("()`'\"\\~+-:^%,=. 1eLxé\n", max_size=12).map("Surv(time) ~ {}".format),
)


@given(formulas)
@settings(max_examples=int(os.environ.get("RISKSET_FUZZ", 1500)))
def test_fuzzed_formulas_give_a_design_or_a_refusal(formula):
    gap, day = (
        DATA["dose"].mask(DATA.index < 3),
        np.arange("2020-01-01", "2020-01-31", dtype="M8[D]"),
    )
    data = DATA.assign(gap=gap, day=day)
    with suppress(rs.RisksetError):
        group_frame(
            formula, data, RowOptions(), Takes("survfit", {"causes", "strata"}), separate=True
        )
    try:
        found = model_frame(formula, data, RowOptions())
    except rs.RisksetError:
        return
    assert np.isfinite(found.sample.x).all()
    again = found.design.covariates(data.loc[found.index]).covariates.x
    np.testing.assert_allclose(again[found.sample.positions], found.sample.x, rtol=1e-9, atol=1e-9)
