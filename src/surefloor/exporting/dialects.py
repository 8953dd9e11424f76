"""Names, texts and numbers in SQL, so that every engine reads exactly what we mean."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlglot import exp

from surefloor.data.labels import Label
from surefloor.errors import InputError, listing

# sqlglot has moved the base of its nodes between releases.
Node = Any

DIALECTS = ("sqlite", "duckdb", "postgres", "spark", "bigquery", "snowflake")
SOURCE = "source"  # the alias of the user's table


def text(value: str) -> Node:
    return exp.Literal.string(value)


def whole(value: int) -> Node:
    return exp.Literal.number(value)


def call(name: str, *arguments: Node) -> Node:
    """A function as it is named here, which sqlglot will not rewrite."""
    return exp.Anonymous(this=name, expressions=list(arguments))


def case(*branches: tuple[Node, Node], otherwise: Node = None) -> Node:
    return exp.Case(
        ifs=[exp.If(this=test, true=then) for test, then in branches], default=otherwise
    )


def between(value: Node, low: Node, high: Node) -> Node:
    return exp.Between(this=value, low=low, high=high)


def balanced(operator: Callable[..., Node], terms: Sequence[Node]) -> Node:
    """Engines limit the depth of an expression, and a model may have a thousand classes."""
    if len(terms) == 1:
        return terms[0]
    left, right = (balanced(operator, half) for half in halves(terms))
    return exp.Paren(this=operator(this=left, expression=right))


def halves(terms: Sequence[Node]) -> tuple[Sequence[Node], Sequence[Node]]:
    return terms[: len(terms) // 2], terms[len(terms) // 2 :]


@dataclass(frozen=True)
class Dialect:
    name: str

    @classmethod
    def of(cls, name: str) -> "Dialect":
        known = str(name).lower().replace("postgresql", "postgres")
        if known not in DIALECTS:
            raise InputError(f"dialect={name!r} (--dialect) must be one of {listing(DIALECTS)}")
        return cls(known)

    def identifier(self, name: str) -> Node:
        # BigQuery reads escapes inside a name, and allows none of these in one.
        if not name or (self.name == "bigquery" and any(mark in name for mark in "`\\\r\n")):
            raise InputError(f"{self.name} cannot have a table or column named {name!r}; rename it")
        return exp.to_identifier(name, quoted=True)

    def column(self, name: str) -> Node:
        # Without its table, SQLite would take an unknown name for a text.
        return exp.Column(this=self.identifier(name), table=exp.to_identifier(SOURCE))

    def number(self, value: float) -> Node:
        """Exactly this double. With an exponent it is not read as a decimal."""
        if math.isinf(value):
            sqlite = exp.Var(this="-9e999" if value < 0 else "9e999")
            return sqlite if self.name == "sqlite" else _double(text(repr(value)))
        if self.name in ("sqlite", "snowflake"):
            return _by_powers_of_two(value)
        # Not as a literal, which sqlglot respells without its exponent if it is negative.
        digits = exp.Var(this=repr(value) + "e0" * ("e" not in repr(value)))
        return _double(digits) if self.name == "postgres" else digits

    def label(self, label: Label | None, among: Sequence[Label]) -> Node:
        """A class, as a number if all are whole numbers, and else as text."""
        if label is None:
            return exp.Null()
        numbered = all(type(one) is int and abs(one) < 2**63 for one in among)
        return whole(int(label)) if numbered else text(str(label))

    def double(self, name: str) -> Node:
        column = self.column(name)
        if self.name != "sqlite":
            return _double(column)
        # SQLite would cast any text to 0.
        numeric = call("TYPEOF", self.column(name)).isin(text("real"), text("integer"))
        return case((numeric, _double(column)))

    def finite(self, value: Node) -> Node:
        """Not true for NULL, NaN or infinity, wherever the engine sorts NaN."""
        if self.name == "duckdb":  # it can settle a comparison from statistics that ignore NaN
            return call("ISFINITE", value)
        return exp.LT(this=call("ABS", value), expression=self.number(math.inf))

    def key(self, name: str) -> Node:
        """A column of labels as text, without outer spaces, compared letter for letter."""
        spelled = exp.cast(self.column(name), "text")
        if self.name == "sqlite":  # it spells a float with 15 digits, which may be another's
            exact = _double(spelled.copy()).eq(self.column(name))
            spelled = case(
                (call("TYPEOF", self.column(name)).neq(text("real")).or_(exact), spelled)
            )
        trimmed = call("TRIM", spelled, *[text(" ")] * (self.name == "duckdb"))
        if self.name not in ("duckdb", "postgres"):
            return trimmed
        return exp.Collate(this=trimmed, expression=exp.to_identifier("C", quoted=True))

    def greatest(self, terms: Sequence[Node]) -> Node:
        if len(terms) > 100:  # the most arguments that some engines take
            terms = [self.greatest(half) for half in halves(terms)]
        name = "MAX" if self.name == "sqlite" else "GREATEST"
        return terms[0] if len(terms) == 1 else call(name, *terms)

    def least(self, *terms: Node) -> Node:
        return call("MIN" if self.name == "sqlite" else "LEAST", *terms)

    def values(self, rows: Sequence[Sequence[Node]], alias: str, names: Sequence[str]) -> Node:
        """A small table. SQLite cannot name the columns of VALUES, so a SELECT does."""
        tuples = [exp.Tuple(expressions=list(row)) for row in rows]
        if self.name != "sqlite":
            named = exp.TableAlias(this=exp.to_identifier(alias), columns=_identifiers(names))
            return exp.Values(expressions=tuples, alias=named)
        picked = (exp.column(f"column{n}").as_(name) for n, name in enumerate(names, 1))
        listed = exp.Values(expressions=tuples, alias=exp.TableAlias(this=exp.to_identifier("v")))
        return exp.select(*picked).from_(listed, copy=False).subquery(alias, copy=False)

    def require_plain(self, sql: str) -> None:
        """Refuse the few texts that quoting cannot protect."""
        marks = ["\0", *["${"] * (self.name == "spark")]  # Spark fills in ${...} before parsing
        found = [mark for mark in marks if mark in sql]
        found += [c for c in set(sql) if 0xD800 <= ord(c) <= 0xDFFF]
        if found:
            raise InputError(
                f"a name, group or note holds {found[0]!r}, which {self.name} cannot take as text; "
                "rename it and fit again, or export JSON"
            )


def _identifiers(names: Sequence[str]) -> list[Node]:
    return [exp.to_identifier(name) for name in names]


def _double(value: Node) -> Node:
    return exp.Cast(this=value, to=exp.DataType(this=exp.DataType.Type.DOUBLE))


def _by_powers_of_two(value: float) -> Node:
    """For engines that may misread a decimal's last digit. Each operation here is exact."""
    fraction, power = math.frexp(value)
    digits, power = int(fraction * 2**53), power - 53
    while power < 0 and digits % 2 == 0:
        digits, power = digits // 2, power + 1
    factors = [2**62] * (abs(power) // 62) + [2 ** (abs(power) % 62)] * bool(power)
    # As one node, since a thousand groups have 50,000 numbers.
    terms = f"CAST({digits} AS DOUBLE)", *map(str, factors)
    return exp.Var(this=(" / " if power < 0 else " * ").join(terms))
