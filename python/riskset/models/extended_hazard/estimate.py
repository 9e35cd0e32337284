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

# A model is identified if g's signal is this many times its noise, and the time part's worst
# standard error is within this share of the residuals' spread, over which U is nearly linear.
_LEAST_STRENGTH = 8.0
_WIDEST_ERROR = 0.25


@dataclass(frozen=True, eq=False, kw_only=True)
class Solution:
    theta: Floats
    slope_theta: Floats
    """Where g was last fitted."""
    bandwidth: float
    score_bandwidth: float
    identified: bool
    """If not, a ridge on the time part picks one of the estimates that fit about equally well."""
    converged: bool

    def equations(self, space: Space, model: str) -> Equations:
        return Equations(
            space=space,
            directions=space.directions(model),
            slope=Slope.of(space, self.slope_theta, self.score_bandwidth),
            bandwidth=self.score_bandwidth,
            ridge=space.ridge(0 if self.identified else 1),
            weights=space.weights,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Search:
    """Finds each model's estimate, beginning from the Cox fit `cox`, which is a θ."""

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
        """The best of the likelihood's maxima near a few guesses, held back by the ridge."""
        space = self.space
        if model == "cox":
            return self.cox
        # Under a Weibull baseline the Cox coefficients are the AFT ones times its shape.
        hazard = self.cox[space.p :]
        time = hazard * space.spread(space.log_time) / np.sqrt(1.6 + hazard @ hazard)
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
        space, bandwidth = self.space, self._bandwidth(start)
        spread = space.spread(space.at(start)[0])
        width = max(spread * space.events ** (-1 / 3), tie_spacing(self.sample)) / 2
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
                is_blind = (
                    model in ("eh", "ah") and equations.slope.strength(model) < _LEAST_STRENGTH
                )
                if identified and is_blind and space.p:
                    break
                score, converged = equations.solve(solution.theta, tolerance)
                solution = replace(solution, theta=score.theta, converged=converged)
            else:
                if not identified or (
                    converged and _largest_error(equations, score) < _WIDEST_ERROR * spread
                ):
                    break
        return solution, equations, score

    def by_likelihood(self, model: str) -> Solution:
        start = self.start(model)
        solution = self._solve_from(start, model)[0]
        for identified in (True, False)[not solution.identified :]:
            ridge = self.space.ridge(0 if identified else 1)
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
        # What fitting the submodel takes out of the other scores.
        slopes = score.derivative @ fitted
        projection = others - fitted @ np.linalg.pinv(slopes.T @ fitted) @ slopes.T @ others
        units = self.space.by_unit(projection.T @ score.residuals())
        statistic = quadratic_form(score.value @ projection, units.T @ units)
        return ChiSquare(statistic if solution.converged and p else np.nan, p)


def held_coef(cox: CoxEstimate) -> Floats:
    return np.where(cox.status == Status.INFINITE, cox.hazards.coef, 0)


def _largest_error(equations: Equations, score: EfficientScore) -> float:
    """The standard error of the worst-determined whitened combination in the time part."""
    information = equations.restricted(score.information)
    if np.linalg.eigvalsh(information).min(initial=1) <= 1e-9:
        return np.inf
    time_part = equations.directions[: equations.space.p]
    covariance = time_part @ np.linalg.inv(information) @ time_part.T
    return float(np.sqrt(np.linalg.eigvalsh(covariance).max(initial=0)))


def influence(equations: Equations, score: EfficientScore, onto: Floats) -> tuple[Floats, Floats]:
    """Loadings on θ·onto: of each independent unit, and of a prior twice the ridge's width."""
    directions = equations.directions
    slopes = score.information if equations.ridge.any() else score.derivative
    response = onto.T @ directions @ np.linalg.pinv(equations.restricted(slopes)) @ directions.T
    # Residuals understate the errors by the share of the events spent on parameters and on g.
    spent = min((directions.shape[1] + 3) / equations.space.events, 0.5)
    on_units = equations.space.by_unit(response @ score.residuals()) / (1 - spent)
    return on_units, 2 * (response * equations.ridge**0.5).T


def _refit(
    equations: Equations, solution: Solution, model: str | None, multipliers: Floats
) -> tuple[Floats, Statuses, Flags]:
    """With a `model`, by its likelihood; else by the equations."""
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
    """Of θ. The bandwidths and g stay as they are."""
    seconds = 5e-4 + equations.space.z.size * 2e-7
    refit = partial(_refit, equations, solution, likelihood_of)
    return Replicates.run(refit, multipliers, resampling, seconds)
