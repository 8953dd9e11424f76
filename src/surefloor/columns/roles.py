"""From the names in flags to fields, by the rules that a fit and a later table share."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from surefloor.certificate import Input
from surefloor.columns.context import date_notes
from surefloor.columns.fields import Field, ScoredField
from surefloor.columns.joining import joined_field
from surefloor.columns.layout import OUTCOMES, Layout, Naming
from surefloor.columns.source import TableSource
from surefloor.errors import InputError, listing
from surefloor.tables.recoding import RECODE, recode_text

Found = dict[str, tuple[Field, ...]]  # by role
Remembered = dict[str, tuple[str, ...]]  # a certificate's column names, by role

_AS_THEY_STAND = ("by", "slices", "unit", "id")  # any text may name a group


def find_role(
    source: TableSource, naming: Naming, role: str, names: Sequence[str]
) -> tuple[Field, ...]:
    """The fields with these names. `layout_of` checks the shapes of a score and a prediction."""
    flag = "--by" if role == "slices" else f"--{role}"
    if role in OUTCOMES and source.labels is not None:
        return (joined_field(source, names[0], flag, naming),)
    found = tuple(source.finder.find(name, flag) for name in names)
    if len({field.name for field in found}) < len(found):
        raise InputError(f"{flag} names a column twice; give each once")
    if role in _AS_THEY_STAND:
        return tuple(replace(field, shape="plain") for field in found)
    if role in ("score", "prediction") and len(found) == 1:
        return found
    return tuple(source.finder.require_shape(field, flag) for field in found)


def layout_of(
    source: TableSource, main: Input, found: Found, ranked: ScoredField | None, **settings: Any
) -> Layout:
    """A score and a prediction that are both lists stand for each row's top entry."""
    score = found["score"][0] if "score" in found else None
    prediction = found["prediction"][0] if "prediction" in found else None
    if score and prediction and len(found["score"]) == 1:
        if score.shape == "scored" and score == prediction:
            ranked = ScoredField(score)
        elif {score.shape, prediction.shape} <= {"list", "wrapped"} and score.shape == "list":
            ranked = ScoredField(score, prediction)
    if not (score and ranked):
        for flag, field in (("--score", score), ("--prediction", prediction)):
            if field:
                source.finder.require_shape(field, flag)

    columns = {role: tuple(field.name for field in fields) for role, fields in found.items()}
    shaped = {f.name: f for fields in found.values() for f in fields if not f.is_plain_column}
    recodes = {name: field.recode for name, field in shaped.items() if field.recode}
    if recodes:
        columns[RECODE] = tuple(recode_text(name, pairs) for name, pairs in recodes.items())
    searched = [*found.get("context", ()), *found.get("slices", ())]
    source.notes.extend(date_notes(source.finder, searched))
    if unused := source.recoded - recodes.keys() - {source.id_name}:
        source.notes.append(f"--recode has no effect on {listing(sorted(unused))}: it is not read")
    return Layout(main, columns, shaped, ranked, **settings)


def as_top_entry(found: Found, ranked: ScoredField) -> Found:
    """The same fields, with the outputs read as a score and a prediction."""
    rest = {role: f for role, f in found.items() if role not in ("proba", "logits", "classes")}
    # The first rows may list one class each, and later rows more.
    scores = ranked.scores if ranked.labels is None else replace(ranked.scores, shape="list")
    return rest | {"score": (scores,), "prediction": (ranked.labels or scores,)}
