"""`coxnet` and its fit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskset.errors import RisksetError, warn
from riskset.formula import ModelFrame, NaAction, RowOptions, Takes, model_frame
from riskset.inference.coefficients import Coefficients, Status, Statuses, warn_of_infinite
from riskset.inference.resampling import Resampling
from riskset.models.capabilities import WithCoefficients
from riskset.models.cox.fit import ProportionalHazardsFit
from riskset.models.cox.hazards import ProportionalHazards, Ties
from riskset.models.method import Method
from riskset.models.penalized import path
from riskset.models.penalized.problem import Problem, status_at, unpenalized_columns
from riskset.report.plots import selection as plots
from riskset.report.summary import Commentary
from riskset.support.arguments import (
    check_choice,
    check_count,
    check_numbers,
    check_real,
    check_result_size,
)
from riskset.support.arrays import Floats, Indices, WeightType
from riskset.support.public import lazy, public

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Rule = Literal["min", "1se"]

_TAKES = Takes("coxnet", {"start", "strata", "cluster", "offset"}, copies=2)


@dataclass(frozen=True, eq=False, kw_only=True)
class PathSettings:
    """The arguments of `coxnet`, checked, from which a refit repeats the whole procedure."""

    alpha: float
    lambdas: Floats | None
    n_lambdas: int
    lambda_min_ratio: float | None
    folds: int | None
    rule: str
    free: Indices
    ties: str


class _Shrunken(Method["PathFit"]):
    """The penalized estimates, for which there are no standard errors."""

    @lazy
    def uncorrected(self) -> Coefficients:
        coef = self.fit._hazards.coef
        status = status_at(self.fit.status, coef)
        unknown = np.full(np.count_nonzero(status == Status.ESTIMATED), np.nan)
        return Coefficients.of(coef, status, unknown)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PathFit(ProportionalHazardsFit, WithCoefficients):
    """The result of `coxnet`.

    Attributes
    ----------
    lambdas : ndarray
        The weights of the penalty along the path, largest first.
    """

    settings: PathSettings
    lambdas: Floats
    coefs: Floats
    status: Statuses
    deviance: tuple[Floats, Floats] | None
    step: int | None
    """The place on the path that `coef` and `predict` use."""
    hazards: ProportionalHazards | None

    _methods: ClassVar = {"penalized": _Shrunken}
    _not_offered: ClassVar = dict.fromkeys(
        ("confint", "contrast", "lincom", "vcov"),
        "coxnet shrinks its coefficients, so no interval around them would cover. "
        "adaptive_coxnet selects variables and gives intervals.",
    )
    _plots_intervals = False

    @property
    def path(self) -> pd.DataFrame:
        """A DataFrame of the coefficients on the data's scale, by lambda from the largest."""
        coefs = np.where(self.status == Status.ALIASED, np.nan, self.coefs)
        return pd.DataFrame(coefs, pd.Index(self.lambdas, name="lambda"), self._index, copy=False)

    @property
    def cv(self) -> pd.DataFrame:
        """A DataFrame by lambda: the held-out `deviance` per event, its `se`, and `n_selected`."""
        mean, se = self._deviance()
        columns = {"deviance": mean, "se": se, "n_selected": np.count_nonzero(self.coefs, axis=1)}
        return pd.DataFrame(columns, pd.Index(self.lambdas, name="lambda"))

    @property
    def lambda_min(self) -> float:
        """The lambda with the least cross-validated deviance."""
        return float(self.lambdas[_chosen_step(self._deviance(), "min")])

    @property
    def lambda_1se(self) -> float:
        """The largest lambda whose deviance is within one standard error of the least."""
        return float(self.lambdas[_chosen_step(self._deviance(), "1se")])

    @property
    def selected(self) -> pd.Series[bool]:
        """A Series of flags: whether each coefficient differs from 0 at the chosen lambda."""
        return pd.Series(self._hazards.coef != 0, self._index, name="selected")

    @public
    def at(self, lambda_: float) -> Self:
        """Choose another point of the path.

        Parameters
        ----------
        lambda_ : float
            The weight of the penalty. The nearest of `lambdas` is used.

        Returns
        -------
        PathFit
            The same fit, with `coef`, `selected` and `predict` taken at that lambda.

        Examples
        --------
        >>> import riskset as rs
        >>> fit = rs.coxnet("Surv(time, status) ~ age + sex", rs.datasets.load("lung"), folds=None)
        >>> fit.at(0.15).selected.to_dict()
        {'age': False, 'sex': True}
        """
        step = int(np.abs(self.lambdas - check_real("lambda_", lambda_, 0, np.inf)).argmin())
        frame = self._rows("Choosing another lambda")
        return replace(self, **_at_step(frame, self.coefs, step, self.settings.ties))

    @public
    def plot_path(self, ax: Axes | None = None) -> Axes:
        """Plot each coefficient against lambda, and name the first to enter the model.

        Parameters
        ----------
        {ax}

        {axes}
        """
        return plots.path(self.path, None if self.step is None else self.lambdas[self.step], ax)

    @public
    def plot_cv(self, ax: Axes | None = None) -> Axes:
        """Plot the cross-validated deviance against lambda, marking `lambda_min` and `lambda_1se`.

        Parameters
        ----------
        {ax}

        {axes}
        """
        return plots.cross_validation(self.cv, self.lambda_min, self.lambda_1se, ax)

    def _deviance(self) -> tuple[Floats, Floats]:
        if self.deviance is None:
            raise RisksetError("This fit has the path alone. Pass folds=10 to cross-validate it.")
        return self.deviance

    @property
    def _hazards(self) -> ProportionalHazards:
        if self.hazards is None:
            raise RisksetError(
                "With folds=None no lambda is chosen. .path has every solution, .at(lambda) picks "
                "one, and folds=10 chooses by cross-validation."
            )
        return self.hazards

    @property
    def _title(self) -> str:
        return f"Elastic net Cox model (alpha = {self.settings.alpha:g})"

    def _without_rows(self) -> Self:
        return replace(self, frame=None) if self.hazards is None else super()._without_rows()

    def _comment(self, method: Any) -> Commentary:
        assert self.step is not None
        lines = [f"lambda = {self.lambdas[self.step]:.4g}, {self.selected.sum():,} selected"]
        if self.deviance is not None:
            lines.append(
                f"{self.settings.folds}-fold cross-validation: lambda_min = {self.lambda_min:.4g}, "
                f"lambda_1se = {self.lambda_1se:.4g}"
            )
        return Commentary(lines, notes=["Shrunken estimates; adaptive_coxnet gives intervals."])

    def _refit(self, frame: ModelFrame) -> Self:
        fit = replace(
            self,
            **self._fields_from(frame, self.resampling, self.small_sample),
            **_solve(frame, self.settings, self.resampling),
        )
        if fit.step is None and self.step is not None:
            return fit.at(self.lambdas[self.step])
        return fit


def _chosen_step(deviance: tuple[Floats, Floats], rule: str) -> int:
    """The place of the least deviance, or of the first within one standard error of the least."""
    mean, se = deviance
    best = int(np.argmin(np.nan_to_num(mean, nan=np.inf)))
    return best if rule == "min" else int(np.argmax(mean <= mean[best] + se[best]))


def _at_step(frame: ModelFrame, coefs: Floats, step: int | None, ties: str) -> dict[str, Any]:
    """The fields of a fit that depend on which lambda is chosen."""
    if step is None:
        return {"step": None, "hazards": None, "loglik": np.nan}
    n_strata = len(frame.design.strata_labels)
    hazards = ProportionalHazards.of(frame.sample, coefs[step], ties, n_strata)
    return {"step": step, "hazards": hazards, "loglik": hazards.likelihood(frame.sample).value}


def _solve(frame: ModelFrame, settings: PathSettings, resampling: Resampling) -> dict[str, Any]:
    """The fields of a fit that come from the path and its cross-validation."""
    sample, alpha, lambdas = frame.sample, settings.alpha, settings.lambdas
    problem = Problem.of(sample, settings.ties, settings.free)
    if lambdas is None:
        lambdas = path.default_lambdas(
            problem, alpha, settings.n_lambdas, settings.lambda_min_ratio
        )
    check_result_size(len(lambdas), len(problem.status))
    coefs, count = np.empty((len(lambdas), len(problem.columns))), 0
    for coef, converged in path.solutions(problem, alpha, lambdas, problem.weights):
        if not converged:
            break
        coefs[count], count = coef, count + 1
    if not count:
        raise RisksetError("coxnet found no solution at the largest lambda. Use larger lambdas.")
    if count < len(lambdas):
        warn(f"The path stops at lambda = {lambdas[count - 1]:.3g}; below it the fit diverges.")
    lambdas, coefs = lambdas[:count], problem.on_data_scale(coefs[:count])
    deviance, step = None, 0 if count == 1 else None
    if settings.folds is not None:
        deviance = path.cross_validated_deviance(
            problem, alpha, lambdas, settings.folds, resampling
        )
        step = _chosen_step(deviance, settings.rule)
    return {
        **_at_step(frame, coefs, step, settings.ties),
        "lambdas": lambdas,
        "coefs": coefs,
        "status": problem.status,
        "deviance": deviance,
    }


@public
def coxnet(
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
    alpha: float = 1.0,
    lambdas: ArrayLike | None = None,
    n_lambdas: int = 100,
    lambda_min_ratio: float | None = None,
    folds: int | None = 10,
    rule: Rule = "min",
    unpenalized: Any = None,
    ties: Ties = "efron",
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> PathFit:
    """Fit the elastic net path of a Cox model on glmnet's scale, and cross-validate it.

    On standardised covariates, it minimises −ℓ/n + λ Σ (α |θ_j| + (1 − α) θ_j² / 2), where ℓ is the
    log partial likelihood. The estimates have no intervals; `adaptive_coxnet` gives those.

    Parameters
    ----------
    {formula}
    {rows}
    alpha : float, default 1.0
        The mix α of the two penalties, from 0 for ridge to 1 for the lasso.
    lambdas : float or array-like, optional
        The weights λ to fit. By default they fall geometrically from the smallest that selects
        nothing.
    n_lambdas : int, default 100
        The length of the default path.
    lambda_min_ratio : float, optional
        The default path's smallest lambda, as a share of its largest. By default it is 0.01 with
        fewer subjects than coefficients, and otherwise 0.0001.
    folds : int or None, default 10
        The number of folds for cross-validation. None gives the path alone.
    rule : {"min", "1se"}, default "min"
        Whether `coef` and `predict` use `lambda_min` or `lambda_1se`.
    {unpenalized}
    {ties}
    {running}

    Returns
    -------
    PathFit
        With `path`, `cv`, `selected`, `coef`, `predict()` and `at()`.

    References
    ----------
    Simon, Friedman, Hastie and Tibshirani (2011). Regularization paths for Cox's proportional
    hazards model via coordinate descent. Journal of Statistical Software 39(5), 1-13.

    Verweij and van Houwelingen (1993). Cross-validation in survival analysis. Statistics in
    Medicine 12, 2305-2314.

    Examples
    --------
    >>> import riskset as rs
    >>> fit = rs.coxnet("Surv(time, status) ~ age + sex + ph.ecog", rs.datasets.load("lung"))
    >>> fit.path.shape
    (100, 3)
    """
    if lambdas is not None:
        lambdas = np.unique(check_numbers("lambdas", lambdas))[::-1].copy()
        check_real("each of lambdas", lambdas[-1], 0, np.inf)
        check_real("each of lambdas", lambdas[0], 0, 1e100)
    if lambda_min_ratio is not None:
        lambda_min_ratio = check_real("lambda_min_ratio", lambda_min_ratio, 1e-12, 0.9999)
    resampling = Resampling(seed=seed, n_jobs=n_jobs, progress=progress)
    check_choice("small_sample", small_sample, (True, False))
    options = RowOptions(weights, weight_type, subset, cluster, id, na_action)
    frame = model_frame(formula, data, options, _TAKES)
    settings = PathSettings(
        alpha=check_real("alpha", alpha, 0, 1),
        lambdas=lambdas,
        n_lambdas=check_count("n_lambdas", n_lambdas, 1, 10_000),
        lambda_min_ratio=lambda_min_ratio,
        folds=None if folds is None else check_count("folds", folds, 2, 10_000),
        rule=check_choice("rule", rule, Rule),
        free=unpenalized_columns(frame.design, unpenalized),
        ties=check_choice("ties", ties, Ties),
    )
    fields = _solve(frame, settings, resampling)
    warn_of_infinite(frame.design.names, fields["status"])
    shared = PathFit._fields_from(frame, resampling, small_sample)
    return PathFit(**shared, **fields, converged=True, settings=settings)
