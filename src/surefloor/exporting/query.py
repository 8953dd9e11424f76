"""One SELECT that joins each row of a table to its step. Proof: docs/proofs/export.md."""

import math
import textwrap
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from importlib.metadata import version

from sqlglot import exp

from surefloor.certificate import Reason
from surefloor.certificate.guarantee import CONDITIONS
from surefloor.errors import listing, warn
from surefloor.exporting.dialects import SOURCE, Dialect, Node, call, case, text, whole
from surefloor.exporting.row import Row
from surefloor.exporting.rules import Key, Rules
from surefloor.support.text import printable

_OWN_LABEL = "The floor is for the prediction that this query adds, not for any that the table has."
_STEPS_IN_A_SLOT = 4  # of one group, on average
_LONGEST = {"bigquery": 2**20, "snowflake": 2**20}  # characters in one query


def query(rules: Rules, dialect: str, table: str, prefix: str) -> str:
    sql = Dialect.of(dialect)
    *outer, name = map(sql.identifier, str(table).rsplit(".", 2))
    source = exp.Table(this=name, **dict(zip(("db", "catalog"), reversed(outer), strict=False)))
    row = Row(rules, sql)
    added = [value.as_(sql.identifier(prefix + name), copy=False) for name, value in _added(row)]
    select = exp.select(f"{SOURCE}.*", *added, copy=False)
    select = select.from_(source.as_(SOURCE), copy=False)
    for joined, on in [*_key_joins(rules, sql), _step_join(row)]:
        select.append("joins", exp.Join(this=joined, on=on, side="LEFT"))
    body = select.sql(sql.name, pretty=True, max_text_width=300, copy=False)
    # The empty line matters: in Spark a comment that ends in a backslash takes the next line too.
    written = f"{_comment(rules)}\n\n{body}\n"
    sql.require_plain(written)
    if len(written) > _LONGEST.get(sql.name, math.inf):
        warn(
            f"this query has {len(written):,} characters, more than {sql.name} may take; fit with "
            "fewer groups, or export JSON and load its steps into a table"
        )
    return written


def _comment(rules: Rules) -> str:
    fit = rules.policy.fit
    read = [*rules.numbers, *(key.column for key in _keys(rules).values())]
    paragraphs = [
        f"Written by surefloor {version('surefloor')} from the certificate {fit.identity}.",
        *([f"Model: {fit.header.model_id}"] if fit.header.model_id else []),
        f"Reads {listing(read)}. Accepts a row whose floor reaches {rules.policy.targets}.",
        *[_OWN_LABEL] * rules.adds_prediction,
        str(fit.header.guarantee),
        " ".join(CONDITIONS),
        *(f"Note: {note}" for note in fit.caveats + fit.header.notes),
    ]
    wrap = textwrap.TextWrapper(97, break_long_words=False, break_on_hyphens=False).wrap
    return "\n--\n".join("\n".join(f"-- {line}" for line in wrap(printable(p))) for p in paragraphs)


def _keys(rules: Rules) -> dict[str, Key]:
    """The columns of labels, by the alias of the small table that numbers each."""
    keys = {f"by_{number}": key for number, key in enumerate(rules.by, 1)}
    return keys | ({"predicted": rules.prediction} if rules.prediction else {})


def _key_joins(rules: Rules, sql: Dialect) -> Iterator[tuple[Node, Node]]:
    for alias, key in _keys(rules).items():
        spelled = enumerate(key.spellings())
        if rows := [(text(one), whole(place)) for place, texts in spelled for one in texts]:
            matches = exp.column("spelled", alias).eq(sql.key(key.column))
            yield sql.values(rows, alias, ("spelled", "place")), matches


def _is_good(row: Row) -> Node:
    rules = row.rules
    tests = [row.sql.key(key.column).neq(text("")) for key in _keys(rules).values()]
    if rules.outputs and rules.prediction:
        tests.append(exp.GTE(this=row.place(), expression=whole(0)))
    return exp.and_(row.usable(), *tests, copy=False)


def _step_join(row: Row) -> tuple[Node, Node]:
    """A row meets one step at most, and none unless it is good and its group is known."""
    rules, sql = row.rules, row.sql
    places = [exp.column("place", alias) for alias in _keys(rules) if alias != "predicted"]
    places += [row.place()] if rules.classes else []
    labelled = rules.adds_prediction and rules.outputs is None
    names = ["slot", *(f"place_{n}" for n in range(1, len(places) + 1)), "low", "high", "bound"]
    names += ["reason", *["label"] * labelled]
    cuts, steps = _cuts(rules), []
    for group in rules.groups:
        ends = [*(stretch.start for stretch in group.stretches[1:]), math.inf]
        for own, end in zip(group.stretches, ends, strict=True):
            for slot in range(bisect_right(cuts, own.start), bisect_left(cuts, end) + 1):
                numbers = map(sql.number, (own.start, end, own.floor))
                label = [sql.label(own.label, rules.policy.fit.classes)] if labelled else []
                steps.append(
                    [*map(whole, (slot, *group.places)), *numbers, text(own.reason), *label]
                )
    keys = [case((_is_good(row), _slot(row, cuts))), *places]
    on: list[Node] = [
        exp.EQ(this=_step(name), expression=key) for name, key in zip(names, keys, strict=False)
    ]
    on.append(exp.GTE(this=row.score(), expression=_step("low")))
    on.append(exp.LT(this=row.score(), expression=_step("high")))
    return sql.values(steps, "step", names), exp.and_(*on, copy=False)


def _cuts(rules: Rules) -> list[float]:
    """Scores that split the steps into slots, so that an engine compares a row with only a few."""
    starts = sorted(own.start for group in rules.groups for own in group.stretches[1:])
    every = _STEPS_IN_A_SLOT * len(rules.groups)
    return [] if rules.outputs else sorted(set(starts[every - 1 :: every]))


def _slot(row: Row, cuts: Sequence[float], first: int = 0) -> Node:
    """How many cuts lie at or below the row's score."""
    if not cuts:
        return whole(first)
    middle = len(cuts) // 2
    below = exp.LT(this=row.score(), expression=row.sql.number(cuts[middle]))
    above = _slot(row, cuts[middle + 1 :], first + middle + 1)
    return case((below, _slot(row, cuts[:middle], first)), otherwise=above)


def _added(row: Row) -> Iterator[tuple[str, Node]]:
    rules, sql = row.rules, row.sql
    if rules.adds_prediction and rules.outputs:
        classes = rules.outputs.classes
        yield "prediction", case((row.usable(), row.top([sql.label(c, classes) for c in classes])))
    elif rules.adds_prediction:
        yield "prediction", _step("label")
    yield "floor", call("COALESCE", _step("bound"), sql.number(0.0))
    accepted = _step("reason").eq(text(Reason.NONE.text))
    yield "decision", case((accepted, text("accept")), otherwise=text("review"))
    unmet = case(
        (_is_good(row), text(Reason.UNSEEN_GROUP.text)), otherwise=text(Reason.BAD_VALUE.text)
    )
    yield "reason", call("COALESCE", _step("reason"), unmet)


def _step(name: str) -> Node:
    return exp.column(name, "step")
