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
    """sign(M)·√(−2(M + δ·log(δ − M))), for the martingale residuals M and event flags δ."""
    with np.errstate(divide="ignore"):
        logs = np.log(np.where(event, np.maximum(1 - martingale, 0), 1))
    return np.sign(martingale) * np.sqrt(np.maximum(-2 * (martingale + logs), 0))


def schoenfeld_residuals(sample: Sample, likelihood: cox.Likelihood) -> Floats:
    """A row for each event: its covariates less their mean over its risk set."""
    event_time = risk_sets(sample).last[sample.event] - 1
    residuals = sample.columns().compress(sample.event, axis=0)
    residuals -= likelihood.event_means(sample.columns()).take(event_time, axis=0)
    return residuals


def model_covariance(estimate: CoxEstimate) -> Floats:
    """The inverse information for all of the design's columns, with 0 for the aliased ones."""
    covariance = np.zeros((len(estimate.status),) * 2)
    covariance[np.ix_(estimate.columns, estimate.columns)] = estimate.inverse_information
    return covariance


def table(frame: ModelFrame, estimate: CoxEstimate, kind: str, weighted: bool | None) -> Any:
    """The residuals of one kind, labelled, and with the rows in the order of the data."""
    kind = "scaledsch" if str(kind) == "scaled_schoenfeld" else kind
    check_choice("type", kind, ResidualType)
    sample, names, coef = frame.sample, frame.design.names, estimate.hazards.coef
    likelihood, weights = estimate.hazards.likelihood(sample), sample.case_weights
    index = frame.index.view()
    weighted = kind.startswith("dfbeta") if weighted is None else weighted
    if kind in ("schoenfeld", "scaledsch"):
        values = schoenfeld_residuals(sample, likelihood)
        if weighted:
            values *= weights[sample.event, None]
        if kind == "scaledsch":
            values = values @ model_covariance(estimate) * len(values) + coef
        times = pd.Index(sample.time[sample.event], name="time")
        return pd.DataFrame(values, times, pd.Index(names), copy=False)
    if kind in ("martingale", "deviance", "partial"):
        values = likelihood.gradient() / weights
        if kind == "deviance":
            values = deviance_residuals(sample.event, values)
        if weighted:
            values *= weights
        if kind != "partial":
            return pd.Series(sample.in_input_order(values), index, name=kind)
        names = tuple(frame.design.terms)
        spans = frame.design.terms.values()
        parts = [sample.columns(np.array(span)) @ coef[span] for span in spans]
        values = (values + np.reshape(parts, (len(names), len(sample)))).T
    else:
        values = likelihood.score_residuals(sample.columns())
        if not weighted:
            values /= weights[:, None]
        if kind != "score":
            covariance = model_covariance(estimate)
            if kind == "dfbetas":
                scale = np.sqrt(covariance.diagonal())
                covariance = covariance / np.where(scale > 0, scale, np.nan)
            values = values @ covariance
    return pd.DataFrame(sample.in_input_order(values), index, pd.Index(names), copy=False)
