"""Every class against brute force: a table of all its hypotheses on a small grid."""

from functools import cache
from itertools import combinations_with_replacement, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surefloor as sf
from surefloor.features.version_space.halfspaces import search
from tests.features.noise_free_cases import lattice

SIDES = {1: 7, 2: 4, 3: 3}


@cache
def all_hypotheses(name, dimensions):
    side = SIDES[dimensions]
    grid = lattice(side, dimensions)
    table = [np.zeros(len(grid), dtype=bool)]
    if name == "thresholds":
        table += [grid[:, 0] > cut for cut in range(-1, side)]
    if name == "singletons":
        table += list(np.eye(len(grid), dtype=bool))
    if name == "boxes":
        for sides in product(combinations_with_replacement(range(side), 2), repeat=dimensions):
            low, high = np.transpose(sides)
            table.append(((grid >= low) & (grid <= high)).all(axis=1))
    if name == "halfspaces":  # weights up to 12 already give every one on these grids
        heights = (lattice(25, dimensions) - 12) @ grid.T
        table += [heights >= heights[:, [point]] for point in range(len(grid))]
    table = np.vstack(table)
    return grid, table[np.unique(table @ 2 ** np.arange(len(grid)), return_index=True)[1]]


def fitting(table, rows, y):
    return table[(table[:, rows] == y).all(axis=1)]


def certain(survivors):
    return np.column_stack([~survivors.any(axis=0), survivors.all(axis=0)])


class Table:
    """A user's class, given by its table."""

    def __init__(self, points, table):
        self.place = {tuple(point): row for row, point in enumerate(points)}
        self.table = table

    def rows(self, X):
        return [self.place[tuple(point)] for point in X]

    def fits(self, X, y):
        return len(fitting(self.table, self.rows(X), y)) > 0


@st.composite
def problems(draw, name):
    dimensions = 1 if name == "thresholds" else draw(st.sampled_from([2, 3, 1]))
    grid, table = all_hypotheses(name, dimensions)
    rows = np.array(draw(st.lists(st.integers(0, len(grid) - 1), min_size=1, max_size=12)))
    y = table[draw(st.integers(0, len(table) - 1))][rows]
    y[-1] ^= draw(st.sampled_from([False, False, False, True]))
    if name == "halfspaces" and draw(st.booleans()):  # a flat in more dimensions
        grid = np.column_stack([grid, grid.sum(axis=1), np.ones(len(grid))])
    offset = draw(st.sampled_from([0, -2, 1e8, 1.7e9, -(2.0**52)]))
    unit = draw(st.sampled_from([1, 2.0**-1070, 2.0**960]))
    return (grid + offset) * unit, table, rows, y


def check(hypotheses, points, table, rows, y, query):
    survivors = fitting(table, rows, y)
    if not len(survivors):
        with pytest.raises(sf.AssumptionRefuted) as refusal:
            sf.certify(points[rows], y, sf.Realizable(hypotheses))
        named = list(refusal.value.rows)
        assert not len(fitting(table, rows[named], y[named]))
        assert isinstance(hypotheses, list) or len(named) <= 2 * points.shape[1] + 1
        return
    cert = sf.certify(points[rows], y, sf.Realizable(hypotheses))
    np.testing.assert_array_equal(cert.class_floors(points), certain(survivors))
    query %= len(points)
    for label in (False, True):
        why = cert.explain(points[query], predictions=label)
        assert why.floor == certain(survivors)[query, int(label)]
        if why.floor:
            named = list(why.forcing_rows)
            assert (fitting(table, rows[named], y[named])[:, query] == label).all()
        elif not isinstance(hypotheses, Table):
            np.testing.assert_array_equal(why.hypothesis(points[rows]), y)
            assert why.hypothesis(points[[query]])[0] != label


@pytest.mark.parametrize("name", ["thresholds", "singletons", "boxes", "halfspaces"])
@settings(max_examples=80)
@given(data=st.data(), query=st.integers(0, 26))
def test_built_in_classes_agree_with_brute_force(name, data, query):
    check(name, *data.draw(problems(name)), query)


@given(problem=problems("halfspaces"), query=st.integers(0, 26), seed=st.integers(0, 99))
def test_halfspaces_stay_exact_when_the_solver_talks_nonsense(problem, query, seed):
    rng = np.random.default_rng(seed)

    def nonsense(columns, target):
        return rng.permutation(columns.shape[1])[: len(target)], rng.normal(size=len(target))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "_nearest", nonsense)
        check("halfspaces", *problem, query)


@given(problem=problems("boxes"), query=st.integers(0, 26))
def test_a_users_class_agrees_with_brute_force(problem, query):
    check(Table(*problem[:2]), *problem, query)


@given(problem=problems("boxes"), query=st.integers(0, 26))
def test_a_list_of_rules_agrees_with_brute_force(problem, query):
    points, table, rows, y = problem
    table, lookup = table[:: 1 + len(table) // 30], Table(points, table)
    rules = [lambda X, labels=labels: labels[lookup.rows(X)] for labels in table]
    check(rules, points, table, rows, y, query)
