"""`adaptive_coxnet` and its fit."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from riskset.errors import warn
from riskset.formula import ModelFrame, NaAction, RowOptions, Takes, model_frame
from riskset.inference.coefficients import warn_of_infinite
from riskset.inference.resampling import Resampling
from riskset.inference.voting import Votes
from riskset.models.capabilities import WithCovariance
from riskset.models.cox.fit import ProportionalHazardsFit
from riskset.models.cox.hazards import ProportionalHazards, Ties
from riskset.models.method import MethodName
from riskset.models.penalized import methods, tuning
from riskset.models.penalized.adaptive import Selection
from riskset.models.penalized.debiased import Debiased
from riskset.models.penalized.problem import Problem, unpenalized_columns
from riskset.report.plots import selection as plots
from riskset.report.summary import Commentary
from riskset.support.arguments import check_choice, check_real
from riskset.support.arrays import Floats, Indices, Sample, WeightType
from riskset.support.public import lazy, public

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Tuning = Literal["auto", "ic", "cv"]

_TAKES = Takes("adaptive_coxnet", {"start", "strata", "cluster", "offset"}, copies=2)


@dataclass(frozen=True, eq=False, kw_only=True)
class AdaptiveSettings:
    """The arguments of `adaptive_coxnet`, checked, from which a refit repeats the procedure."""

    inference: str
    free: Indices
    lambda1: float | None
    lambda2: float | None
    tune: str
    threshold: float | None
    ties: str

    def problem(self, sample: Sample, allowed: Indices | None = None) -> Problem:
        problem = Problem.of(sample, self.ties, self.free, allowed)
        return problem if self.lambda2 == 0 else problem.with_rotation()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AdaptiveFit(ProportionalHazardsFit, WithCovariance):
    """The result of `adaptive_coxnet`.

    Attributes
    ----------
    tuned_by : {"ic", "cv"}
        Whether information criteria or cross-validation chose the penalties that were not given.
    """

    settings: AdaptiveSettings
    tuned_by: str
    first: Selection
    """The fit before any vote."""
    vote: tuple[Votes, Selection] | None = None
    """The votes and the refit on the covariates that they keep, if voting is the default method."""
    debiased: Debiased | None = None

    _methods: ClassVar = {
        "voting": methods.Voting,
        "asymptotic": methods.Asymptotic,
        "bootstrap": methods.Resampled,
        "perturbation": methods.Resampled,
        "debiased": methods.Debiasing,
    }

    @property
    def selected(self) -> pd.Series[bool]:
        """A Series of flags: whether each coefficient is in the default method's model."""
        coef = self._selection.hazards.coef
        return pd.Series(coef != 0, self._index, name="selected")

    @property
    def votes(self) -> pd.DataFrame:
        """A DataFrame of the `share` of perturbed fits that keep each coefficient.

        The vote keeps the coefficients whose share reaches the `threshold`.
        """
        votes = self._method("voting").votes
        return pd.DataFrame({"share": votes.share, "threshold": votes.threshold}, self._index)

    @property
    def lambda1(self) -> float:
        """The weight of the adaptive lasso penalty in the default method's model."""
        return self._selection.lambda1

    @property
    def lambda2(self) -> float:
        """The weight of the ridge penalty in the default method's model."""
        return self._selection.penalties.lambda2

    @public
    def inference_table(self, level: float = 0.95) -> pd.DataFrame:
        """Estimates, standard errors and limits under all five methods, side by side.

        Parameters
        ----------
        {level}

        Returns
        -------
        DataFrame
            A row for each coefficient, with `estimate`, `se`, `lower` and `upper` under each
            method's name.

        Examples
        --------
        >>> import riskset as rs
        >>> fit = rs.adaptive_coxnet("Surv(time, status) ~ age + sex", rs.datasets.load("lung"))
        >>> list(fit.inference_table()["debiased"])
        ['estimate', 'se', 'lower', 'upper']
        """
        names: Any = self._methods
        tables = {str(name): self.confint(level=level, method=name) for name in names}
        return pd.concat(tables, axis=1, names=["method", None])

    @public
    def plot_votes(self, ax: Axes | None = None) -> Axes:
        """Plot the leading covariates' shares of the votes, against the threshold.

        Parameters
        ----------
        {ax}

        {axes}
        """
        return plots.votes(self.votes, ax)

    @property
    def _default_method(self) -> str:
        return self.settings.inference

    @property
    def _title(self) -> str:
        return f"Adaptive elastic net Cox model ({self.settings.ties.title()} ties)"

    @property
    def _event_times(self) -> Floats:
        """These are the first fit's, since debiased coefficients may come without a baseline."""
        return np.unique(self.first.hazards.baseline.times)

    @property
    def _hazards(self) -> ProportionalHazards:
        hazards: ProportionalHazards = self._method().hazards
        return hazards

    @property
    def _selection(self) -> Selection:
        selection: Selection = self._method().selection
        return selection

    @lazy
    def _problem(self) -> Problem:
        return self.settings.problem(self._rows("This method").sample)

    @lazy
    def _debiased(self) -> Debiased:
        return self.debiased or Debiased.of(
            self._rows("This method").sample, self._problem, self.first
        )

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
        problem, tune = settings.problem(frame.sample), settings.tune
        if tune == "auto":
            tune = "cv" if problem.is_high_dimensional else "ic"
        penalties = tuning.choose(problem, tune, settings.lambda1, settings.lambda2, resampling)
        first = Selection.of(frame.sample, problem, penalties, len(frame.design.strata_labels))
        fit = cls(
            **cls._fields_from(frame, resampling, small_sample),
            loglik=np.nan,
            converged=first.converged,
            settings=settings,
            tuned_by=tune,
            first=first,
        )
        # The default method's estimate joins the fields, so that a fit saved without rows has it.
        vars(fit)["_problem"], method = problem, fit._method()
        selection = method.selection
        vars(fit).update(
            vote=(method.votes, selection) if isinstance(method, methods.Voting) else None,
            debiased=fit._debiased if isinstance(method, methods.Debiasing) else None,
            loglik=selection.hazards.likelihood(frame.sample).value,
            converged=first.converged and selection.converged,
        )
        return fit

    def _comment(self, method: Any) -> Commentary:
        selection = method.selection
        how = "cross-validation" if self.tuned_by == "cv" else "information criteria"
        if self.settings.lambda1 is not None and self.settings.lambda2 is not None:
            how = "the caller"
        above = [
            f"{len(selection.columns):,} of {len(selection.status):,} coefficients selected",
            f"lambda1 = {selection.lambda1:.3g}, lambda2 = {selection.penalties.lambda2:.3g}, "
            f"chosen by {how}",
        ]
        return Commentary(above, notes=[method.note, *method.caveats()])


@public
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
    inference: MethodName = "voting",
    unpenalized: Any = None,
    lambda1: float | None = None,
    lambda2: float | None = None,
    tune: Tuning = "auto",
    threshold: float | None = None,
    ties: Ties = "efron",
    n_resamples: int = 2000,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> AdaptiveFit:
    """Select covariates for a Cox model by the adaptive elastic net, with intervals.

    On standardised covariates, it minimises −ℓ/n + λ2 Σ θ_j² + λ1 Σ |θ_j| / |ridge_j|, where ℓ is
    the log partial likelihood and ridge_j a first, ridge estimate. The result is then scaled up, to
    undo the ridge penalty's shrinkage.

    Parameters
    ----------
    {formula}
    {rows}
    inference : {"voting", "asymptotic", "bootstrap", "perturbation", "debiased"}, default "voting"
        The method behind `coef` and `predict`, and the default one for intervals. "voting" refits
        the covariates that enough perturbed fits keep. "asymptotic" takes the selection as given,
        and the two resampling methods repeat it. Only "debiased" gives a valid test for every
        coefficient, the dropped ones included.
    {unpenalized}
    lambda1 : float, optional
        The weight λ1 of the adaptive lasso penalty. By default it is tuned.
    lambda2 : float, optional
        The weight λ2 of the ridge penalty. By default it is tuned.
    tune : {"auto", "ic", "cv"}, default "auto"
        Whether information criteria or ten-fold cross-validation do the tuning. "auto"
        cross-validates where there are more than 0.4 covariates for each event.
    threshold : float, optional
        The share of the votes that keeps a covariate. By default it is set from the shares that
        covariates reach when their rows are permuted.
    {ties}
    {n_resamples}
    {running}

    Returns
    -------
    AdaptiveFit
        With `selected`, `votes`, `summary()`, `confint()`, `predict()` and `inference_table()`.

    References
    ----------
    Sinnott and Cai (2016). Inference for survival prediction under the regularized Cox model.
    Biostatistics 17, 692-707.

    Examples
    --------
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
        inference=check_choice("inference", inference, AdaptiveFit._methods),
        free=unpenalized_columns(frame.design, unpenalized),
        lambda1=None if lambda1 is None else check_real("lambda1", lambda1, 0, 1e12),
        lambda2=None if lambda2 is None else check_real("lambda2", lambda2, 0, 1e6),
        tune=check_choice("tune", tune, Tuning),
        threshold=None if threshold is None else check_real("threshold", threshold, 0, 1),
        ties=check_choice("ties", ties, Ties),
    )
    fit = AdaptiveFit._of(frame, settings, resampling, small_sample)
    warn_of_infinite(frame.design.names, fit.first.status)
    if not fit.converged:
        warn("adaptive_coxnet did not converge. Use larger lambdas, or fewer unpenalized terms.")
    return fit
