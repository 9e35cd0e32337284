"""The limits and tests of `evaluate` and `cross_validate`.

`evaluate` scores fixed predictions, so a score's truth is its value in a very large sample from the
same design. `cross_validate` compares two models that are equally good by symmetry.
"""

from functools import cache, partial

import numpy as np
import pandas as pd

import riskset as rs
from tests.studies.battery.cells import Interval, PValue, Row
from tests.studies.battery.designs import DESIGNS, GAMMA, REAL_COVARIATES

_POPULATION = 300_000
_EVALUATED = [
    *("ample", "20 events in 24", "30 events in 60", "10 events in 100", "90% censored"),
    *("carriers: 3", "carriers: 10, 90% censored", "4 clusters", "8 clusters", "30 clusters"),
    *("12 clusters, 90% censored", "propensity weights", "propensity weights, 90% censored"),
    *("survey weights", "survey weights, 90% censored", "case-cohort", "whole years"),
    *("skewed covariate", "skewed covariate, 90% censored", "outlier"),
]
# The number of folds, and whether to measure power too.
_COMPARED = {
    "10 events in 100": (5, True),
    "90% censored": (10, True),
    "carriers: 3": (5, False),
    "4 clusters": (4, False),
    "8 clusters": (5, False),
    "survey weights, 90% censored": (5, False),
    "whole years": (5, False),
    "skewed covariate, 90% censored": (5, False),
}
# The model's terms; the entry year's effects on the event and on censoring; and whether `evaluate`
# is given a bare matrix, from which it cannot read the year.
_DEPENDENT = {
    "dependent censoring": ("x + year", (0.5, 0.5), False),
    "dependent censoring, a matrix": ("x + year", (0.5, 0.5), True),
    "dependent censoring, hard to detect": ("x + year", (0.5, 0.3), False),
    "dependent censoring, weak": ("x + year", (0.5, 0.2), False),
}
_DEPENDENT_TIMES = [1.0, 2.0, 3.0]
_REAL = "pbc's covariates, 70 rows"


def _knows_z(design, data):
    """Where x is rare, the predictions use x alone, so that nearly all of them are tied."""
    return not design.is_binary or data["x"].mean() > 0.05


def _evaluate(design, data, **options):
    times = np.array(list(design.times.values()))
    risk = np.exp(design.beta * data["x"] + GAMMA * _knows_z(design, data) * data["z"]).to_numpy()
    return rs.evaluate(np.exp(-np.outer(risk, times)), data, times, **options)


@cache
def _truth(name):
    design = DESIGNS[name]
    count = min(_POPULATION // len(design.sample(0, True)), 3000)
    data = pd.concat([design.sample(10**6 + k, True) for k in range(count)], ignore_index=True)
    options = {key: value for key, value in design.options.items() if key != "cluster"}
    result = _evaluate(design, data, **options, censoring="km")
    return result.table["estimate"], result.by_time


def _evaluation(name, seed):
    design, (scores, by_time) = DESIGNS[name], _truth(name)
    data = design.sample(seed, True)
    if data["time"].max() < design.times["late"]:
        return {}
    result = _evaluate(design, data, **design.options)
    outcomes = {
        f"evaluate: {score}": Interval(row.lower, row.upper, scores[score])
        for score, row in result.table.iterrows()
    }
    own = result.by_time
    for when, time in design.times.items():
        for score in ("brier", "auc"):
            limits = own.loc[time, f"{score}_lower"], own.loc[time, f"{score}_upper"]
            outcomes[f"evaluate by_time: {score}, {when}"] = Interval(*limits, by_time[score][time])
        groups = result.calibration(time)
        for end, place in {"lowest": 0, "highest": -1}.items() if _knows_z(design, data) else ():
            limits = groups.iloc[place][["lower", "upper", "predicted"]]
            outcomes[f"evaluate calibration: {end}, {when}"] = Interval(*limits)
    return outcomes


def _dependent_cohort(n, seed, year_effect, censoring_effect):
    """Later entry years are censored sooner. Returns the rows and their uncensored times."""
    rng = np.random.default_rng(seed)
    x, year = rng.normal(size=n), rng.integers(-2, 3, n)
    rate = 0.25 * np.exp(0.6 * x + year_effect * year)
    failure = rng.exponential(1 / rate)
    end = rng.exponential(5 * np.exp(-censoring_effect * year))
    observed = {"time": np.minimum(failure, end), "event": failure <= end, "x": x, "year": year}
    return pd.DataFrame(observed), failure


@cache
def _dependent_truth(terms, *effects):
    """A fixed Cox fit, and its scores in a very large sample that is never censored."""
    fit = rs.coxph(f"Surv(time, event) ~ {terms}", _dependent_cohort(2000, 10**6, *effects)[0])
    data, failure = _dependent_cohort(_POPULATION, 10**6 + 1, *effects)
    result = rs.evaluate(fit, data.assign(time=failure, event=True), _DEPENDENT_TIMES)
    return fit, result.table["estimate"], result.by_time


def _dependent_evaluation(terms, effects, is_matrix, seed):
    fit, scores, by_time = _dependent_truth(terms, *effects)
    data = _dependent_cohort(300, seed, *effects)[0]
    predictions = fit.predict(data, times=_DEPENDENT_TIMES) if is_matrix else fit
    result = rs.evaluate(predictions, data, _DEPENDENT_TIMES)
    # Harrell's and Antolini's indices have no weights, so their targets depend on the censoring.
    return {
        f"evaluate: {score}": Interval(*result.table.loc[score, ["lower", "upper"]], scores[score])
        for score in ("uno", "integrated_brier")
    } | {
        f"evaluate by_time: {score}, time {time}": Interval(
            row[f"{score}_lower"], row[f"{score}_upper"], by_time[score][time]
        )
        for time, row in result.by_time.iterrows()
        for score in ("brier", "auc")
    }


def _p_values(first, second, data, folds, **options):
    models = {terms: (rs.coxph, f"Surv(time, event) ~ {terms}") for terms in (first, second)}
    try:
        result = rs.cross_validate(models, data, folds, n_jobs=1, **options)
    except rs.RisksetError:  # fewer events than folds
        return pd.Series(np.nan, ["harrell", "uno", "antolini", "integrated_brier"])
    return result.differences.loc[second, "p"]


def _tests(null, planted=None):
    return {
        f"cross_validate: {score}": PValue(p, np.nan if planted is None else planted[score])
        for score, p in null.items()
    }


def _comparison(name, folds, has_power, seed):
    """Under the null, x meets a shuffled x; or, where x is confounded, z meets more noise."""
    design, rng = DESIGNS[name], np.random.default_rng(seed)

    def p_values(planted):
        data = design.sample(seed, planted)
        data = data.assign(u=rng.permutation(data["x"]), v=rng.normal(size=len(data)))
        first, second = ("v", "z") if design.correlation else ("u", "x")
        return _p_values(first, "x + z" if planted else second, data, folds, **design.options)

    return _tests(p_values(False), p_values(True) if has_power else None)


def _real_comparison(name, folds, seed):
    real = REAL_COVARIATES[name]
    data = real.sample(seed).reset_index(drop=True)
    others = data.sample(frac=1, random_state=seed).reset_index(drop=True).add_prefix("other_")
    terms = [
        term.replace("(", "(other_") if "(" in term else f"other_{term}" for term in real.terms
    ]
    return _tests(_p_values(" + ".join(real.terms), " + ".join(terms), data.join(others), folds))


ROWS = [
    *(Row(name, partial(_evaluation, name)) for name in _EVALUATED),
    *(Row(name, partial(_dependent_evaluation, *how)) for name, how in _DEPENDENT.items()),
    *(Row(name, partial(_comparison, name, *how)) for name, how in _COMPARED.items()),
    Row(_REAL, partial(_real_comparison, _REAL, 5)),
]
