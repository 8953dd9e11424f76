"""One SELECT that joins each row of a table to its step. Proof: docs/proofs/export.md."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version

from surefloor.certificate import Policy, Reason
from surefloor.data.text import printable
from surefloor.errors import listing, warn
from surefloor.export.context import class_gates, read_context
from surefloor.export.dialects import Cell, Dialect
from surefloor.export.joins import MISSING, Interval, Joins
from surefloor.export.row import pick, read_row
from surefloor.export.rules import Rules
from surefloor.scores.segments.conditions import Segment

_OWN_LABEL = "The floor is for the prediction that this query adds, not for any that the table has."


def query(rules: Rules, dialect: str, table: str, prefix: str) -> str:
    joins = Joins.of(Dialect.of(dialect), table)
    added = dict(added_columns(rules, joins))
    context = (column.name for column in rules.context.values() if column.name)
    reads = [*rules.numbers, *(key.column for key in rules.keys), *context]
    about = [_OWN_LABEL] if rules.adds_prediction else []
    return statement(rules.policy, joins, added, prefix, reads, [*about, *rules.set_aside])


def statement(
    policy: Policy,
    joins: Joins,
    added: Mapping[str, str],
    prefix: str,
    reads: Sequence[str],
    about: Sequence[str],
) -> str:
    """The SELECT that adds these columns, under a comment that also has the paragraphs `about`."""
    sql = joins.sql
    named = [f"{value} AS {sql.identifier(prefix + name)}" for name, value in added.items()]
    # The empty line matters: in Spark a comment that ends in a backslash takes the next line too.
    written = f"{_comment(policy, reads, about)}\n\n{joins.select(named)}\n"
    sql.require_plain(written)
    if len(written) > sql.longest:
        warn(
            f"this query has {len(written):,} characters, but a view in {sql.name} may have only "
            f"{sql.longest:,}; fit with fewer groups, or export JSON and load it into a table"
        )
    return written


def _comment(policy: Policy, reads: Sequence[str], about: Sequence[str]) -> str:
    fit = policy.fit
    paragraphs = [
        f"Written by surefloor {version('surefloor')} from the certificate {fit.identity}."
    ]
    if fit.header.model_id:
        paragraphs.append(f"Model: {fit.header.model_id}")
    columns = listing(dict.fromkeys(reads))
    paragraphs += [
        f"Reads {columns}. Accepts a row whose floor reaches {policy.targets}.",
        str(fit.header.guarantee),
        *about,
        " ".join(fit.header.conditions),
        *(f"Note: {note}" for note in fit.caveats + fit.header.notes),
    ]
    wrap = textwrap.TextWrapper(97, break_long_words=False, break_on_hyphens=False).wrap
    wrapped = (wrap(printable(paragraph)) for paragraph in paragraphs)
    return "\n--\n".join("\n".join(f"-- {line}" for line in lines) for lines in wrapped)


def added_columns(rules: Rules, joins: Joins) -> Iterator[tuple[str, str]]:
    """The new columns. A row meets one step at most, and none if it is bad or its group unknown."""
    sql = joins.sql
    classes = rules.policy.fit.classes
    places = [
        joins.place(f"key_{number}", key, rules.recodes.get(key.column, {}))
        for number, key in enumerate(rules.keys, 1)
    ]
    by = places[: len(rules.by)]
    row = read_row(rules, joins, places[-1] if rules.prediction else None)
    inside, bad_cells = read_context(rules, joins, row.place)
    by_class = class_gates(rules, joins, row.place)
    filled = [f"COALESCE({place}, 0) <> {MISSING}" for place in places]
    good = " AND ".join([row.usable, *filled])
    keys = [*by, row.place] if rules.classes and row.place else by
    lists = dict.fromkeys(stretch.weak for group in rules.groups for stretch in group.stretches)
    weak = {segments: number for number, segments in enumerate(lists)}
    step = joins.interval("step", row.score, keys, list(_steps(rules, sql, weak)), good)

    # In the order in which the certificate gives its reasons.
    gates = []
    for segment, test in inside.items():
        numbers = ", ".join(str(number) for listed, number in weak.items() if segment in listed)
        gates.append((f"{step}.weak IN ({numbers}) AND {test}", Reason.WEAK_SEGMENT))
    gates += [(test, Reason.BAD_VALUE) for test in bad_cells]
    gates += by_class
    if row.beyond:
        gates.append((row.beyond, Reason.OUT_OF_RANGE))
    floor = f"{step}.bound"
    reason = f"{step}.reason"
    if gates:
        gate = joins.gate(step, gates)
        floor = f"CASE WHEN {gate}.code IS NULL THEN {floor} END"
        reason = f"COALESCE({gate}.reason, {reason})"

    if rules.adds_prediction and row.place:
        labels = [(n, sql.label(label, classes)) for n, label in enumerate(classes)]
        yield "prediction", f"CASE WHEN {row.usable} THEN {pick(row.place, labels)} END"
    elif rules.adds_prediction:
        yield "prediction", f"{step}.label"
    yield "floor", f"COALESCE({floor}, {sql.number(0.0)})"
    yield "decision", f"CASE WHEN {reason} = '' THEN 'accept' ELSE 'review' END"
    unmet = f"CASE WHEN {good} THEN '{Reason.UNSEEN_GROUP.text}' ELSE '{Reason.BAD_VALUE.text}' END"
    yield "reason", f"COALESCE({reason}, {unmet})"


def _steps(rules: Rules, sql: Dialect, weak: dict[tuple[Segment, ...], int]) -> Iterator[Interval]:
    labelled = rules.adds_prediction and rules.outputs is None
    for group in rules.groups:
        ends = [*(stretch.start for stretch in group.stretches[1:]), math.inf]
        for stretch, end in zip(group.stretches, ends, strict=True):
            cells: dict[str, Cell] = {"bound": stretch.floor, "reason": f"'{stretch.reason}'"}
            if rules.context:
                cells["weak"] = weak[stretch.weak]
            if labelled:
                cells["label"] = sql.label(stretch.label, rules.policy.fit.classes)
            yield Interval(group.places, stretch.start, end, cells)
