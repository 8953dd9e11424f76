"""Probabilities and logits, and what a certificate makes of them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import surefloor as sf


@pytest.fixture
def outputs(rng):
    logits = rng.normal(size=(4000, 3)) * 5
    proba = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    return logits, proba, (rng.random((4000, 1)) > proba.cumsum(axis=1)).sum(axis=1)


@pytest.mark.parametrize("labels", [[0, 1, 2], [1, 2, 3], [1, 0, -1], ["no", "yes", "NA"]])
def test_labels_of_any_kind_give_the_same_floors(outputs, labels):
    _, proba, y = outputs
    cert = sf.certify_outputs(proba, np.array(labels)[y], classes=labels, per_class=True)
    assert np.array_equal(
        cert.floor(proba), sf.certify_outputs(proba, y, per_class=True).floor(proba)
    )
    assert cert.decide(proba)["prediction"].to_list() == [labels[i] for i in proba.argmax(axis=1)]


def test_logits_and_their_probabilities_agree(outputs):
    logits, proba, y = outputs
    from_logits = sf.certify_outputs(logits + 1e3, y, kind="logits")
    assert from_logits.floor(logits + 1e3) == pytest.approx(
        sf.certify_outputs(proba, y).floor(proba)
    )


def test_a_class_that_was_never_predicted_has_no_floor(outputs):
    _, proba, y = outputs
    kept = (y != 1) & (proba.argmax(axis=1) != 1)
    cert = sf.certify_outputs(
        proba[kept], np.array(list("abc"))[y[kept]], classes=list("abc"), per_class=True
    )
    table = cert.decide([[0, 1, 0], [0, 0, 1]])
    assert table.select("prediction", "reason").rows() == [("b", "unseen group"), ("c", "")]


def test_a_label_that_the_model_does_not_know_counts_as_wrong(outputs):
    _, proba, y = outputs
    with pytest.warns(sf.SurefloorWarning, match="no prediction in these rows is 3, so"):
        cert = sf.certify_outputs(proba, np.where(y == 0, 3, y), target=None)
    assert cert.guarantee.rows == 4000
    assert cert.floor([[1, 0, 0]])[0] < 0.7
    with pytest.raises(sf.InputError, match=r"'a', 'b', 'c'.*0, 1, 2"):
        sf.certify_outputs(proba, np.array(list("abc"))[y])


def test_probabilities_must_be_probabilities():
    assert sf.certify_outputs([[0.333] * 3] * 3, [0, 1, 2], target=None).guarantee.rows == 3
    for bad in ([0.2, 0.3], [4.2, -1.3], [4.2, -3.2]):
        with pytest.raises(sf.InputError, match=r"row 1 .*probabilities"):
            sf.certify_outputs([[0.5, 0.5], bad], [0, 1])


def test_a_bad_row_of_outputs_gets_floor_0(outputs):
    cert = sf.certify_outputs(*outputs[1:])
    with pytest.warns(sf.SurefloorWarning, match="3 rows"):
        floors = cert.floor([[1, 0, 0], [9, 0, 0], [np.nan, 1, 0], [np.inf, -np.inf, 1]])
    assert (floors > 0).tolist() == [True, False, False, False]


def test_the_floor_is_for_the_label_returned(outputs):
    _, proba, y = outputs
    by_top_class = sf.certify_outputs(proba, y)
    table = by_top_class.decide([[1, 0, 0]] * 3, predictions=[0, 1, 7])
    assert table["reason"].to_list() == ["", "uncovered prediction", "uncovered prediction"]
    returned = np.where(np.arange(4000) % 4, proba.argmax(axis=1), 1)
    cert = sf.certify_outputs(proba, y, predictions=returned)
    sure, unsure = cert.floor([[1, 0, 0]] * 2, predictions=[0, 1])
    assert unsure < 0.01 < 0.95 < sure
    with pytest.raises(sf.InputError, match="need predictions="):
        cert.floor(proba)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_columns_match_by_name(outputs, frame):
    _, proba, y = outputs
    table = frame({f"p_{name}": proba[:, i] for i, name in enumerate("abc")})
    labels, shuffled = np.array(list("abc"))[y], table[["p_c", "p_a", "p_b"]]
    for fitted in (table, proba):
        cert = sf.certify_outputs(fitted, labels, classes=list("abc"), per_class=True)
        assert cert.decide(shuffled).equals(cert.decide(proba))
    with pytest.raises(sf.InputError, match="lacks the column 'p_b'"):
        sf.certify_outputs(table, labels, classes=list("abc")).floor(table[["p_a", "p_c"]])
    with pytest.raises(sf.InputError, match="not in the order"):
        sf.certify_outputs(shuffled, labels, classes=list("abc"))


def test_each_class_has_its_own_target(outputs):
    _, proba, y = outputs
    cert = sf.certify_outputs(proba, y, target={0: 0.6, 1: 0.9, 2: 0.95})
    levels = np.array([0.6, 0.9, 0.95])[proba.argmax(axis=1)]
    assert "predicted class" in cert.guarantee.given
    assert np.array_equal(cert.accept(proba), cert.floor(proba) >= levels)


@pytest.mark.parametrize("classes", [[10, 20, 30], [0, 1, 2], [2, 0, 1]])
def test_numbered_columns_match_by_name_too(outputs, classes):
    _, proba, y = outputs
    frame = pd.DataFrame(proba, columns=classes)
    cert = sf.certify_outputs(frame, np.array(classes)[y])
    for order in (classes[::-1], sorted(classes)):
        assert cert.decide(frame[order]).equals(cert.decide(proba))
    assert cert.decide([[1, 0, 0]])["prediction"][0] == classes[0]


def test_a_label_kept_apart_from_a_class_is_not_right():
    cert = sf.certify_outputs([[1, 0]] * 1000, ["1", "1.0"] * 500, classes=["1", "2"], target=None)
    assert 0.4 < cert.floor([[1, 0]])[0] < 0.5
