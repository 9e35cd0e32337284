"""Sparse Cox models with correlated normal covariates, as in Sinnott and Cai's Web Appendix C."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.polynomial.hermite_e import hermegauss
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import gamma, gammainc

from riskset.support.arguments import check_count, check_numbers, check_real
from riskset.support.arrays import Floats
from riskset.support.public import Documented, lazy, public

_SHAPE = 3  # of the paper's Weibull baseline


@dataclass(frozen=True)
class SelectionDesign(Documented):
    """Cumulative hazard t³·e^(z·coef), with uniform censoring. Get one from `selection_design`.

    Attributes
    ----------
    formula : str
        The formula that has every covariate.
    rho : float
        The correlation between any two covariates.
    censored : float
        The expected share of censored subjects.
    """

    slopes: tuple[float, ...]
    rho: float
    censored: float

    formula = "Surv(time, event) ~ ."

    @property
    def coef(self) -> "pd.Series[float]":
        """The true coefficients."""
        return pd.Series(self.slopes, [f"z{j + 1}" for j in range(len(self.slopes))])

    @property
    def patients(self) -> pd.DataFrame:
        """The paper's W0 = 0, W1 = (0, 0, 2, 2, 2, 0, ...) and W2 = (−0.5, ..., −0.5)."""
        table = pd.DataFrame(0.0, ["W0", "W1", "W2"], self.coef.index)
        table.iloc[1, 2:5], table.iloc[2] = 2.0, -0.5
        return table

    @lazy
    def censor_by(self) -> float:
        """The end of the censoring times' range that censors the wanted share."""
        slopes = np.array(self.slopes)
        deviation = np.sqrt((1 - self.rho) * slopes @ slopes + self.rho * slopes.sum() ** 2)
        nodes, weights = hermegauss(61)
        risk = np.exp(deviation * nodes)

        def excess(end: float) -> float:
            # A subject is censored with probability ∫ S(t) dt / end, over t from 0 to `end`.
            area = gamma(1 + 1 / _SHAPE) * gammainc(1 / _SHAPE, risk * end**_SHAPE)
            return float(
                np.average(area / risk ** (1 / _SHAPE), weights=weights) / end - self.censored
            )

        return float(brentq(excess, 1e-12, 1e12, maxiter=500))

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
        z = np.sqrt(1 - self.rho) * rng.standard_normal((n, len(self.slopes)))
        z += np.sqrt(self.rho) * rng.standard_normal((n, 1))
        failure = (rng.exponential(size=n) * np.exp(-z @ self.slopes)) ** (1 / _SHAPE)
        censoring = rng.uniform(0, self.censor_by, n)
        outcome = {"time": np.minimum(failure, censoring), "event": 1 * (failure <= censoring)}
        return pd.concat([pd.DataFrame(outcome), pd.DataFrame(z, columns=self.coef.index)], axis=1)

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
        points = check_numbers("times", times)
        risk: Floats = np.exp(data[self.coef.index].to_numpy(float) @ self.slopes)
        return pd.DataFrame(np.exp(-np.outer(risk, points**_SHAPE)), data.index, points)


@public
def selection_design(
    p: int = 30,
    rho: float = 0.5,
    *,
    signal: Sequence[float] = (1, 0.8, 0.6, 0.4, 0.2),
    censored: float = 0.5,
) -> SelectionDesign:
    """A simulation design for variable selection: a Cox model in which few covariates matter.

    Parameters
    ----------
    p : int, default 30
        The number of covariates, which are standard normal.
    rho : float, default 0.5
        The correlation between any two of them.
    signal : sequence of float, default (1, 0.8, 0.6, 0.4, 0.2)
        The coefficients of the first covariates. The others have 0.
    censored : float, default 0.5
        The expected share of censored subjects.

    Returns
    -------
    SelectionDesign
        It draws data sets with `sample`, and knows their true `survival`.

    References
    ----------
    Sinnott and Cai (2016). Biostatistics 17, 692-707.

    Examples
    --------
    >>> design = selection_design(p=10, rho=0)
    >>> design.sample(200, seed=1).shape
    (200, 12)
    >>> design.survival(design.patients, 0.7).round(2).iloc[:, 0].tolist()
    [0.71, 0.02, 0.93]
    """
    slopes = check_numbers("signal", signal).tolist()
    slopes += [0.0] * (check_count("p", p, len(slopes), 200_000) - len(slopes))
    rho, censored = check_real("rho", rho, 0, 0.999), check_real("censored", censored, 0.01, 0.99)
    return SelectionDesign(tuple(slopes), rho, censored)
