"""Corrected p-values for Wald, likelihood ratio and score tests of several coefficients.

The statistics stay as they are. Each p is the usual one unless few events or units inform it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri, fdtrc

from riskset.inference.quadratic import ChiSquare, generalised_inverse, inverse_root, quadratic_form
from riskset.inference.small_sample.estimates import needs_correction
from riskset.inference.small_sample.events import (
    FEWEST_EVENTS,
    LARGEST_SIZE,
    chi_square_p,
    poisson_tail,
)
from riskset.inference.small_sample.leverage import Shortfall
from riskset.inference.small_sample.working_model import WorkingModel
from riskset.support.arrays import Floats

# A score is normal enough if each event holds less than this share of its variance.
_AMPLE_SHARE = 0.01


def _joint_shortfall(model: WorkingModel, contrasts: Floats, covariance: Floats) -> Shortfall:
    """Of the contrasts' sandwich `covariance`, as a Wishart matrix (Tipton and Pustejovsky 2015).

    The mean is over the combinations that are uncorrelated under both the sandwich and the model,
    so it does not depend on how the hypothesis was written. No test is left where df is 0.
    """
    root = inverse_root(contrasts @ model.covariance @ contrasts.T)
    _, vectors = np.linalg.eigh(root.T @ covariance @ root)
    each = model.shortfall((root @ vectors).T @ contrasts, is_sandwich=True)
    with np.errstate(divide="ignore"):
        df = 1 / np.mean(1 / each.df)
    if df <= len(vectors) - 1 or model.n_units <= len(vectors):
        df = 0
    return Shortfall(np.array([each.inflation.mean()]), np.array([df]))


def _hotelling(chisq: float, df: int, shortfall: Shortfall) -> tuple[float, Shortfall]:
    """The p of Hotelling's T², and the shortfall at which one coefficient would err as much."""
    units, inflation = float(shortfall.df[0]), float(shortfall.inflation[0])
    if units == np.inf:
        return ChiSquare(chisq, df).p, shortfall
    spare = units - df + 1
    p = fdtrc(df, spare, chisq / inflation * spare / (units * df))
    return float(p), shortfall._replace(df=np.array([spare / df]))


def wald_test(
    usual: ChiSquare,
    model: WorkingModel,
    contrasts: Floats,
    estimate: Floats,
    sandwich: Floats | None = None,
    least: Floats | None = None,
) -> ChiSquare:
    """The test that the contrasts' `estimate` is 0. `sandwich` is their covariance, if it is one.

    `least` is the model-based covariance of estimates that are not on the working model's scale.
    """
    df = usual.df
    if not df or not usual.chisq > 0:
        return usual
    covariance = contrasts @ model.covariance @ contrasts.T if least is None else least
    strongest = generalised_inverse(covariance) @ estimate
    counts, variance = model.events_behind((strongest @ contrasts)[None], sandwich is not None)
    shortfall, by_units = Shortfall.none(1), usual.p
    if sandwich is not None:
        shortfall = _joint_shortfall(model, contrasts, sandwich)
        if not shortfall.df[0]:
            return ChiSquare(np.nan, df)
        by_units, shortfall = _hotelling(usual.chisq, df, shortfall)
    if not needs_correction(counts, shortfall, model.overfitting, df)[0]:
        return usual
    signal = strongest @ estimate
    z = signal / np.sqrt((variance if least is None else signal) * model.overfitting + 1e-300)
    return usual._replace(corrected_p=max(by_units, chi_square_p(counts.upper_tail(z), df)[0]))


def likelihood_ratio_test(
    usual: ChiSquare, wald: ChiSquare, model: WorkingModel, n_infinite: int
) -> ChiSquare:
    """`wald` tests the finite ones among the same coefficients.

    A group without events has the exact p = e^(−expected), and adds twice its expected events to
    the statistic. So each infinite coefficient counts as two degrees of freedom.
    """
    if not n_infinite and wald.corrected_p is None:
        return usual
    p = chdtrc(usual.df + n_infinite, max(usual.chisq, 0) / model.overfitting)
    return usual._replace(corrected_p=float(p if n_infinite else max(p, wald.p)))


class ScoreParts(NamedTuple):
    """What a score test needs to know of a combination of its scores, given the multipliers."""

    largest: Callable[[Floats], Floats]
    """A quick bound on any event's part in it."""
    covariate: Callable[[Floats], Floats]
    """(n, 1): the covariate whose score it is, leaving aside any weights for time."""
    by_event: Callable[[Floats], Floats]
    """(events, 1): each event's part in it."""


def score_test(
    usual: ChiSquare,
    model: WorkingModel,
    score: Floats,
    information: Floats,
    parts: ScoreParts,
    overfitting: float,
    sandwich: tuple[Floats, Floats] | None = None,
) -> ChiSquare:
    """`model` is the null's. `sandwich` holds the contrasts tested, and the units' scores."""
    df = usual.df
    if not df or not usual.chisq > 0:
        return usual
    inverse = generalised_inverse(information)
    strongest = inverse @ score
    variance = signal = float(strongest @ score)
    observed, third = variance, 0.0
    if sandwich is not None or parts.largest(strongest) ** 2 > _AMPLE_SHARE * variance:
        by_event = parts.by_event(strongest)[:, 0]
        squares = model.event_copies * by_event**2
        observed, third = float(squares.sum()), float(squares @ by_event)
    is_few, by_units = False, usual.p
    if sandwich is not None:
        contrasts, units = sandwich
        # Like a Wald test's sandwich, this one leaves out the effect that the data show.
        units = units - model.fitted_scores(model.x @ contrasts.T, score)
        covariance = units.T @ units
        shortfall = _joint_shortfall(model, contrasts, inverse @ covariance @ inverse)
        if not shortfall.df[0]:
            return ChiSquare(np.nan, df)
        by_units, shortfall = _hotelling(quadratic_form(score, covariance), df, shortfall)
        variance *= float(model.least_dispersion(parts.covariate(strongest))[0])
        # A group with no events has small residuals of one sign, which look very precise.
        is_few = shortfall.size[0] > LARGEST_SIZE or observed < variance / 2
    jump = third / (observed + 1e-300) / np.sqrt(variance)
    critical = np.sqrt(chdtri(df, 0.05) / overfitting)
    size = np.mean([chi_square_p(poisson_tail(critical, j, True), df) for j in (jump, -jump)])
    if not (is_few or size > LARGEST_SIZE or jump > FEWEST_EVENTS**-0.5):
        return usual
    z = signal / np.sqrt(variance * overfitting)
    # On the side of too few events the Poisson tail is the lighter, and the normal one stands.
    by_events = float(chi_square_p(poisson_tail(z, max(jump, 0)), df))
    return usual._replace(corrected_p=max(by_units, by_events))
