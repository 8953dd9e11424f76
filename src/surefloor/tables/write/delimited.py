"""Writes CSV and TSV."""

import io
from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from surefloor.data.arrays import Ints
from surefloor.tables import limits
from surefloor.tables.batch import Batch
from surefloor.tables.source import shown
from surefloor.tables.write.formulas import escaped, formulas, may_hold_formulas
from surefloor.tables.write.sinks import as_text


class DelimitedSink:
    def __init__(
        self, write: Callable[[bytes], object], sep: str, escape_formulas: bool, notes: list[str]
    ) -> None:
        """`notes` is given a warning about the first formula that is written as it is."""
        self._write, self._sep, self._escape, self._notes = write, sep, escape_formulas, notes
        self._started = False

    def __call__(self, batch: Batch, added: pl.DataFrame) -> None:
        names = [*batch.own_names, *added.columns]
        if not self._started:
            header = self._as_written(pl.Series(names, dtype=pl.String))
            self._note_formulas(header, lambda at: "the header")
            self._write(self._joined(header, np.arange(len(names))[None]))
            self._started = True
        if not len(batch):
            return

        # Whole columns of one type go together, since a wide table has too many to take in turn.
        own = batch.own_names.values()
        if wide := len(own) > limits.WIDE:
            groups = list(batch.source.by_type(own).values())
        else:
            groups = [(np.array([index]), [name]) for index, name in enumerate(own)]
        stacks = [(at, batch.cells.columns.stack(columns)) for at, columns in groups]
        stacks += [(np.array([i]), _without_empty_text(c)) for i, c in enumerate(added, len(own))]
        texts = [self._as_written(as_text(cells)) for _, cells in stacks]
        if wide:
            starts = len(batch) * np.argsort(np.concatenate([at for at, _ in stacks]))
            cells = pl.concat(map(_spelled, texts), rechunk=True)
            lines = self._joined(cells, np.add.outer(np.arange(len(batch)), starts))
        else:
            frame = pl.DataFrame({str(index): cells for index, cells in enumerate(texts)})
            # Through a buffer: some versions of polars miss a full disk when they write to a file.
            frame.write_csv(buffer := io.BytesIO(), separator=self._sep, include_header=False)
            lines = buffer.getvalue()
        self._write(lines)

        def where(columns: Ints, at: int) -> str:
            index, row = divmod(at, len(batch))
            return f"{batch.where(row)}, column {names[columns[index]]!r}"

        if may_hold_formulas(lines):
            for (columns, _), cells in zip(stacks, texts, strict=True):
                self._note_formulas(cells, partial(where, columns))

    def _as_written(self, cells: pl.Series) -> pl.Series:
        if isinstance(cells.dtype, pl.Categorical | pl.Enum):
            cells = cells.cast(pl.String)
        return escaped(cells) if self._escape and cells.dtype == pl.String else cells

    def _note_formulas(self, cells: pl.Series, where: Callable[[int], str]) -> None:
        if self._escape or self._notes or cells.dtype != pl.String:
            return
        if len(found := formulas(cells)):
            at = int(found[0])
            self._notes.append(
                f"the output has cells that a spreadsheet would run as formulas, such as "
                f"{shown(cells[at])} ({where(at)}); before opening it in one, pass "
                "--escape-formulas or write xlsx"
            )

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
