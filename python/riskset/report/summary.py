"""The summary of a regression fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd

from riskset.inference.coefficients import Status, Statuses
from riskset.inference.quadratic import ChiSquare
from riskset.phrases import counted, listed
from riskset.report.chi_square import chi_square_cells
from riskset.report.numbers import format_column, format_p
from riskset.report.page import Block, Page, Table

_LONGEST_TABLE = 60
_INSTEAD_OF_NUMBERS = {Status.ALIASED: "NA", Status.NOT_SELECTED: "not selected"}
_EXPLANATIONS = {
    Status.ALIASED: "Not estimable (constant, or a combination of earlier terms): {}.",
    Status.INFINITE: "Infinite coefficient (the likelihood has no maximum): {}.",
    Status.UNBOUNDED: "The data put no bound on: {}.",
}


@dataclass(frozen=True)
class Commentary:
    """What a summary says around its coefficient table."""

    above: Sequence[str]
    below: Sequence[Block] = ()
    notes: Sequence[str] = ()
    ratio_heading: str = "exp(coef)"


def coefficient_labels(index: "pd.Index[str]") -> list[str]:
    return [": ".join(label) if isinstance(label, tuple) else label for label in index]


@dataclass(frozen=True, eq=False, repr=False)
class Summary(Page):
    """A fit's coefficient table in `table`; prints, renders in notebooks and exports.

    >>> import riskset as rs
    >>> summary = rs.coxph("Surv(time, status) ~ sex", rs.datasets.load("lung")).summary()
    >>> summary.table[["ratio", "ratio_lower", "ratio_upper"]].round(2)
         ratio  ratio_lower  ratio_upper
    sex   0.59         0.42         0.82
    """

    table: pd.DataFrame
    level: float
    _status: Statuses
    _comment: Callable[[], Commentary]

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_comment": partial(replace, self._commentary)}

    @cached_property
    def _commentary(self) -> Commentary:
        return self._comment()

    def _blocks(self) -> list[Block]:
        labels = np.array(coefficient_labels(self.table.index), dtype=object)
        notes = [
            explanation.format(listed(labels[self._status == status]))
            for status, explanation in _EXPLANATIONS.items()
            if (self._status == status).any()
        ]
        shown = np.ones(len(labels), bool)
        if len(labels) > _LONGEST_TABLE and (self._status == Status.NOT_SELECTED).any():
            shown = self._status != Status.NOT_SELECTED
            hidden = counted(int((~shown).sum()), "coefficient")
            notes.append(f"{hidden} not selected, and not shown; .table has them all.")
        text = self._commentary
        table = self._cells(list(labels[shown]), self.table[shown], self._status[shown])
        return [text.above, table if shown.any() else (), *text.below, [*notes, *text.notes]]

    def _cells(self, labels: list[str], table: pd.DataFrame, status: Statuses) -> Table:
        level = f"{self.level:g}".removeprefix("0")
        columns = {
            "coef": format_column(table["estimate"]),
            "se(coef)": format_column(table["se"]),
            "z": ["NA" if np.isnan(z) else f"{z:.2f}" for z in table["z"]],
            "Pr(>|z|)": [format_p(p) for p in table["p"]],
        }
        if "p_adjusted" in table:
            columns["adjusted p"] = [format_p(p) for p in table["p_adjusted"]]
        columns |= {
            self._commentary.ratio_heading: format_column(table["ratio"]),
            f"lower {level}": format_column(table["ratio_lower"]),
            f"upper {level}": format_column(table["ratio_upper"]),
        }
        if len(table) and table["se"].isna().all():
            columns = {name: columns[name] for name in ("coef", self._commentary.ratio_heading)}
        for kind, words in _INSTEAD_OF_NUMBERS.items():
            for row in np.flatnonzero(status == kind):
                for heading, cells in columns.items():
                    cells[row] = words if heading == "coef" else ""
        return Table(labels, columns)


@dataclass(frozen=True, eq=False, repr=False)
class CombinationTest(Summary):
    """Each combination in `table`, and their joint test in `chisq`, `df` and `p`."""

    chisq: float
    df: int
    p: float

    @classmethod
    def of(cls, table: pd.DataFrame, level: float, status: Statuses, test: ChiSquare) -> Self:
        text = Commentary([], [chi_square_cells({"Joint Wald test": test})])
        return cls(table, level, status, partial(replace, text), *test, test.p)
