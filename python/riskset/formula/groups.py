"""A formula and a table to outcomes by group, for curves and tests that have no coefficients."""

from dataclasses import dataclass
from typing import Any

from riskset.errors import RisksetError
from riskset.formula.events import CAUSES
from riskset.formula.options import RowOptions, Takes
from riskset.formula.rows import training_rows
from riskset.formula.values import Factor, crossed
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
    """Reads the outcomes, and the group that each combination of the right side's values makes.

    With `separate`, as for curves, strata() terms define groups like any other term, and the groups
    become the sample's strata. Otherwise, as for tests, groups are compared within strata.
    """
    rows = training_rows(formula, data, options, takes, as_groups=True)
    scope, variables, factors = rows.scope, rows.variables, []
    if any(len(term) > 1 for term in variables.right_side.terms):
        raise RisksetError(
            f"{takes.fitter} takes no interactions: a + b already gives every combination."
        )
    for number, variable in variables.values.items():
        assert isinstance(variable, Factor)
        if number not in variables.right_side.specials["strata"]:
            name = variables.name(number)
            factors.append(variable._replace(labels=tuple(f"{name}={x}" for x in variable.labels)))
        elif separate:
            factors.append(variable)
    groups = scope.known_levels(crossed(factors), "the groups", rows.kept) if factors else None
    sample, order = rows.sample(groups if separate else variables.strata(rows.kept))
    return Groups(
        sample=sample,
        codes=None if groups is None or separate else groups.codes.take(order),
        labels=("all",) if groups is None else groups.labels,
        causes=scope.learned.get(CAUSES, ()),
        n_dropped=len(rows.kept) - len(order),
        notes=rows.summary_notes(sample),
    )
