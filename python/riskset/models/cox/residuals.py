"""The residuals of a Cox fit, as R defines them. Rows are in the sample's order."""

import numpy as np

from riskset._core import cox
from riskset.arrays import Flags, Floats, Sample
from riskset.inference.baseline import risk_sets


def deviance_residuals(event: Flags, martingale: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        logs = np.log(np.where(event, np.maximum(1 - martingale, 0), 1))
    return np.sign(martingale) * np.sqrt(np.maximum(-2 * (martingale + logs), 0))


def schoenfeld_residuals(sample: Sample, likelihood: cox.Likelihood, x: Floats) -> Floats:
    """A row for each event: its covariates less their mean over its risk set."""
    knots = risk_sets(sample).last[sample.event] - 1
    residuals = x[sample.event]
    residuals -= likelihood.event_means(x)[knots]
    return residuals
