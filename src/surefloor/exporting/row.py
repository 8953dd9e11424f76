"""SQL for one row's score. Proof: docs/proofs/export.md."""

from collections.abc import Sequence
from dataclasses import dataclass

from surefloor.curves.outputs import LEAST, Outputs
from surefloor.exporting.dialects import total
from surefloor.exporting.joins import Joins
from surefloor.exporting.rules import MAX_LOGIT, Rules

# A logit this far below -MAX_LOGIT weighs less than 1e-17 of the highest, and is cut off there.
_NEGLIGIBLE = 40.0


@dataclass(frozen=True)
class Row:
    score: str
    usable: str  # true unless the numbers are bad values
    place: str | None  # of the row's prediction among the classes


def read_row(rules: Rules, joins: Joins, place: str | None) -> Row:
    """`place` is that of the row's own prediction, if it brings one."""
    values = [joins.sql.double(name) for name in rules.numbers]
    if rules.outputs:
        return _from_outputs(rules.outputs, rules.slack, values, joins, place)
    return Row(values[0], joins.sql.is_finite(values[0]), place)


def pick(value: str, pairs: Sequence[tuple[object, object]]) -> str:
    """The second of the first pair whose first equals the value."""
    return f"CASE {value}" + "".join(f"\n    WHEN {a} THEN {b}" for a, b in pairs) + " END"


def _from_outputs(
    outputs: Outputs, slack: float, values: list[str], joins: Joins, place: str | None
) -> Row:
    """The score is the probability of the prediction, and NULL for a bad row."""
    sql, number = joins.sql, joins.sql.number
    if outputs.sigmoid:
        values = [f"(1 - {values[0]})" if outputs.kind == "proba" else number(0.0), *values]
    chosen = highest = joins.value("highest", sql.extreme("GREATEST", values))
    if place:
        chosen = pick(place, list(enumerate(values)))
    else:
        place = joins.value("top_class", pick(highest, [(v, n) for n, v in enumerate(values)]))
    # The limits come first, because a result that overflows is an error in some engines.
    if outputs.kind == "proba":
        limits = f"{highest} < 2 AND {sql.extreme('LEAST', values)} >= {number(LEAST)}"
        near_one = f"{total(values)} BETWEEN {number(1 - slack)} AND {number(1 + slack)}"
        score = f"CASE WHEN {near_one} THEN {chosen} END"
    else:
        limits = f"ABS({highest}) <= {MAX_LOGIT:.0f}"
        # Not GREATEST, which skips a NULL in most engines.
        weight = "EXP(CASE WHEN {0} < -{1:.0f} THEN -{1:.0f} ELSE {0} END)".format
        own, *each = (weight(value, MAX_LOGIT + _NEGLIGIBLE) for value in (chosen, *values))
        score = f"{own} / {total(each)}"
    score = f"CASE WHEN {sql.is_finite(highest)} AND {limits}\n    THEN {score} END"
    score = joins.value("confidence", score)
    return Row(score, sql.is_finite(score), place)
