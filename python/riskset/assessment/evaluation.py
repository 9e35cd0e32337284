"""`evaluate`: how well predictions fit the outcomes of new rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskset import _core
from riskset.assessment.weighting import Weighting, named_covariates, warn_of_horizon
from riskset.errors import RisksetError
from riskset.formula import RowOptions, as_frame, read_outcomes
from riskset.inference.intervals import share_limits
from riskset.metrics.censoring import covariates_of
from riskset.metrics.horizon import Horizons
from riskset.metrics.predictions import SCORES, Predictions, default_times
from riskset.metrics.quantiles import quantile_groups
from riskset.metrics.score import Score, Units, Z
from riskset.models.fit import Fit
from riskset.report.numbers import decimal_cells
from riskset.report.page import Block, Page, Table
from riskset.report.plots import scores as plots
from riskset.support.arguments import check_choice, check_count, check_result_size, check_times
from riskset.support.arrays import Flags, Floats, Indices, Outcomes, WeightType
from riskset.support.public import lazy, public
from riskset.support.tolerances import CANCELLATION

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BY_TIME = [
    *(name + suffix for name in ("brier", "auc", "slope", "observed") for suffix in ("", "_se")),
    *("predicted", "brier_lower", "brier_upper", "auc_lower", "auc_upper"),
]


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Page):
    """The result of `evaluate`. Limits are at 95%, and take the predictions as given.

    Attributes
    ----------
    n_dropped : int
        The number of rows that were left out, as for a missing value.
    """

    _predictions: Predictions
    _weigh: Callable[[Predictions], Weighting]
    n_dropped: int

    @lazy
    def _weighting(self) -> Weighting:
        return self._weigh(self._predictions)

    @lazy
    def _horizons(self) -> Horizons:
        if self._predictions.sample.start is not None:
            raise RisksetError(
                "Start-stop rows have no curve from time 0; only concordance applies."
            )
        return Horizons(self._predictions.sample, self._weighting.censoring)

    def _can_score(self, time: float) -> bool:
        """Whether `time` can be scored. If not, a warning says why."""
        if time > self._weighting.horizon:
            warn_of_horizon(self._weighting.horizon)
        return bool(time <= self._weighting.horizon)

    @public
    def score(self, name: Literal["harrell", "uno", "antolini", "integrated_brier"]) -> Score:
        """One of the rows of `table`, without the work of the others.

        Parameters
        ----------
        name : {"harrell", "uno", "antolini", "integrated_brier"}
            The score.

        Returns
        -------
        Score
            Its value is `estimate`.
        """
        return self._score(check_choice("name", name, SCORES))

    def _score(self, name: str) -> Score:
        predictions = self._predictions
        if name in ("uno", "integrated_brier") and not self._can_score(predictions.times[-1]):
            return Score.undefined(len(predictions.sample))
        return predictions.score(name, lambda: self._weighting.censoring)

    @lazy
    def _table(self) -> pd.DataFrame:
        units = Units.of(self._predictions.sample)
        rows = [[s.estimate, units.se(s), *units.limits(s)] for s in map(self._score, SCORES)]
        return pd.DataFrame(rows, pd.Index(list(SCORES)), ["estimate", "se", "lower", "upper"])

    @property
    def table(self) -> pd.DataFrame:
        """The three concordances and the integrated Brier score.

        Returns
        -------
        DataFrame
            Rows `harrell`, `uno`, `antolini` and `integrated_brier`, with `estimate`, `se`, `lower`
            and `upper`.
        """
        return self._table.copy()

    @lazy
    def _by_time(self) -> pd.DataFrame:
        predictions, horizons = self._predictions, self._horizons
        times, units = predictions.times, Units.of(predictions.sample)
        rows = np.full((len(times), len(_BY_TIME)), np.nan)
        self._can_score(times[-1])
        columns = np.ascontiguousarray(predictions.survival.T)
        for row, time, survival in zip(rows, times, columns, strict=True):
            row[_BY_TIME.index("predicted")] = 1 - np.average(survival, weights=horizons.weights)
            if time <= self._weighting.horizon:
                brier, auc = horizons.brier(time, survival), horizons.auc(time, survival)
                scores = brier, auc, horizons.slope(time, survival), horizons.risk(time)
                row[:8] = [value for s in scores for value in (s.estimate, units.se(s))]
                row[-4:] = *units.limits(brier), *units.limits(auc)
        return pd.DataFrame(rows, pd.Index(times, name="time"), _BY_TIME)

    @property
    def by_time(self) -> pd.DataFrame:
        """The scores at each of `times`.

        Returns
        -------
        DataFrame
            `brier`, `auc`, calibration `slope`, and `observed` and `predicted` risk. The first four
            have a standard error (`brier_se`), and the first two limits (`brier_lower`,
            `brier_upper`).
        """
        return self._by_time.copy()

    def _time(self, time: Any) -> float:
        times = self._predictions.times
        return float(times[len(times) // 2] if time is None else check_times(time)[0])

    def _observed(self, time: float, chosen: Flags) -> tuple[float, float, float]:
        """The risk among the chosen rows, and its limits."""
        sample = self._horizons.sample
        part = sample.subset(chosen)
        if time > self._weighting.horizon:
            return np.nan, np.nan, np.nan
        if time > part.time[-1] and not part.event[-1]:
            # The group's follow-up has ended, and its risk can only have risen since.
            return np.nan, self._observed(part.time[-1], chosen)[1], 1.0
        if self._weighting.censoring.groups is None:
            risk, units = Horizons(part).risk(time), Units.of(part)
        else:
            risk, units = self._horizons.risk(time, chosen), Units.of(sample)
        # With many units, the limits are those of a Kaplan-Meier curve, on the log-log scale.
        if np.isinf(units.uncertainty(risk).df) and 0 < risk.estimate < 1:
            survival, se = np.array([[1 - risk.estimate], [units.se(risk)]])
            limits = share_limits(survival, se, 1.0, Z)
            return risk.estimate, 1 - limits.upper[0], 1 - limits.lower[0]
        return risk.estimate, *units.limits(risk)

    @public
    def calibration(self, time: Any = None, groups: int | None = None) -> pd.DataFrame:
        """Predicted and observed risk, in groups of predicted risk.

        Parameters
        ----------
        time : float, optional
            The time by which risk is counted; by default the middle one of `times`. For a matrix,
            it must be one of them.
        groups : int, optional
            The number of groups; by default one for every 20 events, from 2 to 10.

        Returns
        -------
        DataFrame
            `n`, `predicted`, `observed`, `lower` and `upper` for each group. Observed risk is
            Kaplan-Meier's, or is weighted for censoring where that depends on the covariates.
        """
        sample, time, rows = self._horizons.sample, self._time(time), []
        risk = 1 - self._predictions.survival_at(np.array([time]))[:, 0]
        self._can_score(time)
        subjects = np.ones(len(sample)) if sample.counts is None else sample.counts
        groups = int(np.clip(subjects @ sample.event // 20, 2, 10)) if groups is None else groups
        members = quantile_groups(risk, check_count("groups", groups, 1, 1000), sample.counts)
        for chosen in (members == group for group in np.unique(members)):
            predicted = np.average(risk[chosen], weights=sample.case_weights[chosen])
            rows.append([int(subjects @ chosen), predicted, *self._observed(time, chosen)])
        return pd.DataFrame(rows, columns=["n", "predicted", "observed", "lower", "upper"])

    @public
    def plot_calibration(
        self, time: Any = None, groups: int | None = None, ax: Axes | None = None
    ) -> Axes:
        """Observed against predicted risk.

        Parameters
        ----------
        time : float, optional
            The time by which risk is counted, as for `calibration`.
        groups : int, optional
            The number of groups, as for `calibration`.
        {ax}

        {axes}
        """
        return plots.calibration(self.calibration(time, groups), self._time(time), ax)

    @public
    def plot(self, what: Literal["brier", "auc"] = "brier", ax: Axes | None = None) -> Axes:
        """A score against time, with its pointwise limits.

        Parameters
        ----------
        what : {"brier", "auc"}, default "brier"
            The score.
        {ax}

        {axes}
        """
        return plots.by_time(self.by_time, check_choice("what", what, ("brier", "auc")), ax)

    def _blocks(self) -> list[Block]:
        sample, times = self._predictions.sample, self._predictions.times
        dropped = f" ({self.n_dropped:,} dropped)" if self.n_dropped else ""
        return [
            [f"Scores on {len(sample):,} rows{dropped} with {sample.event.sum():,} events"],
            Table(list(SCORES.values()), decimal_cells(self.table)),
            [f"Brier score from time {times[0]:g} to {times[-1]:g}; Uno's up to {times[-1]:g}."],
            self._weighting.notes(),
        ]


def scoring_times(times: ArrayLike | None, sample: Outcomes) -> Floats:
    """The user's times or the default ones, ascending, and within the sample's follow-up."""
    if times is None:
        times = default_times(sample.time, counts=sample.counts)
    points = np.unique(check_times(times))
    if points[-1] > sample.time.max():
        raise RisksetError(
            f"times go up to {points[-1]:g}, but follow-up ends at {sample.time.max():g}, and "
            "nothing can be scored after that. Use earlier times."
        )
    check_result_size(len(sample), len(points))
    return points


def _from_matrix(
    matrix: Any, data: pd.DataFrame, times: Any, order: Indices, sample: Outcomes
) -> Predictions:
    """Checks a user's matrix of survival probabilities, and puts its rows in the sample's order."""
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
    values = np.ascontiguousarray(values).take(order, axis=0)
    if not _core.metrics.holds_survival(values):
        raise RisksetError(
            "The matrix must hold survival probabilities: between 0 and 1, not missing, and not "
            "rising with time. For risks, pass 1 − risk."
        )
    scored = scoring_times(points[points <= max(sample.time.max(), points[0])], sample)

    def survival_at(times: Floats) -> Floats:
        if np.array_equal(times, points):
            return values
        columns = np.abs(points - times[:, None]).argmin(axis=1)
        if not np.allclose(points[columns], times, rtol=CANCELLATION, atol=0):
            raise RisksetError(
                f"The matrix has no column for time {times[0]:g}; the nearest is "
                f"{points[columns[0]].item()!r}. Use one of its times, or add that column."
            )
        return np.asarray(values[:, columns])

    return Predictions(sample=sample, times=scored, survival_at=survival_at)


@public
def evaluate(
    fit: Any,
    newdata: Any,
    times: ArrayLike | None = None,
    *,
    weights: Any = None,
    weight_type: WeightType | None = None,
    cluster: Any = None,
    id: Any = None,
    censoring: str | None = None,
    response: str = "Surv(time, event)",
) -> Evaluation:
    """Score predictions against the outcomes of new rows.

    Parameters
    ----------
    fit : regression fit, or array of shape (rows, times)
        A fit, or any package's survival probabilities for the rows of `newdata`.
    newdata : DataFrame or dict
        The rows to score, with their outcomes.
    times : array-like, optional
        Where the curves are read. For a fit, the default is 100 times from the first to the 90th
        percentile, less any that cannot be scored. For a DataFrame, it is the column labels.
    weights : str or array-like, optional
        Case weights.
    weight_type : {"counts", "sampling"}, optional
        What the weights mean. Whole numbers above 1 are refused without it.
    cluster, id : str or array-like, optional
        Each row's cluster or subject, by which the errors are then computed. The default is the
        `cluster()` of the fit's formula.
    censoring : str, optional
        "km" weights by one Kaplan-Meier curve of censoring, and a formula such as "~ year" by
        curves that depend on its terms. By default the weights use the predictions and the fit's
        covariates where the data show that censoring depends on them, and else are "km".
    response : str, default "Surv(time, event)"
        The outcome, when `fit` is a matrix.

    Returns
    -------
    Evaluation
        With `table`, `by_time`, `calibration` and their plots. Weighted scores are NaN at times
        when some subjects have nobody comparable still under follow-up.

    References
    ----------
    Antolini, Boracchi and Biganzoli (2005). Statistics in Medicine 24, 3927-3944.

    Gerds and Schumacher (2006). Biometrical Journal 48, 1029-1040.

    Uno, Cai, Pencina, D'Agostino and Wei (2011). Statistics in Medicine 30, 1105-1117.

    Examples
    --------
    >>> import riskset as rs
    >>> fit = rs.coxph("Surv(time, status) ~ age + sex", rs.datasets.load("lung")[::2])
    >>> rs.evaluate(fit, rs.datasets.load("lung")[1::2]).table["estimate"].round(2).to_dict()
    {'harrell': 0.59, 'uno': 0.58, 'antolini': 0.59, 'integrated_brier': 0.21}
    """
    data = as_frame(newdata)
    options = RowOptions(weights=weights, weight_type=weight_type, cluster=cluster, id=id)
    if isinstance(fit, Fit):
        response, (sample, order) = fit.design.formula, fit.design.outcomes(data, options)
        points = scoring_times(times, sample)
        predictions = Predictions.of(fit._default_curves(sample), sample, points)
    else:
        outcomes, order = read_outcomes(f"{response.partition('~')[0]} ~ 1", data, options)
        sample = outcomes.with_covariates(None)
        predictions = _from_matrix(fit, data, times, order, sample)
    named = named_covariates(censoring, response, data, order)
    weigh = partial(Weighting.of, named=named, covariates=covariates_of(sample))
    result = Evaluation(predictions, weigh, len(data) - len(sample))
    # Default times stop where scoring must. The weights depend on the times, so this repeats.
    while isinstance(fit, Fit) and times is None and points[-1] > result._weighting.horizon:
        points = points[points <= result._weighting.horizon]
        result = replace(result, _predictions=replace(predictions, times=points))
    return result
