"""The labels that a risk certificate takes."""

import numpy as np
import pytest

import surefloor as sf

quiet = pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")


@pytest.fixture
def rows(rng):
    score = rng.random(3000)
    return score, rng.random(3000) < np.minimum(1, 0.5 + score)


@pytest.mark.parametrize(
    ("labels", "positive"),
    [((0, 1), None), ((-1, 1), None), ((False, True), None), ((2, 1), 1), (("no", "yes"), "yes")],
)
@quiet
def test_risk_labels_of_any_kind_give_the_same_floors(rows, labels, positive):
    risk, y = rows
    cert = sf.certify(risk, [labels[i] for i in y.astype(int)], sf.Monotone(positive))
    assert cert.classes.tolist() == sorted(labels)
    plain = sf.certify(risk, y, sf.Monotone()).class_floors(risk)
    assert np.array_equal(cert.floor(risk, predictions=labels[1]), plain[:, 1])
    assert np.array_equal(cert.ceiling(risk, predictions=labels[1]), 1 - plain[:, 0])


@pytest.mark.parametrize(
    ("labels", "positive", "message"),
    [
        (["a", "b"], None, "needs positive="),
        (["a", "b"], "A", "not among"),
        ([1, 2], None, "needs positive="),
        ([0, 1, 2], 1, "two labels"),
    ],
)
def test_risk_needs_to_know_its_positive_label(labels, positive, message):
    with pytest.raises(sf.InputError, match=message):
        sf.certify(range(len(labels)), labels, sf.Monotone(positive))


@quiet
@pytest.mark.parametrize(("seen", "classes"), [("legit", ["fraud", "legit"]), ("fraud", ["fraud"])])
def test_risk_with_one_class(seen, classes):
    cert = sf.certify(np.zeros(50), [seen] * 50, sf.Monotone("fraud"))
    assert (cert.classes.tolist(), cert.predict([0]).tolist()) == (classes, [seen])
    assert 0.8 < cert.floor([0])[0] < 1
