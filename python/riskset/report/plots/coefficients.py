"""Plots of coefficients: the forest plot, and their drift over time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from riskset.report.numbers import format_number
from riskset.report.plots import style
from riskset.report.summary import coefficient_labels
from riskset.support.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ROWS = 50
_MOST_POINTS = 3000


def _ratio_text(row: Any) -> str:
    if np.isnan(row.estimate):
        return "not estimable"
    if np.isnan(row.se):
        return "not selected" if row.estimate == 0 else format_number(row.ratio, 3)
    ratio, lower, upper = (
        format_number(x, 3) for x in (row.ratio, row.ratio_lower, row.ratio_upper)
    )
    return f"{ratio} ({lower} to {upper})"


def forest(table: pd.DataFrame, ratio_name: str, level: float, ax: Axes | None) -> Axes:
    from_total = len(table)
    if len(table) > _MOST_ROWS:
        table = table[table["estimate"].fillna(0) != 0]
        table = table[table["p"].fillna(1).rank(method="first") <= _MOST_ROWS]
    ax, rows = style.axes(ax, (7.2, 1.3 + 0.27 * len(table))), np.arange(len(table))
    from matplotlib.ticker import FuncFormatter, NullLocator

    ratios = table[["ratio", "ratio_lower", "ratio_upper"]].to_numpy()
    seen = np.log(np.append(ratios[(ratios > 1e-4) & (ratios < 1e4)], [0.95, 1.05]))
    low, high = np.exp([seen.min() - np.ptp(seen) / 20, seen.max() + np.ptp(seen) / 20])
    drawn = (
        (table["estimate"].fillna(0) != 0).to_numpy() & (ratios[:, 0] > low) & (ratios[:, 0] < high)
    )
    ax.hlines(rows, *np.clip(ratios[:, 1:], low, high).T, color=style.PALETTE[0], linewidth=1.4)
    ax.plot(ratios[drawn, 0], rows[drawn], "s", color=style.PALETTE[0], markersize=5)
    ax.axvline(1, **style.GUIDE)
    ax.set(xscale="log", xlim=(low, high))
    for ladder in (
        [0.8, 0.9, 0.95, 1, 1.05, 1.1, 1.25],
        [0.5, 0.7, 1, 1.5, 2],
        [0.1, 0.2, 0.5, 1, 2, 5, 10],
        np.logspace(-4, 4, 9),
    ):
        if low >= 0.75 * ladder[0] and high <= 1.35 * ladder[-1]:
            break
    ax.set_xticks([tick for tick in ladder if low <= tick <= high])
    ax.xaxis.set(major_formatter=FuncFormatter(lambda x, _: f"{x:g}"), minor_locator=NullLocator())
    style.label_rows(ax, coefficient_labels(table.index))
    ax.spines["left"].set_visible(False)
    for place, row in enumerate(table.itertuples()):
        ax.annotate(
            _ratio_text(row),
            (1.02, place),
            xycoords=("axes fraction", "data"),
            va="center",
            fontsize="small",
        )
    title = f"{len(table)} of {from_total:,} coefficients" if len(table) < from_total else None
    limits = f" ({level * 100:g}% interval)" if table["se"].notna().any() else ""
    style.label(ax, ratio_name + limits, title=title)
    return ax


class ResidualPanel(NamedTuple):
    name: str
    coef: float
    residuals: Floats
    smooth: Floats
    se: Floats


def schoenfeld(
    panels: Sequence[ResidualPanel], at: Floats, times: Floats, grid: Floats, ax: Axes | None
) -> Any:
    """The events lie at `at` on the axis, which is labelled with their `times`."""
    across = 1 if len(panels) == 1 else 2 if len(panels) in (2, 4) else 3
    down, order = -(-len(panels) // across), np.argsort(at)
    if len(panels) == 1:
        axes = [style.axes(ax)]
    else:
        figure = style.figure((3.3 * across, 2.7 * down))
        axes = [style.axes(figure.add_subplot(down, across, k + 1)) for k in range(len(panels))]
    ticks = np.interp(np.linspace(grid[0], grid[-1], 9)[1::2], at[order], times[order])
    ticks = np.unique([float(f"{tick:.2g}") for tick in ticks])
    shown = slice(None, None, len(at) // _MOST_POINTS + 1)
    for ax, panel in zip(axes, panels, strict=True):
        ax.plot(at[shown], panel.residuals[shown], ".", color="0.65", markersize=2.5)
        limits = panel.smooth - 1.96 * panel.se, panel.smooth + 1.96 * panel.se
        ax.fill_between(grid, *limits, color=style.PALETTE[0], zorder=3, **style.SHADE)
        ax.plot(grid, panel.smooth, **style.line(0), zorder=4)
        ax.axhline(panel.coef, **style.MARK)
        ax.set_xticks(np.interp(ticks, times[order], at[order]), [f"{tick:g}" for tick in ticks])
        style.label(ax, "Time", "Coefficient (95% limits)")
        ax.set_title(style.wrap(panel.name, 30), loc="left", fontsize="medium", **style.PLAIN)
    return axes[0] if len(axes) == 1 else np.array(axes)
