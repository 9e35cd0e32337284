"""Follow-up cut into episodes."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskset._core import design as kernels
from riskset.errors import RisksetError
from riskset.formula.columns import Columns
from riskset.formula.options import RowOptions
from riskset.formula.response import check_times, read_response
from riskset.formula.rows import dot_columns, wanted_columns
from riskset.formula.scope import Scope
from riskset.formula.syntax import parse
from riskset.formula.terms import expand
from riskset.formula.variables import find_missing
from riskset.support import arguments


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
    scope = Scope(Columns(data, wanted_columns(formula, RowOptions())))
    cuts = np.unique(arguments.check_times(cut))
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

    model = expand(formula, dot_columns(formula, columns, RowOptions()))
    kept = dict.fromkeys(name for n in model.used for name in model.variables[n].columns())
    ending = values["event"] if "event" in values else np.ones(len(stop))
    (rows, numbers), (starts, stops, events) = kernels.episodes(
        entry, stop, ending, cuts, partial(arguments.check_result_size, columns=len(kept) + 4)
    )

    def named(role: str, given: str | None, default: str) -> str:
        node = response.nodes.get(role)
        return given or (node.value if node and node.kind == "name" else default)

    added = [
        *([(id, rows + 1)] if id else []),
        (named("start", start, "tstart"), starts),
        (named("time", end, "tstop"), stops),
        (named("event", event, "event"), events if np.isnan(ending).any() else events.astype(int)),
        (episode, numbers),
    ]
    names = [name for name, _ in added]
    if twice := [name for name in names if name in kept or names.count(name) > 1]:
        raise RisksetError(
            f"The result would have two columns named {twice[0]!r}. Choose another name with "
            "start=, end=, event=, episode= or id=."
        )
    table = columns.select(kept)
    table.index = pd.RangeIndex(len(stop))
    table = table.take(rows)
    table.index = pd.RangeIndex(len(rows))
    result = pd.concat([table, pd.DataFrame(dict(added), copy=False)], axis=1)
    result.attrs, result.columns.name = table.attrs, table.columns.name
    return result
