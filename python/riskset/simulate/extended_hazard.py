"""Designs with a known extended hazard, λ(t|x) = λ0(t·e^h1(x))·e^h2(x)."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, ndtri_exp

from riskset.errors import RisksetError
from riskset.support.arguments import check_choice
from riskset.support.arrays import Floats
from riskset.support.public import Documented, public

Curve = Callable[[Floats], Floats]
Law = Callable[[np.random.Generator, int], Floats]


@dataclass(frozen=True)
class Linear:
    """An effect h(x) = intercept + x·slopes."""

    slopes: tuple[float, ...]
    intercept: float = 0.0

    def __call__(self, x: Floats) -> Floats:
        return np.asarray(self.intercept + x @ np.array(self.slopes))


@dataclass(frozen=True)
class HazardDesign(Documented):
    """A law for censored data, with its true curves. Get one from `hazard_design`.

    Attributes
    ----------
    h1 : callable
        Takes an (n, p) array of covariates, and gives their effects on the time scale.
    h2 : callable
        The same for their effects on the hazard.
    cumhaz : callable
        Takes times, and gives the baseline cumulative hazard.
    censor_by : float
        Censoring times are uniform between 0 and this.

    Examples
    --------
    >>> design = hazard_design("ll")
    >>> design.formula
    'Surv(time, event) ~ x1 + x2'
    >>> float(design.survival(pd.DataFrame({"x1": [0], "x2": [0]}), [1.0]).iloc[0, 0])
    0.5
    """

    n_covariates: int
    covariates: Law = field(repr=False)
    h1: Curve
    h2: Curve
    cumhaz: Curve = field(repr=False)
    inverse_cumhaz: Curve = field(repr=False)
    censor_by: float

    @property
    def names(self) -> list[str]:
        """The names of the covariates: x1, x2, ..."""
        return [f"x{k + 1}" for k in range(self.n_covariates)]

    @property
    def formula(self) -> str:
        """The formula that has every covariate."""
        return "Surv(time, event) ~ " + " + ".join(self.names)

    @property
    def coef(self) -> "pd.Series[float]":
        """The true coefficients, indexed like those of `ehreg`."""
        if not (isinstance(self.h1, Linear) and isinstance(self.h2, Linear)):
            raise RisksetError(
                "This design is not linear. Compare curves, by `survival` or `rise`."
            )
        index = pd.MultiIndex.from_product([["time", "hazard"], self.names], names=["part", "name"])
        return pd.Series(self.h1.slopes + self.h2.slopes, index=index)

    @public
    def sample(self, n: int, seed: int | np.random.Generator = 0) -> pd.DataFrame:
        """Draw a data set.

        Parameters
        ----------
        n : int
            The number of subjects.
        seed : int or numpy.random.Generator, default 0
            The source of the random draws.

        Returns
        -------
        DataFrame
            With columns `time`, `event` and the covariates.
        """
        rng = np.random.default_rng(seed)
        x = self.covariates(rng, n)
        h1, h2 = self.h1(x), self.h2(x)
        with np.errstate(over="ignore"):
            failure = self.inverse_cumhaz(rng.exponential(size=n) * np.exp(h1 - h2)) * np.exp(-h1)
        censoring = rng.uniform(0, self.censor_by, n)
        outcome = {"time": np.minimum(failure, censoring), "event": 1 * (failure <= censoring)}
        return pd.DataFrame(outcome | dict(zip(self.names, x.T, strict=True)))

    @public
    def survival(self, data: pd.DataFrame, times: ArrayLike) -> pd.DataFrame:
        """The true survival curves.

        Parameters
        ----------
        data : DataFrame
            The subjects, with the covariates' columns.
        times : float or array-like
            When to read the curves.

        Returns
        -------
        DataFrame
            A row for each row of `data`, and a column for each time.
        """
        x, times = data[self.names].to_numpy(float), np.atleast_1d(np.asarray(times, float))
        h1, h2 = self.h1(x)[:, None], self.h2(x)[:, None]
        with np.errstate(divide="ignore", over="ignore"):
            curves = np.exp(-self.cumhaz(times * np.exp(h1)) * np.exp(h2 - h1))
        return pd.DataFrame(curves, index=data.index, columns=times)

    @public
    def rise(self, predicted: pd.DataFrame, data: pd.DataFrame) -> float:
        """The relative integrated squared error of Zhong, Mueller and Wang (2021).

        It is the mean over the rows of `data` of ‖Ŝ − S‖ / ‖S‖, in the L² norm over the times that
        label the columns of `predicted`. Theirs run from 0 to the last time in the test data.

        Parameters
        ----------
        predicted : DataFrame
            Predicted survival: a row for each row of `data`, and a column for each time.
        data : DataFrame
            The subjects, with the covariates' columns.

        Returns
        -------
        float
            0 for the true curves.
        """
        times = predicted.columns.to_numpy(float)
        truth = self.survival(data, times).to_numpy()
        error = np.trapezoid((predicted.to_numpy() - truth) ** 2, times)
        return float(np.mean(np.sqrt(error / np.trapezoid(truth**2, times))))


def _paper_covariates(rng: np.random.Generator, n: int) -> Floats:
    return np.column_stack([rng.random((n, 5)), rng.random(n) < 0.5])


def _normal_and_binary(rng: np.random.Generator, n: int) -> Floats:
    return np.column_stack([rng.standard_normal(n), rng.random(n) < 0.5])


def _case_2_time(x: Floats) -> Floats:
    return np.asarray((x ** [2, 2, 2, 2, 2, 1] @ [1, -1, 1, -1, 1, 1] - 5) / 5)


def _case_2_hazard(x: Floats) -> Floats:
    return np.asarray(((x ** [2, 2, 3, 4, 5, 1]).sum(axis=1) - 8) / 5)


# Hazard 1.2, 0.15 and 0.8, changing at times 0.25 and 2.
_BREAKS, _CUMHAZ_AT_BREAKS = [0, 0.25, 2, 1e6 + 2], [0, 0.3, 0.5625, 8e5 + 0.5625]

_CASE_1 = HazardDesign(
    n_covariates=6,
    covariates=_paper_covariates,
    h1=Linear((0.2, -0.2, 0.2, -0.2, 0.2, 0.2), -1.0),
    h2=Linear((0.2,) * 6, -1.6),
    cumhaz=lambda t: 0.05 * np.expm1(t),
    inverse_cumhaz=lambda cumhaz: np.log1p(cumhaz / 0.05),
    censor_by=15.6,
)
_LL = HazardDesign(
    n_covariates=2,
    covariates=_normal_and_binary,
    h1=Linear((0.5, -0.5)),
    h2=Linear((-0.3, 0.5)),
    cumhaz=lambda t: np.log1p(t**2),
    inverse_cumhaz=lambda cumhaz: np.sqrt(np.expm1(cumhaz)),
    censor_by=8.0,
)
_DESIGNS = {
    "case1": _CASE_1,
    "case2": replace(_CASE_1, h1=_case_2_time, h2=_case_2_hazard, censor_by=15.0),
    "ll": _LL,
    "weibull": replace(_LL, cumhaz=lambda t: t**1.5, inverse_cumhaz=lambda h: h ** (1 / 1.5)),
    "lognormal": replace(
        _LL,
        cumhaz=lambda t: -log_ndtr(-np.log(t)),
        inverse_cumhaz=lambda cumhaz: np.exp(-ndtri_exp(-cumhaz)),
    ),
    "bathtub": replace(
        _LL,
        cumhaz=lambda t: np.interp(t, _BREAKS, _CUMHAZ_AT_BREAKS),
        inverse_cumhaz=lambda cumhaz: np.interp(cumhaz, _CUMHAZ_AT_BREAKS, _BREAKS),
    ),
}


@public
def hazard_design(
    name: Literal["case1", "case2", "ll", "weibull", "lognormal", "bathtub"],
    *,
    model: Literal["eh", "cox", "aft", "ah"] = "eh",
    censor_by: float | None = None,
) -> HazardDesign:
    """A simulation design for the extended hazard family.

    Parameters
    ----------
    name : {"case1", "case2", "ll", "weibull", "lognormal", "bathtub"}
        "case1" (linear) and "case2" (not linear) are those of the reference. "ll" has a
        log-logistic baseline, one normal and one binary covariate; the others change its baseline.
    model : {"eh", "cox", "aft", "ah"}, default "eh"
        A special case: "cox" sets h1 = 0, "aft" sets h2 = h1, and "ah" sets h2 = 0.
    censor_by : float, optional
        Censoring is uniform up to this time, so less censors more. By default it is the design's.

    Returns
    -------
    HazardDesign
        It draws data sets with `sample`, and knows their true `survival`.

    References
    ----------
    Zhong, Mueller and Wang (2021). Deep extended hazard models for survival analysis. NeurIPS 34.

    Examples
    --------
    >>> hazard_design("case1").sample(1000, seed=1).shape
    (1000, 8)
    >>> hazard_design("ll", model="aft").coef["hazard"].tolist()
    [0.5, -0.5]
    """
    design = _DESIGNS[check_choice("name", name, _DESIGNS)]
    h1, h2, nothing = design.h1, design.h2, Linear((0.0,) * design.n_covariates)
    effects: dict[str, tuple[Curve, Curve]] = {
        "eh": (h1, h2),
        "cox": (nothing, h2),
        "aft": (h1, h1),
        "ah": (h1, nothing),
    }
    if censor_by is not None and not 0 < censor_by < np.inf:
        raise RisksetError(f"`censor_by` must be a positive number, not {censor_by!r}.")
    h1, h2 = effects[check_choice("model", model, effects)]
    return replace(design, h1=h1, h2=h2, censor_by=censor_by or design.censor_by)
