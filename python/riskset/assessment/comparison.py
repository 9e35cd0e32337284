"""The result of `cross_validate`: its tables and its page."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from riskset.assessment.held_out import HeldOut, Validated
from riskset.metrics.predictions import SCORES
from riskset.report.numbers import decimal_cells, format_p
from riskset.report.page import Block, Page, Table
from riskset.support.tolerances import ROUNDING

# Where a difference's error is this small beside a score's, the models differ by rounding alone.
_SAME_MODEL = 1e-5


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Page):
    """The result of `cross_validate`. Each table is handed out as a copy."""

    _table: pd.DataFrame
    _differences: pd.DataFrame
    _predictions: dict[Any, pd.DataFrame]
    _folds: pd.DataFrame
    _notes: list[str]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each model: each score over the folds, and its standard error.

        Returns
        -------
        DataFrame
            `harrell`, `uno`, `antolini` and `integrated_brier`, each beside its `_se`.
        """
        return self._table.copy()

    @property
    def differences(self) -> pd.DataFrame:
        """Each later model less the first, by score, paired on the same rows.

        Returns
        -------
        DataFrame
            `estimate`, `se`, 95% `lower` and `upper` limits, and `p`. The last three are NaN where
            the two models score every row alike.
        """
        return self._differences.copy()

    @property
    def predictions(self) -> dict[Any, pd.DataFrame]:
        """Each row's survival from the fits that did not see it, as a mean over the repeats.

        Returns
        -------
        dict of DataFrame
            By model: a row for each row of the data, and a column for each time.
        """
        return {name: table.copy() for name, table in self._predictions.items()}

    @property
    def folds(self) -> pd.DataFrame:
        """Each row's fold.

        Returns
        -------
        DataFrame
            A column for each repeat. A row with a count recurs if its copies are in several folds.
        """
        return self._folds.copy()

    def _blocks(self) -> list[Block]:
        table, differences, folds = self._table, self._differences, self._folds
        headings = dict(zip(SCORES, ["Harrell", "Uno", "Antolini", "Brier"], strict=True))
        cells = {
            heading: [f"{a:.3f} ({b:.3f})" for a, b in table[[name, f"{name}_se"]].to_numpy()]
            for name, heading in headings.items()
        }
        count, repeats = folds.iloc[:, 0].nunique(), folds.shape[1]
        rows = len(next(iter(self._predictions.values())))
        title = f"{count}-fold cross-validation on {rows:,} rows"
        blocks: list[Block] = [
            [title + f", repeated {repeats} times" * (repeats > 1)],
            Table(list(map(str, table.index)), cells),
        ]
        if len(differences):
            labels = [f"{model}: {headings[score]}" for model, score in differences.index]
            columns = decimal_cells(differences.drop(columns="p"))
            columns["p"] = list(map(format_p, differences["p"]))
            blocks.append(Table(labels, columns, f"Less {table.index[0]}"))
        note = (
            "Higher concordance and a lower integrated Brier score are better. Standard errors "
            "(in brackets) and 95% limits allow for the training of the models."
        )
        return [*blocks, [note, *self._notes]]


def tables(
    scores: dict[Any, dict[str, Validated]], held_out: HeldOut
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each model's scores, and each later model's less the first's."""
    table = {
        model: [x for s in own.values() for x in (s.score.estimate, held_out.uncertainty(s).se)]
        for model, own in scores.items()
    }
    first, *others = scores
    differences = []
    for model in others:
        for (name, own), se in zip(scores[model].items(), table[first][1::2], strict=True):
            gap = own.less(scores[first][name])
            estimate, error, test = gap.score.estimate, held_out.uncertainty(gap), [np.nan] * 3
            if error.se > max(_SAME_MODEL * se, ROUNDING):
                below, above = error.margins()
                test = [estimate - below, estimate + above, error.p(estimate)]
            differences.append([estimate, error.se, *test])
    columns = [name + suffix for name in SCORES for suffix in ("", "_se")]
    index = pd.MultiIndex.from_product([others, list(SCORES)], names=["model", "score"])
    return (
        pd.DataFrame(list(table.values()), list(table), columns),
        pd.DataFrame(differences, index, ["estimate", "se", "lower", "upper", "p"], float),
    )
