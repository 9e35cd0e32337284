"""Stores the scores of R survival, scikit-survival and pycox for one seeded set of predictions.

Run from this folder, with those installed: python make_scores.py
Times are untied for the Python packages, which weight an event tied with a censoring differently.
"""

import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from pycox.evaluation import EvalSurv
from sksurv import metrics
from sksurv.util import Surv

R_BRIER = """
library(survival)
fit <- coxph(Surv(time, status) ~ age + sex, lung)
times <- c(92, 177, 300, 365, 550)
cat(jsonlite::toJSON(list(times = times, brier = brier(fit, times, efron = TRUE)$brier,
  survival = t(summary(survfit(fit, lung), times = times)$surv), time = lung$time,
  event = lung$status == 2), digits = 12))
"""


def weibull(scale, shape, times):
    return np.exp(-((np.asarray(times) / scale[:, None]) ** shape[:, None]))


def main():
    rng = np.random.default_rng(0)
    n = 120
    scale, shape = np.exp(rng.normal(0, 0.6, n)), rng.uniform(0.6, 2.5, n)
    failure, censoring = scale * rng.weibull(shape), rng.uniform(0, 3, n)
    time, event = np.minimum(failure, censoring), failure < censoring
    y, times, knots = Surv.from_arrays(event, time), np.linspace(0.2, 1.6, 8), np.sort(time)
    survival = weibull(scale, shape, times)
    pycox = EvalSurv(pd.DataFrame(weibull(scale, shape, knots).T, knots), time, event, "km")
    answers = {
        "data": {"time": time, "event": event, "scale": scale, "shape": shape, "times": times},
        "sksurv": {
            "harrell": metrics.concordance_index_censored(event, time, -scale)[0],
            "uno": metrics.concordance_index_ipcw(y, y, -scale, tau=times[-1])[0],
            "brier": metrics.brier_score(y, y, survival, times)[1],
            "integrated_brier": metrics.integrated_brier_score(y, y, survival, times),
            "auc": metrics.cumulative_dynamic_auc(y, y, 1 - survival, times)[0],
        },
        "pycox": {
            "antolini": pycox.concordance_td("antolini"),
            "times": knots[event[np.argsort(time)]][5:60:6],
            "brier": pycox.brier_score(knots[event[np.argsort(time)]][5:60:6]).to_numpy(),
        },
        "r": json.loads(subprocess.check_output(["Rscript", "-e", R_BRIER])),
    }
    Path("scores.json").write_text(json.dumps(answers, default=np.ndarray.tolist) + "\n")


if __name__ == "__main__":
    main()
