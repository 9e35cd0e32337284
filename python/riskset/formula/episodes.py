"""Follow-up cut into episodes."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskset import arguments
from riskset.errors import RisksetError
from riskset.formula.columns import Columns
from riskset.formula.response import check_times, read_response
from riskset.formula.rows import dot_columns
from riskset.formula.scope import Scope
from riskset.formula.syntax import parse
from riskset.formula.terms import expand
from riskset.formula.variables import find_missing

_NEAR = 1.5e-8  # a cut this close to either end of a row would leave an episode of no length


def split(
    formula: str,
    data: Any,
    *,
    cut: ArrayLike,
    start: str | None = None,
    end: str | None = None,
    event: str | None = None,
    episode: str = "period",
    id: str | None = None,
    zero: float = 0.0,
) -> pd.DataFrame:
    """Cut each row's follow-up at the times in `cut`, as R's `survSplit` does.

    The result has the right side's columns (write `~ .` for all), and four that `start`, `end`,
    `event` and `episode` name. By default the first three keep their names in `Surv()`, or are
    tstart, tstop and event. The event is 0/1, and the episode is 1 before the first cut. `id` names
    a column for the original row's number. Follow-up starts at `zero`. A row whose time is missing
    stays as one row.

    >>> import riskset as rs
    >>> data = {"time": [50, 200], "status": [0, 1], "arm": ["a", "b"]}
    >>> rs.split("Surv(time, status) ~ arm", data, cut=[90])
      arm  tstart   time  status  period
    0   a     0.0   50.0       0        1
    1   b     0.0   90.0       0        1
    2   b    90.0  200.0       1        2
    """
    left, _ = parse(formula)
    scope, cuts = Scope(Columns(data)), np.unique(arguments.check_times(cut))
    response, columns = read_response(scope, left, competing=False), scope.columns
    values = response.values
    times = [
        (response.nodes[role].text, values[role]) for role in ("start", "time") if role in values
    ]
    known, _ = find_missing(scope, times)
    check_times(scope, response, known)
    stop = values["time"]
    entry = values.get("start", np.full(len(stop), arguments.check_numbers("zero", zero)[0]))
    if (entry >= stop).any():
        raise RisksetError(
            f"{response.nodes['time'].text} is not after {zero:g} in "
            f"{columns.rows(entry >= stop)}, which leaves no episode. "
            "Start follow-up earlier, as with zero=-1."
        )

    first = np.searchsorted(cuts, entry + _NEAR * np.abs(entry), "right")
    last = np.searchsorted(cuts, stop - _NEAR * np.abs(stop), "left")
    counts = np.where(known, np.maximum(last - first, 0), 0) + 1
    dot = dot_columns(formula, columns, None)
    model = expand(formula, dot)
    kept = dict.fromkeys(name for n in model.used for name in model.variables[n].columns())
    arguments.check_result_size(int(counts.sum()), len(kept) + 4)
    rows = np.repeat(np.arange(len(stop)), counts)
    within = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
    number, is_last = first[rows] + within, within == counts[rows] - 1
    events = np.where(is_last, values.get("event", np.ones(len(stop)))[rows], 0)

    def named(role: str, given: str | None, default: str) -> str:
        node = response.nodes.get(role)
        return given or (node.value if node and node.kind == "name" else default)

    added = [
        *([(id, rows + 1)] if id else []),
        (named("start", start, "tstart"), np.where(within == 0, entry[rows], cuts[number - 1])),
        (named("time", end, "tstop"), np.where(is_last, stop[rows], np.append(cuts, 0)[number])),
        (named("event", event, "event"), events if np.isnan(events).any() else events.astype(int)),
        (episode, number + 1),
    ]
    table = columns.frame.iloc[rows, [columns.place(name) for name in kept]].reset_index(drop=True)
    for name, column in added:
        if name in table:
            raise RisksetError(
                f"The result would have two columns named {name!r}. Choose another name with "
                "start=, end=, event=, episode= or id=."
            )
        table[name] = column
    return table
