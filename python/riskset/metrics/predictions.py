"""Predicted curves beside the outcomes of the same rows, and their overall scores.

Every score reads the curves at `times` alone, so a fit scores exactly as its matrix of predictions
does, and the work is near linear in the rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from riskset.errors import RisksetError
from riskset.inference.curves import Curves
from riskset.metrics.censoring import Censoring
from riskset.metrics.concordance import antolini, harrell, ordered_antolini, uno
from riskset.metrics.horizon import Horizons, trapezoid_weights
from riskset.metrics.quantiles import quantiles
from riskset.metrics.score import Score
from riskset.support.arrays import Floats, Outcomes

SCORES = {
    "harrell": "Harrell's concordance",
    "uno": "Uno's concordance",
    "antolini": "Antolini's concordance",
    "integrated_brier": "Integrated Brier score",
}


def default_times(time: Floats, count: int = 100, counts: Floats | None = None) -> Floats:
    """From the first time to the 90th percentile, past which few rows carry all the weight."""
    return np.unique(np.linspace(time.min(), quantiles(time, 0.9, counts), count))


def outcomes_of(sample: Outcomes) -> Outcomes:
    """Without covariates or strata, since scores compare every row with every other."""
    return replace(sample.outcomes, strata=None)


@dataclass(frozen=True, eq=False, kw_only=True)
class Predictions:
    """The outcomes of some rows, and a way to read their predicted survival."""

    sample: Outcomes
    """Sorted by time, in one stratum."""
    times: Floats
    survival_at: Callable[[Floats], Floats]
    """Takes ascending times, and gives the (n, times) matrix of survival."""
    order: Floats | None = None
    """For curves that never cross: a risk score that gives their order."""
    first_step: float = -np.inf
    """The time at which such curves leave 1."""

    @classmethod
    def of(cls, curves: Curves, sample: Outcomes, times: Floats) -> Self:
        if not (curves.horizon > -np.inf).all():
            raise RisksetError(
                "Some rows are in a stratum with no training rows, so they have no curve. Merge "
                "the small strata; matched sets cannot be scored."
            )
        if sample.start is not None and not curves.never_cross:
            raise RisksetError("Stratified start-stop fits cannot be scored; see .concordance.")
        return cls(
            sample=outcomes_of(sample),
            times=times,
            survival_at=lambda at: curves.survival(at[None], extend=True),
            order=curves.risk_score(times[-1]) if curves.never_cross else None,
            first_step=float(curves.jump_times()[0, 0]) if curves.never_cross else -np.inf,
        )

    @cached_property
    def survival(self) -> Floats:
        return self.survival_at(self.times)

    @cached_property
    def risk(self) -> Floats:
        """Higher for those expected to fail sooner: by the time lost, where curves may cross."""
        if self.order is not None:
            return self.order
        if (self.survival[:, -1] == 1).all():  # curves that have not begun say nothing of order
            return np.full(len(self.sample), np.nan)
        widths = trapezoid_weights(np.append(min(self.times[0], 0), self.times))[1:]
        # Unlike a BLAS product, einsum rounds equal rows equally.
        return -np.einsum("nt,t->n", self.survival, widths + (not widths.any()))  # type: ignore[no-any-return]

    @cached_property
    def harrell(self) -> Score:
        return harrell(self.sample, self.risk)

    def antolini(self) -> Score:
        """An event is judged at the first of `times` that it does not pass, or else the last."""
        sample, times = self.sample, self.times
        edges = np.concatenate([[-np.inf], np.nextafter(times[:-1], np.inf), [np.inf]])
        if self.order is None:
            return antolini(sample, [(edges, self.survival)], self.risk)
        is_early = sample.time < edges[times.searchsorted(self.first_step)]
        if not (is_early & sample.event).any():
            return self.harrell
        return ordered_antolini(sample, self.order, is_early)

    def score(self, name: str, censoring: Callable[[], Censoring]) -> Score:
        """The score of that name. `censoring` is called only for the scores that are weighted."""
        if name == "harrell":
            return self.harrell
        if name == "antolini":
            return self.antolini()
        if self.sample.start is not None:
            return Score.undefined(len(self.sample))
        if name == "uno":
            return uno(self.sample, self.risk, self.times[-1], censoring())
        return Horizons(self.sample, censoring()).integrated_brier(self.times, self.survival)
