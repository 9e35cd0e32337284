"""What a trained ensemble has learned: its validation scores, importances and effects."""

import numpy as np
import pandas as pd

from riskset.formula import ModelFrame
from riskset.inference.draws import stable_generator
from riskset.metrics.concordance import harrell
from riskset.metrics.horizon import Horizons
from riskset.metrics.predictions import default_times
from riskset.models.cohorts import cohorts_by_level, variable_column
from riskset.models.deep.ensemble import SCORED_TIMES, Ensemble, Validation, scored_rows
from riskset.support.arrays import Floats

_SHUFFLES = 3
"""An importance is the mean over this many shuffles of its variable."""
_MOST_AVERAGED = 500
"""An effect is averaged over at most this many evenly spaced subjects."""
_FEWEST_FOR_A_LINE = 6
"""A numeric variable with fewer distinct values is drawn as levels."""


def validation_scores(validation: Validation, share: float) -> Floats:
    """Concordance and integrated Brier score of the networks, the linear model and their mix."""
    shares, sample = (1, 0, share), validation.sample
    concordances = [harrell(sample, -validation.mixed(s).sum(axis=1)).estimate for s in shares]
    return np.column_stack([concordances, [validation.brier(s) for s in shares]])


def importance(ensemble: Ensemble, frame: ModelFrame, seed: int) -> "pd.Series[float]":
    """The rise in the integrated Brier score when each variable is shuffled.

    Each row is predicted by the network that held it out, mixed with the linear model.
    """
    sample, times = frame.sample, default_times(frame.sample.time, SCORED_TIMES)
    folds = scored_rows(sample, len(ensemble.networks), seed)
    scored = np.any(folds, axis=0)
    table = frame.variables().iloc[sample.positions[scored]]
    horizons = Horizons(sample.subset(scored))

    def brier(rows: pd.DataFrame) -> float:
        new = frame.design.covariates(rows)
        x = sample.columns()[scored]
        x[new.complete] = new.covariates.columns()
        z = ensemble.scaling(x)
        survival = (1 - ensemble.share) * ensemble.linear.curves(z).survival(times[None], True)
        for member, fold in zip(ensemble.networks, folds, strict=False):
            own = member.curves(z[fold[scored]]).survival(times[None], True)
            survival[fold[scored]] += ensemble.share * own
        return horizons.integrated_brier(times, survival).estimate

    orders = [stable_generator([seed, k]).permutation(len(table)) for k in range(_SHUFFLES)]
    shuffled = {
        name: np.mean([brier(table.assign(**{name: table[name].array[order]})) for order in orders])
        for name in map(str, table.columns)
    }
    rises = pd.Series(shuffled, dtype=float, name="importance") - brier(table)
    return rises.sort_values(ascending=False, kind="stable")


def average_effect(
    ensemble: Ensemble, frame: ModelFrame, variable: str, times: Floats
) -> tuple[pd.DataFrame, bool]:
    """Mean survival by value and time, and whether the values lie on a continuous scale."""
    table = frame.variables()
    column, values = variable_column(table, variable), None
    is_numeric = column.dtype.kind in "fiu" and column.nunique() >= _FEWEST_FOR_A_LINE
    if is_numeric:
        quantiles = np.nanquantile(column, np.linspace(0.02, 0.98, 40), method="nearest")
        values = np.unique(quantiles).tolist()
    thinning = -(-len(table) // _MOST_AVERAGED)
    weights = frame.sample.in_input_order(frame.sample.case_weights)[::thinning]
    cohorts = cohorts_by_level(frame, variable, values, table[::thinning])
    means = [
        np.average(ensemble.curves(rows).survival(times[None], True), axis=0, weights=weights)
        for rows in cohorts.rows
    ]
    return pd.DataFrame(means, list(cohorts.levels), times), is_numeric
