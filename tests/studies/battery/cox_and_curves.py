"""The battery's rows for `coxph`, `survfit` and `survdiff`."""

from functools import partial

import numpy as np

import riskset as rs
from tests.studies.battery.cells import Interval, PValue, Row
from tests.studies.battery.designs import DESIGNS, GAMMA, REAL_COVARIATES

PATIENT = {"x": 1, "z": 0.5}
BAND_DRAWS = 400


def _interval(line, truth, prefix=""):
    return Interval(line[f"{prefix}lower"], line[f"{prefix}upper"], truth)


def _area(survival, time):
    grid = (np.arange(400) + 0.5) * time / 400
    return survival(grid).mean() * time


def curve_outcomes(name, design, confint, survival):
    """`confint` gives one curve's intervals, and `survival` is the true curve."""
    times, late = design.times, design.times["late"]
    lines = confint("survival", times=list(times.values()))
    found = {
        f"{name} survival: {when}": _interval(lines.iloc[k], survival(time))
        for k, (when, time) in enumerate(times.items())
    }
    grid = np.linspace(*times.values(), 25)
    if design.interval:
        grid = np.arange(times["early"], late + 1e-9, design.interval)
    band = confint("survival", times=grid, band=True, n_resamples=BAND_DRAWS)
    found[f"{name} band"] = Interval(band["lower"].array, band["upper"].array, survival(grid))
    if not design.interval:  # Recorded times do not determine the curve between the visits.
        mean = confint("rmst", times=late).iloc[0]
        found[f"{name} restricted mean"] = _interval(mean, _area(survival, late))
        quantile = confint("quantile", probs=1 - survival(late / 2)).iloc[0]
        found[f"{name} quantile"] = _interval(quantile, late / 2)
    return found


def contrast_outcomes(name, design, null, planted):
    """`null` and `planted` are the two fits' `contrast`, for x."""
    arms, found = [partial(design.survival, x=x) for x in (0, 1)], {}
    questions = {"survival": design.times, "rmst": {"late": design.times["late"]}}
    for what, times in questions.items():
        if what == "rmst" and design.interval:
            continue
        without, effect = (ask(what, times=list(times.values())) for ask in (null, planted))
        for k, (when, time) in enumerate(times.items(), len(times)):
            truth = [arm(time) if what == "survival" else _area(arm, time) for arm in arms]
            line, cell = effect.iloc[k], f"{what}, {when}"
            found[f"{name} contrast test: {cell}"] = PValue(without["p"].iloc[k], line["p"])
            found[f"{name} contrast: {cell}"] = _interval(line, truth[1] - truth[0], "difference_")
            found[f"{name} contrast's mean: {cell}"] = _interval(line, truth[1])
    return found


def coefficient_outcomes(name, fits, truth, **method):
    null, planted = (fit.summary(**method).table for fit in fits)
    found = {}
    for term, value in truth.items():
        found[f"{name} coefficient test: {term}"] = PValue(null["p"][term], planted["p"][term])
        found[f"{name} coefficient: {term}"] = _interval(planted.loc[term], value)
    return found


def _test_outcomes(fits):
    """Of two Cox fits, without and with effects."""
    null, planted = (fit._global_tests("asymptotic") for fit in fits)
    printed = ["Wald test", "Robust score test"] if fits[0].robust else null
    found = {
        f"coxph overall test: {test}": PValue(null[test].p, planted[test].p) for test in printed
    }
    null, planted = (fit.anova()["p"].iloc[1:] for fit in fits)
    found |= {f"anova: {term}": PValue(null[term], planted[term]) for term in null.index}
    try:
        drift = fits[1].zph().table["p"]
    except rs.RisksetError:
        drift = {}
    terms = [*null.index, "GLOBAL"]
    return found | {f"zph: {term}": PValue(drift.get(term, np.nan)) for term in terms}


def samples_of(design, seed):
    """Without and with the effect. A sample with under two events has no analysis."""
    while True:
        samples = [design.sample(seed, planted) for planted in (0, 1)]
        if all(data["event"].sum() > 1 and data["x"].nunique() > 1 for data in samples):
            return samples
        seed += 10**9


def cox(design, seed):
    samples = samples_of(design, seed)
    fits = [rs.coxph(f"{design.outcome} ~ x + z", data, **design.options) for data in samples]
    found = coefficient_outcomes("coxph", fits, {"x": design.beta, "z": GAMMA})
    found |= _test_outcomes(fits)
    lines = [{"lower": np.nan, "upper": np.nan, "p": np.nan}] * 2
    for k, fit in enumerate(fits):
        if np.isfinite(fit.confint()["se"]).all():
            lines[k] = fit.lincom({"x": 1, "z": -1}).table.iloc[0]
    found["lincom test"] = PValue(lines[0]["p"], lines[1]["p"])
    found["lincom"] = _interval(lines[1], design.beta - GAMMA)
    confint = partial(fits[1].confint, newdata=PATIENT)
    found |= curve_outcomes("coxph", design, confint, partial(design.survival, **PATIENT))
    late = design.times["late"]
    start = design.interval * 2 or late / 2
    given = design.survival(late, **PATIENT) / design.survival(start, **PATIENT)
    line = confint("survival", times=late, start=start).iloc[0]
    found["coxph survival: given survival"] = _interval(line, given)
    # Those who enter late are a selected cohort, so the mean is over the population's z.
    cohort = {"z": np.random.default_rng(seed).normal(size=400)} if design.entry else None
    asks = (partial(fit.contrast, "x", values=[0, 1], newdata=cohort) for fit in fits)
    return found | contrast_outcomes("coxph", design, *asks)


def curves(design, seed):
    samples, formula = samples_of(design, seed), f"{design.outcome} ~ x"
    fits = [rs.survfit(formula, data, **design.options) for data in samples]

    def confint(*arguments, **options):
        table = fits[1].confint(*arguments, **options)
        return table[len(table) // 2 :]

    found = curve_outcomes("survfit", design, confint, partial(design.survival, x=1))
    found |= contrast_outcomes("survfit", design, *(partial(fit.contrast, "x") for fit in fits))
    for rho in (0, 1):
        tests = (rs.survdiff(formula, data, rho=rho, **design.options) for data in samples)
        found[f"survdiff: rho {rho}"] = PValue(*(test.p for test in tests))
    # Each event is of the first cause with probability 0.4.
    rng, data = np.random.default_rng([seed, 2]), samples[1]
    data = data.assign(cause=data["event"] * (1 + (rng.random(len(data)) > 0.4)))
    outcome = design.outcome.replace("event", "cause, censored = 0")
    options = design.options | ({"id": np.arange(len(data))} if design.entry else {})
    table = rs.survfit(f"{outcome} ~ x", data, **options).confint(times=[*design.times.values()])
    table = table[(table["group"] == "x=1") & (table["cause"] == "1")]
    for k, (when, time) in enumerate(design.times.items()):
        line = table.iloc[k] if len(table) else {"lower": np.nan, "upper": np.nan}
        found[f"survfit incidence: {when}"] = _interval(line, 0.4 * (1 - design.survival(time, 1)))
    return found


def given_survival(design, seed):
    """The restricted mean and the quantile of those who are alive halfway through follow-up."""
    data, late = samples_of(design, seed)[1], design.times["late"]
    start, found = late / 2, {}
    models = {"coxph": (rs.coxph, "x + z", PATIENT), "survfit": (rs.survfit, "x", {"x": 1})}
    for name, (fitter, terms, subject) in models.items():
        fit = fitter(f"{design.outcome} ~ {terms}", data, **design.options)
        ask = partial(fit.confint, start=start, **({"newdata": subject} if "z" in subject else {}))

        def truth(times, subject=subject):
            return np.minimum(
                design.survival(times, **subject) / design.survival(start, **subject), 1
            )

        line = ask("rmst", times=late).iloc[-1]
        found[f"{name} restricted mean: given survival"] = _interval(line, _area(truth, late))
        line = ask("quantile", probs=1 - truth(1.1 * start)).iloc[-1]
        found[f"{name} quantile: given survival"] = _interval(line, 1.1 * start)
    return found


def real_covariates(design, seed):
    """The planted outcome follows the first term, and is censored as often as the real one."""
    data, rng = design.sample(seed), np.random.default_rng([seed, 1])
    x = data[design.terms[0]]
    effect = 0.7 / x.std()
    failure = rng.exponential(size=len(data)) / np.exp(effect * (x - x.mean()))
    end = np.quantile(failure, data["event"].mean())
    planted = data.assign(time=np.minimum(failure, end), event=failure <= end)
    fits = [rs.coxph(design.formula, table) for table in (data, planted)]
    truth = dict.fromkeys(fits[0].coef.index, 0.0) | {design.terms[0]: effect}
    found = coefficient_outcomes("coxph", fits, truth) | _test_outcomes(fits)
    group = next((t for t in design.terms if t.startswith(("factor", "cell"))), design.terms[1])
    found["survdiff"] = PValue(rs.survdiff(f"Surv(time, event) ~ {group}", data).p)
    return found


ROWS = [
    *(Row(name, partial(cox, design)) for name, design in DESIGNS.items()),
    *(Row(name, partial(curves, design)) for name, design in DESIGNS.items() if design.is_binary),
    *(
        Row(f"{name}, from halfway", partial(given_survival, DESIGNS[name]))
        for name in ("ample", "30 events in 60", "90% censored", "8 clusters", "delayed entry")
    ),
    *(Row(name, partial(real_covariates, design)) for name, design in REAL_COVARIATES.items()),
]
