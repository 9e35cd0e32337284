"""`survdiff`: the log-rank test and the G-rho family (Harrington and Fleming 1982)."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from riskset._core import cox
from riskset.errors import RisksetError
from riskset.formula import NaAction, RowOptions, Takes, group_frame
from riskset.inference.baseline import risk_sets
from riskset.inference.quadratic import ChiSquare, inverse_root
from riskset.inference.resampling import Resampling
from riskset.inference.small_sample.tests import ScoreParts, score_test
from riskset.inference.small_sample.working_model import WorkingModel
from riskset.models.nonparametric.estimates import Estimates
from riskset.report.chi_square import CORRECTED, MARK, chi_square_notes
from riskset.report.numbers import format_column, format_count, format_p
from riskset.report.page import Block, Page, Table
from riskset.storage import Saveable
from riskset.support.arguments import check_choice, check_real, check_result_size
from riskset.support.arrays import Codes, Covariates, Floats, Outcomes, WeightType
from riskset.support.public import public

_MOST_GROUPS = 1000

_TAKES = Takes("survdiff", {"start", "strata", "cluster"})


@dataclass(frozen=True, eq=False, repr=False)
class LogRankTest(Page, Saveable):
    """The result of `survdiff`.

    Attributes
    ----------
    chisq : float
        The test statistic.
    df : int
        Its degrees of freedom.
    p : float
        Its p-value.
    n_dropped : int
        The number of rows that were left out.
    small_sample : bool
        Whether p is corrected if it rests on few events or units.
    """

    by_group: pd.DataFrame
    chisq: float
    df: int
    p: float
    n_dropped: int
    small_sample: bool
    heading: list[str]

    @property
    def table(self) -> pd.DataFrame:
        """Each group's size `n`, and its `observed` and `expected` events."""
        return self.by_group.copy()

    @property
    def n(self) -> int:
        """The number of subjects."""
        return round(float(self.table["n"].sum()))

    def _without_rows(self) -> Self:
        return self

    def _blocks(self) -> list[Block]:
        cells = {"N": list(map(format_count, self.table["n"]))}
        cells["Observed"] = list(map(format_count, self.table["observed"]))
        cells["Expected"] = format_column(self.table["expected"])
        result = f"Chisq = {self.chisq:.2f} on {self.df} df, p = {format_p(self.p)}"
        result = result.replace("= <", "< ").replace("nan", "NA") + f" {MARK}" * (
            CORRECTED in self.heading
        )
        return [self.heading, Table(list(self.table.index), cells), [result]]


def _time_weights(sample: Outcomes, rho: float) -> Floats | None:
    if not rho:
        return None
    pooled = Estimates(sample, Resampling(), 1).kaplan_meier
    return np.exp(-rho * np.minimum(pooled.cumhaz[pooled.previous_steps], 30))


def _test(
    sample: Outcomes, groups: Codes, count: int, rho: float, small_sample: bool
) -> tuple[Floats, Floats, ChiSquare]:
    """Each group's observed and expected events, and the test of their differences."""
    sets, by_time = risk_sets(sample), _time_weights(sample, rho)
    null = replace(WorkingModel.without_covariates(sample), ties=cox.Ties.breslow)
    observed, expected, information = cox.compare_groups(
        sets, groups, count, sample.weights, by_time
    )
    covariance, sandwich = information, None
    if sample.needs_sandwich:
        check_result_size(len(sample), count)
        dummies, zeros = np.eye(count).take(groups, axis=0), np.zeros(len(sample))
        once, twice = (
            cox.Likelihood(
                sets, null.ties, zeros, sample.weights, None if by_time is None else by_time**k
            )
            for k in (1, 2)
        )
        units = sample.by_unit(once.score_residuals(dummies))
        information, covariance = twice.information(dummies), units.T @ units
    # Groups that never share a risk set with another add nothing but rounding.
    values, vectors = np.linalg.eigh(information)
    basis = vectors[:, values > 1e-10 * max(values[-1], 1e-3 * observed.sum())]
    score, covariance = (observed - expected) @ basis, basis.T @ covariance @ basis
    standardised = score @ inverse_root(covariance)
    usual = ChiSquare(float(standardised @ standardised), len(score))
    if not small_sample:
        return observed, expected, usual
    if sample.needs_sandwich:
        null = replace(
            null,
            covariates=Covariates(x=basis[groups]),
            columns=np.arange(len(score)),
            coef=0 * score,
        )
        sandwich = np.eye(len(score)), units @ basis
    time_weights = np.ones(len(sets.event_time_rows)) if by_time is None else by_time

    def covariate(multipliers: Floats) -> Floats:
        return np.asarray((basis @ multipliers)[groups, None])

    parts = ScoreParts(
        lambda multipliers: np.ptp(basis @ multipliers) * time_weights.max(),
        covariate,
        lambda m: null.event_scores(covariate(m)) * time_weights[sets.last[sample.event] - 1, None],
    )
    information, overfitting = basis.T @ information @ basis, null.overfitting_by(len(score))
    return (
        observed,
        expected,
        score_test(usual, null, score, information, parts, overfitting, sandwich),
    )


@public
def survdiff(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    weight_type: WeightType | None = None,
    subset: Any = None,
    cluster: Any = None,
    id: Any = None,
    na_action: NaAction = "omit",
    small_sample: bool = True,
    rho: float = 0,
) -> LogRankTest:
    """Test whether the groups' survival differs, within any `strata()`.

    Parameters
    ----------
    {formula}
    {rows}
    rho : float, default 0
        Each event time has the weight S(t−)^rho: 0 is the log-rank test, and 1 is Peto and Peto's.

    Returns
    -------
    LogRankTest

    References
    ----------
    Harrington and Fleming (1982). A class of rank test procedures for censored survival data.
    Biometrika 69, 553-566.

    Examples
    --------
    >>> import riskset as rs
    >>> test = rs.survdiff("Surv(time, status) ~ sex", rs.datasets.load("lung"))
    >>> round(test.chisq, 2), test.df
    (10.33, 1)
    """
    rho = check_real("rho", rho, -10, 10)
    check_choice("small_sample", small_sample, (True, False))
    options = RowOptions(weights, weight_type, subset, cluster, id, na_action)
    groups = group_frame(formula, data, options, _TAKES, separate=False)
    sample, count = groups.sample, len(groups.labels)
    if groups.codes is None or not 2 <= count <= _MOST_GROUPS:
        raise RisksetError(
            f"survdiff compares from 2 groups up to the limit of {_MOST_GROUPS:,}, and the formula "
            f"gives {count:,}. Name a grouping column, and cut() a continuous one."
        )
    observed, expected, test = _test(sample, groups.codes, count, rho, small_sample)
    sizes = np.bincount(groups.codes, sample.counts, count)
    columns = {"n": sizes.astype(float), "observed": observed, "expected": expected}
    table = pd.DataFrame(columns, pd.Index(groups.labels, name="group"))
    title = f"G-rho test (rho = {rho:g})" if rho else "Log-rank test"
    title += ", with robust variance" * sample.needs_sandwich
    heading = [title, " ".join(formula.split()), *groups.notes, *chi_square_notes({title: test})]
    return LogRankTest(table, test.chisq, test.df, test.p, groups.n_dropped, small_sample, heading)
