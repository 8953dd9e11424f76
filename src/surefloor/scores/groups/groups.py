"""The groups of a fit: the pairs of a `by` value and a predicted class that its rows hold."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from operator import getitem
from typing import Any

import numpy as np

from surefloor.certificate import Contents, Input, Reason, Targets
from surefloor.certificate.assessment import Reasons
from surefloor.certificate.sampling import KeepRates, Sampling
from surefloor.data.arrays import Floats, Ints
from surefloor.data.grouping import Combination, as_known_groups, column_values
from surefloor.data.labels import Index, Label, Labels, distinct
from surefloor.errors import InputError

# Either part is None when the fit does not condition on it.
Key = tuple[Label | None, Label | None]


def split(codes: Ints) -> Iterator[tuple[int, Ints | slice]]:
    """Each code that occurs, with its rows."""
    if len(codes) == 0:
        return
    low, high = (int(codes[0]),) * 2 if len(codes) == 1 else (int(codes.min()), int(codes.max()))
    if low == high:
        yield low, slice(None)
        return
    # NumPy sorts narrow integers by radix.
    order = np.argsort((codes - low).astype(np.min_scalar_type(high - low)), kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
        yield int(codes[rows[0]]), rows


def split_by_key(
    count: int, by: Labels | None, classes: Labels | None
) -> Iterator[tuple[Key, Ints | slice]]:
    """Each pair that occurs in complete columns, with its rows."""
    if by is None and classes is None:
        yield from [((None, None), slice(None))] if count else []
        return
    firsts = by.values if by else (None,)
    seconds = classes.values if classes else (None,)
    codes = np.zeros(count, dtype=np.int64)
    codes += by.codes * len(seconds) if by else 0
    codes += classes.codes if classes else 0
    for code, rows in split(codes):
        yield (firsts[code // len(seconds)], seconds[code % len(seconds)]), rows


@dataclass(frozen=True)
class Groups:
    """Group g is `by[pairs[g] // width]` with `classes[pairs[g] % width]`. Unused parts are ()."""

    by: tuple[Label, ...]
    classes: tuple[Label, ...]
    pairs: Ints

    @classmethod
    def of(cls, keys: Iterable[Key]) -> "Groups":
        keys = list(keys)
        by = distinct(first for first, _ in keys if first is not None)
        classes = distinct(second for _, second in keys if second is not None)
        unnumbered = cls(by, classes, np.empty(0, dtype=np.int64))
        return cls(by, classes, np.unique([unnumbered._pair(key) for key in keys]))

    def __len__(self) -> int:
        return len(self.pairs)

    @property
    def names(self) -> tuple[str, ...]:
        """The group columns, if there are several."""
        return self.by[0].names if self.by and isinstance(self.by[0], Combination) else ()

    @property
    def parts(self) -> list[tuple[Label, ...]]:
        """For each of `by`, its value in each group column."""
        return [value.parts if isinstance(value, Combination) else (value,) for value in self.by]

    @property
    def _width(self) -> int:
        return max(len(self.classes), 1)

    @cached_property
    def _indexes(self) -> tuple[Index, Index]:
        return Index(self.by), Index(self.classes)

    def _pair(self, key: Key) -> int:
        first, second = (
            0 if part is None else index.find(part)
            for part, index in zip(key, self._indexes, strict=True)
        )
        return first * self._width + second

    def position(self, key: Key) -> int:
        return int(np.searchsorted(self.pairs, self._pair(key)))

    def key(self, group: int) -> Key:
        first, second = divmod(int(self.pairs[group]), self._width)
        return (self.by[first] if self.by else None, self.classes[second] if self.classes else None)

    def name(self, group: int) -> str:
        """The group in words; empty for the one group of an ungrouped fit."""
        parts = zip(("group", "prediction"), self.key(group), strict=True)
        return ", ".join(f"{word} {part!r}" for word, part in parts if part is not None)

    def where(self, group: int) -> str:
        return f" in {name}" if (name := self.name(group)) else ""

    def keeping(self, sampled: Sampling) -> list[KeepRates]:
        """How each group's right and wrong predictions were kept."""
        if not sampled:
            return [KeepRates()] * len(self)
        return [sampled.keeping(self.key(group)[1]) for group in range(len(self))]

    def conditions(self) -> list[str]:
        """What the floors are given, besides the score."""
        named = f" ({', '.join(self.names)})" if self.names else ""
        parts = ((f"the group{named}", self.by), ("the predicted class", self.classes))
        return [words for words, used in parts if used]

    def inputs(self) -> list[Input]:
        return [Input("by", "by", "groups", self.names, known=self.by)] if self.by else []

    def code(self, by: Any, rows: int) -> Labels | None:
        """New rows' `by`, as the fit coded its own."""
        return None if by is None else as_known_groups(by, rows, self.by)

    def targets(self, targets: Targets) -> list[float | None]:
        """Each group's target: that of its predicted class, or else of its `by` value."""
        if not targets.by_class:
            return [targets.common] * len(self)
        if not (self.classes or self.by):
            raise InputError(
                "a target for each class needs floors for each class; pass predictions= with "
                "per_class=True (--per-class), or give one target"
            )
        targets.require(self.classes or self.by)
        keys = [self.key(group)[1 if self.classes else 0] for group in range(len(self))]
        return targets.for_labels(key for key in keys if key is not None)

    def place(
        self, score: Floats, by: Labels | None, classes: Labels | None, known: Reasons | None = None
    ) -> tuple[Ints, Reasons]:
        """Each new row's group, and its reason to have no floor. `known` reasons come first."""
        group = self.find(len(score), by, classes)
        reasons = Reason.UNSEEN_GROUP.where(group < 0)
        reasons[~np.isfinite(score)] = Reason.BAD_VALUE
        if known is not None:
            reasons = np.where(known, known, reasons)
        for column in (by, classes):
            if column is not None:
                reasons[column.codes < 0] = Reason.BAD_VALUE
        return group, reasons

    def find(self, count: int, by: Labels | None, classes: Labels | None) -> Ints:
        """Each row's group, or -1 where the fit saw no such group."""
        first = second = np.zeros(count, dtype=np.int64)
        if not (self.by or self.classes):
            return first
        if self.by and by is not None:
            first = by.among(self._indexes[0])
        if self.classes and classes is not None:
            second = classes.among(self._indexes[1])
        pairs = first * self._width + second
        place = np.minimum(np.searchsorted(self.pairs, pairs), len(self) - 1)
        return np.where((first >= 0) & (second >= 0) & (self.pairs[place] == pairs), place, -1)

    def contents(self) -> dict[str, Any]:
        by = self.by
        columns = None
        if self.names:
            values = column_values(self.by)
            places = [Index(known) for known in values]
            by = ()
            columns = {
                "names": self.names,
                "values": {str(place): known for place, known in enumerate(values)},
                "codes": np.array([list(map(Index.find, places, parts)) for parts in self.parts]),
            }
        return {"by": by, "columns": columns, "classes": self.classes, "pairs": self.pairs}

    @classmethod
    def read(cls, file: Contents) -> "Groups":
        by = file.labels("by")
        classes = file.labels("classes")
        if file.has("columns"):
            by = _read_combinations(file.section("columns"))
        pairs = file.ints("pairs", None, high=max(len(by), 1) * max(len(classes), 1) - 1)
        file.require(len(pairs) and (np.diff(pairs) > 0).all(), "pairs")
        return cls(by, classes, pairs)


def _read_combinations(file: Contents) -> tuple[Label, ...]:
    names = file.texts("names")
    file.require(1 < len(names) == len(set(names)), "names")
    values = [file.section("values").labels(str(place)) for place in range(len(names))]
    codes = file.ints("codes", None, len(names))
    distinct_rows = 0 < len(np.unique(codes, axis=0)) == len(codes)
    file.require(distinct_rows and (codes < list(map(len, values))).all(), "codes")
    return tuple(Combination(names, list(map(getitem, values, row))) for row in codes.tolist())
