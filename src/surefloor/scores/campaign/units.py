"""The one row of each unit that a campaign counts. Proof: docs/proofs/sequential.md."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surefloor.certificate import Contents
from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.hashing import Hashes, mix
from surefloor.errors import InputError
from surefloor.scores.campaign.learning import Placed
from surefloor.scores.groups.groups import Groups
from surefloor.scores.intake.rows import ScoredRows


@dataclass(frozen=True)
class Drawn:
    """The rows that were drawn at the start, with their unit, group, score and id."""

    keys: Hashes  # of the unit and the group, rising
    score: Floats
    ids: Hashes  # the highest possible, until they are `named`

    @classmethod
    def of(cls, rows: ScoredRows, groups: Groups) -> "Drawn":
        assert rows.units is not None
        keys = _keys(rows.units, groups.find(len(rows.score), rows.by, rows.predictions))
        return cls(np.sort(keys), rows.score[np.argsort(keys)], ~np.zeros_like(keys))

    def found(self, rows: Placed, units: Hashes) -> Placed:
        """With each row's place among these."""
        keys = _keys(units, rows.group)
        place = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        # A row's own score loses digits in a table, and differs a little if it is computed again.
        slack = 1e-4 * (rows.ids == self.ids[place])
        same = abs(rows.score - self.score[place]) <= slack * abs(self.score[place])
        same &= self.keys[place] == keys
        score = np.where(same, self.score[place], rows.score)
        return replace(rows, score=score, unit=np.where(same, place, -1))

    def admits(self, rows: Placed) -> Bools:
        """Whether each row is a drawn one."""
        drawn = (rows.unit >= 0) & (self.ids[rows.unit] == rows.ids)
        # Shifted ids would still match within large units, and so favour them.
        if (np.isin(rows.ids, self.ids) & ~drawn & ~np.isnan(rows.score)).any():
            raise InputError(
                "an id that was drawn at the start now has another unit, group or score. Give "
                "`start`, `pick` and `update` the same ids= (--id), and restore any changed cells"
            )
        return np.asarray(drawn)

    def named(self, pool: Placed) -> "Drawn":
        """With ids from the pool. Of a unit's rows with one score, the lowest id counts."""
        ids, found = self.ids.copy(), pool.unit >= 0
        np.minimum.at(ids, pool.unit[found], pool.ids[found])
        if np.isin(pool.ids, ids).sum() > len(ids):
            raise InputError(
                "some rows of the pool have the same id, so the drawn row of a unit could not be "
                "told from the others; give every row an id of its own in ids= (--id)"
            )
        return replace(self, ids=ids)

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
