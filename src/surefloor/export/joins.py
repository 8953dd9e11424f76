"""The joins of a query: each gives every row of the user's table one more value to use."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from surefloor.certificate import Reason
from surefloor.export.dialects import SOURCE, Cell, Dialect
from surefloor.export.rules import Key

MISSING = -1  # the place of an empty label
_INTERVALS_IN_A_SLOT = 4  # for one key, on average


@dataclass(frozen=True)
class Interval:
    key: tuple[int, ...]
    low: float
    high: float  # not included
    cells: dict[str, Cell]


class Joins:
    """The FROM clause, as it grows. No join drops or repeats a row."""

    def __init__(self, sql: Dialect, table: str) -> None:
        self.sql = sql
        self._from = f"FROM {table} AS {SOURCE}"
        self._extra: list[str] = []  # columns that subqueries have added to the source
        self.scope = ""  # begins each alias, to keep the stages of a cascade apart

    @classmethod
    def of(cls, sql: Dialect, table: str) -> "Joins":
        return cls(sql, ".".join(map(sql.identifier, str(table).rsplit(".", 2))))

    def select(self, added: Sequence[str]) -> str:
        """The user's columns, and then these."""
        without = f" {self.sql.exclude} ({', '.join(self._extra)})" if self._extra else ""
        return ",\n  ".join([f"SELECT\n  {SOURCE}.*{without}", *added]) + f"\n{self._from}"

    def value(self, alias: str, expression: str, costly: bool = True) -> str:
        """How later joins refer to an expression. The aliases of earlier joins may be gone."""
        if self.sql.lateral and costly and not self.sql.exclude:
            self._from += "\n" + self.sql.lateral.format(expression, self.scope + alias)
            return f"{self.scope}{alias}.x"
        return self.kept({alias: expression})[alias]

    def kept(self, expressions: Mapping[str, str]) -> dict[str, str]:
        """Like `value`, for several cheap expressions that need the same joins."""
        if not self.sql.exclude:
            return {alias: f"({expression})" for alias, expression in expressions.items()}
        names = {alias: f"surefloor_{self.scope}{alias}" for alias in expressions}
        self._extra += names.values()
        added = ", ".join(f"{expressions[alias]} AS {name}" for alias, name in names.items())
        self._from = f"FROM (SELECT {SOURCE}.*, {added}\n{self._from}\n) AS {SOURCE}"
        return {alias: f"{SOURCE}.{name}" for alias, name in names.items()}

    def place(self, alias: str, key: Key, recode: Mapping[str, str]) -> str:
        """The position of a row's label among the key's: MISSING if empty, NULL if unknown."""
        places = [(MISSING, key.missing()), *enumerate(key.spellings())]
        known = {text: place for place, texts in places for text in texts}
        found = known | {old: known.get(new) for old, new in recode.items()}
        rows = [(self.sql.text(text), place) for text, place in found.items() if place is not None]
        joined = self.scope + alias
        table = self.sql.table(joined, ("spelled", "place"), rows)
        spelled = self.sql.key(key.column, key.unambiguous)
        self._from += f"\nLEFT JOIN {table}\n  ON {joined}.spelled = {spelled}"
        return self.value(alias, f"{joined}.place", costly=False)

    def interval(
        self, alias: str, value: str, keys: Sequence[str], intervals: Sequence[Interval], when: str
    ) -> str:
        """Join the interval that has the row's keys and holds its value, where `when` is true.

        Returns the alias of that join.
        """
        alias = self.scope + alias
        # Cuts sort the intervals into slots, so that an engine compares a row with only a few.
        every = _INTERVALS_IN_A_SLOT * len({interval.key for interval in intervals})
        cuts = sorted(set(sorted(interval.low for interval in intervals)[every::every]))
        if len(value) > 1000:  # finding the slot would repeat it too often
            cuts = []
        rows = [
            (slot, *interval.key, interval.low, interval.high, *interval.cells.values())
            for interval in intervals
            for slot in range(
                bisect_right(cuts, interval.low), bisect_left(cuts, interval.high) + 1
            )
        ]
        equal = {"slot": f"CASE WHEN {when} THEN {self._slot(value, cuts)} END"}
        equal |= {f"place_{number}": key for number, key in enumerate(keys, 1)}
        table = self.sql.table(alias, [*equal, "low", "high", *intervals[0].cells], rows)
        tests = [f"{alias}.{name} = {wanted}" for name, wanted in equal.items()]
        tests += [f"{value} >= {alias}.low", f"{value} < {alias}.high"]
        self._from += f"\nLEFT JOIN {table}\n  ON " + "\n  AND ".join(tests)
        return alias

    def gate(self, step: str, tests: Sequence[tuple[str, Reason]]) -> str:
        """For a row that met a step, join the first reason whose test is true, as `interval`."""
        alias = f"{self.scope}gate"
        reasons = dict.fromkeys(reason for _, reason in tests)
        rows = [(reason.value, f"'{reason.text}'") for reason in reasons]
        table = self.sql.table(alias, ("code", "reason"), rows)
        cases = "".join(f"\n    WHEN {test} THEN {reason.value}" for test, reason in tests)
        code = f"CASE WHEN {step}.low IS NULL THEN 0{cases} END"
        self._from += f"\nLEFT JOIN {table}\n  ON {alias}.code = {code}"
        return alias

    def _slot(self, value: str, cuts: Sequence[float], first: int = 0) -> str:
        """How many cuts lie at or below the value."""
        if not cuts:
            return str(first)
        middle = len(cuts) // 2
        below = self._slot(value, cuts[:middle], first)
        above = self._slot(value, cuts[middle + 1 :], first + middle + 1)
        cut = self.sql.number(cuts[middle])
        return f"CASE WHEN {value} < {cut} THEN {below}\n    ELSE {above} END"
