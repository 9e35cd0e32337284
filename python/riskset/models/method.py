"""One method of inference for one fit: its coefficients' covariance and its curves' variance."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

import numpy as np
import pandas as pd

from riskset.errors import NotOfferedError
from riskset.inference.coefficients import Coefficients
from riskset.inference.combinations import combine
from riskset.inference.curves import Curves
from riskset.inference.quadratic import ChiSquare
from riskset.inference.quantities import CurveEstimate
from riskset.inference.resampling import Multipliers, Resampling
from riskset.inference.small_sample.curves import CurveCorrector
from riskset.inference.small_sample.tests import wald_test
from riskset.inference.small_sample.working_model import WorkingModel
from riskset.inference.tables import ByCause
from riskset.inference.variance import CurveVariance
from riskset.support.arrays import Covariates, Floats, Indices, Sample
from riskset.support.public import lazy

if TYPE_CHECKING:
    from riskset.models.fit import Fit

MethodName = Literal["asymptotic", "bootstrap", "perturbation", "voting", "debiased"]

_Fit = TypeVar("_Fit", bound="Fit")


class Method(Generic[_Fit]):
    """A model subclasses this for each of its methods, and overrides the first group of members."""

    def __init__(self, fit: _Fit, name: str, resampling: Resampling) -> None:
        # The fit keeps its methods. A strong reference back would keep its rows in memory for long.
        self.fit: _Fit = weakref.proxy(fit)
        self.name, self.resampling = name, resampling

    @lazy
    def uncorrected(self) -> Coefficients:
        """The coefficients with their large-sample covariance, if the model has any."""
        raise NotOfferedError(self.fit._not_offered["coef"])

    @lazy
    def variance(self) -> CurveVariance:
        """That of the curves, if the model has intervals."""
        raise NotOfferedError(self.fit._not_offered["confint"])

    @property
    def detail(self) -> str:
        """A few words for the summary."""
        return "sandwich" if self.is_sandwich else "model-based"

    @property
    def is_sandwich(self) -> bool:
        """Whether the variance is measured from the units' residuals, or by resampling them."""
        return True

    def curves(self, rows: Covariates) -> Curves:
        """The fit's own, unless the method has an estimate of its own."""
        return self.fit._curves(rows)

    def by_cause(self, what: str) -> ByCause:
        """The curves from which the quantity `what` is read. A model of several causes has more."""
        self.fit._rows("An interval for a curve")
        return {None: CurveEstimate(self.curves, self.variance, self.corrector)}

    @lazy
    def working_model(self) -> WorkingModel:
        """The nearest Cox model, from which the small-sample corrections are read."""
        return WorkingModel.fitted(self.sample)

    @property
    def model_covariance(self) -> Floats | None:
        """The model-based covariance of coefficients that are not log hazard ratios."""
        return None

    # What every method gets from those.

    @property
    def sample(self) -> Sample:
        return self.fit._rows(f"method={self.name!r}").sample

    def multipliers(self, scheme: str | None = None) -> Multipliers:
        return Multipliers.of(self.sample, scheme or self.name, self.resampling.seed)

    def other(self, name: str) -> Any:
        """Another method of the same fit, with the same resampling."""
        return self.fit._method(name, vars(self.resampling))

    @property
    def note(self) -> str:
        return f"Standard errors and intervals: {self.name} ({self.detail})."

    @lazy
    def corrector(self) -> CurveCorrector | None:
        if not self.fit.small_sample:
            return None
        n_strata = len(self.fit.design.strata_labels) or 1
        return CurveCorrector(self.working_model, self.is_sandwich, n_strata)

    def _design_columns(self) -> Indices:
        """The column of the design that each coefficient multiplies, or −1 if there is none."""
        return pd.Index(self.fit.design.names).get_indexer(self.fit._index.get_level_values(-1))

    @lazy
    def coefficients(self) -> Coefficients:
        """With the corrections for few events and units."""
        if self.fit.kept_coefficients is not None and self.name == self.fit._default_method:
            return self.fit.kept_coefficients
        self.fit._rows(f"method={self.name!r}")
        usual = self.uncorrected
        if not self.fit.small_sample or not np.isfinite(usual.se).any():
            return usual
        model, columns, least = self.working_model, self._design_columns(), self.model_covariance
        places = np.flatnonzero(np.isfinite(usual.se) & np.isin(columns, model.columns))
        contrasts = 1.0 * (columns[places, None] == model.columns)
        variance = None if least is None else least.diagonal()[places]
        return usual.corrected(model, places, contrasts, self.is_sandwich, variance)

    def combine(self, matrix: Floats) -> tuple[Coefficients, ChiSquare]:
        """The rows of `matrix` as combinations of the coefficients, and their joint Wald test."""
        has_rows = self.fit.frame is not None
        usual = self.uncorrected if has_rows else self.coefficients
        if (usual.is_corrected & matrix.any(axis=0)).any():
            self.fit._rows("A combination of corrected coefficients")
        combined, test = combine(usual, matrix, self.fit._index)
        if not (self.fit.small_sample and has_rows):
            return combined, test
        model, least = self.working_model, self.model_covariance
        onto = self._design_columns()[:, None] == model.columns
        contrasts = matrix @ onto
        # Two coefficients of one column may cancel here, although the same rows inform both.
        contrasts = np.where(contrasts != 0, contrasts, np.maximum(matrix, 0) @ onto)
        least = None if least is None else matrix @ least @ matrix.T
        sandwich = combined.covariance if self.is_sandwich else None
        test = wald_test(test, model, contrasts, combined.estimate, sandwich, least)
        variance, places = None if least is None else least.diagonal(), np.arange(len(matrix))
        return combined.corrected(model, places, contrasts, self.is_sandwich, variance), test
