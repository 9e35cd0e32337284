"""`split` on rows worked by hand. R's survSplit is compared in tests/reference."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import riskset as rs


@pytest.mark.parametrize(
    ("row", "episodes"),
    [
        ((-2, 5, 1), [(-2, 0, 0, 1), (0, 0.3, 0, 2), (0.3, 5, 1, 3)]),
        ((-2, 0, 1), [(-2, 0, 1, 1)]),
        ((0, 0.1 + 0.2, 0), [(0, 0.1 + 0.2, 0, 2)]),
        ((0.7 - 0.4, 1, 1), [(0.7 - 0.4, 1, 1, 3)]),
        ((0, 1, np.nan), [(0, 0.3, 0, 2), (0.3, 1, np.nan, 3)]),
        ((0.1, np.nan, 1), [(0.1, np.nan, 1, 2)]),
        ((np.nan, 5, 1), [(np.nan, 5, 1, 1)]),
    ],
)
def test_a_row_is_cut_only_well_inside_its_follow_up(row, episodes):
    data = pd.DataFrame([row], columns=["start", "stop", "event"])
    assert_array_equal(rs.split("Surv(start, stop, event) ~ 1", data, cut=[0.3, 0]), episodes)


def test_other_columns_keep_their_kind_and_labels():
    data = pd.DataFrame({"t": [3, 1], 7: pd.Categorical(["b", "a"]), "flag": [True, False]})
    data = data.set_axis(["x", "x"]).rename_axis(columns="field")
    table = rs.split("Surv(t) ~ .", data, cut=2, id="row")
    assert table[[7, "flag"]].equals(data[[7, "flag"]].take([0, 0, 1]).reset_index(drop=True))
    assert table["row"].tolist() == [1, 1, 2]
    assert table.columns.name == "field"


@pytest.mark.parametrize("names", [{"episode": "arm"}, {"start": "t"}])
def test_a_name_may_not_be_used_twice(names):
    with pytest.raises(rs.RisksetError, match="two columns named"):
        rs.split("Surv(t) ~ arm", {"t": [3], "arm": [1]}, cut=2, **names)
