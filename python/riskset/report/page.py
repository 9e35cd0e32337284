"""A page of paragraphs and tables, as plain text, HTML, LaTeX or Markdown.

Every string on a page is plain text; each renderer escapes all of it.
"""

import html
import re
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from riskset.support.public import Documented, public

WIDTH = 80

_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}", "`": r"\textasciigrave{}", '"': "''"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def _latex(text: str) -> str:
    return _one_line(text).translate(_LATEX)


def _html(text: str) -> str:
    # Notebooks typeset whatever lies between two dollar signs of one element.
    return html.escape(text).replace("$", "<span>$</span>")


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]|$~#])", r"\\\1", html.escape(_one_line(text), quote=False))


@dataclass(frozen=True)
class Table:
    """Row labels, and columns of formatted cells by heading."""

    labels: Sequence[str]
    columns: Mapping[str, Sequence[str]]
    corner: str = ""

    def rows(self) -> list[tuple[str, ...]]:
        body = zip(self.labels, *self.columns.values(), strict=True)
        return [(self.corner, *self.columns), *body]

    def to_text(self) -> str:
        # The second half of a wide table need not repeat the rows that it has nothing for.
        rows = [[_one_line(cell) for cell in row] for row in self.rows() if any(row[1:])]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        if sum(widths) + len(self.columns) > WIDTH and len(self.columns) > 1:
            columns, half = list(self.columns.items()), (len(self.columns) + 1) // 2
            parts = (dict(columns[:half]), dict(columns[half:]))
            return "\n\n".join(Table(self.labels, part, self.corner).to_text() for part in parts)
        gap = "  " if sum(widths) + 2 * len(self.columns) <= WIDTH else " "
        return "\n".join(
            gap.join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
            for label, *cells in rows
        )

    def to_html(self) -> str:
        def line(row: Sequence[str], tag: str) -> str:
            cells = (f'<{tag} style="text-align: right">{_html(cell)}</{tag}>' for cell in row[1:])
            return f'<tr><th style="text-align: left">{_html(row[0])}</th>{"".join(cells)}</tr>'

        head, *body = self.rows()
        lines = "\n".join(line(row, "td") for row in body)
        return f"<table>\n<thead>{line(head, 'th')}</thead>\n<tbody>\n{lines}\n</tbody>\n</table>"

    def to_latex(self) -> str:
        head, *body = (" & ".join(map(_latex, row)) + r" \\" for row in self.rows())
        begin = rf"\begin{{tabular}}{{l{'r' * len(self.columns)}}}"
        return "\n".join([begin, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}"])

    def to_markdown(self) -> str:
        head, *body = (f"| {' | '.join(map(_markdown, row))} |" for row in self.rows())
        return "\n".join([head, "|:--|" + "--:|" * len(self.columns), *body])


Block = Table | Sequence[str]
"""A table, or the lines of a paragraph."""


def _wrap(line: str) -> str:
    return textwrap.fill(_one_line(line), WIDTH, subsequent_indent="  ", break_on_hyphens=False)


class Page(Documented, ABC):
    """A result that prints, renders in notebooks and exports."""

    @abstractmethod
    def _blocks(self) -> Sequence[Block]: ...

    def _render(
        self, table: Callable[[Table], str], paragraph: Callable[[Sequence[str]], str]
    ) -> list[str]:
        return [table(b) if isinstance(b, Table) else paragraph(b) for b in self._blocks() if b]

    def __repr__(self) -> str:
        return "\n\n".join(self._render(Table.to_text, lambda lines: "\n".join(map(_wrap, lines))))

    def _repr_html_(self) -> str:
        return self.to_html()

    @public
    def to_html(self) -> str:
        """The printed result as HTML.

        Returns
        -------
        str
            A fragment of paragraphs and tables.
        """
        parts = self._render(
            Table.to_html, lambda lines: f"<p>{'<br>'.join(map(_html, lines))}</p>"
        )
        return "\n".join(parts)

    @public
    def to_latex(self) -> str:
        """The printed result as LaTeX.

        Returns
        -------
        str
            A fragment that needs no package.
        """
        parts = self._render(Table.to_latex, lambda lines: "\\\\\n".join(map(_latex, lines)))
        return "\n\n".join(rf"\noindent {part}" for part in parts)

    @public
    def to_markdown(self) -> str:
        """The printed result as Markdown.

        Returns
        -------
        str
            Paragraphs and pipe tables.
        """
        parts = self._render(Table.to_markdown, lambda lines: "  \n".join(map(_markdown, lines)))
        return "\n\n".join(parts)


@dataclass(frozen=True, eq=False, repr=False)
class TablePage(Page):
    """A table that prints with its heading and notes, renders in notebooks and exports.

    Attributes
    ----------
    table : DataFrame
        The numbers, unrounded.
    """

    table: pd.DataFrame
    _make_blocks: Callable[[], Sequence[Block]]

    def _blocks(self) -> Sequence[Block]:
        return self._make_blocks()
