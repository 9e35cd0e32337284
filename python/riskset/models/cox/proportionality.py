"""The test of proportional hazards (Grambsch and Therneau 1994), as R's cox.zph computes it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd

from riskset._core import design as kernels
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
from riskset.inference.small_sample.tests import ScoreParts, score_test
from riskset.models.cox.estimate import CoxEstimate
from riskset.models.cox.residuals import model_covariance, schoenfeld_residuals
from riskset.report.chi_square import chi_square_cells, chi_square_notes
from riskset.report.page import Block, Page
from riskset.report.plots import coefficients as plots
from riskset.support.arguments import check_choice
from riskset.support.arrays import Floats, Outcomes, Sample
from riskset.support.public import public
from riskset.support.tolerances import CANCELLATION

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TimeScale = Literal["km", "rank", "identity", "log"]


def _transformed(sample: Sample, transform: str, times: Floats) -> Floats:
    """The event `times` on the chosen scale. Like R's, it pools strata and ignores weights.

    "km" is one minus the Kaplan-Meier curve just before each time.
    """
    if transform == "log" and times.min() <= 0:
        raise RisksetError('transform="log" needs positive event times. Use "km" or "rank".')
    if transform in ("identity", "log"):
        return np.log(times) if transform == "log" else times
    pooled: Outcomes = sample
    if sample.strata is not None:
        pooled = replace(sample.outcomes, strata=None).take(kernels.ascending(sample.time)[0])
    if transform == "rank":
        return (pooled.time.searchsorted(times) + pooled.time.searchsorted(times, "right") + 1) / 2
    sets = risk_sets(pooled)
    surviving = 1 - sets.sum_of_events(None) / sets.weight_at_risk(None)
    before: Floats = 1 - np.concatenate([[1], surviving[:-1].cumprod()])
    return before[pooled.time[sets.event_time_rows].searchsorted(times)]


class _TimeInteractionScores:
    """The score tests for adding the covariates x·g(t) to the model, with g between 0 and 1.

    Let U be their score, I their information, C their cross information with x, and V the
    covariance of the fitted coefficients. Having fitted those leaves U the variance I − C·V·C.
    `projection` is V·C, the regression of the new scores on the old.
    """

    def __init__(self, sample: Sample, estimate: CoxEstimate, g: Floats, robust: bool) -> None:
        self.model, self.g = estimate.working_model(sample), g
        x, weighted = self.model.x, estimate.hazards.likelihood(sample, g)
        self.score, cross = weighted.gradient() @ x, weighted.information(x)
        square = estimate.hazards.likelihood(sample, g * g).information(x)
        self.projection = self.model.covariance @ cross
        self.information = square - cross @ self.projection
        # An effect seen at one event time cannot change, and its information is only rounding.
        self.is_testable = self.information.diagonal() > CANCELLATION * square.diagonal()
        self.units, self.covariance = None, self.information
        if robust:
            plain = self.model.likelihood.score_residuals(x)
            self.units = sample.by_unit(weighted.score_residuals(x) - plain @ self.projection)
            self.covariance = self.units.T @ self.units

    @cached_property
    def _by_event(self) -> Floats:
        """Each event's contribution to the new scores, less its projection on the old ones."""
        sample, scores = self.model.sample, self.model.event_scores(self.model.x)
        g = self.g[risk_sets(sample).last[sample.event] - 1]
        return np.asarray(g[:, None] * scores - scores @ self.projection)

    def test(self, places: list[int], small_sample: bool) -> ChiSquare:
        """The joint test for the coefficients at `places` among the finite ones."""
        chosen = [place for place in places if self.is_testable[place]]
        if not chosen:
            return ChiSquare(np.nan, 0)
        model, score, both = self.model, self.score[chosen], np.ix_(chosen, chosen)
        usual = ChiSquare(quadratic_form(score, self.covariance[both]), len(chosen))
        if not small_sample:
            return usual
        contrasts = np.eye(len(self.score))[chosen]
        parts = ScoreParts(
            lambda v: model.largest_score(
                np.array([v @ contrasts, self.projection[:, chosen] @ v])
            ).sum(),
            lambda v: model.x @ (v @ contrasts)[:, None],
            lambda v: self._by_event @ (v @ contrasts)[:, None],
        )
        sandwich = None if self.units is None else (contrasts, self.units[:, chosen])
        information = self.information[both]
        test = score_test(usual, model, score, information, parts, model.overfitting, sandwich)
        if sandwich is None or model.sample.weight_type == "sampling" or np.isnan(test.chisq):
            return test
        # With clusters but no sampling weights, R's statistic is shown with the robust p-value.
        return ChiSquare(quadratic_form(score, information), test.df, test.p)


@dataclass(frozen=True, eq=False, repr=False)
class ProportionalityTest(Page):
    """The result of `zph`, which prints and exports.

    Attributes
    ----------
    transform : str
        The scale of time along which a change in the effects was looked for.
    """

    transform: str
    _tests: dict[str, ChiSquare]
    _design: Design
    _sample: Sample
    _estimate: CoxEstimate
    _scale: Floats
    """Each distinct event time, on the transformed scale."""

    @classmethod
    def _of(
        cls,
        frame: ModelFrame,
        estimate: CoxEstimate,
        transform: str,
        terms: bool,
        robust: bool,
        small_sample: bool,
    ) -> Self:
        check_choice("transform", transform, TimeScale)
        sample, hazards = frame.sample, estimate.hazards
        columns = np.flatnonzero(estimate.status == Status.ESTIMATED)
        if not len(columns):
            raise RisksetError("The fit has no finite coefficient whose effect could change.")
        scale = _transformed(sample, transform, hazards.baseline.times)
        g = scale - scale.min()
        # Clusters that hold one event at most, such as a subject's episodes, need no sandwich.
        clusters = sample.cluster
        has_related_events = clusters is not None and np.bincount(clusters, sample.event).max() > 1
        is_dependent = has_related_events or sample.weight_type == "sampling"
        robust = robust and small_sample and is_dependent
        scores = _TimeInteractionScores(sample, estimate, g / (g.max() or 1), bool(robust))
        places = {column: place for place, column in enumerate(columns.tolist())}
        spans = frame.design.terms
        if not terms:
            spans = {name: range(j, j + 1) for j, name in enumerate(frame.design.names)}
        tests = {}
        for name, span in [*spans.items(), ("GLOBAL", range(len(estimate.status)))]:
            if own := [places[j] for j in span if j in places]:
                tests[name] = scores.test(own, small_sample)
        return cls(transform, tests, frame.design, sample, estimate, scale)

    @property
    def table(self) -> pd.DataFrame:
        """A DataFrame of `chisq`, `df` and `p`, with a row for each term and one for `GLOBAL`."""
        return chi_square_table(self._tests)

    @public
    def plot(self, name: str | None = None, ax: Axes | None = None) -> Any:
        """Plot the scaled Schoenfeld residuals, whose smooth estimates a coefficient over time.

        Parameters
        ----------
        name : str, optional
            A coefficient or a term. By default every coefficient is drawn, up to 24.
        ax : matplotlib.axes.Axes, optional
            Where to draw the first of those coefficients. By default a new figure holds them all.

        Returns
        -------
        matplotlib.axes.Axes or ndarray
            One Axes, or an array of them for several coefficients.
        """
        sample, estimate = self._sample, self._estimate
        columns = range(len(estimate.status)) if name is None else self._design.columns_of(name)
        shown = [j for j in columns if estimate.status[j] == Status.ESTIMATED]
        shown = shown if ax is None else shown[:1]
        if not 0 < len(shown) <= 24:
            raise RisksetError(
                "Name a term or coefficient that has a finite estimate; at most 24 fit."
            )
        residuals = schoenfeld_residuals(sample, estimate.hazards.likelihood(sample))
        weights = sample.case_weights[sample.event]
        covariance, coef = model_covariance(estimate) * weights.sum(), estimate.hazards.coef
        scaled = residuals @ covariance[:, shown] + coef[shown]
        at = self._scale[risk_sets(sample).last[sample.event] - 1]
        grid, smooth, unit_se = _smooth(at, scaled, weights)
        names, sd = self._design.names, np.sqrt(covariance.diagonal()[shown])
        panels = [
            plots.ResidualPanel(names[j], coef[j], scaled[:, k], smooth[:, k], unit_se * sd[k])
            for k, j in enumerate(shown)
        ]
        return plots.schoenfeld(panels, at, sample.time[sample.event], grid, ax)

    def _blocks(self) -> list[Block]:
        title = f"Test of proportional hazards (time scale: {self.transform})"
        note = "A small p suggests that the effect changes over time."
        return [[title], chi_square_cells(self._tests), [note, *chi_square_notes(self._tests)]]


def _smooth(at: Floats, values: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Regresses `values` on a natural spline in `at` with four degrees of freedom.

    It returns a grid, the fitted values there, and their standard errors if each value has variance
    1.
    """
    ends = [float(at.min()), float(at.max()) + 1e-9 * (1 + abs(at.max()))]
    grid = np.linspace(ends[0], ends[1], 100)
    tertiles = np.unique(np.quantile(at, [1 / 3, 2 / 3]))
    knots = [knot for knot in tertiles if ends[0] < knot < at.max()]
    known, wanted = (np.array(spline_basis(x, knots, ends, 3, True, True)) for x in (at, grid))
    inverse = generalised_inverse((known * weights) @ known.T)
    unit_se = np.sqrt(np.einsum("ig,ij,jg->g", wanted, inverse, wanted))
    return grid, wanted.T @ inverse @ ((known * weights) @ values), unit_se
