"""`unit=`, and the notes that point to it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import surefloor as sf
from surefloor.data.identities import id_hashes
from surefloor.data.units import one_per_unit
from surefloor.scores.intake.extractor import ScoreExtractor


@pytest.fixture
def visits(rng):
    """Three rows for each of 2,000 patients, who each have one score and one outcome."""
    score = rng.beta(5, 1, 2000)
    patient = np.repeat(np.arange(2000), 3)
    return score[patient], (rng.random(2000) < score)[patient], patient


def test_copies_count_once_and_the_guarantee_says_so(visits, tmp_path):
    score, correct, patient = visits
    sf.certify_scores(score, correct, unit=patient).save(tmp_path / "units.sfc")
    cert, plain = sf.load(tmp_path / "units.sfc"), sf.certify_scores(score[::3], correct[::3])
    assert np.array_equal(cert.floor(score), plain.floor(score))
    assert cert.guarantee.rows == 2000
    assert "a row drawn at random from a new unit" in str(cert.guarantee)
    assert sf.plan(score, correct, unit=patient).rows == 2000


@given(
    st.lists(st.tuples(st.integers(0, 3), st.booleans(), st.integers(0, 4)), min_size=1), st.data()
)
def test_each_unit_keeps_one_of_its_own_rows_in_any_order(rows, data):
    def kept(rows):
        score, hit, unit = zip(*rows, strict=True)
        one = one_per_unit(ScoreExtractor().scored(False, score, hit, unit=unit), seed=0)
        return list(zip(one.score, one.hit, one.units, strict=True))

    own = {(score, hit, id_hashes([unit], "unit")[0]) for score, hit, unit in rows}
    assert set(kept(rows)) <= own
    assert len(kept(rows)) == len({unit for *_, unit in rows})
    assert kept(data.draw(st.permutations(rows))) == kept(rows)


def test_identical_rows_keep_their_weight_in_the_draw():
    unit, hit = np.repeat(np.arange(4000), 4), np.tile([True, False, False, False], 4000)
    one = one_per_unit(ScoreExtractor().scored(False, np.zeros(16_000), hit, unit=unit), seed=0)
    assert binomtest(int(one.hit.sum()), 4000, 0.25).pvalue > 1e-4


def test_ids_match_however_they_are_stored():
    forms = [np.array([7, -1]), ["7", "-1"], [7.0, -1.0], np.array([7, -1], np.int8)]
    assert len({tuple(id_hashes(form, "unit")) for form in forms}) == 1
    assert len(set(id_hashes(["7", "007", "a", "A"], "unit"))) == 3  # a spreadsheet drops zeros
    with pytest.raises(sf.InputError, match=r"unit is missing.*row 1"):
        sf.certify_scores([1, 2], [1, 1], unit=["a", None])


def test_assumptions_on_features(rng):
    X, y = sf.distributions.wave().sample(400, rng)
    unit = np.repeat(np.arange(400), 5)
    with pytest.raises(sf.InputError, match=r"copies.*unit="):
        sf.certify(X[unit], y[unit], sf.Grid(0.1, 1), target=None)
    once = sf.certify(X[unit], y[unit], sf.Grid(0.1, 1), unit=unit, target=None)
    assert once.floor(X) == pytest.approx(sf.certify(X, y, sf.Grid(0.1, 1), target=None).floor(X))
    with pytest.raises(sf.InputError, match="noise-free assumption does not work with unit="):
        sf.certify([0, 9], [0, 1], sf.Margin(1), unit=[1, 2])


def test_the_wrapper_splits_by_patient(rng):
    def patients(count):
        X, patient = rng.normal(size=(count, 5)), np.repeat(np.arange(count), 10)
        y = rng.random(count) < 1 / (1 + np.exp(-X[:, 0]))
        return X[patient] + rng.normal(0, 0.01, (10 * count, 5)), y[patient], patient

    (X, y, patient), (new, _, _) = patients(600), patients(600)
    model = sf.CertifiedClassifier(KNeighborsClassifier(3), target=0.9, signals=False)
    with pytest.warns(sf.SurefloorWarning) as caught:  # with no groups=, it finds the patients
        assert not model.fit(X, y).accept(new, check_range=False).any()
    assert "counted as one unit" in str(caught[-1].message)
    with pytest.warns(sf.SurefloorWarning, match="no prediction reaches"):
        assert not model.fit(X, y, groups=patient).accept(new).any()
    assert 250 < model.certificate_.guarantee.rows < 350


def test_the_wrapper_still_accepts_with_groups(rng):
    X, y = sf.distributions.gaussians().sample(4000, rng)
    model = sf.CertifiedClassifier(LogisticRegression()).fit(X, y, groups=np.arange(4000) // 2)
    assert model.accept(X).mean() > 0.6


def test_the_audit_counts_units(visits, rng):
    score, correct, patient = visits
    cert = sf.certify_scores(score, correct, unit=patient, target=0.9)
    fresh = (rng.random(2000) < score[::3])[patient]
    result = sf.audit(cert, score, fresh, unit=patient)
    assert (result.passed, result.rows) == (True, 2000)
    with pytest.warns(sf.SurefloorWarning, match="name their units"):
        sf.audit(cert, score, fresh)
    with pytest.warns(sf.SurefloorWarning, match="used for the fit"):
        assert sf.audit(cert, score, correct, unit=patient).same_rows
