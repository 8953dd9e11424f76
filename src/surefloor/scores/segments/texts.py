"""How the cells of a column were spelled. Work is done once for each spelling, by polars."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from surefloor.data.arrays import Bools, Ints
from surefloor.data.cells import WORD, text_keys
from surefloor.data.labels import Labels

if TYPE_CHECKING:
    import polars as pl

_LONGEST_WORD = 30
_GLANCE = 2000  # cells; if none of them repeats, coding the column would save nothing


class Spellings:
    """A list of texts, which may repeat. Every subset of a column's rows shares it."""

    def __init__(self, cells: pl.Series, labels: Labels | None = None) -> None:
        self.cells = cells
        self._labels = labels

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def labels(self) -> Labels:
        if self._labels is None:
            self._labels = Labels.coded(self.cells.to_list(), np.arange(len(self)))
        return self._labels

    @cached_property
    def keys(self) -> pl.Series:
        """Text matches whatever its case and stray spaces, so no respelling escapes a segment."""
        return text_keys(self.cells)

    @cached_property
    def ranks(self) -> Ints:
        """Each key's place among the distinct keys, in sorted order."""
        return self.keys.rank("dense").to_numpy().astype(np.int64) - 1

    @cached_property
    def spaces(self) -> Ints:
        return self.keys.str.count_matches(r"\s+").to_numpy().astype(np.int64)

    @cached_property
    def has_address(self) -> Bools:
        return self.keys.str.contains(r"[^\s@]@[^\s@]+\.[a-z]").to_numpy()

    @cached_property
    def vocabulary(self) -> tuple[pl.Series, Any]:
        """All words, sorted, and a sparse matrix of texts by words with 1 where one has it."""
        from scipy.sparse import csr_array

        lists = self.keys.str.extract_all(WORD).list.unique()
        pairs = lists.to_frame("word").with_row_index("text").filter(lists.list.len() > 0)
        pairs = pairs.explode("word")
        pairs = pairs.filter(pairs["word"].str.len_chars() <= _LONGEST_WORD)
        words, codes = _coded(pairs["word"])
        places = (pairs["text"].to_numpy(), codes)
        return words, csr_array((np.ones(len(codes)), places), shape=(len(self), len(words)))


@dataclass(frozen=True)
class Texts:
    """Row i was spelled `table.cells[codes[i]]`. The code is -1 for a cell that was no text."""

    table: Spellings | None
    codes: Ints

    @classmethod
    def none(cls, rows: int) -> Texts:
        codes: Any = np.broadcast_to(np.int8(-1), rows)
        return cls(None, codes)

    @classmethod
    def of(cls, cells: pl.Series) -> Texts:
        if cells.head(_GLANCE).n_unique() == _GLANCE:
            codes = np.where(cells.is_null().to_numpy(), -1, np.arange(len(cells)))
            return cls(Spellings(cells.fill_null("")), codes)
        distinct, codes = _coded(cells)
        return cls(Spellings(distinct), codes)

    @classmethod
    def joined(cls, parts: Sequence[Texts]) -> Texts:
        """The rows of several batches. Only the spellings that they hold are kept."""
        held = []
        codes = []
        count = 0
        for part in parts:
            if part.table is None:
                codes.append(part.codes)
                continue
            used = np.bincount(part.codes + 1, minlength=len(part.table) + 1)[1:] > 0
            places = np.append(count + np.cumsum(used) - 1, -1)
            held.append(part.table.cells.gather(np.flatnonzero(used)))
            codes.append(places[part.codes])
            count += len(held[-1])
        if not held:
            return cls.none(sum(map(len, codes)))

        import polars as pl

        merged = cls.of(pl.concat(held, rechunk=True))
        return cls(merged.table, np.append(merged.codes, -1)[np.concatenate(codes)])

    def __getitem__(self, rows: Any) -> Texts:
        return Texts(self.table, self.codes[rows])

    def at(self, row: int) -> str | None:
        code = int(self.codes[row])
        return None if self.table is None or code < 0 else self.table.cells[code]

    def labels(self) -> Labels:
        if self.table is None:
            return Labels((), self.codes)
        coded = self.table.labels
        return Labels(coded.values, np.append(coded.codes, -1)[self.codes])

    def among(self, keys: Sequence[str]) -> Bools:
        """Which rows have one of these keys."""
        if self.table is None or not keys:
            return np.zeros(len(self.codes), dtype=bool)
        return self._by_row(self.table.keys.is_in(keys))

    def have_word(self, word: str) -> Bools:
        if self.table is None:
            return np.zeros(len(self.codes), dtype=bool)
        edge = WORD.removesuffix("+").replace("[", "[^")
        return self._by_row(self.table.keys.str.contains(f"(?:^|{edge}){word}(?:$|{edge})"))

    def _by_row(self, by_spelling: pl.Series) -> Bools:
        return np.append(by_spelling.to_numpy(), False)[self.codes]


def _coded(cells: pl.Series) -> tuple[pl.Series, Ints]:
    """The distinct texts, sorted, and each cell's place among them. A null has the place -1."""
    import polars as pl

    distinct = cells.unique().drop_nulls().sort()
    if distinct.is_empty():
        return distinct, np.full(len(cells), -1)
    places = cells.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64)
    return distinct, places.fill_null(-1).to_numpy()
