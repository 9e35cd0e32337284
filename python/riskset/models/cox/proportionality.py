"""The test of proportional hazards (Grambsch and Therneau 1994), as R's cox.zph computes it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from riskset._core import design as kernels
from riskset.arguments import check_choice
from riskset.arrays import Floats, Sample
from riskset.errors import RisksetError
from riskset.formula import Design, ModelFrame
from riskset.formula.bases import spline_basis
from riskset.inference.baseline import risk_sets
from riskset.inference.coefficients import Status
from riskset.inference.quadratic import (
    ChiSquare,
    chi_square_table,
    generalised_inverse,
    quadratic_form,
)
from riskset.models.cox.estimate import CoxEstimate
from riskset.models.cox.hazards import pick_columns
from riskset.models.cox.residuals import model_covariance, schoenfeld_residuals
from riskset.report.chi_square import chi_square_cells
from riskset.report.page import Block, Page
from riskset.report.plots import coefficients as plots

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _transformed(sample: Sample, transform: str, times: Floats) -> Floats:
    """The event `times` on a scale that pools the strata and ignores the weights."""
    if transform == "log" and times.min() <= 0:
        raise RisksetError('transform="log" needs positive event times. Use "km" or "rank".')
    if transform in ("identity", "log"):
        return np.log(times) if transform == "log" else times
    pooled = sample
    if sample.strata is not None:
        pooled = replace(sample, x=sample.x[:, :0], strata=None).take(
            kernels.ascending(sample.time)[0]
        )
    if transform == "rank":
        return (pooled.time.searchsorted(times) + pooled.time.searchsorted(times, "right") + 1) / 2
    sets = risk_sets(pooled)
    staying = 1 - sets.sum_of_events(None) / sets.weight_at_risk(None)
    before: Floats = 1 - np.concatenate([[1], staying[:-1].cumprod()])
    return before if pooled is sample else before[pooled.time[sets.knot_rows].searchsorted(times)]


def _test(score: Floats, covariance: Floats, chosen: list[int]) -> ChiSquare:
    if len(chosen) == 1:
        return ChiSquare(float(score[chosen[0]] ** 2 / covariance[chosen[0], chosen[0]]), 1)
    if not chosen:
        return ChiSquare(np.nan, 0)
    return ChiSquare(quadratic_form(score[chosen], covariance[np.ix_(chosen, chosen)]), len(chosen))


@dataclass(frozen=True, eq=False, repr=False)
class ProportionalityTest(Page):
    """The result of `zph`."""

    transform: str
    _tests: dict[str, ChiSquare]
    _design: Design
    _sample: Sample
    _estimate: CoxEstimate
    _scale: Floats
    """The transformed time of each knot."""

    @classmethod
    def of(cls, frame: ModelFrame, estimate: CoxEstimate, transform: str, terms: bool) -> Self:
        check_choice("transform", transform, ("km", "rank", "identity", "log"))
        sample, hazards = frame.sample, estimate.hazards
        columns = np.flatnonzero(estimate.status == Status.ESTIMATED)
        if not len(columns):
            raise RisksetError("The fit has no finite coefficient whose effect could change.")
        x, scale = (
            pick_columns(sample.x, columns),
            _transformed(sample, transform, hazards.baseline.times),
        )
        g = scale - scale.min()
        g /= g.max() or 1
        once = hazards.likelihood(sample, g)
        score, cross = once.gradient() @ x, once.information(x)
        square = hazards.likelihood(sample, g * g).information(x)
        inverse = model_covariance(estimate)[np.ix_(columns, columns)]
        covariance = square - cross @ inverse @ cross
        # An effect that is seen at one time only leaves nothing but rounding here.
        is_testable = (covariance.diagonal() > 1e-9 * square.diagonal()).tolist()
        places = {column: place for place, column in enumerate(columns.tolist())}
        spans = frame.design.terms
        if not terms:
            spans = {name: range(j, j + 1) for j, name in enumerate(frame.design.names)}
        tests = {}
        for name, span in [*spans.items(), ("GLOBAL", range(len(estimate.status)))]:
            if own := [places[j] for j in span if j in places]:
                tests[name] = _test(score, covariance, [k for k in own if is_testable[k]])
        return cls(transform, tests, frame.design, sample, estimate, scale)

    @property
    def table(self) -> pd.DataFrame:
        """`chisq`, `df` and `p` by term, and `GLOBAL`."""
        return chi_square_table(self._tests)

    def plot(self, name: str | None = None, ax: Axes | None = None) -> Any:
        """Scaled Schoenfeld residuals, whose smooth estimates a coefficient over time.

        `name` is a coefficient or a term. The result is one Axes, or an array of them for several.
        With `ax` and no name, it draws the first coefficient.
        """
        sample, estimate = self._sample, self._estimate
        columns = range(len(estimate.status)) if name is None else self._design.columns_of(name)
        shown = [j for j in columns if estimate.status[j] == Status.ESTIMATED][
            : None if ax is None else 1
        ]
        if not 0 < len(shown) <= 24:
            raise RisksetError(
                "Name a term or coefficient that has a finite estimate; at most 24 fit."
            )
        residuals = schoenfeld_residuals(sample, estimate.hazards.likelihood(sample))
        weights = sample.case_weights[sample.event]
        covariance, coef = model_covariance(estimate) * weights.sum(), estimate.hazards.coef
        scaled = residuals @ covariance[:, shown] + coef[shown]
        at = self._scale[risk_sets(sample).last[sample.event] - 1]
        grid, smooth, spread = _smooth(at, scaled, weights)
        panels = [
            plots.Drift(
                self._design.names[j],
                coef[j],
                scaled[:, k],
                smooth[:, k],
                spread * covariance[j, j] ** 0.5,
            )
            for k, j in enumerate(shown)
        ]
        return plots.drifts(panels, at, sample.time[sample.event], grid, ax)

    def _blocks(self) -> list[Block]:
        title = f"Test of proportional hazards (time scale: {self.transform})"
        note = "A small p suggests that the effect changes over time."
        return [[title], chi_square_cells(self._tests), [note]]


def _smooth(at: Floats, values: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """A natural spline with four degrees of freedom on a grid, and its error for unit noise."""
    ends = [float(at.min()), float(at.max()) + 1e-9 * (1 + abs(at.max()))]
    grid = np.linspace(ends[0], ends[1], 100)
    knots = [
        knot for knot in np.unique(np.quantile(at, [1 / 3, 2 / 3])) if ends[0] < knot < at.max()
    ]
    known, wanted = (np.array(spline_basis(x, knots, ends, 3, True, True)) for x in (at, grid))
    inverse = generalised_inverse((known * weights) @ known.T)
    spread = np.sqrt(np.einsum("ig,ij,jg->g", wanted, inverse, wanted))
    return grid, wanted.T @ inverse @ ((known * weights) @ values), spread
