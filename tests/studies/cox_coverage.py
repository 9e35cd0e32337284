"""Coverage of `coxph` and `survfit` intervals and bands: `python -m tests.studies.cox_coverage`."""

import argparse

import numpy as np

import riskset as rs
from tests.studies.tools import covers, print_table, repeat, with_error

DESIGN = rs.simulate.selection_design(3, 0.3, signal=(0.7, -0.5))
NULL = rs.simulate.selection_design(1, signal=[0])
PATIENT, TIMES = DESIGN.patients[2:], np.linspace(0.3, 1.1, 41)
GRID = np.linspace(0, 0.9, 2001)


def curve_hits(confint, truth):
    """`truth` gives survival at given times."""
    band = confint("survival", times=TIMES, band=True)
    median = confint("quantile").fillna({"upper": np.inf})
    return {
        "survival": covers(confint("survival", times=0.7), truth(0.7))[0],
        "band": (covers(band, truth(TIMES)) | band["se"].isna()).all(),
        "restricted mean": covers(confint("rmst", times=0.9), np.trapezoid(truth(GRID), GRID))[0],
        "median": covers(median, (np.log(2) / -np.log(truth(1.0))) ** (1 / 3))[0],
    }


def sample(design, n, paired, seed):
    """Paired rows are copies, the strongest dependence that a cluster can have."""
    data = design.sample(n, seed).assign(id=np.arange(n))
    return data.loc[data.index.repeat(1 + paired)], " + cluster(id)" * paired


def cox_hits(n, paired, method, seed):
    data, cluster = sample(DESIGN, n, paired, seed)
    options = {"n_resamples": 300, "seed": seed, "n_jobs": 1}
    fit = rs.coxph("Surv(time, event) ~ z1 + z2 + z3" + cluster, data, **options)

    def confint(*arguments, **question):
        return fit.confint(*arguments, newdata=PATIENT, method=method, **question)

    hits = curve_hits(confint, lambda times: DESIGN.survival(PATIENT, times).to_numpy()[0])
    return {"coefficient": covers(fit.confint(method=method), DESIGN.coef)[0]} | hits


def kaplan_meier_hits(n, paired, seed):
    data, cluster = sample(NULL, n, paired, seed)
    fit = rs.survfit("Surv(time, event) ~ 1" + cluster, data, n_resamples=300, seed=seed)
    return curve_hits(fit.confint, lambda times: np.exp(-(np.atleast_1d(times) ** 3)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=1000)
    seeds, rows = range(parser.parse_args().sets), []
    for n, paired in [(100, False), (500, False), (200, True)]:
        methods = ("asymptotic", "bootstrap", "perturbation")
        results = {f"coxph, {m}": repeat(cox_hits, seeds, n, paired, m) for m in methods}
        results["survfit"] = repeat(kaplan_meier_hits, seeds, n, paired)
        for name, hits in results.items():
            label = {"subjects": f"{n}{', clustered' * paired}", "fit": name, "coefficient": ""}
            rows.append(label | {key: with_error(hits[key]) for key in hits})
    print_table(f"Coverage of 95% limits, {len(seeds)} data sets", rows)


if __name__ == "__main__":
    main()
