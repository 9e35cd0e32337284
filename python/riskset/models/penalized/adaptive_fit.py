"""`adaptive_coxnet` and its fit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from riskset.errors import RisksetError, warn
from riskset.formula import ModelFrame, NaAction, RowOptions, Takes, model_frame
from riskset.inference.asymptotic import RiskSpread
from riskset.inference.coefficients import Coefficients, Status, warn_of_infinite
from riskset.inference.curves import Curves
from riskset.inference.replicates import Replicates
from riskset.inference.resampling import SCHEMES, Multipliers, Resampling
from riskset.inference.small_sample.working_model import WorkingModel
from riskset.inference.spread import Spread, SumSpread
from riskset.inference.voting import Votes, with_selection_noise
from riskset.models.cox.hazards import TIES, ProportionalHazards
from riskset.models.fit import Fit
from riskset.models.penalized import adaptive, tuning
from riskset.models.penalized.adaptive import Selection
from riskset.models.penalized.debiased import Debiased
from riskset.models.penalized.problem import Problem, unpenalized_columns
from riskset.report.plots import selection as plots
from riskset.report.summary import Commentary
from riskset.support.arguments import check_choice, check_real
from riskset.support.arrays import Covariates, Floats, Indices, Sample, WeightType
from riskset.support.threads import one_blas_thread

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TAKES = Takes("adaptive_coxnet", {"start", "strata", "cluster", "offset"}, copies=2)


@dataclass(frozen=True, eq=False, kw_only=True)
class AdaptiveSettings:
    inference: str
    free: Indices
    lambda1: float | None
    lambda2: float | None
    tune: str
    threshold: float | None
    ties: str


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AdaptiveFit(Fit):
    """The result of `adaptive_coxnet`."""

    settings: AdaptiveSettings
    tuned_by: str
    first: Selection
    """The fit before any vote."""
    vote: tuple[Votes, Selection] | None = None
    """With the refit on the covariates kept. Made with the fit only if it is the default."""
    debiased: Debiased | None = None

    methods = ("voting", "asymptotic", "bootstrap", "perturbation", "debiased")

    @property
    def selected(self) -> pd.Series[bool]:
        """Which coefficients the default method's model holds."""
        coef = self._selection(self._default_method).hazards.coef
        return pd.Series(coef != 0, self._index, name="selected")

    @property
    def votes(self) -> pd.DataFrame:
        """The `share` of perturbed fits that keep each coefficient, and its `threshold`."""
        votes = self._vote()[0]
        return pd.DataFrame({"share": votes.share, "threshold": votes.threshold}, self._index)

    @property
    def lambda1(self) -> float:
        """The weight of the adaptive lasso penalty in the default method's model."""
        return self._selection(self._default_method).lambda1

    @property
    def lambda2(self) -> float:
        """The weight of the ridge penalty in the default method's model."""
        return self._selection(self._default_method).penalties.lambda2

    def inference_table(self, level: float = 0.95) -> pd.DataFrame:
        """Estimates, standard errors and limits under all five methods, side by side.

        >>> import riskset as rs
        >>> fit = rs.adaptive_coxnet("Surv(time, status) ~ age + sex", rs.datasets.load("lung"))
        >>> list(fit.inference_table()["debiased"])
        ['estimate', 'se', 'lower', 'upper']
        """
        tables = {method: self.confint(level=level, method=method) for method in self.methods}
        return pd.concat(tables, axis=1, names=["method", None])

    def plot_votes(self, ax: Axes | None = None) -> Axes:
        """The leading covariates' shares of the votes, against the threshold."""
        return plots.votes(self.votes, ax)

    @property
    def _default_method(self) -> str:
        return self.settings.inference

    @property
    def _title(self) -> str:
        return f"Adaptive elastic net Cox model ({self.settings.ties.title()} ties)"

    @property
    def _event_times(self) -> Floats:
        return np.unique(self.first.hazards.baseline.times)

    @property
    def _sample(self) -> Sample:
        return self._rows("This method").sample

    def _problem(self, votes: Votes | None = None) -> Problem:
        """Of all the covariates, or of those that the votes keep."""
        allowed = None if votes is None else np.flatnonzero(votes.kept)

        def make() -> Problem:
            problem = _problem(self._sample, self.settings, allowed)
            return problem if votes is None else replace(problem, status=self._problem().status)

        return self._cached(("problem", votes is None), make)

    def _replicates(self, method: str) -> Replicates:
        def run() -> Replicates:
            problem = self._problem(self._vote()[0] if method == "voting" else None)
            scheme = "perturbation" if method == "voting" else method
            multipliers = Multipliers.of(self._sample, scheme, self.resampling.seed)
            penalties = self._selection(method).penalties
            refits = adaptive.replicates(problem, penalties, multipliers, self.resampling)
            if method != "voting":
                return refits
            per_event = len(self._vote()[1].columns) / problem.events
            return with_selection_noise(refits, self._replicates("perturbation"), per_event)

        return self._cached(("replicates", method), run)

    def _vote(self) -> tuple[Votes, Selection]:
        return self.vote or self._cached("vote", self._hold_vote)

    def _hold_vote(self) -> tuple[Votes, Selection]:
        settings, first, sample, whole = self.settings, self.first, self._sample, self._problem()
        perturbed = self._replicates("perturbation")
        votes = adaptive.vote(
            whole, first.penalties, perturbed, settings.threshold, self.resampling
        )
        kept, n_strata = self._problem(votes), len(self.design.strata_labels)
        if self.tuned_by == "ic":
            penalties = tuning.by_criterion(kept, settings.lambda1, settings.lambda2)
            return votes, Selection.of(sample, kept, penalties, n_strata)
        # Cross-validating on covariates that the same rows chose would overfit, so the penalties
        # stay, and the predictor keeps the spread that cross-validation calibrated.
        refit = Selection.of(sample, kept, first.penalties, n_strata)
        return votes, refit.rescaled(sample, kept, first.penalized_spread(whole))

    def _selection(self, method: str) -> Selection:
        return self._vote()[1] if method == "voting" else self.first

    def _debiased(self) -> Debiased:
        return self.debiased or self._cached(
            "debiased", lambda: Debiased.of(self._sample, self._problem(), self.first)
        )

    def _hazards(self, method: str) -> ProportionalHazards:
        hazards = (self._debiased() if method == "debiased" else self._selection(method)).hazards
        if hazards is None:
            raise RisksetError(
                "With so many covariates for the events, debiased coefficients serve one at a "
                'time and do not add up to a prediction. Use "voting" for curves and predictions.'
            )
        return hazards

    def _completed(self) -> Self:
        """With the default method's estimate among the fields, so that a saved fit has it."""
        method = self._default_method
        fit = replace(
            self,
            vote=self._vote() if method == "voting" else None,
            debiased=self._debiased() if method == "debiased" else None,
            loglik=self._selection(method).hazards.likelihood(self._sample).value,
            converged=self.first.converged and self._selection(method).converged,
        )
        fit._cache.update(self._cache)
        return fit

    def _with_resampling(self, resampling: Resampling) -> Self:
        return replace(self, resampling=resampling, vote=None)

    def _refit(self, frame: ModelFrame) -> Self:
        return type(self)._of(frame, self.settings, self.resampling, self.small_sample)

    @classmethod
    def _of(
        cls,
        frame: ModelFrame,
        settings: AdaptiveSettings,
        resampling: Resampling,
        small_sample: bool,
    ) -> Self:
        problem, tune = _problem(frame.sample, settings), settings.tune
        if tune == "auto":
            tune = "cv" if tuning.is_crowded(problem) else "ic"
        penalties = tuning.choose(problem, tune, settings.lambda1, settings.lambda2, resampling)
        first = Selection.of(frame.sample, problem, penalties, len(frame.design.strata_labels))
        fit = cls(
            **cls._fields_from(frame),
            loglik=np.nan,
            converged=first.converged,
            resampling=resampling,
            small_sample=small_sample,
            settings=settings,
            tuned_by=tune,
            first=first,
        )
        fit._cache["problem", True] = problem
        return fit._completed()

    def _linear_predictor(self, rows: Covariates) -> Floats:
        return self._hazards(self._default_method).linear_predictor(rows)

    def _curves(self, rows: Covariates, method: str) -> Curves:
        return self._hazards(method).curves(rows)

    def _influence(self) -> Floats:
        problem, sample = self._problem(), self._sample
        return self.first.influence(sample, problem, tuning.is_crowded(problem))

    def _make_working_model(self, method: str) -> WorkingModel:
        hazards, status = self._selection(method).hazards, self._selection(method).status
        if is_crowded := tuning.is_crowded(self._problem()):
            # The penalized coefficients' intervals are widened by other means.
            status = self._problem().status
        elif method == "debiased":
            status = self._debiased().coefficients.status
        # Voting and debiasing allow for overfitting already.
        is_plain = method not in ("voting", "debiased") and not is_crowded
        return hazards.working_model(self._sample, status, counts_overfitting=is_plain)

    def _is_sandwich(self, method: str) -> bool:
        return method != "debiased" or self._sample.needs_sandwich

    def _make_coefficients(self, method: str) -> Coefficients:
        if method == "debiased":
            return self._debiased().coefficients
        selection = self._selection(method)
        coef, status = selection.hazards.coef, selection.status
        if method == "asymptotic":
            influence = self._influence()[:, status[selection.columns] == Status.ESTIMATED]
            table = Coefficients.of(coef, status, influence.T @ influence)
        else:
            table = self._replicates(method).coefficients(coef, status)
        if method == "voting" and not tuning.is_crowded(self._problem()):
            # A weak coefficient's refits pile up at 0, which hides how uncertain it is.
            table = table.with_se_at_least(selection.root_mean_square_error(self._sample))
        return self._debiased().widen(table) if tuning.is_crowded(self._problem()) else table

    def _make_spread(self, method: str) -> Spread:
        sample, hazards, selection = self._sample, self._hazards(method), self._selection(method)
        spread: Spread
        if method in (*SCHEMES, "voting"):
            spread = hazards.resampled_spread(sample, self._replicates(method))
        elif method == "debiased":
            status = self._debiased().coefficients.status
            spread = hazards.information_spread(
                sample, status, self.resampling, sample.needs_sandwich
            )
        else:
            spread = hazards.asymptotic_spread(
                sample, selection.columns, self.resampling, self._influence(), robust=True
            )
        if tuning.is_crowded(self._problem()):
            loadings = partial(self._debiased().bias_loadings, self._problem(), selection)
            spread = SumSpread(spread, RiskSpread(hazards.curves, loadings, self.resampling))
        return hazards.with_limits(spread, sample, selection.status)

    def _comment(self, method: str) -> Commentary:
        selection, problem = self._selection(method), self._problem()
        how = "cross-validation" if self.tuned_by == "cv" else "information criteria"
        if self.settings.lambda1 is not None and self.settings.lambda2 is not None:
            how = "the caller"
        above = [
            f"{len(selection.columns):,} of {len(selection.status):,} coefficients selected",
            f"lambda1 = {selection.lambda1:.3g}, lambda2 = {selection.penalties.lambda2:.3g}, "
            f"chosen by {how}",
        ]
        detail = {"asymptotic": "sandwich on the selected set", "debiased": "one-step correction"}
        described = detail.get(method) or self._replicates(method).describe()
        if method == "voting":
            described += f"; {self._vote()[0].threshold:.0%} of the votes keep a covariate"
        notes = [f"Standard errors and intervals: {method} ({described})."]
        if method != "debiased":
            notes.append(
                "These p-values are post-selection, and do not test effects. For tests, and for "
                'weak or dropped coefficients, use summary("debiased").'
            )
        if tuning.is_crowded(problem) and method != "debiased":
            notes.append(
                f"{len(problem.columns):,} covariates are too many for {self.n_events:,} events "
                "for the oracle intervals, so they are widened to allow for shrinkage and for "
                "signal that selection missed."
            )
        return Commentary(above, notes=notes)


def _problem(sample: Sample, settings: AdaptiveSettings, allowed: Indices | None = None) -> Problem:
    problem = Problem.of(sample, settings.ties, settings.free, allowed)
    return problem if settings.lambda2 == 0 else problem.with_rotation()


@one_blas_thread()
def adaptive_coxnet(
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
    inference: str = "voting",
    unpenalized: Any = None,
    lambda1: float | None = None,
    lambda2: float | None = None,
    tune: str = "auto",
    threshold: float | None = None,
    ties: str = "efron",
    n_resamples: int = 2000,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> AdaptiveFit:
    """Select covariates by the adaptive elastic net, with intervals (Sinnott and Cai 2016).

    `inference` is the default method: "voting", "asymptotic", "bootstrap", "perturbation" or
    "debiased". `unpenalized` lists the terms that always stay. A lambda of None is tuned: by
    information criteria ("ic"), by cross-validation ("cv"), or by whichever suits the number of
    covariates per event ("auto"). `threshold` is the share of the votes that keeps a covariate;
    None sets it from permutations of the outcome.

    >>> import riskset as rs
    >>> lung = rs.datasets.load("lung")
    >>> fit = rs.adaptive_coxnet("Surv(time, status) ~ sex + ph.ecog + meal.cal", lung)
    >>> fit.selected.to_dict()
    {'sex': True, 'ph.ecog': True, 'meal.cal': False}
    """
    resampling = Resampling(n_resamples, seed, n_jobs, progress)
    check_choice("small_sample", small_sample, (True, False))
    options = RowOptions(weights, weight_type, subset, cluster, id, na_action)
    frame = model_frame(formula, data, options, _TAKES)
    settings = AdaptiveSettings(
        inference=check_choice("inference", inference, AdaptiveFit.methods),
        free=unpenalized_columns(frame.design, unpenalized),
        lambda1=None if lambda1 is None else check_real("lambda1", lambda1, 0, 1e12),
        lambda2=None if lambda2 is None else check_real("lambda2", lambda2, 0, 1e6),
        tune=check_choice("tune", tune, ("auto", "ic", "cv")),
        threshold=None if threshold is None else check_real("threshold", threshold, 0, 1),
        ties=check_choice("ties", ties, TIES),
    )
    fit = AdaptiveFit._of(frame, settings, resampling, small_sample)
    warn_of_infinite(frame.design.names, fit.first.status)
    if not fit.converged:
        warn("adaptive_coxnet did not converge. Use larger lambdas, or fewer unpenalized terms.")
    return fit
