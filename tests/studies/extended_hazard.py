"""Coverage, tests and accuracy of `ehreg`: `python -m tests.studies.extended_hazard PART`.

coverage: intervals for coefficients and survival. tests: size and power of the submodel tests.
methods: resampling and the likelihood estimator. rise: Case 1 of Zhong, Mueller and Wang (2021).
"""

import argparse
from typing import NamedTuple

import numpy as np

import riskset as rs
from tests.studies.tools import covers, print_table, repeat, with_error


class Setting(NamedTuple):
    design: str
    truth: str
    model: str
    n: int
    censor_by: float | None = None
    rounding: float | None = None

    def law(self):
        return rs.simulate.hazard_design(self.design, model=self.truth, censor_by=self.censor_by)

    def sample(self, seed):
        data = self.law().sample(self.n, seed)
        if self.rounding:
            # To the middle of its interval, as when only the month is recorded.
            data["time"] = (data["time"] // self.rounding + 0.5) * self.rounding
        return data

    def label(self):
        extras = [f"censored by {self.censor_by}"] * bool(self.censor_by)
        extras += [f"rounded to {self.rounding}"] * bool(self.rounding)
        design = ", ".join([self.design, *extras])
        return {"design": design, "truth": self.truth, "fit": self.model, "n": self.n}


COVERAGE = [
    *(Setting("ll", "eh", "eh", n) for n in (1000, 10_000)),
    *(Setting("ll", "aft", model, n) for model in ("aft", "eh") for n in (200, 1000)),
    Setting("ll", "ah", "ah", 1000),
    *(Setting("case1", "eh", "eh", n) for n in (1000, 4000)),
    *(Setting(name, "eh", "eh", 1000) for name in ("weibull", "lognormal", "bathtub")),
    Setting("ll", "eh", "eh", 2000, censor_by=1.0),
    Setting("ll", "eh", "eh", 1000, rounding=0.1),
    Setting("ll", "aft", "aft", 1000, rounding=0.25),
]
TESTS = [
    *(Setting("ll", truth, "aft", n) for truth in ("cox", "aft", "ah") for n in (200, 1000)),
    *(Setting("case1", truth, "aft", 1000) for truth in ("cox", "aft", "ah")),
    Setting("ll", "eh", "aft", 200),
    Setting("weibull", "cox", "aft", 1000),
]


def intervals(setting, options, method, seed):
    law, resampling = setting.law(), {"n_resamples": 100, "seed": seed, "n_jobs": 1}
    options = options | resampling | {"small_sample": False}
    fit = rs.ehreg(law.formula, setting.sample(seed), model=setting.model, **options)
    patients, typical = law.sample(3, 1), law.sample(2000, 0)
    times = np.quantile(typical["time"][typical["event"] == 1], [0.2, 0.5, 0.8])
    if setting.rounding:
        times = np.ceil(times / setting.rounding) * setting.rounding
    curves = fit.confint("survival", newdata=patients, times=times, method=method)
    hits = np.where(curves["se"].isna(), np.nan, covers(curves, law.survival(patients, times)))
    coefficients = covers(fit.confint(method=method), law.coef[: len(fit.coef)])
    return (
        {"flagged": not fit.identified, "failed": not fit.converged}
        | {f"coef {j}": hit for j, hit in enumerate(coefficients)}
        | {f"curve {j}": hit for j, hit in enumerate(hits)}
    )


def coverage_row(results):
    ranges = {name: results.filter(like=name).mean() for name in ("coef", "curve")}
    return {
        "unidentified": f"{results['flagged'].mean():.3f}",
        "not converged": f"{results['failed'].mean():.3f}",
        "coefficients": f"{ranges['coef'].min():.3f} to {ranges['coef'].max():.3f}",
        "survival": f"{ranges['curve'].min():.3f} to {ranges['curve'].max():.3f}",
    }


def rejections(setting, seed):
    fit = rs.ehreg(
        setting.law().formula, setting.sample(seed), model=setting.model, small_sample=False
    )
    return (fit.test_submodels()["p"] < 0.05).to_dict()


def errors(n, seed):
    law = rs.simulate.hazard_design("case1")
    data = law.sample(n, seed)
    training, test = data[: n * 4 // 5], data[n * 4 // 5 :]
    times = np.linspace(0, test["time"].max(), 200)
    fits = {
        "default": rs.ehreg(law.formula, training),
        "likelihood, paper's bandwidth": rs.ehreg(
            law.formula, training, estimator="likelihood", bandwidth="paper"
        ),
        "Cox": rs.coxph(law.formula, training),
    }
    return {
        name: law.rise(fit.predict(test, times=times, extend=True), test)
        for name, fit in fits.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["coverage", "tests", "methods", "rise"])
    parser.add_argument("--sets", type=int, default=1000)
    options = parser.parse_args()
    seeds, rows = range(100_000, 100_000 + options.sets), []
    if options.part == "coverage":
        for setting in COVERAGE:
            rows.append(setting.label() | coverage_row(repeat(intervals, seeds, setting, {}, None)))
    elif options.part == "methods":
        full, aft = Setting("ll", "eh", "eh", 1000), Setting("ll", "aft", "aft", 200)
        for setting, estimator, method in [
            (full, "score", "bootstrap"),
            (aft, "score", "perturbation"),
            (aft, "likelihood", "asymptotic"),
            (aft._replace(n=1000), "likelihood", "asymptotic"),
        ]:
            results = repeat(intervals, seeds, setting, {"estimator": estimator}, method)
            label = setting.label() | {"estimator": estimator, "method": method}
            rows.append(label | coverage_row(results))
    elif options.part == "tests":
        for setting in TESTS:
            results = repeat(rejections, seeds, setting)
            label = {name: value for name, value in setting.label().items() if name != "fit"}
            rows.append(label | {f"rejects {name}": with_error(results[name]) for name in results})
    else:
        for n in (1000, 2000, 4000):
            results = repeat(errors, seeds, n)
            rows.append({"n": n} | {name: with_error(results[name]) for name in results})
    error = np.sqrt(0.95 * 0.05 / options.sets)
    print_table(f"{options.sets} data sets; a coverage has the Monte Carlo error {error:.3f}", rows)


if __name__ == "__main__":
    main()
