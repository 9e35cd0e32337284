"""Polynomial and spline bases with R's columns. What they learn from the data is passed in."""

import numpy as np

from riskset.support.arrays import Floats


def polynomial_recurrence(x: Floats, degree: int) -> tuple[list[float], list[float]]:
    """The centres and norms in the three-term recurrence of polynomials orthogonal on `x`."""
    centres, norms = [], [float(np.sqrt(len(x)))]
    previous, current = np.zeros_like(x), np.full_like(x, 1 / norms[0])
    for _ in range(degree):
        centres.append(float(current**2 @ x))
        previous, current = current, (x - centres[-1]) * current - norms[-1] * previous
        norms.append(float(np.linalg.norm(current)))
        current /= norms[-1]
    return centres, norms


def orthogonal_polynomials(x: Floats, centres: list[float], norms: list[float]) -> list[Floats]:
    columns = [np.zeros_like(x), np.full_like(x, 1 / norms[0])]
    for k, centre in enumerate(centres):
        columns.append(((x - centre) * columns[-1] - norms[k] * columns[-2]) / norms[k + 1])
    return columns[2:]


def quantile_knots(x: Floats, count: int, low: float, high: float) -> Floats:
    """A knot that falls on a boundary moves in by an eighth of the gap to the next, as in R."""
    knots = np.quantile(x[(x >= low) & (x <= high)], np.linspace(0, 1, count + 2)[1:-1])
    if (knots > low).any():
        knots[knots == low] += (knots[knots > low].min() - low) / 8
    if (knots < high).any():
        knots[knots == high] -= (high - knots[knots < high].max()) / 8
    return knots


def spline_basis(
    x: Floats, knots: list[float], ends: list[float], degree: int, intercept: bool, natural: bool
) -> list[Floats]:
    """B-splines, whose end pieces carry on outside; or natural splines, which turn linear."""
    from scipy.interpolate import BSpline

    sequence = np.concatenate(
        [np.repeat(ends[0], degree + 1), knots, np.repeat(ends[1], degree + 1)]
    )
    mixture = np.eye(len(knots) + degree + 1)[:, 0 if intercept else 1 :]
    if natural:
        curvature = BSpline(sequence, mixture, degree)(ends, nu=2)
        mixture = mixture @ np.linalg.qr(curvature.T, mode="complete")[0][:, 2:]
    spline = BSpline(sequence, mixture, degree)
    inside = np.clip(x, ends[0], ends[1]) if natural else x
    values = spline(inside)
    outside = np.flatnonzero(np.abs(x - inside) > 0)
    values[outside] += (x - inside)[outside, None] * spline(inside[outside], nu=1)
    return list(values.T)
