"""What the calibration battery measures, and the limits that every cell must keep.

A row pairs a design with a function from a seed to outcomes by name. Each name makes one cell. A
name is the call, and after a colon whatever tells its cells apart: "coxph survival: early".
"""

import pkgutil
import warnings
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

LARGEST_SIZE, LARGEST_EXTREME, LEAST_COVERAGE = 0.075, 0.005, 0.92


class PValue(NamedTuple):
    """A test's p when its null is true and, if the design plants an effect, when it is false."""

    null: float
    planted: float = np.nan


class Interval(NamedTuple):
    """Nominal 95% limits. For a band they are arrays, and all the points must be covered."""

    lower: float
    upper: float
    truth: float


class Row(NamedTuple):
    design: str
    run: Callable[[int], dict[str, PValue | Interval]]


def all_rows():
    """Those of every module in this folder, each with the name "module: design"."""
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if not module.name.startswith(("_", "test")):
            rows = getattr(import_module(f"{__package__}.{module.name}"), "ROWS", [])
            yield from ((f"{module.name}: {row.design}", row) for row in rows)


def _test_cell(outcomes):
    null, planted = np.array(outcomes, float).T
    return {
        "size": np.mean(null < 0.05),
        "extreme": np.mean(null < 0.001),
        "power": np.mean(planted < 0.05) if np.isfinite(planted).any() else np.nan,
        "withheld": np.mean(np.isnan(null)),
    }


def _interval_cell(outcomes):
    lower, upper, truth = np.array(outcomes, float).reshape(len(outcomes), 3, -1).swapaxes(0, 1)
    with np.errstate(invalid="ignore"):
        width = (upper - lower).mean(axis=1)
    given = np.isfinite(width)
    return {
        "coverage": 1 - np.mean(((truth < lower) | (truth > upper)).any(axis=1)),
        "width": np.median(width[given]) if given.any() else np.nan,
        "withheld": 1 - given.mean(),
    }


def measure(row, seeds):
    """A line for each of the row's cells.

    An answer that is withheld (missing, or an infinite limit) is no error, and its share is
    reported. Power counts it as a failure to reject.
    """
    found = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for seed in seeds:
            for name, outcome in row.run(seed).items():
                found.setdefault(name, []).append(outcome)
    lines = [
        {"design": row.design, "call": name.partition(":")[0], "cell": name, "sets": len(outcomes)}
        | (_test_cell if isinstance(outcomes[0], PValue) else _interval_cell)(outcomes)
        for name, outcomes in found.items()
    ]
    columns = ["design", "call", "cell", "sets", "size", "extreme", "power", "coverage", "width"]
    return pd.DataFrame(lines, columns=[*columns, "withheld"])


def failing(cells):
    return cells[
        (cells["size"] > LARGEST_SIZE)
        | (cells["extreme"] > LARGEST_EXTREME)
        | (cells["coverage"] < LEAST_COVERAGE)
    ]
