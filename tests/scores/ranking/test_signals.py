"""The trust score, the ranking and the gate."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surefloor as sf
from surefloor.data.hashing import hash_rows
from surefloor.scores.ranking import distances, reference
from tests.scores.ranking import signal_cases as cases
from tests.validity import exceeds, floors_hold


@pytest.mark.parametrize(("name", "method", "distribution", "rows"), cases.CASES)
def test_is_valid(name, method, distribution, rows):
    assert floors_hold(method, distribution, rows)


@pytest.mark.parametrize(("name", "case", "limit"), cases.WEAK, ids=[c[0] for c in cases.WEAK])
def test_weak_rows_are_not_accepted(name, case, limit, rng):
    assert not exceeds(sum(case(rng) for _ in range(6)), 6, limit)


def test_splitting_by_a_hash_of_the_features_fails():
    def hashed(X, y, delta, rng):
        held = hash_rows(cases.repeated_inputs(y, rng), int(rng.integers(10**6))) % 5 > 0
        cert = sf.certify_scores(X[held, 0], y[held], delta=delta, target=None)
        return cases.FloorOfBeingRight(lambda new: cert.floor(new[:, 0]))

    assert not floors_hold(hashed, cases.ONE_SCORE, 3000, delta=0.1)


def test_gating_after_the_fit_fails():
    def gated_late(X, y, delta, rng):
        cert = sf.certify_scores(X[:, 0], y, target=None)
        return cases.FloorOfBeingRight(lambda new: cert.floor(new[:, 0]) * (new[:, 1] < 100))

    assert not floors_hold(gated_late, cases.FAR_ROWS, 30_000)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_the_trust_score_has_its_known_values(offset):
    training = np.array([0, 1, 2, 10, 11, 12]) + offset, list("aaabbb")
    trust = sf.trust_score(
        np.array([3, 3, 6, 3, np.nan]) + offset, list("abaca"), reference=training
    )
    assert trust == pytest.approx([4, 0.25, 1, 0, np.nan], nan_ok=True)


@given(st.integers(0, 10**6), st.integers(1, 5), st.integers(2, 6), st.sampled_from([7, 2**22]))
def test_the_trust_score_matches_brute_force(seed, width, classes, block):
    rng = np.random.default_rng(seed)
    points, labels = rng.integers(9, size=(40, width)), np.arange(40) % classes
    rows, predicted = rng.normal(4, 3, (10, width)), rng.integers(classes, size=10)
    gaps = np.linalg.norm(rows[:, None] - points, axis=2)
    second = np.column_stack([np.sort(gaps[:, labels == c])[:, 1] for c in range(classes)])
    expected = [np.delete(d, c).min() / d[c] for d, c in zip(second, predicted, strict=True)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(distances, "_BLOCK_CELLS", block)
        assert sf.trust_score(rows, predicted, reference=(points, labels)) == pytest.approx(
            expected
        )


def test_the_density_filter_drops_stray_points(rng):
    points = np.concatenate([rng.normal(0, 1, 50), [20, 20.1], rng.normal(20, 1, 50)])
    training = points, [0] * 52 + [1] * 50
    assert sf.trust_score([20], [0], reference=training)[0] > 0.1
    assert sf.trust_score([20], [0], reference=training, density_filter=0.1)[0] < 0.02


@pytest.fixture
def problem(rng):
    """A model whose score is noise, while distances tell when it is right."""
    X = rng.normal(size=(6000, 2)) + rng.choice([-2, 2], (6000, 1)) * [1, 0]
    y = (X[:, 0] > 0).astype(int)
    predictions = np.where(rng.random(6000) < 0.8, y, 1 - y)
    return {
        "score": rng.random(4000),
        "correct": (predictions == y)[:4000],
        "predictions": predictions[:4000],
        "features": X[:4000],
        "reference": (X[4000:], y[4000:]),
    }


def decide(cert, problem):
    return cert.decide(
        problem["score"], predictions=problem["predictions"], features=problem["features"]
    )


def test_distances_accept_what_the_score_cannot(problem):
    cert = sf.certify_scores(**problem)
    accepted = (decide(cert, problem)["decision"] == "accept").to_numpy()
    assert accepted.mean() > 0.7
    assert problem["correct"][accepted].mean() > 0.99
    assert "learned ranking" in cert.guarantee.assumption
    assert "outlier gate" in cert.guarantee.given
    assert 3000 < cert.guarantee.rows < 3300  # the ranking's rows certify nothing


def test_reasons_tell_rows_apart(problem):
    cert = sf.certify_scores(**problem, by=["a"] * 4000)
    features = [[2, 0], [-2, 0], [50, 0], [1e308, 1e308], [np.nan, 0], [2, 0], [2, 0]]
    with pytest.warns(sf.SurefloorWarning, match="1 row"):
        table = cert.decide([0.5] * 6 + [50], predictions=1, features=features, by=list("aaaaaba"))
    assert table["reason"].to_list() == [
        "",
        "low floor",
        "outlier",
        "outlier",
        "bad value",
        "unseen group",
        "out of range",
    ]
    assert "outlier" in str(cert.explain(0.5, predictions=1, features=[50, 0], by="a"))


def test_row_order_changes_nothing(problem, rng, tmp_path):
    order, training = np.argsort(problem["correct"]), rng.permutation(2000)
    shuffled = {name: column[order] for name, column in problem.items() if name != "reference"}
    shuffled["reference"] = tuple(column[training] for column in problem["reference"])
    sf.certify_scores(**problem).save(tmp_path / "a")
    sf.certify_scores(**shuffled).save(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert decide(sf.load(tmp_path / "a"), problem).equals(
        decide(sf.certify_scores(**problem), problem)
    )


def test_units_and_column_order_do_not_matter(problem):
    def frame(X):
        return pd.DataFrame({"a": 1000 * X[:, 0] + 5, "b": X[:, 1] / 1000})

    X, y = problem["reference"]
    named = problem | {
        "features": frame(problem["features"])[["b", "a"]],
        "reference": (frame(X), y),
    }
    shares = [
        (decide(sf.certify_scores(**p), p)["decision"] == "accept").mean() for p in (problem, named)
    ]
    assert shares[0] == pytest.approx(shares[1], abs=0.02)


def test_few_errors_fall_back_to_the_score(problem):
    cert = sf.certify_scores(**problem | {"correct": np.arange(4000) % 500 > 0})
    assert "as the score rises" in cert.guarantee.assumption
    assert "outlier gate" in cert.guarantee.assumption


def test_the_gate_stays_when_the_score_alone_is_used(problem):
    few = {name: column[:400] for name, column in problem.items() if name != "reference"}
    cert = sf.certify_scores(**problem | few, target=0.6)
    assert cert.guarantee.rows in range(390, 400)
    assert cert.decide([0.9], predictions=1, features=[[50, 0]])["reason"][0] == "outlier"


def test_a_mostly_constant_column_does_not_blind_the_gate(rng):
    X = np.column_stack([rng.normal(size=(3000, 2)), rng.random((3000, 30)) < 0.004])
    cert = sf.certify_scores(
        np.ones(2000),
        [True] * 2000,
        predictions=[0] * 2000,
        features=X[:2000],
        reference=(X[2000:], [0] * 1000),
    )
    assert cert.decide([1], predictions=0, features=[[8] + [0] * 31])["reason"][0] == "outlier"


def test_the_reference_is_bounded_and_has_no_mean_of_under_five_rows(monkeypatch, rng):
    monkeypatch.setattr(reference, "MAX_POINTS", 500)
    X, y = rng.normal(size=(5000, 3)), np.where(np.arange(5000) < 4, 2, np.arange(5000) % 2)
    cert = sf.certify_scores(
        X[:99, 0],
        [1] * 99,
        predictions=[0] * 99,
        features=X[:99] / 2,
        reference=(X, y),
        target=None,
    )
    assert np.diff(cert._fit.parts[0].reference.known.starts).tolist() == [49, 49, 0]
    assert cert._fit.privacy is None


def test_labelled_rows_that_are_training_rows_are_left_out(problem):
    training = problem["features"][:1500], problem["predictions"][:1500]
    with pytest.warns(sf.SurefloorWarning, match="1,500 of the 4,000 .* so they were left out"):
        cert = sf.certify_scores(**problem | {"reference": training}, target=None)
    assert cert.guarantee.rows <= 2500
    with pytest.raises(sf.InputError, match=r"all the rows .* are also training rows"):
        sf.certify_scores(**problem | {"reference": (problem["features"], problem["predictions"])})
    coarse = problem | {"features": problem["features"].round(), "target": None}
    X, y = problem["reference"]
    assert not sf.certify_scores(**coarse | {"reference": (X.round(), y)}).notes


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"features": None}, "pass features= too"),
        ({"reference": (np.ones((4, 2)), [0] * 4)}, "no class of the reference has 5 rows"),
        ({"reference": np.ones((2, 2))}, "pair"),
        ({"reference": (np.ones((5, 3)), [0] * 5)}, "2 columns but the fit had 3"),
        ({"reference": (np.ones((5, 2)), ["a"] * 5)}, "nothing in common"),
        ({"reference": ([[1, np.nan]], [0])}, "reference X is nan in row 0"),
    ],
)
def test_bad_signal_arguments_are_named(problem, change, message):
    with pytest.raises(sf.InputError, match=message):
        sf.certify_scores(**problem | change)
