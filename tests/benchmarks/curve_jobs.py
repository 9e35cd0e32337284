"""Curves by group, tests, scores and the import."""

from functools import partial

from tests.benchmarks.cox_jobs import RUST
from tests.benchmarks.job import Call, Job, cox_data, formula_for

GROUPS = "import survival; time, event, group = data['time'].to_numpy(), data['event'].to_numpy(np.int32), data['stratum'].to_numpy(np.int32)"
BY_GROUP = "Surv(time, event) ~ stratum"
PREDICTED = """
times = np.linspace(10, 0.8 * len(data), 20)
risk = data['x0'].to_numpy()
matrix = np.exp(-np.outer(np.exp(risk / 2), times / len(data)))
"""


def by_group(n, target):
    data = partial(cox_data, n, 1, strata=3)
    causes = "data['cause'] = data['event'] * (1 + (data['x0'] > 0))"
    return [
        Job(
            f"Kaplan-Meier with limits, {n:,} rows",
            data,
            [
                Call(
                    "riskset",
                    f"rs.survfit({BY_GROUP!r}, data).summary().table",
                    "result['estimate'][:50]",
                ),
                Call(
                    "survival (Rust)",
                    "survival.surv_analysis.survfitkm(time, event, strata=group, conf_type='log-log')",
                    "np.array(result.surv)[np.array(result.n_event) > 0][:50]",
                    GROUPS,
                ),
                Call(
                    "R",
                    f"survfit({BY_GROUP}, data, conf.type = 'log-log')",
                    "summary(result)$surv[1:50]",
                ),
            ],
            target,
        ),
        Job(
            f"log-rank test, {n:,} rows",
            data,
            [
                Call("riskset", f"rs.survdiff({BY_GROUP!r}, data)", "result.chisq"),
                Call(
                    "survival (Rust)",
                    "survival.surv_analysis.survdiff(time, event, group)",
                    "result.chisq",
                    GROUPS,
                ),
                Call("R", f"survdiff({BY_GROUP}, data)", "result$chisq"),
            ],
            target,
        ),
        Job(
            f"Aalen-Johansen with limits, {min(n, 10_000):,} rows",
            partial(cox_data, min(n, 10_000), 1, strata=3),
            [
                Call(
                    "riskset",
                    "rs.survfit('Surv(time, factor(cause)) ~ stratum', data).summary().table",
                    "result['se'][:50]",
                    causes,
                ),
                Call(
                    "R",
                    "survfit(Surv(time, factor(cause)) ~ stratum, data)",
                    "summary(result)$std.err[1:50, 2]",
                    "data$cause <- data$event * (1 + (data$x0 > 0))",
                ),
                Call(
                    "survival (Rust)",
                    "survival.surv_analysis.survfitaj(time, cause, ['1', '2'], strata=group)",
                    None,
                    f"{GROUPS}; {causes}; cause = data['cause'].to_numpy(np.int32)",
                ),
            ],
            target,
        ),
        Job(
            f"split at 3 times, {n:,} rows",
            data,
            [
                Call(
                    "riskset",
                    "rs.split('Surv(time, event) ~ .', data, cut=len(data) * np.array([0.2, 0.4, 0.6]))",
                    "result['tstart']",
                ),
                Call(
                    "R",
                    "survSplit(Surv(time, event) ~ ., data, cut = nrow(data) * c(0.2, 0.4, 0.6))",
                    "result$tstart",
                ),
            ],
            target,
        ),
    ]


def scores(n, target):
    data = partial(cox_data, n, 10)
    sksurv = (
        PREDICTED
        + "from sksurv import metrics, util; y = util.Surv.from_arrays(data['event'] > 0, data['time'])"
    )
    fit = PREDICTED + "fit = rs.coxph('Surv(time, event) ~ x0', data)"
    folds = "fold = np.arange(len(data)) % 5"
    return [
        Job(
            f"Uno's concordance, {n:,} rows",
            data,
            [
                Call(
                    "riskset", "rs.evaluate(fit, data, times).score('uno')", "result.estimate", fit
                ),
                Call(
                    "R",
                    "concordance(Surv(time, event) ~ x0, data, timewt = 'n/G2', ymax = 0.8 * nrow(data), reverse = TRUE)",
                    "result$concordance",
                ),
                Call(
                    "scikit-survival",
                    "metrics.concordance_index_ipcw(y, y, risk, times[-1])",
                    "result[0]",
                    sksurv,
                ),
            ],
            target,
            1e-3,
        ),
        Job(
            f"integrated Brier score, {n:,} rows × 20 times",
            data,
            [
                Call(
                    "riskset",
                    "rs.evaluate(matrix, data, times).score('integrated_brier')",
                    "result.estimate",
                    PREDICTED,
                ),
                Call(
                    "scikit-survival",
                    "metrics.integrated_brier_score(y, y, matrix, times)",
                    "result",
                    sksurv,
                ),
            ],
            target,
            1e-2,
        ),
        Job(
            f"Antolini's concordance, {n:,} rows × 20 times",
            data,
            [
                Call(
                    "riskset",
                    "rs.evaluate(matrix, data, times).score('antolini')",
                    "result.estimate",
                    PREDICTED,
                ),
                Call(
                    "pycox",
                    "EvalSurv(curves, data['time'].values, data['event'].values).concordance_td()",
                    "result",
                    PREDICTED
                    + "from pycox.evaluation import EvalSurv; curves = pd.DataFrame(matrix.T, times)\nEvalSurv(curves, data['time'].values, data['event'].values).concordance_td()",
                ),
            ],
            target,
            2e-2,
        ),
        Job(
            f"five-fold cross-validation of coxph, {n:,} × 10",
            data,
            [
                Call(
                    "riskset",
                    f"rs.cross_validate({{0: (rs.coxph, {formula_for(10)!r})}}, data, fold, times=[n / 4, n / 2])",
                    "result.table['harrell']",
                    f"{folds}; n = len(data)",
                ),
                Call(
                    "R",
                    f"sapply(0:4, function(k) concordance(coxph({formula_for(10)}, data[fold != k, ]), newdata = data[fold == k, ])$concordance)",
                    "mean(result)",
                    "fold <- (seq_len(nrow(data)) - 1) %% 5",
                ),
                Call(
                    "survival (Rust)",
                    "survival.validation.cv_cox_concordance(time, event, x, n_folds=5)",
                    None,
                    RUST,
                ),
            ],
            target,
        ),
    ]


def importing(statement):
    return f"subprocess.run([sys.executable, '-c', 'import pandas; {statement}'], check=True)"


JOBS = [
    *by_group(500, 1),
    *by_group(500_000, 2),
    *scores(500, 1),
    *scores(20_000, 2),
    Job(
        "import riskset, against pandas alone",
        partial(cox_data, 10, 1),
        [
            Call("riskset", importing("import riskset"), None, "import subprocess, sys"),
            Call("pandas", importing("pass"), None, "import subprocess, sys"),
        ],
        None,
    ),
]
