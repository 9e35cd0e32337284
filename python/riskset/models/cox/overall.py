"""The tests that all of a Cox model's coefficients are 0."""

import numpy as np

from riskset.inference.coefficients import Status
from riskset.inference.quadratic import ChiSquare, quadratic_form
from riskset.inference.small_sample.tests import ScoreParts, likelihood_ratio_test, score_test
from riskset.inference.small_sample.working_model import WorkingModel
from riskset.models.cox.estimate import CoxEstimate
from riskset.models.cox.hazards import TIES
from riskset.support.arrays import Floats, Sample

RATIO, WALD = "Likelihood ratio test", "Wald test"
SCORE, ROBUST = "Score (logrank) test", "Robust score test"


def overall_tests(
    sample: Sample, estimate: CoxEstimate, wald: ChiSquare, robust: bool, small_sample: bool
) -> dict[str, ChiSquare]:
    """The likelihood ratio, Wald and score tests, and for a robust fit the robust score test.

    `wald` is the test of the coefficients that have a finite standard error. It is reported only if
    those are all of them.
    """
    df, n_infinite = len(estimate.columns), np.count_nonzero(estimate.status == Status.INFINITE)
    null = WorkingModel(
        sample=sample,
        covariates=sample,
        columns=estimate.columns,
        coef=0 * estimate.hazards.coef,
        ties=TIES[estimate.hazards.ties],
    )

    def corrected(usual: ChiSquare, sandwich: tuple[Floats, Floats] | None = None) -> ChiSquare:
        score = null.likelihood.gradient() @ null.x
        information = null.likelihood.information(null.x)
        parts = ScoreParts(
            null.largest_score,
            lambda multipliers: null.x @ multipliers[:, None],
            lambda multipliers: null.event_scores(null.x @ multipliers[:, None]),
        )
        return score_test(usual, null, score, information, parts, null.overfitting, sandwich)

    tests = {
        RATIO: ChiSquare(2 * (estimate.loglik - estimate.null_loglik), df),
        WALD: wald if wald.df == df else ChiSquare(np.nan, df),
        SCORE: ChiSquare(estimate.score_test, df),
    }
    if robust:
        scores = null.likelihood.score_residuals(null.x)
        units = sample.by_unit(scores)
        tests[ROBUST] = ChiSquare(quadratic_form(scores.sum(axis=0), units.T @ units), df)
        if small_sample:
            tests[ROBUST] = corrected(tests[ROBUST], (np.eye(df), units))
    elif small_sample and (n_infinite or wald.corrected_p is not None):
        tests[RATIO] = likelihood_ratio_test(tests[RATIO], wald, null, int(n_infinite))
        tests[SCORE] = corrected(tests[SCORE])
    return tests
