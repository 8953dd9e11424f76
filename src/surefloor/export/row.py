"""SQL for one row's score. Proof: docs/proofs/export.md."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from surefloor.export.dialects import total
from surefloor.export.joins import Interval, Joins
from surefloor.export.rules import MAX_LOGIT, Rules, as_number, old_numbers
from surefloor.export.stretches import Piece
from surefloor.scores.intake.outputs import LEAST, Outputs

# A logit this far below -MAX_LOGIT weighs less than 1e-17 of the highest, and is cut off there.
_NEGLIGIBLE = 40.0
# Beyond this Spark gets an array: it takes a minute to parse and compile 1,000 separate terms.
_FEW_CLASSES = 20


@dataclass(frozen=True)
class RowSql:
    score: str
    usable: str  # true unless the numbers are bad values
    place: str | None  # of the row's prediction among the classes
    beyond: str = ""  # true if one of several scores is out of range


def read_row(rules: Rules, joins: Joins, place: str | None) -> RowSql:
    """`place` is that of the row's own prediction, if it brings one."""
    sql = joins.sql
    values = [
        _recoded(joins, f"recoded_{number}", name, rules.recodes[name])
        if name in rules.recodes
        else sql.double(name)
        for number, name in enumerate(rules.numbers, 1)
    ]
    if rules.outputs:
        return _from_outputs(rules.outputs, rules.slack, values, joins, place)
    usable = " AND ".join(map(sql.is_finite, values))
    beyond = " OR ".join(
        f"{value} NOT BETWEEN {sql.number(low)} AND {sql.number(high)}"
        for value, (low, high) in zip(values, rules.ranges, strict=False)
    )
    terms = [
        _term(joins, f"term_{at + 1}", values[at], pieces) for at, pieces in enumerate(rules.terms)
    ]
    # From left to right, as the certificate adds them.
    score = joins.value("ranking", " + ".join(terms)) if terms else values[0]
    return RowSql(score, usable, place, beyond)


def _recoded(joins: Joins, alias: str, name: str, recode: Mapping[str, str]) -> str:
    sql = joins.sql
    new = {sql.text(old): as_number(text) for old, text in recode.items()}
    pairs = [(old, "NULL" if value is None else sql.number(value)) for old, value in new.items()]
    # A listed number in a spelling that is not listed must not pass unchanged.
    value = sql.any_double(name)
    listed = sql.among(value, old_numbers(recode))
    rest = f"CASE WHEN {listed} THEN NULL ELSE {value} END"
    return joins.value(alias, pick(sql.key(name), pairs, rest))


def _term(joins: Joins, alias: str, value: str, pieces: list[Piece]) -> str:
    ends = [*(piece.start for piece in pieces[1:]), math.inf]
    intervals = [
        Interval((), piece.start, end, {"base": piece.value, "rise": piece.rise})
        for piece, end in zip(pieces, ends, strict=True)
    ]
    joins.interval(alias, value, [], intervals, joins.sql.is_finite(value))
    # With the width added first, nothing underflows, which is an error in PostgreSQL.
    width = f"({alias}.high - {alias}.low)"
    line = f"{alias}.base + {alias}.rise * (({value} - {alias}.low + {width}) / {width} - 1)"
    return joins.value(
        alias, f"CASE WHEN {alias}.rise = 0 THEN {alias}.base ELSE {line} END", costly=False
    )


def pick(value: str, pairs: Sequence[tuple[object, object]], rest: str = "NULL") -> str:
    """The second of the first pair whose first equals the value."""
    cases = "".join(f"\n    WHEN {a} THEN {b}" for a, b in pairs)
    return f"CASE {value}{cases} ELSE {rest} END"


def _from_outputs(
    outputs: Outputs, slack: float, values: list[str], joins: Joins, place: str | None
) -> RowSql:
    """The score is the probability of the prediction, and NULL for a bad row."""
    sql = joins.sql
    number = sql.number
    if outputs.sigmoid:
        values = [f"(1 - {values[0]})" if outputs.kind == "proba" else number(0.0), *values]
    array = None
    if sql.name == "spark" and len(values) > _FEW_CLASSES:
        array = joins.value("outputs", f"ARRAY({', '.join(values)})")
        highest = joins.value("highest", f"ARRAY_MAX({array})")
        least = f"ARRAY_MIN({array})"
        place = place or joins.value("top_class", f"ARRAY_POSITION({array}, {highest}) - 1")
        chosen = f"CASE WHEN {place} >= 0 THEN {array}[CAST({place} AS INT)] END"
    else:
        highest = joins.value("highest", sql.extreme("GREATEST", values))
        least = sql.extreme("LEAST", values)
        chosen = pick(place, list(enumerate(values))) if place else highest
        place = place or joins.value(
            "top_class", pick(highest, [(v, n) for n, v in enumerate(values)])
        )

    def summed(term: Callable[[str], str]) -> str:
        if array:
            return f"AGGREGATE({array}, 0e0, (so_far, x) -> so_far + {term('x')})"
        return total(list(map(term, values)))

    # The limits come first, because a result that overflows is an error in some engines.
    if outputs.kind == "proba":
        limits = f"{highest} < 2 AND {least} >= {number(LEAST)}"
        near_one = f"{summed(str)} BETWEEN {number(1 - slack)} AND {number(1 + slack)}"
        score = f"CASE WHEN {near_one} THEN {chosen} END"
    else:
        limits = f"ABS({highest}) <= {MAX_LOGIT:.0f}"
        # Not GREATEST, which skips a NULL in most engines.
        cut = f"-{MAX_LOGIT + _NEGLIGIBLE:.0f}"
        weight = f"EXP(CASE WHEN {{0}} < {cut} THEN {cut} ELSE {{0}} END)".format
        score = f"{weight(chosen)} / {summed(weight)}"
    score = f"CASE WHEN {sql.is_finite(highest)} AND {limits}\n    THEN {score} END"
    score = joins.value("confidence", score)
    return RowSql(score, sql.is_finite(score), place)
