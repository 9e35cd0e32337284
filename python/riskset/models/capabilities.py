"""What a fit may have besides its curves: coefficients, intervals, or both.

A model's fit derives from the one of these that it can honestly offer, and lacks the rest.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, Unpack

import pandas as pd
from numpy.typing import ArrayLike

from riskset.errors import NotOfferedError, RisksetError
from riskset.inference.coefficients import Adjustment, Status
from riskset.inference.combinations import read_combinations
from riskset.inference.intervals import Transform
from riskset.inference.resampling import ResamplingOptions
from riskset.inference.tables import (
    ContrastQuantity,
    CurveQuantity,
    check_confidence,
    check_points,
    contrast_table,
    interval_table,
)
from riskset.models.cohorts import cohorts_by_level, require_entered
from riskset.models.fit import Fit
from riskset.models.method import Method, MethodName
from riskset.report.plots import coefficients as coefficient_plots
from riskset.report.summary import CombinationTest, Commentary, Summary
from riskset.support.arguments import check_choice, check_level, check_times
from riskset.support.public import public
from riskset.support.threads import one_blas_thread

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LARGEST_COVARIANCE = 5000


class WithCoefficients(Fit):
    """A fit with a table of coefficients, which its methods give as `uncorrected`."""

    @property
    def _ratio(self) -> tuple[str, int]:
        """The name of the ratios in the table, and the sign s for which they are e^(s·coef)."""
        return "Hazard ratio", 1

    def _comment(self, method: Any) -> Commentary:
        """The model's own part of the summary."""
        return Commentary([], notes=[method.note])

    @one_blas_thread()
    def _commentary(self, method: Method[Any]) -> Commentary:
        own = self.kept_commentary or self._comment(method)
        above, notes = [*self._heading(), *own.above], [*self._design_notes(), *own.notes]
        return replace(own, above=above, notes=notes)

    def _without_rows(self) -> Self:
        method = self._method()
        with one_blas_thread():
            text = self.kept_commentary or self._comment(method)
        return replace(
            self, frame=None, kept_coefficients=method.coefficients, kept_commentary=text
        )

    @property
    def coef(self) -> pd.Series[float]:
        """The coefficients by name, on the data's own scale."""
        method = self._method()
        table = method.coefficients if self.frame is None else method.uncorrected
        return pd.Series(table.estimate, self._index, name="coef", copy=True)

    @public
    def summary(
        self,
        method: MethodName | None = None,
        level: float = 0.95,
        *,
        adjust: Adjustment | None = None,
        **resampling: Unpack[ResamplingOptions],
    ) -> Summary:
        """The table of coefficients, with the model's overall tests and notes.

        Parameters
        ----------
        {method}
        {level}
        adjust : {"bonferroni", "holm", "hochberg", "BH", "fdr", "BY"}, optional
            Adds p-values that are adjusted for the number of coefficients, as R's `p.adjust` does.
        {resampling}

        Returns
        -------
        Summary
            It prints and exports, and holds the numbers in `table`.

        Examples
        --------
        >>> import riskset as rs
        >>> fit = rs.coxph("Surv(time, status) ~ age + sex", rs.datasets.load("lung"))
        >>> fit.summary(adjust="holm").table["p_adjusted"].round(4).tolist()
        [0.0646, 0.0044]
        """
        chosen = self._method(method, resampling)
        table = chosen.coefficients.table(self._index, check_level(level), self._ratio[1], adjust)
        return Summary(table, float(level), chosen.coefficients, partial(self._commentary, chosen))

    @public
    def plot_coef(
        self, ax: Axes | None = None, *, level: float = 0.95, method: MethodName | None = None
    ) -> Axes:
        """Draw a forest plot of the ratios in the summary. Of many, it shows the 50 clearest.

        Parameters
        ----------
        {ax}
        {level}
        {method}

        {axes}
        """
        return coefficient_plots.forest(
            self.summary(method, level).table, self._ratio[0], level, ax
        )


class WithIntervals(Fit):
    """A fit whose curves have intervals, from the `variance` that its methods give."""

    _quantities: ClassVar[tuple[str, ...]] = ("survival", "cumhaz", "rmst", "quantile")
    """A model of several causes adds "incidence"."""

    def _coefficient_limits(self, method: Method[Any], level: float, ratios: bool) -> pd.DataFrame:
        raise NotOfferedError(self._not_offered["coef"])

    @public
    def confint(
        self,
        what: Literal["coef"] | CurveQuantity = "coef",
        *,
        level: float = 0.95,
        method: MethodName | None = None,
        exponentiate: bool = False,
        newdata: Any = None,
        times: ArrayLike | None = None,
        probs: ArrayLike | None = None,
        start: ArrayLike | None = None,
        band: bool = False,
        transform: Transform = "log-log",
        **resampling: Unpack[ResamplingOptions],
    ) -> pd.DataFrame:
        """Confidence intervals for the coefficients, or for subjects' curves.

        Parameters
        ----------
        what : {"coef", "survival", "cumhaz", "rmst", "quantile"}, default "coef"
            The coefficients; or each subject's survival, cumulative hazard, restricted mean or
            quantiles of time.
        {level}
        {method}
        exponentiate : bool, default False
            For "coef": whether to give the summary's ratios.
        {newdata}
        {curve_question}
        {transform}
        {start}
        {resampling}

        Returns
        -------
        DataFrame
            `estimate`, `se`, `lower` and `upper`: by coefficient, or after the subject's `row` and
            the `time` or `prob`. If any row has no answer, a `note` says why.

        References
        ----------
        Lin, Fleming and Wei (1994). Confidence bands for survival curves under the proportional
        hazards model. Biometrika 81, 73-81.

        Examples
        --------
        >>> import riskset as rs
        >>> fit = rs.coxph("Surv(time, status) ~ sex", rs.datasets.load("lung"))
        >>> fit.confint("survival", newdata={"sex": [2]}, times=[365]).round(2)
           row   time  estimate    se  lower  upper
        0    0  365.0      0.53  0.05   0.42   0.62
        """
        chosen = self._method(method, resampling)
        if check_choice("what", what, ("coef", *self._quantities)) == "coef":
            if band or any(given is not None for given in (newdata, times, probs, start)):
                raise RisksetError(
                    'newdata, times, probs, start and band need confint("survival", ...).'
                )
            return self._coefficient_limits(chosen, check_level(level), exponentiate)
        if exponentiate:
            raise RisksetError(f"exponentiate=True is for coefficients, not for {what!r}.")
        points = check_points(what, times, probs, lambda: self._event_times)
        asked, estimates = check_confidence(level, transform, band), chosen.by_cause(what)
        rows, complete, index = self._rows_for_curves(newdata, start)
        labels = index.to_flat_index().rename("row")
        return interval_table(what, estimates, rows, complete, labels, points, asked)

    @public
    def contrast(
        self,
        variable: str,
        what: ContrastQuantity = "survival",
        *,
        times: ArrayLike | None = None,
        values: Sequence[Any] | None = None,
        newdata: Any = None,
        start: ArrayLike | None = None,
        level: float = 0.95,
        method: MethodName | None = None,
        **resampling: Unpack[ResamplingOptions],
    ) -> pd.DataFrame:
        """Compare the cohort's mean curve under each level of one variable (standardisation).

        Parameters
        ----------
        variable : str
            The column to set, in every subject, to each of its levels in turn.
        what : {"survival", "rmst"}, default "survival"
            Survival or the restricted mean.
        times : float or array-like
            When to read the curves, or where restricted means end.
        values : sequence, optional
            The levels, the reference first. By default they are all of the column's, up to ten.
        newdata : DataFrame or dict, optional
            The cohort, with a row for each subject. By default it is the rows that the fit kept.
        {start}
        {level}
        {method}
        {resampling}

        Returns
        -------
        DataFrame
            For each `level` and `time`: the mean's `estimate`, `se`, `lower` and `upper`; and its
            `difference` from the reference, with `difference_se`, `difference_lower`,
            `difference_upper` and `p`.

        Examples
        --------
        >>> import riskset as rs
        >>> fit = rs.coxph("Surv(time, status) ~ age + sex", rs.datasets.load("lung"))
        >>> fit.contrast("sex", times=365)["difference"].round(2).tolist()
        [0.0, 0.18]
        """
        chosen = self._method(method, resampling)
        check_choice("what", what, [q for q in self._quantities if q not in ("cumhaz", "quantile")])
        cohorts = cohorts_by_level(self._rows("contrast"), variable, values, newdata, start)
        for rows in cohorts.rows:
            self._check_observed(rows)
            if rows.survived is not None and start is None and times is not None:
                require_entered(rows.survived, check_times(times).min())
        return contrast_table(what, chosen.by_cause(what), cohorts, times, level)


class WithCovariance(WithCoefficients, WithIntervals):
    """A fit with intervals for its coefficients as well as for its curves."""

    def _coefficient_limits(self, method: Method[Any], level: float, ratios: bool) -> pd.DataFrame:
        table = method.coefficients.table(self._index, level, self._ratio[1])
        if not ratios:
            return table[["estimate", "se", "lower", "upper"]]
        ratio, lower, upper = table["ratio"], table["ratio_lower"], table["ratio_upper"]
        se = ratio * table["se"]
        return pd.DataFrame({"estimate": ratio, "se": se, "lower": lower, "upper": upper})

    @property
    def vcov(self) -> pd.DataFrame:
        """The coefficients' covariance; past 5,000 of them, that of the estimated ones alone."""
        coefficients, index = self._method().coefficients, self._index
        if coefficients.covariance is None:
            raise RisksetError("There are too many coefficients for vcov; confint() has each se.")
        known = index[coefficients.status == Status.ESTIMATED]
        vcov = pd.DataFrame(coefficients.covariance, known, known, copy=True)
        return vcov if len(index) > _LARGEST_COVARIANCE else vcov.reindex(index, columns=index)

    @public
    def lincom(
        self, combinations: Any, level: float = 0.95, method: MethodName | None = None
    ) -> CombinationTest:
        """Wald tests of linear combinations of the coefficients, each alone and all together.

        Parameters
        ----------
        combinations : dict, list or array-like
            One combination as ``{coefficient: multiplier}``. Several as a list of those, a dict of
            them by name, or a matrix with a column for each coefficient.
        {level}
        {method}

        Returns
        -------
        CombinationTest
            With each combination in `table`, and the joint test in `chisq`, `df` and `p`.

        Examples
        --------
        >>> import riskset as rs
        >>> fit = rs.coxph("Surv(time, status) ~ rx", rs.datasets.load("colon").query("etype == 2"))
        >>> fit.lincom({"rxLev+5FU": 1, "rxLev": -1}).table["ratio"].round(2).tolist()
        [0.71]
        """
        matrix, labels = read_combinations(combinations, self._index)
        combined, test = self._method(method).combine(matrix)
        table = combined.table(labels, check_level(level), self._ratio[1])
        return CombinationTest.of(table, level, combined, test)
