"""The forms in which Python libraries return a model's outputs."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import surefloor as sf

CLASSES = np.array(["ant", "bee", "fly"])
_rng = np.random.default_rng(0)
LOGITS = _rng.normal(size=(500, 3)) * 5
PROBA = softmax(LOGITS, axis=1)
CODES = (LOGITS + _rng.gumbel(size=LOGITS.shape)).argmax(axis=1)
Y = CLASSES[CODES]
RANKED = [
    [{"label": str(CLASSES[at]), "score": row[at]} for at in np.argsort(-row)] for row in PROBA
]
PIPELINES = {
    "every class": RANKED,
    "top two": [row[:2] for row in RANKED],
    "top one": [row[0] for row in RANKED],
    "zero shot": [
        {"sequence": "", "labels": [e["label"] for e in row], "scores": [e["score"] for e in row]}
        for row in RANKED
    ],
    "maps": [{entry["label"]: entry["score"] for entry in row} for row in RANKED],
}


def certify(matrix, y=Y, **settings):
    return sf.certify_outputs(matrix, y, target=0.8, **settings)


@pytest.mark.parametrize("per_class", [False, True])
@pytest.mark.parametrize("outputs", PIPELINES.values(), ids=PIPELINES)
def test_a_pipelines_dicts_give_the_decisions_of_the_matrix(outputs, per_class):
    expected = certify(PROBA, classes=CLASSES, per_class=per_class).decide(PROBA)
    cert = certify(outputs, per_class=per_class)
    assert expected["floor"].max() > 0.8
    assert cert.decide(outputs).equals(expected)
    assert sf.audit(cert, outputs[:300], Y[:300]).accepted_tested == sum(
        expected["floor"][:300] >= 0.8
    )


@pytest.mark.parametrize("form", ["every class", "top one", "zero shot"])
def test_one_row_of_a_pipeline_is_explained(form):
    cert = certify(outputs := PIPELINES[form])
    assert cert.explain(outputs[3]).floor == cert.floor(outputs)[3] > 0


def test_a_class_that_the_fit_lacked_is_a_different_model():
    with pytest.raises(sf.InputError, match=r"'wasp'.*different model"):
        certify(RANKED).floor([[{"label": "wasp", "score": 1.0}]])


@pytest.mark.parametrize("form", ["every class", "top two"])
def test_a_row_with_no_usable_scores_gets_floor_0(form):
    sure, unknown = {"label": "ant", "score": 1.0}, {"label": "bee", "score": None}
    with pytest.warns(sf.SurefloorWarning, match="3 rows"):
        floors = certify(PIPELINES[form]).floor([[sure], [], None, [sure, unknown]])
    assert floors[0] > 0.8
    assert not floors[1:].any()


@pytest.mark.parametrize("kind", ["proba", "logits"])
@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_one_sigmoid_column_is_two_classes(kind, shape, rng):
    z = LOGITS[:, 0]
    y = np.where(rng.random(len(z)) < expit(z), "yes", "no")
    column, other = (expit(z), 1 - expit(z)) if kind == "proba" else (z, 0 * z)
    both = np.column_stack([other, column])
    expected = certify(both, y, classes=["no", "yes"], kind=kind).decide(both)
    cert = certify(column.reshape(shape), y, classes=["no", "yes"], kind=kind)
    assert expected["floor"].max() > 0.8
    assert pickle.loads(pickle.dumps(cert)).decide(column.reshape(shape)).equals(expected)


def test_a_fit_on_two_columns_never_takes_one_for_a_sigmoid():
    cert = certify([[0.1, 0.9]] * 100, [1] * 100)
    with pytest.raises(sf.InputError, match="1 column but the fit had 2"):
        cert.floor([0.1, 0.9])


@pytest.mark.parametrize(
    "y",
    [np.eye(3)[CODES], np.eye(3, dtype=int)[CODES].tolist(), pd.get_dummies(Y, "y").iloc[:, ::-1]],
    ids=["array", "lists", "frame in another order"],
)
def test_one_hot_labels_are_the_classes_of_their_columns(y):
    cert = certify(PROBA, y, classes=CLASSES)
    assert np.array_equal(cert.floor(PROBA), certify(PROBA, classes=CLASSES).floor(PROBA))
    assert sf.audit(cert, PROBA[:300], y[:300]).passed


def test_several_labels_a_row_are_refused():
    with pytest.raises(sf.InputError, match=r"row 1 .* not one-hot"):
        certify(PROBA[:2], [[1, 0, 0], [1, 1, 0]])
    with pytest.raises(sf.InputError, match="certify_scores as correct"):
        certify(PROBA[:2], [["ant"], ["ant", "bee"]])


def test_a_logit_of_minus_infinity_is_probability_0():
    masked, tiny = (np.where(PROBA < 0.001, low, LOGITS) for low in (-np.inf, -1e4))
    cert = certify(masked, CODES, kind="logits")
    assert np.array_equal(cert.floor(masked), certify(tiny, CODES, kind="logits").floor(tiny))
    with pytest.warns(sf.SurefloorWarning, match="2 rows"):
        assert not cert.floor([[-np.inf] * 3, [np.inf, 0, 0]]).any()
    with pytest.raises(sf.InputError, match="-inf in row 0"):
        certify([[-np.inf] * 3], [0], kind="logits")
