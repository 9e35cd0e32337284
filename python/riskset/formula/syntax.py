"""R's expression syntax: text to a tree, each node with the text that R would print for it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn

import numpy as np

from riskset.errors import RisksetError
from riskset.support.phrases import shortened

MOST_CHARACTERS = 2_000_000
DEEPEST = 60

_LETTER = r"(?:[\w.]|[^\x00-\x7f\s])"
_TOKEN = re.compile(
    rf"""\s*(?:
      (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?(?!{_LETTER}))
    | (?P<name>(?:(?:survival|splines|stats|base)::)?(?![0-9]){_LETTER}++)
    | (?P<quoted>`(?:[^`\\]|\\.)++`)
    | (?P<string>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')
    | (?P<symbol>\*\*|%in%|%/?%|[<>=!]=|[-+*/^:~&|!<>(),=])
    | (?P<other>{_LETTER}++|\S)
    )""",
    re.VERBOSE | re.DOTALL,
)
_SYNTACTIC = re.compile(rf"(?![0-9_]|\.[0-9]|\.$){_LETTER}+")
_CONSTANTS: dict[str, Any] = {"TRUE": True, "FALSE": False, "NA": np.nan, "Inf": np.inf}
_RESERVED = {*_CONSTANTS, "NULL", "NaN", "if", "else", "for", "in", "while", "repeat", "function"}
_RESERVED |= {"next", "break"}

# From the loosest binding to the tightest. The empty levels are those of `!` and of signs.
_LEVELS = ("~", "|", "&", "", "== != < > <= >=", "+ -", "* /", "%in% %% %/%", ":", "", "^")
_BINARY = {symbol: level for level, symbols in enumerate(_LEVELS) for symbol in symbols.split()}
_UNARY = {"!": 3, "-": 9, "+": 9}
_UNSPACED = {"/", "^", ":", "%%", "%/%"}


class Node(NamedTuple):
    """`value` is the name, the constant, the function, the sign, or a chain's operators.

    A chain such as a + b - c is flat, so that a long sum is not a deep tree.
    """

    kind: str
    """One of name, dot, constant, call, group, unary and chain."""
    text: str
    value: Any
    children: tuple["Node", ...] = ()
    keywords: tuple[str | None, ...] = ()

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def columns(self) -> list[str]:
        if self.kind == "name":
            return [self.value]
        return [node.value for node in self.walk() if node.kind == "name"]

    def calls(self, function: str) -> bool:
        return self.kind == "call" and self.value == function


def name_node(name: str) -> Node:
    if name not in _RESERVED and _SYNTACTIC.fullmatch(name):
        return Node("name", name, name)
    return Node("name", _quote(name, "`"), name)


def string_text(value: str) -> str:
    return _quote(value, '"')


def _quote(text: str, mark: str) -> str:
    return mark + text.replace("\\", "\\\\").replace(mark, "\\" + mark) + mark


def _unquote(token: str) -> str:
    return re.sub(r"""\\([\\`"'])""", r"\1", token[1:-1])


def number_text(value: float) -> str:
    """As R prints it: in scientific notation only where that is shorter."""
    value = float(f"{value:.15g}")
    fixed = np.format_float_positional(value, trim="-")
    return min(fixed, np.format_float_scientific(value, trim="-", exp_digits=2), key=len)


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.depth = text, 0
        self.tokens = _TOKEN.finditer(text)
        self.kind, self.token, self.place = "", "", 0
        self.advance()

    def advance(self) -> str:
        passed, match = self.token, next(self.tokens, None)
        if match is None:
            self.kind, self.token, self.place = "end", "", len(self.text)
        else:
            self.kind = str(match.lastgroup)
            token, self.place = match[self.kind], match.start(self.kind)
            self.token = "^" if token == "**" else token
        return passed

    def take(self, symbol: str) -> bool:
        return self.kind == "symbol" and self.token == symbol and bool(self.advance())

    def refuse(self) -> NoReturn:
        found = "ends too soon" if self.kind == "end" else f"has {shortened(self.token)!r}"
        if self.token == "$":
            raise RisksetError(
                "A formula cannot use $. Name the column alone, as in Surv(time, status) ~ age, "
                "and pass the table as data."
            )
        before = self.text[max(self.place - 40, 0) : self.place].strip()
        raise RisksetError(
            f"The formula {found} {f'after {before!r}' if before else 'at its start'}. Formulas "
            "are R's, with no Python in them: check the brackets and quotes, use == to compare, "
            "and put a name with spaces or symbols in `backticks`."
        )

    def level(self) -> int:
        return _BINARY.get(self.token, -1) if self.kind == "symbol" else -1

    def expression(self, loosest: int) -> Node:
        self.depth += 1
        if self.depth > DEEPEST:
            raise RisksetError(f"The formula nests deeper than the limit of {DEEPEST} levels.")
        node = self.operand()
        while (level := self.level()) >= loosest:
            operators, operands, texts = [], [node], [node.text]
            while self.level() == level:
                operator = self.advance()
                operators.append(operator)
                operands.append(self.expression(level + (operator != "^")))
                texts += [operator if operator in _UNSPACED else f" {operator} ", operands[-1].text]
            node = Node("chain", "".join(texts), tuple(operators), tuple(operands))
        self.depth -= 1
        return node

    def operand(self) -> Node:
        kind, token = self.kind, self.token
        if kind in ("end", "other") or (kind == "symbol" and token not in (*_UNARY, "(")):
            self.refuse()
        self.advance()
        if kind == "number":
            value = float(token.removesuffix("L"))
            return Node("constant", number_text(value) + "L" * token.endswith("L"), value)
        if kind == "string":
            return Node("constant", string_text(_unquote(token)), _unquote(token))
        if kind == "quoted":
            return name_node(_unquote(token))
        if token in _UNARY:
            inner = self.expression(_UNARY[token])
            return Node("unary", token + inner.text, token, (inner,))
        if token == "(":
            inner = self.expression(1)
            if not self.take(")"):
                self.refuse()
            return Node("group", f"({inner.text})", None, (inner,))
        if self.take("("):
            return self.call(token)
        if token == "NULL":
            return Node("constant", token, None)
        if token in _CONSTANTS:
            return Node("constant", token, _CONSTANTS[token])
        return Node("dot", ".", None) if token == "." else name_node(token)

    def call(self, function: str) -> Node:
        arguments: list[Node] = []
        keywords: list[str | None] = []
        while not self.take(")"):
            if arguments and not self.take(","):
                self.refuse()
            argument, keyword = self.expression(1), None
            if argument.kind == "name" and self.take("="):
                argument, keyword = self.expression(1), argument.value
            arguments.append(argument)
            keywords.append(keyword)
        parts = (
            f"{k} = {a.text}" if k else a.text for k, a in zip(keywords, arguments, strict=True)
        )
        text = f"{function}({', '.join(parts)})"
        return Node("call", text, function.rpartition("::")[2], tuple(arguments), tuple(keywords))


def parse(formula: object) -> tuple[Node, Node]:
    """The two sides of a formula."""
    if not isinstance(formula, str):
        raise RisksetError(
            'The first argument must be a formula such as "Surv(time, status) ~ age", not a '
            f"{type(formula).__name__}."
        )
    return _parse(formula.strip())


def parse_expression(text: str, loosest: int = 1) -> Node:
    """By default an expression with no ~, such as a condition."""
    if len(text) > MOST_CHARACTERS:
        raise RisksetError(
            f"The formula is longer than the limit of {MOST_CHARACTERS:,} characters. "
            "Write . for all the other columns."
        )
    parser = _Parser(text.strip())
    node = parser.expression(loosest)
    if parser.kind != "end":
        parser.refuse()
    return node


@lru_cache(maxsize=16)
def _parse(formula: str) -> tuple[Node, Node]:
    node = parse_expression(formula, 0)
    if node.kind != "chain" or node.value != ("~",):
        raise RisksetError(
            f"{shortened(formula)!r} needs one ~ with a side on each hand, as in "
            '"Surv(time, status) ~ age" or "Surv(time, status) ~ 1".'
        )
    return node.children[0], node.children[1]
