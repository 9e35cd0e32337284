"""Chi-square tests as printed tables."""

from collections.abc import Mapping

import numpy as np

from riskset.inference.quadratic import ChiSquare
from riskset.report.numbers import format_p
from riskset.report.page import Table


def chi_square_cells(tests: Mapping[str, ChiSquare], corner: str = "") -> Table:
    columns = {
        "chisq": ["NA" if np.isnan(test.chisq) else f"{test.chisq:.2f}" for test in tests.values()],
        "df": [str(test.df) for test in tests.values()],
        "p": [format_p(test.p) for test in tests.values()],
    }
    return Table(list(tests), columns, corner)
