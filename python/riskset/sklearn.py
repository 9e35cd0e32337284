"""Any fitter as a scikit-learn estimator, for `Pipeline` and `GridSearchCV`."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd

from riskset.arrays import Floats
from riskset.assessment.evaluation import evaluate
from riskset.errors import RisksetError, require
from riskset.formula import as_frame
from riskset.inference.tables import fill_rows
from riskset.models.cox import coxph

require("sklearn", "riskset.sklearn", "sklearn")

from sklearn.base import BaseEstimator  # noqa: E402
from sklearn.utils.validation import check_is_fitted  # noqa: E402

__all__ = ["SurvivalEstimator"]


def _outcome_columns(y: Any) -> pd.DataFrame:
    """With columns time and event, wherever their names or types say which is which."""
    is_plain = isinstance(y, np.ndarray | list) and not getattr(np.asarray(y).dtype, "names", None)
    table = pd.DataFrame(y) if is_plain else as_frame(y)
    if table.shape[1] != 2:
        raise RisksetError("y must have two columns: the time and the event.")
    first_is_event = table.dtypes.iloc[0] == np.bool_ or table.columns[1] == "time"
    return table.set_axis(["event", "time"] if first_is_event else ["time", "event"], axis=1)


class SurvivalEstimator(BaseEstimator):  # type: ignore[misc]
    """`fitter(formula, data, **options)` as an estimator; each option is a parameter to search.

    `y` holds the time and the event: a table or array of two columns, or scikit-survival's
    structured array. In the formula they are `time` and `event`, and an array's columns are x0,
    x1, ... Without `y`, the formula finds its outcomes in `X`. The fit is `fit_`.

    >>> import riskset as rs
    >>> lung = rs.datasets.load("lung")
    >>> X, y = lung[["age", "sex"]], lung[["time", "status"]]
    >>> round(SurvivalEstimator(rs.coxph, ties="efron").fit(X, y).score(X, y), 3)
    0.603
    """

    def __init__(
        self,
        fitter: Callable[..., Any] = coxph,
        formula: str = "Surv(time, event) ~ .",
        **options: Any,
    ) -> None:
        self.fitter, self.formula, self._options = fitter, formula, options

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"fitter": self.fitter, "formula": self.formula, **self._options}

    def set_params(self, **params: Any) -> Self:
        self.fitter = params.pop("fitter", self.fitter)
        self.formula = params.pop("formula", self.formula)
        self._options = self._options | params
        return self

    def _table(self, X: Any, y: Any = None) -> pd.DataFrame:
        X = X.toarray() if hasattr(X, "toarray") else X
        table = pd.DataFrame(X).add_prefix("x") if isinstance(X, np.ndarray) else as_frame(X)
        if y is None:
            return table
        outcomes = _outcome_columns(y)
        if len(outcomes) != len(table):
            raise RisksetError(f"X has {len(table):,} rows and y has {len(outcomes):,}.")
        return table.assign(**{str(name): column.array for name, column in outcomes.items()})

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        weights = {} if sample_weight is None else {"weights": sample_weight}
        self.fit_ = self.fitter(self.formula, self._table(X, y), **self._options, **weights)
        return self

    def predict(self, X: Any) -> Floats:
        """A risk score: higher for those expected to fail sooner."""
        check_is_fitted(self, "fit_")
        new = self.fit_.design.covariates(self._table(X))
        return fill_rows(self.fit_._risk_score(new.covariates), new.complete)

    def predict_survival(self, X: Any, times: Any) -> pd.DataFrame:
        """A row for each row of `X`, and a column for each time."""
        check_is_fitted(self, "fit_")
        return self.fit_.predict(self._table(X), times=times, extend=True)  # type: ignore[no-any-return]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Harrell's concordance."""
        check_is_fitted(self, "fit_")
        return (
            evaluate(self.fit_, self._table(X, y), weights=sample_weight).score("harrell").estimate
        )
