"""The printed tables of curves by group."""

import pandas as pd

from riskset.report.numbers import decimal_cells, format_count
from riskset.report.page import Block, Table

_LONGEST = 500


def overview(table: pd.DataFrame, has_causes: bool) -> Table:
    headings = {"lower": "lower .95", "upper": "upper .95"}
    headings |= {"median": "median event-free"} if has_causes else {}
    cells = {
        headings.get(str(name), str(name)): list(map(format_count, column))
        for name, column in table.items()
    }
    return Table(list(table.index), cells)


def life_table(heading: list[str], table: pd.DataFrame, level: float) -> list[Block]:
    blocks: list[Block] = [heading]
    level_name = f"{level:g}".removeprefix("0")
    keys = [key for key in ("group", "cause") if key in table]
    headings = {"estimate": "incidence" if "cause" in table else "survival", "se": "se"}
    headings |= {"lower": f"lower {level_name}", "upper": f"upper {level_name}"}
    for names, part in table.head(_LONGEST).groupby(keys, sort=False, observed=True):
        cells = {name: list(map(format_count, part[name])) for name in ("n_risk", "n_event")}
        cells |= decimal_cells(part[list(headings)].rename(columns=headings))
        title = ", cause ".join(map(str, names))
        blocks += [
            [title] * (title != "all"),
            Table(list(map(format_count, part["time"])), cells, "time"),
        ]
    if table["estimate"].isna().any():
        blocks.append(["NA: the time is after the end of that group's follow-up."])
    if (table["estimate"].between(0, 1, "neither") & table["lower"].isna()).any():
        blocks.append(["A curve that rests on one cluster or subject has no limits."])
    if len(table) > _LONGEST:
        blocks.append([f"{len(table) - _LONGEST:,} more rows are in .table; or choose times=."])
    return blocks
