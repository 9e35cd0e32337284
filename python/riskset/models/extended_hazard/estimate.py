"""The estimate of a linear extended hazard model, and whether the data identify it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from riskset.inference.coefficients import Status, Statuses
from riskset.inference.quadratic import ChiSquare, quadratic_form
from riskset.inference.replicates import Replicates
from riskset.inference.resampling import Multipliers, Resampling
from riskset.models.cox.estimate import CoxEstimate
from riskset.models.extended_hazard import likelihood
from riskset.models.extended_hazard.bandwidth import choose_bandwidth, tie_spacing
from riskset.models.extended_hazard.score import EfficientScore, Equations
from riskset.models.extended_hazard.slope import Slope
from riskset.models.extended_hazard.space import Space
from riskset.support.arrays import Flags, Floats, Sample
from riskset.support.tolerances import CANCELLATION

_LEAST_STRENGTH = 8.0
"""A model is identified only if g, the slope of the log baseline hazard, varies this many times as
much as its sampling error alone would make it. Error in g passes for information.
"""
_WIDEST_ERROR = 0.25
"""Also, the time part's largest standard error must be within this share of the residuals' SD, over
which the score is nearly linear. `python -m tests.studies.extended_hazard coverage` measures the
coverage that these two limits give.
"""
_EXTREME_VALUE_VARIANCE = 1.6
"""About π²/6, the variance of the log of an exponential time."""
_SLOPE_PARAMETERS = 3
"""About how many parameters the spline for g spends."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Solution:
    """An estimate of θ, with what is needed to set up its estimating equations again."""

    theta: Floats
    slope_theta: Floats
    """The θ from whose residuals the slope g was last estimated."""
    bandwidth: float
    """The smoothed likelihood's bandwidth."""
    score_bandwidth: float
    """The narrower one that smooths the risk sets in the estimating equations."""
    identified: bool
    """If False, a ridge on the time part picked one of many estimates that fit about as well."""
    converged: bool

    def equations(self, space: Space, model: str) -> Equations:
        return Equations(
            space=space,
            directions=space.directions(model),
            slope=Slope.of(space, self.slope_theta, self.score_bandwidth),
            bandwidth=self.score_bandwidth,
            ridge=space.ridge(not self.identified),
            weights=space.weights,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Search:
    """Finds the estimate of any of the models. It begins at `cox`, the Cox fit written as a θ."""

    sample: Sample
    space: Space
    cox: Floats
    bandwidth: float | str | None
    estimated: Flags
    """The design's columns that are in the space."""

    @classmethod
    def of(cls, sample: Sample, cox: CoxEstimate, bandwidth: float | str | None) -> Self:
        """Columns that the Cox fit finds aliased stay out, and infinite ones stay as they are."""
        estimated = cox.status == Status.ESTIMATED
        space = Space.of(sample, np.flatnonzero(estimated), sample.times(held_coef(cox)))
        hazard = np.linalg.solve(space.whitening, cox.hazards.coef[estimated])
        theta = np.append(0 * hazard, hazard)
        return cls(sample=sample, space=space, cox=theta, bandwidth=bandwidth, estimated=estimated)

    def on_data_scale(self, theta: Floats) -> Floats:
        """(..., 2p): the coefficients of h1 and of h2 for all the design's columns."""
        parts = theta.reshape(*theta.shape[:-1], 2, self.space.p) @ self.space.whitening.T
        coef = np.zeros((*parts.shape[:-1], len(self.estimated)))
        coef[..., self.estimated] = parts.cumsum(axis=-2)
        return coef.reshape(*theta.shape[:-1], 2 * len(self.estimated))

    def _bandwidth(self, theta: Floats) -> float:
        return choose_bandwidth(self.bandwidth, self.sample, theta[: self.space.p] @ self.space.z)

    def start(self, model: str) -> Floats:
        """The best of the penalized likelihood's local maxima near a few guesses.

        Under a Weibull baseline of shape k, the Cox coefficients β are k times the AFT ones, and
        log time has the variance (π²/6 + |β|²) / k². That gives the guess at the time part.
        """
        space = self.space
        if model == "cox":
            return self.cox
        hazard = self.cox[space.p :]
        log_time_sd = space.robust_sd(space.log_time)
        time = hazard * log_time_sd / np.sqrt(_EXTREME_VALUE_VARIANCE + hazard @ hazard)
        guesses = [np.append(time, 0 * time)]
        if model == "eh":
            guesses.append(self.cox)
        elif model == "ah":
            guesses = [np.append(time, -time) * sign for sign in (-1, 0, 1)]
        bandwidth, ridge = self._bandwidth(guesses[0]), space.ridge(model != "aft")
        found = [likelihood.maximise(space, model, at, bandwidth, ridge, 2e-3) for at in guesses]
        return max(found, key=lambda maximum: maximum.value).theta

    def by_score(self, model: str) -> tuple[Solution, Equations, EfficientScore]:
        return self._solve_from(self.start(model), model)

    def _solve_from(self, start: Floats, model: str) -> tuple[Solution, Equations, EfficientScore]:
        """Solves the score equations, and again with the ridge if the model is not identified.

        Each attempt has two rounds: g is estimated at the start and the equations are solved
        roughly, and then g is estimated there and they are solved closely. The risk sets' bandwidth
        shrinks as events^(−1/3), faster than the likelihood's, to keep the bias of smoothing small.
        """
        space, bandwidth = self.space, self._bandwidth(start)
        residual_sd = space.robust_sd(space.at(start)[0])
        width = max(residual_sd * space.events ** (-1 / 3), tie_spacing(self.sample)) / 2
        for identified in (True, False):
            solution = Solution(
                theta=start,
                slope_theta=start,
                bandwidth=bandwidth,
                score_bandwidth=width,
                identified=identified,
                converged=False,
            )
            for tolerance in (1e-3, 1e-6):
                solution = replace(solution, slope_theta=solution.theta)
                equations = solution.equations(space, model)
                needs_curvature = identified and space.p and model in ("eh", "ah")
                if needs_curvature and equations.slope.strength(model) < _LEAST_STRENGTH:
                    break
                score, converged = equations.solve(solution.theta, tolerance)
                solution = replace(solution, theta=score.theta, converged=converged)
            else:
                limit = _WIDEST_ERROR * residual_sd
                if not identified or (converged and _largest_error(equations, score) < limit):
                    break
        return solution, equations, score

    def by_likelihood(self, model: str) -> Solution:
        """The likelihood's local maximum. The ridge is added if the model is not identified.

        That is so if the score equations say so, or if the search ends on the edge of its box.
        """
        start = self.start(model)
        solution = self._solve_from(start, model)[0]
        for identified in (True, False) if solution.identified else (False,):
            ridge = self.space.ridge(not identified)
            found = likelihood.maximise(self.space, model, start, solution.bandwidth, ridge, 1e-8)
            if found.is_interior:
                break
        return replace(
            solution,
            theta=found.theta,
            slope_theta=found.theta,
            identified=identified,
            converged=found.is_interior,
        )

    def test(self, submodel: str) -> ChiSquare:
        """The score test of the full model's other parameters, at the submodel's own fit."""
        solution, equations, score = self.by_score(submodel)
        p, fitted = self.space.p, equations.directions
        others = self.space.directions("aft" if submodel == "cox" else "cox")
        # The other scores are taken less their regression on those that the submodel has solved.
        slopes = score.derivative @ fitted
        projection = others - fitted @ np.linalg.pinv(slopes.T @ fitted) @ slopes.T @ others
        units = self.space.outcomes.by_unit((projection.T @ score.residuals()).T)
        statistic = quadratic_form(score.value @ projection, units.T @ units)
        return ChiSquare(statistic if solution.converged and p else np.nan, p)


def held_coef(cox: CoxEstimate) -> Floats:
    """The Cox coefficients that ran towards infinity, which are held as an offset; 0 for others."""
    return np.where(cox.status == Status.INFINITE, cox.hazards.coef, 0)


def _largest_error(equations: Equations, score: EfficientScore) -> float:
    """The standard error of the worst-determined whitened combination in the time part."""
    information = equations.restricted(score.information)
    if np.linalg.eigvalsh(information).min(initial=1) <= CANCELLATION:
        return np.inf
    time_part = equations.directions[: equations.space.p]
    covariance = time_part @ np.linalg.inv(information) @ time_part.T
    return float(np.sqrt(np.linalg.eigvalsh(covariance).max(initial=0)))


def influence(equations: Equations, score: EfficientScore, onto: Floats) -> tuple[Floats, Floats]:
    """The influence on θ·onto of each independent unit, and the bias that the ridge may cause.

    The bias is given as independent terms, whose squares add up to its variance if the true time
    part comes from a prior with twice the ridge's standard deviation.
    """
    directions = equations.directions
    slopes = score.information if equations.ridge.any() else score.derivative
    response = onto.T @ directions @ np.linalg.pinv(equations.restricted(slopes)) @ directions.T
    # Residuals understate the errors by the share of the events spent on parameters and on g.
    spent = min((directions.shape[1] + _SLOPE_PARAMETERS) / equations.space.events, 0.5)
    on_units = equations.space.outcomes.by_unit((response @ score.residuals()).T) / (1 - spent)
    return on_units, 2 * (response * equations.ridge**0.5).T


def _refit(
    equations: Equations, solution: Solution, model: str | None, multipliers: Floats
) -> tuple[Floats, Statuses, Flags]:
    """θ for each row of resampling weights: by the likelihood of `model`, or if None by score."""
    theta, succeeded = np.empty((len(multipliers), len(solution.theta))), []
    for number, weights in enumerate(multipliers):
        if not weights @ equations.space.event:
            theta[number], converged = solution.theta, False
        elif model:
            space, ridge = equations.space, equations.ridge
            found = likelihood.maximise(
                space, model, solution.theta, solution.bandwidth, ridge, 1e-4, weights
            )
            theta[number], converged = found.theta, found.is_interior
        else:
            weighted = replace(equations, weights=equations.weights * weights)
            score, converged = weighted.solve(solution.theta, 0.02)
            theta[number] = score.theta
        succeeded.append(converged)
    return theta, np.zeros(theta.shape, np.int8), np.array(succeeded)


def replicates(
    equations: Equations,
    solution: Solution,
    likelihood_of: str | None,
    multipliers: Multipliers,
    resampling: Resampling,
) -> Replicates:
    """θ in each resample. The bandwidths and the slope g stay as they were for the data."""
    seconds = 5e-4 + equations.space.z.size * 2e-7
    refit = partial(_refit, equations, solution, likelihood_of)
    return Replicates.run(refit, multipliers, resampling, seconds)
