"""What users pass, and what they get back."""

import doctest

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surefloor as sf
from surefloor.features.lipschitz import assumption
from surefloor.research.distributions import ramp

X, Y = ramp().sample(2000, 0)
NEW = np.linspace(-0.5, 1.5, 81)
QUIET = "ignore::surefloor.errors.SurefloorWarning"


@pytest.fixture(scope="module")
def cert():
    return sf.certify(X, Y, sf.Lipschitz(3), target=0.8)


def test_the_example_runs():
    assert doctest.testmod(assumption) == (0, 5)


@pytest.mark.parametrize("names", [(1, 2), (-1, 1), ("no", "yes"), (False, True)])
def test_labels_keep_their_spelling(cert, names):
    named = sf.certify(X, np.array(names)[Y], sf.Lipschitz(3))
    np.testing.assert_array_equal(named.class_floors(NEW), cert.class_floors(NEW))
    assert named.predict([0.1, 0.9]).tolist() == list(names)


def test_another_models_labels_get_their_own_floors_and_ceilings(cert):
    floors = cert.floor([0.9] * 3, predictions=[1, 0, 7])
    assert floors[0] > 0.8
    assert floors[1:].tolist() == [0, 0]
    np.testing.assert_allclose(cert.ceiling([0.9] * 2, predictions=[0, 7]), 1 - floors[0])


def test_one_class_stays_below_one():
    cert = sf.certify(np.zeros(50), ["a"] * 50, sf.Lipschitz(1), target=0.9)
    assert cert.floor([0])[0] == pytest.approx(0.05 ** (1 / 49))


@pytest.mark.parametrize("rows", [1, 4, 6])
def test_a_tiny_sample_says_how_many_rows_the_target_needs(rows):
    with pytest.warns(sf.SurefloorWarning) as caught:
        cert = sf.certify(np.zeros(rows), np.ones(rows), sf.Lipschitz(1))
    assert "at least 60 that agree" in str(caught[-1].message)
    assert cert.floor([0])[0] <= 0.05 ** (1 / rows)
    assert cert.breakdown([0])[0] == 0
    assert sf.certify(np.zeros(60), np.ones(60), sf.Lipschitz(1)).accept([0])[0]


def test_ties_sorted_by_label_stay_together():
    cert = sf.certify(np.ones(800), np.arange(800) >= 400, sf.Lipschitz(1))
    assert 0.45 < cert.floor([1])[0] < 0.5


def test_bad_queries_get_zero(cert):
    for method in (cert.floor, cert.breakdown):
        with pytest.warns(sf.SurefloorWarning, match="2 rows"):
            found = method([np.nan, 0.9, np.inf])
        assert found.tolist() == [0, method([0.9])[0], 0]
        assert found[1] > 0
        assert method([]).shape == (0,)


@pytest.mark.parametrize("shift", [1e8, -1.7e9, 2.0**46])
def test_a_shift_changes_nothing(shift):
    points, new = (X * 32).round() / 32, np.arange(-32, 64) / 32
    near, far = (sf.certify(points + s, Y, sf.Lipschitz(3.5)) for s in (0, shift))
    np.testing.assert_array_equal(far.class_floors(new + shift), near.class_floors(new))


@pytest.mark.parametrize("unit", [2.0**-1000, 2.0**-500, 2.0**600, 2.0**1020])
def test_a_change_of_units_changes_nothing(cert, unit):
    scaled = sf.certify(X * unit, Y, sf.Lipschitz(3 / unit), target=0.8)
    np.testing.assert_allclose(scaled.class_floors(NEW * unit), cert.class_floors(NEW), atol=1e-12)
    np.testing.assert_allclose(scaled.breakdown(NEW * unit) * unit, cert.breakdown(NEW))
    assert scaled.smallest_constant * unit == pytest.approx(cert.smallest_constant)


def test_huge_values_never_give_a_floor_nor_spoil_the_rest(cert):
    huge = np.array([1e120, 1e160, 1.7e308, -1.7e308])
    points = np.append(X, np.repeat(huge, 40))
    spoilt = sf.certify(points, np.append(Y, np.ones(160, int)), sf.Lipschitz(3), target=0.8)
    for fitted in (cert, spoilt):
        assert not fitted.class_floors([*huge, 1e130]).any()
        assert not fitted.breakdown(huge).any()
        assert fitted.explain(1e308).distance == np.inf
    assert spoilt.floor(X).mean() > cert.floor(X).mean() - 0.02


@pytest.mark.filterwarnings(QUIET)
@given(
    points=st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=6),
    constant=st.floats(0, allow_infinity=False),
    each=st.booleans(),
)
def test_any_finite_numbers_give_a_floor_under_the_cone_of_the_nearest_row(points, constant, each):
    new, *known = points
    stated = sf.Lipschitz([constant] if each else constant)
    floor = sf.certify(np.repeat(known, 40), np.ones(40 * len(known)), stated).floor([new])[0]
    loss = constant * min(abs(new / 2 - point / 2) for point in known) * 2
    assert 0 <= floor <= max(1 - loss, 0)


def test_float32_is_widened_exactly():
    narrow = X.astype(np.float32)
    fits = [sf.certify(x, Y, sf.Lipschitz(3)) for x in (narrow, narrow.astype(float))]
    np.testing.assert_array_equal(fits[0].floor(narrow), fits[1].floor(narrow.astype(float)))


def test_a_constant_feature_changes_nothing(cert):
    padded = sf.certify(np.column_stack([X, np.full(len(X), 1e9)]), Y, sf.Lipschitz(3))
    floors = padded.floor(np.column_stack([NEW, np.full(len(NEW), 1e9)]))
    assert floors.mean() == pytest.approx(cert.floor(NEW).mean(), abs=0.01)
    assert padded.floor([[0.9, 1e9 + 1]])[0] == 0


def test_a_thousand_classes_each_get_a_floor():
    labels = np.repeat(np.arange(1000), 32)
    cert = sf.certify(labels.astype(float), labels, sf.Lipschitz(1), target=None)
    floors = cert.class_floors(np.arange(1000))
    np.testing.assert_array_equal(floors > 0, np.eye(1000))
    assert floors.diagonal().min() > 0.5


def test_constants_by_feature_are_a_change_of_units(rng):
    table = pd.DataFrame({"age": X[:, 0] * 64, "noise": rng.normal(0, 1e6, len(X))})
    by_name = sf.certify(table, Y, sf.Lipschitz({"noise": 0, "age": 3 / 64}), target=0.8)
    assert by_name.constant == (3 / 64, 0)
    assert "multiplied by its constant (age: 0.046875, noise: 0)" in str(by_name.guarantee)
    assert 0.5 < by_name.smallest_constant < 1
    new = pl.DataFrame({"noise": [1e308, -5.0], "age": [58.0, 58.0]})
    floors = by_name.floor(new)
    assert floors[0] == floors[1] > 0.8
    assert (by_name.breakdown(new) > 1).all()
    for same in ([3 / 64, 0], np.array([3 / 64, 0]), pd.Series({"noise": 0, "age": 3 / 64})):
        np.testing.assert_array_equal(sf.certify(table, Y, sf.Lipschitz(same)).floor(new), floors)


@pytest.mark.parametrize(
    ("constant", "message"),
    [
        (-1, "constant=-1 must be 0 or more"),
        (np.nan, "finite number"),
        (np.inf, "finite number"),
        ("3", "finite number"),
        (True, "finite number"),
        (None, "finite number"),
        ([1, -2], r"constant\[1\]=-2"),
        ([[1, 2]], r"constant\[0\]"),
        ({"a": "x"}, r"constant\['a'\]"),
        ({0: 1.0}, "column names"),
        ([], "0 numbers, but X has 1 column"),
        ([1, 2], "2 numbers, but X has 1 column"),
        ({"b": 1}, "names 'b', but X has the columns 'a'"),
        ({"a": 3, "b": 1}, "one constant for each column"),
    ],
)
def test_a_bad_constant_is_named(constant, message):
    with pytest.raises(sf.InputError, match=message):
        sf.certify(pl.DataFrame({"a": X[:, 0]}), Y, sf.Lipschitz(constant))


def test_other_bad_arguments_are_named():
    with pytest.raises(sf.InputError, match="scale='logit' must be"):
        sf.Lipschitz(1, scale="logit")
    with pytest.raises(sf.InputError, match="X has no column names"):
        sf.certify(X, Y, sf.Lipschitz({"a": 3}))
    with pytest.raises(sf.InputError, match="no target"):
        sf.certify(X, Y, sf.Lipschitz(3), target=None).breakdown(NEW)


@pytest.mark.parametrize(("scale", "stretch"), [("probability", 1), ("log-odds", 4)])
@pytest.mark.parametrize("constant", [0, 1])
def test_too_small_a_constant_is_refuted(cert, scale, stretch, constant):
    with pytest.raises(sf.AssumptionRefuted, match="may be far larger") as caught:
        sf.certify(X, Y, sf.Lipschitz(constant, scale))
    smallest = caught.value.smallest_constant
    assert smallest == pytest.approx(stretch * cert.smallest_constant)
    assert 2 < smallest / stretch < 3
    assert sf.certify(X, Y, sf.Lipschitz(smallest, scale)).smallest_constant == smallest
    with pytest.raises(sf.AssumptionRefuted):
        sf.certify(X, Y, sf.Lipschitz(smallest * 0.999, scale))


def test_constants_by_feature_are_refuted_by_a_multiple():
    with pytest.raises(sf.AssumptionRefuted, match="times as large") as caught:
        sf.certify(X, Y, sf.Lipschitz([0.5]))
    assert 4 < caught.value.smallest_constant < 6


def test_the_facts_call_the_smallest_constant_a_lower_bound(cert):
    assert cert._fit.facts()["smallest_constant"] == cert.smallest_constant
    assert "only a lower bound" in cert._repr_html_()
    assert "at most 3 for each unit of Euclidean distance" in str(cert.guarantee)


def test_breakdown_takes_a_target_for_each_class(cert):
    found = cert.breakdown([0.1, 0.9], target={0: 0.5, 1: 0.9999})
    assert found.tolist() == [cert.breakdown([0.1], target=0.5)[0], 0]
    assert found[0] > cert.breakdown([0.1])[0] > 3
    assert cert.breakdown([0.1], predictions=[7])[0] == 0


@pytest.mark.parametrize("point", [0.2, 0.55, 9.0])
def test_an_explanation_adds_up(cert, point):
    why = cert.explain(point)
    assert why.floor == cert.floor([point])[0]
    assert why.agreeing / why.rows - why.sampling_loss - why.distance_loss == pytest.approx(
        why.floor
    )
    assert min(why.sampling_loss, why.distance_loss) > 0
    bound = why.floor + why.distance_loss
    assert why.distance_loss == pytest.approx(min(3 * why.distance, bound))
    assert f"{why.rows:,} labelled rows" in str(why)


def test_an_explanation_says_when_there_is_no_evidence():
    cert = sf.certify(np.zeros(100), [0] * 99 + [1], sf.Lipschitz(1))
    why = cert.explain(0, predictions=1)
    assert (why.floor, why.rows) == (0, 0)
    assert "no cell" in str(why)


def test_trivial_floors_point_to_scores(rng):
    points = rng.normal(size=(400, 768))
    with pytest.warns(sf.SurefloorWarning, match="nearly all floors are trivial.*certify_scores"):
        cert = sf.certify(points, rng.random(400) < 0.9, sf.Lipschitz(1))
    assert not cert.class_floors(points).any()
    assert 0 < cert.breakdown(points, target=0.5).max() < 0.02
