"""Tests between nested Cox models. Robust fits have no valid likelihood ratio, and use Wald's."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import null_space

from riskset.errors import RisksetError
from riskset.formula import ModelFrame
from riskset.formula.syntax import parse
from riskset.inference.coefficients import Status
from riskset.inference.quadratic import (
    ChiSquare,
    chi_square_table,
    generalised_inverse,
    quadratic_form,
)
from riskset.inference.small_sample.tests import likelihood_ratio_test, wald_test
from riskset.models.cox.estimate import CoxEstimate
from riskset.support.arrays import Floats, sum_by
from riskset.support.tolerances import TINY

_NEGLIGIBLE = 1e-8
"""The relative size up to which a contrast's entry, or an unexplained sum of squares, is 0."""


class Candidate(NamedTuple):
    """One of the fits that are compared."""

    frame: ModelFrame
    estimate: CoxEstimate
    robust: bool
    small_sample: bool


def _table(labels: list[str], logliks: list[float], tests: list[ChiSquare]) -> pd.DataFrame:
    """A row for each model. The first has no test, since no model comes before it."""
    table = chi_square_table({str(k + 1): test for k, test in enumerate(tests)})
    table = table.reindex([str(k) for k in range(len(labels))]).astype(float).set_axis(labels)
    table.insert(0, "loglik", logliks)
    return table


def _test(
    large: Candidate, small_loglik: float, contrast: Floats, null: Floats | float
) -> ChiSquare:
    """The test that (coef − null)·contrast is 0, for the larger model's coefficients."""
    sample, estimate, df = large.frame.sample, large.estimate, contrast.shape[1]
    ratio = ChiSquare(2 * (estimate.loglik - small_loglik), df)
    if not df or not (large.robust or large.small_sample):
        return ratio
    infinite = estimate.status[estimate.columns] == Status.INFINITE
    sizes = np.abs(contrast) / np.abs(contrast).max(axis=0, initial=TINY)
    n_infinite = min(int(np.count_nonzero((sizes[infinite] > _NEGLIGIBLE).any(axis=1))), df)
    model, wald = estimate.working_model(sample), ChiSquare(np.nan, df)
    # The sandwich stays small as a coefficient runs to infinity, so any Wald test would reject.
    if not n_infinite:
        difference = (estimate.hazards.coef[estimate.columns] - null) @ contrast
        covariance = contrast[~infinite].T @ model.covariance @ contrast[~infinite]
        if large.robust:
            influence = estimate.influence(sample) @ contrast
            covariance = influence.T @ influence
        wald = ChiSquare(quadratic_form(difference, covariance), df)
        if large.small_sample:
            sandwich = covariance if large.robust else None
            wald = wald_test(wald, model, contrast[~infinite].T, difference, sandwich)
    return wald if large.robust else likelihood_ratio_test(ratio, wald, model, n_infinite)


def by_term(whole: Candidate) -> pd.DataFrame:
    """The sequential tests, for which the model is fitted again up to each of its terms."""
    frame, logliks, tests, df = whole.frame, [whole.estimate.null_loglik], [], 0
    for span in frame.design.terms.values():
        part = whole
        if span.stop < len(whole.estimate.status):
            sample = replace(frame.sample, x=frame.sample.columns(np.arange(span.stop)))
            estimate = CoxEstimate.of(sample, whole.estimate.hazards.ties)
            part = whole._replace(frame=replace(frame, sample=sample), estimate=estimate)
        count = len(part.estimate.columns)
        tests.append(_test(part, logliks[-1], np.eye(count)[:, df:], 0))
        logliks.append(part.estimate.loglik)
        df = count
    return _table(["NULL", *frame.design.terms], logliks, tests)


def _require_same_rows(first: Candidate, second: Candidate) -> None:
    a, b = first.frame.sample, second.frame.sample
    if len(a) != len(b) or not first.frame.index.equals(second.frame.index):
        raise RisksetError(
            f"The fits are on different rows ({len(a):,} and {len(b):,}), so their likelihoods "
            "cannot be compared. Drop the rows with missing values first, and refit both."
        )
    fields = ("positions", "strata", "time", "event", "start", "case_weights")
    is_same = all(np.array_equal(getattr(a, name), getattr(b, name)) for name in fields)
    if not is_same or first.estimate.hazards.ties != second.estimate.hazards.ties:
        raise RisksetError(
            "The fits differ in their rows' outcomes, strata, weights or ties, so their "
            "likelihoods cannot be compared. Make those the same."
        )


def _compare(small: Candidate, large: Candidate) -> ChiSquare:
    """The test of the smaller model within the larger, however each has coded its terms.

    The smaller model's columns, and the difference of the offsets, are regressed on the larger's
    columns within strata. The models are nested if nothing is left over. The hypothesis is then
    that the larger's coefficients have no part outside the span of the regression's coefficients.
    """
    sample, estimate = large.frame.sample, large.estimate
    strata = sample.stratum_codes
    offsets = [
        0 * sample.time if s.offset is None else s.offset for s in (small.frame.sample, sample)
    ]
    inner = np.column_stack(
        [small.frame.sample.columns(small.estimate.columns), offsets[0] - offsets[1]]
    )
    outer = sample.columns(estimate.columns).copy()
    for matrix in (inner, outer):
        matrix -= (sum_by(strata, matrix) / np.maximum(np.bincount(strata), 1)[:, None])[strata]
    mapping = generalised_inverse(outer.T @ outer) @ (outer.T @ inner)
    unexplained = np.square(inner - outer @ mapping).sum(axis=0)
    if (unexplained > _NEGLIGIBLE * np.square(inner).sum(axis=0) + 1e-20).any():
        raise RisksetError(
            "The fits are not nested: the smaller has a term that the larger cannot express. "
            "Compare them with rs.cross_validate."
        )
    scale = outer.std(axis=0)[:, None]
    shared = mapping[:, :-1] * scale / inner[:, :-1].std(axis=0)
    contrast = null_space(shared.T) if shared.size else np.eye(len(scale))
    return _test(large, small.estimate.loglik, contrast * scale, mapping[:, -1])


def between(candidates: Sequence[Candidate]) -> pd.DataFrame:
    tests = []
    for pair in pairwise(candidates):
        _require_same_rows(*pair)
        tests.append(_compare(*sorted(pair, key=lambda candidate: len(candidate.estimate.columns))))
    labels = [f"~ {parse(each.frame.design.formula)[1].text}" for each in candidates]
    return _table(labels, [each.estimate.loglik for each in candidates], tests)
