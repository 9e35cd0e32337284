"""The curves that `survfit` returns, and what can be asked of them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self, Unpack, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskset.errors import RisksetError
from riskset.formula.syntax import parse
from riskset.inference.baseline import AtRisk, Baseline
from riskset.inference.curves import check_observed_from, given_survival
from riskset.inference.intervals import Transform
from riskset.inference.quantities import QUANTITIES, Confidence
from riskset.inference.resampling import Resampling, ResamplingOptions
from riskset.inference.standardise import Cohorts
from riskset.inference.tables import (
    ContrastQuantity,
    CurveQuantity,
    check_confidence,
    check_points,
    contrast_table,
    interval_table,
)
from riskset.models.nonparametric import transitions
from riskset.models.nonparametric.estimates import (
    Estimates,
    GroupCurves,
    group_curves,
    group_rows,
)
from riskset.models.nonparametric.tables import life_table
from riskset.models.result import Result
from riskset.report import curves as pages
from riskset.report.page import Block, Page, TablePage
from riskset.report.plots import curves as plots
from riskset.support.arguments import (
    check_choice,
    check_result_size,
    check_starts,
    check_times,
)
from riskset.support.arrays import Covariates, Floats, Outcomes
from riskset.support.phrases import listed
from riskset.support.public import lazy, public

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SurvivalCurves(Page, Result):
    """The result of `survfit`.

    Attributes
    ----------
    formula : str
        The formula as it was given.
    groups : tuple of str
        The curves' labels.
    causes : tuple of str
        With competing risks: the label of censoring, and then those of the events.
    """

    formula: str
    groups: tuple[str, ...]
    causes: tuple[str, ...]
    notes: tuple[str, ...]
    stype: int
    baseline: Baseline
    sample: Outcomes | None
    kept_tables: tuple[pd.DataFrame, pd.DataFrame] | None = None
    """`table` and the default summary's, in a fit that no longer has its rows."""

    @property
    def table(self) -> pd.DataFrame:
        """By group: the numbers of rows and events, and the median with its 95% limits."""
        if self.kept_tables:
            return self.kept_tables[0].copy()
        sample, rows = self._rows, self._all
        chosen: dict[str, Any] = {"n": True, "events": sample.event}
        for number, cause in enumerate(self.causes[1:], 1):
            chosen[f"events: {cause}"] = sample.cause == number
        columns: dict[str, Any] = {
            name: np.bincount(sample.stratum_codes, sample.case_weights * flags)
            for name, flags in chosen.items()
        }
        estimate = self._curves("quantile")[None].estimate
        median = QUANTITIES["quantile"].intervals(
            estimate, rows, np.array([[0.5]]), Confidence(0.95)
        )
        limits = {"median": median.estimate, "lower": median.lower, "upper": median.upper}
        columns |= {name: values[:, 0] for name, values in limits.items()}
        return pd.DataFrame(columns, pd.Index(self.groups, name="group"))

    @public
    def summary(
        self, times: ArrayLike | None = None, level: float = 0.95, transform: Transform = "log-log"
    ) -> TablePage:
        """The life table.

        Parameters
        ----------
        times : float or array-like, optional
            When to read the curves. The default is each group's event times.
        {level}
        {transform}

        Returns
        -------
        TablePage
            Its `table` has the numbers at risk, survival and the Nelson-Aalen `cumhaz`; with
            competing risks, each `cause`'s cumulative incidence.

        Examples
        --------
        >>> import riskset as rs
        >>> fit = rs.survfit("Surv(time, status) ~ sex", rs.datasets.load("lung"))
        >>> fit.summary(times=[365]).table[["group", "n_risk", "estimate"]].round(3)
           group  n_risk  estimate
        0  sex=1    35.0     0.336
        1  sex=2    30.0     0.526
        """
        asked = check_confidence(level, transform)
        if self.kept_tables and (times, level, transform) == (None, 0.95, "log-log"):
            table = self.kept_tables[1].astype({"group": pd.CategoricalDtype(list(self.groups))})
        else:
            estimates, curves = self._estimates, self._curves(self._quantity(None, ("survival",)))
            points = None if times is None else np.unique(check_times(times))
            if estimates.sample is not self.sample:
                estimates = replace(estimates, sample=self._rows)
            table = life_table(estimates, curves, self.groups, points, asked)
        return TablePage(table, partial(pages.life_table, self._heading(), table, asked.level))

    @public
    def confint(
        self,
        what: CurveQuantity | None = None,
        *,
        times: ArrayLike | None = None,
        probs: ArrayLike | None = None,
        start: ArrayLike | None = None,
        level: float = 0.95,
        band: bool = False,
        transform: Transform = "log-log",
        **resampling: Unpack[ResamplingOptions],
    ) -> pd.DataFrame:
        """Confidence intervals for each group's curve.

        Parameters
        ----------
        what : {"survival", "cumhaz", "rmst", "quantile", "incidence"}, optional
            The default is "survival", or with competing risks "incidence", which is by `cause`.
            The others then concern being free of every event.
        {curve_question}
        {transform}
        {start}
        {level}
        {resampling}

        Returns
        -------
        DataFrame
            `estimate`, `se`, `lower` and `upper`, by `group` and `time` or `prob`. If any row has
            no answer, a `note` says why.

        References
        ----------
        Brookmeyer and Crowley (1982). A confidence interval for the median survival time.
        Biometrics 38, 29-41.

        Examples
        --------
        >>> import riskset as rs
        >>> fit = rs.survfit("Surv(time, status) ~ sex", rs.datasets.load("lung"))
        >>> fit.confint("quantile", probs=0.5)[["group", "estimate", "lower", "upper"]]
           group  estimate  lower  upper
        0  sex=1     270.0  210.0  306.0
        1  sex=2     426.0  345.0  524.0
        """
        name = self._quantity(what, ("survival", "cumhaz", "rmst", "quantile"))
        fit = self._given_survival(start)
        if resampling:
            fit = replace(fit, resampling=replace(self.resampling, **resampling))
        points = check_points(name, times, probs, lambda: np.unique(fit.baseline.times))
        estimates = {cause: curves.estimate for cause, curves in fit._curves(name).items()}
        labels = pd.Index(self.groups, name="group")
        asked = check_confidence(level, transform, band)
        return interval_table(
            name, estimates, self._all, np.ones(len(labels), bool), labels, points, asked
        )

    @public
    def contrast(
        self,
        variable: str | None = None,
        what: ContrastQuantity | None = None,
        *,
        times: ArrayLike | None = None,
        start: ArrayLike | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Compare each group's curve with the first group's.

        Parameters
        ----------
        variable : str, optional
            The one that makes the groups. It may be left out.
        what : {"survival", "rmst", "incidence"}, optional
            The default is "survival", or with competing risks "incidence".
        times : float or array-like
            When to read the curves, or where restricted means end.
        {start}
        {level}

        Returns
        -------
        DataFrame
            For each `level` and `time`: the `estimate`, `se`, `lower` and `upper`; and the
            `difference`, with `difference_se`, `difference_lower`, `difference_upper` and `p`.

        Examples
        --------
        >>> import riskset as rs
        >>> fit = rs.survfit("Surv(time, status) ~ sex", rs.datasets.load("lung"))
        >>> fit.contrast("sex", "rmst", times=365)["difference"].round(1).tolist()
        [0.0, 56.0]
        """
        right = parse(self.formula)[1]
        units = [node for node in right.walk() if node.calls("cluster")]
        grouping = {*right.columns()} - {name for node in units for name in node.columns()}
        if what is None and variable in {"survival", "rmst", "incidence"} - {*right.columns()}:
            variable, what = None, cast(ContrastQuantity, variable)
        if len(self.groups) < 2 or (variable not in (None, right.text) and {variable} != grouping):
            raise RisksetError(
                f"contrast compares this fit's groups: {listed(self.groups)}. Leave out the "
                "variable, or fit curves by that variable alone."
            )
        name, fit = self._quantity(what, ("survival", "rmst")), self._given_survival(start)
        rows = [group_rows(code) for code in self._all.stratum_codes[:, None]]
        cohorts = Cohorts(levels=self.groups, rows=rows, weights=np.ones(1))
        estimates = {cause: curves.estimate for cause, curves in fit._curves(name).items()}
        return contrast_table(name, estimates, cohorts, times, level)

    @public
    def predict(self, times: ArrayLike, *, start: ArrayLike | None = None) -> pd.DataFrame:
        """Read survival off the curves.

        Parameters
        ----------
        times : float or array-like
            When to read them.
        {start}

        Returns
        -------
        DataFrame
            A row for each group and a column for each time; NaN after the end of follow-up.
        """
        points = check_times(times)
        check_result_size(len(self.groups), len(points))
        rows = replace(self._all, survived=None if start is None else self._starts(start))
        # Rows that enter after a curve has fallen to 0 start it afresh.
        has_entries = self.sample is not None and self.sample.start is not None
        baseline = (self._given_survival(start) if has_entries else self).baseline
        values = given_survival(group_curves(baseline, rows), rows).survival(points[None])
        return pd.DataFrame(
            values, pd.Index(self.groups, name="group"), pd.Index(points, name="time")
        )

    @public
    def plot(
        self,
        ax: Axes | None = None,
        *,
        interval: bool = True,
        band: bool = False,
        level: float = 0.95,
        censor_marks: bool = True,
        at_risk: bool = True,
        times: ArrayLike | None = None,
        start: ArrayLike | None = None,
    ) -> Axes:
        """Plot the curves.

        Parameters
        ----------
        {ax}
        interval : bool, default True
            Whether to shade pointwise intervals.
        band : bool, default False
            Whether to shade a simultaneous band.
        {level}
        censor_marks : bool, default True
            Whether to mark the censored times.
        at_risk : bool, default True
            Whether to write the numbers at risk under the plot.
        times : array-like, optional
            The ticks, at which those numbers stand.
        {start}

        {axes}
        """
        fit = self._given_survival(start)
        sample, count = fit._rows, len(self.groups)
        plots.check_count(count * max(len(self.causes) - 1, 1))
        grid = plots.thinned(
            np.unique(sample.time),
            sample.time[sample.stratum_bounds()[1:] - 1],
            0 if sample.start is None else sample.start.min(),
        )
        table = fit.confint(times=grid, level=level, band=band)
        table = table if interval or band else table.drop(columns=["lower", "upper"])
        parts = [table[first : first + len(grid)] for first in range(0, len(table), len(grid))]
        names = [
            ", ".join(filter(None, [group * (count > 1), cause and f"cause {cause}"]))
            for cause in self.causes[1:] or [""]
            for group in self.groups
        ]
        ax = plots.steps(
            parts, names, "Cumulative incidence" if self.causes else "Survival", level, band, ax
        )
        if censor_marks:
            ends = [sample.time[~sample.event & (sample.stratum_codes == k)] for k in range(count)]
            plots.mark_censoring(ax, parts, ends * (len(parts) // count))
        ticks = plots.set_ticks(ax, None if times is None else np.unique(check_times(times)))
        if at_risk:
            counter = AtRisk(sample, sample.case_weights, count)
            numbers = counter(self._all.stratum_codes, np.tile(ticks, (count, 1)))
            plots.at_risk(ax, ticks, numbers, self.groups, coloured=not self.causes)
        return ax

    @property
    def _all(self) -> Covariates:
        return group_rows(np.arange(len(self.groups), dtype=np.int32))

    @property
    def _rows(self) -> Outcomes:
        if self.sample is None:
            raise RisksetError(
                "This needs the rows, and the curves were saved with data=False. They keep "
                ".table, summary() and predict(times)."
            )
        return self.sample

    @lazy
    def _estimates(self) -> Estimates:
        return event_free_estimates(self._rows, self.resampling, len(self.groups))

    def _starts(self, start: ArrayLike) -> Floats:
        starts = check_times(check_starts(start, pd.Index(self.groups)), "start")
        check_observed_from(group_curves(self.baseline, self._all), starts)
        return starts

    def _given_survival(self, start: ArrayLike | None) -> Self:
        """The curves of those who are still free of events after `start`."""
        if start is None:
            return self
        sample = self._rows
        starts = self._starts(start)[sample.stratum_codes]
        kept = sample.time > starts
        if sample.subject is not None and self.causes:
            kept &= ~np.isin(sample.subject, sample.subject[sample.event & ~kept])
        if not sample.event[kept].any():
            raise RisksetError("There are no events after start. Choose an earlier time.")
        entry = starts if sample.start is None else np.maximum(sample.start, starts)
        later = replace(sample, start=entry).subset(kept)
        estimates = event_free_estimates(later, self.resampling, len(self.groups))
        baseline = estimates.kaplan_meier if self.stype == 1 else estimates.nelson_aalen
        return replace(self, sample=later, baseline=baseline)

    def _quantity(self, what: str | None, choices: tuple[str, ...]) -> str:
        choices = ("incidence", *choices) if self.causes else choices
        return check_choice("what", what or choices[0], choices)

    def _curves(self, what: str) -> dict[str | None, GroupCurves]:
        """By cause, or under None."""
        estimates, sample, count = self._estimates, self._rows, len(self.causes) - 1
        if what != "incidence":
            is_product = what != "cumhaz" and self.stype == 1
            baseline = estimates.kaplan_meier if is_product else estimates.nelson_aalen
            corrector = estimates.corrector() if self.small_sample else None
            return {None: GroupCurves(baseline, estimates.variance(is_product), corrector)}
        has_states, curves = estimates.sample is not sample, estimates.incidences(count)
        if has_states:
            estimates = replace(estimates, sample=sample)
            curves = transitions.incidences(sample, count, len(self.groups), self.resampling)
        found: dict[str | None, GroupCurves] = {}
        for number, (baseline, variance) in enumerate(curves, 1):
            corrector = None
            if self.small_sample:
                corrector = estimates.corrector(number, None if has_states else baseline)
            found[self.causes[number]] = GroupCurves(baseline, variance, corrector)
        return found

    def _heading(self) -> list[str]:
        title = "Kaplan-Meier" if self.stype == 1 else "Nelson-Aalen"
        title = "Aalen-Johansen cumulative incidence" if self.causes else f"{title} survival"
        censoring = [f"Level {self.causes[0]} is censoring."] if self.causes else []
        return [title, " ".join(self.formula.split()), self._sizes(), *censoring, *self.notes]

    def _blocks(self) -> list[Block]:
        return [self._heading(), pages.overview(self.table, bool(self.causes))]

    def _without_rows(self) -> Self:
        return replace(self, sample=None, kept_tables=(self.table, self.summary().table))


def event_free_estimates(sample: Outcomes, resampling: Resampling, n_groups: int) -> Estimates:
    """Where subjects pass through several states, survival means being free of every event."""
    if sample.cause is not None and transitions.continues_after_event(sample):
        sample = transitions.until_first_event(sample)
    return Estimates(sample, resampling, n_groups)
