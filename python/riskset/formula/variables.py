"""The values of the right side's variables, and the design matrix that they make, as R's does."""

from collections import Counter
from collections.abc import Iterable
from functools import reduce
from itertools import product
from math import prod

import numpy as np

from riskset._core import design as kernels
from riskset.errors import RisksetError
from riskset.formula import text
from riskset.formula.evaluate import bind, evaluate
from riskset.formula.scope import Scope, levels_key
from riskset.formula.syntax import Node
from riskset.formula.terms import MOST_TERMS, RightSide, Term
from riskset.formula.values import Basis, Factor, Numbers, crossed, missing_in
from riskset.support.arrays import Flags, Floats, Indices

MOST_CELLS = 1_000_000_000

Variable = Floats | Basis | Factor


def _require_conditions(scope: Scope, node: Node) -> None:
    """A term a | b is R's "or", but people write (1 | centre) for a random effect."""
    for child in node.children:
        value = evaluate(scope, child)
        if (
            not isinstance(value, Numbers)
            or not (np.isin(value.values, (0, 1)) | missing_in(value)).all()
        ):
            group = node.children[-1].text
            raise RisksetError(
                f"({node.text}) looks like a random effect or frailty, which is not supported. "
                f"Write cluster({group}) for standard errors that allow for the grouping, or "
                f'strata({group}) for separate baselines. For a logical "or", write I({node.text}).'
            )


def _read_variable(scope: Scope, node: Node, as_group: bool) -> Variable:
    """One variable as numbers, a basis or a factor. New rows get the training rows' choice."""
    if node.calls("offset"):
        return scope.row_numbers(*bind(scope, node, "x")["x"])
    if scope.is_training and node.kind == "chain" and "|" in node.value:
        _require_conditions(scope, node)
    value = evaluate(scope, node)
    if as_group:
        return scope.factor(value, node)
    if isinstance(value, Basis):
        return value if len(value.columns) > 1 else value.columns[0]
    if not scope.is_training:
        is_factor = levels_key(node.text) in scope.learned
        return scope.factor(value, node) if is_factor else scope.row_numbers(value, node)
    if isinstance(value, Factor) and value.kind == "text" and not node.calls("as.character"):
        value = text.as_covariate(value, node.text)
        if isinstance(value, Numbers):
            scope.converted[node.text] = None
    if isinstance(value, Factor) or (isinstance(value, Numbers) and value.kind == "logical"):
        return scope.factor(value, node)
    return scope.row_numbers(value, node)


def find_missing(
    scope: Scope, named: Iterable[tuple[str, Variable]], rows: Flags | None = None
) -> tuple[Flags, dict[str, Flags]]:
    """Which of `rows` are complete, and the rows in which each named variable is missing.

    An infinite value in a complete row is refused.
    """
    missing: dict[str, Flags] = {}
    names: list[str] = []
    columns: list[Floats] = []
    for name, variable in named:
        if isinstance(variable, np.ndarray):
            names.append(name)
            columns.append(variable)
        elif isinstance(variable, Basis):
            names += [name] * len(variable.columns)
            columns += variable.columns
        elif (flags := missing_in(variable)).any():
            missing[name] = flags
    not_finite = kernels.not_finite(columns, scope.columns.n_rows)
    for place in not_finite:
        if (flags := np.isnan(columns[place])).any():
            missing[names[place]] = flags
    complete = np.ones(scope.columns.n_rows, bool) if rows is None else rows.copy()
    for flags in missing.values():
        complete &= ~flags
    for place in not_finite:
        scope.require_finite(columns[place], names[place], complete)
    return complete, missing


class Variables:
    """The variables that a prediction needs, evaluated in every row of a scope's table.

    `values` holds each by its number in `right_side.variables`. With `as_groups` all are factors.
    """

    def __init__(self, scope: Scope, right_side: RightSide, as_groups: bool = False) -> None:
        self.scope, self.right_side = scope, right_side
        self.values: dict[int, Variable] = {}
        for number in right_side.predictors:
            node = right_side.variables[number]
            column = scope.columns[node.value] if node.kind == "name" else None
            is_factor = as_groups or (
                not scope.is_training and levels_key(node.text) in scope.learned
            )
            # A column of plain numbers needs no evaluation, and there may be many thousands.
            if isinstance(column, Numbers) and column.kind == "number" and not is_factor:
                self.values[number] = column.values.astype(np.float64, copy=False)
            else:
                self.values[number] = _read_variable(scope, node, as_groups)

    def name(self, number: int) -> str:
        return self.right_side.variables[number].text

    def named(self) -> list[tuple[str, Variable]]:
        return [(self.name(number), value) for number, value in self.values.items()]

    def strata_factors(self) -> list[Factor]:
        numbers = self.right_side.specials["strata"]
        return [factor for number in numbers if isinstance(factor := self.values[number], Factor)]

    def strata(self, rows: Flags) -> Factor | None:
        """The combinations of all the strata() terms that occur in the training `rows`."""
        if not (factors := self.strata_factors()):
            return None
        return self.scope.known_levels(crossed(factors), self.right_side.strata_name, rows)

    def offset(self, rows: Indices) -> Floats | None:
        """The sum of the offset() terms in these rows."""
        parts = [np.asarray(self.values[n])[rows] for n in self.right_side.specials["offset"]]
        return np.sum(parts, axis=0) if parts else None

    def code_factors(self, rows: Flags) -> None:
        """Recodes each factor on the levels that occur in the training `rows`."""
        for number, variable in self.values.items():
            if isinstance(variable, Factor):
                self.values[number] = self.scope.known_levels(variable, self.name(number), rows)

    def _suffixes(self, term: Term, number: int) -> tuple[str, ...]:
        """What follows a variable's name in the name of each column that it has in `term`."""
        variable = self.values[number]
        if isinstance(variable, Factor):
            # A factor with one level keeps a column, so that the table shows it as not estimable.
            first = self.right_side.drops_reference(term, number)
            return variable.labels[first:] or variable.labels
        if isinstance(variable, Basis):
            return tuple(str(k + 1) for k in range(len(variable.columns)))
        return ("",)

    def column_names(self) -> tuple[tuple[str, ...], tuple[int, ...]]:
        """The coefficients' names, and each term's number of them.

        Within an interaction the first variable's levels vary fastest, as in R.
        """
        names: list[str] = []
        widths: list[int] = []
        for term in self.right_side.covariate_terms:
            if len(term) == 1 and isinstance(self.values[term[0]], np.ndarray):
                names.append(self.name(term[0]))
                widths.append(1)
                continue
            parts = [[self.name(n) + suffix for suffix in self._suffixes(term, n)] for n in term]
            widths.append(prod(map(len, parts)))
            if len(names) + widths[-1] > MOST_TERMS:
                raise RisksetError(
                    f"With {self.right_side.label(term)} the formula passes the limit of "
                    f"{MOST_TERMS:,} coefficients. Merge levels, or use strata()."
                )
            names += [":".join(reversed(cell)) for cell in product(*reversed(parts))]
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise RisksetError(
                f"Two coefficients would be named {twice[0]}. Rename a column or a level."
            )
        return tuple(names), tuple(widths)

    def matrix(self, widths: tuple[int, ...], rows: Indices, copies: int = 1) -> Floats:
        """The design matrix, whose row k comes from row `rows[k]` of the table.

        It is refused unless `copies` of it would stay within the limit on size.
        """
        if len(rows) * sum(widths) * copies > MOST_CELLS:
            raise RisksetError(
                f"The design would hold {len(rows):,} × {sum(widths):,} numbers, and the limit is "
                f"{MOST_CELLS // copies:,}. Use strata() for a factor with many levels, or fewer "
                "terms."
            )
        x = np.zeros((len(rows), sum(widths)))
        plain: dict[int, Floats] = {}
        first = 0
        for term, width in zip(self.right_side.covariate_terms, widths, strict=True):
            if len(term) == 1 and isinstance(variable := self.values[term[0]], np.ndarray):
                plain[first] = variable
            else:
                self._fill(term, rows, x[:, first : first + width])
            first += width
        places = np.array([*plain], np.intp)
        kernels.scatter([*plain.values()], self.scope.columns.n_rows, places, rows, x)
        return x

    def _fill(self, term: Term, rows: Indices, block: Floats) -> None:
        """Writes the columns of a factor, a basis or an interaction into `block`, which is zero.

        A row's factor levels pick one column for each product of the term's numeric variables.
        Only those entries are written, so the work does not grow with the number of levels.
        """
        cells, present, stride = np.zeros(len(rows), np.intp), np.ones(len(rows), bool), 1
        choices: list[list[tuple[int, Floats]]] = []
        for number in term:
            variable = self.values[number]
            if isinstance(variable, Factor):
                codes = variable.codes[rows] - self.right_side.drops_reference(term, number)
                present &= codes >= 0
                cells += codes * stride
            else:
                columns = variable.columns if isinstance(variable, Basis) else [variable]
                choices.append([(k * stride, column[rows]) for k, column in enumerate(columns)])
            stride *= len(self._suffixes(term, number))
        chosen = np.flatnonzero(present)
        for choice in product(*choices):
            with np.errstate(over="ignore"):
                values = reduce(np.multiply, [column[chosen] for _, column in choice], np.ones(1))
            block[chosen, cells[chosen] + sum(shift for shift, _ in choice)] = values
