"""Web Appendix C of Sinnott and Cai (2016), and beyond: `python -m tests.studies.selection PART`.

paper: its Figures A1-A4 as tables. confirm: other signals, on other seeds. debiased: that method
alone, on more data sets. tuning: the choices behind the defaults. crowded: more covariates than
events.
"""

import argparse
from functools import partial
from itertools import product
from unittest.mock import patch

import numpy as np

import riskset as rs
from riskset.inference import voting
from riskset.models.penalized import tuning
from tests.studies.tools import covers, print_table, repeat, with_error

TIME, BAND_TIMES = 0.7, np.linspace(0.4, 1.0, 25)
SETTINGS = list(product((200, 500), (10, 20, 30), (0, 0.5)))
PATIENTS = ("W0", "W1", "W2")


def measure(design, n, methods, with_curves, seed):
    fit = rs.adaptive_coxnet(
        design.formula,
        design.sample(n, seed),
        inference=methods[0],
        n_resamples=400,
        seed=seed,
        n_jobs=1,
        small_sample=False,
    )
    truth, result = design.coef.to_numpy(), {}
    zero = truth == 0
    for method in methods:
        table = fit.confint(method=method)
        values = {
            "in": table["estimate"].to_numpy() != 0,
            "error": table["estimate"].to_numpy() - truth,
            "se": table["se"].fillna(0).to_numpy(),
            "cover": covers(table, truth),
        }
        for name, value in values.items():
            result |= {f"{method} {name} {j + 1}": value[j] for j in range(len(value))}
            result[f"{method} {name} zero"] = value[zero].mean()
        if not with_curves or (method == "debiased" and fit.tuned_by == "cv"):
            continue
        for name, times in {"point": [TIME], "band": BAND_TIMES}.items():
            curves = fit.confint(
                "survival", newdata=design.patients, times=times, method=method, band=name == "band"
            )
            # Past the end of follow-up a curve is NaN, and claims nothing.
            hits = covers(curves, design.survival(design.patients, times)) | curves["se"].isna()
            hits = hits.to_numpy().reshape(3, -1)
            widths = (curves["upper"] - curves["lower"]).to_numpy().reshape(3, -1)
            for patient, hit, width in zip(PATIENTS, hits, widths, strict=True):
                result[f"{method} {name} {patient}"] = hit.all()
                result[f"{method} {name} width {patient}"] = np.nanmean(width)
    return result


def coefficient_rows(label, results, methods):
    for method in methods:
        row = label | {"method": method}
        for j in (4, 5, "zero"):
            last = max(int(name.split()[-1]) for name in results.filter(regex=r" in \d"))
            errors = results[f"{method} error {last if j == 'zero' else j}"]
            row |= {
                f"θ{j} kept": with_error(results[f"{method} in {j}"], 2),
                f"θ{j} bias": with_error(errors),
                f"θ{j} SD / se": f"{errors.std():.3f} / {results[f'{method} se {j}'].mean():.3f}",
                f"θ{j} coverage": with_error(results[f"{method} cover {j}"]),
            }
        yield {name.replace("θzero", "zeros"): value for name, value in row.items()}


def curve_rows(label, results, methods):
    for method in methods:
        if f"{method} point W0" in results:
            row = label | {"method": method}
            for name in ("point", "band"):
                row |= {
                    f"{name} {w}": with_error(results[f"{method} {name} {w}"]) for w in PATIENTS
                }
                widths = (results[f"{method} {name} width {w}"].mean() for w in PATIENTS)
                row[f"{name} widths"] = " ".join(f"{width:.3f}" for width in widths)
            yield row


def figures(settings, methods, seeds, **options):
    coefficients, curves = [], []
    for n, p, rho in settings:
        design = rs.simulate.selection_design(p, rho, **options)
        results = repeat(measure, seeds, design, n, methods, True)
        coefficients += coefficient_rows({"n, p, ρ": f"{n}, {p}, {rho}"}, results, methods)
        curves += curve_rows({"n, p, ρ": f"{n}, {p}, {rho}"}, results, methods)
    print_table(f"Coefficients (Figures A1 and A2), {len(seeds)} data sets", coefficients)
    print_table(f"Survival (Figures A3 and A4), {len(seeds)} data sets", curves)


def debiased(seeds):
    rows = []
    others = [(2000, 30, 0, 0.95), (500, 30, 0, 0.8), (100, 30, 0, 0.02)]
    for n, p, rho, censored in [(*setting, 0.5) for setting in SETTINGS] + others:
        design = rs.simulate.selection_design(p, rho, censored=censored)
        results = repeat(measure, seeds, design, n, ["debiased"], False)
        zeros = [results[f"debiased cover {j}"].mean() for j in range(6, p + 1)]
        rows.append(
            {"n, p, ρ": f"{n}, {p}, {rho}", "censored": censored}
            | {f"θ{j}": with_error(results[f"debiased cover {j}"]) for j in range(1, 6)}
            | {"zeros": f"{min(zeros):.3f} to {max(zeros):.3f}"}
        )
    print_table(f"Coverage of debiased intervals, {len(seeds)} data sets", rows)


def with_constants(constants, *arguments):
    power, ridge, noise, share = constants
    with (
        patch.multiple(tuning, COST_POWER=power, RIDGE_COST=ridge),
        patch.multiple(voting, NULLS_KEPT=noise, SELECTION_SHARE=share),
    ):
        return measure(*arguments)


def choices(seeds, variants):
    rows = []
    for (n, p, rho), constants in product([(200, 30, 0), (200, 30, 0.5)], variants):
        design = rs.simulate.selection_design(p, rho)
        results = repeat(partial(with_constants, constants), seeds, design, n, ["voting"], True)
        names = {"θ1": "cover 1", "θ5": "cover 5", "zeros kept": "in zero"}
        names |= {f"{kind} {w}": f"{kind} {w}" for kind in ("point", "band") for w in PATIENTS}
        rows.append(
            {
                "ρ": rho,
                "power, ridge cost, noise kept, selection share": ", ".join(map(str, constants)),
            }
            | {name: with_error(results[f"voting {key}"], 2) for name, key in names.items()}
        )
    print_table(f"Voting at n = 200, p = 30, {len(seeds)} data sets", rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["paper", "confirm", "debiased", "tuning", "crowded"])
    parser.add_argument("--sets", type=int, default=500)
    parser.add_argument("--only", type=float, nargs=3, help="n, p and rho, for voting alone")
    options = parser.parse_args()
    first = {"tuning": 0, "confirm": 200_000}.get(options.part, 300_000)
    seeds = range(first, first + options.sets)
    if options.only:
        n, p, rho = options.only
        figures([(int(n), int(p), rho)], ["voting"], seeds)
    elif options.part == "paper":
        figures([*SETTINGS, (1000, 30, 0.5)], ["voting", "asymptotic", "bootstrap"], seeds)
    elif options.part == "confirm":
        signal = (-0.7, 0.7, -0.5, 0.3, 0.25, 0, 0, 0.5, -0.15)
        figures([(200, 30, 0), (200, 30, 0.5), (500, 20, 0.5)], ["voting"], seeds, signal=signal)
    elif options.part == "crowded":
        figures([(200, 80, 0.5)], ["voting", "debiased"], seeds, censored=0.75)
    elif options.part == "debiased":
        debiased(seeds)
    else:
        default = (tuning.COST_POWER, tuning.RIDGE_COST, voting.NULLS_KEPT, voting.SELECTION_SHARE)
        changes = [(0, 0.3), (1, 2), (2, 0.2), (3, 0)]
        choices(seeds, [default, *((*default[:k], x, *default[k + 1 :]) for k, x in changes)])


if __name__ == "__main__":
    main()
