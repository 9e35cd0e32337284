"""`cross_validate`: models compared on the same held-out rows."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial, reduce
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from riskset.assessment.comparison import Comparison, tables
from riskset.assessment.evaluation import scoring_times
from riskset.assessment.held_out import Candidate, HeldOut
from riskset.assessment.weighting import Weighting, named_covariates, warn_of_horizon
from riskset.errors import RisksetError
from riskset.formula import ModelFrame, RowOptions, as_frame, model_frame, read_labels
from riskset.formula.syntax import parse
from riskset.inference.folds import Folds
from riskset.inference.resampling import Resampling
from riskset.metrics.censoring import Censoring, ScoreTests, covariates_of
from riskset.metrics.predictions import outcomes_of
from riskset.support.arguments import check_count
from riskset.support.arrays import Codes, Indices, Outcomes, Sample, WeightType, renumbered
from riskset.support.public import public


class _Model(NamedTuple):
    """One of the models, read on all the data."""

    fitter: Callable[..., Any]
    data: pd.DataFrame
    frame: ModelFrame
    options: dict[str, Any]
    """The arguments about rows, whether given to `cross_validate` or bound to the fitter."""

    @classmethod
    def read(cls, model: Any, data: pd.DataFrame, given: dict[str, Any], hidden: set[Any]) -> Self:
        fitter, formula = model
        bound = fitter.keywords if isinstance(fitter, partial) else {}
        options = {key: bound[key] for key in (*given, "subset") if bound.get(key) is not None}
        options |= {key: value for key, value in given.items() if value is not None}
        named = {column for side in parse(formula) for column in side.columns()}
        named |= {value for value in options.values() if isinstance(value, str)}
        own = data.drop(columns=list(hidden - named)) if hidden - named else data
        return cls(fitter, own, model_frame(formula, own, RowOptions(**options)), options)

    def sample(self, common: Indices) -> Sample:
        """The outcomes and covariates of the `common` rows of the data, in the data's order."""
        sample = self.frame.sample
        order = sample.in_input_order(np.arange(len(sample)))
        return sample.take(order[np.searchsorted(self.frame.index, common)])

    def candidate(self, rows: Indices, counts: Any) -> Candidate:
        """The model on those rows, with new `counts` if the folds have divided counted rows."""
        options = {
            key: value if isinstance(value, str) else np.asarray(value)[rows]
            for key, value in self.options.items()
        }
        data, design = self.data.take(rows), self.frame.design
        if counts is not None:
            # Each piece of a row is a different subject.
            replaced = {"weights": counts, "id": np.arange(len(rows))}
            for key in replaced.keys() & options.keys():
                if isinstance(name := options[key], str):
                    data = data.assign(**{name: replaced[key]})
                else:
                    options[key] = replaced[key]
        return Candidate(self.fitter, design.formula, design.pin(data), options)


def _joined(first: Codes, second: Codes) -> Codes:
    """The smallest units that keep those of both kinds whole."""
    if np.array_equal(first, second):
        return first
    size = int(first.max()) + int(second.max()) + 2
    links = sparse.coo_array((np.ones(len(first)), (first, second + first.max() + 1)), (size, size))
    return renumbered(sparse.csgraph.connected_components(links, directed=False)[1][first])


def _common_outcomes(samples: list[Sample], groups: Codes | None, is_weighted: bool) -> Outcomes:
    """The outcomes that the models share. Its clusters are the units that folds must keep whole."""
    sample = outcomes_of(samples[0])
    if any((s.time != sample.time).any() or (s.event != sample.event).any() for s in samples):
        raise RisksetError("The models' outcomes differ. Give them the same Surv().")
    # Sampling weights that are bound to a fitter concern that fit alone. Counts that all the
    # fitters share describe the data, so they weight the scores as well.
    is_weighted |= all(
        s.counts is not None and np.array_equal(s.counts, sample.case_weights) for s in samples
    )
    clusters = [s.cluster for s in samples if s.cluster is not None] if groups is None else [groups]
    # Where every subject has one row, `id` joins nothing, and a row's copies may go to any folds.
    subjects = [s.subject for s in samples if s.subject is not None]
    units = [*clusters, *(codes for codes in subjects if np.bincount(codes).max() > 1)]
    return replace(
        sample,
        weights=sample.weights if is_weighted else None,
        weight_type="sampling" if clusters else sample.weight_type,
        cluster=reduce(_joined, map(renumbered, units)) if units else None,
        subject=None,
    )


def _split(sample: Outcomes, folds: Any, labels: Codes | None, seeds: list[list[int]]) -> Folds:
    """A random split for each of the `seeds`, or the one split that the user's `labels` give."""
    units = sample.units
    if labels is None:
        subjects = np.ones(len(sample)) if sample.counts is None else sample.counts
        most = min(subjects @ sample.event, np.inf if units is None else units.max() + 1)
        result = Folds.of(sample, units, check_count("folds", folds, 2, max(int(most), 2)), seeds)
    elif len(seeds) > 1:
        raise RisksetError("Folds given as a column cannot be repeated. Use folds=5, or repeats=1.")
    elif units is not None and pd.Series(labels).groupby(units).nunique().max() > 1:
        raise RisksetError(
            "A group, cluster or subject lies in several of the given folds. Keep each whole."
        )
    else:
        result = Folds(np.arange(len(sample)), sample.case_weights, labels[None].astype(np.intp))
    if any(len(np.unique(split[sample.event[result.rows]])) < 2 for split in result.labels):
        raise RisksetError("The folds must share out the events; one of them holds all.")
    return result


@public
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
    weight_type: WeightType | None = None,
    cluster: Any = None,
    id: Any = None,
    censoring: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Comparison:
    """Compare models by cross-validation, on the rows that are complete for all of them.

    Parameters
    ----------
    models : dict
        `{name: (fitter, formula)}`. Each fitter runs afresh in each fold. Give it options with
        `functools.partial`; an `id`, `cluster`, `subset` or counts given in that way also shape
        the folds.
    data : DataFrame or dict
        The rows.
    folds : int, str or array-like, default 5
        The number of folds, which are balanced on events, or each row's fold.
    groups : str or array-like, optional
        Rows with one value stay in one fold. The default is the models' clusters.
    repeats : int, default 1
        The number of random splits to average over.
    seed : int, default 0
        Fixes the splits.
    times : array-like, optional
        Where the curves are read, as for `evaluate`.
    weights : str or array-like, optional
        Case weights, for the fitters and the scores.
    weight_type : {"counts", "sampling"}, optional
        What the weights mean. Whole numbers above 1 are refused without it.
    cluster, id : str or array-like, optional
        Each row's cluster or subject, for the fitters, the folds and the errors.
    censoring : str, optional
        "km" or a formula, as for `evaluate`. By default the weights use those of the models'
        covariates on which the data show that censoring depends. All the models share them.
    n_jobs : int, optional
        The number of threads. None follows `joblib.parallel_config`, or else uses all cores.
    progress : bool, optional
        Whether to show a bar. By default, long work shows one in a terminal or notebook.

    Returns
    -------
    Comparison
        With `table`, `differences`, `predictions` and `folds`.

    References
    ----------
    Bates, Hastie and Tibshirani (2024). Journal of the American Statistical Association 119,
    1434-1445.

    Examples
    --------
    >>> import riskset as rs
    >>> models = {name: (rs.coxph, f"Surv(time, status) ~ {name}") for name in ["age", "ph.ecog"]}
    >>> rs.cross_validate(models, rs.datasets.load("lung")).table["harrell"].round(1).to_dict()
    {'age': 0.6, 'ph.ecog': 0.6}
    """
    resampling, labelled = Resampling(seed=seed, n_jobs=n_jobs, progress=progress), as_frame(data)
    repeats, data = check_count("repeats", repeats, 1, 1000), labelled.reset_index(drop=True)
    is_valid = isinstance(models, Mapping) and len(models)
    if not is_valid or not all(
        isinstance(m, tuple | list) and len(m) == 2 and callable(m[0]) for m in models.values()
    ):
        raise RisksetError('models must be like {"Cox": (rs.coxph, "Surv(time, status) ~ age")}.')
    is_count = np.isscalar(folds) and not isinstance(folds, str)
    labels = None if is_count else read_labels(data, folds, "folds")
    units = None if groups is None else read_labels(data, groups, "groups")
    given = {"weights": weights, "weight_type": weight_type, "cluster": cluster, "id": id}
    hidden: set[Any] = {
        name
        for value in (folds, groups, weights, cluster, id)
        if isinstance(value, str | pd.Series) and (name := getattr(value, "name", value)) in data
    }
    read = {name: _Model.read(model, data, given, hidden) for name, model in models.items()}
    common = reduce(
        partial(np.intersect1d, assume_unique=True),
        (np.asarray(model.frame.index) for model in read.values()),
    )
    samples = [model.sample(common) for model in read.values()]
    if len(common) < 4:
        raise RisksetError("Too few rows are complete for all the models. Drop the sparse columns.")
    whole = _common_outcomes(samples, None if units is None else units[common], weights is not None)
    seeds = [[seed, repeat] for repeat in range(repeats)]
    pieces = _split(whole, folds, None if labels is None else labels[common], seeds)

    order = np.argsort(whole.time[pieces.rows], kind="stable")
    rows, splits = pieces.rows[order], pieces.labels[:, order]
    sample = replace(whole.take(rows), positions=order)
    if whole.weights is not None:
        sample = replace(sample, weights=pieces.weights[order])
    named = named_covariates(censoring, next(iter(models.values()))[1], data, common[rows])
    if named is None:
        covariates = np.hstack([covariates_of(s)[rows] for s in samples])
        named = covariates[:, ScoreTests(sample, ~sample.event).linked(covariates)]
    weighting = Censoring.given(sample, named) if sample.start is None else Censoring(sample)
    points = scoring_times(times, sample)
    if times is None:
        points = points[points <= weighting.horizon]
    elif points[-1] > weighting.horizon:
        warn_of_horizon(weighting.horizon)

    held_out = HeldOut.of(weighting, points)
    counts = pieces.weights if len(rows) > len(common) else None
    candidates = [model.candidate(common[pieces.rows], counts) for model in read.values()]
    by_split = [(split, np.unique(split), held_out.has_few_events(split)) for split in splits]
    parts = [(split == fold, are_few) for split, numbers, are_few in by_split for fold in numbers]
    tasks = [(candidate, *part) for candidate in candidates for part in parts]
    results = iter(list(resampling.map(held_out.score_fold, tasks, "folds")))
    # A counted row that the folds divided gets the mean of its pieces' predictions.
    shares = sample.case_weights / whole.case_weights[rows]
    to_rows = sparse.csr_array((shares, (rows, np.arange(len(rows)))))
    scores, predictions, index = {}, {}, labelled.index[common]
    for name in read:
        own = [[next(results) for _ in numbers] for _, numbers, _ in by_split]
        scores[name], survival = held_out.combine(splits, own)
        columns = pd.Index(points, name="time")
        predictions[name] = pd.DataFrame(np.asarray(to_rows @ survival), index, columns, copy=False)
    notes = Weighting(weighting, weighting.horizon).notes()
    fold_table = pd.DataFrame(pieces.labels.T, index[pieces.rows])
    return Comparison(*tables(scores, held_out), predictions, fold_table, notes)
