import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

import surefloor as sf
from surefloor.data.arrays import Features
from tests.features.noise_free_cases import alternating, lattice


def brute_force(X, y, unlabeled, new, margin):
    """The floors from all distances, or None if the rows refute the margin; and the components."""
    points = np.vstack([X, unlabeled])
    parts = connected_components(cdist(points, points) < margin)[1]
    holds = np.column_stack([np.isin(parts, parts[: len(X)][y == c]) for c in np.unique(y)])
    reached = (cdist(new, points) < margin) @ holds
    floors = reached & (reached.sum(axis=1, keepdims=True) == 1)
    return None if (holds.sum(axis=1) > 1).any() else floors, parts


def check(X, y, unlabeled, new, margin, move=lambda points: points, unit=1):
    expected, parts = brute_force(X, y, unlabeled, new, margin)
    assumption = sf.Margin(margin * unit, unlabeled=move(unlabeled) * unit)
    if expected is None:
        with pytest.raises(sf.AssumptionRefuted) as refusal:
            sf.certify(move(X) * unit, y, assumption)
        first, second = refusal.value.rows
        assert parts[first] == parts[second]
        assert y[first] != y[second]
    else:
        cert = sf.certify(move(X) * unit, y, assumption)
        np.testing.assert_array_equal(cert.class_floors(move(new) * unit), expected)


@settings(max_examples=80)
@given(
    seed=st.integers(0, 10**6),
    dimensions=st.integers(1, 3),
    margin=st.sampled_from([1, 1.2, 2, 2.1, 3]),
    offset=st.sampled_from([0, 1e8, -1.7e9]),
    unit=st.sampled_from([1, 2.0**-900, 2.0**900]),
)
def test_margin_agrees_with_brute_force_on_grids(seed, dimensions, margin, offset, unit):
    rng, grid = np.random.default_rng(seed), lattice({1: 60, 2: 14, 3: 7}[dimensions], dimensions)
    X, unlabeled = rng.choice(grid, rng.integers(1, 7)), rng.choice(grid, rng.integers(0, 50))
    y = rng.integers(rng.integers(1, 6), size=len(X))
    check(X, y, unlabeled, grid, margin, lambda points: points + offset, unit)


@given(seed=st.integers(0, 10**6), margin=st.floats(0.05, 0.3))
def test_margin_agrees_with_brute_force_where_near_neighbours_hide_the_links(seed, margin):
    rng = np.random.default_rng(seed)
    clumps = rng.random((30, 2)).repeat(12, axis=0) + rng.normal(size=(360, 2)) / 1000
    check(clumps[:36:12], rng.integers(3, size=3), clumps, rng.random((200, 2)), margin)


@pytest.mark.parametrize("narrow", ["X", "unlabeled", "query", "margin"])
def test_float32_anywhere_never_links_a_gap_of_one_margin(narrow):
    names = ("X", "unlabeled", "query", "margin")
    types = {name: np.float32 if name == narrow else np.float64 for name in names}
    X, unlabeled, new = (alternating(types[name])[0] for name in names[:3])
    assumption = sf.Margin(types["margin"](0.1), unlabeled=unlabeled)
    for row in range(11):
        floors = sf.certify(X[[row]], [row % 2], assumption).floor(new)
        assert floors.tolist() == np.eye(11)[row].tolist()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_grids_that_were_rounded_several_times_are_not_refuted(dtype):
    for grid in (np.linspace(-5, 5, 101, dtype=dtype), np.arange(-5, 5, 0.1, dtype=dtype)):
        assert sf.certify(grid, np.arange(len(grid)) % 2, sf.Margin(0.1)).floor(grid).all()
        with pytest.raises(sf.AssumptionRefuted):
            sf.certify(grid, np.arange(len(grid)) % 2, sf.Margin(0.1001))


def test_coordinates_too_coarse_for_the_margin_are_reported():
    with pytest.raises(sf.InputError, match="too coarsely"):
        sf.certify(np.float32([1e8]), [1], sf.Margin(1))
    with pytest.warns(sf.SurefloorWarning, match="of the margin"):
        sf.certify(np.float32([1e6]), [1], sf.Margin(1))
    cert = sf.certify([1e8], [1], sf.Margin(1))
    assert cert.floor([1e8, 1.7e308, -1.7e308]).tolist() == [1, 0, 0]
    assert cert.floor(np.float32([1e8])) == 0


@pytest.mark.parametrize(
    "unlabeled",
    [
        pd.DataFrame({"id": ["p", "q"], "b": [0, 0], "a": [1, 2]}),
        pl.DataFrame({"b": [0, 0], "a": [1, 2]}),
        Features(np.array([[0.0, 1], [0, 2]]), ("b", "a")),
    ],
)
def test_unlabeled_columns_match_by_name(unlabeled):
    cert = sf.certify(
        pd.DataFrame({"a": [0], "b": [0]}), ["x"], sf.Margin(1.1, unlabeled=unlabeled)
    )
    assert cert.floor([[3, 0], [0, 3]]).tolist() == [1, 0]


@pytest.mark.parametrize("unlabeled", [[[1, 2]], [np.nan], ["far"]])
def test_bad_unlabeled_points_are_refused(unlabeled):
    with pytest.raises(sf.InputError, match="unlabeled"):
        sf.certify([0], [1], sf.Margin(1, unlabeled=unlabeled))


@pytest.mark.parametrize("margin", [0, -1, np.nan, np.inf, "1"])
def test_a_bad_margin_is_refused(margin):
    with pytest.raises(sf.InputError, match="margin"):
        sf.Margin(margin)


def test_explain_names_the_row_and_the_chain():
    cert = sf.certify([5, 0], ["b", "a"], sf.Margin(1.5, unlabeled=[1, 2, 3]))
    explained = [cert.explain(x, predictions="a") for x in (0, 3, 3.2, 4, 9)]
    found = [(why.floor, why.row, why.steps) for why in explained]
    assert found == [(1, 1, 0), (1, 1, 3), (1, 1, 4), (0, 1, 4), (0, None, 0)]
    assert "another label" in str(explained[3])


def test_queries_do_not_pass_labels_to_each_other():
    assert sf.certify([0], [1], sf.Margin(1.5)).floor([1, 2, 3]).tolist() == [1, 0, 0]


def test_a_wide_margin_needs_memory_only_in_proportion_to_the_points(rng):
    y = rng.integers(2, size=20_000)
    points = rng.random((len(y), 3)) + 3 * y[:, None]
    sf.certify(points[:20], y[:20], sf.Margin(2, unlabeled=points[:50]))  # imports and compiles
    tracemalloc.start()
    cert = sf.certify(points[:20], y[:20], sf.Margin(2, unlabeled=points))
    floors = cert.floor(points, predictions=y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert floors.all()
    assert peak < 1500 * len(points)
