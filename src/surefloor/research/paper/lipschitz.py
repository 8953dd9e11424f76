"""The Lipschitz case: two lemmas, Algorithm 1's validity, and how slowly its widths shrink."""

import math
import warnings
from typing import cast

import numpy as np

from surefloor.api import certify
from surefloor.certificate import LabelCertificate
from surefloor.data.arrays import Floats, Ints
from surefloor.errors import SurefloorWarning
from surefloor.features.grid.fit import Grid, GridCertificate, label_width, mass_width
from surefloor.features.lipschitz import Lipschitz
from surefloor.research.distributions import ramp
from surefloor.research.paper.drawing import BLUE, GREEN, GREY, ORANGE, legend, panels
from surefloor.research.paper.result import DELTA, Effort, Result, column, fitting, overestimates
from surefloor.research.simulation import simulate
from surefloor.research.theorem_2 import cell_side, rows_needed, width_bound

_SLOPE = 3.0  # the ramp's
_SIDE = 0.1
_CELLS = (4, 6, 10, 16, 24, 32)  # the best side is sought among these
_WIDER = 0.1  # the share of points that may exceed a reported width


def lemmas(effort: Effort) -> Result:
    table = []
    rng = np.random.default_rng(0)
    runs = 100 * effort.runs
    for rows in effort.sizes(100, 1000, 10_000, 100_000, 1_000_000):
        inside = rng.binomial(rows, 0.5, runs)
        errors = abs(inside / rows - 0.5), abs(rng.binomial(inside, 0.5) / inside - 0.5)
        log_delta = math.log(DELTA)
        widths = np.array(mass_width(rows, log_delta)), label_width(rows, log_delta, inside / rows)
        row: dict[str, float] = {"rows": rows, "runs": runs}
        for lemma, error, width in zip(("Lemma 1", "Lemma 2"), errors, widths, strict=True):
            row[f"{lemma}, coverage"] = float(np.mean(error <= width))
            row[f"{lemma}, width"] = float(np.median(width))
            row[f"{lemma}, width needed"] = float(np.quantile(error, 1 - DELTA))
        table.append(row)

    figure, axes = panels(2)
    sizes = column(table, "rows")
    titles = ("the mass of a set", "the share of a label in it")
    for panel, lemma, title in zip(axes, ("Lemma 1", "Lemma 2"), titles, strict=True):
        panel.loglog(sizes, column(table, f"{lemma}, width"), "o-", color=BLUE, label="its width")
        needed = column(table, f"{lemma}, width needed")
        panel.loglog(sizes, needed, "s--", color=GREY, label="the width that covers 95% of runs")
        panel.set(title=f"{lemma}: {title}", xlabel="labelled rows", ylabel="width")
    legend(figure, axes[0])
    least = [column(table, f"Lemma {number}, coverage").min() for number in (1, 2)]
    return Result(
        "Lemmas 1 and 2: the widths cover the truth",
        f"With probability {1 - DELTA:.0%}, a set's share of the rows, and a label's share within "
        "it, lie within the lemmas' widths of their true values. Both true values are 1/2 here, "
        "where the shares vary most.",
        f"Coverage is at least {least[0]:.1%} for Lemma 1 and {least[1]:.1%} for Lemma 2.",
        table,
        figure,
    )


def theorem_1(effort: Effort) -> Result:
    table = []
    grid = Grid(_SLOPE, _SIDE)
    for rows in effort.sizes(1000, 10_000, 50_000):
        found = simulate(fitting(grid), ramp(), rows=rows, runs=effort.runs, delta=DELTA)
        table.append(
            {
                "rows": rows,
                "runs": found.runs,
                "runs that overestimate": found.overestimated.count,
                "coverage at least": 1 - found.overestimated.high,
                "floor of the Bayes label": found.bayes_floor.mean,
                "its true probability": found.bayes_probability.mean,
            }
        )

    figure, (panel,) = panels()
    x = np.linspace(0, 1, 1001)
    rows = int(table[-1]["rows"])
    cert = _grid(*ramp().sample(rows, 0), _SIDE)
    floors = cert.class_floors(x)
    band = "floor to ceiling"
    panel.fill_between(x, floors[:, 1], 1 - floors[:, 0], color=BLUE, alpha=0.2, lw=0, label=band)
    panel.plot(x, cert.estimate(x)[:, 1], color=BLUE, label="estimate")
    panel.plot(x, ramp().probabilities(x)[:, 1], color="black", label="truth")
    panel.set(xlabel="x", ylabel="probability of label 1", title=f"One run of {rows:,} rows")
    legend(figure, panel, 3)
    return Result(
        "Theorem 1: Algorithm 1 does not overestimate",
        f"With probability {1 - DELTA:.0%}, no floor of Algorithm 1 is too high. It is simulated "
        f"with cells of side {_SIDE} on the ramp: X uniform on [0, 1], and label 1 with "
        "probability clip(3x − 1, 0.02, 0.98). Coverage is the low end of an exact 95% interval.",
        overestimates(table),
        table,
        figure,
    )


def _grid(X: Floats, y: Ints, side: float) -> GridCertificate:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SurefloorWarning)  # empty floors are part of the result
        return cast(GridCertificate, certify(X, y, Grid(_SLOPE, side), delta=DELTA))


def _widths(rows: int) -> dict[str, float]:
    X, y = ramp().sample(rows, 0)
    x = np.linspace(0, 1, 1001)

    def half_gap(cert: LabelCertificate) -> float:
        return float(np.quantile((1 - cert.class_floors(x).sum(axis=1)) / 2, 1 - _WIDER))

    bound = width_bound(rows, lipschitz=_SLOPE, dimensions=1, epsilon_x=_WIDER, delta=DELTA)
    widths = _grid(X, y, cell_side(rows, 1)).width(x)
    return {
        "Theorem 2's bound": bound,
        "Algorithm 1's width": float(np.quantile(widths, 1 - _WIDER)),
        "half gap, Algorithm 1 at its best": min(half_gap(_grid(X, y, 1 / n)) for n in _CELLS),
        "half gap, Lipschitz": half_gap(certify(X, y, Lipschitz(_SLOPE), delta=DELTA)),
    }


def theorem_2(effort: Effort) -> Result:
    sizes = effort.sizes(1000, 3000, 10_000, 30_000, 100_000, 300_000, 1_000_000)
    widths = [_widths(rows) for rows in sizes]
    figure, (panel,) = panels()
    styles = zip(widths[0], (GREY, ORANGE, GREEN, BLUE), ("--", "s-", "^-", "o-"), strict=True)
    for name, colour, style in styles:
        panel.semilogx(sizes, column(widths, name), style, color=colour, label=name)
    panel.set(xlabel="labelled rows", ylim=(0, 1.05))
    panel.set_ylabel(f"what {1 - _WIDER:.0%} of points stay within")
    legend(figure, panel)

    _, width, theirs, ours = widths[-1].values()
    needed = rows_needed(lipschitz=_SLOPE, dimensions=1, epsilon_x=_WIDER, epsilon_c=0.05)
    return Result(
        "Theorem 2: widths tend to 0, slowly",
        "With cells of side m^(−1/8d), Algorithm 1's widths tend to 0 for most points. They are "
        "measured on one sample of the ramp for each size. Lipschitz assumes the same but has no "
        "such width, so it is compared with Algorithm 1, at the best of several sides, by half the "
        "gap between a label's floor and its ceiling.",
        f"At {sizes[-1]:,} rows the width is {width:.3f}; for 0.05 the theorem needs "
        f"{needed:.1e} rows. The half gap is {theirs:.3f} for Algorithm 1 at its best, "
        f"and {ours:.3f} for Lipschitz.",
        [
            {"rows": rows, "Theorem 2's side": cell_side(rows, 1), **row}
            for rows, row in zip(sizes, widths, strict=True)
        ],
        figure,
    )
