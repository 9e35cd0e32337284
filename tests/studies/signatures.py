"""Held-out accuracy on gene expression, beside glmnet: `python -m tests.studies.signatures FOLDER`.

FOLDER holds gse7390.csv and mcl.csv. It needs `Rscript` with glmnet.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import riskset as rs
from riskset.inference.folds import assign_folds
from tests.studies.tools import print_table, repeat, with_error

FORMULA = "Surv(time, event) ~ ."
GLMNET = """
suppressMessages({library(glmnet); library(survival)}); set.seed(1)
train <- read.csv("train.csv"); test <- read.csv("test.csv"); times <- scan("times", quiet = TRUE)
x <- as.matrix(train[-(1:2)]); y <- Surv(train$time, train$event)
fit <- cv.glmnet(x, y, family = "cox", cox.ties = "efron", nlambda = 40, lambda.min.ratio = 0.05)
curves <- survfit(fit, s = "lambda.min", x = x, y = y, newx = as.matrix(test[-(1:2)]))
write.csv(t(summary(curves, times = times, extend = TRUE)$surv), "curves.csv", row.names = FALSE)
"""


def glmnet(train, test, times, seed):
    with tempfile.TemporaryDirectory() as folder:
        train.to_csv(Path(folder, "train.csv"), index=False)
        test.to_csv(Path(folder, "test.csv"), index=False)
        np.savetxt(Path(folder, "times"), times)
        subprocess.run(["Rscript", "-e", GLMNET], cwd=folder, check=True, capture_output=True)
        return pd.read_csv(Path(folder, "curves.csv")).to_numpy()


def ours(train, test, times, seed):
    fit = rs.adaptive_coxnet(FORMULA, train, seed=seed, n_jobs=1)
    return fit.predict(test, times=times, extend=True).to_numpy()


def one_repeat(data, method, seed):
    folds = assign_folds(data["event"].to_numpy() == 1, None, 5, seed)
    times = np.linspace(data["time"].min(), data["time"].quantile(0.9), 51)
    survival, concordances = np.empty((len(data), len(times))), []
    for held_out in (folds == fold for fold in range(5)):
        survival[held_out] = method(data[~held_out], data[held_out], times, seed)
        scores = rs.evaluate(survival[held_out], data[held_out], times)
        concordances.append(scores.score("harrell").estimate)
    middle = rs.evaluate(survival[:, [25]], data, times[25]).by_time.iloc[0]
    return {
        "concordance": np.mean(concordances),
        "integrated Brier": rs.evaluate(survival, data, times).score("integrated_brier").estimate,
        "calibration slope": middle["slope"],
        "observed less predicted risk": middle["observed"] - middle["predicted"],
    }


def main(folder):
    rows = []
    for name in ("gse7390", "mcl"):
        data = pd.read_csv(Path(folder, f"{name}.csv")).drop(columns="fold", errors="ignore")
        for label, method in {"adaptive_coxnet": ours, "cv.glmnet": glmnet}.items():
            results = repeat(one_repeat, range(10), data, method)
            rows.append(
                {"data": name, "method": label} | {key: with_error(results[key]) for key in results}
            )
    print_table("Ten repeats of five-fold cross-validation", rows)


if __name__ == "__main__":
    main(sys.argv[1])
