"""Plots of survival curves, with censor marks and numbers at risk, and of baseline hazards."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from riskset.errors import RisksetError
from riskset.report.plots import style
from riskset.support.arrays import Floats
from riskset.support.phrases import shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CURVES = 28
_MOST_TIMES = 3000
_MOST_MARKS = 300
_ROW_POINTS = 13


def check_count(count: int) -> None:
    if not 0 < count <= _MOST_CURVES:
        raise RisksetError(
            f"A plot can tell from 1 curve up to the limit of {_MOST_CURVES} apart, not {count:,}. "
            "Choose some rows for newdata, or fewer groups."
        )


def thinned(times: Floats, ends: Floats, origin: float) -> Floats:
    """As many of the ascending times as a figure can show, with the origin and the curves' ends."""
    return np.union1d(times[:: -(-len(times) // _MOST_TIMES)], np.append(ends, origin))


def steps(
    parts: Sequence[pd.DataFrame],
    names: Sequence[object],
    quantity: str,
    level: float,
    band: bool,
    ax: Axes | None,
) -> Axes:
    """A step curve for each part, which has `time`, `estimate`, and perhaps `lower` and `upper`."""
    ax, lines, note = style.axes(ax, (6.4, 4.8)), [], None
    for number, part in enumerate(parts):
        look = style.line(number)
        known = part.dropna(subset="estimate")  # A step would run on to the first unknown time.
        lines += ax.step(known["time"], known["estimate"], where="post", **look)
        if "lower" in part:
            limits = part["lower"], part["upper"]
            ax.fill_between(part["time"], *limits, step="post", color=look["color"], **style.SHADE)
            kind = "simultaneous band" if band else "pointwise interval"
            note = f"Shaded: {level * 100:g}% {kind}"
    ax.margins(x=0.01)
    ax.set_ylim(0, 1.02 if quantity == "Survival" else None)
    style.label(ax, "Time", quantity, note)
    if any(name != "" for name in names):
        style.legend(ax, lines, names)
    return ax


def mark_censoring(ax: Axes, parts: Sequence[pd.DataFrame], censored: Sequence[Floats]) -> None:
    for number, (part, times) in enumerate(zip(parts, censored, strict=True)):
        times = np.unique(times)
        times = times[:: len(times) // _MOST_MARKS + 1]
        heights = part["estimate"].to_numpy()[np.searchsorted(part["time"], times, "right") - 1]
        colour = style.line(number)["color"]
        ax.plot(times, heights, "|", color=colour, markersize=6, markeredgewidth=0.8)


def set_ticks(ax: Axes, times: Floats | None) -> Floats:
    """Fixes the ticks, so that numbers written under them stay there."""
    low, high = ax.get_xlim()
    if times is None:
        from matplotlib.ticker import MaxNLocator

        times = np.asarray(MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(low, high))
        times = times[(times >= low) & (times <= high)]
    ax.set_xticks(times)
    return times


def at_risk(ax: Axes, times: Floats, numbers: Floats, names: Sequence[str], coloured: bool) -> None:
    """Writes the (groups, times) `numbers` at risk under the axis, a line for each group."""

    def write(text: str, x: float, row: int, on_axis: bool, **look: Any) -> None:
        ax.annotate(
            text,
            (x, 0),
            (0 if on_axis else -margin, -40 - _ROW_POINTS * row),
            xycoords=("data", "axes fraction") if on_axis else "axes fraction",
            textcoords="offset points",
            ha="center" if on_axis else "right",
            va="top",
            fontsize="small",
            annotation_clip=False,
            **style.PLAIN,
            **look,
        )

    margin = 8 + 3 * len(f"{numbers.max():,.0f}")
    write("At risk", 0, 0, False, fontweight="bold")
    for row, (name, counts) in enumerate(zip(names, numbers, strict=True), int(len(names) > 1)):
        if len(names) > 1:
            colour = style.line(row - 1)["color"] if coloured else "black"
            write(shortened(name, 32), 0, row, False, color=colour)
        for time, count in zip(times, counts, strict=True):
            write(f"{count:,.0f}", time, row, True)


def baseline(table: pd.DataFrame, cumulative: bool, ax: Axes | None) -> Axes:
    groups = (
        dict(list(table.groupby("strata", observed=True))) if "strata" in table else {"": table}
    )
    check_count(len(groups))
    ax, lines = style.axes(ax), []
    for number, part in enumerate(groups.values()):
        # The last events of an extended hazard fit lie far out, where little is known.
        part = part[: len(part) - len(part) // 100 : len(part) // _MOST_TIMES + 1]
        look = style.line(number, drawstyle="steps-post" if cumulative else "default")
        lines += ax.plot(part["time"], part["hazard" if cumulative else "rate"], **look)
    ax.set_ylim(bottom=0)
    style.label(ax, "Time", f"{'Cumulative' if cumulative else 'Smoothed'} baseline hazard")
    if len(groups) > 1:
        style.legend(ax, lines, groups)
    return ax
