"""The summary of a regression fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd

from riskset.inference.coefficients import Coefficients, Status
from riskset.inference.quadratic import ChiSquare
from riskset.report.chi_square import CORRECTED, MARK, chi_square_cells, chi_square_notes
from riskset.report.numbers import format_column, format_p
from riskset.report.page import Block, Page, Table
from riskset.support.arrays import Flags
from riskset.support.phrases import counted, listed

_LONGEST_TABLE = 60
_INSTEAD_OF_NUMBERS = {Status.ALIASED: "NA", Status.NOT_SELECTED: "not selected"}
_EXPLANATIONS = {
    Status.ALIASED: "Not estimable (constant, or a combination of earlier terms): {}.",
    Status.INFINITE: "Infinite coefficient (the likelihood has no maximum): {}.",
    Status.UNBOUNDED: "The data put no bound on: {}.",
    Status.UNREPLICATED: "No test or interval, as one cluster or subject determines it: {}.",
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
    """A fit's coefficient table, which prints, renders in notebooks and exports.

    Attributes
    ----------
    table : DataFrame
        By coefficient: `estimate`, `se`, `z`, `p` and limits, and their exponentials `ratio`,
        `ratio_lower` and `ratio_upper`.
    level : float
        The confidence level of the limits.

    Examples
    --------
    >>> import riskset as rs
    >>> summary = rs.coxph("Surv(time, status) ~ sex", rs.datasets.load("lung")).summary()
    >>> summary.table[["ratio", "ratio_lower", "ratio_upper"]].round(2)
         ratio  ratio_lower  ratio_upper
    sex   0.59         0.42         0.82
    """

    table: pd.DataFrame
    level: float
    _coefficients: Coefficients
    _comment: Callable[[], Commentary]

    def __getstate__(self) -> dict[str, object]:
        """Works out the commentary now, so that a pickle need not carry the whole fit."""
        return vars(self) | {"_comment": partial(replace, self._commentary)}

    @cached_property
    def _commentary(self) -> Commentary:
        return self._comment()

    def _blocks(self) -> list[Block]:
        statuses = self._coefficients.status
        labels = np.array(coefficient_labels(self.table.index), dtype=object)
        notes = [
            explanation.format(listed(labels[statuses == status]))
            for status, explanation in _EXPLANATIONS.items()
            if (statuses == status).any()
        ]
        shown = np.ones(len(labels), bool)
        if len(labels) > _LONGEST_TABLE and (statuses == Status.NOT_SELECTED).any():
            shown = statuses != Status.NOT_SELECTED
            hidden = counted(int((~shown).sum()), "coefficient")
            notes.append(f"{hidden} not selected, and not shown; .table has them all.")
        text = self._commentary
        table = self._cells(list(labels[shown]), shown)
        notes += [CORRECTED] * bool(self._coefficients.is_corrected.any())
        notes = list(dict.fromkeys([*notes, *text.notes]))
        return [text.above, table if shown.any() else (), *text.below, notes]

    def _cells(self, labels: list[str], shown: Flags) -> Table:
        table, status = self.table[shown], self._coefficients.status[shown]
        level = f"{self.level:g}".removeprefix("0")
        columns = {
            "coef": format_column(table["estimate"]),
            "se(coef)": format_column(table["se"]),
            "z": ["NA" if np.isnan(z) else f"{z:.2f}" for z in table["z"]],
            "Pr(>|z|)": [format_p(p) for p in table["p"]],
        }
        if "df" in table:
            z, p = columns.pop("z"), columns.pop("Pr(>|z|)")
            df = ["" if not np.isfinite(df) else f"{df:.1f}" for df in table["df"]]
            columns |= {"t": z, "df": df, "Pr(>|t|)": p}
        if (is_corrected := self._coefficients.is_corrected[shown]).any():
            name = list(columns)[-1]
            marks = np.where(is_corrected, MARK, " ").tolist()
            columns[name] = [p + mark for p, mark in zip(columns[name], marks, strict=True)]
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
    """Linear combinations of coefficients, one in each row of `table`, and their joint Wald test.

    Attributes
    ----------
    chisq : float
        The joint test's statistic.
    df : int
        Its degrees of freedom.
    p : float
        Its p-value.
    """

    chisq: float
    df: int
    p: float

    @classmethod
    def of(cls, table: pd.DataFrame, level: float, each: Coefficients, test: ChiSquare) -> Self:
        tests = {"Joint Wald test": test}
        text = Commentary([], [chi_square_cells(tests)], chi_square_notes(tests))
        return cls(table, level, each, partial(replace, text), test.chisq, test.df, test.p)
