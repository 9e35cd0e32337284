"""What regression fits and `survfit`'s curves have in common."""

from dataclasses import dataclass, fields
from typing import Any

from riskset.inference.resampling import Resampling
from riskset.storage import Saveable
from riskset.support.phrases import counted
from riskset.support.public import Documented


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(Documented, Saveable):
    """An immutable result, which pickles and can be shared between threads.

    Attributes
    ----------
    n : int
        The number of rows that were used.
    n_events : int
        The number of those rows that end in an event.
    n_dropped : int
        The number of rows that were left out.
    small_sample : bool
        Whether tests and intervals that rest on few events or units are corrected.
    """

    n: int
    n_events: int
    n_dropped: int
    resampling: Resampling
    small_sample: bool

    def __getstate__(self) -> dict[str, Any]:
        """Whatever was computed on demand is left out, and is computed again when needed."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _sizes(self) -> str:
        dropped = f" ({counted(self.n_dropped, 'row')} dropped)" if self.n_dropped else ""
        return f"n = {self.n:,}, number of events = {self.n_events:,}{dropped}"
