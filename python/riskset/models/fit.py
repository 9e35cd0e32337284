"""What every regression fit offers, written on the few things that a model supplies."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self, TypedDict, TypeVar, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskset.arguments import check_choice, check_level, check_result_size, check_times
from riskset.arrays import Covariates, Floats
from riskset.errors import RisksetError
from riskset.formula import Design, ModelFrame, NewRows
from riskset.inference.coefficients import Coefficients, Status
from riskset.inference.curves import Curves
from riskset.inference.resampling import Resampling
from riskset.inference.spread import Spread
from riskset.inference.standardise import standardise
from riskset.inference.tables import (
    CURVE_QUANTITIES,
    CurveQuestion,
    coefficient_table,
    contrast_table,
    fill_rows,
)
from riskset.models.cohorts import cohorts_by_level
from riskset.phrases import counted, listed
from riskset.report.summary import Commentary, Summary
from riskset.storage import Saveable
from riskset.threads import one_blas_thread

_PREDICTIONS = ("survival", "risk", "cumhaz", "hazard", "rmst", "lp", "median")
_LARGEST_COVARIANCE = 5000

_Value = TypeVar("_Value")


class ResamplingOptions(TypedDict, total=False):
    n_resamples: int
    seed: int
    n_jobs: int
    progress: bool | None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Saveable):
    """An immutable fit. `method` names a way to measure uncertainty; None is the fit's default."""

    design: Design
    frame: ModelFrame | None
    """The training rows; None in a fit saved with `data=False`."""
    n: int
    n_events: int
    n_dropped: int
    loglik: float
    converged: bool
    resampling: Resampling
    kept_coefficients: Coefficients | None = None
    """The default table of a fit that no longer has its rows."""
    kept_commentary: Commentary | None = None

    methods: ClassVar[tuple[str, ...]] = ("asymptotic", "bootstrap", "perturbation")

    # What a model supplies. Without `frame`, the default method's curves must still work.

    @property
    def _default_method(self) -> str:
        return self.methods[0]

    @property
    @abstractmethod
    def _title(self) -> str: ...

    @abstractmethod
    def _linear_predictor(self, rows: Covariates) -> Floats:
        """(m,), or (m, 2) for the time and hazard parts."""

    @abstractmethod
    def _curves(self, rows: Covariates, method: str) -> Curves: ...

    @abstractmethod
    def _make_coefficients(self, method: str) -> Coefficients: ...

    @abstractmethod
    def _make_spread(self, method: str) -> Spread: ...

    @abstractmethod
    def _comment(self, method: str) -> Commentary:
        """The model's own part of the summary, which names the method."""

    @abstractmethod
    def _refit(self, frame: ModelFrame) -> Self:
        """The whole procedure again, tuning included, on other rows of the same design."""

    @property
    def _index(self) -> "pd.Index[Any]":
        return pd.Index(list(self.design.names))

    @property
    def _refit_seconds(self) -> float:
        """A rough cost, which sets the size of a batch of refits."""
        return 1.0

    @property
    def _ratio_name(self) -> str:
        return "Hazard ratio"

    @property
    def _ratio_sign(self) -> int:
        """Ratios are e^(sign · coefficient)."""
        return 1

    @property
    def _event_times(self) -> Floats:
        sample = self._rows("Choosing default times").sample
        return np.unique(sample.time[sample.event])

    @property
    def _weights_are_counts(self) -> bool | None:
        """None leaves it to the data: whole numbers without clusters count subjects."""
        return None

    def _with_resampling(self, resampling: Resampling) -> Self:
        return replace(self, resampling=resampling)

    def _without_rows(self) -> Self:
        method = self._default_method
        return replace(
            self,
            frame=None,
            kept_coefficients=self._coefficients(method),
            kept_commentary=self._commentary(method),
        )

    # Shared plumbing.

    @staticmethod
    def _fields_from(frame: ModelFrame) -> dict[str, Any]:
        """The fields that every fit takes from its frame."""
        return {
            "design": frame.design,
            "frame": frame,
            "n": len(frame.sample),
            "n_events": int(np.count_nonzero(frame.sample.event)),
            "n_dropped": frame.n_dropped,
        }

    @cached_property
    def _cache(self) -> dict[Hashable, Any]:
        return {}

    def _cached(self, key: Hashable, make: Callable[[], _Value]) -> _Value:
        """Racing threads may both make the value; it is the same, so no lock is needed."""
        if key not in self._cache:
            with one_blas_thread():
                self._cache.setdefault(key, make())
        return self._cache[key]  # type: ignore[no-any-return]

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _rows(self, purpose: str) -> ModelFrame:
        if self.frame is None:
            raise RisksetError(
                f"{purpose} needs the training rows, and this fit was saved with data=False. "
                "Use a fit saved with its data."
            )
        return self.frame

    def _resolve(self, method: str | None, options: ResamplingOptions) -> tuple[Self, str]:
        method = check_choice("method", method or self._default_method, self.methods)
        resampling = replace(self.resampling, **options) if options else self.resampling
        if resampling == self.resampling:
            return self, method
        self._rows("Changing the resampling")
        return self._cached(resampling, partial(self._with_resampling, resampling)), method

    def _coefficients(self, method: str) -> Coefficients:
        if self.kept_coefficients is not None and method == self._default_method:
            return self.kept_coefficients
        self._rows(f"method={method!r}")
        return self._cached(("coefficients", method), partial(self._make_coefficients, method))

    def _spread(self, method: str) -> Spread:
        self._rows("An interval for a curve")
        return self._cached(("spread", method), partial(self._make_spread, method))

    def _commentary(self, method: str) -> Commentary:
        return self.kept_commentary or self._cached(
            ("commentary", method), partial(self._comment, method)
        )

    def _new_rows(self, newdata: Any) -> NewRows:
        if newdata is not None:
            return self.design.covariates(newdata)
        frame = self._rows("Leaving out newdata")
        sample = frame.sample
        order = sample.in_input_order(np.arange(len(sample)))
        rows = Covariates(x=sample.x, offset=sample.offset, strata=sample.strata).take(order)
        return NewRows(covariates=rows, complete=np.ones(len(rows), bool), index=frame.index)

    def _default_curves(self, rows: Covariates) -> Curves:
        return self._curves(rows, self._default_method)

    def _risk_score(self, rows: Covariates) -> Floats:
        return self._default_curves(rows).risk_score(float(self._event_times[-1]))

    def _heading(self) -> list[str]:
        dropped = f" ({counted(self.n_dropped, 'row')} dropped)" if self.n_dropped else ""
        counts = f"n = {self.n:,}, number of events = {self.n_events:,}{dropped}"
        return [self._title, " ".join(self.design.formula.split()), counts]

    def __repr__(self) -> str:
        return f"<{'; '.join(self._heading())}>"

    # The public members.

    @property
    def coef(self) -> "pd.Series[float]":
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
        return Summary(table, level, coefficients.status, partial(fit._surround, method))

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
        0    0  365.0      0.53  0.05   0.42   0.63
        """
        fit, method = self._resolve(method, resampling)
        if check_choice("what", what, ("coef", *CURVE_QUANTITIES)) == "coef":
            if band or not (newdata is None and times is None and probs is None):
                raise RisksetError('newdata, times, probs and band need confint("survival", ...).')
            table = Fit.summary(fit, method, level).table
            if not exponentiate:
                return table[["estimate", "se", "lower", "upper"]]
            ratio, lower, upper = table["ratio"], table["ratio_lower"], table["ratio_upper"]
            se = ratio * table["se"]
            return pd.DataFrame({"estimate": ratio, "se": se, "lower": lower, "upper": upper})
        if exponentiate:
            raise RisksetError(f"exponentiate=True is for coefficients, not for {what!r}.")
        question = CurveQuestion.of(what, times, probs, level, transform, band)
        spread, new = fit._spread(method), self._new_rows(newdata)
        curves = fit._curves(new.covariates, method)
        return question.table(curves, spread, new.covariates, new.index, new.complete)

    @one_blas_thread()
    def contrast(
        self,
        variable: str,
        what: str = "survival",
        *,
        times: ArrayLike | None = None,
        values: Sequence[Any] | None = None,
        newdata: Any = None,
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
        cohorts = cohorts_by_level(
            self._rows("contrast"), variable, values, newdata, self._weights_are_counts
        )
        check_result_size(len(cohorts.weights), len(cohorts.levels) * len(points))
        curves_of = partial(fit._curves, method=method)
        averages = standardise(curves_of, fit._spread(method), cohorts, what, points, level)
        return contrast_table(cohorts.levels, points, *averages)

    @one_blas_thread()
    def predict(
        self,
        newdata: Any = None,
        type: str = "survival",
        times: ArrayLike | None = None,
        extend: bool = False,
    ) -> Any:
        """A row for each row of `newdata` (default: the training rows).

        "survival", "risk", "cumhaz", "hazard" and "rmst" have a column for each time (default: the
        event times); "lp" and "median" are Series. Past the end of follow-up curves are NaN, unless
        `extend` carries them on at their average hazard.

        >>> import riskset as rs
        >>> fit = rs.coxph("Surv(time, status) ~ sex", rs.datasets.load("lung"))
        >>> fit.predict({"sex": [1, 2]}, "median").tolist()
        [270.0, 426.0]
        """
        check_choice("type", type, _PREDICTIONS)
        new = self._new_rows(newdata)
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
