"""Plots of predictive performance and of a network's training."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from riskset.report.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def calibration(table: pd.DataFrame, time: float, ax: Axes | None) -> Axes:
    ax, observed = style.axes(ax, (4.8, 4.8)), table["observed"]
    margins = (observed - table["lower"]).clip(lower=0), (table["upper"] - observed).clip(lower=0)
    ax.axline((0, 0), slope=1, **style.GUIDE)
    ax.errorbar(
        table["predicted"], observed, margins, fmt="o", color=style.PALETTE[0], linewidth=1.2
    )
    top = min(table[["predicted", "upper"]].max().max() * 1.08 + 1e-9, 1.02)
    ax.set(xlim=(0, top), ylim=(0, top), aspect="equal")
    style.label(ax, f"Predicted risk by time {time:.4g}", "Observed risk (95% interval)")
    return ax


def by_time(table: pd.DataFrame, what: str, ax: Axes | None) -> Axes:
    ax, limits = style.axes(ax), (table[f"{what}_lower"], table[f"{what}_upper"])
    ax.fill_between(table.index, *limits, color=style.PALETTE[0], **style.SHADE)
    (own,) = ax.plot(table.index, table[what], marker="o" * (len(table) < 10), **style.line(0))
    chance = (
        table["observed"] * (1 - table["observed"]) if what == "brier" else 0 * table.index + 0.5
    )
    (guide,) = ax.plot(table.index, chance, **style.GUIDE)
    style.label(ax, "Time", "Brier score" if what == "brier" else "AUC")
    style.legend(ax, [own, guide], ["Model (95% interval)", "No covariates"])
    return ax


def history(table: pd.DataFrame, ax: Axes | None) -> Axes:
    ax, lines = style.axes(ax), []
    for _, part in table.groupby("network"):
        lines = [
            ax.plot(part["epoch"], part[name] - part[name].iloc[0], **style.line(k, linewidth=1))[0]
            for k, name in enumerate(["training", "validation"])
        ]
        losses = part["validation"].to_numpy()
        kept = part["epoch"].iloc[int(losses.argmin())], losses.min() - losses[0]
        lines += ax.plot(*kept, "o", color="black", markersize=4)
    style.label(ax, "Epoch", "Change in loss per row")
    style.legend(ax, lines, ["Training", "Validation", "Kept"])
    return ax


def effect(table: pd.DataFrame, variable: str, is_numeric: bool, ax: Axes | None) -> Axes:
    """`table` has a row for each value of the variable and a column for each time."""
    ax, places = style.axes(ax), table.index if is_numeric else range(len(table))
    points = {} if is_numeric else {"marker": "o", "linestyle": "none"}
    lines = [ax.plot(places, table[t], **style.line(k, **points))[0] for k, t in enumerate(table)]
    if not is_numeric:
        ax.set_xticks(places, [style.wrap(level, 16) for level in table.index], **style.PLAIN)
        ax.set_xlim(-0.5, len(table) - 0.5)
    ax.set_ylim(0, 1.02)
    style.label(ax, variable, "Survival, averaged over the cohort")
    style.legend(ax, lines, [f"Time {time:.4g}" for time in table], outside=True)
    return ax
