"""Proposition 2: an adversary against a score that knows only that a class fits well."""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from surefloor.bounds.binomial import lower
from surefloor.data.arrays import Floats, Ints
from surefloor.research.distributions import Distribution
from surefloor.research.paper.drawing import BLUE, GREY, ORANGE, legend, panels
from surefloor.research.paper.result import DELTA, Effort, Result, Table, column
from surefloor.research.simulation import Method, simulate

DOMAIN = np.arange(10_000)
_THRESHOLD = len(DOMAIN) // 2
_CLEAN = Distribution.finite(DOMAIN, lambda X: X[:, 0] >= _THRESHOLD)
_NEARLY = 2  # errors more than the best threshold makes


@dataclass(frozen=True)
class _Lookup:
    table: Floats

    def class_floors(self, X: Ints) -> Floats:
        return self.table[X[:, 0]]


def _counts(X: Ints, y: Ints) -> Ints:
    return np.bincount(2 * X[:, 0] + y, minlength=2 * len(DOMAIN)).reshape(-1, 2)


def accuracy_score(X: Ints, y: Ints, delta: float, rng: np.random.Generator) -> _Lookup:
    """Where all nearly best thresholds agree, a true bound on the best one's average accuracy.

    It even withholds the score at any point where it has seen that label to be wrong.
    """
    counts = _counts(X, y)
    # How many rows are right when the points from each one upward are called positive.
    right = y.sum() + np.append(0, np.cumsum(counts[:, 0] - counts[:, 1]))
    cuts = np.flatnonzero(right >= right.max() - _NEARLY)
    agreed = np.column_stack([cuts[0] > DOMAIN, cuts[-1] <= DOMAIN])
    accuracy = lower(right.max(), len(y), delta / len(right))
    return _Lookup(accuracy * agreed * (counts[:, ::-1] == 0))


def memory_score(X: Ints, y: Ints, delta: float, rng: np.random.Generator) -> _Lookup:
    """Certain of the sampled points alone, which is valid here because labels have no noise."""
    return _Lookup((_counts(X, y) > 0).astype(float))


def adversary(method: Method, rows: int) -> Distribution:
    """Watch a method on a clean threshold, and flip the label of the point it trusts most."""
    trust = np.zeros(len(DOMAIN))
    for rng in np.random.default_rng(1).spawn(10):
        fitted = method(*_CLEAN.sample(rows, rng), DELTA, rng)
        floors = fitted.class_floors(DOMAIN[:, None])
        trust += (floors * _CLEAN.probabilities(DOMAIN)).sum(axis=1)
    flipped = trust.argmax()
    return Distribution.finite(DOMAIN, lambda X: (X[:, 0] >= _THRESHOLD) != (X[:, 0] == flipped))


def _contest(rows: int, runs: int) -> dict[str, float]:
    """Every point has positive mass, so each overestimate breaks even the weaker guarantee."""
    alone = simulate(accuracy_score, _CLEAN, rows=rows, runs=runs)
    row = {
        "rows": rows,
        "runs": runs,
        "overestimates, accuracy score with no adversary": alone.overestimated.count / runs,
    }
    for name, method in (("accuracy score", accuracy_score), ("memory score", memory_score)):
        found = simulate(method, adversary(method, rows), rows=rows, runs=runs)
        row[f"overestimates, {name}"] = found.overestimated.count / runs
        row[f"non-triviality, {name}"] = found.non_triviality.mean
    return row | {"limit on a valid score": min(1.0, rows / len(DOMAIN) + DELTA)}


def _figure(table: Table) -> Figure:
    figure, (failing, useful) = panels(2)
    sizes = column(table, "rows")
    for name, colour, marker in (("accuracy score", ORANGE, "s"), ("memory score", BLUE, "o")):
        failing.plot(sizes, column(table, f"overestimates, {name}"), color=colour, marker=marker)
        values = column(table, f"non-triviality, {name}")
        useful.plot(sizes, values, color=colour, marker=marker, label=name)
    failing.axhline(DELTA, color=GREY, ls="--")
    limit = column(table, "limit on a valid score")
    useful.plot(sizes, limit, color=GREY, ls="--", label="limit on a valid score: δ, and m / N + δ")
    for panel, title in ((failing, "Share of runs that overestimate"), (useful, "Non-triviality")):
        panel.set(xscale="log", xlabel="labelled rows, m", ylim=(-0.05, 1.05), title=title)
    legend(figure, useful, 3)
    return figure


def proposition_2(effort: Effort) -> Result:
    table = [_contest(rows, effort.runs) for rows in effort.sizes(100, 300, 1000, 3000, 10_000)]
    shown = table[len(table) // 2]
    return Result(
        "Proposition 2: a small approximation error gives no floor",
        "Knowing only that a class errs rarely, no score is both valid and useful. X is uniform on "
        f"N = {len(DOMAIN):,} points, labelled by a threshold except at one point, which an "
        "adversary picks by watching the score. The accuracy score speaks only where all nearly "
        "best thresholds agree, and gives a true lower bound on the best one's average accuracy. "
        "The memory score trusts only sampled points. Overestimates are shares of the runs.",
        f"At {shown['rows']:,} rows the adversary takes the accuracy score from overestimating in "
        f"{shown['overestimates, accuracy score with no adversary']:.0%} of runs to "
        f"{shown['overestimates, accuracy score']:.0%}. The memory score overestimates in "
        f"{shown['overestimates, memory score']:.0%}, with non-triviality only "
        f"{shown['non-triviality, memory score']:.2f}.",
        table,
        _figure(table),
    )
