"""What an extended hazard fit says about its terms and submodels, as tests and in plain words."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from riskset.inference.quadratic import ChiSquare
from riskset.report.chi_square import chi_square_cells
from riskset.report.numbers import format_column, format_p
from riskset.report.page import Block, Table
from riskset.report.summary import Summary
from riskset.support.arrays import Flags, Floats
from riskset.support.phrases import listed

_LEVEL = 0.05
_NAMES = {"cox": "proportional hazards", "aft": "accelerated failure time"}
_NAMES |= {"ah": "accelerated hazards"}

MEANINGS = {
    "eh": "The hazard is baseline(t * exp(time part)) * exp(hazard part).",
    "aft": "A time ratio, exp(-coef), above 1 means longer survival.",
    "ah": "A speed ratio, exp(coef), above 1 moves faster through the baseline hazard.",
}
NO_INTERVALS = (
    "The likelihood estimator has no intervals for this model: smoothing biases it, so they "
    'would miss the truth. Use estimator="score".'
)


def term_tests(
    known: Flags, terms: dict[str, range], wald_test: Callable[[Floats], ChiSquare]
) -> pd.DataFrame:
    """For each term, Wald tests that its time part is 0, its hazard part is 0, and they are equal.

    `known` marks those of the 2p coefficients that have a finite standard error.
    """
    rows, p = {}, len(known) // 2
    for term, span in terms.items():
        columns = np.array([j for j in span if known[j] and known[p + j]], np.intp)
        if not len(columns):
            rows[term] = [np.nan, np.nan, np.nan, "cannot tell"]
            continue
        time, hazard = (np.eye(2 * p)[columns + shift] for shift in (0, p))
        values = [wald_test(contrast).p for contrast in (time, hazard, time - hazard)]
        acts = ["no clear part", "time scale", "hazard", "both"]
        rows[term] = [*values, acts[(values[0] < _LEVEL) + 2 * (values[1] < _LEVEL)]]
    names = ["p_time", "p_hazard", "p_equal", "acts_on"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=names)


def term_blocks(tests: pd.DataFrame) -> list[Block]:
    headings = {"p_time": "p(time = 0)", "p_hazard": "p(hazard = 0)", "p_equal": "p(equal)"}
    columns = {heading: list(map(format_p, tests[name])) for name, heading in headings.items()}
    return [Table(list(tests.index), columns | {"acts on": list(tests["acts_on"])}, "Term")]


def submodel_blocks(tests: dict[str, ChiSquare]) -> list[Block]:
    rejected = [_NAMES[name] for name, test in tests.items() if test.p < _LEVEL]
    standing = [_NAMES[name] for name, test in tests.items() if test.p >= _LEVEL]
    sentences = [f"At the 5% level the data reject: {listed(rejected)}."] if rejected else []
    if standing:
        subject = "They are" if rejected else "At the 5% level the data are"
        sentences.append(f"{subject} compatible with: {listed(standing)}.")
    cells = chi_square_cells({_NAMES[name]: test for name, test in tests.items()}, "Submodel")
    return [cells, sentences]


def unidentified_blocks(model: str, cox: Summary) -> list[Block]:
    cause = "separate the time part from the hazard part" if model == "eh" else "fix the time part"
    columns = {"hazard ratio": "ratio", "lower .95": "ratio_lower", "upper .95": "ratio_upper"}
    cells = {heading: format_column(cox.table[name]) for heading, name in columns.items()}
    return [
        [
            f"Not identified: these data cannot {cause}, as when the baseline is nearly Weibull or "
            "events are few. The estimates above are one of many that fit, and their intervals are "
            "infinite. Survival curves are still determined, and so are the hazard ratios averaged "
            "over follow-up (Cox's, with robust limits):"
        ],
        Table(list(cox.table.index), cells),
    ]
