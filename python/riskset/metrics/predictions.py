"""Predicted curves beside the outcomes of the same rows, and their overall scores."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from riskset.arrays import Floats, Sample
from riskset.errors import RisksetError
from riskset.inference.curves import Curves, blocks
from riskset.metrics.concordance import antolini, harrell, ordered_antolini, uno
from riskset.metrics.horizon import Horizons
from riskset.metrics.score import Score

SCORES = {
    "harrell": "Harrell's concordance",
    "uno": "Uno's concordance",
    "antolini": "Antolini's concordance",
    "integrated_brier": "Integrated Brier score",
}


def default_times(time: Floats, count: int = 100) -> Floats:
    """From the first time to the 90th percentile, past which few rows carry all the weight."""
    return np.unique(np.linspace(time.min(), np.quantile(time, 0.9), count))


@dataclass(frozen=True, eq=False, kw_only=True)
class Predictions:
    sample: Sample
    """Sorted by time, in one stratum."""
    times: Floats
    survival_at: Callable[[Floats], Floats]
    """Ascending times to an (n, times) matrix."""
    risk: Callable[[], Floats]
    ordered_from: float | None = None
    """For curves that never cross: the time at which they leave 1."""
    steps: Floats | None = None
    """The only times at which the curves change, if they share them."""

    @classmethod
    def of(cls, curves: Curves, sample: Sample, times: Floats) -> Self:
        if not np.isfinite(curves.horizon).all():
            raise RisksetError(
                "Some rows are in a stratum with no training rows, so they have no curve. Merge "
                "the small strata; matched sets cannot be scored."
            )
        if sample.start is not None and not curves.never_cross:
            raise RisksetError("Stratified start-stop fits cannot be scored; see .concordance.")
        return cls(
            sample=replace(sample, x=sample.x[:, :0], strata=None),
            times=times,
            survival_at=lambda at: curves.survival(at[None], extend=True),
            risk=lambda: curves.risk_score(times[-1]),
            ordered_from=float(curves.knots()[0, 0]) if curves.never_cross else None,
        )

    @cached_property
    def survival(self) -> Floats:
        self._require_whole_follow_up()
        return self.survival_at(self.times)

    @cached_property
    def horizons(self) -> Horizons:
        self._require_whole_follow_up()
        return Horizons(self.sample)

    def _require_whole_follow_up(self) -> None:
        if self.sample.start is not None:
            raise RisksetError(
                "Start-stop rows have no curve from time 0; only concordance applies."
            )

    @cached_property
    def _risk(self) -> Floats:
        return self.risk()

    @cached_property
    def _harrell(self) -> Score:
        return harrell(self.sample, self._risk)

    def _blocks(self) -> Iterator[tuple[Floats, Floats]]:
        steps = np.unique(self.sample.time[self.sample.event]) if self.steps is None else self.steps
        edges = np.append(steps, np.inf)
        for block in blocks(len(steps), len(self.sample) // 4):
            yield edges[block.start : block.stop + 1], self.survival_at(steps[block])

    def score(self, name: str) -> Score:
        if name == "harrell":
            return self._harrell
        if name == "antolini" and self.ordered_from is not None:
            if not self.sample.event[: np.searchsorted(self.sample.time, self.ordered_from)].any():
                return self._harrell
            return ordered_antolini(self.sample, self._risk, self.ordered_from)
        if self.sample.start is not None:
            return Score.undefined(len(self.sample))
        if name == "uno":
            return uno(self.sample, self._risk, self.times[-1])
        if name == "antolini":
            return antolini(self.sample, self._blocks())
        return self.horizons.integrated_brier(self.times, self.survival)
