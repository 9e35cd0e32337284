"""`cross_validate`: models compared on the same held-out rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr

from riskset.arguments import check_count
from riskset.arrays import Codes, Flags, Floats, Indices, renumbered
from riskset.assessment.evaluation import Z, scoring_times
from riskset.errors import RisksetError
from riskset.formula import ModelFrame, RowOptions, as_frame, model_frame, read_labels
from riskset.formula.columns import Columns
from riskset.formula.rows import read_weights
from riskset.formula.scope import Scope
from riskset.formula.syntax import parse
from riskset.inference.folds import assign_folds
from riskset.inference.resampling import Resampling
from riskset.labelled import table_of
from riskset.metrics.predictions import SCORES, Predictions
from riskset.metrics.score import Score
from riskset.models.fit import Fit
from riskset.report.numbers import decimal_cells, format_p
from riskset.report.page import Block, Page, Table

_FEW_CELLS = 20_000  # in a design this small, a fold may end before a thread would report it


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Page):
    """The result of `cross_validate`."""

    table: pd.DataFrame
    """A row for each model: each score's mean over the folds, and its standard error."""
    differences: pd.DataFrame
    """Each later model less the first, by score, paired on the same rows."""
    predictions: dict[Any, pd.DataFrame]
    """By model: each row's out-of-fold survival, a column for each time; the mean over repeats."""
    folds: pd.DataFrame
    """Each row's fold, a column for each repeat."""

    def _blocks(self) -> list[Block]:
        headings = dict(zip(SCORES, ["Harrell", "Uno", "Antolini", "Brier"], strict=True))
        cells = {
            heading: [f"{a:.3f} ({b:.3f})" for a, b in self.table[[name, f"{name}_se"]].to_numpy()]
            for name, heading in headings.items()
        }
        count, repeats = self.folds.iloc[:, 0].nunique(), self.folds.shape[1]
        title = f"{count}-fold cross-validation on {len(self.folds):,} rows"
        blocks: list[Block] = [
            [title + f", repeated {repeats} times" * (repeats > 1)],
            Table(list(map(str, self.table.index)), cells),
        ]
        if len(self.differences):
            labels = [f"{model}: {headings[score]}" for model, score in self.differences.index]
            columns = decimal_cells(self.differences.drop(columns="p"))
            columns["p"] = list(map(format_p, self.differences["p"]))
            blocks.append(Table(labels, columns, f"Less {self.table.index[0]}"))
        note = (
            "Higher concordance and a lower integrated Brier score are better. Standard errors "
            "(in brackets) and 95% limits are for the models as trained on these folds."
        )
        return [*blocks, [note]]


@dataclass(frozen=True, eq=False)
class _Entry:
    fitter: Callable[..., Any]
    formula: str
    data: pd.DataFrame
    """The common rows."""


def _score_fold(
    weights: Floats | None, times: Floats, task: tuple[_Entry, Flags]
) -> tuple[Indices, Floats, list[Score]]:
    """The held-out rows' places, their curves and their scores."""
    entry, held_out = task
    scored = np.flatnonzero(held_out)
    options = {} if weights is None else {"weights": weights[~held_out]}
    fit = entry.fitter(entry.formula, entry.data.take(np.flatnonzero(~held_out)), **options)
    if not isinstance(fit, Fit):
        raise RisksetError("Each fitter must return a regression fit, as rs.coxph does.")
    sample, order = fit.design.outcomes(
        entry.data.take(scored), RowOptions(weights=None if weights is None else weights[held_out])
    )
    predictions = Predictions.of(fit._default_curves(sample), sample, times)
    scores = [predictions.score(name) for name in SCORES]
    survival = predictions.survival if sample.start is None else np.full((len(sample), 1), np.nan)
    return scored[order], survival, scores


def _frames(
    models: Any, data: pd.DataFrame, weights: Any, hidden: set[Any]
) -> dict[Any, tuple[pd.DataFrame, ModelFrame]]:
    is_valid = isinstance(models, Mapping) and len(models)
    if not is_valid or not all(
        isinstance(m, tuple | list) and len(m) == 2 and callable(m[0]) for m in models.values()
    ):
        raise RisksetError('models must be like {"Cox": (rs.coxph, "Surv(time, status) ~ age")}.')
    frames = {}
    for name, (_, formula) in models.items():
        named = {column for side in parse(formula) for column in side.columns()}
        own = data.drop(columns=list(hidden - named)) if hidden - named else data
        frames[name] = own, model_frame(formula, own, RowOptions(weights=weights))
    return frames


def _given_folds(labels: Codes, units: Codes | None, repeats: int) -> Indices:
    if repeats > 1:
        raise RisksetError("Folds given as a column cannot be repeated. Use folds=5, or repeats=1.")
    if units is not None and pd.Series(labels).groupby(units).nunique().max() > 1:
        raise RisksetError(
            "A group or cluster lies in several of the given folds. Keep each whole."
        )
    return labels.astype(np.intp)


def _mean_score(parts: list[tuple[Indices, Score]], n: int) -> Score:
    """Over the folds in which the score is defined."""
    parts = [(rows, score) for rows, score in parts if not np.isnan(score.estimate)]
    if not parts:
        return Score.undefined(n)
    influence = np.zeros(n)
    for rows, score in parts:
        influence[rows] += score.influence / len(parts)
    return Score(float(np.mean([score.estimate for _, score in parts])), influence)


def _tables(
    scores: dict[Any, dict[str, Score]], units: Codes | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows = [[x for s in own.values() for x in (s.estimate, s.se(units))] for own in scores.values()]
    columns = [name + suffix for name in SCORES for suffix in ("", "_se")]
    first, *others = scores
    gaps = [
        Score(
            own.estimate - scores[first][name].estimate,
            own.influence - scores[first][name].influence,
        )
        for model in others
        for name, own in scores[model].items()
    ]
    estimate, se = np.array([[gap.estimate, gap.se(units)] for gap in gaps]).reshape(-1, 2).T
    differences = {"estimate": estimate, "se": se, "lower": estimate - Z * se}
    differences |= {
        "upper": estimate + Z * se,
        "p": 2 * ndtr(-np.abs(estimate) / np.maximum(se, 1e-300)),
    }
    index = pd.MultiIndex.from_product([others, list(SCORES)], names=["model", "score"])
    return pd.DataFrame(np.array(rows), list(scores), columns), table_of(differences, index)


def cross_validate(
    models: Mapping[Any, tuple[Callable[..., Any], str]],
    data: Any,
    folds: Any = 5,
    groups: Any = None,
    repeats: int = 1,
    seed: int = 0,
    *,
    times: ArrayLike | None = None,
    weights: Any = None,
    n_jobs: int = -1,
    progress: bool | None = None,
) -> Comparison:
    """Compare `{name: (fitter, formula)}` on the rows that are complete for all of them.

    Each fitter runs afresh in each fold; give it options with `functools.partial`. `folds` is a
    count, balanced on events, or a column. Rows with one value of the `groups` column (default: the
    formula's cluster) stay together. `weights` goes to the fitters and the scores.

    >>> import riskset as rs
    >>> models = {name: (rs.coxph, f"Surv(time, status) ~ {name}") for name in ["age", "ph.ecog"]}
    >>> rs.cross_validate(models, rs.datasets.load("lung")).table["harrell"].round(1).to_dict()
    {'age': 0.6, 'ph.ecog': 0.6}
    """
    resampling, labelled = Resampling(seed=seed, n_jobs=n_jobs, progress=progress), as_frame(data)
    repeats, data = check_count("repeats", repeats, 1, 1000), labelled.reset_index(drop=True)
    is_count = np.isscalar(folds) and not isinstance(folds, str)
    labels = None if is_count else read_labels(data, folds, "folds")
    units = None if groups is None else read_labels(data, groups, "groups")
    hidden: set[Any] = {
        getattr(given, "name", given)
        for given in (folds, groups, weights)
        if isinstance(given, str | pd.Series)
    }
    weights = read_weights(Scope(Columns(data)), weights)
    frames = _frames(models, data, weights, {name for name in hidden if name in data})
    common = np.arange(len(data))
    for _, frame in frames.values():
        common = np.intersect1d(common, frame.index, assume_unique=True)
    if len(common) < 4:
        raise RisksetError("Too few rows are complete for all the models. Drop the sparse columns.")
    weights = None if weights is None else weights[common]
    entries, outcomes = {}, []
    for name, (own, frame) in frames.items():
        entries[name] = _Entry(
            models[name][0], frame.design.formula, frame.design.pin(own.take(common))
        )
        outcomes.append(frame.design.outcomes(entries[name].data, RowOptions())[0])
    sample = outcomes[0]
    if any(
        (other.time != sample.time).any() or (other.event != sample.event).any()
        for other in outcomes
    ):
        raise RisksetError("The models' outcomes differ. Give them the same Surv().")
    event, times = sample.in_input_order(sample.event), scoring_times(times, sample)
    clusters = (s.in_input_order(s.cluster) for s in outcomes if s.cluster is not None)
    units = next(clusters, None) if units is None else renumbered(units[common])
    if labels is None:
        n_units = len(common) if units is None else int(units.max()) + 1
        count = check_count("folds", folds, 2, max(min(n_units, int(event.sum())), 2))
        splits = [assign_folds(event, units, count, [seed, repeat]) for repeat in range(repeats)]
    else:
        splits = [_given_folds(labels[common], units, repeats)]
    if any(len(np.unique(split[event])) < 2 for split in splits):
        raise RisksetError("The folds must share out the events; one of them holds all.")

    held_out = [split == fold for split in splits for fold in np.unique(split)]
    tasks = [(entry, rows) for entry in entries.values() for rows in held_out]
    is_small = all(frame.sample.x.size < _FEW_CELLS for _, frame in frames.values())
    work = partial(_score_fold, weights, times)
    results = iter(list(resampling.map(work, tasks, "folds", may_be_quick=is_small)))
    scores, predictions, index = {}, {}, labelled.index[common]
    for name in entries:
        parts, survival = [next(results) for _ in held_out], np.zeros((len(common), len(times)))
        for rows, curves, _ in parts:
            survival[rows] += curves / repeats
        predictions[name] = pd.DataFrame(survival, index, pd.Index(times, name="time"), copy=False)
        scores[name] = {
            score: _mean_score([(rows, own[k]) for rows, _, own in parts], len(common))
            for k, score in enumerate(SCORES)
        }
    return Comparison(
        *_tables(scores, units), predictions, pd.DataFrame(np.transpose(splits), index)
    )
