"""`evaluate`: how well predictions fit the outcomes of new rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskset import _core
from riskset.arguments import check_choice, check_count, check_result_size, check_times
from riskset.arrays import Floats, Sample
from riskset.errors import RisksetError
from riskset.formula import RowOptions, as_frame, read_outcomes
from riskset.inference.coefficients import critical_value
from riskset.inference.intervals import share_limits
from riskset.labelled import index_of, table_of
from riskset.metrics.horizon import Horizons, trapezoid_weights
from riskset.metrics.predictions import SCORES, Predictions, default_times
from riskset.metrics.score import Score
from riskset.models.fit import Fit
from riskset.report.numbers import decimal_cells
from riskset.report.page import Block, Page, Table
from riskset.report.plots import scores as plots
from riskset.threads import one_blas_thread

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Z = critical_value(0.95)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Page):
    """The result of `evaluate`. Limits are at 95%, and take the predictions as given."""

    _predictions: Predictions
    n_dropped: int

    @one_blas_thread()
    def score(self, name: str) -> Score:
        """One of the rows of `table`, without the work of the others."""
        return self._predictions.score(check_choice("name", name, SCORES))

    @cached_property
    def table(self) -> pd.DataFrame:
        """The three concordances and the integrated Brier score."""
        scores = [self.score(name) for name in SCORES]
        estimate = np.array([score.estimate for score in scores])
        se = np.array([score.se(self._predictions.sample.cluster) for score in scores])
        lower, upper = np.clip([estimate - Z * se, estimate + Z * se], 0, 1)
        columns = {"estimate": estimate, "se": se, "lower": lower, "upper": upper}
        return table_of(columns, index_of(tuple(SCORES)))

    @cached_property
    @one_blas_thread()
    def by_time(self) -> pd.DataFrame:
        """At each time: Brier score, AUC, calibration slope, and observed and predicted risk."""
        predictions, rows = self._predictions, []
        horizons, sample = predictions.horizons, predictions.sample
        for time, survival in zip(
            predictions.times, np.ascontiguousarray(predictions.survival.T), strict=True
        ):
            scores = {
                "brier": horizons.brier(time, survival),
                "auc": horizons.auc(time, survival),
                "slope": horizons.slope(time, survival),
                "observed": horizons.risk(time),
            }
            row: dict[str, Any] = {}
            for name, score in scores.items():
                row |= {name: score.estimate, f"{name}_se": score.se(sample.cluster)}
            rows.append(row | {"predicted": 1 - np.average(survival, weights=sample.weights)})
        return pd.DataFrame(rows, pd.Index(predictions.times, name="time"))

    def _time(self, time: Any) -> float:
        times = self._predictions.times
        return float(times[len(times) // 2] if time is None else check_times(time)[0])

    @one_blas_thread()
    def calibration(self, time: Any = None, groups: int | None = None) -> pd.DataFrame:
        """Predicted and Kaplan-Meier risk by `time` (default: the middle one), in risk groups."""
        predictions, time = self._predictions, self._time(time)
        sample, rows = predictions.horizons.sample, []
        risk = 1 - predictions.survival_at(np.array([time]))[:, 0]
        groups = int(np.clip(sample.event.sum() // 20, 2, 10)) if groups is None else groups
        shares = np.linspace(0, 1, check_count("groups", groups, 1, 1000) + 1)[1:-1]
        members = np.searchsorted(np.quantile(risk, shares), risk)
        for chosen in (members == group for group in np.unique(members)):
            part = sample.subset(chosen)
            observed = Horizons(part).risk(time)
            if time > part.time[-1] and not part.event[-1]:
                observed = Score.undefined(len(part))
            survival, se = np.array([[1 - observed.estimate], [observed.se(part.cluster)]])
            limits = share_limits(survival, se, 1.0, Z)
            predicted = np.average(risk[chosen], weights=part.weights)
            rows.append(
                [len(part), predicted, observed.estimate, 1 - limits.upper[0], 1 - limits.lower[0]]
            )
        return pd.DataFrame(rows, columns=["n", "predicted", "observed", "lower", "upper"])

    def plot_calibration(
        self, time: Any = None, groups: int | None = None, ax: Axes | None = None
    ) -> Axes:
        """Observed against predicted risk."""
        return plots.calibration(self.calibration(time, groups), self._time(time), ax)

    def plot(self, what: str = "brier", ax: Axes | None = None) -> Axes:
        """The "brier" score or the "auc" against time."""
        return plots.by_time(self.by_time, check_choice("what", what, ("brier", "auc")), ax)

    def _blocks(self) -> list[Block]:
        sample, times = self._predictions.sample, self._predictions.times
        dropped = f" ({self.n_dropped:,} dropped)" if self.n_dropped else ""
        return [
            [f"Scores on {len(sample):,} rows{dropped} with {sample.event.sum():,} events"],
            Table(list(SCORES.values()), decimal_cells(self.table)),
            [f"Brier score from time {times[0]:g} to {times[-1]:g}; Uno's up to {times[-1]:g}."],
        ]


def scoring_times(times: ArrayLike | None, sample: Sample) -> Floats:
    points = default_times(sample.time) if times is None else np.unique(check_times(times))
    if points[-1] > sample.time.max():
        raise RisksetError(
            f"times go up to {points[-1]:g}, but follow-up ends at {sample.time.max():g}, and "
            "nothing can be scored after that. Use earlier times."
        )
    check_result_size(len(sample), len(points))
    return points


def _from_matrix(
    matrix: Any, data: pd.DataFrame, times: Any, response: str, weights: Any
) -> Predictions:
    if times is None and not isinstance(matrix, pd.DataFrame):
        raise RisksetError("Pass a fit, or a matrix of survival probabilities with its times=.")
    points = check_times(matrix.columns if times is None else times)
    try:
        values = np.asarray(matrix, np.float64)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.shape != (len(data), len(points)) or (np.diff(points) <= 0).any():
        raise RisksetError(
            f"The matrix must hold numbers, with a row for each of the {len(data):,} rows and a "
            f"column for each of the {len(points):,} times, which must ascend."
        )
    sample, order = read_outcomes(
        f"{response.partition('~')[0]} ~ 1", data, RowOptions(weights=weights)
    )
    values = np.ascontiguousarray(values).take(order, axis=0)
    if not _core.metrics.holds_survival(values):
        raise RisksetError(
            "The matrix must hold survival probabilities: between 0 and 1, not missing, and not "
            "rising with time. For risks, pass 1 − risk."
        )
    scored = scoring_times(points[points <= max(sample.time.max(), points[0])], sample)
    widths = trapezoid_weights(np.append(min(points[0], 0), points))

    def survival_at(times: Floats) -> Floats:
        if np.array_equal(times, points):
            return values
        steps = points.searchsorted(times, "right")
        return np.where(steps > 0, values.take(steps - 1, axis=1), 1.0)

    return Predictions(
        sample=sample,
        times=scored,
        survival_at=survival_at,
        risk=lambda: -(widths[0] + values @ widths[1:]),
        steps=np.append(-np.inf, points),
    )


@one_blas_thread()
def evaluate(
    fit: Any,
    newdata: Any,
    times: ArrayLike | None = None,
    *,
    weights: Any = None,
    response: str = "Surv(time, event)",
) -> Evaluation:
    """Score a fit's predictions for `newdata`, which holds the outcomes too.

    `times` defaults to 100 from the first time to the 90th percentile. In place of a fit, pass any
    package's (rows, times) matrix of survival probabilities with its `times`, and name the outcome
    columns in `response`.

    >>> import riskset as rs
    >>> fit = rs.coxph("Surv(time, status) ~ age + sex", rs.datasets.load("lung")[::2])
    >>> rs.evaluate(fit, rs.datasets.load("lung")[1::2]).table["estimate"].round(2).to_dict()
    {'harrell': 0.59, 'uno': 0.58, 'antolini': 0.59, 'integrated_brier': 0.21}
    """
    data = as_frame(newdata)
    if isinstance(fit, Fit):
        sample, _ = fit.design.outcomes(data, RowOptions(weights=weights))
        predictions = Predictions.of(
            fit._default_curves(sample), sample, scoring_times(times, sample)
        )
    else:
        predictions = _from_matrix(fit, data, times, response, weights)
    return Evaluation(predictions, len(data) - len(predictions.sample))
