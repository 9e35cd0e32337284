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
from riskset.support.public import public


@public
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

    Each row becomes one start-stop row, or episode, for each period in which it was followed. A
    Cox model of the episodes can then give a covariate a different effect in each period, with
    the term ``x:strata(period)``.

    Parameters
    ----------
    formula : str
        ``Surv(time, event)`` or ``Surv(start, stop, event)``, and on the right the columns to
        keep. Write ``~ .`` for all of them.
    data : DataFrame or dict
        A pandas, polars or Arrow table, or a dict of columns. It is never changed.
    cut : float or array-like
        The times at which to cut, in any order. An event at a cut is in the episode that ends
        there.
    start : str, optional
        The name for the episode's start. By default it is the column's name in ``Surv()``, or
        "tstart" if there is no such column.
    end : str, optional
        The name for the episode's end. By default it is the column's name in ``Surv()``, or
        "tstop" for an expression.
    event : str, optional
        The name for the event, which is coded 0/1. By default it is the column's name in
        ``Surv()``, or "event" for an expression.
    episode : str, default "period"
        The name for the period's number, which is 1 before the first cut.
    id : str, optional
        The name for a column that numbers the original rows from 1. By default there is none.
    zero : float, default 0.0
        When follow-up starts, if ``Surv()`` has no start.

    Returns
    -------
    DataFrame
        The right side's columns and then the new ones, with a row for each episode, in the order
        of the original rows. A row whose time is missing stays as one row.

    Examples
    --------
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

    right_side = expand(formula, dot_columns(formula, columns, RowOptions()))
    kept = dict.fromkeys(
        name for n in right_side.used for name in right_side.variables[n].columns()
    )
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
