"""The keys of a saved `ehreg` fit, and what is pooled when it is saved without data."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from riskset.models.cox.state import ESTIMATE, pooled
from riskset.models.extended_hazard.baseline import accelerate, step_baseline
from riskset.models.extended_hazard.effects import LinearEffects
from riskset.models.extended_hazard.estimate import Solution
from riskset.models.extended_hazard.fit import ExtendedHazardFit
from riskset.storage import privacy
from riskset.storage.layout import Layout
from riskset.storage.parts import BASELINE, RegressionLayout
from riskset.storage.patients import FEWEST, Patients, shared_means
from riskset.storage.pooling import PooledBaseline, pool
from riskset.support.arrays import Floats, Sample

_EFFECTS = Layout(LinearEffects, "coef", event_mean="centre", baseline=("baseline", BASELINE))
_SOLUTION = Layout(
    Solution,
    "bandwidth score_bandwidth identified converged",
    whitened_coef="theta",
    pilot_coef="slope_theta",
)
LAYOUTS = {
    "ehreg": RegressionLayout(
        ExtendedHazardFit,
        ("effects", _EFFECTS),
        "model estimator bandwidth_rule event_times",
        cox=("cox", ESTIMATE),
        solution=("solution", _SOLUTION),
    )
}


def pooled_baseline(sample: Sample, h1: Floats, h2: Floats, n_strata: int = 1) -> PooledBaseline:
    """Events are pooled on the accelerated time scale t·e^h1, where the baseline has its steps."""
    return pool(step_baseline(sample, h1, h2, n_strata), accelerate(sample, h1)[0])


def pooled_event_times(sample: Sample, n_strata: int = 1) -> Floats:
    """The default times of predictions: the ends of the runs on the data's own time scale."""
    none = np.zeros(len(sample))
    return np.unique(pooled_baseline(sample, none, none, n_strata).state["runs"]["end"])


def _pool(fit: ExtendedHazardFit, sample: Sample, shift: Floats) -> dict[str, Any]:
    patients, failed = Patients.of(sample), np.flatnonzero(sample.event)
    centre = np.zeros(len(shift))
    if patients.count(failed) >= FEWEST:
        centre = shared_means(sample.columns(), fit.effects.centre + shift, failed, patients)
    h1, h2 = fit.effects.coef @ (sample.columns() - centre).T
    n_strata = len(fit.design.strata_labels)
    baseline = pooled_baseline(sample, h1, h2, n_strata)
    return {
        "cox": pooled(fit.cox, sample, shift),
        "effects": replace(fit.effects, centre=centre, baseline=baseline),
        "event_times": pooled_event_times(sample, n_strata),
    }


without_patients = partial(privacy.without_patients, pool_parts=_pool)
