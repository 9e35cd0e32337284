"""Small public data sets, with the rows, columns and factor levels that they have in R.

They come from the R package survival (version 3.8, by Terry Therneau; LGPL 2 or later).
CREDITS.md, beside the data, names the study behind each.
"""

from importlib.resources import files
from typing import Literal

import pandas as pd

from riskset.errors import RisksetError
from riskset.support.public import public

__all__ = ["load", "names"]

_FACTORS: dict[str, dict[str, list[str]]] = {
    "colon": {"rx": ["Obs", "Lev", "Lev+5FU"]},
    "gbsg": {},
    "heart": {"transplant": ["0", "1"]},
    "lung": {},
    "pbc": {"sex": ["m", "f"]},
    "rotterdam": {"size": ["<=20", "20-50", ">50"]},
    "veteran": {"celltype": ["squamous", "smallcell", "adeno", "large"]},
}


@public
def names() -> tuple[str, ...]:
    """The names that `load` takes.

    Returns
    -------
    tuple of str
        In alphabetical order.

    Examples
    --------
    >>> import riskset as rs
    >>> rs.datasets.names()
    ('colon', 'gbsg', 'heart', 'lung', 'pbc', 'rotterdam', 'veteran')
    """
    return tuple(_FACTORS)


@public
def load(
    name: Literal["colon", "gbsg", "heart", "lung", "pbc", "rotterdam", "veteran"],
) -> pd.DataFrame:
    """A fresh copy of a bundled data set.

    Parameters
    ----------
    name : {"colon", "gbsg", "heart", "lung", "pbc", "rotterdam", "veteran"}
        Its name in R's survival package.

    Returns
    -------
    DataFrame
        R's rows and columns, with its factors as categorical columns.

    Examples
    --------
    >>> import riskset as rs
    >>> colon = rs.datasets.load("colon")
    >>> colon.shape, list(colon["rx"].cat.categories)
    ((1858, 16), ['Obs', 'Lev', 'Lev+5FU'])
    """
    if name not in names():
        raise RisksetError(f"There is no data set {name!r}. Choose from {', '.join(names())}.")
    factors = {column: pd.CategoricalDtype(levels) for column, levels in _FACTORS[name].items()}
    with files(__name__).joinpath(f"{name}.csv").open("rb") as file:
        return pd.read_csv(file, dtype=factors)
