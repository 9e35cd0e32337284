"""g, the slope of the residuals' log baseline hazard, which weights the efficient score.

Any fixed g gives equations of mean 0, so g need only be roughly right, and not noisy: noise in g
looks like information that separates time from hazard. It is the slope of a natural spline with
few knots, fitted by Poisson likelihood, and so is flat beyond the bulk of the events.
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
_FEWEST_EVENTS_ALONE, _MOST_GROUPS = 50, 20
# The value of g at which a model's time part has no effect of its own. None: any constant.
_BLIND_SLOPES = {"eh": None, "aft": 0.0, "ah": 1.0, "cox": None}


def _on_nodes(position: Floats, weights: Floats) -> Floats:
    """Weights shared between the two nearest nodes; one more node at each end takes the rest."""
    position = np.clip(position + 1, 0, _NODES + 1)
    node = position.astype(np.intp)
    upper = weights * (position - node)
    totals = np.bincount(node, weights - upper, _NODES + 3)
    return np.asarray(totals + np.bincount(node + 1, upper, _NODES + 3), np.float64)[: _NODES + 2]


@dataclass(frozen=True, eq=False)
class _Spline:
    low: float
    step: float
    slopes: Floats
    errors: Floats
    """(nodes, k): the slopes' loadings on independent unit noises."""
    events: Floats

    @classmethod
    def of(cls, residual: Floats, event_weights: Floats, risk: Floats, least_width: float) -> Self:
        is_event = event_weights > 0
        pieces = int(np.clip(round(0.55 * event_weights.sum() ** 0.25), 2, 6))
        shares = np.linspace(_TAIL, 1 - _TAIL, pieces + 1).tolist()
        cuts = quantiles(residual[is_event], event_weights[is_event], shares)
        margin = max(least_width - (cuts[-1] - cuts[0]), 0) / 2
        low, step = cuts[0] - margin, (cuts[-1] - cuts[0] + 2 * margin) / (_NODES - 1)
        position, nodes = (residual - low) / step, np.arange(_NODES, dtype=np.float64)
        events = _on_nodes(position[is_event], event_weights[is_event])[1:-1]
        leaving = _on_nodes(position, risk)
        exposure = np.cumsum(leaving[::-1])[-2:0:-1] - leaving[1:-1] / 2
        # Partly even knots stay apart when times are heavily tied.
        knots = 0.7 * (cuts - low) / step + 0.3 * np.linspace(0, _NODES - 1, pieces + 1)
        basis = np.array(
            spline_basis(nodes, knots[1:-1].tolist(), [0, _NODES - 1], 3, True, True)
        ).T
        coef, information = _poisson_fit(basis, events, np.maximum(exposure, 1e-200))
        derivative = np.gradient(basis, step, axis=0)
        errors = derivative @ np.linalg.inv(np.linalg.cholesky(information)).T
        return cls(float(low), float(step), derivative @ coef, errors, events)

    def at(self, residual: Floats) -> tuple[Floats, Floats]:
        position = (residual - self.low) / self.step
        inside = np.clip(position, 0, _NODES - 1)
        node = inside.astype(np.intp)
        rise = np.diff(self.slopes, append=self.slopes[-1])[node]
        return self.slopes[node] + rise * (inside - node), rise * (inside == position) / self.step

    def signal_and_noise(self, blind: float | None) -> tuple[float, float]:
        slopes, errors, share = self.slopes, self.errors, self.events / self.events.sum()
        if blind is None:
            blind, errors = share @ slopes, errors - share @ errors
        return self.events @ (slopes - blind) ** 2, self.events @ (errors**2).sum(axis=1)


def _poisson_fit(basis: Floats, events: Floats, exposure: Floats) -> tuple[Floats, Floats]:
    """A twentieth of an event at each node, in all, keeps the fit finite across gaps."""
    events = events + 0.05 * min(events.sum(), 1) / len(events)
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
    """A spline for each large stratum, and one for all the others."""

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
        """The information that g gives the model's time part, over what noise alone would give."""
        parts = [spline.signal_and_noise(_BLIND_SLOPES[model]) for spline in self.splines]
        signal, noise = np.sum(parts, axis=0)
        return float(signal / noise)
