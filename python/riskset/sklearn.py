"""Any fitter as a scikit-learn estimator, for `Pipeline` and `GridSearchCV`."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from inspect import signature
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from riskset.assessment.evaluation import evaluate
from riskset.errors import RisksetError, require
from riskset.formula import as_frame
from riskset.inference.tables import fill_rows
from riskset.models.cox import coxph
from riskset.support.arrays import Floats
from riskset.support.public import public

require("sklearn", "riskset.sklearn", "sklearn")

from sklearn.base import BaseEstimator  # noqa: E402
from sklearn.utils.validation import check_array, check_is_fitted, validate_data  # noqa: E402

__all__ = ["SurvivalEstimator"]


def _has_names(data: Any) -> bool:
    """Whether it is a table, as opposed to a plain array or a list of rows."""
    first = data[0] if isinstance(data, list) and data else data
    fields = getattr(getattr(data, "dtype", None), "names", None)
    return not issparse(data) and bool(
        fields or isinstance(first, Mapping) or hasattr(data, "columns")
    )


def _features(X: Any) -> Any:
    """A DataFrame, or a dense matrix."""
    if _has_names(X):
        return as_frame(X)
    X = check_array(X, accept_sparse=True, dtype=None, ensure_all_finite=False)
    return X.toarray() if hasattr(X, "toarray") else X


def _outcome_columns(y: Any, n_rows: int) -> pd.DataFrame:
    """With columns time and event, wherever their names or types say which is which."""
    table = as_frame(y) if _has_names(y) else pd.DataFrame(y)
    if table.shape[1] != 2:
        raise RisksetError("y must have two columns: the time and the event.")
    if len(table) != n_rows:
        raise RisksetError(f"X has {n_rows:,} rows and y has {len(table):,}.")
    first, second = table.columns
    first_is_event = table.dtypes.iloc[0] == np.bool_ or second == "time" or first == "event"
    return table.set_axis(["event", "time"] if first_is_event else ["time", "event"], axis=1)


def _outcome_name(name: str, outcome: "pd.Series[Any]", features: pd.DataFrame) -> str:
    """`name`, lengthened until it hides no feature. A copy of the outcome is no feature."""
    while name in features and not np.array_equal(features[name], outcome):
        name += "_"
    return name


def _weights(sample_weight: Any) -> Floats:
    weights: Floats = check_array(sample_weight, ensure_2d=False, dtype=np.float64)
    if not weights.max() > 0:
        raise RisksetError("No sample weight is above zero. Give some rows a positive one.")
    return weights


@dataclass(frozen=True, eq=False)
class StepFunction:
    """A survival curve that is called with times, as in scikit-survival.

    Attributes
    ----------
    x : ndarray
        The ascending times at which it steps.
    y : ndarray
        Its value from each of those times on.
    """

    x: Floats
    y: Floats

    def __call__(self, times: ArrayLike) -> Any:
        if not np.all(np.asarray(times) <= self.x[-1]):
            raise RisksetError(
                f"The curve ends with follow-up, at {self.x[-1]:g}. Ask for earlier times, or use "
                "predict_survival, which extends it."
            )
        return np.append(1.0, self.y)[self.x.searchsorted(np.asarray(times), "right")]


class SurvivalEstimator(BaseEstimator):  # type: ignore[misc]
    """`fitter(formula, data, **options)` as an estimator; each option is a parameter to search.

    Parameters
    ----------
    fitter : callable, default `riskset.coxph`
        Any of riskset's regression fitters.
    formula : str, default "Surv(time, event) ~ ."
        On its left, `time` and `event` are the columns of `y`. On its right are the columns of `X`,
        which in an array are x0, x1, ... Without `y`, the outcomes are found in `X`.
    n_jobs : int, default None
        The number of cores. None follows `joblib.parallel_config`; without one it is all cores, or
        one within a parallel search.
    **options
        Further arguments for `fitter`. Each becomes an attribute, and may be set as one.

    Attributes
    ----------
    fit_ : Fit
        What `fitter` returned, with its summary, intervals and plots.
    coef_ : ndarray
        The coefficients, in the order of `fit_.coef`. A network has none.
    unique_times_ : ndarray
        The distinct times of the training rows.
    n_features_in_ : int
        The number of columns of `X`.
    feature_names_in_ : ndarray of str
        Their names, if `X` had names.

    Examples
    --------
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
        *,
        n_jobs: int | None = None,
        **options: Any,
    ) -> None:
        self.fitter, self.formula, self.n_jobs = fitter, formula, n_jobs
        self.__dict__.update(options)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name: every attribute that is neither private nor fitted.

        Parameters
        ----------
        deep : bool, default True
            Ignored, as no parameter is an estimator.

        Returns
        -------
        dict
            The value of each parameter.
        """
        return {name: value for name, value in vars(self).items() if name == name.strip("_")}

    def set_params(self, **params: Any) -> Self:
        """Set parameters, which may include any argument of the fitter.

        Parameters
        ----------
        **params
            The new values, by name.

        Returns
        -------
        SurvivalEstimator
            This estimator.
        """
        fitter = params.get("fitter", self.fitter)
        if added := params.keys() - self.get_params().keys():
            try:
                signature(fitter).bind_partial(**dict.fromkeys(added))
            except TypeError as error:
                raise RisksetError(f"Invalid parameter for {self!r}: the fitter {error}.") from None
        self.__dict__.update(params)
        return self

    def _table(self, X: Any, y: Any = None) -> pd.DataFrame:
        """`X` under the names it had in training, with `y` beside it."""
        X = _features(X)
        # A table that held the outcomes in training is read by name, and may now lack them.
        if self._outcome_names or not isinstance(X, pd.DataFrame):
            validate_data(self, X, reset=False, skip_check_array=True)
            X = pd.DataFrame(X).set_axis(self._columns, axis=1)
        table: pd.DataFrame = X
        if y is None:
            return table
        outcomes = _outcome_columns(y, len(table)).rename(columns=self._outcome_names)
        return table.assign(**{str(name): column.array for name, column in outcomes.items()})

    @public
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : table, array or sparse matrix of shape (n, p)
            The features.
        y : table or array of shape (n, 2), default None
            The time and the event, or scikit-survival's structured array. None finds them in `X`.
        sample_weight : array of shape (n,), default None
            Whole numbers count subjects and others are sampling weights, unless the option
            `weight_type` says. As in R, Efron's ties treat a row as one event whatever its weight;
            with `ties="breslow"`, counts give exactly the fit of repeated rows.

        Returns
        -------
        SurvivalEstimator
            This estimator.
        """
        X = _features(X)
        validate_data(self, X, skip_check_array=True)
        if len(X) < 2:
            raise RisksetError(f"X has n_samples = {len(X)}. A fit needs more rows.")
        features = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x")
        outcomes = {} if y is None else dict(_outcome_columns(y, len(features)))
        self._columns = features.columns
        self._outcome_names = {
            name: _outcome_name(name, column, features) for name, column in outcomes.items()
        }
        options = self.get_params()
        fitter, (left, tilde, right) = options.pop("fitter"), options.pop("formula").partition("~")
        for name, column in self._outcome_names.items():
            # In Surv(time = time), the first word names an argument and stays.
            left = re.sub(rf"(?<![\w.]){name}(?![\w.]|\s*=[^=])", column, left)
        if self.n_jobs is None:
            del options["n_jobs"]
        if sample_weight is not None:
            weights = _weights(sample_weight)
            weight_type = options.get("weight_type") or (
                "sampling" if (weights % 1).any() else "counts"
            )
            options |= {"weights": weights, "weight_type": weight_type}
        self.fit_ = fitter(left + tilde + right, self._table(X, y), **options)
        self.unique_times_ = np.unique(self.fit_._rows("SurvivalEstimator").sample.time)
        return self

    @property
    def coef_(self) -> Floats:
        """The coefficients, in the order of `fit_.coef`."""
        check_is_fitted(self, "fit_")
        try:
            return np.array(self.fit_.coef)
        except RisksetError as error:  # scikit-learn asks with hasattr
            raise AttributeError(str(error)) from None

    @public
    def predict(self, X: Any) -> Floats:
        """A risk score for each row of `X`: higher for those expected to fail sooner.

        Parameters
        ----------
        X : table, array or sparse matrix of shape (n, p)
            The features.

        Returns
        -------
        ndarray of shape (n,)
            NaN where a feature is missing.
        """
        check_is_fitted(self, "fit_")
        new = self.fit_.design.covariates(self._table(X))
        return fill_rows(self.fit_._risk_score(new.covariates), new.complete)

    @public
    def predict_survival(self, X: Any, times: Any) -> pd.DataFrame:
        """Survival probabilities. Past the end of follow-up, a curve keeps its average hazard.

        Parameters
        ----------
        X : table, array or sparse matrix of shape (n, p)
            The features.
        times : float or array-like
            When to read the curves.

        Returns
        -------
        DataFrame
            A row for each row of `X`, and a column for each time.
        """
        check_is_fitted(self, "fit_")
        return self.fit_.predict(self._table(X), times=times, extend=True)  # type: ignore[no-any-return]

    @public
    def predict_survival_function(self, X: Any, return_array: bool = False) -> Any:
        """Survival curves at `unique_times_`, in scikit-survival's form.

        Parameters
        ----------
        X : table, array or sparse matrix of shape (n, p)
            The features.
        return_array : bool, default False
            Whether to return the probabilities alone.

        Returns
        -------
        ndarray
            Of n functions of time, each with its times in `x` and its values in `y`; or with
            `return_array`, of shape (n, len(unique_times_)).
        """
        check_is_fitted(self, "fit_")
        curves = self.predict_survival(X, self.unique_times_).to_numpy(copy=True)
        if return_array:
            return curves
        return np.array([StepFunction(self.unique_times_, curve) for curve in curves])

    @public
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Harrell's concordance of the predictions with the outcomes.

        Parameters
        ----------
        X : table, array or sparse matrix of shape (n, p)
            The features.
        y : table or array of shape (n, 2), default None
            The outcomes, as for `fit`.
        sample_weight : array of shape (n,), default None
            Case weights. None gives each row 1.

        Returns
        -------
        float
            0.5 for predictions no better than chance, and 1 for a perfect order.
        """
        check_is_fitted(self, "fit_")
        weights = None
        if sample_weight is not None:
            # The index ignores the weights' scale, and on this one they cannot be taken for counts.
            weights = _weights(sample_weight)
            weights = weights / weights.max()
        return evaluate(self.fit_, self._table(X, y), weights=weights).score("harrell").estimate
