"""The step baseline of λ0(t·e^h1)·e^h2 for any h1 and h2.

On the accelerated time scale t·e^h1 the model is Cox's, with the log risk h2 − h1, so the baseline
is Breslow's estimate on that scale.
"""

from dataclasses import replace

import numpy as np

from riskset._core import cox
from riskset.errors import RisksetError
from riskset.formula import ModelFrame
from riskset.formula.syntax import parse
from riskset.inference.baseline import Baseline, risk_sets
from riskset.inference.curves import ScaledCurves, relative_risk
from riskset.support.arrays import Codes, Floats, Indices, Outcomes
from riskset.support.phrases import counted, listed


def require_log_times(frame: ModelFrame) -> None:
    sample = frame.sample
    rows = frame.index[np.sort(sample.positions[sample.event & (sample.time == 0)])]
    if len(rows):
        raise RisksetError(
            f"{parse(frame.design.formula)[0].text} has {counted(len(rows), 'event')} at time 0 "
            f"(rows: {listed(map(str, rows), 5)}), which a model of log time cannot take. Record "
            "when they happened (such as half a day), or use coxph."
        )


def accelerate(sample: Outcomes, h1: Floats) -> tuple[Outcomes, Indices]:
    """The outcomes on the accelerated time scale t·e^h1, sorted again, and that order."""
    time = sample.time * relative_risk(h1)
    order = np.argsort(time)
    if sample.strata is not None:
        order = order[np.argsort(sample.strata[order], kind="stable")]
    return replace(sample.outcomes, time=time).take(order), order


def step_baseline(sample: Outcomes, h1: Floats, h2: Floats, n_strata: int = 1) -> Baseline:
    """Λ0 from the rows of `sample`, whose own h1 and h2 are given. Weights may be 0."""
    accelerated, order = accelerate(sample, h1)
    sets, eta = risk_sets(accelerated), (h2 - h1)[order]
    jumps = cox.hazards(sets, cox.Ties.breslow, eta[None], accelerated.case_weights[None])[0]
    return Baseline.on(accelerated, jumps, n_strata)


def scaled_curves(
    baseline: Baseline, h1: Floats, h2: Floats, strata: Codes | None = None
) -> ScaledCurves:
    """The curves whose cumulative hazards are Λ0(t·e^h1)·e^(h2 − h1)."""
    return ScaledCurves(baseline, relative_risk(h2 - h1), strata, relative_risk(h1))
