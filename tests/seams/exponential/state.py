"""The keys of a saved `expreg` fit, and what changes when it is saved without data."""

from functools import partial
from typing import Any

import numpy as np

from riskset.storage import privacy
from riskset.storage.parts import RegressionLayout
from riskset.storage.patients import Patients, extreme
from riskset.support.arrays import Floats, Sample

from .fit import ExponentialFit

LAYOUTS = {"expreg": RegressionLayout(ExponentialFit, parameters="parameters", follow_up_end="end")}


def _pool(fit: ExponentialFit, sample: Sample, shift: Floats) -> dict[str, Any]:
    """The end of follow-up is one patient's time, so it is estimated from the last five.

    The design's centre may have moved too, adding `shift` to every row. The intercept undoes that.
    """
    end = extreme(sample.time, np.arange(len(sample)), Patients.of(sample), highest=True)
    intercept, coef = fit.parameters[0], fit.parameters[1:]
    return {"end": end, "parameters": np.append(intercept - shift @ coef, coef)}


without_patients = partial(privacy.without_patients, pool_parts=_pool)
