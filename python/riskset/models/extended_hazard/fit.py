"""`ehreg` and its fit."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from riskset.errors import RisksetError, warn
from riskset.formula import ModelFrame, NaAction, RowOptions, Takes, model_frame
from riskset.inference.coefficients import warn_of_infinite
from riskset.inference.curves import Curves
from riskset.inference.quadratic import ChiSquare, chi_square_table
from riskset.inference.resampling import Resampling
from riskset.inference.tables import baseline_table
from riskset.models.capabilities import WithCovariance
from riskset.models.cox.estimate import CoxEstimate
from riskset.models.cox.fit import CoxFit
from riskset.models.cox.residuals import deviance_residuals
from riskset.models.extended_hazard import estimate, likelihood, methods, reading
from riskset.models.extended_hazard.bandwidth import check_bandwidth, subject_weights
from riskset.models.extended_hazard.baseline import require_log_times
from riskset.models.extended_hazard.effects import LinearEffects
from riskset.models.extended_hazard.estimate import Search, Solution
from riskset.models.method import MethodName
from riskset.report.plots import curves as curve_plots
from riskset.report.summary import Commentary, Summary
from riskset.support.arguments import check_choice
from riskset.support.arrays import Covariates, Floats, WeightType
from riskset.support.public import lazy, public

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Estimator = Literal["score", "likelihood"]
ResidualType = Literal["martingale", "deviance", "coxsnell"]

_TITLES = {
    "eh": "Extended hazard model",
    "aft": "Accelerated failure time model",
    "ah": "Accelerated hazards model",
}
_RATIOS = {"eh": ("Exp(coef)", 1), "aft": ("Time ratio", -1), "ah": ("Speed ratio", 1)}

_TAKES = Takes(
    "ehreg",
    {"strata", "cluster"},
    most_coefficients=500,
    remedy="Use fewer terms, or adaptive_coxnet.",
    copies=2,
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ExtendedHazardFit(WithCovariance):
    """The result of `ehreg`.

    Attributes
    ----------
    model : {"eh", "aft", "ah"}
        The model that was fitted.
    estimator : {"score", "likelihood"}
        How it was estimated.
    """

    model: str
    estimator: str
    bandwidth_rule: float | str | None
    cox: CoxEstimate
    solution: Solution
    effects: LinearEffects
    event_times: Floats

    _methods: ClassVar = {
        "asymptotic": methods.Sandwich,
        "bootstrap": methods.Resampled,
        "perturbation": methods.Resampled,
    }

    @property
    def bandwidth(self) -> float:
        """The bandwidth of the smoothed likelihood, on the scale of log time."""
        return self.solution.bandwidth

    @property
    def identified(self) -> bool:
        """Whether the data determine the time part. If not, the intervals are infinite."""
        return self.solution.identified

    @public
    def test_submodels(self) -> pd.DataFrame:
        """Score tests of the Cox, accelerated failure time and accelerated hazards models.

        Each is tested within the extended hazard model, and a small p rejects it. The tests hold
        even where `identified` is False.

        Returns
        -------
        DataFrame
            `chisq`, `df` and `p`, in the rows "cox", "aft" and "ah".

        Examples
        --------
        >>> import riskset as rs
        >>> fit = rs.ehreg("Surv(time, status) ~ karno + trt", rs.datasets.load("veteran"))
        >>> (fit.test_submodels()["p"] < 0.05).to_dict()
        {'cox': True, 'aft': False, 'ah': False}
        """
        return chi_square_table(self._submodel_tests)

    @public
    def test_terms(self, method: MethodName | None = None) -> pd.DataFrame:
        """Wald tests of whether each term acts on the time scale or the hazard, for model "eh".

        Parameters
        ----------
        {method}

        Returns
        -------
        DataFrame
            A row for each term. `p_time` and `p_hazard` test its two parts, and `p_equal` that they
            are equal, as they are for a term that only rescales time. `acts_on` reads the first two
            at the 5% level.
        """
        if self.model != "eh":
            raise RisksetError('test_terms compares the two parts of model="eh"; fit that.')
        chosen = self._method(method)
        known = np.isfinite(chosen.coefficients.se)
        return reading.term_tests(
            known, self.design.terms, lambda matrix: chosen.combine(matrix)[1]
        )

    @public
    def residuals(self, type: ResidualType = "martingale") -> pd.Series[float]:
        """Residuals, from each subject's cumulative hazard at the end of their follow-up.

        Parameters
        ----------
        type : {"martingale", "deviance", "coxsnell"}, default "martingale"
            Observed less expected events; a more symmetric form of that; or the cumulative hazards
            themselves, which are censored unit exponentials if the model holds.

        Returns
        -------
        Series
            A residual for each row that the fit kept.
        """
        check_choice("type", type, ResidualType)
        frame = self._rows("residuals")
        sample = frame.sample
        values = self.effects.curves(sample).held_cumhaz(sample.time[:, None])[:, 0]
        if type != "coxsnell":
            values = sample.event - values
        if type == "deviance":
            values = deviance_residuals(sample.event, values)
        return pd.Series(sample.in_input_order(values), frame.index.view(), name=type)

    @public
    def basehaz(self) -> pd.DataFrame:
        """The baseline hazard, for a subject with the mean covariates of those who had events.

        Returns
        -------
        DataFrame
            The cumulative `hazard` and the smoothed `rate`, by `time` and by stratum.
        """
        return baseline_table(self.effects.baseline, self.design.strata_labels)

    @public
    def plot_baseline(self, ax: Axes | None = None, *, cumulative: bool = False) -> Axes:
        """Plot the baseline hazard that `basehaz` gives.

        Parameters
        ----------
        {ax}
        {cumulative}

        {axes}
        """
        return curve_plots.baseline(self.basehaz(), cumulative, ax)

    @property
    def _title(self) -> str:
        return f"{_TITLES[self.model]} ({self.estimator} estimator)"

    @property
    def _index(self) -> pd.Index[Any]:
        names = super()._index
        if self.model != "eh":
            return names
        return pd.MultiIndex.from_product([["time", "hazard"], names], names=["part", "name"])

    @property
    def _ratio(self) -> tuple[str, int]:
        return _RATIOS[self.model]

    @property
    def _has_intervals(self) -> bool:
        return self.estimator == "score" or self.model == "aft"

    @property
    def _plots_intervals(self) -> bool:  # type: ignore[override]
        return self._has_intervals

    @property
    def _event_times(self) -> Floats:
        return self.event_times

    def _linear_predictor(self, rows: Covariates) -> Floats:
        return rows.times(self.effects.coef if self.model == "eh" else self.effects.coef[0]).T

    def _curves(self, rows: Covariates) -> Curves:
        return self.effects.curves(rows)

    @lazy
    def _search(self) -> Search:
        return Search.of(self._rows("This").sample, self.cox, self.bandwidth_rule)

    @lazy
    def _submodel_tests(self) -> dict[str, ChiSquare]:
        self._rows("test_submodels")
        return {name: self._search.test(name) for name in ("cox", "aft", "ah")}

    @lazy
    def _linearisation(self) -> methods.Linearisation:
        return methods.Linearisation.of(self)

    def _average_hazard_ratios(self) -> Summary:
        """A robust Cox fit, whose hazard ratios are averages over time if this model holds."""
        frame = self._rows("summary")
        estimate = CoxEstimate.of(frame.sample, "efron", len(frame.design.strata_labels))
        return CoxFit._of(frame, estimate, True, self.resampling, self.small_sample).summary()

    def _comment(self, method: Any) -> Commentary:
        intervals = method.note if self._has_intervals else reading.NO_INTERVALS
        notes = [reading.MEANINGS[self.model], intervals]
        below = reading.submodel_blocks(self._submodel_tests) if self.design.names else []
        if not self.identified:
            below = reading.unidentified_blocks(self.model, self._average_hazard_ratios()) + below
        elif self.model == "eh" and self._has_intervals and self.design.names:
            below = [*reading.term_blocks(self.test_terms(method.name)), *below]
        above = [f"Smoothed log likelihood = {self.loglik:.2f}, bandwidth = {self.bandwidth:.3g}"]
        return Commentary(above, below, notes, self._ratio[0].lower())

    def _refit(self, frame: ModelFrame) -> Self:
        settings = self.model, self.estimator, self.bandwidth_rule
        return self._of(frame, *settings, self.resampling, self.small_sample)

    @classmethod
    def _of(
        cls,
        frame: ModelFrame,
        model: str,
        estimator: str,
        bandwidth: float | str | None,
        resampling: Resampling,
        small_sample: bool,
    ) -> Self:
        sample, n_strata = frame.sample, len(frame.design.strata_labels)
        cox = CoxEstimate.of(sample, "breslow", n_strata)
        search = Search.of(sample, cox, bandwidth)
        by_score, space = estimator == "score", search.space
        solution = search.by_score(model)[0] if by_score else search.by_likelihood(model)
        coef = search.on_data_scale(solution.theta).reshape(2, -1)
        coef[1] += estimate.held_coef(cox)
        on_events = sample.case_weights * sample.event
        centre = on_events @ sample.columns() / on_events.sum()
        # The likelihood is that of log times. Subtracting their sum makes it that of the times.
        loglik, _ = likelihood.log_likelihood(space, solution.theta, solution.bandwidth)
        loglik -= float(space.weights[sample.event] @ np.log(sample.time[sample.event]))
        return cls(
            **cls._fields_from(frame, resampling, small_sample),
            loglik=loglik,
            converged=solution.converged,
            model=model,
            estimator=estimator,
            bandwidth_rule=bandwidth,
            cox=cox,
            solution=solution,
            event_times=np.unique(sample.time[sample.event]),
            effects=LinearEffects.of(sample, coef, centre, n_strata),
        )


@public
def ehreg(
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
    model: Literal["eh", "aft", "ah"] = "eh",
    estimator: Estimator = "score",
    bandwidth: float | Literal["paper"] | None = None,
    n_resamples: int = 2000,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> ExtendedHazardFit:
    """Fit the extended hazard λ0(t·e^(x·time))·e^(x·hazard), with λ0 left unspecified.

    A positive time coefficient makes a subject's time pass faster. The formula may have
    ``strata()`` and ``cluster()``, but no start-stop times or ``offset()``.

    Parameters
    ----------
    {formula}
    {rows}
    model : {"eh", "aft", "ah"}, default "eh"
        The extended hazard model has both parts. In the accelerated failure time model they are
        equal, and the accelerated hazards model has no hazard part.
    estimator : {"score", "likelihood"}, default "score"
        Whether to solve the efficient score equations, or to maximise the published smoothed
        likelihood. Smoothing biases the latter, which has intervals for "aft" alone.
    bandwidth : float or "paper", optional
        The likelihood's bandwidth, on the scale of log time. "paper" is the published rule,
        1.30·n^(−1/5). By default that is scaled to the dispersion of the data.
    {n_resamples}
    {running}

    Returns
    -------
    ExtendedHazardFit
        With `summary()`, `confint()`, `predict()`, `test_submodels()` and `test_terms()`.

    References
    ----------
    Chen and Jewell (2001). On a general class of semiparametric hazards regression models.
    Biometrika 88, 687-702.

    Zhong, Mueller and Wang (2021). Deep extended hazard models for survival analysis. Advances in
    Neural Information Processing Systems 34.

    Examples
    --------
    >>> import riskset as rs
    >>> fit = rs.ehreg("Surv(time, status) ~ sex", rs.datasets.load("lung"), model="aft")
    >>> fit.confint(exponentiate=True).round(1)
         estimate   se  lower  upper
    sex       1.5  0.2    1.1    1.9
    """
    check_choice("model", model, _TITLES)
    check_choice("estimator", estimator, Estimator)
    rule = check_bandwidth(bandwidth)
    resampling = Resampling(n_resamples, seed, n_jobs, progress)
    check_choice("small_sample", small_sample, (True, False))
    options = RowOptions(weights, weight_type, subset, cluster, id, na_action)
    frame = model_frame(formula, data, options, _TAKES)
    require_log_times(frame)
    p, events = len(frame.design.names), subject_weights(frame.sample) @ frame.sample.event
    if p > max(events, frame.sample.event.sum()) - 1:
        raise RisksetError(
            f"ehreg needs more events than coefficients, and here are {p:,} for {events:,.0f} "
            f"events. {_TAKES.remedy}"
        )
    fit = ExtendedHazardFit._of(frame, model, estimator, rule, resampling, small_sample)
    warn_of_infinite(frame.design.names, fit.cox.status)
    if not fit.converged:
        warn("ehreg did not converge. Use fewer terms, or a larger bandwidth.")
    return fit
