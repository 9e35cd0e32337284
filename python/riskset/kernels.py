"""The likelihoods and their gradients on plain arrays, for models of your own."""

from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from riskset._core import cox, design, smoothing
from riskset.errors import RisksetError
from riskset.support.arrays import Flags, Floats
from riskset.support.public import public

__all__ = ["cox_loglik", "eh_loglik"]


@public
def eh_loglik(
    time: ArrayLike,
    event: ArrayLike,
    h1: ArrayLike,
    h2: ArrayLike,
    bandwidth: float,
    exact: bool = False,
    *,
    weights: ArrayLike | None = None,
) -> tuple[float, Floats, Floats]:
    """The smoothed log likelihood per row of the hazard λ0(t·e^h1)·e^h2, with d/dh1 and d/dh2.

    Parameters
    ----------
    time : array-like of shape (n,)
        Each row's time of event or censoring, in any order.
    event : array-like of shape (n,)
        1 for an event and 0 for censoring.
    h1, h2 : array-like of shape (n,)
        Each row's effects on the time scale and on the hazard.
    bandwidth : float
        The width of the smoothing kernel, on the scale of log time.
    exact : bool, default False
        Whether to do the sums directly, in O(n²). Otherwise they take linear time and are good
        to 1e-9.
    weights : array-like of shape (n,), optional
        Case weights. By default each row has 1.

    Returns
    -------
    value : float
        The log likelihood, as a mean over the rows.
    by_h1, by_h2 : ndarray of shape (n,)
        Its gradients in `h1` and in `h2`.

    References
    ----------
    Zhong, Mueller and Wang (2021). Deep extended hazard models for survival analysis. NeurIPS 34.

    Examples
    --------
    >>> value, by_h1, by_h2 = eh_loglik([1, 2, 4], [1, 1, 0], [0, 0, 0], [0, 0, 0], 0.5)
    >>> round(value, 4), by_h2.round(4)
    (-0.5946, array([ 0.2459,  0.0956, -0.3415]))
    """
    time, event = _outcomes(time, event)
    h1, h2 = _finite("h1", h1, len(time)), _finite("h2", h2, len(time))
    if not (isinstance(bandwidth, Real) and 0 < float(bandwidth) < np.inf):
        raise RisksetError(f"`bandwidth` must be a positive number, not {bandwidth!r}.")
    if time.min() == 0:
        message = "a log-time model has no events at time 0; record when they happened"
        _refuse("time", time, event & (time == 0), message)
    with np.errstate(divide="ignore"):
        log_time = np.log(time)
    try:
        return smoothing.loglik(
            log_time, event, h1, h2, bandwidth, bool(exact), _weights(weights, len(time))
        )
    except OverflowError:
        raise RisksetError(
            "`h1` divided by `bandwidth` overflows. Rescale `h1` or widen the bandwidth."
        ) from None


@public
def cox_loglik(
    time: ArrayLike,
    event: ArrayLike,
    eta: ArrayLike,
    ties: Literal["efron", "breslow"] = "efron",
    *,
    weights: ArrayLike | None = None,
) -> tuple[float, Floats]:
    """The Cox log partial likelihood, not divided by n, and its gradient in `eta`.

    Parameters
    ----------
    time : array-like of shape (n,)
        Each row's time of event or censoring, in any order.
    event : array-like of shape (n,)
        1 for an event and 0 for censoring.
    eta : array-like of shape (n,)
        Each row's log relative hazard.
    {ties}
    weights : array-like of shape (n,), optional
        Case weights. By default each row has 1.

    Returns
    -------
    value : float
        The log partial likelihood, as a sum over the events.
    gradient : ndarray of shape (n,)
        Its gradient in `eta`, which is the rows' weighted martingale residuals.

    Examples
    --------
    >>> value, gradient = cox_loglik([2, 1], [1, 1], [0, 0])
    >>> round(value, 4), gradient
    (-0.6931, array([-0.5,  0.5]))
    """
    time, event = _outcomes(time, event)
    eta, weights = _finite("eta", eta, len(time)), _weights(weights, len(time))
    if ties not in ("efron", "breslow"):
        raise RisksetError(f'`ties` must be "efron" or "breslow", not {ties!r}.')
    order, time = design.ascending(time)
    likelihood = cox.Likelihood(
        cox.RiskSets(time, event.take(order)),
        cox.Ties.__members__[ties],
        eta.take(order),
        None if weights is None else weights[order],
    )
    gradient = np.empty_like(eta)
    gradient[order] = likelihood.gradient()
    return likelihood.value, gradient


def _vector(name: str, values: ArrayLike, size: int | None) -> NDArray[Any]:
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise RisksetError(f"`{name}` must be a vector of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise RisksetError(
            f"`{name}` has dtype {array.dtype}. Pass real numbers, with no missing values."
        )
    if np.ma.is_masked(values):
        raise RisksetError(f"`{name}` has masked values. Leave those rows out of every argument.")
    if array.ndim != 1 or not array.size or size not in (None, array.size):
        wanted = "at least one value" if size is None else f"the length of `time`, {size}"
        raise RisksetError(f"`{name}` has shape {array.shape}. Pass a vector with {wanted}.")
    return array


def _refuse(name: str, values: NDArray[Any], wrong: Flags, remedy: str) -> None:
    if wrong.any():
        first = int(wrong.argmax())
        raise RisksetError(
            f"`{name}[{first}]` is {values[first]} ({wrong.sum()} such in all): {remedy}."
        )


def _finite(name: str, values: ArrayLike, size: int | None) -> Floats:
    array = np.ascontiguousarray(_vector(name, values, size), dtype=np.float64)
    _refuse(name, array, ~np.isfinite(array), "pass finite numbers")
    return array


def _weights(weights: ArrayLike | None, size: int) -> Floats | None:
    if weights is None:
        return None
    array = _finite("weights", weights, size)
    _refuse("weights", array, array < 0, "weights cannot be negative")
    return array


def _outcomes(time: ArrayLike, event: ArrayLike) -> tuple[Floats, Flags]:
    time = _finite("time", time, None)
    _refuse("time", time, time < 0, "times cannot be negative")
    codes = _vector("event", event, len(time))
    flags = codes != 0
    if codes.dtype != bool:
        _refuse("event", codes, flags & (codes != 1), "code events as 1 and censoring as 0")
    return time, flags
