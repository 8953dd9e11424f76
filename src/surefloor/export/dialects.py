"""Names, texts, numbers and small tables in SQL, so that every engine reads what we mean."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sqlglot import exp

from surefloor.data.cells import SPACES
from surefloor.data.labels import Label
from surefloor.errors import InputError, listing

SOURCE = "source"  # the alias of the user's table

# SQL's plain TRIM removes only the space itself.
_SPACES = list(map(ord, SPACES))
_ESCAPED = "".join(f"\\u{code:04x}" for code in _SPACES)
_SPACE_RUN = r"[\pZ\t-\r\x1c-\x1f\x85]+"
# The numbers that PostgreSQL can cast. An exponent of 300 or more could abort the query.
_CASTABLE = "^ *[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-2]?[0-9]?[0-9])? *$"

_NESTED_CALLS = 4

Cell = str | int | float  # of a small table. A str is SQL already


@dataclass(frozen=True)
class Dialect:
    """What differs between engines. In each template, {0} stands for a value."""

    name: str
    to_double: str  # NULL, and no error, for a text that is no number
    to_text: str
    trim: str
    is_float: str
    is_decimal: str
    own_float: str  # a float's value, from it and its text {1}; NULL where that text is exact
    matches: str  # whether part of it matches the regular expression {1}. SQLite has none
    any_to_double: str = ""  # where `to_double` takes only columns of numbers or of text
    any_to_text: str = ""  # where `to_text` spells dates as the session's settings say
    finite: str = "ABS({0}) < {infinity}"  # not true for NaN, wherever the engine sorts it
    hides_zone: str = "1 = 0"  # whether it is a time whose text has no offset, and is not in UTC
    double_type: str = "DOUBLE"
    collation: str = ""  # compares letter for letter
    # Two ways to compute a value once a row. With neither, each use repeats its expression.
    lateral: str = ""  # a join that makes {0} the column `x` of the table {1}
    exclude: str = ""  # the word that leaves a subquery's extra columns out of a *
    exact_digits: bool = True  # whether it is known to read decimal digits as the nearest double
    longest: float = math.inf  # characters in the query of a view

    @staticmethod
    def of(name: str) -> "Dialect":
        known = str(name).lower().replace("postgresql", "postgres")
        if known not in DIALECTS:
            raise InputError(f"dialect={name!r} (--dialect) must be one of {listing(DIALECTS)}")
        return DIALECTS[known]

    def identifier(self, name: str) -> str:
        # BigQuery reads escapes inside a name, and allows none of these in one.
        if not name or (self.name == "bigquery" and any(mark in name for mark in "`\\\r\n")):
            raise InputError(f"{self.name} cannot have a table or column named {name!r}; rename it")
        return exp.to_identifier(name, quoted=True).sql(self.name)

    def column(self, name: str) -> str:
        # Without its table, SQLite would take an unknown name for a text.
        return f"{SOURCE}.{self.identifier(name)}"

    def text(self, value: str) -> str:
        return exp.Literal.string(value).sql(self.name)

    def number(self, value: float) -> str:
        """Exactly this double. With an exponent it is not read as a decimal."""
        if math.isinf(value) and self.name == "sqlite":
            return "-9e999" if value < 0 else "9e999"
        if math.isinf(value):
            return f"CAST('{value}' AS {self.double_type})"
        if not self.exact_digits:
            digits, power = _binary(value)
            factors = [2**62] * (abs(power) // 62)
            if power:
                factors.append(2 ** (abs(power) % 62))
            terms = f"CAST({digits} AS DOUBLE)", *map(str, factors)
            return f"({(' / ' if power < 0 else ' * ').join(terms)})"
        written = repr(float(value))
        if "e" not in written:
            written += "e0"
        return f"CAST({written} AS {self.double_type})" if self.name == "postgres" else written

    def label(self, label: Label | None, among: Sequence[Label]) -> str:
        """A class, as a number if all are whole numbers, and else as text."""
        if label is None:
            return "NULL"
        numbered = all(type(known) is int and abs(known) < 2**63 for known in among)
        return str(label) if numbered else self.text(str(label))

    def double(self, name: str) -> str:
        return self.to_double.format(self.column(name))

    def any_double(self, name: str) -> str:
        """Like `double`, for a column that may hold words, such as an enum that is recoded."""
        return (self.any_to_double or self.to_double).format(self.column(name))

    def is_typed_number(self, name: str, decimals: bool = True) -> str:
        tests = [self.is_float, self.is_decimal] if decimals else [self.is_float]
        return " OR ".join(test.format(self.column(name)) for test in tests if test)

    def has(self, text: str, characters: str) -> str:
        """Whether a text has a run of plain letters and [classes], which GLOB also reads."""
        if self.matches:
            return self.matches.format(text, self.text(characters))
        return f"{text} GLOB {self.text(f'*{characters}*')}"

    def replaced(self, text: str, pairs: Sequence[tuple[str, str]]) -> str:
        """A text after each replacement in turn."""
        if self.name != "sqlite" or len(pairs) <= _NESTED_CALLS:
            for old, new in pairs:
                text = f"REPLACE({text}, {self.text(old)}, {self.text(new)})"
            return text
        # SQLite's parser overflows on deeply nested calls, but not on a list of steps.
        steps = [f"step_0(x) AS (SELECT {text})"]
        for done, start in enumerate(range(0, len(pairs), _NESTED_CALLS)):
            some = self.replaced("x", pairs[start : start + _NESTED_CALLS])
            steps.append(f"step_{done + 1}(x) AS (SELECT {some} FROM step_{done})")
        return f"(WITH {', '.join(steps)} SELECT x FROM step_{len(steps) - 1})"

    def lower(self, text: str) -> str:
        """In lower case. Some engines would drop the dot of İ, and so make it another word."""
        if self.name != "sqlite":  # it changes only ASCII, and its parser has no depth to spare
            text = self.replaced(text, [("İ", "İ".lower())])
        return f"LOWER({text})"

    def is_finite(self, value: str) -> str:
        return self.finite.format(value, infinity=self.number(math.inf))

    def key(self, name: str, decimals: bool = True) -> str:
        """A column of labels as text, spelled as `data.labels` does, and '' where it is missing.

        A whole float loses its fraction, and so does a whole decimal if `decimals`.
        """
        column = self.column(name)
        plain = self.to_text.format(column)
        text = (self.any_to_text or self.to_text).format(column)
        numeric = self.is_typed_number(name, decimals)
        # Through text, since not every type has a cast to a number.
        value = column if self.name == "sqlite" else self.to_double.format(plain)
        whole = self.to_text.format(f"CAST({value} AS BIGINT)")
        # SQLite's cast keeps only 15 digits, which may spell another float.
        fraction = f"QUOTE({column})" if self.name == "sqlite" else plain
        finite = self.is_finite(value)
        if self.name == "postgres":  # its cast of a text gives NULL for an exponent of 300 or more
            finite += f" OR {plain} LIKE '%e%'"
        return (
            f"COALESCE(CASE WHEN {numeric} THEN CASE"
            f"\n    WHEN ABS({value}) < 1e15 AND {value} = ROUND({value}) THEN {whole}"
            f"\n    WHEN {finite} THEN {fraction} END"
            f"\n    ELSE {self.trim.format(text)} END, ''){self.collation}"
        )

    def among(self, value: str, options: Iterable[str | float]) -> str:
        listed = [
            self.text(option) if isinstance(option, str) else self.number(option)
            for option in options
        ]
        return f"{value} IN ({', '.join(listed)})" if listed else "1 = 0"

    def extreme(self, function: str, terms: Sequence[str]) -> str:
        """GREATEST or LEAST of any number of terms."""
        if len(terms) > 100:  # the most arguments that some engines take
            terms = [self.extreme(function, half) for half in _halves(terms)]
        name = {"GREATEST": "MAX", "LEAST": "MIN"}[function] if self.name == "sqlite" else function
        return terms[0] if len(terms) == 1 else f"{name}({', '.join(terms)})"

    def table(self, alias: str, names: Sequence[str], rows: Sequence[Sequence[Cell]]) -> str:
        """A small table, written out in the query."""
        if self.name == "sqlite":
            return f"{self._sqlite_table(names, rows)} AS {alias}"
        cells = [[self.number(c) if isinstance(c, float) else str(c) for c in row] for row in rows]
        if self.name != "bigquery":
            return f"(VALUES\n  {_tuples(cells)}\n) AS {alias} ({', '.join(names)})"
        # The first row names the columns of all, which keeps the query short.
        first = ", ".join(map("{} AS {}".format, cells[0], names))
        rest = f",\n  {_tuples(cells[1:])}" if cells[1:] else ""
        return f"(SELECT * FROM UNNEST([\n  STRUCT({first}){rest}\n])) AS {alias}"

    def _sqlite_table(self, names: Sequence[str], rows: Sequence[Sequence[Cell]]) -> str:
        """Doubles go in as two integers: the time to prepare n expressions grows as n squared."""
        stored: list[Sequence[Cell]] = []
        picked = []
        for name, cells in zip(names, zip(*rows, strict=True), strict=True):
            value = f"column{len(stored) + 1}"
            if isinstance(cells[0], float):
                pairs = ((self.number(c), 0) if math.isinf(c) else _binary(c) for c in cells)
                digits, powers = zip(*pairs, strict=True)
                value = _scaled(value, f"column{len(stored) + 2}", powers)
                stored += [digits, powers]
            else:
                stored.append(cells)
            picked.append(f"{value} AS {name}")
        listed = _tuples(list(zip(*stored, strict=True)))
        # The LIMIT has the table computed once, and not again for every row.
        return f"(SELECT {', '.join(picked)} FROM (VALUES\n  {listed}\n) LIMIT -1)"

    def require_plain(self, sql: str) -> None:
        """Refuse the few texts that quoting cannot protect."""
        # Spark fills in ${...} before it parses.
        marks = ["\0", "${"] if self.name == "spark" else ["\0"]
        found = [mark for mark in marks if mark in sql]
        found += [c for c in set(sql) if 0xD800 <= ord(c) <= 0xDFFF]
        if found:
            raise InputError(
                f"a name, group or note contains {found[0]!r}, which {self.name} cannot take as "
                "text; rename it and fit again, or export JSON"
            )


_ALL = (
    Dialect(
        "sqlite",
        to_double="CASE WHEN TYPEOF({0}) IN ('real', 'integer') THEN CAST({0} AS REAL) END",
        to_text="CAST({0} AS TEXT)",
        trim=f"TRIM({{0}}, CHAR({', '.join(map(str, _SPACES))}))",
        is_float="TYPEOF({0}) = 'real'",
        is_decimal="",
        own_float="CASE WHEN TYPEOF({0}) = 'real' THEN {0} END",
        matches="",
        exact_digits=False,
    ),
    Dialect(
        "duckdb",
        to_double=(  # it would read the text 1_0 as 10
            "CASE WHEN TYPEOF({0}) = 'VARCHAR' THEN TRY_CAST(REPLACE(CAST({0} AS TEXT), '_', '?') "
            "AS DOUBLE) ELSE TRY_CAST({0} AS DOUBLE) END"
        ),
        to_text="CAST({0} AS TEXT)",
        # Its TRIM of many characters is ten times slower.
        trim=f"REGEXP_REPLACE({{0}}, '^{_SPACE_RUN}|{_SPACE_RUN}$', '', 'g')",
        is_float="TYPEOF({0}) IN ('FLOAT', 'DOUBLE')",
        is_decimal="TYPEOF({0}) LIKE 'DECIMAL%'",
        own_float="CASE WHEN TYPEOF({0}) = 'FLOAT' THEN CAST(TRY_CAST({1} AS FLOAT) AS DOUBLE) END",
        matches="REGEXP_MATCHES({0}, {1})",
        finite="ISFINITE({0})",  # it can settle a comparison from statistics that ignore NaN
        collation=' COLLATE "C"',
        exclude="EXCLUDE",
    ),
    Dialect(
        "postgres",
        to_double="CASE WHEN PG_TYPEOF({0}) NOT IN ('text'::regtype, 'varchar'::regtype) "
        f"OR {{0}}::text ~ '{_CASTABLE}' THEN {{0}}::float8 END",
        to_text="CAST({0} AS TEXT)",
        trim=f"BTRIM({{0}}, E'{_ESCAPED}')",
        is_float="PG_TYPEOF({0}) IN ('float4'::regtype, 'float8'::regtype)",
        is_decimal="PG_TYPEOF({0}) = 'numeric'::regtype",
        own_float="CASE PG_TYPEOF({0}) WHEN 'float4'::regtype THEN {1}::float4::float8 "
        "WHEN 'float8'::regtype THEN {1}::float8 END",
        matches="{0} ~ {1}",
        # An enum or a boolean has no cast to a float, even in a branch that is never taken.
        any_to_double="CASE WHEN PG_TYPEOF({0}) = 'float4'::regtype THEN {0}::text::float4::float8 "
        f"WHEN PG_TYPEOF({{0}}) = 'float8'::regtype OR {{0}}::text ~ '{_CASTABLE}' "
        "THEN {0}::text::float8 END",
        # JSON spells dates in ISO 8601, whatever DateStyle is.
        any_to_text="CASE WHEN PG_TYPEOF({0}) IN ('date'::regtype, 'timestamp'::regtype, "
        "'timestamptz'::regtype) THEN REPLACE(TO_JSONB({0}) #>> ARRAY[]::text[], 'T', ' ') "
        "ELSE CAST({0} AS TEXT) END",
        double_type="FLOAT8",
        collation=' COLLATE "C"',
        lateral="CROSS JOIN LATERAL (SELECT {0} AS x OFFSET 0) AS {1}",
    ),
    Dialect(
        "spark",
        to_double="TRY_CAST({0} AS DOUBLE)",
        to_text="CAST({0} AS STRING)",
        trim=f"BTRIM({{0}}, '{_ESCAPED}')",
        is_float="TYPEOF({0}) IN ('float', 'double')",
        is_decimal="TYPEOF({0}) LIKE 'decimal%'",
        own_float="CASE WHEN TYPEOF({0}) = 'float' THEN CAST(TRY_CAST({1} AS FLOAT) AS DOUBLE) END",
        matches="{0} RLIKE {1}",
        hides_zone="TYPEOF({0}) = 'timestamp' AND CURRENT_TIMEZONE() NOT IN ('UTC', 'Etc/UTC')",
        lateral="CROSS JOIN LATERAL (SELECT {0} AS x) AS {1}",
    ),
    Dialect(
        "bigquery",
        to_double="SAFE_CAST({0} AS FLOAT64)",
        to_text="CAST({0} AS STRING)",
        trim=f"TRIM({{0}}, '{_ESCAPED}')",
        is_float="TYPEOF({0}) = 'FLOAT64'",
        is_decimal="TYPEOF({0}) LIKE '%NUMERIC'",
        own_float="NULL",
        matches="REGEXP_CONTAINS({0}, {1})",
        double_type="FLOAT64",
        exclude="EXCEPT",
        longest=256_000,
    ),
    Dialect(
        "snowflake",
        to_double="CASE WHEN IS_VARCHAR(TO_VARIANT({0})) THEN TRY_TO_DOUBLE(TO_VARCHAR({0})) "
        "ELSE CAST({0} AS DOUBLE) END",
        to_text="CAST({0} AS VARCHAR)",
        trim=f"TRIM({{0}}, '{_ESCAPED}')",
        is_float="TYPEOF(TO_VARIANT({0})) = 'DOUBLE'",
        is_decimal="TYPEOF(TO_VARIANT({0})) = 'DECIMAL'",
        own_float="AS_DOUBLE(TO_VARIANT({0}))",
        matches="REGEXP_INSTR({0}, {1}) > 0",
        exclude="EXCLUDE",
        exact_digits=False,
        longest=1_000_000,
    ),
)
DIALECTS = {dialect.name: dialect for dialect in _ALL}


def total(terms: Sequence[str]) -> str:
    """A sum in halves: engines limit an expression's depth, and there may be 1,000 classes."""
    return terms[0] if len(terms) == 1 else f"({' + '.join(map(total, _halves(terms)))})"


def _halves(terms: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    return terms[: len(terms) // 2], terms[len(terms) // 2 :]


def _tuples(rows: Sequence[Sequence[Cell]]) -> str:
    return ",\n  ".join(f"({', '.join(map(str, row))})" for row in rows)


def _binary(value: float) -> tuple[int, int]:
    """Whole digits below 2**53, and the power of two that scales them to the value."""
    digits, divisor = value.as_integer_ratio()
    extra = max(digits.bit_length() - 53, 0)
    return digits >> extra, extra - (divisor.bit_length() - 1)


def _scaled(digits: str, power: str, powers: Sequence[int]) -> str:
    """SQLite for digits × 2**power, in exact steps of at most 62 bits."""
    steps = [
        f" {operator} (1 << MIN(MAX({sign}{power} - {done}, 0), 62))"
        for operator, sign, most in (("*", "", max(powers)), ("/", "-", -min(powers)))
        for done in range(0, most, 62)
    ]
    return f"CAST({digits} AS REAL){''.join(steps)}"
