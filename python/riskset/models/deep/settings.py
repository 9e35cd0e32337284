"""A network's settings, and the candidates of a search."""

from dataclasses import dataclass, fields
from math import prod
from typing import Any

import numpy as np

from riskset.errors import RisksetError
from riskset.models.extended_hazard.bandwidth import check_bandwidth
from riskset.support.arguments import check_choice, check_count, check_real

DEFAULTS: dict[str, Any] = {
    "hidden": (64, 64),
    "dropout": 0.3,
    "learning_rate": 0.003,
    "weight_decay": 0.1,
}
"""They were chosen on data sets that are not in the comparison; see vignettes/methods.md."""
_PAPER_GRID: dict[str, Any] = {
    "hidden": [(width,) * depth for depth in (1, 2, 3, 5) for width in (32, 64, 128, 256, 512)],
    "dropout": [0.0, 0.2, 0.4, 0.6],
    "learning_rate": [0.0005, 0.0008, 0.001, 0.005, 0.01],
    "weight_decay": [0.0005, 0.005, 0.05, 0.1],
}


@dataclass(frozen=True)
class NetworkSettings:
    """One value for each setting of `deepeh` that can be searched, checked on creation."""

    hidden: tuple[int, ...]
    dropout: float
    learning_rate: float
    weight_decay: float
    max_epochs: int
    ensemble: int
    bandwidth: float | str | None
    batch_size: int

    def __post_init__(self) -> None:
        hidden = (self.hidden,) if isinstance(self.hidden, int | np.integer) else self.hidden
        if not isinstance(hidden, tuple | list) or len(hidden) > 20:
            raise RisksetError("hidden must be a tuple of at most 20 widths, such as (64, 64).")
        checked = {
            "hidden": tuple(check_count("a hidden width", width, 1, 4096) for width in hidden),
            "dropout": check_real("dropout", self.dropout, 0, 0.95),
            "learning_rate": check_real("learning_rate", self.learning_rate, 1e-8, 10),
            "weight_decay": check_real("weight_decay", self.weight_decay, 0, 100),
            "max_epochs": check_count("max_epochs", self.max_epochs, 1, 1_000_000),
            "ensemble": check_count("ensemble", self.ensemble, 1, 100),
            "bandwidth": check_bandwidth(self.bandwidth),
            "batch_size": check_count("batch_size", self.batch_size, 16, 10_000_000),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)


def candidates(
    given: dict[str, Any], search: str | None, most: int, seed: int
) -> list[NetworkSettings]:
    """Every combination of the listed values, or `most` of them at random."""
    unset = _PAPER_GRID if check_choice("search", search, (None, "paper")) else DEFAULTS
    values = {field.name: given[field.name] for field in fields(NetworkSettings)}
    values |= {name: value for name, value in unset.items() if values[name] is None}
    grid = [value if isinstance(value, list) else [value] for value in values.values()]
    shape = [len(options) for options in grid]
    if not 0 < prod(shape) < 2**62:
        raise RisksetError("Each list of settings must hold at least one value, and not millions.")
    count = min(prod(shape), check_count("max_trials", most, 1, 10_000))
    chosen = np.sort(np.random.default_rng(seed).choice(prod(shape), count, replace=False))
    return [
        NetworkSettings(*(options[k] for options, k in zip(grid, places, strict=True)))
        for places in zip(*np.unravel_index(chosen, shape), strict=True)
    ]
