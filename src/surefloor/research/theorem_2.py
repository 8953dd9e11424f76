"""Theorem 2 of Ananthakrishnan, Ben-David and Lechner, with numbers.

The theorem says that with enough rows `Grid` gives most points a narrow width. This says how many.
Proof: docs/proofs/theorem-2.md.
"""

import math
from decimal import MAX_EMAX, Context, Decimal

from surefloor.data.arrays import as_count, as_number, as_probability
from surefloor.errors import InputError

__all__ = ["cell_side", "rows_needed", "width_bound"]

# Row counts can be far beyond a float, so everything here works with their logarithm.


def cell_side(rows: int, dimensions: int) -> float:
    """The side at which the theorem holds, rows ** (-1 / 8d). It is `Grid`'s default."""
    return math.exp(-math.log(as_count(rows, "rows")) / (8 * as_count(dimensions, "dimensions")))


def width_bound(
    rows: int, *, lipschitz: float, dimensions: int, epsilon_x: float, delta: float = 0.05
) -> float:
    """A width that, with probability 1 - delta, less than a share `epsilon_x` of points exceed.

    It holds for `Grid(lipschitz)` at its default side, for every distribution on [0, 1]^d.
    """
    return _width(
        math.log(as_count(rows, "rows")), *_checked(lipschitz, dimensions, epsilon_x, delta)
    )


def rows_needed(
    *, lipschitz: float, dimensions: int, epsilon_x: float, epsilon_c: float, delta: float = 0.05
) -> int:
    """The rows from which on `width_bound` is at most `epsilon_c`: the theorem's m(ε_x, ε_c, δ).

    It is enough for every distribution. No distribution does with fewer than (λ √d / ε_c) ** 8d.
    """
    settings = _checked(lipschitz, dimensions, epsilon_x, delta)
    epsilon_c = as_probability(epsilon_c, "epsilon_c")

    # Double until it is enough, and then bisect until the two ends are neighbouring floats.
    too_few = 0.0
    enough = 1.0
    while _width(enough, *settings) > epsilon_c:
        too_few = enough
        enough = 2 * enough
    while too_few < (middle := (too_few + enough) / 2) < enough:
        if _width(middle, *settings) > epsilon_c:
            too_few = middle
        else:
            enough = middle

    # Rounded up, past the error of taking the logarithm again.
    return math.ceil(Decimal(enough * (1 + 1e-14)).exp(Context(Emax=MAX_EMAX)))


def _checked(
    lipschitz: float, dimensions: int, epsilon_x: float, delta: float
) -> tuple[float, int, float, float]:
    if as_number(lipschitz, "lipschitz") < 0:
        raise InputError(f"lipschitz={lipschitz!r} must be 0 or more")
    return (
        float(lipschitz),
        as_count(dimensions, "dimensions"),
        as_probability(epsilon_x, "epsilon_x"),
        as_probability(delta, "delta"),
    )


def _width(
    log_rows: float, lipschitz: float, dimensions: int, epsilon_x: float, delta: float
) -> float:
    side = math.exp(-log_rows / (8 * dimensions))
    # 1 / side + 1 in place of its ceiling, so that more rows never give a wider bound.
    log_cells = log_rows / 8 + dimensions * math.log1p(side)
    log_spread = (math.log((math.log(4) + log_cells - math.log(delta)) / 2) - log_rows) / 2
    log_heavy = math.log(epsilon_x) - log_cells
    ratio = 2 * math.exp(min(log_spread - log_heavy, 0))
    if ratio >= 1:
        return 1.0
    return min(1.0, ratio / (1 - ratio) + lipschitz * side * math.sqrt(dimensions))
