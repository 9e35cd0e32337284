"""What every regression fit offers, written on the few things that a model supplies."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskset.errors import RisksetError
from riskset.inference.coefficients import Status
from riskset.inference.combinations import read_combinations
from riskset.inference.resampling import ResamplingOptions
from riskset.inference.standardise import standardise
from riskset.inference.tables import (
    CURVE_QUANTITIES,
    CurveQuestion,
    coefficient_table,
    contrast_columns,
    explained,
    fill_rows,
    long_columns,
)
from riskset.models.cohorts import cohorts_by_level, starting_at
from riskset.models.model import Model
from riskset.report.plots import coefficients as coefficient_plots
from riskset.report.plots import curves as curve_plots
from riskset.report.summary import CombinationTest, Commentary, Summary
from riskset.support.arguments import check_choice, check_level, check_result_size, check_times
from riskset.support.arrays import Floats
from riskset.support.phrases import listed
from riskset.support.threads import one_blas_thread

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PREDICTIONS = ("survival", "risk", "cumhaz", "hazard", "rmst", "lp", "median")
_LARGEST_COVARIANCE = 5000
_MOST_PLOTTED_TIMES = 1000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Model):
    """An immutable fit. `method` names a way to measure uncertainty; None is the fit's default."""

    @property
    def coef(self) -> pd.Series[float]:
        """The coefficients by name, on the data's own scale."""
        estimate = self._coefficients(self._default_method).estimate
        return pd.Series(estimate, self._index, name="coef", copy=True)

    @property
    def vcov(self) -> pd.DataFrame:
        """Their covariance; past 5,000 coefficients, that of the estimated ones alone."""
        coefficients, index = self._coefficients(self._default_method), self._index
        if coefficients.covariance is None:
            raise RisksetError("There are too many coefficients for vcov; confint() has each se.")
        known = index[coefficients.status == Status.ESTIMATED]
        vcov = pd.DataFrame(coefficients.covariance, known, known, copy=True)
        return vcov if len(index) > _LARGEST_COVARIANCE else vcov.reindex(index, columns=index)

    def summary(
        self,
        method: str | None = None,
        level: float = 0.95,
        *,
        adjust: str | None = None,
        **resampling: Unpack[ResamplingOptions],
    ) -> Summary:
        """The coefficient table. `adjust` ("holm", "BH", ... as in R) adds adjusted p-values.

        >>> import riskset as rs
        >>> fit = rs.coxph("Surv(time, status) ~ age + sex", rs.datasets.load("lung"))
        >>> fit.summary(adjust="holm").table["p_adjusted"].round(4).tolist()
        [0.0646, 0.0044]
        """
        fit, method = self._resolve(method, resampling)
        level, coefficients = check_level(level), fit._coefficients(method)
        table = coefficient_table(coefficients, self._index, level, self._ratio_sign, adjust)
        return Summary(table, level, coefficients, partial(fit._surround, method))

    def _design_notes(self) -> list[str]:
        references = [f"{name} = {value}" for name, value in self.design.references.items()]
        return [
            *([] if self.converged else ["The fit did not converge: do not rely on it."]),
            *([f"Reference levels: {listed(references, 30)}."] if references else []),
            *self.design.notes,
        ]

    def _surround(self, method: str) -> Commentary:
        own = self._commentary(method)
        above, notes = [*self._heading(), *own.above], [*self._design_notes(), *own.notes]
        return replace(own, above=above, notes=notes)

    @one_blas_thread()
    def confint(
        self,
        what: str = "coef",
        *,
        level: float = 0.95,
        method: str | None = None,
        exponentiate: bool = False,
        newdata: Any = None,
        times: ArrayLike | None = None,
        probs: ArrayLike | None = None,
        start: ArrayLike | None = None,
        band: bool = False,
        transform: str = "log-log",
        **resampling: Unpack[ResamplingOptions],
    ) -> pd.DataFrame:
        """Intervals for "coef", or for the "survival", "rmst" or "quantile" of `newdata`'s rows.

        `exponentiate` gives the summary's ratios. `band=True` makes survival's limits hold at once
        over all of [min(times), max(times)].

        >>> import riskset as rs
        >>> fit = rs.coxph("Surv(time, status) ~ sex", rs.datasets.load("lung"))
        >>> fit.confint("survival", newdata={"sex": [2]}, times=[365]).round(2)
           row   time  estimate    se  lower  upper
        0    0  365.0      0.53  0.05   0.42   0.62
        """
        fit, method = self._resolve(method, resampling)
        if check_choice("what", what, ("coef", *CURVE_QUANTITIES)) == "coef":
            if band or not (newdata is None and times is None and probs is None and start is None):
                raise RisksetError(
                    'newdata, times, probs, start and band need confint("survival", ...).'
                )
            table = Fit.summary(fit, method, level).table
            if not exponentiate:
                return table[["estimate", "se", "lower", "upper"]]
            ratio, lower, upper = table["ratio"], table["ratio_lower"], table["ratio_upper"]
            se = ratio * table["se"]
            return pd.DataFrame({"estimate": ratio, "se": se, "lower": lower, "upper": upper})
        if exponentiate:
            raise RisksetError(f"exponentiate=True is for coefficients, not for {what!r}.")
        question = CurveQuestion.of(what, times, probs, level, transform, band)
        spread, new = fit._spread(method), self._rows_for_curves(newdata, start)
        curves, corrector = fit._subject_curves(new.covariates, method), fit._corrector(method)
        columns = question.columns(
            curves, spread, corrector, new.covariates, new.index, new.complete
        )
        return explained(pd.DataFrame(columns), new.complete)

    @one_blas_thread()
    def contrast(
        self,
        variable: str,
        what: str = "survival",
        *,
        times: ArrayLike | None = None,
        values: Sequence[Any] | None = None,
        newdata: Any = None,
        start: ArrayLike | None = None,
        level: float = 0.95,
        method: str | None = None,
        **resampling: Unpack[ResamplingOptions],
    ) -> pd.DataFrame:
        """Survival or "rmst" averaged over the cohort with `variable` set to each level.

        Each is compared with the first. `values` chooses the levels and `newdata` the cohort.

        >>> import riskset as rs
        >>> fit = rs.coxph("Surv(time, status) ~ age + sex", rs.datasets.load("lung"))
        >>> fit.contrast("sex", times=365)["difference"].round(2).tolist()
        [0.0, 0.18]
        """
        fit, method = self._resolve(method, resampling)
        check_choice("what", what, ("survival", "rmst"))
        if times is None:
            raise RisksetError("contrast needs times=, such as times=[180, 365].")
        points, level = np.sort(check_times(times)), check_level(level)
        cohorts = cohorts_by_level(self._rows("contrast"), variable, values, newdata, start)
        check_result_size(len(cohorts.weights), len(cohorts.levels) * len(points))
        curves_of = partial(fit._subject_curves, method=method)
        averages = standardise(
            curves_of, fit._spread(method), fit._corrector(method), cohorts, what, points, level
        )
        return explained(pd.DataFrame(contrast_columns(cohorts.levels, points, *averages)))

    @one_blas_thread()
    def predict(
        self,
        newdata: Any = None,
        type: str = "survival",
        times: ArrayLike | None = None,
        extend: bool = False,
        *,
        start: ArrayLike | None = None,
    ) -> Any:
        """A row for each row of `newdata` (default: the training rows).

        "survival", "risk", "cumhaz", "hazard" and "rmst" have a column for each time (default: the
        event times); "lp" and "median" are Series. Past the end of follow-up curves are NaN, unless
        `extend` carries them on at their average hazard.

        >>> import riskset as rs
        >>> fit = rs.coxph("Surv(time, status) ~ sex", rs.datasets.load("lung"))
        >>> fit.predict({"sex": [1, 2]}, "median").tolist()
        [284.0, 394.0]
        """
        check_choice("type", type, _PREDICTIONS)
        new = self._new_rows(newdata) if type == "lp" else self._rows_for_curves(newdata, start)
        curves_of = partial(self._subject_curves, method=self._default_method)
        columns: Any = ["time", "hazard"]
        if type == "lp":
            values = self._linear_predictor(new.covariates)
        elif type == "median":
            values = curves_of(new.covariates).quantile(0.5, extend)
        else:
            points = self._event_times if times is None else check_times(times)
            check_result_size(len(new.index), len(points))
            curves = curves_of(new.covariates)
            read = {"cumhaz": curves.cumhaz, "hazard": curves.hazard, "risk": curves.failure}
            read |= {"survival": curves.survival, "rmst": curves.restricted_mean}
            values, columns = read[type](points[None], extend), pd.Index(points, name="time")
        values = fill_rows(values, new.complete)
        if values.ndim == 1:
            return pd.Series(values, new.index, name=type, copy=False)
        return pd.DataFrame(values, new.index, columns, copy=False)

    def lincom(
        self, combinations: Any, level: float = 0.95, method: str | None = None
    ) -> CombinationTest:
        """Wald tests of linear combinations of the coefficients, each alone and all together.

        Give one as {coefficient: multiplier}; several as a list of those, a dict of them by name,
        or a matrix with a column for each coefficient.

        >>> import riskset as rs
        >>> fit = rs.coxph("Surv(time, status) ~ rx", rs.datasets.load("colon").query("etype == 2"))
        >>> fit.lincom({"rxLev+5FU": 1, "rxLev": -1}).table["ratio"].round(2).tolist()
        [0.71]
        """
        matrix, labels = read_combinations(combinations, self._index)
        with one_blas_thread():
            combined, test = self._combine(matrix, self._resolve(method, {})[1])
        table = coefficient_table(combined, labels, check_level(level), self._ratio_sign, None)
        return CombinationTest.of(table, level, combined, test)

    def plot_coef(
        self, ax: Axes | None = None, *, level: float = 0.95, method: str | None = None
    ) -> Axes:
        """A forest plot of the ratios in the summary. Of many, it shows the 50 clearest."""
        table = Fit.summary(self, method, level).table
        return coefficient_plots.forest(table, self._ratio_name, level, ax)

    def plot_survival(
        self,
        newdata: Any = None,
        ax: Axes | None = None,
        *,
        times: ArrayLike | None = None,
        start: ArrayLike | None = None,
        interval: bool | None = None,
        band: bool = False,
        level: float = 0.95,
        method: str | None = None,
    ) -> Axes:
        """The curves of `newdata`'s rows, named by its index (default: a typical subject).

        Intervals are drawn where the model has them without retraining; `interval` overrides that.
        """
        method = self._resolve(method, {})[1]
        new = (
            starting_at(self._typical_rows(), start)
            if newdata is None
            else self._rows_for_curves(newdata, start)
        )
        curve_plots.check_count(len(new.index))
        grid = self._plotted_times if times is None else check_times(times)
        if times is None and (survived := new.covariates.survived) is not None and len(survived):
            grid = np.union1d(grid[grid > survived.min()], survived)
        curves, labels = self._subject_curves(new.covariates, method), new.index[new.complete]
        if band or (self._plots_intervals if interval is None else interval):
            question = CurveQuestion.of("survival", grid, None, level, "log-log", band)
            columns = question.columns(
                curves, self._spread(method), self._corrector(method), new.covariates, labels
            )
        else:
            grid = np.sort(grid)
            columns = long_columns(
                "row", labels, "time", grid, estimate=curves.survival(grid[None])
            )
        table = pd.DataFrame(columns)
        parts = [table[k * len(grid) : (k + 1) * len(grid)] for k in range(len(labels))]
        names = [label if isinstance(label, str) else f"Row {label}" for label in labels]
        return curve_plots.steps(parts, names, "Survival", level, band, ax)

    @property
    def _plotted_times(self) -> Floats:
        times = self._event_times
        times = times[np.unique(np.linspace(0, len(times) - 1, _MOST_PLOTTED_TIMES).astype(int))]
        return np.union1d(times, np.linspace(min(times[0], 0), times[-1], 200))
