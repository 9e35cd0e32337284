"""R's algebra of model terms: the right side of a formula to a list of products of variables."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain

from riskset.errors import RisksetError
from riskset.formula.syntax import Node, name_node, parse
from riskset.support.phrases import shortened

MOST_TERMS = 200_000
HIGHEST_ORDER = 12
SPECIALS = ("strata", "cluster", "offset")

_MOST_PRODUCTS = 1_000_000

Term = tuple[int, ...]
"""The ascending numbers of the variables that a term multiplies."""
_Terms = dict[Term, None]


class _Expansion:
    """Multiplies out a right side, and numbers its variables as it meets them."""

    def __init__(self, dot: tuple[str, ...]) -> None:
        self.dot, self.products = dot, 0
        self.numbers: dict[str, int] = {}
        self.variables: list[Node] = []

    def variable(self, node: Node) -> Term:
        number = self.numbers.setdefault(node.text, len(self.variables))
        if number == len(self.variables):
            self.variables.append(node)
        return (number,)

    def count_products(self, products: int) -> None:
        """Stops a short formula, such as (.)^6, from taking unlimited time to expand."""
        self.products += products
        if self.products > _MOST_PRODUCTS:
            raise _too_many_terms()

    def cross(self, left: _Terms, right: _Terms) -> _Terms:
        self.count_products(len(left) * len(right))
        crossed = {_union((a, b)): None for a in left for b in right}
        if max(map(len, crossed), default=0) > HIGHEST_ORDER:
            raise RisksetError(
                f"The formula has an interaction of more variables than the limit of "
                f"{HIGHEST_ORDER}. (a + b + c)^2 stops at the two-way interactions."
            )
        return crossed

    def expand(self, node: Node) -> _Terms:
        if node.kind == "dot":
            self.count_products(len(self.dot))
            return {self.variable(name_node(name)): None for name in self.dot}
        if node.kind == "constant" and node.text in ("0", "1"):
            return {}
        if node.kind == "group" or (node.kind == "unary" and node.value != "!"):
            terms = self.expand(node.children[0])
            return {} if node.value == "-" else terms
        if node.kind == "constant":
            raise RisksetError(
                f"{shortened(node.text)} is not a term. Put arithmetic inside I(), as in "
                "I(age / 10), and a column's name in `backticks` and not in quotes."
            )
        if node.kind != "chain" or not {*node.value} <= {"+", "-", "*", "/", ":", "^", "%in%"}:
            return {self.variable(node): None}
        terms = self.expand(node.children[0])
        for operator, operand in zip(node.value, node.children[1:], strict=True):
            terms = self.combine(terms, operator, operand)
            if len(terms) > MOST_TERMS:
                raise _too_many_terms()
        return terms

    def combine(self, left: _Terms, operator: str, operand: Node) -> _Terms:
        if operator == "^":
            return self.power(left, operand)
        right = self.expand(operand)
        if operator == "+":
            left |= right
        elif operator == "-":
            for term in right:
                left.pop(term, None)
        elif operator == "*":
            left = left | right | self.cross(left, right)
        elif operator == ":":
            left = self.cross(left, right)
        elif operator == "/":
            left = left | self.cross({_union(left): None}, right)
        else:
            left = self.cross(left, {_union(right): None})
        return left

    def power(self, terms: _Terms, exponent: Node) -> _Terms:
        value = exponent.value if exponent.kind == "constant" else None
        if not isinstance(value, float) or not value >= 1 or value % 1 != 0:
            raise RisksetError(
                f"^{shortened(exponent.text)} needs a whole number, as in (a + b + c)^2. "
                "For arithmetic write I(x^0.5)."
            )
        result = terms
        for _ in range(int(min(value, len(terms))) - 1):
            result = self.cross(terms, result)
        return result


def _union(terms: Iterable[Term]) -> Term:
    return tuple(sorted({*chain.from_iterable(terms)}))


def _too_many_terms() -> RisksetError:
    return RisksetError(
        f"The formula expands to more than the limit of {MOST_TERMS:,} terms. "
        "Name the interactions that you need."
    )


@dataclass(frozen=True, eq=False)
class RightSide:
    """A formula's right side. `terms` are in R's order, and include those of strata()."""

    variables: list[Node]
    """In order of appearance, with those that a minus sign removed."""
    terms: list[Term]
    used: list[int]
    """The numbers of the variables that are in some term."""
    specials: dict[str, list[int]]
    """The numbers of the strata(), cluster() and offset() variables, by the function's name."""

    @cached_property
    def covariate_terms(self) -> list[Term]:
        """The terms that have coefficients, which are all but the special ones."""
        special = {(number,) for numbers in self.specials.values() for number in numbers}
        return [term for term in self.terms if term not in special]

    @cached_property
    def predictors(self) -> list[int]:
        """The variables that a prediction needs."""
        return [number for number in self.used if number not in self.specials["cluster"]]

    @cached_property
    def predictor_columns(self) -> list[str]:
        columns = (self.variables[number].columns() for number in self.predictors)
        return list(dict.fromkeys(chain.from_iterable(columns)))

    @cached_property
    def _terms_by_variable(self) -> dict[int, list[Term]]:
        terms: dict[int, list[Term]] = {}
        for term in self.terms:
            for number in term:
                terms.setdefault(number, []).append(term)
        return terms

    @cached_property
    def strata_name(self) -> str:
        return " + ".join(self.variables[number].text for number in self.specials["strata"])

    def label(self, term: Term) -> str:
        return ":".join([self.variables[number].text for number in term])

    def drops_reference(self, term: Term, factor: int) -> bool:
        """Whether a factor's first level is left out of the columns of `term`.

        As in R, it is left out if the rest of the term is empty or lies within an earlier term,
        because that term's columns then make the first level's redundant.
        """
        rest = {*term} - {factor}
        if not rest:
            return True
        candidates = min((self._terms_by_variable[number] for number in rest), key=len)
        return next(other for other in candidates if rest.issubset(other)) != term


@lru_cache(maxsize=16)
def expand(formula: str, dot: tuple[str, ...]) -> RightSide:
    """The formula's right side, where `dot` is the columns that . stands for."""
    expansion = _Expansion(dot)
    terms = sorted(expansion.expand(parse(formula)[1]), key=len)
    if len(terms) > MOST_TERMS:
        raise _too_many_terms()
    variables, used = expansion.variables, list(_union(terms))
    calls = [number for number in used if variables[number].kind == "call"]
    specials = {name: [n for n in calls if variables[n].value == name] for name in SPECIALS}
    for number in specials["cluster"] + specials["offset"]:
        if any(number in term and len(term) > 1 for term in terms):
            raise RisksetError(
                f"{variables[number].text} cannot be in an interaction; add it by +."
            )
    if len(specials["cluster"]) > 1:
        raise RisksetError("A formula takes one cluster(). Keep the one for the largest units.")
    return RightSide(variables, terms, used, specials)
