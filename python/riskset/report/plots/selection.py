"""Plots of variable selection: the path, its cross-validation and the votes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from riskset.report.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED, _MOST_DRAWN, _MOST_VOTES = 7, 500, 30


def _lambda_axis(ax: Axes, y: str) -> None:
    ax.set_xscale("log")
    ax.xaxis.set_inverted(True)
    style.label(ax, "λ (weaker penalty to the right)", y)


def path(table: pd.DataFrame, chosen: float | None, ax: Axes | None) -> Axes:
    ax, table = style.axes(ax, (7.2, 4.2)), table[table.index > 0].fillna(0)
    steps_in_model = (table != 0).sum().sort_values(ascending=False, kind="stable")
    names = steps_in_model.index[steps_in_model > 0][:_MOST_DRAWN]
    if len(names) > _MOST_NAMED:
        ax.plot(table.index, table[names[_MOST_NAMED:]], color="0.8", linewidth=0.6)
    lines = [
        ax.plot(table.index, table[name], **style.line(number))[0]
        for number, name in enumerate(names[:_MOST_NAMED])
    ]
    if chosen:
        ax.axvline(chosen, **style.GUIDE)
    _lambda_axis(ax, "Coefficient")
    style.legend(ax, lines, names[:_MOST_NAMED], outside=True)
    return ax


def cross_validation(table: pd.DataFrame, least: float, within: float, ax: Axes | None) -> Axes:
    ax, table = style.axes(ax), table[table.index > 0]
    mean, se = table["deviance"], table["se"]
    ax.fill_between(table.index, mean - se, mean + se, color=style.PALETTE[0], **style.SHADE)
    ax.plot(table.index, mean, **style.line(0))
    choices = {name: at for name, at in (("lambda_min", least), ("lambda_1se", within)) if at}
    marks = [ax.axvline(at, **style.line(k + 1)) for k, at in enumerate(choices.values())]
    labels = [f"{name}: {table['n_selected'].loc[at]} selected" for name, at in choices.items()]
    _lambda_axis(ax, "Held-out deviance per event (± se)")
    style.legend(ax, marks, labels)
    return ax


def votes(table: pd.DataFrame, ax: Axes | None) -> Axes:
    shown = table.sort_values("share", ascending=False, kind="stable").head(_MOST_VOTES)
    ax, threshold = style.axes(ax, (6.4, 1.4 + 0.2 * len(shown))), table["threshold"].iloc[0]
    colours = np.where(shown["share"] >= threshold, style.PALETTE[0], "0.75")
    ax.barh(range(len(shown)), shown["share"], color=colours, height=0.7)
    ax.axvline(threshold, **style.MARK)
    ax.set_xlim(0, 1)
    style.label_rows(ax, shown.index)
    part = f"; the first {len(shown)} of {len(table):,}" if len(shown) < len(table) else ""
    title = f"Kept at a share of {threshold:.2f} or more (dashed){part}"
    style.label(ax, "Share of perturbed fits that keep the covariate", title=title)
    return ax
