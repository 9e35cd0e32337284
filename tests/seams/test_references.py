"""Coefficients can take their limits and p-values from a profile likelihood."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy import optimize, stats

from riskset.inference.coefficients import Coefficients
from riskset.report.summary import Commentary, Summary

EVENTS, TIME_AT_RISK = np.array([2, 9]), np.array([40.0, 30.0])
LOG_RATIO = np.log(EVENTS[1] / EVENTS[0] * TIME_AT_RISK[0] / TIME_AT_RISK[1])
SE = np.sqrt(np.sum(1 / EVENTS))


def deviance(log_ratio):
    """Of two groups' ratio of constant hazards, with the first group's hazard profiled out."""
    exposure = TIME_AT_RISK * np.exp([0, log_ratio])
    return 2 * EVENTS @ np.log(EVENTS / (EVENTS.sum() * exposure / exposure.sum()))


@dataclass(frozen=True)
class Profile:
    """A `Reference` for the first of two coefficients."""

    applies = np.array([True, False])
    df = np.full(2, np.inf)

    def p(self, z, estimate):
        return np.array([stats.chi2.sf(deviance(0), 1), np.nan])

    def margins(self, se, level):
        def excess(margin, sign):
            return deviance(LOG_RATIO + sign * margin) - stats.chi2.ppf(level, 1)

        return tuple(np.array([optimize.brentq(excess, 0, 20, (s,)), np.nan]) for s in (-1, 1))


def test_a_summary_shows_profile_limits_beside_normal_ones():
    usual = Coefficients.of(np.full(2, LOG_RATIO), np.zeros(2, np.int8), SE**2 * np.eye(2))
    coefficients = replace(usual, correction=Profile())
    table = coefficients.table(pd.Index(["profile", "normal"]), 0.9, 1)

    # Given their total, the events are binomial, with the same likelihood for the ratio.
    def likelihood_ratio(ratio):
        odds = ratio * TIME_AT_RISK[1] / TIME_AT_RISK[0]
        best, other = stats.binom.logpmf(9, 11, [9 / 11, odds / (1 + odds)])
        return 2 * (best - other)

    profile, normal = table.loc["profile"], table.loc["normal"]
    at_limits = [likelihood_ratio(profile[end]) for end in ("ratio_lower", "ratio_upper")]
    assert_allclose(at_limits, stats.chi2.ppf(0.9, 1))
    assert profile["upper"] - LOG_RATIO > LOG_RATIO - profile["lower"] + 0.2
    assert_allclose(profile["p"], stats.chi2.sf(likelihood_ratio(1), 1))
    assert_allclose(normal[["lower", "upper"]], stats.norm.interval(0.9, LOG_RATIO, SE))
    assert_allclose(normal["p"], 2 * stats.norm.sf(LOG_RATIO / SE))

    lines = str(Summary(table, 0.9, coefficients, lambda: Commentary([]))).splitlines()
    marked = [line.split()[0] for line in lines if "†" in line]
    assert marked == ["profile", "†"]
