"""Tests between nested Cox models. Robust fits have no valid likelihood ratio, and use Wald's."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.linalg import null_space

from riskset.arrays import Floats, Sample
from riskset.errors import RisksetError
from riskset.formula import ModelFrame
from riskset.formula.syntax import parse
from riskset.inference.coefficients import Status
from riskset.inference.noise import sum_by
from riskset.inference.quadratic import (
    ChiSquare,
    chi_square_table,
    generalised_inverse,
    quadratic_form,
)
from riskset.models.cox.estimate import CoxEstimate

Candidate = tuple[ModelFrame, CoxEstimate, bool]
"""With whether it is robust."""


def _table(labels: list[str], logliks: list[float], tests: list[ChiSquare]) -> pd.DataFrame:
    table = chi_square_table({str(k + 1): test for k, test in enumerate(tests)})
    table = table.reindex([str(k) for k in range(len(labels))]).astype(float).set_axis(labels)
    table.insert(0, "loglik", logliks)
    return table


def _wald(
    sample: Sample, estimate: CoxEstimate, contrast: Floats, null: Floats | float
) -> ChiSquare:
    # The sandwich stays small as a coefficient runs to infinity, so any such test would reject.
    sizes = np.abs(contrast) / np.abs(contrast).max(axis=0, initial=1e-300)
    if (sizes[estimate.status[estimate.columns] == Status.INFINITE] > 1e-8).any():
        return ChiSquare(np.nan, contrast.shape[1])
    influence = estimate.influence(sample) @ contrast
    away = (estimate.hazards.coef[estimate.columns] - null) @ contrast
    return ChiSquare(quadratic_form(away, influence.T @ influence), contrast.shape[1])


def by_term(frame: ModelFrame, whole: CoxEstimate, robust: bool) -> pd.DataFrame:
    logliks, tests, df = [whole.null_loglik], [], 0
    for span in frame.design.terms.values():
        sample, estimate = frame.sample, whole
        if span.stop < len(whole.status):
            sample = replace(sample, x=np.ascontiguousarray(sample.x[:, : span.stop]))
            estimate = CoxEstimate.of(sample, whole.hazards.ties)
        count = len(estimate.columns)
        ratio = ChiSquare(2 * (estimate.loglik - logliks[-1]), count - df)
        tests.append(_wald(sample, estimate, np.eye(count)[:, df:], 0) if robust else ratio)
        logliks.append(estimate.loglik)
        df = count
    return _table(["NULL", *frame.design.terms], logliks, tests)


def _require_same_rows(first: Candidate, second: Candidate) -> None:
    a, b = first[0].sample, second[0].sample
    if len(a) != len(b) or not first[0].index.equals(second[0].index):
        raise RisksetError(
            f"The fits are on different rows ({len(a):,} and {len(b):,}), so their likelihoods "
            "cannot be compared. Drop the rows with missing values first, and refit both."
        )
    fields = ("positions", "strata", "time", "event", "start", "case_weights")
    is_same = all(np.array_equal(getattr(a, name), getattr(b, name)) for name in fields)
    if not is_same or first[1].hazards.ties != second[1].hazards.ties:
        raise RisksetError(
            "The fits differ in their rows' outcomes, strata, weights or ties, so their "
            "likelihoods cannot be compared. Make those the same."
        )


def _compare(small: Candidate, large: Candidate) -> ChiSquare:
    sample, estimate = large[0].sample, large[1]
    strata = sample.stratum_codes
    offsets = [0 * sample.time if s.offset is None else s.offset for s in (small[0].sample, sample)]
    inner = np.column_stack([small[0].sample.x[:, small[1].columns], offsets[0] - offsets[1]])
    outer = sample.x[:, estimate.columns]
    for matrix in (inner, outer):
        matrix -= (sum_by(strata, matrix) / np.maximum(np.bincount(strata), 1)[:, None])[strata]
    mapping = generalised_inverse(outer.T @ outer) @ (outer.T @ inner)
    if (
        np.square(inner - outer @ mapping).sum(axis=0) > 1e-8 * np.square(inner).sum(axis=0) + 1e-20
    ).any():
        raise RisksetError(
            "The fits are not nested: the smaller has a term that the larger cannot express. "
            "Compare them with rs.cross_validate."
        )
    if not large[2]:
        df = len(estimate.columns) - len(small[1].columns)
        return ChiSquare(2 * (estimate.loglik - small[1].loglik), df)
    scale = outer.std(axis=0)[:, None]
    shared = mapping[:, :-1] * scale / inner[:, :-1].std(axis=0)
    contrast = null_space(shared.T) if shared.size else np.eye(len(scale))
    return _wald(sample, estimate, contrast * scale, mapping[:, -1])


def between(candidates: Sequence[Candidate]) -> pd.DataFrame:
    tests = []
    for pair in pairwise(candidates):
        _require_same_rows(*pair)
        tests.append(_compare(*sorted(pair, key=lambda candidate: len(candidate[1].columns))))
    labels = [f"~ {parse(frame.design.formula)[1].text}" for frame, _, _ in candidates]
    return _table(labels, [estimate.loglik for _, estimate, _ in candidates], tests)
