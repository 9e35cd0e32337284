"""A formula and a table to outcomes by group, for curves and tests that have no coefficients."""

from dataclasses import dataclass
from typing import Any

from riskset.errors import RisksetError
from riskset.formula.columns import Columns
from riskset.formula.events import CAUSES
from riskset.formula.options import RowOptions, Takes
from riskset.formula.rows import Rows, wanted_columns
from riskset.formula.scope import Scope
from riskset.formula.units import unit_notes
from riskset.formula.values import Factor, crossed
from riskset.formula.variables import read_strata
from riskset.support.arrays import Codes, Outcomes


@dataclass(frozen=True, eq=False, kw_only=True)
class Groups:
    sample: Outcomes
    codes: Codes | None
    """Each row's group; None where all are in one, or where they are the sample's strata."""
    labels: tuple[str, ...]
    causes: tuple[str, ...]
    """With competing risks: the label of censoring, and then those of the events."""
    n_dropped: int
    notes: tuple[str, ...]


def group_frame(
    formula: str, data: Any, options: RowOptions, takes: Takes, *, separate: bool
) -> Groups:
    """With `separate`, strata() terms only define groups, which become the sample's strata."""
    scope = Scope(Columns(data, wanted_columns(formula, options)))
    rows = Rows.read(formula, scope, options, as_groups=True, competing="causes" in takes.features)
    rows.require_taken(takes)
    model, factors = rows.model, []
    if any(len(term) > 1 for term in model.terms):
        raise RisksetError(
            f"{takes.fitter} takes no interactions: a + b already gives every combination."
        )
    for number, variable in rows.variables.items():
        assert isinstance(variable, Factor)
        if number not in model.specials["strata"]:
            name = model.variables[number].text
            factors.append(variable._replace(labels=tuple(f"{name}={x}" for x in variable.labels)))
        elif separate:
            factors.append(variable)
    groups = scope.known_levels(crossed(factors), "the groups", rows.kept) if factors else None
    strata = groups if separate else read_strata(scope, model, rows.variables, rows.kept)
    sample, order = rows.sample(None if strata is None else strata.codes)
    return Groups(
        sample=sample,
        codes=None if groups is None or separate else groups.codes.take(order),
        labels=("all",) if groups is None else groups.labels,
        causes=scope.learned.get(CAUSES, ()),
        n_dropped=len(rows.kept) - len(order),
        notes=(*unit_notes(sample), *rows.notes),
    )
