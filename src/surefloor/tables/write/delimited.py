"""Writes CSV and TSV."""

import io
from collections.abc import Callable, Iterable

import numpy as np
import polars as pl

from surefloor.data.arrays import Ints
from surefloor.tables import limits
from surefloor.tables.batch import Batch
from surefloor.tables.formulas import MARKS, escaped
from surefloor.tables.literals import as_text


class DelimitedSink:
    def __init__(self, write: Callable[[bytes], object], sep: str, escape_formulas: bool) -> None:
        self._write = write
        self._sep = sep
        self._escape = escape_formulas
        self._started = False
        self._seen_marks = False  # whether any row so far had a character that starts a formula

    def __call__(self, batch: Batch, added: pl.DataFrame) -> None:
        if not self._started:
            header = self._as_written(
                pl.Series([*batch.own_names, *added.columns], dtype=pl.String)
            )
            self._write(self._joined(header, np.arange(len(header))[None]))
            self._started = True
        if not len(batch):
            return
        extra = [_without_empty_text(cells) for cells in added]
        if len(batch.own_names) > limits.WIDE:
            self._write(self._wide_lines(batch, extra))
        else:
            self._write(self._lines([*batch.columns().values(), *extra]))

    def _lines(self, columns: list[pl.Series]) -> bytes:
        if self._escape and not self._seen_marks:
            # A look at the finished bytes is far quicker than one at each cell.
            lines = self._written(map(as_text, columns))
            self._seen_marks = any(mark in lines for mark in MARKS)
            if not self._seen_marks:
                return lines
        return self._written(map(self._as_written, columns))

    def _written(self, columns: Iterable[pl.Series]) -> bytes:
        frame = pl.DataFrame({str(at): cells for at, cells in enumerate(columns)})
        # Through a buffer: some versions of polars miss a full disk when they write to a file.
        buffer = io.BytesIO()
        frame.write_csv(buffer, separator=self._sep, include_header=False)
        return buffer.getvalue()

    def _wide_lines(self, batch: Batch, extra: list[pl.Series]) -> bytes:
        """Whole columns of one type go together, since there are too many to take in turn."""
        groups = batch.source.by_type(batch.own_names.values()).values()
        stacks = [batch.cells.columns.stack(names) for _, names in groups]
        cells = pl.concat([_spelled(self._as_written(s)) for s in (*stacks, *extra)], rechunk=True)

        extra_positions = len(batch.own_names) + np.arange(len(extra))
        positions = np.concatenate([*(at for at, _ in groups), extra_positions])
        starts = len(batch) * np.argsort(positions)
        return self._joined(cells, np.add.outer(np.arange(len(batch)), starts))

    def _as_written(self, cells: pl.Series) -> pl.Series:
        cells = as_text(cells)
        if isinstance(cells.dtype, pl.Categorical | pl.Enum):
            cells = cells.cast(pl.String)
        return escaped(cells) if self._escape and cells.dtype == pl.String else cells

    def _joined(self, cells: pl.Series, layout: Ints) -> bytes:
        """The lines that hold these cells at the positions in `layout`, quoted as polars does."""
        at = (cells.str.contains(f'[{self._sep}"\r\n]') | (cells == "")).arg_true()
        if len(at):
            quoted = '"' + cells.gather(at).str.replace_all('"', '""', literal=True) + '"'
            cells = cells.clone().scatter(at, quoted)
        rows = cells.fill_null("").gather(layout.ravel()).reshape(layout.shape)
        return "".join(f"{line}\n" for line in rows.arr.join(self._sep)).encode()


def _spelled(cells: pl.Series) -> pl.Series:
    """The text that polars writes for each cell, which for a time is not what a cast gives."""
    if not cells.dtype.is_temporal():
        return cells.cast(pl.String)
    lines = cells.to_frame().write_csv(include_header=False).splitlines()
    return pl.Series(lines, dtype=pl.String).set(cells.is_null(), None)


def _without_empty_text(cells: pl.Series) -> pl.Series:
    """An added cell with nothing to say is left empty, where polars would write two quotes."""
    return cells.set(cells == "", None) if cells.dtype == pl.String else cells
