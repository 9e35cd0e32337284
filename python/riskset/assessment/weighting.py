"""The choice of censoring weights, and of how far in time they allow scoring."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from riskset.errors import RisksetError, warn
from riskset.formula import RowOptions, model_frame
from riskset.metrics.censoring import Censoring, ScoreTests, covariates_of, significant
from riskset.metrics.horizon import NEARLY_ZERO, log_cumhaz
from riskset.metrics.predictions import Predictions
from riskset.support.arrays import Floats, Indices, Outcomes
from riskset.support.phrases import listed

# Weaker evidence than this (p > 0.05) goes with too little bias to spoil the limits. With a bound
# of p < 0.01, the Brier score's covered 0.90 in the calibration battery's dependent designs.
_SUGGESTIVE_Z = 1.96


def named_covariates(
    censoring: Any, formula: str, data: pd.DataFrame, rows: Indices
) -> Floats | None:
    """The columns that the argument `censoring` names for those rows, which are sorted by time."""
    if censoring is None:
        return None
    if not isinstance(censoring, str):
        raise RisksetError(f'censoring must be "km" or a formula like "~ year", not {censoring!r}.')
    if censoring == "km":
        return np.empty((len(rows), 0))
    formula = f"{formula.partition('~')[0]} ~ {censoring.split('~', 1)[-1]}"
    frame = model_frame(formula, data.reset_index(drop=True).take(rows), RowOptions())
    if frame.n_dropped:
        raise RisksetError(
            f"censoring={censoring!r} has missing values in rows "
            f"{listed(map(str, data.index[np.setdiff1d(rows, frame.index)]))}. Fill them in, or "
            "leave those rows out."
        )
    return frame.sample.in_input_order(covariates_of(frame.sample))


def warn_of_horizon(horizon: float) -> None:
    warn(
        f"Censoring depends on the covariates, and after time {horizon:g} some subjects have "
        "nobody comparable under follow-up, so later weighted scores are NaN. Use earlier times."
    )


def _given_predictions(sample: Outcomes, survival: Floats, z: Floats, until: float) -> Censoring:
    """Given those columns of `survival` whose statistics `z` link them to censoring.

    Evidence that is only suggestive changes the weights, but never withholds a score up to `until`.
    """
    if len(linked := significant(z)):
        return Censoring.given(sample, survival[:, linked])
    censoring = Censoring.given(sample, survival[:, z > _SUGGESTIVE_Z])
    return censoring if censoring.horizon >= until else Censoring(sample)


class Weighting(NamedTuple):
    """The censoring curves whose inverses weight the scores, and how far in time they serve."""

    censoring: Censoring
    horizon: float
    """The last time that can be scored."""

    @classmethod
    def of(cls, predictions: Predictions, named: Floats | None, covariates: Floats) -> Self:
        """Given the `named` columns, or else whatever the data show that censoring depends on.

        Weights given the predictions are enough, unless a covariate predicts both censoring and,
        beyond the predictions, the event. They are preferred, as a bare matrix gets the same ones.
        """
        sample, times = predictions.sample, predictions.times
        if sample.start is not None:
            return cls(Censoring(sample), np.inf)
        if named is not None:
            censoring = Censoring.given(sample, named)
            return cls(censoring, censoring.horizon)
        quartiles = np.unique(times[np.arange(1, 5) * (len(times) - 1) // 4])
        survival, tests = predictions.survival_at(quartiles), ScoreTests(sample, ~sample.event)
        censoring = _given_predictions(sample, survival, tests.z(survival), times[-1])
        linked = covariates[:, tests.linked(covariates)]
        by_covariates = Censoring.given(sample, linked)
        last = survival[:, -1:]
        if linked.size and ScoreTests(sample, sample.event, log_cumhaz(last)).linked(linked).size:
            censoring = by_covariates
        # Curves that drop to 0 when follow-up ends would score falsely well, so the subjects who
        # have such curves are tested as a group of their own, however few they are.
        has_ended = (last < NEARLY_ZERO).astype(float)
        ended = Censoring.given(sample, has_ended[:, tests.linked(has_ended)])
        return cls(censoring, min(censoring.horizon, by_covariates.horizon, ended.horizon))

    def notes(self) -> list[str]:
        groups, notes = self.censoring.groups, []
        if groups is not None:
            notes.append(f"Censoring weights are from {groups.max() + 1} groups of like subjects.")
        if self.horizon < self.censoring.sample.time[-1]:
            notes.append(f"Follow-up of some kinds of subject ends at time {self.horizon:g}.")
        return notes
