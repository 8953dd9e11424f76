import numpy as np
import pytest

import surefloor as sf
from benchmarks.noise_free import certain_by_linear_program
from surefloor.features.version_space.halfspaces.exact import ExactCone, orthogonal_axes, whole
from surefloor.features.version_space.halfspaces.proofs import Plane, Simplex

HALFSPACES = sf.Realizable("halfspaces")


@pytest.fixture
def exact_calls(monkeypatch):
    calls, locate = [], ExactCone.locate
    monkeypatch.setattr(ExactCone, "locate", lambda *given: calls.append(1) or locate(*given))
    return calls


@pytest.mark.parametrize("dimensions", [2, 5, 10, 20])
def test_agrees_with_one_linear_program_a_query(dimensions, rng):
    X, new = rng.normal(size=(2, 12 * dimensions, dimensions))
    weights = rng.normal(size=dimensions)
    y, new = X @ weights > 0.3, new[:40]
    truth = new @ weights > 0.3
    cert = sf.certify(X, y, HALFSPACES)
    expected = certain_by_linear_program(X, y, new, truth)
    assert 0 < expected.mean() < 1
    np.testing.assert_array_equal(cert.floor(new, predictions=truth), expected)
    assert not cert.floor(new, predictions=~truth).any()


def test_one_float_past_a_face_is_not_certain():
    cert = sf.certify([[0, 1], [4, 5], [0, 5], [9, 0]], [1, 1, 1, 0], HALFSPACES)
    new = [[2, np.nextafter(3, 4)], [2, 3], [2, np.nextafter(3, 2)]]
    assert cert.floor(new, predictions=1).tolist() == [1, 1, 0]


def test_floating_point_proves_nothing_about_points_exactly_on_a_face(rng):
    def directions(vectors):
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    generators = rng.integers(-999, 999, (3, 3))
    face = directions(rng.integers(1, 999, (500, 2)) @ generators[:2])
    simplex, plane = Simplex.of(directions(generators)), Plane.of(np.cross(*generators[:2]))
    assert not (simplex.settles(face) | plane.settles(face) | plane.above(face)).any()
    assert simplex.settles(directions(face + 1e-12 * generators[2])).all()
    # Without the room for rounding, both would.
    assert Simplex(simplex.inverse, 0, 0).settles(face).any()
    assert (face @ plane.normal < 0).any()


def test_a_sample_one_float_from_conflict_is_kept_and_a_touching_one_refuted():
    X, y = np.array([[0.0, 1], [4, 5], [2, np.nextafter(3, 2)]]), [1, 1, 0]
    cert = sf.certify(X, y, HALFSPACES)
    assert cert.class_floors([[2, 4], [2, 2], [9, 10]]).tolist() == [[0, 1], [1, 0], [0, 0]]
    X[2, 1] = 3
    with pytest.raises(sf.AssumptionRefuted) as refusal:
        sf.certify(X, y, HALFSPACES)
    assert refusal.value.rows == (0, 1, 2)


def test_numbers_that_overflow_in_floats_are_decided_exactly():
    cert = sf.certify([-1.7e308, 5e-324, 1e-323, 2e-323], [0, 0, 1, 1], HALFSPACES)
    floors = cert.class_floors([-1.79e308, 0, 1.5e-323, 1.79e308])
    assert floors.tolist() == [[1, 0], [1, 0], [0, 1], [0, 1]]


def test_points_in_convex_position_leave_no_coverage(rng):
    t = rng.permutation(400)
    parabola = np.column_stack([t, t * t])
    cert = sf.certify(parabola[:300], np.ones(300, dtype=int), HALFSPACES)
    assert cert.floor(parabola).tolist() == [1] * 300 + [0] * 100


def test_a_floor_depends_on_neither_the_batch_nor_the_row_order(rng):
    X, new = rng.integers(0, 3, (60, 5)), rng.integers(0, 3, (80, 5))
    y, order = X @ [1, 2, -1, 1, -2] > 1, rng.permutation(60)
    floors = sf.certify(X, y, HALFSPACES).class_floors(new)
    shuffled = sf.certify(X[order], y[order], HALFSPACES)
    assert 0.2 < floors.sum(axis=1).mean() < 0.9
    np.testing.assert_array_equal([shuffled.class_floors([row])[0] for row in new], floors)


@pytest.mark.parametrize(
    "reshape",
    [
        lambda X: X,
        lambda X: X * [2.0**-40, 1, 2.0**40] + [0, 2.0**30, 0],
        lambda X: np.column_stack([X, X[:, 0] - X[:, 1], np.ones(len(X))]),
    ],
    ids=["plain", "units and offsets", "dependent columns"],
)
def test_ordinary_points_need_no_exact_arithmetic(reshape, exact_calls, rng):
    X, new = np.round(rng.normal(size=(2, 300, 3)) * 2**20) / 2**20
    y = X.sum(axis=1) > 0
    floors = sf.certify(reshape(X), y, HALFSPACES).class_floors(reshape(new))
    assert not exact_calls
    np.testing.assert_array_equal(floors, sf.certify(X, y, HALFSPACES).class_floors(new))


def test_one_hot_features_agree_with_linear_programs_and_are_rarely_slow(exact_calls, rng):
    points = np.column_stack([rng.normal(size=(260, 2)), np.eye(6)[rng.integers(6, size=260)]])
    X, new = points[:200], points[200:]
    y, truth = np.split(points @ rng.normal(size=8) > 0, [200])
    floors = sf.certify(X, y, HALFSPACES).floor(new, predictions=truth)
    np.testing.assert_array_equal(floors, certain_by_linear_program(X, y, new, truth))
    assert len(exact_calls) < floors.sum() / 4


def test_a_point_off_the_samples_flat_is_not_certain():
    cert = sf.certify([[0, 0], [1, 1], [3, 3], [4, 4]], [0, 0, 1, 1], HALFSPACES)
    assert cert.floor([[9, 9], [9, np.nextafter(9, 10)]]).tolist() == [1, 0]


def test_orthogonal_axes_are_invertible_and_uncorrelated(rng):
    free = rng.integers(-9, 9, (20, 3))
    vectors = whole(
        np.column_stack([free[:, 0], 2 * free[:, 0], free[:, 1:], free.sum(axis=1)]) / 4
    )
    varying, flat = orthogonal_axes(vectors)
    assert not (vectors @ flat.T).any()
    gram = varying @ vectors.T @ vectors @ varying.T
    assert np.count_nonzero(gram) == np.count_nonzero(gram.diagonal()) == 3
    assert max(gram.diagonal()) < 8 * min(gram.diagonal())
    axes = np.vstack([varying, flat])
    assert np.linalg.matrix_rank((axes / abs(axes).max(axis=1)[:, None]).astype(float)) == 5
