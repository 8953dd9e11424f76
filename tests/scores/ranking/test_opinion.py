"""Floors that see the input: the second opinion, and the choice between it and the score."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surefloor as sf
from surefloor.data.labels import as_labels
from surefloor.scores import fitting
from surefloor.scores.ranking import choice, learning, opinion
from surefloor.scores.ranking.means import local_means
from tests.scores.ranking import signal_cases as cases
from tests.validity import DELTA, floors_hold, holds

COUNT = 2000


def intents(count, seed, width=12):
    """Six clusters, and a model that is right four times in five, whatever its score."""
    rng = np.random.default_rng(seed)
    y = rng.integers(6, size=count)
    features = 4 * np.eye(6, width)[y] + rng.normal(size=(count, width))
    predictions = np.where(rng.random(count) < 0.8, y, (y + rng.integers(1, 6, count)) % 6)
    return rng.random(count), y, {"predictions": predictions, "features": features}


SCORE, Y, GIVEN = intents(COUNT, 0)
CORRECT = GIVEN["predictions"] == Y
NEW_SCORE, NEW_Y, NEW = intents(COUNT, 1)


@pytest.fixture(scope="module")
def cert():
    return sf.certify_scores(SCORE, CORRECT, y=Y, **GIVEN)


@pytest.mark.parametrize("labels", [{"y": Y}, {}], ids=["labels", "verdicts"])
def test_features_accept_what_the_score_cannot(labels):
    cert = sf.certify_scores(SCORE, CORRECT, **labels, **GIVEN)
    accepted = cert.accept(NEW_SCORE, **NEW)
    assert accepted.mean() > 0.5
    assert (NEW["predictions"] == NEW_Y)[accepted].mean() > 0.99
    assert cert.guarantee.delta == 0.05
    assert 900 < cert.guarantee.rows < 1100  # the rows that taught certify nothing


def test_outputs_teach_their_true_labels(cert):
    proba = np.full((COUNT, 6), (1 - SCORE[:, None]) / 12)
    proba[np.arange(COUNT), GIVEN["predictions"]] += (1 + SCORE) / 2
    by_outputs = sf.certify_outputs(proba, Y, features=GIVEN["features"])
    assert by_outputs.accept(proba, features=GIVEN["features"]).mean() > 0.5
    with pytest.raises(sf.InputError, match="leave y= out"):
        sf.certify_scores(SCORE, CORRECT, y=Y)


@pytest.mark.parametrize("width", [1, 200])
def test_any_columns_serve_even_with_no_predictions(rng, width):
    hidden = rng.uniform(-3, 3, COUNT)
    features = 500 + np.outer(hidden, 10.0 ** rng.uniform(-3, 3, width))
    correct = rng.random(COUNT) < np.where(abs(hidden - 1) < 0.7, 0.3, 1)
    accepted = sf.certify_scores(SCORE, correct, features=features).accept(SCORE, features=features)
    assert accepted.mean() > 0.4
    assert correct[accepted].mean() > 0.99


def test_it_combines_with_groups_units_and_context():
    site = np.arange(COUNT) % 2
    about = {"by": site, "context": {"hour": np.arange(COUNT) % 24}}
    twice = np.repeat(np.arange(COUNT), 2)
    rows = {name: column[twice] for name, column in GIVEN.items()}
    rows |= {"by": site[twice], "context": {"hour": twice % 24}}
    cert = sf.certify_scores(SCORE[twice], CORRECT[twice], unit=twice, target=0.9, **rows)
    assert cert.accept(NEW_SCORE, **NEW, **about).mean() > 0.4
    assert cert.guarantee.rows < 1100


@pytest.mark.parametrize("few_values", [False, True])
def test_features_that_tell_nothing_cost_little_and_are_still_taken(rng, few_values):
    score = rng.random(5000)
    correct = rng.random(5000) < 0.7 + 0.6 * score
    noise = rng.integers(2, size=(5000, 2)) if few_values else rng.normal(size=(5000, 8))
    cert = sf.certify_scores(score, correct, features=noise)
    alone = sf.certify_scores(score, correct).accept(score).mean()
    assert cert.accept(score, features=noise).mean() > 0.93 * alone > 0.3
    if few_values:
        assert np.array_equal(cert.floor(score), cert.floor(score, features=noise))


def test_the_two_candidates_share_delta(monkeypatch):
    spent = []

    def watched(draft):
        spent.append(draft.settings.delta)
        return fitting.by_windows(draft)

    monkeypatch.setattr(fitting, "EVIDENCE", fitting.Stage(watched, {}))
    sf.certify_scores(SCORE, CORRECT, delta=0.1, **GIVEN)
    assert spent == pytest.approx([0.06, 0.04])


def test_certifying_the_rows_that_taught_fails(monkeypatch, unguarded):
    monkeypatch.setattr(learning, "split_units", lambda keys, *_: (np.arange(len(keys)),) * 2)
    assert not floors_hold(cases.noise_case, cases.NOISE, 600)


def test_choosing_between_two_candidates_at_the_full_delta_fails(monkeypatch, unguarded):
    monkeypatch.setattr(learning, "_SCORE_ALONE", 1.0)
    monkeypatch.setattr(learning, "_LEARNED", 1.0)
    runs = 120  # it fails under twice as often as it may, so the usual number cannot tell
    found = sf.simulate(cases.noise_case, cases.NOISE, rows=600, runs=runs, points=50, delta=DELTA)
    assert not holds(found.overestimated.count, runs, DELTA)


def test_explain_says_what_the_second_opinion_was(cert):
    row = 4 * np.eye(12)[2]
    assert "raised its rank: it looks most like the predicted class" in str(
        cert.explain(0.5, predictions=2, features=row)
    )
    assert "lowered its rank" in str(cert.explain(0.5, predictions=3, features=row))


def test_rows_that_it_cannot_judge_get_floor_0(cert):
    row = 4 * np.eye(12)[2]
    rows = [row, 100 * row, row * np.nan, row + 1e308, row]
    with pytest.warns(sf.SurefloorWarning):
        table = cert.decide([0.5] * 5, predictions=[2, 2, 2, 2, None], features=rows)
    assert table["reason"].to_list() == ["", "out of range", *["bad value"] * 3]
    with pytest.raises(sf.InputError, match="need features= too"):
        cert.floor([0.5], predictions=[2])


def test_order_and_batches_change_nothing(cert, tmp_path):
    order = np.argsort(CORRECT)
    shuffled = {name: column[order] for name, column in GIVEN.items()}
    sf.certify_scores(SCORE[order], CORRECT[order], y=Y[order], **shuffled).save(tmp_path / "a")
    cert.save(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    loaded = sf.load(tmp_path / "a")
    alone = [loaded.floor(NEW_SCORE[[i]], **{k: v[[i]] for k, v in NEW.items()}) for i in range(30)]
    assert np.array_equal(np.concatenate(alone), cert.floor(NEW_SCORE, **NEW)[:30])


def test_named_columns_are_matched_by_name():
    frame = pl.DataFrame(GIVEN["features"])
    cert = sf.certify_scores(SCORE, CORRECT, **GIVEN | {"features": frame})
    turned = GIVEN | {"features": frame[:, ::-1]}
    assert np.array_equal(cert.floor(SCORE, **turned), cert.floor(SCORE, **GIVEN))


def test_a_rare_class_leaves_no_trace():
    y = np.where(np.arange(COUNT) < 4, "secret", Y.astype(str))
    named = GIVEN | {"predictions": GIVEN["predictions"].astype(str)}
    cert = sf.certify_scores(SCORE, y == named["predictions"], y=y, **named)
    assert cert._fit.parts[0].opinion.classes == tuple("012345")


@given(st.integers(0, 999), st.integers(1, 60), st.integers(1, 20))
def test_every_mean_is_of_five_rows_or_more_of_one_group(seed, count, most):
    groups = np.random.default_rng(seed).integers(3, size=count)
    # With one column for each row, a mean shows which rows it is made of.
    means, owners = local_means(np.eye(count), groups, most)
    members = means > 0
    assert (members.sum(axis=1) >= 5).all()
    assert np.array_equal(members.sum(axis=0), np.bincount(groups)[groups] >= 5)
    assert all((groups[rows] == owner).all() for rows, owner in zip(members, owners, strict=True))
    assert len(means) <= most + 3


def test_the_signals_match_a_naive_reference(cert, monkeypatch):
    monkeypatch.setattr(opinion, "_BLOCK", 7)
    learned = cert._fit.parts[0].opinion
    model = learned.regressions
    predictions = as_labels(NEW["predictions"][:20], "predictions")
    found = learned.consult(NEW["features"][:20], predictions).signals
    for row, predicted, signals in zip(NEW["features"], NEW["predictions"], found, strict=False):
        place = (row - learned.space.centre) @ learned.space.axes
        place /= max(1, np.linalg.norm(place) / 2)
        nearness = [np.exp(-np.sum((place - mean) ** 2) / model.width) for mean in model.means]
        *likeness, surplus = np.append(nearness, place) @ model.weights
        mine = likeness.pop(predicted)
        assert signals == pytest.approx([surplus, mine, mine - max(0, *likeness)], abs=1e-9)


def test_scoring_needs_only_numpy(cert, tmp_path):
    cert.save(tmp_path / "model.sfc")
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['scipy', 'numba', 'sklearn', 'polars']));"
        "import surefloor as sf; cert = sf.load(sys.argv[1]);"
        "assert cert.accept([0.5], predictions=[0], features=[[4] + [0] * 11])"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "model.sfc"], check=True)


@pytest.mark.parametrize("with_reference", [False, True])
def test_a_failed_embedding_of_zeros_is_out_of_range(with_reference, tmp_path):
    _, y, given = intents(COUNT, 0, width=40)
    vectors = given["features"] / np.linalg.norm(given["features"], axis=1, keepdims=True)
    reference = (vectors[1000:], y[1000:]) if with_reference else None
    given = {"predictions": given["predictions"][:1000], "features": vectors[:1000]}
    correct = given["predictions"] == y[:1000]
    cert = sf.certify_scores(SCORE[:1000], correct, target=0.9, reference=reference, **given)
    cert.save(tmp_path / "model.sfc")
    rows = {"predictions": [y[0]] * 2, "features": [vectors[0], np.zeros(40)]}
    table = sf.load(tmp_path / "model.sfc").decide([0.5, 0.5], **rows)
    assert table["floor"][0] > 0 == table["floor"][1]
    assert table["reason"][1] == "out of range"


def test_an_oversampled_reference_leaves_no_row(rng):
    rows = rng.normal(size=(40, 12))
    reference = np.repeat(rows, 8, axis=0), [0] * 320
    cert = sf.certify_scores(SCORE, CORRECT, target=None, reference=reference, **GIVEN)
    kept = cert._fit.parts[0].reference
    means = kept.known.points * kept.scale + kept.mean
    assert len(means) == 8
    assert abs(means[:, None] - rows).max(axis=2).min() > 0.1


@pytest.mark.parametrize(
    ("case", "seeds"),
    [(cases.weak_top_with_features, [4, 8]), (cases.weak_class_with_scores, [11, 17])],
)
def test_a_ranking_is_not_chosen_for_missing_what_the_score_found_weak(case, seeds, monkeypatch):
    # With these seeds, the score's guard finds the weak rows, and the ranking's does not.
    assert not any(case(np.random.default_rng(seed)) for seed in seeds)
    monkeypatch.setattr(choice, "_found_weak", lambda alone: ())
    assert all(case(np.random.default_rng(seed)) for seed in seeds)
