"""The type of a context column, as the fit found it. New cells are read by it, everywhere."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from surefloor.certificate import Contents
from surefloor.data.arrays import Bools
from surefloor.data.labels import FEWEST_TO_NAME
from surefloor.scores.segments.conditions import Condition
from surefloor.scores.segments.context import (
    LONG,
    PREDICTION,
    Column,
    Form,
    Kind,
    Notation,
    read_cell,
    text_key,
)
from surefloor.scores.segments.ids import FEW_VALUES, is_varied


@dataclass(frozen=True)
class Reading:
    """A cell that has none of these kinds, and is none of these words, is a bad value.

    Such a cell may be a segment's value in a form that we misread, as $912.50 among amounts is.
    """

    kinds: tuple[Kind, ...]
    words: tuple[str, ...] = ()  # keys of cells that count as text, whatever they look like
    notation: Notation = field(default_factory=Notation)
    # Whether 16 or more bare digits are a code. Any other number that large may then be a code
    # that has lost its last digits, and is bad.
    long_codes: bool = False
    # Whether a fraction is bad: among whole numbers, 8.500 or 50% may not mean 8.5 or 0.5.
    whole: bool = False

    @classmethod
    def of(cls, column: Column, conditions: Collection[Condition]) -> "Reading":
        """From the fit's cells, settled, and the conditions that its segments put on them."""
        counts = np.bincount(column.kinds, minlength=len(Kind))
        seen = [kind for kind in Kind if counts[kind]]
        if column.name == PREDICTION:
            return cls(tuple(seen), notation=column.notation(), long_codes=Kind.TEXT in seen)

        commonest = Kind.TEXT + counts[Kind.TEXT :].argmax()
        kinds = {
            kind
            for kind in seen
            if kind in (Kind.MISSING, commonest) or is_varied(column, column.kinds == kind)
        }
        if any(condition.is_range for condition in conditions):
            kinds.discard(Kind.TEXT)
        words = set()
        for condition in conditions:
            if condition.kind != Kind.TEXT or condition.value is None:
                kinds.add(condition.kind)
            else:
                words.add(text_key(condition.value))
        if Kind.TEXT in kinds:
            words.clear()
        words.update(_common_words(column[~np.isin(column.kinds, list(kinds))]))
        names_a_code = (column.texts.among(list(words)) & (column.forms == Form.LONG_CODE)).any()
        return cls(
            kinds=tuple(sorted(kinds)),
            words=tuple(sorted(words)),
            notation=column.notation(),
            long_codes=Kind.TEXT in kinds or bool(names_a_code),
            whole=Kind.NUMBER in kinds and not column.has_fractions,
        )

    def read(self, column: Column) -> tuple[Column, Bools]:
        """The cells as the segments see them, and which of them are bad values."""
        column = column.settled(self.notation)
        if not self.long_codes:
            column = _long_codes_as_numbers(column)
        bad = ~np.isin(column.kinds, self.kinds) | column.doubtful
        if self.long_codes:
            bad |= np.abs(column.numbers) >= LONG
        if self.whole:
            bad |= column.numbers != np.floor(column.numbers)
        known = column.texts.among(self.words)
        for kind, number in map(read_cell, self.words):
            if kind >= Kind.NUMBER:  # such as 0 among dates, which may come with no spelling
                known |= (column.kinds == kind) & (column.numbers == number)
        if known.any():
            column = replace(
                column,
                kinds=np.where(known, np.int8(Kind.TEXT), column.kinds),
                numbers=np.where(known, 0.0, column.numbers),
            )
        return column, bad & ~known

    def contents(self) -> dict[str, Any]:
        return {
            "kinds": [kind.name.lower() for kind in self.kinds],
            "words": list(self.words),
            "decimal": self.notation.decimal,
            "grouped": self.notation.grouped,
            "long_codes": self.long_codes,
            "whole": self.whole,
        }

    @classmethod
    def from_file(cls, file: Contents) -> "Reading":
        kinds = tuple(kind for kind in Kind if kind.name.lower() in file.texts("kinds"))
        decimal = file.text("decimal")
        file.require(decimal in (".", ","), "decimal")
        return cls(
            kinds=kinds,
            words=file.texts("words"),
            notation=Notation(decimal, file.flag("grouped")),
            long_codes=file.flag("long_codes"),
            whole=file.flag("whole"),
        )


def _common_words(strays: Column) -> list[str]:
    """The commonest spellings. A rare one may be personal, so it is never stored."""
    table = strays.texts.table
    if table is None:
        return []
    spelled = strays.texts.codes[strays.texts.codes >= 0]
    _, first, counts = np.unique(table.ranks[spelled], return_index=True, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:FEW_VALUES]
    common = commonest[counts[commonest] >= FEWEST_TO_NAME]
    return table.keys.gather(spelled[first[common]]).to_list()


def _long_codes_as_numbers(column: Column) -> Column:
    """Among amounts, a whole number of 16 digits is just a large amount."""
    long = column.forms == Form.LONG_CODE
    if column.texts.table is None or not long.any():
        return column
    numbers = column.numbers.copy()
    numbers[long] = column.texts.table.keys.gather(column.texts.codes[long]).cast(float).to_numpy()
    return replace(
        column, kinds=np.where(long, np.int8(Kind.NUMBER), column.kinds), numbers=numbers
    )
