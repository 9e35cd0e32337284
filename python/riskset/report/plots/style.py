"""The look that all plots share. It never changes Matplotlib's global settings."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from riskset.errors import RisksetError, require

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours for colour-blind readers, without the yellow that vanishes on white.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#707070"
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "linestyle": (0, (4, 3)), "zorder": 1}
"""For a reference line: `ax.axhline(0, **GUIDE)`."""
SHADE: dict[str, Any] = {"alpha": 0.16, "linewidth": 0}
"""For an interval: `ax.fill_between(..., color=..., **SHADE)`."""
MARK: dict[str, Any] = GUIDE | {"color": "black", "zorder": 5}
"""For a reference line that must show above the data."""
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
"""For any text that holds a user's words: `ax.text(..., **PLAIN)`."""

_DASHES = ("-", (0, (5, 1.5)), (0, (1, 1)), (0, (5, 1.5, 1, 1.5)))
_SIZE = (6.4, 4.2)


def line(number: int, **changes: Any) -> dict[str, Any]:
    """Colour and dashes of the line with that number; 28 differ, the first 4 also in greyscale."""
    colour, dashes = PALETTE[number % len(PALETTE)], _DASHES[number % len(_DASHES)]
    return {"color": colour, "linestyle": dashes, "linewidth": 1.6} | changes


def figure(size: tuple[float, float] = _SIZE) -> Figure:
    """A new pyplot figure, in inches, that makes room for its labels."""
    require("matplotlib", "A plot", "plot")
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained")


def axes(ax: Axes | None, size: tuple[float, float] = _SIZE) -> Axes:
    """The caller's Axes, or that of a new figure, without its top and right borders."""
    if ax is None:
        ax = figure(size).add_subplot()
    elif not hasattr(ax, "spines"):
        raise RisksetError(f"ax must be one Matplotlib Axes, not {type(ax).__name__}.")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def wrap(text: object, width: int = 40) -> str:
    return textwrap.fill(str(text), width, break_on_hyphens=False)


def label(ax: Axes, x: str | None = None, y: str | None = None, title: str | None = None) -> None:
    if x is not None:
        ax.set_xlabel(wrap(x, 70), **PLAIN)
    if y is not None:
        ax.set_ylabel(wrap(y), **PLAIN)
    if title is not None:
        ax.set_title(wrap(title, 60), loc="left", fontsize="medium", **PLAIN)


def label_rows(ax: Axes, labels: Iterable[object]) -> None:
    """Names the rows drawn at y = 0, 1, ..., the first on top."""
    names = [wrap(name, 60) for name in labels]
    ax.set_yticks(range(len(names)), names, **PLAIN)
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def legend(
    ax: Axes, handles: Sequence[Artist], labels: Iterable[object], outside: bool = False
) -> None:
    """In the emptiest corner, or to the right of the plot if asked or if there are many entries."""
    place: dict[str, Any] = {"loc": "best"}
    if outside or len(handles) > 5:
        place = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "ncols": 1 + len(handles) // 17}
    # Matplotlib would drop a label that starts with an underscore, so the words go in afterwards.
    box = ax.legend(handles, ["?"] * len(handles), frameon=False, fontsize="small", **place)
    for text, words in zip(box.get_texts(), labels, strict=True):
        text.set(text=wrap(words), **PLAIN)
