"""Showing a result as a few sentences and short tables, in a terminal, a notebook or a page."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from surefloor.data.text import printable, shortened

_WIDEST_CELL = 60


@dataclass(frozen=True)
class TextTable:
    """The one table for display. Its cells are formatted already. With no rows it is not shown.

    `text` is for a terminal and `html` for a notebook. The report's template renders it too, and
    lets a reader unfold the rows beyond `most`.
    """

    heads: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: int = 1  # how many columns hold words, ahead of the numbers
    most: int | None = 10  # rows shown; the rest are counted
    caption: str = ""
    left_out: int = 0  # further rows, which were not even formatted
    failed: int = 0  # how many rows, from the first, a page marks as failed

    def text(self) -> str:
        cells = [[shortened(cell, _WIDEST_CELL) for cell in row] for row in self._shown()]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        forms = [f"{'<' if at < self.words else '>'}{width}" for at, width in enumerate(widths)]
        lines = ["  ".join(map(format, row, forms)).rstrip() for row in cells]
        table = "\n".join(f"  {line}" for line in [*lines, *self._rest()])
        return f"{printable(self.caption)}\n\n{table}" if self.caption else table

    def html(self) -> str:
        def line(row: Sequence[str], tag: str) -> str:
            cells = (
                f'<{tag} style="text-align:{"left" if at < self.words else "right"}">'
                f"{escape(cell)}</{tag}>"
                for at, cell in enumerate(row)
            )
            return f"<tr>{''.join(cells)}</tr>"

        heads, *rows = self._shown()
        body = "".join(line(row, "td") for row in [*rows, *zip(self._rest())])
        table = f"<table><thead>{line(heads, 'th')}</thead><tbody>{body}</tbody></table>"
        return _paragraph(self.caption) + table if self.caption else table

    def _shown(self) -> list[list[str]]:
        return [list(map(printable, row)) for row in [self.heads, *self.rows[: self.most]]]

    def _rest(self) -> list[str]:
        rest = self.left_out + len(self.rows) - len(self.rows[: self.most])
        return [f"and {rest:,} more"] if rest else []


Block = str | TextTable  # a paragraph, or a table. Empty ones are left out.


def as_text(blocks: Iterable[Block]) -> str:
    shown = (printable(b) if isinstance(b, str) else b.text() for b in _filled(blocks))
    return "\n\n".join(shown)


def as_html(blocks: Iterable[Block]) -> str:
    shown = (_paragraph(b) if isinstance(b, str) else b.html() for b in _filled(blocks))
    # Without these classes, a notebook reads the text between two dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(shown)}</div>'


class Displayed:
    """A result that a notebook shows as its `_blocks`."""

    def _blocks(self) -> Iterable[Block]:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        return as_html(self._blocks())

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(as_text(self._blocks()))


def _filled(blocks: Iterable[Block]) -> list[Block]:
    return [block for block in blocks if (block if isinstance(block, str) else block.rows)]


def _paragraph(text: str) -> str:
    return f"<p>{escape(printable(text))}</p>"
