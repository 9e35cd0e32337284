"""`deepeh` and its fit."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskset.errors import RisksetError, require
from riskset.formula import ModelFrame, NaAction, RowOptions, Takes, model_frame
from riskset.inference.curves import Curves
from riskset.inference.replicates import ResampledVariance, require_few_failures
from riskset.inference.resampling import Multipliers, Resampling
from riskset.inference.small_sample.working_model import WorkingModel
from riskset.inference.variance import CurveVariance
from riskset.models.capabilities import WithIntervals
from riskset.models.deep import explain
from riskset.models.deep.ensemble import FOLDS, Ensemble, Recipe, train_ensemble
from riskset.models.deep.settings import NetworkSettings, candidates
from riskset.models.extended_hazard.baseline import require_log_times
from riskset.models.method import Method
from riskset.report.numbers import decimal_cells
from riskset.report.page import Table, TablePage
from riskset.report.plots import scores as plots
from riskset.support.arguments import check_choice, check_times
from riskset.support.arrays import Covariates, Floats, Sample, WeightType
from riskset.support.phrases import counted
from riskset.support.public import lazy, public

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TITLES = {
    "eh": "Deep extended hazard model (DeepEH)",
    "aft": "Deep accelerated failure time model (DeepAFT)",
    "cox": "Deep proportional hazards model (DeepSurv)",
}


def _can_train(sample: Sample) -> bool:
    """Whether enough independent units have an event to put one in every fold."""
    events = sample.event if sample.units is None else np.bincount(sample.units, sample.event)
    return bool(np.count_nonzero(events) >= FOLDS)


def _retrain(
    recipe: Recipe, sample: Sample, multipliers: Multipliers, number: int
) -> Ensemble | None:
    """The ensemble trained on resample `number`, or None if that has too few events."""
    weights = multipliers.draw(range(number, number + 1))[0]
    resample, seed = sample.subset(weights > 0), (multipliers.seed + number + 1) % 2**63
    if not _can_train(resample):
        return None
    resampling = Resampling(seed=seed, n_jobs=1, progress=False)
    return train_ensemble(recipe, resample, resampling, weights[weights > 0]).ensemble


_TAKES = Takes("deepeh", {"cluster"}, copies=2)


class _Retraining(Method["NetworkFit"]):
    """The whole ensemble is trained again on each resample, with the settings that were chosen."""

    @lazy
    def variance(self) -> CurveVariance:
        require("torch", "Retraining", "deep")
        recipe = replace(self.fit.recipe, candidates=[self.fit.chosen])
        work = partial(_retrain, recipe, self.sample, self.multipliers())
        results = list(self.resampling.map(work, range(self.resampling.n_resamples), self.name))
        ensembles = [ensemble for ensemble in results if ensemble is not None]
        require_few_failures(len(results) - len(ensembles), len(results), self.name)

        def refitted(rows: Covariates, times: Floats) -> Iterator[Floats]:
            return (ensemble.curves(rows).held_cumhaz(times)[None] for ensemble in ensembles)

        return ResampledVariance(refitted, self.fit.ensemble.curves)

    @lazy
    def working_model(self) -> WorkingModel:
        return WorkingModel.without_covariates(self.sample)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NetworkFit(WithIntervals):
    """The result of `deepeh`."""

    recipe: Recipe
    chosen: NetworkSettings
    ensemble: Ensemble
    validation_scores: Floats
    trial_scores: list[float]
    checks: Floats
    """A row for each check during training, with the columns of `history`."""
    event_times: Floats

    _methods: ClassVar = {"bootstrap": _Retraining, "perturbation": _Retraining}
    _not_offered: ClassVar = dict.fromkeys(
        ("coef", "lincom", "plot_coef", "vcov"),
        "A network has no coefficients. See importance(), plot_effect(variable) and "
        'confint("survival", ...), or fit ehreg for a table.',
    )
    _plots_intervals = False

    @property
    def settings(self) -> dict[str, Any]:
        """A dict of the settings that the networks were trained with, after any search."""
        return {"model": self.recipe.model, **asdict(self.chosen)}

    @property
    def search(self) -> pd.DataFrame:
        """A DataFrame of each candidate's settings and its out-of-fold `integrated_brier` score."""
        table = pd.DataFrame([asdict(settings) for settings in self.recipe.candidates])
        return table.assign(integrated_brier=self.trial_scores)

    @property
    def history(self) -> pd.DataFrame:
        """A DataFrame of each `network`'s `training` and `validation` loss per row, by `epoch`."""
        table = pd.DataFrame(self.checks, columns=["network", "epoch", "training", "validation"])
        return table.astype({"network": int})

    @public
    def importance(self) -> pd.Series[float]:
        """Permutation importance: how much worse the predictions get when a variable is shuffled.

        Returns
        -------
        Series
            The rise in the out-of-fold integrated Brier score by variable, largest first.
        """
        return explain.importance(self.ensemble, self._rows("importance"), self.resampling.seed)

    @public
    def plot_effect(
        self, variable: str, times: ArrayLike | None = None, ax: Axes | None = None
    ) -> Axes:
        """Plot the cohort's mean survival as one variable is set to each value in its range.

        Parameters
        ----------
        variable : str
            The column to set, in every subject.
        times : float or array-like, optional
            When to read the curves. By default they are read at the quartiles of the event times.
        {ax}

        {axes}
        """
        frame = self._rows("plot_effect")
        times = np.quantile(self.event_times, [0.25, 0.5, 0.75]) if times is None else times
        points = np.unique(check_times(times))
        table, is_numeric = explain.average_effect(self.ensemble, frame, variable, points)
        return plots.effect(table, variable, is_numeric, ax)

    @public
    def plot_history(self, ax: Axes | None = None) -> Axes:
        """Plot each network's losses during training, and where it was stopped.

        Parameters
        ----------
        {ax}

        {axes}
        """
        return plots.history(self.history, ax)

    @public
    def summary(self) -> TablePage:
        """The architecture, the training, and the validation scores beside a linear model's.

        Returns
        -------
        TablePage
            It prints and exports. Its `table` has the out-of-fold `concordance` and
            `integrated_brier` of the networks, the linear model and the two combined.
        """
        chosen, history, share = self.chosen, self.history, self.ensemble.share
        kept = history.loc[history.groupby("network")["validation"].idxmin(), "epoch"]
        widths = [len(self.design.names), *chosen.hidden, 2 if self.recipe.model == "eh" else 1]
        lines = [
            f"{counted(chosen.ensemble, 'ReLU network')} of widths {'-'.join(map(str, widths))}, "
            f"dropout {chosen.dropout:g}",
            f"AdamW with learning rate {chosen.learning_rate:g} and weight decay "
            f"{chosen.weight_decay:g}; kept at epochs {kept.min():.0f} to {kept.max():.0f}",
            *([f"The best of {len(self.trial_scores)} settings"] * (len(self.trial_scores) > 1)),
        ]
        linear = "linear AFT" if self.ensemble.linear.network.model == "aft" else "linear Cox"
        labels = ["network", linear, "combined"]
        table = pd.DataFrame(self.validation_scores, labels, ["concordance", "integrated_brier"])
        notes = [
            f"Predictions are {share:.0%} the networks' mean curve and {1 - share:.0%} the "
            f"{linear} model's.",
            "The validation rows also stopped the training, so these scores are a little "
            "optimistic; rs.cross_validate compares fairly.",
            "Intervals for curves come from retraining on resamples, and leave out bias.",
            *self._design_notes(),
        ]
        scores = Table(labels, decimal_cells(table), "Validation")
        return TablePage(table, partial(list, [self._heading(), lines, scores, notes]))

    @property
    def _title(self) -> str:
        return _TITLES[self.recipe.model]

    @property
    def _event_times(self) -> Floats:
        return self.event_times

    def _linear_predictor(self, rows: Covariates) -> Floats:
        effects = self.ensemble.effects(rows)
        return effects.T if self.recipe.model == "eh" else effects[1]

    def _curves(self, rows: Covariates) -> Curves:
        return self.ensemble.curves(rows)

    def _refit(self, frame: ModelFrame) -> Self:
        return self._of(frame, self.recipe, self.resampling, self.small_sample)

    @classmethod
    def _of(
        cls, frame: ModelFrame, recipe: Recipe, resampling: Resampling, small_sample: bool
    ) -> Self:
        sample = frame.sample
        if not _can_train(sample):
            raise RisksetError(
                f"deepeh needs at least {FOLDS} events, in different clusters, to know when to "
                "stop training. Use coxph."
            )
        trained = train_ensemble(recipe, sample, resampling)
        checks = np.array([(k, *row) for k, rows in enumerate(trained.history) for row in rows])
        best = [min(rows, key=lambda row: row[2]) for rows in trained.history]
        return cls(
            **cls._fields_from(frame, resampling, small_sample),
            loglik=-float(np.mean([row[1] for row in best]) * sample.case_weights.sum()),
            converged=bool(np.isfinite(checks).all()),
            recipe=recipe,
            chosen=trained.settings,
            ensemble=trained.ensemble,
            validation_scores=explain.validation_scores(trained.validation, trained.ensemble.share),
            trial_scores=trained.trials,
            checks=checks,
            event_times=np.unique(sample.time[sample.event]),
        )


@public
def deepeh(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    weight_type: WeightType | None = None,
    subset: Any = None,
    cluster: Any = None,
    id: Any = None,
    na_action: NaAction = "omit",
    small_sample: bool = True,
    model: Literal["eh", "aft", "cox"] = "eh",
    hidden: Any = None,
    dropout: Any = None,
    learning_rate: Any = None,
    weight_decay: Any = None,
    max_epochs: Any = 1000,
    ensemble: Any = 5,
    bandwidth: Any = None,
    batch_size: Any = 512,
    search: Literal["paper"] | None = None,
    max_trials: int = 20,
    shrink: bool = True,
    log_skewed: bool = True,
    device: Any = "cpu",
    n_resamples: int = 50,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> NetworkFit:
    """Fit the extended hazard λ0(t·e^h1(x))·e^h2(x), with neural networks for h1 and h2.

    A list of values for any setting from `hidden` to `batch_size` asks for a search, which keeps
    the combination with the least out-of-fold Brier score. Training needs PyTorch. The formula may
    have ``cluster()``, but no start-stop times, ``strata()`` or ``offset()``.

    Parameters
    ----------
    {formula}
    {rows}
    model : {"eh", "aft", "cox"}, default "eh"
        Whether h1 and h2 are both free, are equal (accelerated failure time), or h1 is 0
        (proportional hazards).
    hidden : tuple of int, optional
        The widths of the hidden layers. The default is (64, 64).
    dropout : float, optional
        The share of hidden units that are dropped at each step of training. The default is 0.3.
    learning_rate : float, optional
        The step size of the AdamW optimiser. The default is 0.003.
    weight_decay : float, optional
        How strongly AdamW shrinks the weights. The default is 0.1.
    max_epochs : int, default 1000
        The most passes over the rows. Training stops sooner once the validation loss stops falling.
    ensemble : int, default 5
        The number of networks whose curves are averaged. Each holds out one fold in five.
    bandwidth : float or "paper", optional
        The smoothed likelihood's bandwidth on the scale of log time, as in `ehreg`. By default it
        follows the data.
    batch_size : int, default 512
        The most rows in one step of training.
    search : {"paper"}, optional
        Searches the paper's grid for those of `hidden`, `dropout`, `learning_rate` and
        `weight_decay` that are not given. By default they take their single defaults.
    max_trials : int, default 20
        The most combinations that a search tries. Of more, this many are drawn at random.
    shrink : bool, default True
        Whether to mix the networks' mean curve with a linear model's, in the proportions that
        minimise the out-of-fold Brier score.
    log_skewed : bool, default True
        Whether to put skewed covariates on a log-like scale.
    device : str or torch.device, default "cpu"
        Where PyTorch trains the networks.
    n_resamples : int, default 50
        The number of times that the ensemble is trained again for an interval.
    {running}

    Returns
    -------
    NetworkFit
        With `predict()`, `summary()`, `importance()`, `plot_effect()` and `confint()`.

    References
    ----------
    Zhong, Mueller and Wang (2021). Deep extended hazard models for survival analysis. Advances in
    Neural Information Processing Systems 34.

    Examples
    --------
    >>> import riskset as rs
    >>> gbsg = rs.datasets.load("gbsg")
    >>> fit = rs.deepeh("Surv(rfstime, status) ~ age + nodes + pgr", gbsg)
    >>> fit.importance().idxmax()
    'nodes'
    """
    require("torch", "deepeh", "deep")
    from riskset.models.deep.training import check_device

    resampling = Resampling(n_resamples, seed, n_jobs, progress)
    given = {"hidden": hidden, "dropout": dropout, "learning_rate": learning_rate}
    given |= {"weight_decay": weight_decay, "max_epochs": max_epochs, "ensemble": ensemble}
    given |= {"bandwidth": bandwidth, "batch_size": batch_size}
    recipe = Recipe(
        model=check_choice("model", model, _TITLES),
        candidates=candidates(given, search, max_trials, resampling.seed),
        shrink=check_choice("shrink", shrink, (True, False)),
        log_skewed=check_choice("log_skewed", log_skewed, (True, False)),
        device=check_device(device),
    )
    check_choice("small_sample", small_sample, (True, False))
    options = RowOptions(weights, weight_type, subset, cluster, id, na_action)
    frame = model_frame(formula, data, options, _TAKES)
    if model != "cox":
        require_log_times(frame)
    return NetworkFit._of(frame, recipe, resampling, small_sample)
