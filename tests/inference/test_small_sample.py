"""The corrections for few events and units, against exact distributions and plain matrices."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import riskset as rs
from riskset.inference.small_sample.events import EventCounts
from riskset.inference.small_sample.leverage import UnitLeverage
from riskset.support.arrays import Sample
from tests.fitters import REGRESSIONS, assert_same, patients

FITTERS = {name: REGRESSIONS[name] for name in ("coxph", "adaptive_coxnet", "ehreg")}
FITTERS["adaptive_coxnet"] = lambda *given, **options: REGRESSIONS["adaptive_coxnet"](
    *given, lambda1=0, threshold=0, **options
)
each_table = pytest.mark.parametrize("fitter", FITTERS.values(), ids=FITTERS)


def noise(n=300, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"time": rng.exponential(size=n), "status": 1, "z": rng.normal(size=n)})
    return data.assign(row=np.arange(n), w=rng.uniform(0.9, 1.1, n))


@pytest.mark.parametrize(("first", "second"), [(1, 200), (3, 7), (12, 2)])
def test_two_groups_are_recovered_from_their_influences(first, second):
    influence = np.repeat([1 / first, -1 / second], [first, second])
    counts = EventCounts.matching(*(np.sum(influence**power) for power in (2, 3, 4)))
    assert counts == pytest.approx((first, second))


@pytest.mark.parametrize("carriers", [1, 3, 6])
def test_rare_carriers_get_the_exact_gamma_limit(carriers):
    """In a large cohort their summed cumulative hazard is Gamma(carriers)."""
    data = noise(20_000).sort_values("time", ignore_index=True)
    data["x"] = 1 * data.index.isin(2000 + 500 * np.arange(carriers))
    line = rs.coxph("Surv(time, status) ~ x", data).summary().table.loc["x"]
    exposure = carriers / line["ratio"]
    assert line["ratio_lower"] == pytest.approx(stats.gamma(carriers).ppf(0.025) / exposure, 0.01)
    assert line["p"] == pytest.approx(2 * stats.gamma(carriers).cdf(exposure), 0.03)
    assert line["upper"] == pytest.approx(line["estimate"] + 1.959964 * line["se"])
    test = rs.survdiff("Surv(time, status) ~ x", data)
    assert test.p == pytest.approx(2 * stats.poisson(exposure).sf(carriers - 1), 0.03)


def test_only_the_rare_level_is_corrected_and_marked():
    formula, lung = "Surv(time, status) ~ sex + factor(ph.ecog)", rs.datasets.load("lung")
    summary, usual = (rs.coxph(formula, lung, small_sample=s).summary() for s in (True, False))
    assert summary.table[:-1].equals(usual.table[:-1])
    assert summary.table["p"].iloc[-1] > 0.2 > 0.06 > usual.table["p"].iloc[-1]
    marked = [line.split()[0] for line in str(summary).splitlines() if "†" in line]
    assert [name for name in marked if "ecog" in name or "sex" in name] == ["factor(ph.ecog)3"]
    assert "†" not in str(usual)


def test_a_group_without_events_has_its_exact_p():
    data = noise(4000).assign(x=lambda d: 1 * (d["row"] < 20))
    data = data.assign(
        status=(data["time"] < 0.1) & (data["x"] == 0), time=data["time"].clip(0, 0.1)
    )
    data.loc[data["x"] == 1, "time"] = 0.1
    with pytest.warns(rs.RisksetWarning, match="Infinite"):
        fit = rs.coxph("Surv(time, status) ~ x", data)
    expected = rs.survdiff("Surv(time, status) ~ x", data).table["expected"].iloc[1]
    assert fit.anova()["p"].iloc[1] == pytest.approx(np.exp(-expected), 0.03)


@pytest.mark.parametrize("seed", range(3))
def test_the_shortfall_is_that_of_the_hat_matrix(seed):
    rng = np.random.default_rng(seed)
    cluster = np.append(np.arange(9), rng.choice(9, 391, p=rng.dirichlet(np.ones(9))))
    x = np.column_stack([cluster < 4, rng.normal(size=400)])
    expected, zeros = rng.uniform(0.2, 2, 400), np.zeros(400)
    sample = Sample(x=x, time=zeros, event=zeros == 0, positions=zeros, cluster=cluster)
    found = UnitLeverage.of(sample, x, expected, zeros).shortfall(np.eye(2))
    design = np.column_stack([np.ones(400), x]) * np.sqrt(expected)[:, None]
    residual_maker = np.eye(400) - design @ np.linalg.pinv(design)
    for j, loadings in enumerate(np.linalg.pinv(design)[1:]):
        by_cluster = np.eye(9)[cluster] * loadings[:, None]
        covariance = by_cluster.T @ residual_maker @ by_cluster
        assert found.inflation[j] == pytest.approx(loadings @ loadings / np.trace(covariance))
        scale = np.sqrt(np.square(by_cluster).sum(axis=0) / covariance.diagonal())
        unbiased = covariance * np.outer(scale, scale)
        assert found.df[j] == pytest.approx(np.trace(unbiased) ** 2 / np.square(unbiased).sum())


@each_table
@pytest.mark.parametrize("method", ["asymptotic", "perturbation"])
def test_equal_clusters_have_the_two_sample_t_distribution(fitter, method):
    data = noise(1200).assign(site=lambda d: d["row"] % 8, x=lambda d: d["row"] % 2)
    fit, usual = (
        fitter("Surv(time, status) ~ x", data, cluster="site", small_sample=s)
        for s in (True, False)
    )
    line = fit.summary(method).table.loc["x"]
    assert line["df"] == pytest.approx(6, abs=0.05)
    assert line["se"] / usual.confint(method=method)["se"].item() == pytest.approx(
        (8 / 6) ** 0.5, 0.01
    )
    assert line["p"] >= 2 * stats.t(line["df"]).sf(abs(line["z"])) - 1e-12
    assert line["upper"] - line["lower"] >= 2 * stats.t(6.05).ppf(0.975) * line["se"]
    assert "8 clusters" in str(fit.summary(method))


@each_table
@pytest.mark.parametrize("method", ["asymptotic", "perturbation"])
def test_one_carrier_has_no_sandwich(fitter, method):
    data = noise().assign(x=lambda d: 1 * (d["time"].rank() == 100))
    table = fitter("Surv(time, status) ~ x + z", data, weights="w").summary(method).table
    assert np.isnan(table["p"]["x"])
    assert table.loc["x", ["lower", "upper"]].tolist() == [-np.inf, np.inf]
    assert np.isfinite(table.loc["z", ["p", "lower", "upper"]]).all()


def test_what_one_cluster_determines_has_no_test_or_interval():
    data = noise().assign(site=lambda d: d["row"] % 5, arm=lambda d: d["row"] % 5 == 0)
    fit = rs.coxph("Surv(time, status) ~ z + factor(site) + cluster(site)", data)
    assert fit.summary().table["p"].isna().tolist() == [False, True, True, True, True]
    assert fit.anova()["p"].isna().tolist() == [True, False, True]
    assert "to test: Wald test, Robust score test" in " ".join(str(fit.summary()).split())
    assert "one cluster" in str(fit.summary())
    formula = "Surv(time, status) ~ arm + cluster(site)"
    for curves in (rs.survfit(formula, data), rs.coxph(formula, data)):
        new = {} if hasattr(curves, "groups") else {"newdata": {"arm": [False, True]}}
        table = curves.confint("survival", times=1, **new)
        assert table["lower"].isna().tolist() == [False, True]
        assert "one independent unit" in table["note"].iloc[1]
        assert curves.contrast("arm", times=1)["p"].isna().all()
    assert np.isnan(rs.survdiff(formula, data).p)


def test_a_wald_test_needs_more_clusters_than_coefficients():
    data = noise().assign(**{name: noise(seed=k)["z"] for k, name in enumerate("abcd", 1)})
    fit = rs.coxph("Surv(time, status) ~ a + b + c + d", data, cluster=data["row"] % 4)
    assert np.isnan(fit.lincom(np.eye(4)).p)
    assert np.isfinite(fit.lincom(np.eye(4)[:2]).p)


def test_a_robust_summary_prints_no_test_that_assumes_independence():
    fit = rs.coxph("Surv(time, status) ~ z", noise(), weights="w")
    lines = str(fit.summary()).splitlines()
    assert [line.split(" test")[0] for line in lines if " test " in line] == [
        "Wald",
        "Robust score",
    ]


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.filterwarnings("ignore::riskset.RisksetWarning")
def test_separated_rows_give_no_sharp_interval(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(8, 4)), columns=[*"abcd"]).round()
    data = data.assign(time=np.arange(1, 9), status=rng.random(8) < 0.6)
    data.loc[0, "status"] = True
    table = rs.coxph("Surv(time, status) ~ .", data, robust=True).confint()
    assert not (table["se"] < 1e-3).any()
    assert not (table["upper"] - table["lower"] < 1).any()


def test_an_arm_with_no_events_has_the_exact_binomial_limit():
    time = np.concatenate([np.linspace(0.1, 0.9, 30), np.full(275, 2)])
    data = {"time": time, "status": time < 1, "arm": ["a"] * 300 + ["b"] * 5}
    fit = rs.survfit("Surv(time, status) ~ arm", data)
    for table in (fit.confint(times=1), fit.summary(1).table, fit.contrast("arm", times=1)):
        assert table[["lower", "upper"]].iloc[1].tolist() == pytest.approx([0.025 ** (1 / 5), 1])
    # The mid-p of no event among five, each with the chance 0.1.
    assert fit.contrast("arm", times=1)["p"].iloc[1] == pytest.approx(0.9**5, abs=0.03)
    assert fit.contrast("arm", "rmst", times=1)["p"].iloc[1] > 0.4


@pytest.mark.parametrize("events", [1, 2, 4])
def test_few_events_are_near_the_exact_binomial_limits(events):
    fit = rs.survfit("Surv(time) ~ 1", {"time": np.arange(1, 41)})
    exact = stats.binomtest(40 - events, 40).proportion_ci()
    line = fit.confint(times=events).iloc[0]
    assert [line["lower"], line["upper"]] == pytest.approx(exact, abs=0.035)
    assert line["lower"] <= exact.low + 1e-3
    assert line["upper"] == pytest.approx(exact.high, abs=1e-3)


def test_the_test_of_proportionality_ignores_the_scale_of_sampling_weights():
    data = patients(300).assign(w=noise()["w"] ** 8)
    tables = [
        rs.coxph("Surv(time, status) ~ age + arm", data, weights=data["w"] * k).zph().table
        for k in (1, 1000)
    ]
    assert_same(tables[0].to_numpy(), tables[1], 1e-6)


@pytest.mark.parametrize("options", [{}, {"robust": True}])
def test_counts_are_corrected_as_the_rows_they_stand_for(options):
    data = patients(25).assign(count=lambda d: 1 + d.index % 3)
    formula, options = "Surv(time, status) ~ age + arm", options | {"ties": "breslow"}
    counted = rs.coxph(formula, data, weights="count", weight_type="counts", **options)
    repeated = rs.coxph(formula, data.loc[data.index.repeat(data["count"])], **options)
    assert "†" in str(counted.summary())
    for read in (
        lambda fit: fit.summary().table,
        lambda fit: fit.zph("identity").table,
        lambda fit: fit.anova(),
        lambda fit: fit.confint("survival", newdata=data[:3], times=[0.2, 1]),
        lambda fit: fit.contrast("arm", times=0.5).drop(columns="level"),
    ):
        assert_same(read(counted).to_numpy(float), read(repeated).to_numpy(float), 1e-6)
