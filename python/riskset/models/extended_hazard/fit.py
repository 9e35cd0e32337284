"""`ehreg` and its fit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from riskset.errors import RisksetError, warn
from riskset.formula import ModelFrame, NaAction, RowOptions, Takes, model_frame
from riskset.inference.coefficients import Coefficients, Status, warn_of_infinite
from riskset.inference.curves import Curves
from riskset.inference.quadratic import ChiSquare, chi_square_table, generalised_inverse
from riskset.inference.replicates import Replicates
from riskset.inference.resampling import Multipliers, Resampling
from riskset.inference.small_sample.working_model import WorkingModel
from riskset.inference.spread import Spread, SumSpread
from riskset.inference.tables import baseline_table
from riskset.models.cox.estimate import CoxEstimate
from riskset.models.cox.fit import CoxFit
from riskset.models.cox.residuals import deviance_residuals
from riskset.models.extended_hazard import estimate, likelihood, reading
from riskset.models.extended_hazard.bandwidth import check_bandwidth, subject_weights
from riskset.models.extended_hazard.baseline import require_log_times
from riskset.models.extended_hazard.effects import LinearEffects
from riskset.models.extended_hazard.estimate import Search, Solution
from riskset.models.extended_hazard.score import Score
from riskset.models.fit import Fit
from riskset.report.plots import curves as curve_plots
from riskset.report.summary import Commentary, Summary
from riskset.support.arguments import check_choice
from riskset.support.arrays import Covariates, Floats, Indices, WeightType
from riskset.support.threads import one_blas_thread

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TITLES = {
    "eh": "Extended hazard model",
    "aft": "Accelerated failure time model",
    "ah": "Accelerated hazards model",
}

_TAKES = Takes(
    "ehreg",
    {"strata", "cluster"},
    most_coefficients=500,
    remedy="Use fewer terms, or adaptive_coxnet.",
    copies=2,
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ExtendedHazardFit(Fit):
    """The result of `ehreg`."""

    model: str
    estimator: str
    bandwidth_rule: float | str | None
    cox: CoxEstimate
    solution: Solution
    effects: LinearEffects
    event_times: Floats

    @property
    def bandwidth(self) -> float:
        """Of the smoothed likelihood, on the scale of log time."""
        return self.solution.bandwidth

    @property
    def identified(self) -> bool:
        """Whether the data determine the time part. If not, the intervals are infinite."""
        return self.solution.identified

    def test_submodels(self) -> pd.DataFrame:
        """Score tests of "cox", "aft" and "ah" within the extended hazard model.

        A small p rejects that submodel. The tests hold even where `identified` is False.

        >>> import riskset as rs
        >>> fit = rs.ehreg("Surv(time, status) ~ karno + trt", rs.datasets.load("veteran"))
        >>> (fit.test_submodels()["p"] < 0.05).to_dict()
        {'cox': True, 'aft': False, 'ah': False}
        """
        return chi_square_table(self._submodel_tests())

    def test_terms(self, method: str | None = None) -> pd.DataFrame:
        """Wald tests of how each term acts, for `model="eh"`.

        `p_time` and `p_hazard` test its two parts, and `p_equal` that they are equal, as they are
        for a term that only rescales time. `acts_on` reads them at the 5% level.
        """
        if self.model != "eh":
            raise RisksetError('test_terms compares the two parts of model="eh"; fit that.')
        method = self._resolve(method, {})[1]
        known = np.isfinite(self._coefficients(method).se)
        return reading.term_tests(known, self.design.terms, lambda m: self._combine(m, method)[1])

    def residuals(self, type: str = "martingale") -> pd.Series[float]:
        """ "martingale", "deviance" or "coxsnell" residuals, in the order of the kept rows.

        If the model holds, the Cox-Snell residuals are a censored sample of unit exponentials.
        """
        check_choice("type", type, ("martingale", "deviance", "coxsnell"))
        frame = self._rows("residuals")
        sample = frame.sample
        values = self.effects.curves(sample).held_cumhaz(sample.time[:, None])[:, 0]
        if type != "coxsnell":
            values = sample.event - values
        if type == "deviance":
            values = deviance_residuals(sample.event, values)
        return pd.Series(sample.in_input_order(values), frame.index.view(), name=type)

    def basehaz(self) -> pd.DataFrame:
        """The cumulative (`hazard`) and smoothed (`rate`) baseline, at the events' mean of x."""
        return baseline_table(self.effects.baseline, self.design.strata_labels)

    def plot_baseline(self, ax: Axes | None = None, *, cumulative: bool = False) -> Axes:
        """The smoothed or the cumulative baseline hazard."""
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
    def _ratio_sign(self) -> int:
        return -1 if self.model == "aft" else 1

    @property
    def _ratio_name(self) -> str:
        return {"eh": "Exp(coef)", "aft": "Time ratio", "ah": "Speed ratio"}[self.model]

    @property
    def _reported(self) -> Indices:
        """The places of `coef` among the 2p coefficients."""
        return np.arange(len(self.cox.status) * (2 if self.model == "eh" else 1))

    @property
    def _has_intervals(self) -> bool:
        return self.estimator == "score" or self.model == "aft"

    @property
    def _plots_intervals(self) -> bool:
        return self._has_intervals

    @property
    def _event_times(self) -> Floats:
        return self.event_times

    def _linear_predictor(self, rows: Covariates) -> Floats:
        return rows.times(self.effects.coef if self.model == "eh" else self.effects.coef[0]).T

    def _curves(self, rows: Covariates, method: str) -> Curves:
        return self.effects.curves(rows)

    def _search(self) -> Search:
        sample = self._rows("This").sample
        return self._cached("search", lambda: Search.of(sample, self.cox, self.bandwidth_rule))

    def _submodel_tests(self) -> dict[str, ChiSquare]:
        self._rows("test_submodels")
        return self._cached(
            "submodels", lambda: {name: self._search().test(name) for name in ("cox", "aft", "ah")}
        )

    def _influence(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The units' and the ridge's loadings on the 2p coefficients, g for each row, and
        the coefficients' model-based covariance.
        """

        def make() -> tuple[Floats, Floats, Floats, Floats]:
            space = self._search().space
            equations = self.solution.equations(space, self.model)
            score = Score(equations, self.solution.theta)
            to_data = self._search().on_data_scale(np.eye(2 * space.p))
            onto = to_data.T @ equations.directions
            covariance = (
                onto @ generalised_inverse(equations.restricted(score.information)) @ onto.T
            )
            return *estimate.influence(equations, score, to_data), score.g, covariance

        return self._cached("influence", make)

    def _replicates(self, scheme: str) -> Replicates:
        def make() -> Replicates:
            search, solution = self._search(), self.solution
            found = estimate.replicates(
                solution.equations(search.space, self.model),
                solution,
                self.model if self.estimator == "likelihood" else None,
                Multipliers.of(search.sample, scheme, self.resampling.seed),
                self.resampling,
            )
            changes = search.on_data_scale(found.coef - solution.theta)
            coef = self.effects.coef.ravel() + changes
            return replace(found, coef=coef, status=np.zeros(coef.shape, np.int8))

        return self._cached(("replicates", scheme), make)

    def _make_coefficients(self, method: str) -> Coefficients:
        coef, status = self.effects.coef.ravel().copy(), np.tile(self.cox.status, 2)
        infinite = np.flatnonzero(self.cox.status == Status.INFINITE)
        if self.model == "aft":
            coef[infinite] = self.cox.hazards.coef[infinite]
        else:
            status[infinite] = Status.UNBOUNDED
        coef, status = coef[self._reported], status[self._reported]
        if not self.identified:
            status[status == Status.ESTIMATED] = Status.UNBOUNDED
        columns = np.flatnonzero(status == Status.ESTIMATED)
        if not self._has_intervals or not len(columns):
            return Coefficients.of(coef, status, np.full((len(columns),) * 2, np.nan))
        if method != "asymptotic":
            return self._replicates(method).coefficients(coef, status)
        influence = self._influence()[0][:, columns]
        return Coefficients.of(coef, status, influence.T @ influence)

    def _make_working_model(self, method: str) -> WorkingModel:
        sample = self._rows("A correction").sample
        return replace(self.cox.working_model(sample), counts_overfitting=False)

    def _model_covariance(self) -> Floats:
        return self._influence()[3][np.ix_(self._reported, self._reported)]

    def _make_spread(self, method: str) -> Spread:
        if not self._has_intervals:
            raise RisksetError(reading.NO_INTERVALS)
        sample, effects = self._search().sample, self.effects
        spread: Spread
        if method == "asymptotic":
            influence, _, slopes, _ = self._influence()
            spread = effects.asymptotic_spread(sample, slopes, self.resampling, influence, True)
        else:
            cumhaz = partial(effects.refitted_cumhaz, sample)
            spread = self._replicates(method).spread(sample, cumhaz, effects.curves)
        if not self.identified:
            spread = SumSpread(spread, self._ridge_spread())
        return self.cox.hazards.with_limits(spread, sample, self.cox.status)

    def _ridge_spread(self) -> Spread:
        """What the time part could add to a curve's error, in ways that the data do not show."""
        _, bias, slopes, _ = self._influence()
        sample, resampling = self._search().sample, self.resampling
        spread = self.effects.asymptotic_spread(
            sample, slopes, replace(resampling, seed=resampling.seed ^ 1), bias.T @ bias, False
        )
        noise = replace(spread.noise, jump_variance=0 * self.effects.baseline.jumps)  # type: ignore[type-var]
        return replace(spread, noise=noise)

    def _average_hazard_ratios(self) -> Summary:
        frame = self._rows("summary")
        estimate = CoxEstimate.of(frame.sample, "efron", len(frame.design.strata_labels))
        return CoxFit.of(frame, estimate, True, self.resampling, self.small_sample).summary()

    def _comment(self, method: str) -> Commentary:
        notes = [reading.MEANINGS[self.model], reading.NO_INTERVALS]
        if self._has_intervals:
            resampled = method != "asymptotic" and self.identified
            detail = self._replicates(method).describe() if resampled else "sandwich"
            notes[1] = f"Standard errors and intervals: {method} ({detail})."
        below = reading.submodel_blocks(self._submodel_tests()) if self.design.names else []
        if not self.identified:
            below = [
                *reading.unidentified_blocks(self.model, self._average_hazard_ratios()),
                *below,
            ]
        elif self.model == "eh" and self._has_intervals and self.design.names:
            below = [*reading.term_blocks(self.test_terms(method)), *below]
        above = [f"Smoothed log likelihood = {self.loglik:.2f}, bandwidth = {self.bandwidth:.3g}"]
        return Commentary(above, below, notes, self._ratio_name.lower())

    def _refit(self, frame: ModelFrame) -> Self:
        return self._of(
            frame,
            self.model,
            self.estimator,
            self.bandwidth_rule,
            self.resampling,
            self.small_sample,
        )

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
        space = search.space
        solution = (
            search.by_score(model)[0] if estimator == "score" else search.by_likelihood(model)
        )
        coef = search.on_data_scale(solution.theta).reshape(2, -1)
        coef[1] += estimate.held_coef(cox)
        on_events = sample.case_weights * sample.event
        # The search measures time in units of the events' geometric mean.
        log_times = float(space.weights[sample.event] @ np.log(sample.time[sample.event]))
        fit = cls(
            **cls._fields_from(frame),
            loglik=likelihood.log_likelihood(space, solution.theta, solution.bandwidth)[0]
            - log_times,
            converged=solution.converged,
            resampling=resampling,
            small_sample=small_sample,
            model=model,
            estimator=estimator,
            bandwidth_rule=bandwidth,
            cox=cox,
            solution=solution,
            event_times=np.unique(sample.time[sample.event]),
            effects=LinearEffects.of(
                sample, coef, on_events @ sample.columns() / on_events.sum(), n_strata
            ),
        )
        fit._cache["search"] = search
        return fit


@one_blas_thread()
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
    model: str = "eh",
    estimator: str = "score",
    bandwidth: float | str | None = None,
    n_resamples: int = 2000,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> ExtendedHazardFit:
    """Fit the hazard λ0(t·e^(x·time))·e^(x·hazard), with λ0 left unspecified.

    `model` is "eh" (both parts), "aft" (they are equal) or "ah" (no hazard part). A positive time
    coefficient runs the clock faster. `estimator` is "score", or the published "likelihood", which
    has intervals for "aft" alone. `bandwidth` is on the scale of log time: None follows the data,
    and "paper" is the published rule.

    >>> import riskset as rs
    >>> fit = rs.ehreg("Surv(time, status) ~ sex", rs.datasets.load("lung"), model="aft")
    >>> fit.confint(exponentiate=True).round(1)
         estimate   se  lower  upper
    sex       1.5  0.2    1.1    1.9
    """
    check_choice("model", model, _TITLES)
    check_choice("estimator", estimator, ("score", "likelihood"))
    bandwidth, resampling = (
        check_bandwidth(bandwidth),
        Resampling(n_resamples, seed, n_jobs, progress),
    )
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
    fit = ExtendedHazardFit._of(frame, model, estimator, bandwidth, resampling, small_sample)
    warn_of_infinite(frame.design.names, fit.cox.status)
    if not fit.converged:
        warn("ehreg did not converge. Use fewer terms, or a larger bandwidth.")
    return fit
