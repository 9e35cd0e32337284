"""Sorting rows and filling the design matrix. The headers in cpp/design hold the contracts."""

from collections.abc import Sequence

from riskset.arrays import Codes, Floats, Indices

def not_finite(columns: Sequence[Floats], rows: int, /) -> list[int]:
    """The places in `columns` of those that hold a NaN or an infinity."""

def scatter(columns: Sequence[Floats], targets: Indices, places: Indices, x: Floats) -> None: ...
def centre(x: Floats, weights: Floats | None) -> Floats: ...
def merge_ties(times: Floats, order: Indices, /) -> tuple[Floats, Codes]: ...
def order_by(keys: Sequence[Codes], /) -> Indices:
    """The stable order by the first key, then the second, and so on."""
