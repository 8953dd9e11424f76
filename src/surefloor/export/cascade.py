"""A cascade as SQL or JSON: each stage's own export, and the bounds that route the rows."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from surefloor.certificate import Policy, Query, Reason
from surefloor.data.labels import Index
from surefloor.errors import InputError, listing
from surefloor.export.dialects import Dialect
from surefloor.export.document import contents, heading
from surefloor.export.joins import Interval, Joins
from surefloor.export.query import added_columns, statement
from surefloor.export.row import read_row
from surefloor.export.rules import Rules, as_number
from surefloor.export.vectors import recoded
from surefloor.scores.models.fitted import Stage, stages_of

VERSION = 1
_TESTS_A_STAGE = 200

Row = dict[str, Any]


@dataclass(frozen=True)
class StageRules:
    stage: Stage
    rules: Rules

    @property
    def columns(self) -> list[str]:
        return [*self.rules.numbers, *(key.column for key in self.rules.keys)]

    def passed_on(self) -> Iterator[Interval]:
        """The scores that go on, for each `by` value. They are in range, and below its bound."""
        if self.stage.bounds is None:
            return
        low, high = self.rules.limits
        indexes = [Index(key.labels) for key in self.rules.by]
        values = self.stage.fit.curves.groups.parts or [()]
        for parts, bound in zip(values, self.stage.bounds, strict=True):
            places = tuple(map(Index.find, indexes, parts))
            end = min(float(bound), math.nextafter(high, math.inf))
            yield Interval(places, low, max(low, end), {})


def stage_rules(policy: Policy, renamed: Mapping[str, str]) -> list[StageRules]:
    each = []
    known = []
    for stage in stages_of(policy.fit):
        columns = StageRules(stage, Rules.of(stage.policy, {})).columns
        its_names = {old: new for old, new in renamed.items() if old in columns}
        each.append(StageRules(stage, Rules.of(stage.policy, its_names)))
        known += columns
    unknown = [name for name in renamed if name not in known]
    if unknown:
        raise InputError(
            f"columns= (--column) renames {listing(unknown)}, but this cascade reads "
            f"{listing(dict.fromkeys(known))}; give the certificate's name first, then yours"
        )
    return each


def cascade_query(
    policy: Policy, each: list[StageRules], dialect: str, table: str, prefix: str
) -> str:
    """Every stage is joined to every row. A row takes the first that does not pass it on."""
    sql = Dialect.of(dialect)
    joins = Joins.of(sql, table)
    cases: dict[str, list[str]] = {"floor": [], "decision": [], "reason": [], "model": []}
    for number, stage in enumerate(each, 1):
        joins.scope = f"stage_{number}_"
        found = joins.kept(dict(added_columns(stage.rules, joins)))
        bad = f"{found['reason']} = '{Reason.BAD_VALUE.text}'"
        if number > 1:
            waits = f"{bad} AND {sql.column(stage.rules.numbers[0])} IS NULL"
            waiting = f"'{Reason.NEXT_MODEL.text}'"
            found["reason"] = f"CASE WHEN {waits} THEN {waiting} ELSE {found['reason']} END"
        found["model"] = sql.text(stage.stage.name)

        joins.scope = f"route_{number}_"
        stays = None if stage is each[-1] else f"{_goes_on(stage, joins, bad)} IS NULL"
        for name, branches in cases.items():
            branches.append(f"WHEN {stays or '1 = 1'} THEN {found[name]}")

    added = {name: "\n    ".join(["CASE", *branches, "END"]) for name, branches in cases.items()}
    reads = [column for stage in each for column in stage.columns]
    about = [*policy.fit.routes, "A later model's score is NULL where it has not run."]
    return statement(policy, joins, added, prefix, reads, about)


def _goes_on(stage: StageRules, joins: Joins, bad: str) -> str:
    """A value that is NULL unless the row is passed on."""
    rules = stage.rules
    places = [
        joins.place(f"key_{number}", key, rules.recodes.get(key.column, {}))
        for number, key in enumerate(rules.by, 1)
    ]
    row = read_row(rules, joins, None)
    alias = joins.interval("on", row.score, places, list(stage.passed_on()), f"NOT ({bad})")
    return joins.kept({"low": f"{alias}.low"})["low"]


def cascade_document(policy: Policy, each: list[StageRules]) -> str:
    steps = [contents(stage.rules) for stage in each]
    about = heading(policy)
    stages = [
        {
            "model": stage.stage.name,
            "passes_on": [_passes_on(stage, interval) for interval in stage.passed_on()],
            # What is promised is said once, for the whole cascade.
            "steps": {name: its[name] for name in its if name not in (*about, "tests")},
        }
        for stage, its in zip(each, steps, strict=True)
    ]
    tests = _tests(policy, each, [[test["row"] for test in its["tests"]] for its in steps])
    whole = {"format": "surefloor cascade", "version": VERSION, **about}
    return json.dumps(whole | {"stages": stages, "tests": tests}, indent=1, allow_nan=False) + "\n"


def _passes_on(stage: StageRules, interval: Interval) -> dict[str, Any]:
    keys = zip(stage.rules.by, interval.key, strict=True)
    low, high = np.nan_to_num([interval.low, interval.high]).tolist()
    return {"key": [key.spellings()[place] for key, place in keys], "from": low, "below": high}


def _tests(policy: Policy, each: list[StageRules], own_rows: list[list[Row]]) -> list[Row]:
    """Each stage's own test rows, behind earlier stages that pass them on and on their bounds."""
    rows: list[Row] = []
    earlier: Row = {column: None for stage in each for column in stage.columns}
    for stage, its_rows in zip(each, own_rows, strict=True):
        score = stage.rules.numbers[0]
        rows += [earlier | row for row in (*its_rows[:_TESTS_A_STAGE], *its_rows[-20:])]
        ends = [end for interval in stage.passed_on() for end in (interval.low, interval.high)]
        ends += [math.nextafter(end, -math.inf) for end in ends]
        near = product(its_rows[:1] + its_rows[-1:], filter(math.isfinite, ends[:_TESTS_A_STAGE]))
        rows += [earlier | row | {score: end} for row, end in near]
        usual = next((row for row in its_rows if all(row.values())), its_rows[0])
        earlier = earlier | usual | {score: stage.stage.fit.curves.profile.lowest}

    scores = {}
    predictions = {}
    for stage in each:
        rules = stage.rules
        read = [recoded(rules, row) for row in rows]
        scores[stage.stage.name] = [_score(row[rules.numbers[0]]) for row in read]
        if rules.prediction:
            predictions[stage.stage.name] = [row[rules.prediction.column] for row in read]
    by = [[row[key.column] for key in rules.by] for row in read] if rules.by else None
    answers = policy.decide(Query(scores, predictions, by)).table(predictions=False).to_dicts()
    return [{"row": row, **answer} for row, answer in zip(rows, answers, strict=True)]


def _score(cell: Any) -> float | None:
    """Only null asks for the model. Any other cell that is no number is a bad value."""
    number = as_number(cell) if isinstance(cell, str) else cell
    return math.inf if cell is not None and (number is None or math.isnan(number)) else number
