"""`survdiff`: the log-rank test and the G-rho family (Harrington and Fleming 1982)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from riskset._core import cox
from riskset.arguments import check_real, check_result_size
from riskset.arrays import Codes, Floats, Sample
from riskset.errors import RisksetError
from riskset.formula import RowOptions, group_frame
from riskset.inference.baseline import risk_sets
from riskset.inference.noise import sum_by
from riskset.inference.quadratic import ChiSquare
from riskset.inference.resampling import Resampling
from riskset.labelled import index_of, table_of
from riskset.models.nonparametric.estimates import Estimates
from riskset.report.numbers import format_column, format_count, format_p
from riskset.report.page import Block, Page, Table
from riskset.storage import Saveable
from riskset.threads import one_blas_thread

_MOST_GROUPS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class LogRankTest(Page, Saveable):
    """The result of `survdiff`. `table` has each group's `n`, `observed` and `expected` events."""

    table: pd.DataFrame
    chisq: float
    df: int
    p: float
    n_dropped: int
    heading: list[str]

    @property
    def n(self) -> int:
        return round(float(self.table["n"].sum()))

    def _without_rows(self) -> Self:
        return self

    def _blocks(self) -> list[Block]:
        cells = {"N": list(map(format_count, self.table["n"]))}
        cells["Observed"] = list(map(format_count, self.table["observed"]))
        cells["Expected"] = format_column(self.table["expected"])
        result = f"Chisq = {self.chisq:.2f} on {self.df} df, p = {format_p(self.p)}"
        return [self.heading, Table(list(self.table.index), cells), [result.replace("= <", "< ")]]


def _score(sample: Sample, groups: Codes, count: int, rho: float) -> tuple[Floats, Floats, Floats]:
    """Each group's observed and expected events, and the covariance of their differences."""
    sets, by_time = risk_sets(sample), None
    if rho:
        pooled = Estimates(sample, Resampling(), 1).kaplan_meier
        by_time = np.exp(-rho * np.minimum(pooled.cumhaz[pooled.previous_steps], 30))
    if not sample.needs_sandwich:
        return cox.compare_groups(sets, groups, count, sample.weights, by_time)
    check_result_size(len(sample), count)
    null = cox.Likelihood(sets, cox.Ties.breslow, np.zeros(len(sample)), sample.weights, by_time)
    scores = sum_by(sample.cluster, null.score_residuals(np.eye(count).take(groups, axis=0)))
    events = sample.case_weights * sample.event * (1 if by_time is None else by_time[sets.last - 1])
    observed, expected = (
        np.bincount(groups, part, count).astype(float)
        for part in (events, events - null.gradient())
    )
    return observed, expected, scores.T @ scores


@one_blas_thread()
def survdiff(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    weight_type: str | None = None,
    subset: Any = None,
    cluster: Any = None,
    id: Any = None,
    na_action: str = "omit",
    rho: float = 0,
) -> LogRankTest:
    """Test whether the groups' survival differs, within any `strata()`.

    Each event time has the weight S(t−)^rho: 0 is the log-rank test, and 1 is Peto and Peto's. The
    variance is robust with `cluster()` or weights that are not whole numbers.

    >>> import riskset as rs
    >>> test = rs.survdiff("Surv(time, status) ~ sex", rs.datasets.load("lung"))
    >>> round(test.chisq, 2), test.df
    (10.33, 1)
    """
    rho = check_real("rho", rho, -10, 10)
    options = RowOptions(
        weights=weights,
        weight_type=weight_type,
        subset=subset,
        cluster=cluster,
        id=id,
        na_action=na_action,
    )
    groups = group_frame(formula, data, options, fitter="survdiff", separate=False)
    sample, count = groups.sample, len(groups.labels)
    if groups.codes is None or not 2 <= count <= _MOST_GROUPS:
        raise RisksetError(
            f"survdiff compares from 2 groups up to the limit of {_MOST_GROUPS:,}, and the formula "
            f"gives {count:,}. Name a grouping column, and cut() a continuous one."
        )
    observed, expected, covariance = _score(sample, groups.codes, count, rho)
    lightest = 1 if sample.weights is None else sample.weights.min()
    # Groups that never share a risk set with another add nothing but rounding.
    values, vectors = np.linalg.eigh(covariance)
    kept = values > 1e-10 * max(values[-1], 1e-3 * observed.sum() * lightest)
    parts = ((observed - expected) @ vectors)[kept]
    test = ChiSquare(float(parts @ (parts / values[kept])), len(parts))
    sizes = np.bincount(groups.codes, sample.weights if not sample.needs_sandwich else None, count)
    columns = {"n": sizes.astype(float), "observed": observed, "expected": expected}
    table = table_of(columns, index_of(groups.labels, "group"))
    title = f"G-rho test (rho = {rho:g})" if rho else "Log-rank test"
    title += "" if not sample.needs_sandwich else ", with robust variance"
    heading = [title, " ".join(formula.split()), *groups.notes]
    return LogRankTest(table, test.chisq, test.df, test.p, groups.n_dropped, heading)
