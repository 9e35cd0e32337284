"""Scores of predictions, cross-validation and the import."""

from functools import partial

from tests.benchmarks.cox_jobs import RUST
from tests.benchmarks.job import SMALL_INPUT, Call, Job, cox_data, formula_for

PREDICTED = """
times = np.linspace(10, 0.8 * len(data), 20)
risk = data['x0'].to_numpy()
matrix = np.exp(-np.outer(np.exp(risk / 2), times / len(data)))
"""


def scores(n, target):
    data = partial(cox_data, n, 10)
    sksurv = (
        PREDICTED
        + "from sksurv import metrics, util; y = util.Surv.from_arrays(data['event'] > 0, data['time'])"
    )
    fit = PREDICTED + "fit = rs.coxph('Surv(time, event) ~ x0', data)"
    rust = RUST + PREDICTED + "risk, failure = risk.copy(), np.ascontiguousarray(1 - matrix.T)"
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
                    "survival (Rust)",
                    "survival.validation.uno_c_index(time, event, risk, times[-1])",
                    "result.c_index",
                    rust,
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
                    "survival (Rust)",
                    "survival.validation.brier(time, event, times, failure)",
                    "np.trapezoid(result.brier, times) / np.ptp(times)",
                    rust,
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
            f"Brier score and AUC by time, {n:,} rows × 20 times",
            data,
            [
                Call(
                    "riskset",
                    "rs.evaluate(matrix, data, times).by_time",
                    "result['auc']",
                    PREDICTED,
                ),
                Call(
                    "survival (Rust)",
                    "survival.validation.brier(time, event, times, failure), survival.validation.cumulative_dynamic_auc(time, event, risk, times)",
                    "result[1].auc",
                    rust,
                ),
                Call(
                    "scikit-survival",
                    "metrics.brier_score(y, y, matrix, times), metrics.cumulative_dynamic_auc(y, y, risk, times)",
                    "result[1][0]",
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
    *scores(500, SMALL_INPUT),
    *scores(20_000, 2),
    Job(
        "importing pandas and riskset",
        partial(cox_data, 10, 1),
        [
            Call("riskset", importing("import riskset"), None, "import subprocess, sys"),
            Call("pandas", importing("pass"), None, "import subprocess, sys", "pandas alone"),
        ],
        None,
    ),
]
