"""g, the slope of the residuals' log baseline hazard, which weights the efficient score.

Any fixed g gives equations of mean 0, so g need only be roughly right. But it must be stable,
because its sampling error looks like information that separates the time part from the hazard part.
So the log hazard is a natural spline with few knots, fitted by Poisson likelihood to the events and
exposure on a grid of nodes. g is constant beyond the bulk of the events.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from riskset.formula.bases import spline_basis
from riskset.inference.curves import relative_risk
from riskset.models.extended_hazard.bandwidth import quantiles
from riskset.models.extended_hazard.space import Space
from riskset.support.arrays import Floats, Indices

_NODES = 96
_TAIL = 0.01
"""The grid leaves out this share of the events at each end, so that outliers cannot stretch it."""
_FEWEST_EVENTS_ALONE, _MOST_GROUPS = 50, 20
"""A stratum has its own g if it has this many events, and at least a twentieth of them all."""
_PIECES_FACTOR = 0.55
"""The spline has this times events^(1/4) pieces, from 2 to 6. More make g unstable."""
_PRIOR_EVENTS = 0.05
"""This much of an event is shared among the nodes, to keep the log hazard finite across gaps."""
_UNINFORMATIVE_SLOPE = {"eh": None, "ah": 1.0}
"""The g under which a model's time part cannot be estimated. For "eh" it is any constant, which is
a Weibull baseline. For "ah" it is 1, which is a constant hazard.
"""


def _on_nodes(position: Floats, weights: Floats) -> Floats:
    """Totals by node, with each weight shared linearly between its two nearest nodes.

    An extra node at each end takes the weights that lie beyond the grid.
    """
    position = np.clip(position + 1, 0, _NODES + 1)
    node = position.astype(np.intp)
    upper = weights * (position - node)
    totals = np.bincount(node, weights - upper, _NODES + 3)
    return np.asarray(totals + np.bincount(node + 1, upper, _NODES + 3), np.float64)[: _NODES + 2]


@dataclass(frozen=True, eq=False)
class _Spline:
    """g at the nodes low, low + step, ..., for one group of strata."""

    low: float
    step: float
    slopes: Floats
    errors: Floats
    """(nodes, k): a square root of the slopes' covariance, which is errors·errorsᵀ."""
    events: Floats

    @classmethod
    def of(cls, residual: Floats, event_weights: Floats, risk: Floats, least_width: float) -> Self:
        is_event = event_weights > 0
        pieces = int(np.clip(round(_PIECES_FACTOR * event_weights.sum() ** 0.25), 2, 6))
        shares = np.linspace(_TAIL, 1 - _TAIL, pieces + 1).tolist()
        cuts = quantiles(residual[is_event], event_weights[is_event], shares)
        margin = max(least_width - (cuts[-1] - cuts[0]), 0) / 2
        low, step = cuts[0] - margin, (cuts[-1] - cuts[0] + 2 * margin) / (_NODES - 1)
        position, nodes = (residual - low) / step, np.arange(_NODES, dtype=np.float64)
        events = _on_nodes(position[is_event], event_weights[is_event])[1:-1]
        leaving = _on_nodes(position, risk)
        exposure = np.cumsum(leaving[::-1])[-2:0:-1] - leaving[1:-1] / 2
        # Knots at quantiles coincide under heavy ties, so they are moved towards even spacing.
        knots = 0.7 * (cuts - low) / step + 0.3 * np.linspace(0, _NODES - 1, pieces + 1)
        inner, ends = knots[1:-1].tolist(), [0.0, _NODES - 1]
        basis = np.array(spline_basis(nodes, inner, ends, 3, True, True)).T
        coef, information = _poisson_fit(basis, events, np.maximum(exposure, 1e-200))
        derivative = np.gradient(basis, step, axis=0)
        errors = derivative @ np.linalg.inv(np.linalg.cholesky(information)).T
        return cls(float(low), float(step), derivative @ coef, errors, events)

    def at(self, residual: Floats) -> tuple[Floats, Floats]:
        """g and its derivative at each residual, by linear interpolation between the nodes."""
        position = (residual - self.low) / self.step
        inside = np.clip(position, 0, _NODES - 1)
        node = inside.astype(np.intp)
        rise = np.diff(self.slopes, append=self.slopes[-1])[node]
        return self.slopes[node] + rise * (inside - node), rise * (inside == position) / self.step

    def squares(self, uninformative: float | None) -> tuple[float, float]:
        """Σ (g − uninformative)² over the events, and what sampling error alone would make it.

        None stands for the events' mean of g.
        """
        slopes, errors, share = self.slopes, self.errors, self.events / self.events.sum()
        if uninformative is None:
            uninformative, errors = share @ slopes, errors - share @ errors
        return self.events @ (slopes - uninformative) ** 2, self.events @ (errors**2).sum(axis=1)


def _poisson_fit(basis: Floats, events: Floats, exposure: Floats) -> tuple[Floats, Floats]:
    """The coefficients and information of a log hazard, by Poisson regression on `basis`.

    Newton's method starts from a moving average of the rates, and no step changes a log rate by
    more than 2.
    """
    events = events + _PRIOR_EVENTS * min(events.sum(), 1) / len(events)
    rough = np.convolve(events, np.ones(9), "same") / np.convolve(exposure, np.ones(9), "same")
    root = np.sqrt(events)
    coef = np.linalg.lstsq(basis * root[:, None], np.log(rough) * root)[0].astype(np.float64)
    for _ in range(100):
        expected = np.minimum(exposure * relative_risk(basis @ coef), 1e6 * events.sum())
        information = (basis.T * (expected + 1e-9)) @ basis
        step = np.linalg.solve(information, basis.T @ (events - expected))
        size = np.abs(basis @ step).max()
        coef += step / max(size / 2, 1)
        if size < 1e-7:
            break
    return coef, information


@dataclass(frozen=True, eq=False)
class Slope:
    """g for every row: a spline for each large stratum, and one for all the others together."""

    groups: list[Indices | slice]
    splines: list[_Spline]

    @classmethod
    def of(cls, space: Space, theta: Floats, bandwidth: float) -> Self:
        residual, log_risk = space.at(theta)
        events = space.weights * space.event
        risk = space.weights * relative_risk(log_risk - log_risk[space.event].max())
        groups: list[Indices | slice] = [slice(None)]
        if space.strata is not None:
            counts = np.bincount(space.strata, events)
            large = np.flatnonzero(counts >= max(_FEWEST_EVENTS_ALONE, counts.sum() / _MOST_GROUPS))
            if counts.sum() - counts[large].sum() < _FEWEST_EVENTS_ALONE and len(large):
                large = np.delete(large, counts[large].argmin())
            groups = [np.flatnonzero(space.strata == stratum) for stratum in large]
            groups.append(np.flatnonzero(~np.isin(space.strata, large)))
        splines = [_Spline.of(residual[r], events[r], risk[r], 4 * bandwidth) for r in groups]
        return cls(groups, splines)

    def at(self, residual: Floats) -> tuple[Floats, Floats]:
        """g and its own slope at every row's residual."""
        values, slopes = np.empty((2, len(residual)))
        for rows, spline in zip(self.groups, self.splines, strict=True):
            values[rows], slopes[rows] = spline.at(residual[rows])
        return values, slopes

    def strength(self, model: str) -> float:
        """The information that g gives the time part, over what its sampling error would give."""
        parts = [spline.squares(_UNINFORMATIVE_SLOPE[model]) for spline in self.splines]
        observed, by_chance = np.sum(parts, axis=0)
        return float(observed / by_chance)
