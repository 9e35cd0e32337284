"""The arguments by which every fitter chooses its rows, weights them and groups them."""

from dataclasses import dataclass
from typing import Any

from riskset.arguments import check_choice


@dataclass(frozen=True, eq=False, kw_only=True)
class RowOptions:
    """The fitters' arguments of the same names, as the caller gave them."""

    weights: Any = None
    weight_type: str | None = None
    subset: Any = None
    cluster: Any = None
    id: Any = None
    na_action: str = "omit"

    def __post_init__(self) -> None:
        check_choice("weight_type", self.weight_type, (None, "counts", "sampling"))
        check_choice("na_action", self.na_action, ("omit", "raise"))
