"""Definitions 1 and 2 of Ananthakrishnan, Ben-David and Lechner, measured by simulation."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from surefloor.bounds.binomial import lower
from surefloor.certificate.settings import Seed, as_seed
from surefloor.data.arrays import Bools, Floats, Ints, as_count, as_floats, as_probability
from surefloor.data.labels import as_labels
from surefloor.data.progress import progress
from surefloor.errors import (
    AssumptionRefuted,
    InputError,
    MadeLabelsError,
    SurefloorWarning,
    counted,
    listing,
)
from surefloor.research.distributions import Distribution, Points, as_points

_TAIL = 0.025  # on each side of an interval


class Fitted(Protocol):
    def class_floors(self, X: Points, /) -> Floats: ...


Method = Callable[[Points, Ints, float, np.random.Generator], Fitted]


@dataclass(frozen=True)
class Rate:
    """How many runs something happened in, with an exact 95% interval for its probability."""

    count: int
    runs: int
    low: float
    high: float

    @classmethod
    def of(cls, happened: Bools) -> "Rate":
        count = int(happened.sum())
        runs = len(happened)
        low = lower(count, runs, _TAIL)
        high = 1 - lower(runs - count, runs, _TAIL)
        return cls(count=count, runs=runs, low=float(low), high=float(high))

    def __str__(self) -> str:
        return f"{self.count:,} of {self.runs:,} (95% interval {self.low:.1%} to {self.high:.1%})"


@dataclass(frozen=True)
class Average:
    """A mean over the runs, and its standard error, which is NaN for a single run."""

    mean: float
    error: float

    @classmethod
    def of(cls, values: Floats) -> "Average":
        spread = values.std(ddof=1) if len(values) > 1 else math.nan
        return cls(float(values.mean()), float(spread / math.sqrt(len(values))))

    def __str__(self) -> str:
        return f"{self.mean:.4f}" + ("" if math.isnan(self.error) else f" ± {self.error:.4f}")


@dataclass(frozen=True)
class Simulation:
    """What `simulate` found. `str` gives it as a few lines.

    Attributes
    ----------
    overestimated
        The runs with a floor above the truth, for any label at any point checked (Definition 1).
        Only finitely many points are checked, so the rate for all points may be higher.
    overestimated_at_atoms
        The same, for the points of positive mass alone. None if the distribution lists none.
    worst_overestimate
        The most by which any floor of any run exceeded the truth; 0 if none did.
    non_triviality
        1 less the largest gap between a label's floor and its probability, averaged over fresh
        points (Definition 2, corrected).
    bayes_floor
        The floor of the likeliest label, averaged over fresh points.
    bayes_probability
        That label's true probability, averaged likewise: what a perfect `bayes_floor` would be.
    refuted
        How many runs raised `AssumptionRefuted`. They gave no floor, and count as floors of 0.
    """

    rows: int
    runs: int
    delta: float
    overestimated: Rate
    overestimated_at_atoms: Rate | None
    worst_overestimate: float
    non_triviality: Average
    bayes_floor: Average
    bayes_probability: Average
    refuted: int

    def __str__(self) -> str:
        lines = {
            "runs that overestimate": self.overestimated,
            "... at positive mass": self.overestimated_at_atoms or "no such points are listed",
            "worst overestimate": f"{self.worst_overestimate:.4g}",
            "non-triviality": self.non_triviality,
            "floor of the Bayes label": self.bayes_floor,
            "its true probability": self.bayes_probability,
            "runs refuted": f"{self.refuted:,}",
        }
        title = f"{counted(self.runs, 'run')} of {counted(self.rows, 'row')}, delta {self.delta:g}"
        return "\n".join([title, *(f"  {name:<26}{value}" for name, value in lines.items())])


def simulate(
    method: Method,
    distribution: Distribution,
    *,
    rows: int,
    runs: int,
    delta: float = 0.05,
    points: int = 1000,
    random_state: Seed = 0,
) -> Simulation:
    """Fit a method to many samples of a known distribution, and compare its floors with the truth.

    Each run checks fresh points, the sample's own, and the distribution's probes and atoms.

    Parameters
    ----------
    method
        Any `fit(X, y, delta, rng)` whose result has `class_floors(X)`, of shape (n, classes).
        Its columns are the result's `classes` if it has them, else the labels 0, 1, ...
    distribution
        One of `surefloor.distributions`, or your own `Distribution`.
    rows
        The size of each sample.
    runs
        How many samples to draw.
    delta
        Passed to the method. A valid method overestimates with at most this probability.
    points
        How many fresh points each run draws.
    random_state
        The seed. For one seed, every method meets the same samples and points.

    Returns
    -------
    Simulation

    Raises
    ------
    InputError
        If the method's result has no finite `class_floors` for the distribution's labels.

    Examples
    --------
    >>> import surefloor as sf
    >>> def fit(X, y, delta, rng):
    ...     return sf.certify(X, y, sf.Grid(3.0, cell_side=0.1), delta=delta)
    >>> simulate(fit, sf.distributions.ramp(), rows=10_000, runs=5).overestimated.count
    0
    """
    if not callable(method):
        raise InputError(
            f"method={method!r:.60} must be a function fit(X, y, delta, rng), such as "
            "lambda X, y, delta, rng: certify(X, y, Lipschitz(3.0), delta=delta)"
        )
    if not isinstance(distribution, Distribution):
        raise InputError(
            f"distribution={distribution!r:.60} must be a Distribution, such as "
            "surefloor.distributions.wave()"
        )

    rows = as_count(rows, "rows")
    runs = as_count(runs, "runs")
    points = as_count(points, "points")
    delta = as_probability(delta, "delta")

    results = []
    with warnings.catch_warnings(), progress("Simulating", runs) as advance:
        warnings.simplefilter("ignore", SurefloorWarning)
        for rng in np.random.default_rng(as_seed(random_state)).spawn(runs):
            results.append(_run(method, distribution, rows, points, delta, rng))
            advance(1)

    excess, at_atoms, closeness, floor, truth, refuted = np.array(results).T
    return Simulation(
        rows=rows,
        runs=runs,
        delta=delta,
        overestimated=Rate.of(excess > 0),
        overestimated_at_atoms=Rate.of(at_atoms > 0) if _listed(distribution.atoms) else None,
        worst_overestimate=float(excess.max()),
        non_triviality=Average.of(closeness),
        bayes_floor=Average.of(floor),
        bayes_probability=Average.of(truth),
        refuted=int(refuted.sum()),
    )


def _listed(points: ArrayLike | None) -> bool:
    return points is not None and np.size(points) > 0


def _run(
    method: Method,
    distribution: Distribution,
    rows: int,
    points: int,
    delta: float,
    rng: np.random.Generator,
) -> tuple[float, float, float, float, float, bool]:
    X, y = distribution.sample(rows, rng)
    fresh = distribution.sample(points, rng)[0]
    refuted = False
    try:
        fitted = method(X.copy(), y, delta, rng)
    except (AssumptionRefuted, MadeLabelsError):
        refuted = True

    def floors_and_truth(where: Points) -> tuple[Floats, Floats]:
        truth = distribution.probabilities(where)
        return np.zeros_like(truth) if refuted else _floors(fitted, where, truth.shape[1]), truth

    def excess(where: ArrayLike | None) -> float:
        if where is None or not _listed(where):
            return 0.0
        floors, truth = floors_and_truth(as_points(where, "probes or atoms"))
        return float((floors - truth).max(initial=0))

    floors, truth = floors_and_truth(fresh)
    at_atoms = excess(distribution.atoms)
    worst = max((floors - truth).max(), excess(X), excess(distribution.probes), at_atoms)
    closeness = 1 - abs(truth - floors).max(axis=1).mean()
    bayes_floor = floors[np.arange(points), truth.argmax(axis=1)].mean()
    bayes_probability = truth.max(axis=1).mean()
    return worst, at_atoms, closeness, bayes_floor, bayes_probability, refuted


def _floors(fitted: Fitted, X: Points, labels: int) -> Floats:
    """A column for every label of the distribution; 0 for those that the fit never saw."""
    if not hasattr(fitted, "class_floors"):
        raise InputError(f"method returned {fitted!r:.60}; return an object with class_floors(X)")
    classes = getattr(fitted, "classes", np.arange(labels))
    columns = as_labels(classes, "classes").among(range(labels))
    if (columns < 0).any() or len(set(columns.tolist())) < len(columns):
        raise InputError(
            f"the method's classes are {listing(np.asarray(classes).tolist())}; they must be "
            f"distinct labels of the distribution, which are 0 to {labels - 1}"
        )
    given = as_floats(fitted.class_floors(X.copy()), "the result of class_floors")
    # NaN compares as no overestimate, so it would pass for a valid floor.
    if given.shape != (len(X), len(columns)) or not np.isfinite(given).all():
        raise InputError(
            f"class_floors must give finite numbers of shape {(len(X), len(columns))}, a column "
            f"for each of the result's classes; it gave shape {given.shape}"
        )
    table = np.zeros((len(X), labels))
    table[:, columns] = given
    return table
