"""The one row of each unit that a campaign counts. Proof: docs/proofs/sequential.md."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surefloor.certificate import Contents
from surefloor.curves.groups import Groups
from surefloor.curves.learning import Placed
from surefloor.curves.rows import ScoredRows
from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.hashing import Hashes, mix


@dataclass(frozen=True)
class Drawn:
    """The rows that were drawn at the start, known by their unit, group and score."""

    keys: Hashes  # of the unit and the group, rising
    score: Floats
    ids: Hashes  # of the row that came back for each; 0 until one does

    @classmethod
    def of(cls, rows: ScoredRows, groups: Groups) -> "Drawn":
        assert rows.units is not None
        keys = _keys(rows.units, groups.find(len(rows.score), rows.by, rows.predictions))
        return cls(np.sort(keys), rows.score[np.argsort(keys)], np.zeros_like(keys))

    def found(self, rows: Placed, units: Hashes, rounded: bool) -> Placed:
        """With each row's place among these. `rounded` allows for a table's lost digits."""
        keys = _keys(units, rows.group)
        place = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        same = np.isclose(rows.score, self.score[place], rtol=1e-7 * rounded, atol=0)
        same &= self.keys[place] == keys
        score = np.where(same, self.score[place], rows.score)
        return replace(rows, score=score, unit=np.where(same, place, -1))

    def admits(self, ids: Hashes, place: Ints) -> Bools:
        """Whether each row was drawn, and no other row has come back in its place."""
        return (place >= 0) & ((self.ids[place] == 0) | (self.ids[place] == ids))

    def taken(self, ids: Hashes, place: Ints) -> "Drawn":
        """After these rows came back. Among a unit's rows with one score, the lowest id counts."""
        order = np.argsort(ids)
        order = order[self.admits(ids, place)[order]]
        first, own = order[np.unique(place[order], return_index=True)[1]], self.ids.copy()
        own[place[first]] = ids[first]
        return replace(self, ids=own)

    def contents(self) -> dict[str, Any]:
        return {"keys": self.keys.view("i8"), "score": self.score, "ids": self.ids.view("i8")}

    @classmethod
    def read(cls, file: Contents, rows: int) -> "Drawn":
        keys, ids = (
            file.ints(n, rows, low=-(2**63), high=2**63 - 1).view("u8") for n in ("keys", "ids")
        )
        file.require((keys[1:] > keys[:-1]).all(), "keys")
        return cls(keys, file.floats("score", rows), ids)


def _keys(units: Hashes, group: Ints) -> Hashes:
    return mix(units) + group.astype(np.uint64)
