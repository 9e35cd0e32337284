"""A benchmark job: one data set, riskset's call and the peers' calls.

A module named `*_jobs.py` beside this one lists its jobs in `JOBS`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

# What pip installs into each peer's own environment. "riskset", "torch" and "R" need none.
PEERS = {
    "survival (Rust)": ["survival"],
    "lifelines": ["lifelines"],
    "statsmodels": ["statsmodels"],
    "scikit-survival": ["scikit-survival"],
    "adelie": ["adelie"],
    "sparsesurv": ["sparsesurv", "scipy==1.14.*"],
    "pycox": ["torch==2.13.0", "pycox"],
}
RUST_FORMULA = "survival (Rust, formula)"
SMALL_INPUT = "small"
"""The target of a small job: under 2 ms, or twice the peers that start from a formula too."""


@dataclass(frozen=True)
class Call:
    """Code for one tool, which sees the job's frame as `data` (and, in Python, np, pd and rs).

    `setup` is not timed. `run` is a timed expression, whose value is `result` in `answer`, an
    expression for the numbers to compare with riskset's (None: nothing comparable).
    """

    tool: str
    run: str
    answer: str | None = None
    setup: str = ""
    label: str | None = None
    share: float = 1.0
    """The part of the whole job that `run` does, where a slow loop is cut short."""

    @property
    def reads_formula(self):
        """Whether, like riskset, it starts from a formula and a frame and not from bare arrays."""
        return self.label == RUST_FORMULA or (self.tool == "R" and not self.label)


def rust_formula(run, setup=""):
    """A call through the Rust package's R-style interface."""
    return Call("survival (Rust)", run, None, f"import survival\n{setup}", RUST_FORMULA)


@dataclass(frozen=True)
class Job:
    name: str
    data: Callable[[], pd.DataFrame]
    """Numeric columns only."""
    calls: list[Call]
    """riskset's first."""
    target: float | str | None = 2.0
    """The least ratio wanted against the fastest peer."""
    tolerance: float = 1e-5
    """On the largest difference between answers, relative to the largest number in them."""
    larger: Callable[[], pd.DataFrame] | None = None
    """Ten times the rows, for a job that is compared with itself."""


def cox_data(n, p, *, tied=False, strata=0, clusters=0, late_entry=False, levels=0, seed=1):
    """Columns time, event, x0 ... and, on request, stratum, cluster, start and level."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((p, n))
    eta = np.resize([0.5, -0.4, 0.3, -0.2, 0.1], min(p, 10)) @ x[:10]
    death, censoring = rng.exponential(np.exp(-eta)), rng.exponential(2.5, n)
    # Whole numbers far apart, so that no tool's rule for near-ties comes into play.
    time = np.minimum(death, censoring)
    time = np.ceil(time * 50) if tied else time.argsort().argsort() + 1.0
    frame = pd.DataFrame(x.T, columns=[f"x{j}" for j in range(p)], copy=False)
    columns = {"time": time, "event": (death <= censoring).astype(int)}
    for name, count in {"stratum": strata, "cluster": clusters, "level": levels}.items():
        if count:
            columns[name] = rng.permutation(n) % count
    if late_entry:
        columns["start"] = np.floor(time * rng.random(n))
    return frame.assign(**columns)


def formula_for(p, *, tied=False, strata=0, clusters=0, late_entry=False, levels=0):
    """For `cox_data` with the same arguments."""
    extras = {"factor(level)": levels, "strata(stratum)": strata, "cluster(cluster)": clusters}
    terms = [f"x{j}" for j in range(p)] + [term for term, count in extras.items() if count]
    return f"Surv({'start, ' * late_entry}time, event) ~ {' + '.join(terms)}"
