"""Numbers as text."""

import math
from collections.abc import Iterable

import pandas as pd


def format_number(value: float, digits: int = 4) -> str:
    """The value to that many significant digits, in plain notation wherever that is short."""
    if not math.isfinite(value):
        return "NA" if math.isnan(value) else "Inf" if value > 0 else "-Inf"
    if value == 0:
        return "0"
    exponent = int(f"{value:.{digits - 1}e}".partition("e")[2])
    if not -4 <= exponent < 7:
        return f"{value:.{digits - 2}e}"
    return f"{value:.{max(digits - 1 - exponent, 0)}f}"


def format_column(values: Iterable[float], digits: int = 4) -> list[str]:
    """The values with one number of decimals, unless their sizes differ too much for that."""
    values = list(values)
    sizes = [math.floor(math.log10(abs(v))) for v in values if math.isfinite(v) and v != 0]
    if not sizes or max(sizes) - min(sizes) > 4 or min(sizes) < -5 or max(sizes) > 6:
        return [format_number(value, digits) for value in values]
    decimals = max(digits - 1 - max(sizes), 1 - min(sizes), 0)
    return [f"{v:.{decimals}f}" if math.isfinite(v) else format_number(v) for v in values]


def format_p(p: float) -> str:
    if p < 2e-16:
        return "<2e-16"
    return f"{p:.1e}" if p < 1e-4 else format_number(p, 3 if p >= 0.01 else 2)


def decimal_cells(table: pd.DataFrame) -> dict[str, list[str]]:
    """Each column of scores or probabilities as text, to three decimals."""
    return {
        str(name): ["NA" if math.isnan(value) else f"{value:.3f}" for value in column]
        for name, column in table.items()
    }


def format_count(value: float) -> str:
    """A count, weighted or not, or a time."""
    return "NA" if math.isnan(value) else f"{value:.0f}" if abs(value) >= 1e5 else f"{value:.5g}"
