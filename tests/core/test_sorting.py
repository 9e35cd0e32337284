"""The kernels that order and code rows, against NumPy and pandas."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from riskset._core import design

RNG = np.random.default_rng(0)
AWKWARD_VALUES = {
    "none": np.empty(0),
    "one": np.ones(1),
    "signs": RNG.choice([-np.inf, -2.5, -1e-310, -0.0, 0.0, 1e-310, 3.0, np.inf], 300),
    "ties": RNG.integers(0, 9, 1024).astype(float),
    "apart by the last bits": 1 + RNG.integers(0, 5000, 1025) * 2.0**-52,
    "negative, apart by the last bits": -1.7e9 - RNG.integers(0, 90_000, 3000) * 2.0**-22,
    "huge pages": RNG.normal(size=300_000),
}


@pytest.mark.parametrize("name", AWKWARD_VALUES)
def test_the_order_is_that_of_a_stable_sort(name):
    values = AWKWARD_VALUES[name]
    order, ascending = design.ascending(values)
    assert_array_equal(order, np.argsort(values, kind="stable"))
    assert_array_equal(ascending, np.sort(values))


@pytest.mark.parametrize("has_strata", [False, True])
@pytest.mark.parametrize("has_start", [False, True])
def test_near_ties_take_one_value_and_keep_their_input_order(has_start, has_strata):
    rng = np.random.default_rng(1)
    days = rng.integers(1, 40, (2, 400))
    time, start = blurred = days * (1 + 1e-11 * rng.integers(-3, 4, days.shape))
    strata = rng.integers(0, 7, 400).astype(np.int32) * has_strata
    used = slice(1 + has_start)
    least = pd.Series(blurred[used].ravel()).groupby(days[used].ravel()).min()

    order, times, starts = design.sort_rows(
        time, start if has_start else None, strata if has_strata else None
    )
    assert_array_equal(order, np.lexsort((days[0], strata)))
    assert_array_equal(times, least[days[0, order]])
    assert_array_equal(starts, least[days[1]] if has_start else None)


@pytest.mark.usefixtures("instruction_set")
def test_whole_numbers_become_levels_in_numeric_order():
    codes, labels = design.whole_levels(np.array([10, -3, np.nan, 2, -0.0, 10]))
    assert labels == ("-3", "0", "2", "10")
    assert codes.tolist() == [3, 0, -1, 2, 1, 3]


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize(
    "values", [[], [np.nan], [1, 1.5], [0, 1e12], [1, np.inf], [-np.inf], [2.0**60, 2.0**60]]
)
def test_other_numbers_are_left_to_pandas(values):
    assert design.whole_levels(np.array(values, float)) is None
