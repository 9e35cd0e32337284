"""What the studies share: data sets run on all cores, and Markdown tables of their averages."""

import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed


def _quietly(work, *arguments):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return work(*arguments)


def repeat(work, seeds, *arguments, n_jobs=-1):
    """A row for each seed, from `work(*arguments, seed)`, which returns a dict."""
    tasks = (delayed(_quietly)(work, *arguments, seed) for seed in seeds)
    return pd.DataFrame(Parallel(n_jobs=n_jobs)(tasks), dtype=float)


def with_error(values, digits=3):
    """The mean, and its Monte Carlo standard error in units of the last digit."""
    values = np.asarray(values, float)
    error = np.nanstd(values, ddof=1) / np.sqrt(np.count_nonzero(~np.isnan(values)))
    return f"{np.nanmean(values):.{digits}f} ({error * 10**digits:.0f})"


def covers(table, truth):
    """A coefficient that selection dropped counts as the interval {0}."""
    truth = np.asarray(truth, float).ravel()
    lower, upper = (table[end].fillna(table["estimate"]).to_numpy() for end in ("lower", "upper"))
    return (lower <= truth) & (truth <= upper)


def print_table(title, rows):
    """`rows` is a list of dicts with the same keys."""
    lines = [list(rows[0]), ["--:"] * len(rows[0]), *(row.values() for row in rows)]
    print(f"\n### {title}\n")
    print("\n".join(f"| {' | '.join(map(str, line))} |" for line in lines), flush=True)
