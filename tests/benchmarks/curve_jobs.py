"""Curves and tests by group, and episodes."""

from functools import partial

from tests.benchmarks.job import SMALL_INPUT, Call, Job, cox_data, rust_formula

GROUPS = "import survival; time, event, group = data['time'].to_numpy(), data['event'].to_numpy(np.int32), data['stratum'].to_numpy(np.int32)"
BY_GROUP = "Surv(time, event) ~ stratum"
CAUSES = "data['cause'] = data['event'] * (1 + (data['x0'] > 0))"
BY_CAUSE = "Surv(time, factor(cause)) ~ stratum"
CURVES = "survival.surv_analysis.survfitkm(time, event, strata=group, conf_type='log-log')"


def job(name, n, ours, bare, from_formula, r, groups=3, tied=False):
    """Each of the calls is (run, answer), but the Rust package's call from a formula."""
    setup = f"{CAUSES}; n = len(data); cuts = n * np.array([0.2, 0.4, 0.6])"
    calls = [
        Call("riskset", *ours, setup),
        Call(
            "survival (Rust)", *bare, f"{GROUPS}; {setup}; cause = data['cause'].to_numpy(np.int32)"
        ),
        rust_formula(from_formula, setup),
        Call(
            "R",
            *r,
            "data$cause <- data$event * (1 + (data$x0 > 0)); n <- nrow(data); cuts <- n * c(0.2, 0.4, 0.6)",
        ),
    ]
    data = partial(cox_data, n, 1, strata=groups, tied=tied)
    shape = f", {groups} groups" * (groups > 3) + ", heavy ties" * tied
    return Job(f"{name}, {n:,} rows{shape}", data, calls, SMALL_INPUT if n <= 500 else 2)


life_table = partial(
    job,
    "Kaplan-Meier with limits",
    ours=(f"rs.survfit({BY_GROUP!r}, data).summary().table", "result['estimate'][:50]"),
    bare=(CURVES, "np.array(result.surv)[np.array(result.n_event) > 0][:50]"),
    from_formula=f"survival.survfit({BY_GROUP!r}, data, conf_type='log-log')",
    r=(f"survfit({BY_GROUP}, data, conf.type = 'log-log')", "summary(result)$surv[1:50]"),
)
medians = partial(
    job,
    "medians by group",
    ours=(f"rs.survfit({BY_GROUP!r}, data).table", "result['lower']"),
    bare=(f"survival.surv_analysis.quantile_survfit({CURVES}, [0.5])", "result.lower"),
    from_formula=f"survival.quantile(survival.survfit({BY_GROUP!r}, data, conf_type='log-log'), [0.5])",
    r=(f"quantile(survfit({BY_GROUP}, data, conf.type = 'log-log'), 0.5)", "result$lower"),
)
restricted_means = partial(
    job,
    "restricted means compared",
    ours=(
        f"rs.survfit({BY_GROUP!r}, data).contrast('stratum', 'rmst', times=n / 2)",
        "result['estimate']",
    ),
    bare=(
        "survival.validation.rmst_comparison(time, event, group, n / 2)",
        "[g.rmean for g in result.groups]",
    ),
    from_formula=f"survival.r.summary_survfit(survival.survfit({BY_GROUP!r}, data), rmean=n / 2)",
    r=(
        f"summary(survfit({BY_GROUP}, data), times = n / 2, rmean = n / 2)$table",
        "result[, 'rmean']",
    ),
)
log_rank = partial(
    job,
    "log-rank test",
    ours=(f"rs.survdiff({BY_GROUP!r}, data)", "result.chisq"),
    bare=("survival.surv_analysis.survdiff(time, event, group)", "result.chisq"),
    from_formula=f"survival.survdiff({BY_GROUP!r}, data)",
    r=(f"survdiff({BY_GROUP}, data)", "result$chisq"),
)
incidence = partial(
    job,
    "Aalen-Johansen with limits",
    ours=(f"rs.survfit({BY_CAUSE!r}, data).summary().table", "result['se'][:50]"),
    bare=(
        "survival.surv_analysis.survfitaj(time, cause, ['1', '2'], strata=group)",
        "np.array(result.std_err)[np.sum(result.n_event, axis=1) > 0, 1][:50]",
    ),
    from_formula=f"survival.survfit({BY_CAUSE!r}, data)",
    r=(f"survfit({BY_CAUSE}, data)", "summary(result)$std.err[1:50, 2]"),
)
episodes = partial(
    job,
    "split at 3 times",
    ours=(f"rs.split({BY_GROUP!r}, data, cut=cuts)", "result['tstart']"),
    bare=("survival.data_prep.survsplit(time, event, cuts)", "result.start"),
    from_formula=f"survival.survSplit({BY_GROUP!r}, data, cut=cuts)",
    r=(f"survSplit({BY_GROUP}, data, cut = cuts)", "result$tstart"),
)

JOBS = [
    *(
        make(n=n)
        for make in (life_table, medians, restricted_means, log_rank, episodes)
        for n in (500, 500_000)
    ),
    life_table(n=500_000, tied=True),
    log_rank(n=500_000, tied=True),
    log_rank(n=50_000, groups=200),
    # The peers' time is quadratic.
    *(incidence(n=n) for n in (500, 10_000)),
]
