"""Models whose scores or training take another form."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import surefloor as sf

X, Y = make_blobs(600, centers=[[0, 0], [4, 0], [0, 4]], random_state=0)
BINARY = (Y == 1).astype(int)
PAIRS = SVC(decision_function_shape="ovo")


def floors(model, y, **settings):
    wrapper = sf.CertifiedClassifier(model, target=None, **settings)
    return wrapper.fit(X, y).predict_floor(X)


@pytest.mark.parametrize(
    "model",
    [
        PAIRS,
        make_pipeline(StandardScaler(), PAIRS),
        GridSearchCV(SVC(), {"decision_function_shape": ["ovo"]}, cv=2),
    ],
    ids=["bare", "pipeline", "search"],
)
@pytest.mark.parametrize("frozen", [False, True])
def test_margins_for_pairs_of_classes_are_refused(model, frozen):
    with pytest.raises(sf.InputError, match="decision_function_shape='ovr'"):
        floors(FrozenEstimator(model.fit(X, Y)) if frozen else model, Y)


def test_such_a_model_is_fine_where_it_only_sees_two_classes():
    assert floors(OneVsRestClassifier(PAIRS), Y).max() > 0.8


class Sigmoid(LogisticRegression):
    def predict_proba(self, X):
        return super().predict_proba(X)[:, 1:]


def test_one_column_from_predict_proba_is_two_classes():
    assert np.array_equal(floors(Sigmoid(), BINARY), floors(LogisticRegression(), BINARY))


@pytest.mark.parametrize("names", [(1, 2), ("no", "yes"), ("spam", "ham")])
@pytest.mark.parametrize("per_class", [False, True])
def test_the_spelling_of_the_labels_changes_no_floor(names, per_class):
    model = KNeighborsClassifier(15)  # its scores are the same, to the last bit, in any class order
    expected = floors(model, BINARY, per_class=per_class)
    assert expected.max() > 0.8
    found = floors(model, np.array(names)[BINARY], per_class=per_class)
    assert np.array_equal(found, expected)


def test_one_hot_labels():
    assert np.array_equal(
        floors(LogisticRegression(), np.eye(3)[Y]), floors(LogisticRegression(), Y)
    )
