"""Context that would mislead a search: copies of the outcome, ids, and unread quantities."""

import numpy as np

from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.cells import LOCAL_DATE, MONEY
from surefloor.errors import InputError
from surefloor.scores.segments.context import Column, Context, Kind
from surefloor.scores.segments.ids import ignored_note, is_varied, looks_like_ids

_ENOUGH = 10  # rows of each outcome, before a perfect match is more than chance
_AGREEING = 0.99
_GLANCE = 2000  # rows
_REMEDIES = {
    LOCAL_DATE: "write its dates as YYYY-MM-DD",
    MONEY: "write its amounts with no currency sign",
}


def screen(context: Context, hit: Bools, predictions: Ints | None) -> tuple[str, ...]:
    """Refuse copies of the label, and return a note on the ids, which every search passes over."""
    for column in context:
        if problem := unread_quantities(column):
            raise InputError(problem)
    ids = [column.name for column in context if looks_like_ids(column)]
    classes = np.zeros(len(hit), np.int64) if predictions is None else predictions
    for column in context:
        if column.name not in ids and _reveals(column, hit, classes):
            raise InputError(
                f"the context column {column.name!r} reveals which predictions are right, so it "
                "seems to be made from the true label; new rows will not have it, so leave it out"
            )
    return (ignored_note(ids),) if ids else ()


def unread_quantities(column: Column) -> str | None:
    """Why the column is refused, if it holds dates or amounts in a form that we take for text.

    No search would see a weak range of them, and a weak value would escape in its next spelling.
    """
    table = column.texts.table
    text = column.kinds == Kind.TEXT
    if table is None or column.categorical or not text.any():
        return None
    filled = np.sum(column.kinds != Kind.MISSING)
    for pattern, remedy in _REMEDIES.items():
        unread = text & table.keys.str.contains(pattern).to_numpy()[column.texts.codes]
        if 2 * unread.sum() > filled or is_varied(column, unread):
            example = column.texts.at(int(unread.argmax()))
            return (
                f"the context column {column.name!r} has cells such as {example!r}, which are read "
                f"as text, so a weak range would be missed; {remedy}. If they are codes, declare "
                f"that with a categorical type (--context {column.name}:codes)"
            )
    return None


def _reveals(column: Column, hit: Bools, classes: Ints) -> bool:
    """Whether the column gives the outcome away, in all rows or in those where it is filled."""
    filled = column.kinds != Kind.MISSING
    if _parts(column.numbers[filled], hit[filled]):
        return True
    # A copy has one value, or a gap, in the right rows of a class. That rules out most.
    some = np.flatnonzero(hit)[:: len(hit) // _GLANCE + 1]
    if column[some].value_codes.max(initial=0) > classes.max() + 2 + len(some) / 10:
        return False
    codes = column.value_codes
    if _copies(codes, hit, classes):
        return True
    return not filled.all() and _copies(codes[filled], hit[filled], classes[filled])


def _parts(numbers: Floats, hit: Bools) -> bool:
    """Whether one threshold parts the hits from the misses, as it would for a loss."""
    hits = numbers[hit]
    misses = numbers[~hit]
    enough = min(len(hits), len(misses)) >= _ENOUGH
    return enough and bool(hits.min() > misses.max() or hits.max() < misses.min())


def _copies(codes: Ints, hit: Bools, classes: Ints) -> bool:
    """Whether the right rows of each predicted class hold one value, and no wrong row holds it."""
    # A class that is never right has no such value, so its rows show nothing either way.
    ever_right = np.unique(classes[hit])
    missed = ~hit & np.isin(classes, ever_right)
    if min(hit.sum() - len(ever_right), missed.sum()) < _ENOUGH:
        return False
    width = codes.max() + 1
    pairs, counts = np.unique((classes * width + codes)[hit], return_counts=True)
    owners, values = np.divmod(pairs[np.argsort(counts, kind="stable")], width)
    usual = np.full(classes.max() + 1, -1)
    usual[owners] = values  # the commonest is written last
    same = codes == usual[classes]
    return bool(min(same[hit].mean(), (~same[missed]).mean()) >= _AGREEING)
