"""Corrected p-values and limits for coefficients and their combinations."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from riskset.inference.small_sample.events import LARGEST_SIZE, EventCounts
from riskset.inference.small_sample.leverage import Shortfall
from riskset.inference.small_sample.working_model import WorkingModel
from riskset.support.arrays import Flags, Floats, Indices


def needs_correction(
    counts: EventCounts, shortfall: Shortfall, overfitting: float, df: int = 1
) -> Flags:
    """Whether the usual test would reject too often. The two causes' excesses add up."""
    size = counts.size(df, overfitting) + shortfall.size - 0.05
    return np.asarray((size > LARGEST_SIZE) | counts.has_rare_group)


@dataclass(frozen=True, eq=False, kw_only=True)
class Correction:
    """An entry for each estimate. Where `event_se` is NaN the usual p and limits stand."""

    df: Floats
    """Of the t distribution; infinite where the variance is model-based."""
    event_se: Floats
    """The standard error that goes with the exact distribution of the two counts below."""
    raising: Floats
    lowering: Floats

    @classmethod
    def of(
        cls, model: WorkingModel, contrasts: Floats, is_sandwich: bool, least: Floats | None = None
    ) -> tuple[Self, Floats]:
        """With the factor for each variance.

        `least` is the model-based variance of estimates that are not on the working model's scale.
        """
        counts, variance = model.events_behind(contrasts, is_sandwich)
        shortfall = model.shortfall(contrasts, is_sandwich)
        needed = needs_correction(counts, shortfall, model.overfitting)
        event_se = np.sqrt((variance if least is None else least) * model.overfitting)
        correction = cls(
            df=np.where(needed, shortfall.df, np.inf),
            event_se=np.where(needed, event_se, np.nan),
            raising=counts.raising,
            lowering=counts.lowering,
        )
        return correction, np.where(needed, shortfall.inflation, 1)

    def placed(self, places: Indices, count: int) -> Self:
        """At `places` among `count` estimates, of which the others need no correction."""
        blank = {"df": np.inf, "event_se": np.nan, "raising": 1.0, "lowering": 1.0}
        whole = {name: np.full(count, value) for name, value in blank.items()}
        for name, values in whole.items():
            values[places] = getattr(self, name)
        return replace(self, **whole)

    @property
    def applies(self) -> Flags:
        return ~np.isnan(self.event_se)

    def p(self, z: Floats, estimate: Floats) -> Floats:
        counts, away = EventCounts(self.raising, self.lowering), np.abs(estimate) / self.event_se
        exact = np.where(estimate > 0, counts.upper_tail(away), counts.reversed.upper_tail(away))
        return np.asarray(np.minimum(2 * np.fmax(stdtr(self.df, -np.abs(z)), exact), 1))

    def margins(self, se: Floats, level: float) -> tuple[Floats, Floats]:
        """How far the lower limit and the upper one lie from the estimate."""
        counts, tail = EventCounts(self.raising, self.lowering), (1 - level) / 2
        usual = t_critical_value(self.df, tail) * se
        below, above = (side.critical_value(tail) for side in (counts, counts.reversed))
        return np.fmax(usual, below * self.event_se), np.fmax(usual, above * self.event_se)


def t_critical_value(df: Floats, tail: Floats | float) -> Floats:
    is_normal = np.isinf(df)
    return np.where(is_normal, -ndtri(tail), -stdtrit(np.where(is_normal, 1, df), tail))
