"""Networks trained on inner folds, and their curves averaged with a linear model's."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from riskset.inference.baseline import Baseline
from riskset.inference.curves import Curves, ScaledCurves
from riskset.inference.folds import assign_folds
from riskset.inference.mixture import MixedCurves
from riskset.inference.resampling import Resampling
from riskset.metrics.horizon import Horizons
from riskset.metrics.predictions import default_times
from riskset.models.cox.estimate import CoxEstimate
from riskset.models.deep.network import Network, Scaling
from riskset.models.deep.settings import NetworkSettings
from riskset.models.extended_hazard.baseline import scaled_curves, step_baseline
from riskset.models.extended_hazard.estimate import Search
from riskset.models.penalized.path import solutions
from riskset.models.penalized.problem import Problem
from riskset.support.arrays import Covariates, Flags, Floats, Sample
from riskset.support.tolerances import ROUNDING

FOLDS = 5
"""Each network is stopped early on one of this many folds, which it is not trained on."""
SCORED_TIMES = 30
"""The number of times over which a validation Brier score is integrated."""
_MOST_SCORED_ROWS = 20_000
_RIDGE = 5.0
"""The linear model's least ridge: a prior with SD 0.45 on each standardised coefficient."""

History = list[tuple[float, float, float]]
"""The epoch, the training loss and the validation loss, at each check of one network."""


@dataclass(frozen=True, eq=False)
class Member:
    """One network of the ensemble, or its linear model, with its own baseline hazard."""

    network: Network
    centres: tuple[float, float]
    """The events' means of h1 and h2."""
    baseline: Baseline

    @classmethod
    def of(cls, network: Network, sample: Sample, z: NDArray[Any]) -> Self:
        effects = np.array(network(z))
        centres = np.average(effects, axis=1, weights=sample.case_weights * sample.event)
        h1, h2 = effects - centres[:, None]
        return cls(network, tuple(centres.tolist()), step_baseline(sample, h1, h2))

    def effects(self, z: NDArray[Any]) -> Floats:
        """(2, m): the centred h1 and h2 for the scaled inputs `z`."""
        return np.asarray(np.array(self.network(z)) - np.array(self.centres)[:, None])

    def curves(self, z: NDArray[Any]) -> ScaledCurves:
        h1, h2 = self.effects(z)
        curves = scaled_curves(self.baseline, h1, h2)
        return replace(curves, speed=None) if self.network.model == "cox" else curves


def _linear(model: str, sample: Sample, z: NDArray[Any]) -> Network:
    """The linear model with which the networks are mixed, written as a network of one layer.

    It is an AFT model for "aft" with over two events a column, and otherwise a Cox model with a
    light ridge.
    """
    sample = sample.with_covariates(z.astype(np.float64))
    if model == "aft" and 2 * z.shape[1] < sample.event.sum():
        cox = CoxEstimate.of(sample, "efron")
        search = Search.of(sample, cox, None)
        coef = search.on_data_scale(search.start("aft"))[: z.shape[1]]
        return Network("aft", [(coef[:, None], np.zeros(1))], 1e6)
    problem = Problem.of(sample, "efron", np.zeros(0, np.intp))
    ridge = np.array([max(_RIDGE, z.shape[1] / 2) / problem.weights.sum()])
    coef, _ = next(solutions(problem, 0.0, ridge, problem.weights))
    return Network("cox", [(problem.on_data_scale(coef)[:, None], np.zeros(1))], 1.0)


@dataclass(frozen=True, eq=False, kw_only=True)
class Ensemble:
    """Members whose survival curves are averaged."""

    scaling: Scaling
    networks: list[Member]
    linear: Member
    share: float
    """The networks' weight in the mean curve. The linear model has the rest."""

    def _parts(self) -> list[tuple[Member, float]]:
        parts = [(member, self.share / len(self.networks)) for member in self.networks]
        return [part for part in [*parts, (self.linear, 1 - self.share)] if part[1] > 0]

    def curves(self, rows: Covariates) -> Curves:
        z, parts = self.scaling(rows.columns()), self._parts()
        curves = [member.curves(z) for member, _ in parts]
        return curves[0] if len(parts) == 1 else MixedCurves(curves, [share for _, share in parts])

    def effects(self, rows: Covariates) -> Floats:
        """(2, m): the members' mean h1 and h2."""
        z = self.scaling(rows.columns())
        return np.asarray(sum(share * member.effects(z) for member, share in self._parts()))


@dataclass(frozen=True, eq=False, kw_only=True)
class Recipe:
    """The arguments of `deepeh`, checked, from which a refit repeats the whole procedure."""

    model: str
    candidates: list[NetworkSettings]
    shrink: bool
    log_skewed: bool
    device: str


class Validation(NamedTuple):
    """Out-of-fold survival at `times`, for the rows of `sample`."""

    sample: Sample
    times: Floats
    networks: Floats
    linear: Floats

    def mixed(self, share: float) -> Floats:
        return share * self.networks + (1 - share) * self.linear

    def brier(self, share: float) -> float:
        return Horizons(self.sample).integrated_brier(self.times, self.mixed(share)).estimate

    def best_share(self) -> float:
        """The networks' share that minimises the Brier score, which is a parabola in it."""
        linear, half, networks = map(self.brier, (0, 0.5, 1))
        curvature = 2 * (linear + networks - 2 * half)
        if not curvature > ROUNDING:
            return 0.0
        return float(np.clip(0.5 + (linear - networks) / (2 * curvature), 0, 1))


class Trained(NamedTuple):
    ensemble: Ensemble
    settings: NetworkSettings
    validation: Validation
    history: list[History]
    trials: list[float]


def held_out_rows(sample: Sample, number: int, seed: int) -> Flags:
    """The rows that network `number` is not trained on. Every five networks draw new folds."""
    folds = assign_folds(sample.event, sample.units, FOLDS, [seed, number // FOLDS])
    held_out: Flags = folds == number % FOLDS
    return held_out


def scored_rows(sample: Sample, count: int, seed: int) -> list[Flags]:
    """The held-out rows of the first folds, thinned if they are very many."""
    thinned = np.arange(len(sample)) % -(-len(sample) // _MOST_SCORED_ROWS) == 0
    return [held_out_rows(sample, number, seed) & thinned for number in range(min(count, FOLDS))]


def _weighted(sample: Sample, multipliers: Floats | None) -> Sample:
    if multipliers is None:
        return sample
    return replace(sample, weights=sample.case_weights * multipliers)


def _train(
    recipe: Recipe,
    sample: Sample,
    z: NDArray[np.float32],
    multipliers: Floats | None,
    seed: int,
    task: tuple[NetworkSettings, int],
) -> tuple[Network, History]:
    from riskset.models.deep.training import train

    settings, number = task
    held_out = held_out_rows(sample, number, seed)
    return train(
        recipe.model, sample, z, multipliers, held_out, settings, recipe.device, [seed, number]
    )


def train_ensemble(
    recipe: Recipe, sample: Sample, resampling: Resampling, multipliers: Floats | None = None
) -> Trained:
    """Trains networks with each candidate's settings, and keeps the best by out-of-fold score.

    `multipliers` are a resample's weights, all positive. The inner function `out_of_fold` predicts
    each fold from a network and a baseline that were fitted without it.
    """
    x, sample = sample.columns(), sample.with_covariates(None)
    weighted, seed = _weighted(sample, multipliers), resampling.seed
    scaling = Scaling.of(x, weighted.case_weights, recipe.log_skewed)
    z, times = scaling(x).astype(np.float32), default_times(sample.time, SCORED_TIMES)
    scored = scored_rows(sample, min(settings.ensemble for settings in recipe.candidates), seed)
    any_scored = np.any(scored, axis=0)

    def out_of_fold(network_of: Any) -> Floats:
        survival = np.empty((np.count_nonzero(any_scored), len(times)))
        for number, rows in enumerate(scored):
            known = np.flatnonzero(~held_out_rows(sample, number, seed))
            known = known[:: -(-len(known) // (5 * _MOST_SCORED_ROWS))]
            part = weighted.take(known), z[known]
            curves = Member.of(network_of(number, *part), *part).curves(z[rows])
            survival[rows[any_scored]] = curves.survival(times[None], extend=True)
        return survival

    linear = out_of_fold(lambda _, *part: _linear(recipe.model, *part))
    tasks = [(s, number) for s in recipe.candidates for number in range(s.ensemble)]
    work = partial(_train, recipe, sample, z, multipliers, seed)
    results = resampling.map(work, tasks, "networks")
    trials: list[float] = []
    for settings in recipe.candidates:
        own = [next(results) for _ in range(settings.ensemble)]
        networks = out_of_fold(lambda number, *_, own=own: own[number][0])
        validation = Validation(weighted.subset(any_scored), times, networks, linear)
        trials.append(validation.brier(1))
        if trials[-1] <= min(trials):
            best = settings, validation, own
    next(results, None)  # Exhausting the results closes the threads and the progress bar.
    settings, validation, own = best
    ensemble = Ensemble(
        scaling=scaling,
        networks=[Member.of(network, weighted, z) for network, _ in own],
        linear=Member.of(_linear(recipe.model, weighted, z), weighted, z),
        share=validation.best_share() if recipe.shrink else 1.0,
    )
    return Trained(ensemble, settings, validation, [history for _, history in own], trials)
