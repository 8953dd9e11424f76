"""SQL for weak segments. It reads a cell as `segments.context.read_cell` does, or calls it bad.

Proof: docs/proofs/export.md.
"""

import math
import unicodedata
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from surefloor.data.arrays import Bools
from surefloor.export.dialects import Dialect
from surefloor.export.joins import Joins
from surefloor.export.row import pick
from surefloor.export.rules import Rules, old_numbers
from surefloor.scores.segments.conditions import Condition, Segment
from surefloor.scores.segments.context import GAPS, Column, Kind

_NUMBER = "^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)(e[+-]?[0-9]+)?$"
_DAY = (
    "[0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
    "|([0-9]{2}(0[48]|[2468][048]|[13579][26])|2000)-02-29"
)
_TIME = "([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]+)?( ?z| utc| ?[+]00(:?00)?)?)?"
_UTC = ("", "z", " utc", "+00", "+00:00")
_FIRST, _LAST = -62_135_596_800, 253_402_300_799  # the seconds of the years 1 to 9999


class _Cell(NamedTuple):
    text: str
    number: str  # NULL unless it is one
    moment: str  # as 'YYYY-MM-DD HH:MM:SS', and NULL unless it is a date
    kind: str  # -1 where the engine may read it otherwise than we do


def read_context(
    rules: Rules, joins: Joins, place: str | None
) -> tuple[dict[Segment, str], list[str]]:
    """The test of each segment, and those for a cell of a kind that the fit did not see."""
    sql, cells, strange = joins.sql, {}, []
    classes = Column.of("", list(rules.policy.fit.classes), len(rules.policy.fit.classes))

    def predicts(which: Bools) -> str:
        return sql.among(str(place), np.flatnonzero(which).astype(float).tolist())

    for number, (name, own) in enumerate(rules.context.items(), 1):
        if own.name is None:
            strange.append(predicts(~np.isin(classes.kinds, own.kinds)))
        else:
            cells[name] = _cell(joins, f"cell_{number}", own.name, rules.recodes.get(own.name, {}))
            strange.append(f"{cells[name].kind} NOT IN ({', '.join(map(str, own.kinds))})")

    def test(one: Condition) -> str:
        cell = cells.get(one.column)
        return _meets(sql, cell, one) if cell else predicts(one.mask(classes))

    return {one: " AND ".join(map(test, one.conditions)) for one in rules.segments}, strange


def _cell(joins: Joins, alias: str, name: str, recode: Mapping[str, str]) -> _Cell:
    sql = joins.sql
    key = joins.value(f"{alias}_key", sql.key(name))
    pairs = [(sql.text(old), sql.text(new)) for old, new in recode.items()]
    text = joins.value(alias, f"LOWER({pick(key, pairs, key) if pairs else key})")
    padded = f"{text} || SUBSTR('0000-00-00 00:00:00', LENGTH({text}) + 1)"
    moment = f"REPLACE(SUBSTR({padded}, 1, 19), 't', ' ')"
    if sql.matches:
        patterns = map(sql.text, (_NUMBER, f"^({_DAY})([ t]{_TIME})?$"))
        is_number, is_date = (sql.matches.format(text, pattern) for pattern in patterns)
        value = sql.to_double.format(text)
    else:  # SQLite turns a text that is compared with a number into one, if all of it is one
        is_number, value = f"CAST({text} AS NUMERIC) = {text}", f"CAST({text} AS REAL)"
        rest, whole = f"SUBSTR({text}, 20)", f"(LENGTH({text}) IN (10, 16) OR LENGTH({text}) > 18)"
        past_fraction = f"LTRIM(SUBSTR({text}, 21), '0123456789')"
        zone = sql.among(f"IIF({rest} GLOB '.[0-9]*', {past_fraction}, {rest})", _UTC)
        is_date = f"{whole} AND DATETIME({moment}, '+0 days') = {moment} AND {zone}"
    column = sql.column(name)
    is_date += f" AND {text} >= '0001' AND NOT ({sql.hides_zone.format(column)})"
    if not recode:  # --recode reads floats through their text
        value = f"COALESCE({sql.own_float.format(column, sql.to_text.format(column))}, {value})"
    number = pick(text, [("'true'", 1), ("'false'", 0)], f"CASE WHEN {is_number} THEN {value} END")
    number = joins.value(f"{alias}_number", number)
    moment = joins.value(f"{alias}_moment", f"CASE WHEN {is_date} THEN {moment} END")
    respelled = f"{sql.among(number, old_numbers(recode))} AND NOT {sql.among(key, recode)}"
    kinds = [
        *[(respelled, -1)] * bool(recode),
        (sql.among(text, GAPS), Kind.MISSING),
        (sql.is_finite(number), Kind.NUMBER),
        (f"{moment} IS NOT NULL", Kind.DATE),
        (f"{is_number} OR ({text} LIKE '____-__-__%' AND {text} >= '0' AND {text} < ':')", -1),
    ]
    cases = "".join(f"\n    WHEN {test} THEN {kind}" for test, kind in kinds)
    return _Cell(text, number, moment, f"CASE{cases} ELSE {Kind.TEXT} END")


def _meets(sql: Dialect, cell: _Cell, one: Condition) -> str:
    if one.kind == Kind.MISSING:
        return sql.among(cell.text, GAPS)
    if one.kind == Kind.TEXT:
        # Engines differ in the case and the composition of letters beyond ASCII, so list those.
        text, wanted = cell.text, _plain(str(one.value).strip())
        letters = set(_parts(str(one.value)))
        for letter, parts, plain in _variants():
            if parts <= letters and plain in wanted:
                text = f"REPLACE({text}, {sql.text(letter)}, {sql.text(plain)})"
        return f"{text} = {sql.text(wanted)}"
    if one.kind == Kind.DATE:
        seconds = np.clip([np.ceil(one.low), np.ceil(one.high) - 1], _FIRST, _LAST).astype("M8[s]")
        return f"{cell.moment} BETWEEN '{seconds[0].item()}' AND '{seconds[1].item()}'"
    last = math.nextafter(one.high, -math.inf) if one.high < math.inf else one.high
    low, high = (one.low, last) if one.number is None else (one.number, one.number)
    return f"{cell.number} BETWEEN {sql.number(low)} AND {sql.number(high)}"


def _parts(text: str) -> str:
    """In lower case, with accents apart from their letters, and one form of sigma."""
    return unicodedata.normalize("NFD", text.lower().replace("\u03c2", "\u03c3"))


def _plain(text: str) -> str:
    return "".join(part for part in _parts(text) if not unicodedata.combining(part))


@cache
def _variants() -> list[tuple[str, set[str], str]]:
    """Each letter beyond ASCII that is not plain, with its parts and its plain form."""
    return [
        (letter, set(_parts(letter)), plain)
        for letter in map(chr, range(0x80, 0x30000))
        if (plain := _plain(letter)) != letter
    ]
