"""Which rows are censored: said plainly, or refused."""

import pandas as pd
import pytest

import riskset as rs

lung = rs.datasets.load("lung")
SIX = pd.DataFrame({"t": range(1, 7), "s": ["Death", "censored", "relapse"] * 2})
SIX["n"] = [1, 3, 2] * 2
SIX["alive"] = SIX["s"].replace("censored", "well")


@pytest.mark.parametrize(
    "event",
    [
        "factor(s)",
        's, censored = "censored"',
        's, type = "mstate"',
        "n, censored = 3",
        "n, censored = c(3, 3)",
        "factor(n %% 3)",
        'factor(n %% 3, labels = c("well", "Death", "relapse"))',
        'factor(alive, levels = c("well", "Death", "relapse"))',
        'relevel(factor(alive), "well")',
    ],
)
def test_the_level_of_censoring(event):
    """Death takes 1/6, then 1/3 of the 5/8 left; relapse takes the rest."""
    fit = rs.survfit(f"Surv(t, {event}) ~ 1", SIX)
    assert fit.confint("incidence", times=[6])["estimate"].tolist() == pytest.approx([0.375, 0.625])


@pytest.mark.parametrize(
    "event",
    [
        "factor(n)",
        "factor(alive)",
        "stata",
        "n",
        'n, type = "mstate"',
        'factor(n, labels = c("a", "b", "c"))',
        'relevel(factor(s), "Death")',
        's, censored = "Censored"',
        "s, censored = 0",
        'alive, censored = "alive"',
    ],
)
def test_an_unclear_level_is_refused(event):
    data = SIX.assign(stata=pd.Categorical(["Dead", "Alive"] * 3, ["Dead", "Alive"]))
    with pytest.raises(rs.RisksetError, match="censored = "):
        rs.survfit(f"Surv(t, {event}) ~ 1", data)


def test_nobody_need_be_censored():
    fit = rs.survfit("Surv(t, n, censored = 0) ~ 1", SIX)
    assert fit.confint("incidence", times=[6])["estimate"].tolist() == pytest.approx([1 / 3] * 3)


def test_an_order_of_levels_that_contradicts_the_codes_is_refused():
    assert rs.coxph("Surv(time, factor(status, levels = 1:2)) ~ age", lung).n_events == 165
    with pytest.raises(rs.RisksetError, match="makes 2 censoring"):
        rs.coxph("Surv(time, factor(status, levels = 2:1)) ~ age", lung)


def test_regressions_refuse_competing_risks():
    with pytest.raises(rs.RisksetError, match=r"competing risks.*n == 1"):
        rs.coxph("Surv(t, n, censored = 3) ~ 1", SIX)


@pytest.mark.parametrize("name", ["CNSR", "cnsr", "OS_CNSR", "censored", "is_censored", "Censor"])
@pytest.mark.parametrize("event", ["{}", "factor({})"])
def test_a_name_that_suggests_censoring_is_refused(name, event):
    data = lung.assign(**{name: 2 - lung.status})
    with pytest.raises(rs.RisksetError, match=f"{name} == 0"):
        rs.survfit(f"Surv(time, {event.format(name)}) ~ 1", data)
    assert rs.coxph(f"Surv(time, {name} == 0) ~ age", data).n_events == 165


@pytest.mark.parametrize("name", ["cens", "uncensored", "not_censored", "death_censored_failure"])
def test_names_of_events_are_read(name):
    fit = rs.coxph(f"Surv(time, {name}) ~ age", lung.assign(**{name: lung.status - 1}))
    assert fit.n_events == 165
    assert f"A {name} of 1 is read as an event." in fit.design.notes


def test_the_summary_counts_what_a_condition_censors():
    pbc = rs.datasets.load("pbc")
    (note,) = rs.coxph("Surv(time, status == 2) ~ age", pbc).design.notes
    assert "status = 0 (232 rows), 1 (25 rows)" in note
    assert "absolute risk" in note
    assert not rs.coxph("Surv(time, status > 0) ~ age", pbc).design.notes
