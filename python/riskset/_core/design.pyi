"""Sorting rows and filling the design matrix. The headers in cpp/design hold the contracts."""

from collections.abc import Callable, Sequence

from riskset.support.arrays import Codes, Flags, Floats, Indices

def not_finite(columns: Sequence[Floats], rows: int, /) -> list[int]:
    """The places in `columns` of those that hold a NaN or an infinity."""

def scatter(
    columns: Sequence[Floats], length: int, targets: Indices, rows: Indices, x: Floats
) -> None: ...
def centre(x: Floats, weights: Floats | None) -> Floats: ...
def ascending(values: Floats, /) -> tuple[Indices, Floats]:
    """The stable order of `values`, and the values in that order."""

def sort_rows(
    time: Floats, start: Floats | None, strata: Codes | None, /
) -> tuple[Indices, Floats, Floats | None]:
    """The stable order by stratum and time, the times in that order, and the starts in their own.

    Near-ties among all the times and starts become exact.
    """

def whole_levels(values: Floats, /) -> tuple[Codes, tuple[str, ...]] | None:
    """A factor's codes and labels; None unless the values are whole and in a narrow range."""

def unused_levels(codes: Codes, count: int, chosen: Flags | None, /) -> list[int]: ...
def episodes(
    entry: Floats, stop: Floats, event: Floats, cuts: Floats, check_count: Callable[[int], None], /
) -> tuple[Indices, Floats]:
    """Each episode's (row, number) and (start, stop, event), once their count has been checked."""
