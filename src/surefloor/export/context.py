"""SQL for the gates: weak segments, bad cells of context, and predictions that go to review.

A cell is read as `segments.reading.Reading` reads it, or else it is a bad value.
Proof: docs/proofs/export.md.
"""

import math
import unicodedata
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from surefloor.certificate import Reason
from surefloor.data.arrays import Bools
from surefloor.data.cells import OTHER_MARK, PLAIN_CHARACTERS, PLAIN_NUMBER
from surefloor.data.labels import Label, spelling
from surefloor.export.dialects import Dialect
from surefloor.export.joins import Joins
from surefloor.export.row import pick
from surefloor.export.rules import Rules, old_numbers
from surefloor.scores.segments.conditions import Condition, Segment
from surefloor.scores.segments.context import GAPS, LONG, Column, Kind, read_cell
from surefloor.scores.segments.reading import Reading

_NUMBER = f"^{PLAIN_NUMBER}$".replace("(?:", "(")  # Snowflake has only plain groups
_DIGITS = "0-9" + "".join(filter(str.isdigit, PLAIN_CHARACTERS))
_OF_NUMBERS = f"{''.join(PLAIN_CHARACTERS)}0-9.,' %e+-"
_DAY = (
    "[0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
    "|([0-9]{2}(0[48]|[2468][048]|[13579][26])|2000)-02-29"
)
_TIME = "([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]+)?( ?z| utc| ?[+]00(:?00)?)?)?"
_UTC = ("", "z", " utc", "+00", "+00:00")
# The seconds of the years 1 to 9999.
_FIRST = -62_135_596_800
_LAST = 253_402_300_799
_UNREAD = -1  # the kind of a cell that the engine may read otherwise than we do


class _Cell(NamedTuple):
    text: str
    number: str  # NULL unless it is one
    moment: str  # as 'YYYY-MM-DD HH:MM:SS', and NULL unless it is a date
    kind: str


def read_context(
    rules: Rules, joins: Joins, place: str | None
) -> tuple[dict[Segment, str], list[str]]:
    """The test of each segment, and the tests for a bad value. `place` is the predicted class's."""
    sql = joins.sql
    cells: dict[str, _Cell] = {}
    bad = []
    classes = None
    for number, (name, column) in enumerate(rules.context.items(), 1):
        reading = column.reading
        if column.name is None:
            labels = rules.policy.fit.classes
            classes, unread = reading.read(Column.of(name, list(labels), len(labels)))
            bad.append(_predicts(sql, place, unread))
            continue
        recode = rules.recodes.get(column.name, {})
        cell = cells[name] = _cell(joins, f"cell_{number}", column.name, reading, recode)
        bad.append(f"{cell.kind} NOT IN ({', '.join(map(str, reading.kinds))})")

    def test(condition: Condition) -> str:
        if condition.column in cells:
            return _meets(sql, cells[condition.column], condition)
        assert classes is not None
        return _predicts(sql, place, condition.mask(classes))

    return {segment: " AND ".join(map(test, segment.conditions)) for segment in rules.segments}, bad


def class_gates(rules: Rules, joins: Joins, place: str | None) -> list[tuple[str, Reason]]:
    """The tests for a weak class, and for a prediction that the fit never saw."""
    sql = joins.sql
    gate = rules.class_gate
    if gate is None:
        return []
    if rules.prediction is None or rules.outputs:
        texts = [spelling(label) for label in rules.policy.fit.classes]
        weak = _predicts(sql, place, np.isin(texts, gate.weak))
        unknown = _predicts(sql, place, ~np.isin(texts, gate.known or texts))
        return [(weak, Reason.WEAK_CLASS), (unknown, Reason.UNCOVERED_PREDICTION)]

    name = rules.prediction.column
    recode = rules.recodes.get(name, {})
    if gate.known is not None:
        key = joins.value("predicted", _recoded_key(sql, name, recode))
        unknown = f"NOT ({sql.among(key, gate.known)})"
        return [
            (sql.among(key, gate.weak), Reason.WEAK_CLASS),
            (unknown, Reason.UNCOVERED_PREDICTION),
        ]
    # Any other prediction is accepted, so every spelling of a weak one must be caught.
    cell = _cell(joins, "predicted", name, Reading(tuple(Kind), long_codes=True), recode)
    tests = [_may_be(sql, cell, label) for label in gate.weak_labels]
    if recode:
        tests.append(f"{cell.kind} = {_UNREAD}")
    return [(test, Reason.WEAK_CLASS) for test in tests]


def _predicts(sql: Dialect, place: str | None, which: Bools) -> str:
    return sql.among(str(place), np.flatnonzero(which).astype(float).tolist())


def _may_be(sql: Dialect, cell: _Cell, label: Label) -> str:
    """True for every text that means this label, and for a few that only look like it."""
    text = spelling(label)
    kind, number = read_cell(text)
    same = _meets(sql, cell, Condition("", Kind.TEXT, text))
    if kind == Kind.DATE:  # by its day, since a label has more forms than a cell of context
        return f"SUBSTR({cell.text}, 1, 10) = {sql.text(text[:10])}"
    if kind == Kind.NUMBER:
        return f"({same} OR {cell.number} = {sql.number(number)})"
    return same


def _recoded_key(sql: Dialect, name: str, recode: Mapping[str, str], key: str = "") -> str:
    key = key or sql.key(name)
    pairs = [(sql.text(old), sql.text(new)) for old, new in recode.items()]
    return pick(key, pairs, key) if pairs else key


def _cell(
    joins: Joins, alias: str, name: str, reading: Reading, recode: Mapping[str, str]
) -> _Cell:
    sql = joins.sql
    key = joins.value(f"{alias}_key", sql.key(name))
    text = joins.value(alias, sql.lower(_recoded_key(sql, name, recode, key)))
    number, is_number = _number(joins, alias, name, text, through_text=bool(recode))
    moment = _moment(joins, alias, name, text)

    # The first test that is true gives the kind.
    kinds: list[tuple[str, int]] = []
    if recode:
        respelled = f"{sql.among(number, old_numbers(recode))} AND NOT {sql.among(key, recode)}"
        kinds.append((respelled, _UNREAD))
    if reading.words:
        kinds.append((sql.among(text, reading.words), reading.kinds[0]))  # any kind that is good
    kinds.append((sql.among(text, GAPS), Kind.MISSING))
    if reading.whole:
        kinds.append((f"{number} <> ROUND({number})", _UNREAD))
    if reading.long_codes:
        huge = f"ABS({number}) >= {sql.number(LONG)}"
        kinds.append((f"{huge} AND NOT {sql.has(text, '[^0-9-]')}", Kind.TEXT))
        kinds.append((huge, _UNREAD))
    other_mark = f"[{OTHER_MARK[reading.notation.decimal]}][0-9][0-9][0-9][% ]"
    spaced = f"({text} || ' ')"
    grouped = f"{sql.has(spaced, other_mark)} AND NOT ({sql.is_typed_number(name)})"
    like_a_date = f"{text} LIKE '____-__-__%' AND {text} >= '0' AND {text} < ':'"
    kinds += [
        (f"{is_number} AND ({grouped} OR {sql.has(text, '[%][0-9]')})", _UNREAD),
        (sql.is_finite(number), Kind.NUMBER),
        (f"{moment} IS NOT NULL", Kind.DATE),
        (f"({like_a_date}) OR ({_like_a_number(sql, text)})", _UNREAD),
    ]
    cases = "".join(f"\n    WHEN {test} THEN {kind}" for test, kind in kinds)
    return _Cell(text, number, moment, f"CASE{cases} ELSE {Kind.TEXT} END")


def _number(joins: Joins, alias: str, name: str, text: str, through_text: bool) -> tuple[str, str]:
    """A cell's number, and whether its text is one: plain, as 3,5 or as 50%."""
    sql = joins.sql
    plain = joins.value(f"{alias}_plain", sql.replaced(text, [(",", "."), ("%", "e-2")]))
    if sql.matches:
        is_number = sql.matches.format(plain, sql.text(_NUMBER))
        value = sql.to_double.format(plain)
    else:  # SQLite turns a text that is compared with a number into one, if all of it is one
        is_number = f"CAST({plain} AS NUMERIC) = {plain}"
        value = f"CAST({plain} AS REAL)"
    if not through_text:  # as --recode reads floats
        column = sql.column(name)
        value = f"COALESCE({sql.own_float.format(column, sql.to_text.format(column))}, {value})"
    number = pick(text, [("'true'", 1), ("'false'", 0)], f"CASE WHEN {is_number} THEN {value} END")
    return joins.value(f"{alias}_number", number), is_number


def _moment(joins: Joins, alias: str, name: str, text: str) -> str:
    sql = joins.sql
    padded = f"{text} || SUBSTR('0000-00-00 00:00:00', LENGTH({text}) + 1)"
    moment = f"REPLACE(SUBSTR({padded}, 1, 19), 't', ' ')"
    if sql.matches:
        is_date = sql.matches.format(text, sql.text(f"^({_DAY})([ t]{_TIME})?$"))
    else:
        whole = f"(LENGTH({text}) IN (10, 16) OR LENGTH({text}) > 18)"
        rest = f"SUBSTR({text}, 20)"
        past_fraction = f"LTRIM(SUBSTR({text}, 21), '0123456789')"
        zone = sql.among(f"IIF({rest} GLOB '.[0-9]*', {past_fraction}, {rest})", _UTC)
        is_date = f"{whole} AND DATETIME({moment}, '+0 days') = {moment} AND {zone}"
    is_date += f" AND {text} >= '0001' AND NOT ({sql.hides_zone.format(sql.column(name))})"
    return joins.value(f"{alias}_moment", f"CASE WHEN {is_date} THEN {moment} END")


def _like_a_number(sql: Dialect, text: str) -> str:
    """True for every text that we read as a number, such as 9 000,5, and for few others."""
    # The last three rule out 18-25 and versions such as 1.2.3.
    never = (f"[^{_OF_NUMBERS}]", "[0-9][+-]", "[.][0-9][.]", "[.][0-9][0-9][.]")
    tests = [f"NOT {sql.has(text, characters)}" for characters in never]
    return " AND ".join([*tests, sql.has(text, f"[{_DIGITS}]"), f"{text} NOT LIKE 'e%'"])


def _meets(sql: Dialect, cell: _Cell, condition: Condition) -> str:
    if condition.kind == Kind.MISSING:
        return sql.among(cell.text, GAPS)
    if condition.word is not None:
        # Any letter beyond ASCII counts as the end of a word, which only sets more rows aside.
        padded = f"(' ' || {_folded(sql, cell.text, condition.word)} || ' ')"
        return sql.has(padded, f"[^a-z0-9]{_plain(condition.word)}[^a-z0-9]")
    if condition.kind == Kind.TEXT:
        value = str(condition.value).strip()
        return f"{_folded(sql, cell.text, value)} = {sql.text(_plain(value))}"
    if condition.kind == Kind.DATE:
        ends = np.clip([np.ceil(condition.low), np.ceil(condition.high) - 1], _FIRST, _LAST)
        first, last = ends.astype("M8[s]").tolist()
        return f"{cell.moment} BETWEEN '{first}' AND '{last}'"
    if condition.number is not None:
        return f"{cell.number} = {sql.number(condition.number)}"
    last = (
        condition.high if math.isinf(condition.high) else math.nextafter(condition.high, -math.inf)
    )
    return f"{cell.number} BETWEEN {sql.number(condition.low)} AND {sql.number(last)}"


def _folded(sql: Dialect, text: str, wanted: str) -> str:
    """A text in which each letter beyond ASCII that could be part of `wanted` is plain.

    Engines differ in the case and the composition of such letters, so they are listed.
    """
    letters = set(_parts(wanted))
    plain_wanted = _plain(wanted)
    pairs = [
        (letter, plain)
        for letter, parts, plain in _variants()
        if parts <= letters and plain in plain_wanted
    ]
    return sql.replaced(text, pairs)


def _parts(text: str) -> str:
    """In lower case, with accents apart from their letters, and one form of sigma."""
    return unicodedata.normalize("NFD", text.lower().replace("\u03c2", "\u03c3"))


def _plain(text: str) -> str:
    return "".join(part for part in _parts(text) if not unicodedata.combining(part))


@cache
def _variants() -> list[tuple[str, set[str], str]]:
    """Each letter beyond ASCII that is not plain, with its parts and its plain form."""
    letters = map(chr, range(0x80, 0x30000))
    forms = ((letter, _plain(letter)) for letter in letters)
    return [(letter, set(_parts(letter)), plain) for letter, plain in forms if plain != letter]
