"""Noticing rows that are copies of each other, in a pool and among its labels."""

import numpy as np

from surefloor.data.repeats import REPEATS
from surefloor.scores.campaign.ledger import HIT, Ledger
from surefloor.scores.evidence.bins import Bins, Tally
from surefloor.scores.groups.groups import Groups
from surefloor.scores.guard.diagnosis import tie_notes

_KEYWORD = "unit= (--unit) at the start"


def pool_copy_notes(groups: list[Bins]) -> tuple[str, ...]:
    """A note when most scores repeat, though they have so many digits that none should."""
    scores = np.unique(np.concatenate([bins.high for bins in groups]))
    if len(scores) < 100:
        return ()
    # Rounded scores lie on a grid, so where they repeat, many neighbours are equally far apart.
    gaps = np.unique(np.diff(scores).astype(np.float32).view(np.int32) >> 8)
    tied = sum(int(((bins.low == bins.high) & (bins.rows > 1)).sum()) for bins in groups)
    share = tied / sum(len(bins.rows) for bins in groups)
    if share < 0.5 or len(gaps) < 0.5 * min(len(scores), 10_000):
        return ()
    return (
        f"{share:.0%} of the pool's different scores occur more than once, as if rows were "
        f"copies; {REPEATS.format(_KEYWORD)}",
    )


def copy_notes(ledger: Ledger, groups: Groups) -> tuple[str, ...]:
    """A note when labelled rows with the same score nearly always share their outcome."""
    rows = ledger.labelled
    known = ~np.isnan(rows.score)
    score, place, count = np.unique(rows.score[known], return_inverse=True, return_counts=True)
    hits = np.bincount(place[rows.outcome[known] == HIT], minlength=len(score))
    return tie_notes(Tally(groups, [Bins(score, score, count, hits)], 0), _KEYWORD)
