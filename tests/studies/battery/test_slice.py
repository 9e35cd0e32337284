"""The slice of the calibration battery that runs with the other tests."""

import pandas as pd
import pytest
from scipy.stats import binom

from tests.studies.battery import cells

ROWS = dict(enumerate(cells.all_rows()))
# The designs in which the uncorrected answers are most wrong.
HARDEST = ("carriers: 1", "carriers: 3, weighted", "4 clusters", "10 events in 100")
SETS = 80


def test_every_row_runs():
    for _, row in ROWS.values():
        assert len(cells.measure(row, [0])), row.design


@pytest.mark.parametrize("design", HARDEST)
def test_no_cell_breaks_a_limit_by_more_than_chance(design):
    rows = [row for _, row in ROWS.values() if row.design == design]
    found = pd.concat(cells.measure(row, range(SETS)) for row in rows)
    errors = {
        cells.LARGEST_SIZE: found["size"].dropna(),
        cells.LARGEST_EXTREME: found["extreme"].dropna(),
        1 - cells.LEAST_COVERAGE: 1 - found["coverage"].dropna(),
    }
    for limit, rates in errors.items():
        assert rates.mean() <= limit
        assert round(rates.max() * SETS) <= binom(SETS, limit).ppf(0.999)
