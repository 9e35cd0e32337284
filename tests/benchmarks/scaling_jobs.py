"""Each call at two sizes, ten times apart."""

from functools import partial

from tests.benchmarks.job import Call, Job, cox_data, formula_for

SETUP = f"""
import copy
formula, n = {formula_for(10)!r}, len(data)
times, fit = np.linspace(1, n / 2, 20), rs.coxph(formula, data)
def fresh(): return copy.copy(fit)
"""
CALLS = {
    "coxph": "rs.coxph(formula, data).summary().table",
    "coxph, robust": "rs.coxph(formula, data, robust=True).summary().table",
    "zph": "fresh().zph()",
    "concordance": "fresh().concordance",
    "predict": "fit.predict(data, times=times)",
    "survival intervals": "fresh().confint('survival', newdata=data[:100], times=times)",
    "bootstrap": "fresh().confint(method='bootstrap', n_resamples=4, n_jobs=1)",
    "contrast": "fresh().contrast('x0', values=[0, 1], times=n / 2)",
    "evaluate": "rs.evaluate(fit, data, times).table",
    "survfit": "rs.survfit('Surv(time, event) ~ I(x0 > 0)', data).summary().table",
    "survdiff": "rs.survdiff('Surv(time, event) ~ I(x0 > 0)', data)",
    "coxnet": "rs.coxnet(formula, data, n_lambdas=20, folds=None).path",
    "adaptive_coxnet": "rs.adaptive_coxnet(formula, data, inference='debiased').summary().table",
}

JOBS = [
    Job(f"{name}, {n:,} × 10", partial(cox_data, n, 10), [Call("riskset", run, None, SETUP)], None)
    for name, run in CALLS.items()
    for n in (100_000, 1_000_000)
]
JOBS.append(
    Job(
        "coxph, 10,000,000 × 20 (1,760 MB of data)",
        partial(cox_data, 10_000_000, 20),
        [Call("riskset", "rs.coxph('Surv(time, event) ~ .', data).summary().table")],
        None,
    )
)
