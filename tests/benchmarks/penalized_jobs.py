"""The elastic net path, and inference after selection."""

from functools import partial

import riskset as rs
from tests.benchmarks.job import SMALL_INPUT, Call, Job, cox_data

FORMULA = "Surv(time, event) ~ ."
GLMNET = "suppressMessages(library(glmnet)); x <- as.matrix(data[!names(data) %in% c('time', 'event')]); y <- Surv(data$time, data$event)"
ARRAYS = "x = np.asfortranarray(data.filter(regex='^x')); time, event = data['time'].to_numpy(), data['event'].to_numpy()\n"
# One resample as a glmnet user would write it: ridge, adaptive weights, a path and a criterion.
LOOP = """
refit <- function(x, w) {
  ridge <- glmnet(x, y, 'cox', weights = w, alpha = 0, lambda = 0.005, cox.ties = 'efron')
  path <- glmnet(x, y, 'cox', weights = w, alpha = 0.8, penalty.factor = 1 / abs(ridge$beta[, 1]), nlambda = 25, cox.ties = 'efron')
  path$beta[, which.min(deviance(path) + sum(data$event)^0.1 * path$df)]
}
vote <- function(count) {
  kept <- rowMeans(replicate(count, refit(x, rexp(nrow(x)))) != 0) >= 0.5
  apply(replicate(count, refit(x[, kept], rexp(nrow(x)))), 1, sd)
}
"""


def path(n, p, target):
    """The peers keep their default tolerances, which are looser than ours."""
    return Job(
        f"100-step lasso path, {n:,} × {p:,}",
        partial(cox_data, n, p),
        [
            Call(
                "riskset",
                f"rs.coxnet({FORMULA!r}, data, lambda_min_ratio=0.05, folds=None).path",
                "result.iloc[50]",
            ),
            Call(
                "R",
                "glmnet(x, y, 'cox', lambda.min.ratio = 0.05, cox.ties = 'efron', control = list(fdev = 0))",
                "result$beta[, 51]",
                GLMNET,
                "glmnet",
            ),
            Call(
                "adelie",
                "ad.grpnet(np.asfortranarray((x - x.mean(0)) / x.std(0)), ad.glm.cox(0 * time, time, event), intercept=False, min_ratio=0.05, early_exit=False, progress_bar=False)",
                "result.betas[50].toarray() / x.std(0)",
                ARRAYS + "import adelie as ad",
            ),
            Call(
                "scikit-survival",
                "Coxnet(l1_ratio=1, alpha_min_ratio=0.05).fit((x - x.mean(0)) / x.std(0), y)",
                "result.coef_[:, 50] / x.std(0)",
                ARRAYS
                + "from sksurv.linear_model import CoxnetSurvivalAnalysis as Coxnet; from sksurv.util import Surv; y = Surv.from_arrays(event > 0, time)",
            ),
        ],
        target,
        2e-2,
    )


def selection(n, p):
    return rs.simulate.selection_design(p, 0.5).sample(n, 1)


JOBS = [
    Job(
        "adaptive_coxnet with its voting table, 500 × 30",
        partial(selection, 500, 30),
        [
            Call("riskset", f"rs.adaptive_coxnet({FORMULA!r}, data).summary().table"),
            Call("R", "vote(100)", None, GLMNET + LOOP, "glmnet loop", share=100 / 2000),
        ],
        40,
    ),
    Job(
        "adaptive_coxnet with its voting table, 500 × 20,000",
        partial(cox_data, 500, 20_000),
        [
            Call("riskset", f"rs.adaptive_coxnet({FORMULA!r}, data).summary().table"),
        ],
        None,
    ),
    path(200, 10, SMALL_INPUT),
    path(500, 5000, 2),
    path(20_000, 200, 2),
    Job(
        "cross-validated lasso, 300 × 1,000",
        partial(cox_data, 300, 1000),
        [
            Call(
                "riskset",
                f"rs.coxnet({FORMULA!r}, data, lambda_min_ratio=0.05)",
                "result.path.iloc[30]",
            ),
            Call(
                "R",
                "cv.glmnet(x, y, family = 'cox', lambda.min.ratio = 0.05, cox.ties = 'efron')",
                "result$glmnet.fit$beta[, 31]",
                GLMNET,
                "glmnet",
            ),
        ],
        2,
        2e-2,
    ),
]
