"""Algorithm 1."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surefloor as sf
from surefloor.certificate import Settings, as_certificate
from surefloor.certificate.assumption import fit_under
from surefloor.data.batches import in_memory
from surefloor.data.rows import LabelledRows
from surefloor.features.grid import fit as grid
from tests.features.grid.cases import CASES
from tests.validity import floors_hold

pytestmark = pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")


def algorithm_1(x, X, y, side, delta, lipschitz, diameter):
    m, d = X.shape
    across = math.ceil(1 / side)
    delta /= across**d

    def w_p(delta):
        return math.sqrt(math.log(2 / delta) / (2 * m))

    def cell(points):
        return np.minimum(np.floor(points / side), across - 1)

    inside = (cell(X) == cell(x)).all(axis=1)
    p, estimate, w = inside.mean(), y[inside].mean() if inside.any() else 0.5, 1
    if p > w_p(delta / 2):
        w = (w_p(delta / 2) + math.sqrt(math.log(4 / delta) / (2 * m))) / (p - w_p(delta / 2))
    return estimate, min(1, w + lipschitz * diameter)


@given(
    st.integers(0, 10**6),
    st.integers(1, 3),
    st.sampled_from([None, 1, 0.5, 0.3]),
    st.floats(0, 0.5),
)
def test_matches_a_literal_transcription(seed, d, side, lipschitz):
    rng = np.random.default_rng(seed)
    X, y = rng.random((5000, d)) ** 2, rng.random(5000) < 0.9
    cert = sf.certify(X, y, sf.Grid(lipschitz, side))
    side = side or 5000 ** (-1 / (8 * d))
    new = np.vstack([rng.random((5, d)), np.zeros(d), np.ones(d)])
    estimate, width = np.transpose(
        [algorithm_1(x, X, y, side, 0.05, lipschitz, side * math.sqrt(d)) for x in new]
    )
    assert cert.estimate(new)[:, 1] == pytest.approx(estimate)
    assert cert.width(new) == pytest.approx(width)
    floors = np.column_stack([1 - estimate - width, estimate - width]).clip(0)
    assert cert.class_floors(new) == pytest.approx(floors, abs=1e-12)


def test_the_papers_diameter_overestimates_where_ours_does_not():
    # All rows lie in one corner of a cell, and the label fades toward the opposite corner.
    d, lipschitz = 9, 0.25
    X, y, corner = np.zeros((20_000, d)), np.ones(20_000, dtype=int), np.ones(d)
    truth = 1 - lipschitz * np.linalg.norm(corner)
    estimate, width = algorithm_1(corner, X, y, 1, 0.05, lipschitz, math.sqrt(2))
    assert estimate - width > truth + 0.3
    assert truth - 0.03 < sf.certify(X, y, sf.Grid(lipschitz, 1)).floor([corner])[0] <= truth


@pytest.mark.parametrize(("name", "method", "distribution", "rows"), CASES)
def test_is_valid_on_the_steepest_slope(name, method, distribution, rows):
    assert floors_hold(method, distribution, rows)


def test_ignoring_the_sampling_error_fails(monkeypatch):
    monkeypatch.setattr(grid, "label_width", lambda rows, log_delta, share: 0 * share)
    assert not floors_hold(*CASES[0][1:], delta=0.2)


def test_has_power():
    X, y = sf.distributions.ramp().sample(100_000, 0)
    cert = sf.certify(X, y, sf.Grid(3, 0.1))
    assert cert.predict([0.05, 0.95]).tolist() == [0, 1]
    assert cert.floor([0.05, 0.95]).min() > 0.5
    assert cert.explain(0.95).rows == (X >= 0.9).sum()


def test_fifty_dimensions_store_only_occupied_cells(rng):
    X = np.vstack([np.full((50_000, 50), 0.5), rng.random((10, 50))])
    cert = sf.certify(X, np.ones(len(X)), sf.Grid(1, 1e-7))
    assert cert._fit.facts()["occupied_cells"] == 11
    assert cert.floor(X[[0, -1]]).round(1).tolist() == [0.8, 0]


def test_outside_the_cube():
    cert = sf.certify(np.ones(1000), ["a"] * 1000, sf.Grid(0, 0.5))
    assert (cert.floor([1, 1.0001, -0.1, 1e308, np.nan]) > 0).tolist() == [True] + [False] * 4
    with pytest.raises(sf.InputError, match=r"1\.5 in row 1"):
        sf.certify([0, 1.5], [0, 1], sf.Grid(1))


def test_batching_and_order_change_nothing(rng):
    X, y = sf.distributions.ramp().sample(20_000, rng)
    parts = [
        LabelledRows.checked(X[rows], y[rows]) for rows in np.split(np.argsort(y), [0, 9, 9, 7000])
    ]
    batched = as_certificate(fit_under(sf.Grid(3, 0.1), in_memory(*parts), Settings()))
    assert np.array_equal(
        batched.class_floors(X), sf.certify(X, y, sf.Grid(3, 0.1)).class_floors(X)
    )


@pytest.mark.parametrize(
    ("arguments", "message"), [((-1,), "lipschitz"), ((1, 0), "cell_side"), ((1, 2), "cell_side")]
)
def test_bad_settings_are_named(arguments, message):
    with pytest.raises(sf.InputError, match=message):
        sf.Grid(*arguments)


@pytest.mark.parametrize("predictions", [None, [1, 0, "other", None, 1] * 20])
def test_answering_in_blocks_changes_nothing(monkeypatch, predictions):
    cert = sf.certify(
        *sf.distributions.ramp().sample(20_000, 0), sf.Grid(3, 0.1), target={0: 0.2, 1: 0.4}
    )
    new = np.append(np.linspace(0, 1, 99), np.nan)
    whole = cert.decide(new, predictions=predictions)
    monkeypatch.setattr("surefloor.certificate.labelled._TABLE_CELLS", 14)
    assert cert.decide(new, predictions=predictions).equals(whole)
    assert "accept" in whole["decision"]
