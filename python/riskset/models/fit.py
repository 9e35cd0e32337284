"""A regression fit, which has a curve for any subject. `capabilities` adds the rest."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskset.errors import RisksetError
from riskset.formula import Design, ModelFrame, NewRows
from riskset.inference.coefficients import Coefficients
from riskset.inference.curves import Curves, check_observed_from, given_survival
from riskset.inference.quantities import QUANTITIES
from riskset.inference.resampling import Resampling
from riskset.inference.tables import check_confidence, fill_rows
from riskset.models.method import Method, MethodName
from riskset.models.result import Result
from riskset.report.plots import curves as curve_plots
from riskset.report.summary import Commentary
from riskset.support.arguments import check_choice, check_result_size, check_starts, check_times
from riskset.support.arrays import Covariates, Floats
from riskset.support.phrases import listed
from riskset.support.public import lazy, public

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Prediction = Literal["survival", "risk", "cumhaz", "hazard", "rmst", "lp", "median"]

_MOST_PLOTTED_TIMES = 1000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Result):
    """A regression fit.

    Attributes
    ----------
    loglik : float
        The log likelihood that the model maximises, at the estimate.
    converged : bool
        Whether the search for the estimate converged.
    """

    design: Design
    frame: ModelFrame | None
    """The training rows; None in a fit saved with `data=False`."""
    loglik: float
    converged: bool
    kept_coefficients: Coefficients | None = None
    """The default table of a fit that no longer has its rows."""
    kept_commentary: Commentary | None = None

    # What a model supplies. Its curves must work without `frame`.

    _methods: ClassVar[Mapping[str, type[Method[Any]]]]
    """By name. The first is the default."""
    _plots_intervals: ClassVar[bool] = True
    """Whether `plot_survival` draws intervals unasked."""

    @property
    @abstractmethod
    def _title(self) -> str: ...

    @property
    @abstractmethod
    def _event_times(self) -> Floats:
        """Ascending: where curves are read by default."""

    @abstractmethod
    def _curves(self, rows: Covariates) -> Curves: ...

    @abstractmethod
    def _linear_predictor(self, rows: Covariates) -> Floats:
        """(m,), or (m, 2) for the time and hazard parts."""

    @abstractmethod
    def _refit(self, frame: ModelFrame) -> Self:
        """The whole procedure again, tuning included, on other rows of the same design."""

    # What it may override.

    @property
    def _default_method(self) -> str:
        return next(iter(self._methods))

    @property
    def _index(self) -> pd.Index[Any]:
        """The coefficients' names. That of a design's column ties the coefficient to it."""
        return pd.Index(self.design.names)

    @property
    def _refit_seconds(self) -> float:
        """A rough cost, which sets the size of a batch of refits."""
        return 1.0

    def _without_rows(self) -> Self:
        return replace(self, frame=None)

    # What it gets.

    @staticmethod
    def _fields_from(
        frame: ModelFrame, resampling: Resampling, small_sample: bool
    ) -> dict[str, Any]:
        """The fields that every fit has, other than `loglik` and `converged`."""
        sizes = {"n": len(frame.sample), "n_events": int(np.count_nonzero(frame.sample.event))}
        rows = {"design": frame.design, "frame": frame, "n_dropped": frame.n_dropped}
        return sizes | rows | {"resampling": resampling, "small_sample": small_sample}

    def _rows(self, purpose: str) -> ModelFrame:
        if self.frame is None:
            raise RisksetError(
                f"{purpose} needs the training rows, and this fit was saved with data=False. "
                "Use a fit saved with its data."
            )
        return self.frame

    @lazy
    def _methods_used(self) -> dict[tuple[str, Resampling], Method[Any]]:
        return {}

    def _method(self, name: str | None = None, options: Mapping[str, Any] | None = None) -> Any:
        """It is kept, with its resamples. `options` are settings of `Resampling` to change."""
        name = check_choice("method", name or self._default_method, self._methods)
        resampling = replace(self.resampling, **options) if options else self.resampling
        if (resampling.n_resamples, resampling.seed) != (
            self.resampling.n_resamples,
            self.resampling.seed,
        ):
            self._rows("Changing the resampling")
        method = self._methods[name](self, name, resampling)
        return self._methods_used.setdefault((name, resampling), method)

    def _new_rows(self, newdata: Any) -> NewRows:
        if newdata is not None:
            return self.design.covariates(newdata)
        frame = self._rows("Leaving out newdata")
        sample = frame.sample
        rows = Covariates(x=sample.x, offset=sample.offset, strata=sample.strata)
        rows = rows.take(sample.in_input_order(np.arange(len(sample))))
        return NewRows(rows, np.ones(len(rows), bool), frame.index.view())

    def _rows_for_curves(self, newdata: Any, start: ArrayLike | None) -> NewRows:
        new = self._new_rows(newdata)
        if start is None and newdata is not None:
            start = self.design.start_times(newdata)
        elif start is None and (sample := self._rows("Predicting").sample).start is not None:
            start = sample.in_input_order(sample.start)
        return self._starting_at(new, start)

    def _starting_at(self, new: NewRows, start: ArrayLike | None) -> NewRows:
        new = starting_at(new, start)
        self._check_observed(new.covariates)
        return new

    def _check_observed(self, rows: Covariates) -> None:
        if rows.survived is not None and len(rows):
            check_observed_from(self._curves(rows), rows.survived)

    def _typical_rows(self) -> NewRows:
        """At the design's centre, in each stratum: mean covariates, and reference levels."""
        labels = self.design.strata_labels
        count = len(labels) or 1
        strata = np.arange(count, dtype=np.int32) if labels else None
        rows = Covariates(x=np.zeros((count, len(self.design.names))), strata=strata)
        return NewRows(rows, np.ones(count, bool), pd.Index(labels or ["Typical subject"]))

    def _default_curves(self, rows: Covariates) -> Curves:
        return given_survival(self._curves(rows), rows)

    def _risk_score(self, rows: Covariates) -> Floats:
        return self._curves(rows).risk_score(float(self._event_times[-1]))

    def _heading(self) -> list[str]:
        return [self._title, " ".join(self.design.formula.split()), self._sizes()]

    def _design_notes(self) -> list[str]:
        references = [f"{name} = {value}" for name, value in self.design.references.items()]
        return [
            *([] if self.converged else ["The fit did not converge: do not rely on it."]),
            *([f"Reference levels: {listed(references, 30)}."] if references else []),
            *self.design.notes,
        ]

    def __repr__(self) -> str:
        return f"<{'; '.join(self._heading())}>"

    @public
    def predict(
        self,
        newdata: Any = None,
        type: Prediction = "survival",
        times: ArrayLike | None = None,
        extend: bool = False,
        *,
        start: ArrayLike | None = None,
    ) -> Any:
        """Predict for each subject.

        Parameters
        ----------
        {newdata}
        type : {"survival", "risk", "cumhaz", "hazard", "rmst", "lp", "median"}, default "survival"
            The chance of being event-free, or of an event; the cumulative or the smoothed hazard;
            the restricted mean; the linear predictor; or the median time.
        times : float or array-like, optional
            When to read the curves. The default is the event times.
        extend : bool, default False
            Whether a curve goes on past the end of follow-up at its average hazard, or is NaN.
        {start}

        Returns
        -------
        DataFrame or Series
            A row for each subject, and a column for each time. "lp" and "median" are Series, except
            that a model with a time part and a hazard part has a column of "lp" for each. A row
            with a missing value is NaN.

        Examples
        --------
        >>> import riskset as rs
        >>> fit = rs.coxph("Surv(time, status) ~ sex", rs.datasets.load("lung"))
        >>> fit.predict({"sex": [1, 2]}, "median").tolist()
        [284.0, 394.0]
        """
        check_choice("type", type, Prediction)
        new = self._new_rows(newdata) if type == "lp" else self._rows_for_curves(newdata, start)
        columns: Any = ["time", "hazard"]
        if type == "lp":
            values = self._linear_predictor(new.covariates)
        elif type == "median":
            values = self._default_curves(new.covariates).quantile(0.5, extend)
        else:
            points = self._event_times if times is None else check_times(times)
            check_result_size(len(new.index), len(points))
            curves = self._default_curves(new.covariates)
            read = {"cumhaz": curves.cumhaz, "hazard": curves.hazard, "risk": curves.failure}
            read |= {"survival": curves.survival, "rmst": curves.restricted_mean}
            values, columns = read[type](points[None], extend), pd.Index(points, name="time")
        values = fill_rows(values, new.complete)
        if values.ndim == 1:
            return pd.Series(values, new.index, name=type, copy=False)
        return pd.DataFrame(values, new.index, columns, copy=False)

    @public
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
        method: MethodName | None = None,
    ) -> Axes:
        """Plot subjects' survival curves.

        Parameters
        ----------
        newdata : DataFrame or dict, optional
            The subjects, named by the table's index. The default is a typical one in each stratum.
        {ax}
        times : array-like, optional
            When to read the curves. The default spans the event times.
        {start}
        interval : bool, optional
            Whether to shade pointwise intervals. By default they are shaded where the model has
            them without retraining.
        band : bool, default False
            Whether to shade a simultaneous band.
        {level}
        {method}

        {axes}
        """
        chosen, typical = self._method(method), self._typical_rows()
        new = (
            self._starting_at(typical, start)
            if newdata is None
            else self._rows_for_curves(newdata, start)
        )
        curve_plots.check_count(len(new.index))
        rows = new.covariates
        grid = self._plotted_times(rows) if times is None else np.sort(check_times(times))
        columns = {"estimate": given_survival(chosen.curves(rows), rows).survival(grid[None])}
        has_intervals = self._plots_intervals and self.frame is not None
        if len(rows) and (band or (has_intervals if interval is None else interval)):
            estimate = chosen.by_cause("survival")[None]
            asked = check_confidence(level, "log-log", band)
            columns = QUANTITIES["survival"].intervals(estimate, rows, grid[None], asked)._asdict()
        parts = [
            pd.DataFrame({"time": grid} | {name: values[k] for name, values in columns.items()})
            for k in range(len(rows))
        ]
        names = [
            name if isinstance(name, str) else f"Row {name}" for name in new.index[new.complete]
        ]
        return curve_plots.steps(parts, names, "Survival", level, band, ax)

    def _plotted_times(self, rows: Covariates) -> Floats:
        times = self._event_times
        times = times[np.unique(np.linspace(0, len(times) - 1, _MOST_PLOTTED_TIMES).astype(int))]
        times = np.union1d(times, np.linspace(min(times[0], 0), times[-1], 200))
        if rows.survived is None or not len(rows):
            return times
        return np.union1d(times[times > rows.survived.min()], rows.survived)


def starting_at(new: NewRows, start: ArrayLike | None) -> NewRows:
    """The rows as known to have survived to `start`. One whose start is missing is incomplete."""
    if start is None:
        return new
    starts = check_starts(start, new.index)
    rows, known = replace(new.covariates, survived=starts[new.complete]), ~np.isnan(starts)
    return NewRows(rows.take(known[new.complete]), new.complete & known, new.index)
