import pytest

import riskset as rs


# Sizes and totals are R's.
@pytest.mark.parametrize(
    ("name", "shape", "column", "total"),
    [
        ("colon", (1858, 16), "status", 920),
        ("gbsg", (686, 11), "status", 299),
        ("heart", (172, 8), "event", 75),
        ("lung", (228, 10), "status", 393),
        ("pbc", (418, 20), "status", 347),
        ("rotterdam", (2982, 15), "death", 1272),
        ("veteran", (137, 8), "status", 128),
    ],
)
def test_size_and_events(name, shape, column, total):
    data = rs.datasets.load(name)
    assert data.shape == shape
    assert data[column].sum() == total


def test_factors_have_rs_levels():
    celltype = rs.datasets.load("veteran")["celltype"]
    assert celltype.value_counts(sort=False).to_dict() == {
        "squamous": 35,
        "smallcell": 48,
        "adeno": 27,
        "large": 27,
    }
    assert list(rs.datasets.load("heart")["transplant"].value_counts(sort=False)) == [103, 69]


def test_each_load_is_a_fresh_copy():
    first = rs.datasets.load("lung")
    first.loc[0, "age"] = 0
    assert rs.datasets.load("lung").loc[0, "age"] == 74


def test_unknown_name_lists_the_choices():
    with pytest.raises(rs.RisksetError, match="veteran"):
        rs.datasets.load("../lung")
