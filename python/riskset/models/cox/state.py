"""The keys of a saved `coxph` fit, and what is pooled when it is saved without data."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from riskset.models.cox.estimate import CoxEstimate
from riskset.models.cox.fit import CoxFit
from riskset.models.cox.hazards import ProportionalHazards
from riskset.storage import privacy
from riskset.storage.layout import Layout
from riskset.storage.parts import BASELINE, RegressionLayout
from riskset.storage.pooling import pool
from riskset.support.arrays import Floats, Sample

HAZARDS = Layout(
    ProportionalHazards, "coef ties", mean_offset="offset_center", baseline=("baseline", BASELINE)
)
ESTIMATE = Layout(
    CoxEstimate,
    ("hazards", HAZARDS),
    "status inverse_information loglik null_loglik score_test converged",
)
LAYOUTS = {"coxph": RegressionLayout(CoxFit, ("estimate", ESTIMATE), "robust")}


def pooled_hazards(
    hazards: ProportionalHazards, sample: Sample, shift: Floats
) -> ProportionalHazards:
    """With the baseline pooled, and rescaled for the design's new centre so that no curve moves."""
    jumps = hazards.baseline.jumps * np.exp(-shift @ hazards.coef)
    return replace(hazards, baseline=pool(replace(hazards.baseline, jumps=jumps), sample))


def pooled(owner: Any, sample: Sample, shift: Floats) -> Any:
    """Any part of a fit that may have `hazards`, with those pooled."""
    if owner is None or owner.hazards is None:
        return owner
    return replace(owner, hazards=pooled_hazards(owner.hazards, sample, shift))


def _pool(fit: CoxFit, sample: Sample, shift: Floats) -> dict[str, Any]:
    return {"estimate": pooled(fit.estimate, sample, shift)}


without_patients = partial(privacy.without_patients, pool_parts=_pool)
