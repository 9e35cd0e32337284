"""Bandwidths on the scale of log time, which follow the data and not their unit."""

from numbers import Real

import numpy as np

from riskset.errors import RisksetError
from riskset.support.arrays import Floats, Sample
from riskset.support.tolerances import CANCELLATION, ROUNDING

_PAPER_FACTOR = (8 * 2**0.5 / 3) ** 0.2
"""Zhong, Mueller and Wang (2021) take this times n^(−1/5) as the bandwidth."""
_NARROWEST, _WIDEST = 1e-6, 1e3


def subject_weights(sample: Sample) -> Floats:
    """The case weights, on the scale of numbers of subjects.

    Counts are on it already. Others are rescaled to add up to Kish's effective size, (Σw)² / Σw².
    """
    weights = sample.case_weights
    if not sample.needs_sandwich:
        return weights
    weights = weights / weights.max()
    return np.asarray(weights * float(weights.sum() / (weights @ weights)))


def quantiles(values: Floats, weights: Floats, shares: list[float]) -> Floats:
    """Weighted quantiles, in which a whole-number weight acts as that many copies of its value."""
    order = np.argsort(values)
    running = np.cumsum(weights[order])
    places = np.searchsorted(running, np.multiply(shares, running[-1] * (1 - ROUNDING)))
    return np.asarray(values[order[places]])


def robust_sd(values: Floats, weights: Floats) -> float:
    """Silverman's estimate of a standard deviation, min(SD, IQR / 1.349), which outliers spare.

    It is the SD where ties leave no IQR, and 1 where all the values are equal.
    """
    centred = values - weights @ values / weights.sum()
    deviation = float(np.sqrt(weights @ centred**2 / weights.sum()))
    low, high = quantiles(values, weights, [0.25, 0.75])
    return min((s for s in (deviation, float(high - low) / 1.349) if s > CANCELLATION), default=1.0)


def tie_spacing(sample: Sample) -> float:
    """The gap between recorded log times around a typical event; 0 unless most events are tied."""
    times, place = np.unique(sample.time[sample.event], return_inverse=True)
    if len(times) < 2:
        return 0.0
    gaps = np.gradient(np.log(times))
    weights = sample.case_weights[sample.event]
    tied = np.bincount(place, subject_weights(sample)[sample.event]) > 1.5
    return float(quantiles(np.where(tied, gaps, 0)[place], weights, [0.5])[0])


def check_bandwidth(bandwidth: object) -> float | str | None:
    if bandwidth is None or (isinstance(bandwidth, str) and bandwidth == "paper"):
        return bandwidth
    is_number = isinstance(bandwidth, Real) and not isinstance(bandwidth, bool)
    if not (is_number and _NARROWEST <= float(bandwidth) <= _WIDEST):  # type: ignore[arg-type]
        raise RisksetError(
            f'bandwidth must be None, "paper" or a number between {_NARROWEST:g} and {_WIDEST:g} '
            f"on the scale of log time, not {bandwidth!r}."
        )
    return float(bandwidth)  # type: ignore[arg-type]


def choose_bandwidth(choice: float | str | None, sample: Sample, h1: Floats | None = None) -> float:
    """The smoothed likelihood's bandwidth. No event may be at time 0.

    For a `choice` of None, the paper's rule is multiplied by the robust SD of the events' residuals
    log t + h1. It is kept above the spacing of tied times, so that ties do not look like peaks.
    """
    if choice is not None and not isinstance(choice, str):
        return choice
    weights = subject_weights(sample)
    paper = float(_PAPER_FACTOR * weights.sum() ** -0.2)
    if choice == "paper":
        return paper
    residual = np.log(sample.time[sample.event]) + (0 if h1 is None else h1[sample.event])
    return max(paper * robust_sd(residual, weights[sample.event]), tie_spacing(sample))
