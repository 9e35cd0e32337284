"""Each call at 100,000 rows and at 1,000,000."""

from functools import partial

import riskset as rs
from tests.benchmarks.hazard_jobs import ARRAYS, FORMULA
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
    "survfit, competing risks": "rs.survfit('Surv(time, factor(event * (1 + (x1 > 0)))) ~ I(x0 > 0)', data).summary().table",
    "split": "rs.split(formula, data, cut=times[::5])",
    "coxnet": "rs.coxnet(formula, data, n_lambdas=20, folds=None).path",
    "adaptive_coxnet": "rs.adaptive_coxnet(formula, data, inference='debiased').summary().table",
}
TEN_COVARIATES = partial(cox_data, p=10)


def growing(name, run, setup=SETUP, data=TEN_COVARIATES):
    calls = [Call("riskset", run, None, setup)]
    return Job(name, partial(data, 100_000), calls, larger=partial(data, 1_000_000))


JOBS = [
    *(growing(name, run) for name, run in CALLS.items()),
    growing(
        "coxph, start-stop",
        f"rs.coxph({formula_for(10, late_entry=True)!r}, data).summary().table",
        "",
        partial(cox_data, p=10, late_entry=True),
    ),
    growing(
        "eh_loglik with its gradient",
        "rs.kernels.eh_loglik(time, event, h1, h2, 0.2)",
        ARRAYS,
        partial(cox_data, p=2),
    ),
    growing(
        "ehreg",
        f"rs.ehreg({FORMULA!r}, data).summary().table",
        "",
        rs.simulate.selection_design(10).sample,
    ),
    growing("deepeh", f"rs.deepeh({FORMULA!r}, data)", f"rs.deepeh({FORMULA!r}, data[:100])"),
    Job(
        "coxph, 10,000,000 × 20 (1,760 MB of data)",
        partial(cox_data, 10_000_000, 20),
        [Call("riskset", "rs.coxph('Surv(time, event) ~ .', data).summary().table")],
    ),
]
