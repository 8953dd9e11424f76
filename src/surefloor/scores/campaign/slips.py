"""Labels that the model never predicts: typing mistakes, or true classes."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from surefloor.data.batches import Batches
from surefloor.data.labels import FEWEST_TO_NAME, Index, Label, Labels, distinct, spelling
from surefloor.errors import InputError, abridged, listing
from surefloor.scores.guard.classes import ClassCounts
from surefloor.scores.intake.extractor import ScoredRows
from surefloor.scores.segments.context import GAPS, text_key

# So many labels with nothing in common with the predictions are misspelled, not just wrong.
_ENOUGH_TO_COMPARE = 20
_SHOWN = 20
_MOST_CLASSES = 5000  # more different predictions than this are free text


@dataclass(frozen=True)
class _Predicted:
    rows: Counter[Label] | None  # None for free text

    @classmethod
    def of(cls, rows: ScoredRows) -> "_Predicted":
        return cls(Counter({} if rows.predictions is None else rows.predictions.counts()))

    def merge(self, other: "_Predicted") -> "_Predicted":
        if self.rows is None or other.rows is None:
            return _Predicted(None)
        rows = self.rows + other.rows
        return _Predicted(rows if len(rows) <= _MOST_CLASSES else None)


def pool_classes(pool: Batches[ScoredRows]) -> tuple[tuple[Label, ...], bool]:
    """The labels that the model predicts in the pool, and whether they are a closed set.

    Otherwise they are free text, such as extracted names, and the rare ones are not kept.
    """
    rows = pool.fold(_Predicted.of).rows if pool.first(ScoredRows.is_predicted) else None
    if rows is None or len(rows) > _MOST_CLASSES:
        return (), False
    closed = ClassCounts(rows, Counter(), Counter(), Counter()).closed_set()
    common = distinct(label for label, count in rows.items() if count >= FEWEST_TO_NAME)
    return closed or common, closed is not None


def check_spelling(
    truth: Labels, classes: Sequence[Label], confirmed: Sequence[Label], where: Callable[[int], str]
) -> tuple[str, ...]:
    """Refuse labels that look like slips, since they would count as errors for ever.

    Returns a warning about other labels that are neither `classes` nor `confirmed`.
    """
    known = [*classes, *confirmed]
    labelled = truth.codes >= 0
    unknown = labelled & (truth.among(Index(classes)) < 0) & (truth.among(Index(confirmed)) < 0)
    if not unknown.any():
        return ()
    strange = truth[unknown].counts()
    words = {_plain(label): label for label in known}
    faults = {}
    for label in strange:
        meant = _likely(_plain(label), words)
        if text_key(label) in GAPS:
            faults[label] = f"{label!r} (leave the cell empty)"
        elif meant is not None:
            faults[label] = f"{label!r} (probably {meant!r})"
        elif not _plain(label):
            faults[label] = f"{label!r} (not a word)"
    if faults:
        rows = np.flatnonzero(unknown & (truth.among(Index(list(faults))) >= 0))
        lines = (
            f"{where(row)} has {faults[truth.values[truth.codes[row]]]}" for row in rows.tolist()
        )
        raise InputError(
            f"some labels look mistyped, so nothing was counted: {abridged(lines, _SHOWN)}. "
            "Correct them and update again. If one is a true class that the model never predicts, "
            "name it with new_classes= (--new-class)"
        )
    # One label and one prediction that differ are just a model that is always wrong.
    if unknown.sum() == labelled.sum() >= _ENOUGH_TO_COMPARE and len(strange) + len(known) != 2:
        raise InputError(
            f"the labels ({listing(strange)}) and the model's classes ({listing(known)}) have "
            "nothing in common; spell them the same way, or translate them with --recode "
            "COLUMN:FROM=TO. If every prediction really is wrong, name the "
            "labels with new_classes= (--new-class)"
        )
    return (
        f"{listing(strange)} is not among the classes that this campaign knows, so the rows with "
        "that true label count as wrong",
    )


def _plain(label: Label) -> str:
    return re.sub(r"[\W_]", "", spelling(label).casefold())


def _likely(word: str, classes: dict[str, Label]) -> Label | None:
    """The class that a word differs from only in case and punctuation, or by a slip or two."""
    if word in classes:
        return classes[word]
    # Classes such as 17 and 18, or A and B, are close to each other by nature.
    letters = re.sub(r"\d", "", word)
    rivals = [name for name in classes if len(name) > 2 and re.sub(r"\d", "", name) != letters]
    shortened = _one_letter_less(word)
    close = [name for name in rivals if not shortened.isdisjoint(_one_letter_less(name))]
    best = get_close_matches(word, close or rivals, 1, 0 if close else 0.85)
    return classes[best[0]] if best else None


def _one_letter_less(word: str) -> set[str]:
    """Two words share one of these if a letter was added, lost, changed or swapped."""
    return {word[:at] + word[at + 1 :] for at in range(len(word) + 1)}
