"""SQL for one row's score, and for whether it may be used."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import exp

from surefloor.curves.outputs import LEAST
from surefloor.exporting.dialects import (
    Dialect,
    Node,
    balanced,
    between,
    call,
    case,
    halves,
    whole,
)
from surefloor.exporting.rules import MAX_LOGIT, Rules

# Logits are cut off this far beyond MAX_LOGIT, where they weigh less than 1e-17 of the highest.
_NEGLIGIBLE = 40.0


@dataclass(frozen=True)
class Row:
    """Each call gives new nodes, since a node belongs to one tree."""

    rules: Rules
    sql: Dialect

    def usable(self) -> Node:
        sql, outputs = self.sql, self.rules.outputs
        if outputs is None:
            return sql.finite(self.score())
        if outputs.kind == "logits":
            # Minus infinity is a probability of 0.
            each = [sql.finite(v).or_(v.eq(sql.number(-math.inf))) for v in self._read()]
            limits = sql.number(-MAX_LOGIT), sql.number(MAX_LOGIT)
            overall = between(sql.greatest(self._values()), *limits)
        else:
            each = [
                sql.finite(v).and_(between(v.copy(), sql.number(LEAST), sql.number(1000.0)))
                for v in self._values()
            ]
            limits = sql.number(1 - self.rules.slack), sql.number(1 + self.rules.slack)
            overall = between(balanced(exp.Add, self._values()), *limits)
        # In this order, because a sum that overflows is an error in some engines.
        return case((balanced(exp.And, [exp.Paren(this=test) for test in each]), overall))

    def score(self) -> Node:
        """The score, or the probability of the row's prediction."""
        if (outputs := self.rules.outputs) is None:
            return self.sql.double(self.rules.numbers[0])
        if self.rules.prediction is None:
            chosen = self.sql.greatest(self._values())
        else:
            chosen = case(*((self.place().eq(n), v) for n, v in enumerate(self._values())))
        if outputs.kind == "proba":
            return chosen
        total = balanced(exp.Add, [self._exp(value) for value in self._values()])
        return exp.Div(this=self._exp(chosen), expression=total)

    def place(self) -> Node:
        """Where the row's prediction stands among the classes."""
        if self.rules.prediction is not None:
            return exp.column("place", "predicted")
        return self.top([whole(place) for place in range(len(self._values()))])

    def top(self, answers: Sequence[Node]) -> Node:
        """The answer that goes with the first of the highest outputs."""

        def among(pairs: Sequence[tuple[Node, Node]]) -> Node:
            if len(pairs) == 1:
                return pairs[0][1]
            left, right = halves(pairs)
            highest = (self.sql.greatest([v.copy() for v, _ in half]) for half in (left, right))
            wins = exp.GTE(this=next(highest), expression=next(highest))
            return case((wins, among(left)), otherwise=among(right))

        return among(list(zip(self._values(), answers, strict=True)))

    def _read(self) -> list[Node]:
        return [self.sql.double(name) for name in self.rules.numbers]

    def _values(self) -> list[Node]:
        """One for each class."""
        outputs = self.rules.outputs
        if not (outputs and outputs.sigmoid):
            return self._read()
        rest = exp.Paren(this=exp.Sub(this=whole(1), expression=self._read()[0]))
        return [rest if outputs.kind == "proba" else self.sql.number(0.0), *self._read()]

    def _exp(self, logit: Node) -> Node:
        sql, limit = self.sql, MAX_LOGIT + _NEGLIGIBLE
        return call("EXP", sql.least(sql.greatest([logit, sql.number(-limit)]), sql.number(limit)))
