"""Chi-square tests as printed tables."""

from collections.abc import Mapping

import numpy as np

from riskset.inference.quadratic import ChiSquare
from riskset.report.numbers import format_p
from riskset.report.page import Table
from riskset.support.phrases import listed

MARK = "†"
CORRECTED = f"{MARK} Corrected for few events or independent units; small_sample=False gives R's."


def chi_square_cells(tests: Mapping[str, ChiSquare], corner: str = "") -> Table:
    columns = {
        "chisq": ["NA" if np.isnan(test.chisq) else f"{test.chisq:.2f}" for test in tests.values()],
        "df": [str(test.df) for test in tests.values()],
        "p": [format_p(test.p) for test in tests.values()],
    }
    if any(test.corrected_p is not None for test in tests.values()):
        columns[""] = [MARK * (test.corrected_p is not None) for test in tests.values()]
    return Table(list(tests), columns, corner)


def chi_square_notes(tests: Mapping[str, ChiSquare]) -> list[str]:
    withheld = [name for name, test in tests.items() if np.isnan(test.chisq)]
    return [
        *[CORRECTED] * any(test.corrected_p is not None for test in tests.values()),
        *[f"Too few events or independent units to test: {listed(withheld)}."] * bool(withheld),
    ]
