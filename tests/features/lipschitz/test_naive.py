"""The fast path against the formulas."""

from fractions import Fraction
from math import sqrt

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

import surefloor as sf
from surefloor.bounds.binomial import share_by_scale
from surefloor.bounds.class_budget import class_lower
from surefloor.features.lipschitz import forest as forests
from surefloor.features.lipschitz import sample
from surefloor.features.lipschitz.search import Blocks
from surefloor.research.distributions import Distribution
from tests.features.lipschitz import naive

PROBLEMS = [(1, 2, "probability", 1.5), (2, 3, "log-odds", 6.0), (7, 4, "probability", 1.0)]


def labelled(width, classes, rows=1500):
    """Points near a line through `width` dimensions, with classes that take turns along it."""
    turns = np.linspace(-2.5, 2.5, classes)
    return Distribution(
        lambda n, rng: rng.uniform(-1, 1, (n, 1)) + rng.normal(0, 0.03, (n, width)),
        lambda X: softmax(X[:, :1] * turns, axis=1),
    ).sample(rows, width)


@pytest.fixture(scope="module", params=PROBLEMS, ids=str)
def problem(request):
    width, classes, scale, constant = request.param
    X, y = labelled(width, classes)
    cert = sf.certify(X, y, sf.Lipschitz(constant, scale))
    new = np.concatenate([X[:400], 1.5 * X[400:500]])
    return cert, *naive.unpruned(X, y, constant), new


def test_floors_are_the_maximum_over_all_cones(problem):
    cert, forest, cones, new = problem
    expected = naive.floors(forest, cones, new, cert.constant, cert.scale, len(cert.classes))
    assert expected.max() > 0.3
    assert cert._fit.active.sum() < len(cert._fit.cones) < len(cones)
    assert (cert.class_floors(new) <= expected).all()
    np.testing.assert_allclose(cert.class_floors(new), expected, atol=1e-9)


@pytest.mark.parametrize("factor", [0.02, 0.25, 1.7, 4, 9])
def test_other_constants_are_exact_within_the_kept_range(problem, factor):
    cert, forest, cones, new = problem
    constant = factor * cert.constant
    expected = naive.floors(forest, cones, new, constant, cert.scale, len(cert.classes))
    assert (cert._fit.floors_if(factor, new) <= expected).all()
    if 0.25 <= factor <= 4:
        np.testing.assert_allclose(cert._fit.floors_if(factor, new), expected, atol=1e-9)


def test_breakdown_is_the_largest_ratio(problem):
    cert, forest, cones, new = problem
    spare = naive.height(cones.bound, cert.scale) - naive.height(0.35, cert.scale)
    ratios = (spare / naive.distances(forest, cones, new))[:, cones.label == 0]
    expected, found = ratios.max(axis=1, initial=0), cert.breakdown(new, predictions=0, target=0.35)
    kept = (cert.constant / 4 <= expected) & (expected <= cert.constant * 4)
    assert kept.sum() > 50
    assert (found <= expected).all()
    np.testing.assert_allclose(found[kept], expected[kept], rtol=1e-8)
    accepted = cert.accept(new, predictions=0, target=0.35)
    np.testing.assert_array_equal(found >= cert.constant, accepted)


def test_the_smallest_constant_is_the_steepest_pair(problem):
    cert, forest, cones, _ = problem
    expected = naive.smallest_constant(forest, cones, len(cert.classes))
    expected *= 4 if cert.scale == "log-odds" else 1
    assert 0 < cert.smallest_constant <= expected
    assert cert.smallest_constant == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(("width", "classes"), [(1, 2), (3, 3), (6, 150)])
def test_cells_are_the_distinct_nodes_and_share_delta(width, classes, monkeypatch):
    monkeypatch.setattr(sample, "MAX_POINTS", 200)
    monkeypatch.setattr(forests, "_CHUNK_ROWS", 170)
    X, y = labelled(width, classes, rows=600)
    forest, cones = naive.unpruned(X, y, 1.0)
    points = forest.metric.place(X)
    nodes = {tuple(rows) for tree in forest.trees for rows in naive.members(tree, points)}
    nodes = [list(rows) for rows in nodes if len(rows) >= 5]
    assert len(cones.cells) == len(nodes)
    alphas = share_by_scale(np.array([len(rows) for rows in nodes]), 0.05)
    for rows, alpha in zip(nodes, alphas, strict=True):
        centre = points[rows].mean(axis=0)
        cell = np.linalg.norm(cones.cells.centres - centre, axis=1).argmin()
        assert cones.cells.rows[cell] == len(rows)
        assert cones.cells.spread[cell] ** 2 == pytest.approx(points[rows].var(axis=0).sum())
        bounds = class_lower(np.bincount(y[rows]), len(rows), alpha)
        mine = cones[cones.cell == cell]
        np.testing.assert_array_equal(mine.label, np.flatnonzero(bounds >= 0.01))
        np.testing.assert_allclose(mine.bound, bounds[mine.label])


@pytest.mark.parametrize("far", [0, 1.7e9, 1e15])
def test_slack_covers_the_rounding_of_centres_and_spreads(far, rng):
    X = rng.normal(size=(200, 1)) + far * (np.arange(200) < 80)[:, None]
    forest, cones = naive.unpruned(X, np.zeros(200, int), 1.0)
    exact = np.array([Fraction(x) - Fraction(forest.metric.origin[0]) for x in X[:, 0]])
    cells = cones.cells
    for rows in naive.members(forest.trees[0], forest.metric.place(X)):
        centre = exact[rows].mean()
        spread = sqrt(((exact[rows] - centre) ** 2).mean())
        assert len(rows) < 5 or any(
            abs(Fraction(cells.centres[c, 0]) - centre) + abs(cells.spread[c] - spread)
            <= cells.slack[c]
            for c in np.flatnonzero(cells.rows == len(rows))
        )


@given(
    seed=st.integers(0, 2**32),
    points=st.sampled_from([1, 64, 65, 700]),
    width=st.integers(1, 5),
    slope=st.sampled_from([0, 0.1, 1, 30]),
    lift=st.sampled_from([0, 0.01, 1]),
    decimals=st.sampled_from([0, 1, 9]),
)
def test_the_search_finds_the_highest_cone(seed, points, width, slope, lift, decimals):
    rng = np.random.default_rng(seed)
    new, centres = (rng.normal(size=(n, width)).round(decimals) for n in (points, 150))
    lifts, heights, grounds = lift * rng.random(150), rng.random(150), rng.normal(size=points)
    apart = np.hypot(np.linalg.norm(new[:, None] - centres, axis=2), lifts)
    blocks, values = Blocks.of(new), heights - slope * apart

    best, winner = blocks.highest(centres, lifts, heights, float(slope), -np.inf)
    np.testing.assert_allclose(best, values.max(axis=1), atol=1e-12)
    np.testing.assert_allclose(best, values[np.arange(points), winner], atol=1e-12)
    above = np.maximum(blocks.highest(centres, lifts, heights, float(slope), grounds)[0], grounds)
    np.testing.assert_allclose(above, np.maximum(best, grounds), atol=1e-12)
    steepest = blocks.steepest(centres, lifts, heights)
    runs = apart / heights
    np.testing.assert_allclose(runs[np.arange(points), steepest], runs.min(axis=1))


def test_the_search_survives_points_that_resist_halving():
    new = np.repeat(1.05 ** -np.arange(3000.0), 2)[:, None]
    best, _ = Blocks.of(new).highest(np.zeros((1, 1)), np.zeros(1), np.ones(1), 1.0, -np.inf)
    np.testing.assert_allclose(best, 1 - new[:, 0])
