"""Awkward designs with a known truth.

In each, the population follows S(t | x, z) = exp(−t · e^(β·x + γ·z)) exactly. Dependence within
clusters, confounding and informative sampling enter through a Gaussian copula, which leaves that
marginal model as it is. Under the null, β = γ = 0.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, log_ndtr

import riskset as rs

GAMMA = 0.5
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(31)


@dataclass(frozen=True)
class Design:
    """`subjects(rng)` gives x, and perhaps a `latent` normal that the outcome shares."""

    subjects: Callable
    beta: float = 0.7
    follow_up: float = 3.0
    """Censoring is uniform from half of this time to all of it."""
    correlation: float = 0.0
    options: dict = field(default_factory=dict)
    is_binary: bool = True
    interval: float = 0.0
    """Between the visits at which events and censoring are recorded."""
    entry: float = 0.0
    """The latest time of delayed entry."""
    at_origin: float = 0.25
    """The odds of entering at 0."""
    subcohort: float = 1.0
    """The share of the censored subjects who are sampled."""

    @property
    def outcome(self):
        return "Surv(entry, time, event)" if self.entry else "Surv(time, event)"

    @property
    def times(self):
        """An early time and a late one, by name."""
        early, late = 0.08 * self.follow_up, 0.6 * self.follow_up
        if self.interval:
            early, late = self.interval, self.interval * round(late / self.interval)
        return {"early": early, "late": late}

    def sample(self, seed, planted):
        rng = np.random.default_rng([seed, planted])
        data = pd.DataFrame(self.subjects(rng))
        n = len(data)
        data["z"] = rng.normal(size=n)
        shared = np.sqrt(self.correlation) * np.asarray(data.get("latent", 0.0))
        normal = shared + np.sqrt(1 - self.correlation) * rng.normal(size=n)
        failure = -log_ndtr(normal) / np.exp(planted * (self.beta * data["x"] + GAMMA * data["z"]))
        censoring = self.follow_up * rng.uniform(0.5, 1, n)
        if self.interval:
            failure, censoring = (
                np.ceil(t / self.interval) * self.interval for t in (failure, censoring)
            )
        data["time"], data["event"] = np.minimum(failure, censoring), failure <= censoring
        if self.entry:
            data["entry"] = np.maximum(rng.uniform(-self.entry * self.at_origin, self.entry, n), 0)
            data = data[data["entry"] < data["time"]]
        if self.subcohort < 1:
            data = data[data["event"] | (rng.random(n) < self.subcohort)]
            data = data.assign(w=np.where(data["event"], 1, 1 / self.subcohort))
        return data

    def survival(self, times, x, z=None):
        """With the effect planted; averaged over the population's z if none is given."""
        nodes, weights = (_NODES, _NODE_WEIGHTS) if z is None else (np.array([z]), np.ones(1))
        risk = np.exp(self.beta * x + GAMMA * nodes)
        return np.exp(-np.multiply.outer(times, risk)) @ weights / weights.sum()


def _arms(n, treated, rng):
    return {"x": 1 * (np.arange(n) < treated)}


def _clusters(count, treated, rng, mean_size=25):
    """`treated` clusters get x = 1; with None, half the subjects of each cluster do."""
    sizes = 2 + rng.poisson(rng.gamma(1.5, (mean_size - 2) / 1.5, count))
    site = np.repeat(np.arange(count), sizes)
    x = np.arange(len(site)) % 2 if treated is None else 1 * (site < treated)
    return {"x": x, "site": site, "latent": rng.normal(size=count)[site]}


def _propensity(n, intercept, rng):
    latent = rng.normal(size=n)
    chance = expit(intercept + latent)
    x = 1 * (rng.random(n) < chance)
    return {"x": x, "latent": latent, "w": np.where(x, 1 / chance, 1 / (1 - chance))}


def _survey(n, share, rng):
    """Log-normal weights. Sampling in inverse proportion to them shifts the latent normal."""
    latent = rng.normal(-0.8, size=n)
    return {"x": 1 * (rng.random(n) < share), "latent": latent, "w": 900 * np.exp(0.8 * latent)}


def _weighted_carriers(count, rng):
    return _arms(300, count, rng) | {"w": rng.uniform(0.9, 1.1, 300)}


def _skewed(n, rng):
    return {"x": rng.lognormal(0, 1.25, n) / 3}


def _outlier(n, rng):
    return {"x": np.append(30.0, rng.normal(size=n - 1)) / 3}


_clustered = partial(Design, correlation=0.15, options={"cluster": "site"})
_weighted = partial(Design, options={"weights": "w", "weight_type": "sampling"})

DESIGNS = {
    "ample": Design(partial(_arms, 400, 200), 0.3),
    "12 subjects": Design(partial(_arms, 12, 6), 1.5),
    "20 events in 24": Design(partial(_arms, 24, 12), 1.0),
    "followed to the end": Design(partial(_arms, 60, 30), 0.8, follow_up=6),
    "30 events in 60": Design(partial(_arms, 60, 20), 1.0, follow_up=0.9),
    "10 events in 100": Design(partial(_arms, 100, 50), 1.0, follow_up=0.14),
    "90% censored": Design(partial(_arms, 300, 60), 1.0, follow_up=0.14),
    **{f"carriers: {k}": Design(partial(_arms, 300, k), 1.0) for k in (1, 3, 5, 10)},
    **{
        f"carriers: {k}, 90% censored": Design(partial(_arms, 300, k), 1.5, follow_up=0.14)
        for k in (1, 10)
    },
    "carriers: 5, 50% censored": Design(partial(_arms, 300, 5), 1.0, follow_up=0.9),
    **{f"carriers: {k}, weighted": _weighted(partial(_weighted_carriers, k), 1.0) for k in (3, 8)},
    **{f"{k} clusters": _clustered(partial(_clusters, k, k // 2)) for k in (4, 8, 15, 30)},
    "20 clusters, 4 treated": _clustered(partial(_clusters, 20, 4)),
    "6 clusters, treated within": _clustered(partial(_clusters, 6, None), 0.5),
    "12 clusters, 90% censored": _clustered(partial(_clusters, 12, 6), 1.0, follow_up=0.14),
    "propensity weights": _weighted(partial(_propensity, 300, -1), 0.5, correlation=0.3),
    "propensity weights, 90% censored": _weighted(
        partial(_propensity, 500, -1), 1.0, follow_up=0.14, correlation=0.3
    ),
    "survey weights": _weighted(partial(_survey, 300, 0.2), 0.5, correlation=0.2),
    "survey weights, 90% censored": _weighted(
        partial(_survey, 600, 0.3), 1.0, follow_up=0.14, correlation=0.2
    ),
    "case-cohort": _weighted(partial(_arms, 1500, 450), follow_up=0.06, subcohort=0.1),
    "whole years": Design(partial(_arms, 300, 150), 0.3, interval=0.4),
    "whole years, 5 carriers": Design(partial(_arms, 300, 5), 1.0, interval=0.4),
    "delayed entry": Design(partial(_arms, 200, 100), 0.5, entry=1.5),
    "delayed entry, 25 events": Design(partial(_arms, 70, 35), 1.0, follow_up=1.5, entry=0.7),
    "delayed entry, nobody at 0": Design(
        partial(_arms, 400, 200), 0.5, follow_up=1.7, entry=1.2, at_origin=0
    ),
    "skewed covariate": Design(partial(_skewed, 100), 0.4, follow_up=0.9, is_binary=False),
    "skewed covariate, 90% censored": Design(
        partial(_skewed, 250), 0.3, follow_up=0.14, is_binary=False
    ),
    "outlier": Design(partial(_outlier, 150), 0.4, is_binary=False),
}


@dataclass(frozen=True)
class RealCovariates:
    """A bundled table's covariates, with its outcome permuted or with one planted."""

    name: str
    outcome: tuple[str, str]
    terms: tuple[str, ...]
    n: int

    @property
    def formula(self):
        return f"Surv(time, event) ~ {' + '.join(self.terms)}"

    def sample(self, seed):
        rng, table = np.random.default_rng(seed), rs.datasets.load(self.name)
        time, event = (table.eval(part).to_numpy() for part in self.outcome)
        columns = [term.removeprefix("factor(").removesuffix(")") for term in self.terms]
        covariates = table[columns].dropna().sample(self.n, random_state=rng)
        others = rng.choice(len(table), self.n, replace=False)
        return covariates.assign(time=time[others], event=event[others])


_PBC = ("age", "sex", "bili", "chol", "albumin", "copper", "alk.phos", "ascites", "factor(edema)")
REAL_COVARIATES = {
    "lung's covariates": RealCovariates(
        "lung", ("time", "status == 2"), ("age", "sex", "factor(ph.ecog)", "wt.loss"), 213
    ),
    "pbc's covariates": RealCovariates("pbc", ("time", "status == 2"), _PBC, 280),
    "pbc's covariates, 70 rows": RealCovariates("pbc", ("time", "status == 2"), _PBC[:5], 70),
    "veteran's covariates, 40 rows": RealCovariates(
        "veteran", ("time", "status == 1"), ("trt", "celltype", "karno", "diagtime", "age"), 40
    ),
    "gbsg's covariates": RealCovariates(
        "gbsg", ("rfstime", "status == 1"), ("size", "factor(grade)", "nodes", "pgr", "er"), 150
    ),
}
