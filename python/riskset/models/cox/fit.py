"""`coxph` and its fit."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from riskset.errors import RisksetError, warn
from riskset.formula import ModelFrame, NaAction, RowOptions, Takes, model_frame
from riskset.inference.coefficients import warn_of_infinite
from riskset.inference.curves import Curves
from riskset.inference.quadratic import ChiSquare
from riskset.inference.resampling import Resampling
from riskset.inference.tables import baseline_table
from riskset.metrics.concordance import Concordance, concordance
from riskset.models.capabilities import WithCovariance
from riskset.models.cox import methods, nested, residuals
from riskset.models.cox.estimate import CoxEstimate
from riskset.models.cox.hazards import ProportionalHazards, Ties, offset_center
from riskset.models.cox.overall import ROBUST, WALD, overall_tests
from riskset.models.cox.proportionality import ProportionalityTest, TimeScale
from riskset.models.cox.residuals import ResidualType
from riskset.models.fit import Fit
from riskset.report.chi_square import chi_square_cells, chi_square_notes
from riskset.report.page import Block
from riskset.report.plots import curves as curve_plots
from riskset.report.summary import Commentary
from riskset.support.arguments import check_choice
from riskset.support.arrays import Covariates, Floats, WeightType
from riskset.support.public import lazy, public

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_TAKES = Takes(
    "coxph",
    {"start", "strata", "cluster", "offset"},
    most_coefficients=5000,
    remedy="Use adaptive_coxnet or coxnet, or strata() for a factor.",
)


class ProportionalHazardsFit(Fit):
    """A fit whose predictions come from one set of log hazard ratios and their baseline."""

    @property
    @abstractmethod
    def _hazards(self) -> ProportionalHazards: ...

    @property
    def _event_times(self) -> Floats:
        return np.unique(self._hazards.baseline.times)

    def _linear_predictor(self, rows: Covariates) -> Floats:
        return self._hazards.linear_predictor(rows)

    def _curves(self, rows: Covariates) -> Curves:
        return self._hazards.curves(rows)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CoxFit(ProportionalHazardsFit, WithCovariance):
    """The result of `coxph`.

    Attributes
    ----------
    robust : bool
        Whether the asymptotic variance is the sandwich, in place of the inverse information.
    """

    estimate: CoxEstimate
    robust: bool

    _methods: ClassVar = {
        "asymptotic": methods.Asymptotic,
        "bootstrap": methods.Resampled,
        "perturbation": methods.Resampled,
    }

    @classmethod
    def _of(
        cls,
        frame: ModelFrame,
        estimate: CoxEstimate,
        robust: bool,
        resampling: Resampling,
        small_sample: bool,
    ) -> Self:
        return cls(
            **cls._fields_from(frame, resampling, small_sample),
            loglik=estimate.loglik,
            converged=estimate.converged,
            estimate=estimate,
            robust=robust,
        )

    @lazy
    def concordance(self) -> Concordance:
        """Harrell's concordance on the training rows, as `.estimate` and `.se`."""
        sample = self._rows("concordance").sample
        return concordance(sample, self._linear_predictor(sample))

    @public
    def residuals(self, type: ResidualType = "martingale", weighted: bool | None = None) -> Any:
        """Residuals, as R's `residuals.coxph` defines them.

        Parameters
        ----------
        type : str, default "martingale"
            "martingale" is observed less expected events, and "deviance" a more symmetric form of
            it. "score" is each row's contribution to the score. "dfbeta" is the row's approximate
            effect on each coefficient, and "dfbetas" that in standard errors. "schoenfeld" is an
            event's covariates less their mean in its risk set, and "scaledsch" scales those to
            estimate the coefficients at that time. "partial" is each term's part of the linear
            predictor plus the martingale residual.
        weighted : bool, optional
            Whether to multiply by the case weights. By default only "dfbeta" and "dfbetas" are.

        Returns
        -------
        Series or DataFrame
            A Series for "martingale" and "deviance", and otherwise a column for each coefficient
            (for "partial", each term). The rows are those that the fit kept, or for "schoenfeld"
            and "scaledsch" the events by time.

        References
        ----------
        Therneau and Grambsch (2000). Modeling Survival Data: Extending the Cox Model. Springer.

        Examples
        --------
        >>> import riskset as rs
        >>> fit = rs.coxph("Surv(time, status) ~ age + sex", rs.datasets.load("lung"))
        >>> fit.residuals("schoenfeld").shape
        (165, 2)
        """
        return residuals.table(self._rows("residuals"), self.estimate, type, weighted)

    @public
    def basehaz(self, centered: bool = True) -> pd.DataFrame:
        """The cumulative baseline hazard at every observed time.

        Parameters
        ----------
        centered : bool, default True
            Whether it is for a subject with mean covariates and reference levels, or for one whose
            covariates are all 0.

        Returns
        -------
        DataFrame
            `hazard` and `time`, and `strata` if the fit has any.
        """
        sample, hazards = self._rows("basehaz").sample, self._hazards
        strata, labels = sample.stratum_codes, self.design.strata_labels
        distinct = (np.diff(sample.time, prepend=np.nan) != 0) | (np.diff(strata, prepend=-1) != 0)
        time, strata = sample.time[distinct], strata[distinct]
        # The jumps are found afresh, since a factor that rescaled the stored ones could overflow.
        origin = offset_center(sample) - (0 if centered else self.design.centre @ hazards.coef)
        jumps = replace(hazards, offset_center=float(origin)).likelihood(sample).hazard()
        steps = hazards.baseline.locate(strata, time[:, None])[:, 0]
        hazard = hazards.baseline.accumulate(jumps)[steps]
        table = pd.DataFrame({"hazard": hazard, "time": time})
        if labels:
            table["strata"] = pd.Categorical.from_codes(strata, pd.Index(labels))
        return table

    @public
    def plot_baseline(self, ax: Axes | None = None, *, cumulative: bool = False) -> Axes:
        """Plot the baseline hazard of a subject with mean covariates and reference levels.

        Parameters
        ----------
        {ax}
        {cumulative}

        {axes}
        """
        table = baseline_table(self._hazards.baseline, self.design.strata_labels)
        return curve_plots.baseline(table, cumulative, ax)

    @public
    def zph(self, transform: TimeScale = "km", terms: bool = True) -> ProportionalityTest:
        """Score tests of proportional hazards, for each term and overall, as R's `cox.zph`.

        Parameters
        ----------
        transform : {"km", "rank", "identity", "log"}, default "km"
            The scale of time along which an effect may change: one minus the Kaplan-Meier curve,
            the ranks of the times, the times, or their logarithms.
        terms : bool, default True
            Whether to test each term as a whole, or each coefficient.

        Returns
        -------
        ProportionalityTest
            It prints, holds the tests in `table`, and draws the residuals with `plot()`.

        References
        ----------
        Grambsch and Therneau (1994). Proportional hazards tests and diagnostics based on weighted
        residuals. Biometrika 81, 515-526.

        Examples
        --------
        >>> import riskset as rs
        >>> fit = rs.coxph("Surv(time, status) ~ age + sex", rs.datasets.load("lung"))
        >>> fit.zph().table["p"].round(2).to_dict()
        {'age': 0.65, 'sex': 0.11, 'GLOBAL': 0.25}
        """
        return ProportionalityTest._of(
            self._rows("zph"), self.estimate, transform, terms, self.robust, self.small_sample
        )

    @public
    def anova(self) -> pd.DataFrame:
        """Test each term as it joins those before it: by likelihood ratio, or if robust by Wald.

        Returns
        -------
        DataFrame
            `loglik`, `chisq`, `df` and `p`, for the `NULL` model and then for each term.

        Examples
        --------
        >>> import riskset as rs
        >>> fit = rs.coxph("Surv(time, status) ~ age + sex", rs.datasets.load("lung"))
        >>> fit.anova()["chisq"].round(2).to_dict()
        {'NULL': nan, 'age': 4.24, 'sex': 9.88}
        """
        return nested.by_term(self._candidate)

    @property
    def _candidate(self) -> nested.Candidate:
        return nested.Candidate(self._rows("anova"), self.estimate, self.robust, self.small_sample)

    @property
    def _title(self) -> str:
        return f"Cox proportional hazards model ({self._hazards.ties.title()} ties)"

    @property
    def _hazards(self) -> ProportionalHazards:
        return self.estimate.hazards

    @property
    def _refit_seconds(self) -> float:
        return 1e-3 + self.n * (1 + len(self.design.names)) * 1e-7

    def _refit(self, frame: ModelFrame) -> Self:
        n_strata = len(frame.design.strata_labels)
        estimate = CoxEstimate.of(frame.sample, self._hazards.ties, n_strata)
        return self._of(frame, estimate, self.robust, self.resampling, self.small_sample)

    def _global_tests(self, name: str) -> dict[str, ChiSquare]:
        method, wald = self._method(name), ChiSquare(np.nan, 0)
        if (known := np.isfinite(method.uncorrected.se)).any():
            wald = method.combine(np.eye(len(known))[known])[1]
        sample = self._rows("summary").sample
        return overall_tests(sample, self.estimate, wald, self.robust, self.small_sample)

    def _comment(self, method: Any) -> Commentary:
        notes = [method.note]
        if not len(self.estimate.columns):
            return Commentary([f"Null model, log likelihood = {self.loglik:.3f}"])
        tests = self._global_tests(method.name)
        if self.robust and self.small_sample:
            # The other two assume independent, unweighted rows, so their p-values would be wrong.
            tests = {name: tests[name] for name in (WALD, ROBUST)}
        elif self.robust:
            notes.append(
                "The likelihood ratio and score tests assume independent, unweighted subjects; "
                "the Wald and robust score tests do not."
            )
        agreement = f"Concordance = {self.concordance}"
        below: list[Block] = [[agreement], chi_square_cells(tests)]
        return Commentary([], below, [*chi_square_notes(tests), *notes])


@public
def coxph(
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
    ties: Ties = "efron",
    robust: bool | None = None,
    n_resamples: int = 2000,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> CoxFit:
    """Fit a Cox proportional hazards model.

    The formula may have start-stop times, ``strata()``, ``cluster()`` and ``offset()``.

    Parameters
    ----------
    {formula}
    {rows}
    {ties}
    robust : bool, optional
        Whether the variance is the sandwich, in place of the inverse information. By default it is
        with clusters or sampling weights. True takes weights for sampling weights, and `id` for
        clusters, unless told otherwise.
    {n_resamples}
    {running}

    Returns
    -------
    CoxFit
        With `summary()`, `confint()`, `predict()`, `contrast()`, `zph()` and `residuals()`.

    References
    ----------
    Cox (1972). Regression models and life-tables. Journal of the Royal Statistical Society B 34,
    187-220.

    Lin and Wei (1989). The robust inference for the Cox proportional hazards model. Journal of the
    American Statistical Association 84, 1074-1078.

    Examples
    --------
    >>> import riskset as rs
    >>> fit = rs.coxph("Surv(time, status) ~ age + sex + ph.ecog", rs.datasets.load("lung"))
    >>> fit.coef.round(4).to_dict()
    {'age': 0.0111, 'sex': -0.5526, 'ph.ecog': 0.4637}
    """
    check_choice("ties", ties, Ties)
    check_choice("robust", robust, (None, True, False))
    resampling = Resampling(n_resamples, seed, n_jobs, progress)
    if weight_type is None and robust:
        weight_type = "sampling"
    check_choice("small_sample", small_sample, (True, False))
    options = RowOptions(weights, weight_type, subset, cluster, id, na_action)
    frame = model_frame(formula, data, options, _TAKES)
    sample, names = frame.sample, frame.design.names
    if sample.cluster is not None and robust is False:
        raise RisksetError("cluster() asks for the robust variance; drop it or robust=False.")
    if robust and sample.cluster is None and sample.subject is not None:
        sample = replace(sample, cluster=sample.subject)
        frame = replace(frame, sample=sample)
    estimate = CoxEstimate.of(sample, ties, len(frame.design.strata_labels))
    warn_of_infinite(names, estimate.status)
    if not estimate.converged:
        warn("coxph did not converge. Check for extreme covariate values or too many terms.")
    robust = sample.needs_sandwich if robust is None else robust
    return CoxFit._of(frame, estimate, robust, resampling, small_sample)


@public
def anova(*fits: CoxFit) -> pd.DataFrame:
    """Test each Cox fit against the one before it.

    The test is by likelihood ratio, or by Wald if the larger fit is robust.

    Parameters
    ----------
    *fits : CoxFit
        Nested fits on the same rows. One fit alone is tested term by term.

    Returns
    -------
    DataFrame
        `loglik`, `chisq`, `df` and `p`, with a row for each fit.

    Examples
    --------
    >>> import riskset as rs
    >>> lung = rs.datasets.load("lung")
    >>> small, large = (rs.coxph(f"Surv(time, status) ~ {x}", lung) for x in ("age", "age + sex"))
    >>> rs.anova(small, large)["df"].tolist()
    [nan, 1.0]
    """
    if not fits or not all(isinstance(fit, CoxFit) for fit in fits):
        raise RisksetError("anova takes coxph fits. Compare others with rs.cross_validate.")
    if len(fits) == 1:
        return fits[0].anova()
    return nested.between([fit._candidate for fit in fits])
