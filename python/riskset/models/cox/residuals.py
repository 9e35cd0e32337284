"""The residuals of a Cox fit, as R defines them."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from riskset._core import cox
from riskset.formula import ModelFrame
from riskset.inference.baseline import risk_sets
from riskset.models.cox.estimate import CoxEstimate
from riskset.support.arguments import check_choice
from riskset.support.arrays import Flags, Floats, Sample

ResidualType = Literal[
    "martingale", "deviance", "score", "schoenfeld", "scaledsch", "dfbeta", "dfbetas", "partial"
]


def deviance_residuals(event: Flags, martingale: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        logs = np.log(np.where(event, np.maximum(1 - martingale, 0), 1))
    return np.sign(martingale) * np.sqrt(np.maximum(-2 * (martingale + logs), 0))


def schoenfeld_residuals(sample: Sample, likelihood: cox.Likelihood) -> Floats:
    """A row for each event: its covariates less their mean over its risk set."""
    knots = risk_sets(sample).last[sample.event] - 1
    residuals = sample.columns().compress(sample.event, axis=0)
    residuals -= likelihood.event_means(sample.columns()).take(knots, axis=0)
    return residuals


def model_covariance(estimate: CoxEstimate) -> Floats:
    """Of all the columns, with 0 for the aliased ones."""
    if len(estimate.columns) == len(estimate.status):
        return estimate.inverse_information
    covariance = np.zeros((len(estimate.status),) * 2)
    covariance[np.ix_(estimate.columns, estimate.columns)] = estimate.inverse_information
    return covariance


def table(frame: ModelFrame, estimate: CoxEstimate, kind: str, weighted: bool | None) -> Any:
    kind = "scaledsch" if str(kind) == "scaled_schoenfeld" else kind
    check_choice("type", kind, ResidualType)
    sample, names, coef = frame.sample, frame.design.names, estimate.hazards.coef
    likelihood, weights = estimate.hazards.likelihood(sample), sample.case_weights
    weighted = kind.startswith("dfbeta") if weighted is None else weighted
    if kind in ("schoenfeld", "scaledsch"):
        values = schoenfeld_residuals(sample, likelihood)
        if weighted:
            values *= weights[sample.event, None]
        if kind == "scaledsch":
            values = values @ model_covariance(estimate) * len(values) + coef
        return pd.DataFrame(
            values, pd.Index(sample.time[sample.event], name="time"), pd.Index(names), copy=False
        )
    if kind in ("martingale", "deviance", "partial"):
        values = likelihood.gradient() / weights
        if kind == "deviance":
            values = deviance_residuals(sample.event, values)
        if weighted:
            values *= weights
        if kind != "partial":
            return pd.Series(
                sample.in_input_order(values), frame.index.view(), name=kind, copy=False
            )
        names = tuple(frame.design.terms)
        parts = [
            sample.columns(np.array(span)) @ coef[span] for span in frame.design.terms.values()
        ]
        values = (values + np.reshape(parts, (len(names), len(sample)))).T
    else:
        values = likelihood.score_residuals(sample.columns())
        if not weighted and sample.weights is not None:
            values /= weights[:, None]
        if kind != "score":
            covariance = model_covariance(estimate)
            if kind == "dfbetas":
                scale = np.sqrt(covariance.diagonal())
                covariance = covariance / np.where(scale > 0, scale, np.nan)
            values = values @ covariance
    return pd.DataFrame(
        sample.in_input_order(values), frame.index.view(), pd.Index(names), copy=False
    )
