import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import surefloor as sf
from surefloor.features.version_space import HypothesisClass

X, NEW = [1, 2, 5, 6], [0, 3, 9]


class Answering:
    def __init__(self, answer):
        self.answer = answer

    def fits(self, X, y):
        return self.answer(X, y)


@pytest.mark.parametrize(
    ("labels", "positive"),
    [((0, 1), None), ((-1, 1), None), ((False, True), None), ((1, 2), 2), (("z", "a"), "a")],
)
def test_any_two_labels_give_the_same_floors(labels, positive):
    cert = sf.certify(X, np.repeat(labels, 2), sf.Realizable("thresholds", positive=positive))
    assert cert.floor(NEW).tolist() == [1, 0, 1]
    assert cert.predict([0, 9]).tolist() == list(labels)
    assert cert.guarantee.delta == 0


@pytest.mark.parametrize("hypotheses", ["thresholds", "boxes", "singletons", Answering(bool)])
def test_positive_is_required_where_it_matters(hypotheses):
    with pytest.raises(sf.InputError, match="positive="):
        sf.certify([1, 2], ["a", "b"], sf.Realizable(hypotheses))


@pytest.mark.parametrize("label", ["a", 0, 1, -1, 7, False])
def test_halfspaces_need_no_positive_even_with_one_label(label):
    cert = sf.certify([1, 3], [label, label], sf.Realizable("halfspaces"))
    assert cert.floor([0, 2, 4], predictions=label).tolist() == [0, 1, 0]


def test_an_approximation_error_is_refused_with_the_reason():
    with pytest.raises(sf.InputError, match=r"Proposition 2.*Lipschitz.*certify_scores"):
        sf.Realizable("halfspaces", approximation_error=0.01)


@pytest.mark.parametrize("hypotheses", ["circles", [], [3], 7, Answering, [DecisionTreeClassifier]])
def test_what_is_no_class_is_refused(hypotheses):
    with pytest.raises(sf.InputError, match="hypotheses"):
        sf.Realizable(hypotheses)


def test_the_wrong_shape_of_problem_is_refused():
    with pytest.raises(sf.InputError, match="one feature"):
        sf.certify([[1, 2]], [1], sf.Realizable("thresholds"))
    with pytest.raises(sf.InputError, match="two labels"):
        sf.certify([1, 2, 3], [0, 1, 2], sf.Realizable("halfspaces"))


def test_zero_and_minus_zero_are_one_point():
    with pytest.raises(sf.AssumptionRefuted):
        sf.certify([0.0, -0.0], [0, 1], sf.Realizable("singletons"))
    assert sf.certify([0.0], [1], sf.Realizable("singletons")).predict([-0.0]) == 1


def test_a_users_class_must_answer_true_or_false():
    assert isinstance(Answering(bool), HypothesisClass)
    with pytest.raises(sf.InputError, match="True or False"):
        sf.certify(X, [0, 0, 1, 1], sf.Realizable(Answering(lambda X, y: None)))


def test_a_class_that_contradicts_itself_proves_nothing():
    cert = sf.certify(X, [0, 0, 1, 1], sf.Realizable(Answering(lambda X, y: len(X) <= 4)))
    assert not cert.class_floors(NEW).any()
    assert "allows no label" in str(cert.explain(3))


def test_a_list_takes_many_labels_and_models_fitted_on_frames():
    train = pd.DataFrame({"a": [0, 10, 20], "b": [0, 0, 0]})
    models = [DecisionTreeClassifier().fit(train + shift, ["x", "y", "z"]) for shift in (0, 2, 30)]
    cert = sf.certify(train[["b", "a"]][:2], ["x", "y"], sf.Realizable(models))
    new = pd.DataFrame({"a": [1, 6, 12, 25], "b": 0})
    expected = [[1, 0, 0], [0, 0, 0], [0, 1, 0], [0, 0, 1]]
    assert cert.class_floors(new).tolist() == expected
    models[0].fit(train, ["z", "z", "z"])
    assert cert.class_floors(new).tolist() == expected


def test_a_rule_written_for_one_row_is_refused():
    with pytest.raises(sf.InputError, match="a label a row"):
        sf.certify(X, [1, 1, 1, 1], sf.Realizable([lambda row: row.sum() > 3]))


def test_rules_that_return_other_labels_are_told_so():
    with pytest.raises(sf.InputError, match="return the labels themselves"):
        sf.certify(X, ["a", "a", "b", "b"], sf.Realizable([lambda X: X[:, 0] > 3]))


@pytest.mark.parametrize("hypotheses", [[lambda X: X[:, 0] > 3], Answering(lambda X, y: True)])
def test_a_users_code_is_never_saved(hypotheses, tmp_path):
    cert = sf.certify(X, [0, 0, 1, 1], sf.Realizable(hypotheses))
    with pytest.raises(sf.InputError, match="your own code"):
        cert.save(tmp_path / "c.sfc")
    assert not list(tmp_path.iterdir())


def test_a_certificate_is_shared_between_threads_and_processes(rng):
    points, *batches = rng.normal(size=(5, 200, 4))
    cert = sf.certify(points, points[:, 0] > 0, sf.Realizable("halfspaces"))
    with ThreadPoolExecutor(4) as pool:
        floors = list(pool.map(cert.floor, batches))
    copy = pickle.loads(pickle.dumps(cert))
    points[:] = 0
    np.testing.assert_array_equal(floors, [copy.floor(batch) for batch in batches])
    np.testing.assert_array_equal(floors[0], cert.floor(batches[0]))
