"""The battery's rows for resampled Cox fits, and for the models with a sandwich of their own."""

from functools import partial

import riskset as rs
from tests.studies.battery.cells import Row
from tests.studies.battery.cox_and_curves import coefficient_outcomes, samples_of
from tests.studies.battery.designs import DESIGNS

RESAMPLES = 100
FEW_UNITS = ["carriers: 1", "carriers: 3", "carriers: 10", "8 clusters", "propensity weights"]


def coefficients(design, seed):
    """Under an exponential baseline the AFT coefficient is the log hazard ratio."""
    samples, formula = samples_of(design, seed), f"{design.outcome} ~ x + z"
    options = design.options | {"n_resamples": RESAMPLES, "seed": seed, "n_jobs": 1}
    truth, found = {"x": design.beta}, {}
    fits = [rs.coxph(formula, data, **options) for data in samples]
    for method in ("bootstrap", "perturbation"):
        found |= coefficient_outcomes(method, fits, truth, method=method)
    fits = [rs.ehreg(formula, data, model="aft", **options) for data in samples]
    return found | coefficient_outcomes("AFT", fits, truth)


ROWS = [Row(name, partial(coefficients, DESIGNS[name])) for name in FEW_UNITS]
