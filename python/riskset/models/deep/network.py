"""Trained networks as plain arrays, so that predicting and loading need no PyTorch."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from riskset.support.arrays import Floats, blocks

Layers = list[tuple[NDArray[Any], NDArray[Any]]]

_SKEWED = 1.0
"""An input whose skewness exceeds this goes on a log-like scale, lest its tail swamp the rest."""
_MOST_ROWS = 100_000
"""The scaling is estimated from at most this many evenly spaced rows."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Scaling:
    """Turns covariates into inputs of mean 0 and variance 1: (x − mean)·factor.

    The `skewed` columns first become asinh((x − anchor) / unit). That is like the log of the
    distance from `anchor`, the short end of the column's range, but is defined for any new value.
    """

    skewed: NDArray[np.intp]
    anchor: Floats
    unit: Floats
    mean: Floats
    factor: Floats

    @classmethod
    def of(cls, x: Floats, weights: Floats, log_skewed: bool) -> Self:
        """The scaling for the columns of `x`, under which a constant column becomes 0."""
        thinning = -(-len(x) // _MOST_ROWS)
        varies = x.min(axis=0) < x.max(axis=0)
        x, share = x[::thinning], weights[::thinning] / weights[::thinning].sum()
        mean, low, high = share @ x, x.min(axis=0), x.max(axis=0)
        deviation = np.sqrt(share @ (x - mean) ** 2)
        skewness = share @ ((x - mean) / np.where(low < high, deviation, np.inf)) ** 3
        is_binary = ((x == low) | (x == high)).all(axis=0)
        skewed = np.flatnonzero((np.abs(skewness) > _SKEWED) & ~is_binary & log_skewed)
        anchor = np.where(skewness > 0, low, high)[skewed]
        median_distance = np.abs(np.median(x[:, skewed], axis=0) - anchor)
        unit = np.maximum(median_distance, deviation[skewed] / 10) / 2
        logged = np.copy(x)
        logged[:, skewed] = np.arcsinh((x[:, skewed] - anchor) / unit)
        mean = share @ logged
        deviation = np.sqrt(share @ (logged - mean) ** 2)
        factor = np.divide(1, deviation, out=np.zeros_like(mean), where=varies & (low < high))
        return cls(skewed=skewed, anchor=anchor, unit=unit, mean=mean, factor=factor)

    def __call__(self, x: Floats) -> Floats:
        z = x - self.mean
        logged = np.arcsinh((x[:, self.skewed] - self.anchor) / self.unit)
        z[:, self.skewed] = logged - self.mean[self.skewed]
        z *= self.factor
        return z


def effects_of(model: str, outputs: Any, bound: float, tanh: Any) -> tuple[Any, Any]:
    """h1 and h2 from the last layer's outputs, which are arrays or tensors.

    h1 is held within ±`bound`. Otherwise training could reach the likelihood's degenerate maximum,
    where the residuals are so far apart that each subject's kernel covers only that subject.
    """
    if model == "cox":
        return 0 * outputs[:, 0], outputs[:, 0]
    h1 = bound * tanh(outputs[:, 0] / bound)
    return h1, h1 if model == "aft" else outputs[:, 1]


@dataclass(frozen=True, eq=False)
class Network:
    """A ReLU perceptron. With one layer it is a linear model."""

    model: str
    layers: Layers
    bound: float

    def __call__(self, z: NDArray[Any]) -> tuple[Floats, Floats]:
        outputs = np.empty((len(z), len(self.layers[-1][1])))
        for rows in blocks(len(z), 16 * max(len(bias) for _, bias in self.layers)):
            values = z[rows]
            for number, (weight, bias) in enumerate(self.layers):
                values = (np.maximum(values, 0, out=values) if number else values) @ weight
                values += bias
            outputs[rows] = values
        return effects_of(self.model, outputs, self.bound, np.tanh)
