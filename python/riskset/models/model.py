"""The few things that a regression model supplies, and the plumbing that keeps their results."""

from abc import abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskset.errors import RisksetError
from riskset.formula import Design, ModelFrame, NewRows
from riskset.inference.coefficients import Coefficients
from riskset.inference.combinations import combine
from riskset.inference.conditional import given_survival
from riskset.inference.curves import Curves
from riskset.inference.quadratic import ChiSquare
from riskset.inference.resampling import Resampling, ResamplingOptions
from riskset.inference.small_sample.curves import CurveCorrector
from riskset.inference.small_sample.tests import wald_test
from riskset.inference.small_sample.working_model import WorkingModel
from riskset.inference.spread import Spread
from riskset.models.cohorts import starting_at
from riskset.report.summary import Commentary
from riskset.storage import Saveable
from riskset.support.arguments import check_choice
from riskset.support.arrays import Covariates, Floats
from riskset.support.phrases import counted
from riskset.support.threads import one_blas_thread

_Value = TypeVar("_Value")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model(Saveable):
    design: Design
    frame: ModelFrame | None
    """The training rows; None in a fit saved with `data=False`."""
    n: int
    n_events: int
    n_dropped: int
    loglik: float
    converged: bool
    resampling: Resampling
    small_sample: bool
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
    def _make_working_model(self, method: str) -> WorkingModel:
        """The nearest Cox model, from which the small-sample corrections are read."""

    def _is_sandwich(self, method: str) -> bool:
        """Whether the variance is measured from the units' residuals, or by resampling them."""
        return True

    def _model_covariance(self) -> Floats | None:
        """The model-based covariance of coefficients that are not log hazard ratios."""
        return None

    @abstractmethod
    def _comment(self, method: str) -> Commentary:
        """The model's own part of the summary, which names the method."""

    @abstractmethod
    def _refit(self, frame: ModelFrame) -> Self:
        """The whole procedure again, tuning included, on other rows of the same design."""

    @property
    def _index(self) -> "pd.Index[Any]":
        return pd.Index(self.design.names)

    @property
    def _plots_intervals(self) -> bool:
        return True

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
    @abstractmethod
    def _event_times(self) -> Floats: ...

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
        return self._cached(("coefficients", method), partial(self._make_corrected, method))

    def _uncorrected(self, method: str) -> Coefficients:
        self._rows(f"method={method!r}")
        return self._cached(("uncorrected", method), partial(self._make_coefficients, method))

    def _working_model(self, method: str) -> WorkingModel:
        return self._cached(("working model", method), partial(self._make_working_model, method))

    def _make_corrected(self, method: str) -> Coefficients:
        usual = self._uncorrected(method)
        if not self.small_sample or not np.isfinite(usual.se).any():
            return usual
        model, least = self._working_model(method), self._model_covariance()
        columns = np.arange(len(usual.se)) % len(self.design.names)
        places = np.flatnonzero(np.isfinite(usual.se) & np.isin(columns, model.columns))
        contrasts = 1.0 * (columns[places, None] == model.columns)
        variance = None if least is None else least.diagonal()[places]
        return usual.corrected(model, places, contrasts, self._is_sandwich(method), variance)

    def _combine(self, matrix: Floats, method: str) -> tuple[Coefficients, ChiSquare]:
        """The rows of `matrix` as combinations of the coefficients, and their joint Wald test."""
        usual = self._coefficients(method) if self.frame is None else self._uncorrected(method)
        if (usual.is_corrected & matrix.any(axis=0)).any():
            self._rows("A combination of corrected coefficients")
        combined, test = combine(usual, matrix, self._index)
        if not self.small_sample or self.frame is None:
            return combined, test
        model, least = self._working_model(method), self._model_covariance()
        # A model with two parts has two coefficients for each column, which the same rows inform.
        parts = matrix.reshape(len(matrix), -1, len(self.design.names))[..., model.columns]
        contrasts = np.where(parts.sum(axis=1) != 0, parts.sum(axis=1), parts[:, 0])
        least = None if least is None else matrix @ least @ matrix.T
        is_sandwich, places = self._is_sandwich(method), np.arange(len(matrix))
        sandwich = combined.covariance if is_sandwich else None
        test = wald_test(test, model, contrasts, combined.estimate, sandwich, least)
        variance = None if least is None else least.diagonal()
        return combined.corrected(model, places, contrasts, is_sandwich, variance), test

    def _corrector(self, method: str) -> CurveCorrector | None:
        if not self.small_sample:
            return None
        arguments = self._is_sandwich(method), len(self.design.strata_labels) or 1
        model = self._working_model(method)
        return self._cached(("corrector", method), partial(CurveCorrector, model, *arguments))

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
        return NewRows(covariates=rows, complete=np.ones(len(rows), bool), index=frame.index.view())

    def _own_starts(self, newdata: Any) -> Floats | None:
        if newdata is not None:
            return self.design.start_times(newdata)
        sample = self._rows("Leaving out newdata").sample
        return None if sample.start is None else sample.in_input_order(sample.start)

    def _rows_for_curves(self, newdata: Any, start: ArrayLike | None) -> NewRows:
        new = self._new_rows(newdata)
        return starting_at(new, self._own_starts(newdata) if start is None else start)

    def _subject_curves(self, rows: Covariates, method: str) -> Curves:
        return given_survival(self._curves(rows, method), rows)

    def _typical_rows(self) -> NewRows:
        """At the design's centre, in each stratum: mean covariates, and reference levels."""
        labels = self.design.strata_labels
        count = len(labels) or 1
        strata = np.arange(count, dtype=np.int32) if labels else None
        rows = Covariates(x=np.zeros((count, len(self.design.names))), strata=strata)
        return NewRows(rows, np.ones(count, bool), pd.Index(labels or ["Typical subject"]))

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
