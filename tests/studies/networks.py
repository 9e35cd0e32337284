"""Tables 1 and 2 of Zhong, Mueller and Wang (2021): `python -m tests.studies.networks PART`.

real FOLDER: held-out scores on the data sets there; with --peers also the other packages', which
must be installed. simulated: Cases 1 and 2. coverage: of a network's bootstrap intervals.
"""

import argparse
import warnings
from functools import partial

import numpy as np

import riskset as rs
from tests.studies.network_folds import DATA_SETS, cached_curves, folds
from tests.studies.tools import covers, print_table, repeat, with_error

FORMULA = "Surv(time, event) ~ ."
PAPER = {"ensemble": 1, "bandwidth": "paper", "shrink": False, "log_skewed": False}
OURS = {
    "Cox": rs.coxph,
    "AFT": partial(rs.ehreg, model="aft"),
    "EH": rs.ehreg,
    "DeepSurv": partial(rs.deepeh, model="cox"),
    "DeepAFT": partial(rs.deepeh, model="aft"),
    "DeepEH, paper's recipe": partial(rs.deepeh, **PAPER, search="paper", max_trials=3),
    "DeepEH": rs.deepeh,
}


def our_curves(fitter, fold):
    with warnings.catch_warnings(action="ignore", category=rs.RisksetWarning):
        return fitter(FORMULA, fold.train).predict(fold.test, times=fold.times, extend=True).values


def scores(survival, fold):
    survival = np.minimum.accumulate(np.clip(survival, 0, 1), axis=1)
    ranking = rs.evaluate(survival, fold.test, fold.times).score("antolini")
    columns = np.searchsorted(fold.times, fold.brier_times)
    brier = rs.evaluate(survival[:, columns], fold.test, fold.brier_times)
    return ranking.estimate, brier.score("integrated_brier").estimate


def real(options):
    methods = {name: partial(our_curves, fitter) for name, fitter in OURS.items()}
    if options.peers:
        from tests.studies.network_peers import PEERS

        methods = PEERS | methods
    rows, times = [], []
    for name, method in methods.items():
        means = {}
        for data_set in DATA_SETS:
            results = []
            for fold in folds(options.folder, data_set):
                survival, seconds = cached_curves(options.cache, name, method, fold)
                results.append((*scores(survival, fold), seconds))
            means[data_set] = np.mean(results, axis=0)
        times.append({"method": name} | {key: f"{mean[2]:.2f}" for key, mean in means.items()})
        means["mean of the first four"] = np.mean(list(means.values())[:4], axis=0)
        rows.append(
            {"method": name} | {key: f"{m[0]:.4f} / {m[1]:.4f}" for key, m in means.items()}
        )
    print_table("Antolini's concordance / integrated Brier score, mean of five folds", rows)
    print_table("CPU seconds to tune, fit and predict one fold", times)


def simulated_scores(case, n, seed):
    law, result = rs.simulate.hazard_design(case), {}
    data = law.sample(n, seed)
    training, test = data[: n * 4 // 5], data[n * 4 // 5 :]
    times = np.linspace(0, test["time"].max(), 200)
    fitters = {"EH": rs.ehreg, "paper's recipe": partial(rs.deepeh, **PAPER), "DeepEH": rs.deepeh}
    for name, fitter in fitters.items():
        fit = fitter(law.formula, training, n_jobs=1, seed=seed)
        result[f"RISE, {name}"] = law.rise(fit.predict(test, times=times, extend=True), test)
        result[f"C, {name}"] = rs.evaluate(fit, test).score("harrell").estimate
    return dict(sorted(result.items(), key=lambda item: item[0][0], reverse=True))


def hits(case, n, seed):
    law = rs.simulate.hazard_design(case)
    fit = rs.deepeh(
        law.formula, law.sample(n, seed), seed=seed, n_jobs=1, n_resamples=20, small_sample=False
    )
    patients, times = law.sample(20, seed + 1), [4, 6, 8]
    table = fit.confint("survival", newdata=patients, times=times)
    known = table["se"].notna()
    hit = covers(table, law.survival(patients, times))[known]
    return {"coverage": hit.mean(), "width": (table["upper"] - table["lower"]).mean()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["real", "simulated", "coverage"])
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--peers", action="store_true")
    parser.add_argument("--cache", default="build/network-study")
    parser.add_argument("--sets", type=int, default=50)
    options = parser.parse_args()
    if options.part == "real":
        return real(options)
    work, sizes = (
        (hits, [1000]) if options.part == "coverage" else (simulated_scores, [1000, 2000, 4000])
    )
    rows = []
    for case in ("case1", "case2"):
        for n in sizes:
            results = repeat(work, range(100_000, 100_000 + options.sets), case, n)
            rows.append(
                {"case": case, "n": n} | {name: with_error(results[name]) for name in results}
            )
    return print_table(f"{options.sets} data sets", rows)


if __name__ == "__main__":
    main()
