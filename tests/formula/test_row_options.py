"""subset=, cluster=, id= and weights, which every fitter reads in the same way."""

import numpy as np
import pandas as pd
import pytest

import riskset as rs
from riskset.formula import RowOptions, model_frame

FORMULA = "Surv(time, status) ~ age + sex"
COUNTING = "Surv(start, stop, event) ~ x"
lung = rs.datasets.load("lung")


def frame(formula, data, **options):
    return model_frame(formula, data, RowOptions(**options))


def visits(**changes):
    table = {"who": [*"aabbc"], "start": [0, 2, 0, 3, 0], "stop": [2, 5, 3, 4, 6]}
    return pd.DataFrame(table | {"event": [0, 1, 0, 1, 0], "x": [1, 2, 0, 3, 1]} | changes)


@pytest.mark.parametrize("as_array", [False, True])
def test_a_subset_is_the_filtered_table(as_array):
    data = lung.set_axis([f"p{k}" for k in range(len(lung))])
    chosen, weights = data["wt.loss"] > 0, np.linspace(0.5, 2, len(lung))
    spoilt = data.assign(time=data.time.where(chosen, -1), age=np.where(chosen, data.age, np.inf))
    spoilt["sex"] = data.sex.astype(object).where(chosen, "unknown")
    formula = "Surv(time, status) ~ ns(age, df = 3) + sex"
    subset = chosen.to_numpy() if as_array else "wt.loss > 0"
    fit = rs.coxph(formula, spoilt, subset=subset, weights=np.where(chosen, weights, -1))
    filtered = rs.coxph(formula, data[chosen], weights=weights[chosen])
    pd.testing.assert_series_equal(fit.coef, filtered.coef)
    pd.testing.assert_series_equal(fit.residuals(), filtered.residuals())
    assert f"{(~chosen).sum()} rows of 228" in str(fit.summary())


def test_a_subset_of_the_censored_keeps_the_columns_coding():
    with pytest.raises(rs.RisksetError, match="no events"):
        rs.survfit("Surv(time, status) ~ 1", lung, subset="status == 1")
    assert frame(
        FORMULA, lung.assign(status=lung.status - 1), subset="status == 1"
    ).sample.event.all()


@pytest.mark.parametrize("subset", ["age", "TRUE", "age > 200", [True], np.arange(228), "a ~ b"])
def test_a_subset_that_is_no_condition_is_refused(subset):
    with pytest.raises(rs.RisksetError):
        rs.coxph(FORMULA, lung, subset=subset)


def test_cluster_as_an_argument_is_the_term():
    given, term = frame(FORMULA, lung, cluster="inst"), frame(f"{FORMULA} + cluster(inst)", lung)
    assert np.array_equal(given.sample.cluster, term.sample.cluster)
    assert "The rows belong to 18 clusters." in given.design.notes
    assert given.design.outcomes(lung, RowOptions())[0].cluster.max() == 17
    assert given.design.outcomes(lung.drop(columns="inst"), RowOptions())[0].cluster is None
    with pytest.raises(rs.RisksetError, match="Keep one"):
        frame(f"{FORMULA} + cluster(inst)", lung, cluster="inst")


def test_subjects_become_clusters_where_r_turns_robust():
    plain = frame("Surv(start, stop, event) ~ .", visits(), id="who")
    assert plain.design.names == ("x",)
    assert plain.sample.cluster is None
    assert plain.sample.in_input_order(plain.sample.subject).tolist() == [0, 0, 1, 1, 2]
    assert frame(COUNTING, visits(event=[1, 1, 0, 1, 0]), id="who").sample.cluster.max() == 2
    assert frame(COUNTING, visits(), id="who", weights=[1.5] * 5).sample.cluster.max() == 2


def test_impossible_histories_are_refused():
    with pytest.raises(rs.RisksetError, match=r"overlap.*'b'.*\(2, 3\).*\(0, 3\] and \(1, 4\]"):
        frame(COUNTING, visits(start=[0, 2, 0, 1, 0]), id="who")
    with pytest.raises(rs.RisksetError, match="overlap"):
        frame("Surv(stop, event) ~ x", visits(), id="who")
    with pytest.raises(rs.RisksetError, match="different counts"):
        frame(COUNTING, visits(), id="who", weights=[1, 2, 1, 1, 1], weight_type="counts")
    frame("Surv(stop, event) ~ x + strata(k)", visits(k=[1, 2, 1, 2, 1]), id="who")
    frame(COUNTING, visits(start=[0, 0.3, 0, 3.5, 0], stop=[0.1 + 0.2, 5, 3, 4, 6]), id="who")


def test_histories_through_several_states_need_an_id_and_no_gaps():
    formula, states = "Surv(start, stop, factor(event)) ~ 1", [1, 2, 0, 2, 0]
    with pytest.raises(rs.RisksetError, match="id="):
        rs.survfit(formula, visits(event=states))
    with pytest.raises(rs.RisksetError, match="gap"):
        rs.survfit(formula, visits(event=states, start=[0, 3, 0, 3, 0]), id="who")


@pytest.mark.parametrize("size", [1e17, 1e300, 1.7e308, 1e-300])
def test_extreme_weights_are_refused(size):
    with pytest.raises(rs.RisksetError, match="total at most"):
        rs.survfit("Surv(time, status) ~ 1", lung, weights=np.full(228, size))


def test_the_summary_states_the_weights():
    fit = rs.coxph(FORMULA, lung, weights=np.full(228, 10), weight_type="counts")
    assert "counts of identical subjects, with a total weight of 2,280." in fit.design.notes[0]


def test_start_times_of_new_rows():
    design = frame("Surv(start * 2, stop * 2, event, origin = 1) ~ x", visits()).design
    assert design.start_columns == ("start",)
    np.testing.assert_array_equal(design.start_times({"start": [3, None]}), [5, np.nan])
    assert design.start_times({"x": [1]}) is None
    for left in ("Surv(0, stop, event)", "Surv(stop, event)"):
        assert frame(f"{left} ~ x", visits()).design.start_times(visits()) is None


def test_counts_with_clusters_are_described_as_they_are_treated():
    counts = 1 + np.arange(len(lung)) % 3
    data, shared = lung.assign(count=counts), {"cluster": "inst", "ties": "breslow"}
    counted = rs.coxph(FORMULA, data, weights="count", weight_type="counts", **shared)
    sampled = rs.coxph(FORMULA, data, weights="count", weight_type="sampling", **shared)
    pd.testing.assert_frame_equal(counted.confint(), sampled.confint())
    assert "given as counts" in counted.design.notes[0]
    assert "treated as sampling weights" in counted.design.notes[0]
    assert sampled.design.notes[0].startswith("The weights are sampling weights")
    written_out = rs.coxph(FORMULA, data.loc[data.index.repeat(counts)], **shared)
    pd.testing.assert_series_equal(counted.coef, written_out.coef)


def test_a_fit_without_a_start_does_not_read_new_rows_for_one():
    assert frame(FORMULA, lung).design.start_times(object()) is None
