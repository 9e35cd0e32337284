"""The design matrix and its coefficient names, as R's model.matrix makes them."""

from functools import reduce
from itertools import product
from math import prod

import numpy as np

from riskset._core import design as kernels
from riskset.errors import RisksetError
from riskset.formula.terms import MOST_TERMS, Model, Term
from riskset.formula.values import Basis, Factor
from riskset.formula.variables import Variable
from riskset.support.arrays import Floats, Indices

MOST_CELLS = 1_000_000_000


def _suffixes(model: Model, term: Term, number: int, variable: Variable) -> tuple[str, ...]:
    if isinstance(variable, Factor):
        # A factor with one level keeps a column, so that the table shows it as not estimable.
        return variable.labels[model.drops_reference(term, number) :] or variable.labels
    if isinstance(variable, Basis):
        return tuple(str(k + 1) for k in range(len(variable.columns)))
    return ("",)


def column_names(model: Model, variables: dict[int, Variable]) -> tuple[list[str], list[int]]:
    """The coefficients' names, and how many each term has. The first variable varies fastest."""
    names: list[str] = []
    widths: list[int] = []
    for term in model.covariate_terms:
        if len(term) == 1 and isinstance(variables[term[0]], np.ndarray):
            names.append(model.variables[term[0]].text)
            widths.append(1)
            continue
        parts = [
            [model.variables[n].text + suffix for suffix in _suffixes(model, term, n, variables[n])]
            for n in term
        ]
        widths.append(prod(map(len, parts)))
        if len(names) + widths[-1] > MOST_TERMS:
            raise RisksetError(
                f"With {model.label(term)} the formula passes the limit of {MOST_TERMS:,} "
                "coefficients. Merge levels, or use strata()."
            )
        names += [":".join(reversed(cell)) for cell in product(*reversed(parts))]
    if len({*names}) < len(names):
        seen: set[str] = set()
        twice = next(name for name in names if name in seen or seen.add(name))  # type: ignore[func-returns-value]
        raise RisksetError(f"Two coefficients would be named {twice}. Rename a column or a level.")
    return names, widths


def check_design_size(rows: int, columns: int, copies: int = 1) -> None:
    if rows * columns * copies > MOST_CELLS:
        raise RisksetError(
            f"The design would hold {rows:,} × {columns:,} numbers, and the limit is "
            f"{MOST_CELLS // copies:,}. Use strata() for a factor with many levels, or fewer terms."
        )


def design_matrix(
    model: Model,
    variables: dict[int, Variable],
    widths: tuple[int, ...],
    rows: Indices,
    n_rows: int,
) -> Floats:
    """Row k comes from row `rows[k]` of the `n_rows` that the variables have."""
    check_design_size(len(rows), sum(widths))
    x = np.zeros((len(rows), sum(widths)))
    plain: list[Floats] = []
    targets, first = [], 0
    for term, width in zip(model.covariate_terms, widths, strict=True):
        if len(term) == 1 and isinstance(variable := variables[term[0]], np.ndarray):
            plain.append(variable)
            targets.append(first)
        else:
            _fill(model, term, variables, rows, x[:, first : first + width])
        first += width
    kernels.scatter(plain, n_rows, np.array(targets, np.intp), rows, x)
    return x


def _fill(
    model: Model, term: Term, variables: dict[int, Variable], rows: Indices, block: Floats
) -> None:
    """A row's levels pick one cell of the term, so the work does not grow with the levels."""
    cells, present, stride = np.zeros(len(rows), np.intp), np.ones(len(rows), bool), 1
    choices: list[list[tuple[int, Floats]]] = []
    for number in term:
        variable = variables[number]
        width = len(_suffixes(model, term, number, variable))
        if isinstance(variable, Factor):
            codes = variable.codes[rows] - model.drops_reference(term, number)
            present &= codes >= 0
            cells += codes * stride
        else:
            columns = variable.columns if isinstance(variable, Basis) else [variable]
            choices.append([(k * stride, column[rows]) for k, column in enumerate(columns)])
        stride *= width
    chosen = np.flatnonzero(present)
    for choice in product(*choices):
        with np.errstate(over="ignore"):
            values = reduce(np.multiply, [column[chosen] for _, column in choice], np.ones(1))
        block[chosen, cells[chosen] + sum(shift for shift, _ in choice)] = values
