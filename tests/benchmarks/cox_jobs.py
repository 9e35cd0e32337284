"""`coxph`, and what is asked of its fit."""

from functools import partial

from tests.benchmarks.job import SMALL_INPUT, Call, Job, cox_data, formula_for, rust_formula

RUST = """
import survival
x = np.ascontiguousarray(data.filter(regex='^x').to_numpy())
if 'level' in data: x = np.column_stack([x, pd.get_dummies(data['level']).to_numpy(float)[:, 1:]])
time, event = data['time'].to_numpy(), data['event'].to_numpy(np.int32)
extra = {name: data[column].to_numpy(kind) for name, column, kind in
         [('entry', 'start', float), ('strata', 'stratum', np.int32), ('cluster', 'cluster', np.int32)]
         if column in data}
def fit_it(): return survival.regression.coxph_fit(time, event, x, **extra)
"""
ASKED = """
fit = fit_it(); times = np.linspace(1, len(data) / 2, 50)
outcomes, risks = survival.core.SurvivalData(time, event), survival.core.CovariateMatrix(fit.linear_predictors, len(x), 1)
"""


def fitting(name, target, n, p, frame="data", **shape):
    formula = formula_for(p, **shape)
    ours = Call(
        "riskset",
        "rs.coxph(formula, data).summary().table",
        "result['se']",
        f"formula = {formula!r}; data = {frame}",
    )
    # The raw fit leaves out the residuals and the concordance, and has no robust variance.
    bare = (
        "fit_it()"
        if "clusters" in shape
        else "survival.regression.coxph_fit_raw(time, event, x, resid=False, **extra)"
    )
    calls = [ours, Call("survival (Rust)", bare, "np.sqrt(np.diag(result.var))", RUST)]
    if "clusters" not in shape:
        calls.append(Call("survival (Rust)", "fit_it()", None, RUST, "survival (Rust, whole fit)"))
    if n * p <= 2e5:
        calls.append(Call("R", f"coxph({formula}, data)", "sqrt(diag(vcov(result)))"))
        calls.append(rust_formula(f"survival.coxph({formula!r}, data)"))
    if n * p <= 2e5 and not shape:
        calls += [
            Call(
                "lifelines",
                "CoxPHFitter().fit(data, 'time', 'event')",
                "result.standard_errors_",
                "from lifelines import CoxPHFitter",
            ),
            Call(
                "statsmodels",
                "PHReg(data.time, data.filter(regex='^x'), data.event, ties='efron').fit()",
                "result.bse",
                "from statsmodels.api import PHReg",
            ),
        ]
    return Job(f"coxph, {n:,} × {p}{name}", partial(cox_data, n, p, **shape), calls, target, 1e-4)


def asking(name, n, target, ours, r=None, rust=None, tolerance=1e-5):
    """Each call is (run, answer). Ours works on a copy of the fit, which has nothing cached."""
    formula = formula_for(10)
    setup = (
        f"import copy; fit = rs.coxph({formula!r}, data); times = np.linspace(1, len(data) / 2, 50)"
    )
    calls = [Call("riskset", ours[0].replace("fit.", "copy.copy(fit).", 1), ours[1], setup)]
    if r:
        setup = f"fit <- coxph({formula}, data, x = TRUE, model = TRUE); times <- seq(1, nrow(data) / 2, length.out = 50)"
        calls.append(Call("R", *r, setup))
    if rust:
        calls.append(
            Call(
                "survival (Rust)",
                *rust,
                RUST + ASKED,
            )
        )
    return Job(f"{name}, {n:,} × 10", partial(cox_data, n, 10), calls, target, tolerance)


def questions(n, target):
    job = partial(asking, n=n, target=target)
    return [
        job(
            "predict 50 times for every row",
            ours=("fit.predict(data, times=times)", "result.iloc[:99]"),
            rust=("fit.predict_survival_at(times, x)", "np.array(result).T[:99]"),
        ),
        job(
            "linear predictors",
            ours=("fit.predict(data, 'lp')", "result"),
            r=("predict(fit, data)", "result"),
            rust=("fit.predict('lp', x)", "result.fit"),
        ),
        job(
            "survival intervals for 100 rows",
            ours=("fit.confint('survival', newdata=data[:100], times=times)", "result['se']"),
            r=("summary(survfit(fit, data[1:100, ]), times = times)", "result$std.err"),
            rust=("fit.survfit(x[:100])", None),
        ),
        job(
            "dfbeta residuals",
            ours=("fit.residuals('dfbeta')", "result['x0']"),
            r=("residuals(fit, 'dfbeta')", "result[, 1]"),
            rust=("fit.dfbeta()", "np.array(result)[:, 0]"),
        ),
        job(
            "Schoenfeld residuals",
            ours=("fit.residuals('schoenfeld')", "result['x0']"),
            r=("residuals(fit, 'schoenfeld')", "result[, 1]"),
            rust=("fit.schoenfeld_residuals()", "np.array(result.residuals)[:, 0]"),
        ),
        job(
            "zph",
            ours=("fit.zph().table", "result['chisq']"),
            r=("cox.zph(fit)", "result$table[, 1]"),
            rust=(
                "survival.regression.cox_zph(fit)",
                "[test.chisq for test in [*result.table, result.global_test]]",
            ),
        ),
        job(
            "concordance",
            ours=("fit.concordance", "[result.estimate, result.se]"),
            r=("concordance(fit)", "c(result$concordance, sqrt(result$var))"),
            rust=(
                "survival.core.concordancefit(outcomes, risks, reverse=True)",
                "[result.concordance[0], result.var[0][0] ** 0.5]",
            ),
        ),
        job("anova", ours=("fit.anova()", "result['loglik']"), r=("anova(fit)", "result$loglik")),
    ]


JOBS = [
    fitting("", SMALL_INPUT, 500, 10),
    fitting(
        ", beside a column of text",
        SMALL_INPUT,
        500,
        10,
        "data.astype({'event': int}).assign(id='a')",
    ),
    fitting("", 2, 2000, 50),
    *(fitting("", 5, n, 20) for n in (10_000, 100_000, 1_000_000)),
    fitting("", 10, 20_000, 200),
    fitting("", 2, 300_000, 2),
    fitting(", heavy ties", 2, 100_000, 10, tied=True),
    fitting(", 50,000 strata", 2, 100_000, 10, strata=50_000),
    fitting(", start-stop", 2, 100_000, 10, late_entry=True),
    fitting(", 10,000 clusters", 2, 100_000, 10, clusters=10_000),
    fitting(" and 300 levels", 2, 20_000, 5, levels=300),
    *questions(500, SMALL_INPUT),
    *questions(50_000, 2),
    asking(
        "bootstrap of 2,000 resamples",
        1000,
        2,
        ("fit.confint(method='bootstrap')", "result['se']"),
        rust=(
            "survival.validation.bootstrap_cox_ci(time, event, x, n_bootstrap=2000, seed=0)",
            "result.std_errors",
        ),
        tolerance=0.1,
    ),
    asking(
        "perturbation of 2,000 resamples", 1000, None, ("fit.confint(method='perturbation')", None)
    ),
    Job(
        "coxph with its printed summary, 50,000 × 10",
        partial(cox_data, 50_000, 10),
        [
            Call("riskset", f"str(rs.coxph({formula_for(10)!r}, data).summary())"),
            Call("survival (Rust)", "fit_it()", None, RUST),
            Call("R", f"capture.output(summary(coxph({formula_for(10)}, data)))"),
        ],
    ),
    asking(
        "band for 10 rows",
        5000,
        None,
        ("fit.confint('survival', newdata=data[:10], times=times, band=True)", None),
    ),
    asking(
        "restricted means for 100 rows",
        5000,
        2,
        ("fit.confint('rmst', newdata=data[:100], times=2000)", "result['estimate']"),
        r=("summary(survfit(fit, data[1:100, ]), rmean = 2000)$table", "result[, 'rmean']"),
    ),
    asking(
        "medians for 100 rows",
        5000,
        2,
        ("fit.confint('quantile', newdata=data[:100], transform='log')", "result['estimate']"),
        r=("quantile(survfit(fit, data[1:100, ]), 0.5)", "result$quantile"),
    ),
    asking(
        "contrast", 50_000, None, ("fit.contrast('x0', values=[0, 1], times=times[[10, 40]])", None)
    ),
    asking(
        "save and load",
        50_000,
        2,
        ("(fit.save(folder / 'fit'), rs.load(folder / 'fit'))", None),
        r=(
            "{saveRDS(fit, file.path(folder, 'fit'), compress = FALSE); readRDS(file.path(folder, 'fit'))}",
            None,
        ),
    ),
]
