"""What reaches the model's own fit."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.datasets import make_blobs
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import surefloor as sf

X, Y = make_blobs(600, centers=[[0, 0], [4, 0], [0, 4]], random_state=0)
WEIGHTS, PATIENTS = np.arange(600.0), np.arange(600) // 3


def wrap(model, **settings):
    return sf.CertifiedClassifier(model, target=None, signals=False, **settings)


class Pool:
    """Like CatBoost's: it has a shape, and only its own model can read it."""

    def __init__(self, rows, labels):
        self._rows, self.shape = rows, rows.shape


class Recording(LogisticRegression):
    def fit(self, X, y, sample_weight=None, **parameters):
        self.rows_, self.weights_, self.parameters_ = X, sample_weight, parameters
        return super().fit(X, y)

    def predict_proba(self, X):
        return super().predict_proba(X._rows if isinstance(X, Pool) else X)


class Coarse(Recording):
    def predict_proba(self, X):
        return super().predict_proba(X).round(1)


def test_parameters_reach_the_training_rows_in_order_and_never_the_certificate():
    wrapper, apart = wrap(Recording()), [(X[:9] + 0.1, Y[:9])]
    with pytest.warns(sf.SurefloorWarning, match="sampled="):
        wrapper.fit(X, Y, sample_weight=WEIGHTS.tolist(), eval_set=apart, epochs=3)
    model = wrapper.estimator_
    assert len(model.rows_) < len(X)
    assert model.weights_ == sorted(model.weights_)
    assert np.array_equal(model.rows_, X[np.array(model.weights_, dtype=int)])
    assert model.parameters_["eval_set"] is apart
    assert model.parameters_["epochs"] == 3
    assert np.array_equal(wrapper.predict_floor(X), wrap(Recording()).fit(X, Y).predict_floor(X))


PACKINGS = {
    "bare": lambda X, y: X,
    "lists": lambda X, y: X.tolist(),
    "frame": lambda X, y: pd.DataFrame(X),
    "pair": lambda X, y: (X, y),
    "list of pairs": lambda X, y: [(X + 1, y), (X, y)],
    "tuple of pairs": lambda X, y: ((X, y),),
    "named pairs": lambda X, y: [("valid", X, y)],
    "dict": lambda X, y: {"valid": (X, y)},
    "pool": Pool,
    "pools": lambda X, y: [Pool(X, y)],
}


@pytest.mark.parametrize("packing", PACKINGS)
def test_certifying_rows_in_any_parameter_are_left_out(packing):
    pack, wrapper = PACKINGS[packing], wrap(Recording())
    for count in (30, 400):
        with pytest.warns(sf.SurefloorWarning, match="also in watch, so they were left out"):
            wrapper.fit(X, Y, watch=pack(X[:count], Y[:count]))
        trained = np.isin(X[:, 0], wrapper.estimator_.rows_[:, 0])
        assert wrapper.certificate_.guarantee.rows == np.sum(~trained[count:])
    wrapper.fit(X, Y, watch=pack(X[:200] + 0.1, Y[:200]))


def test_a_closed_container_is_never_cut_and_never_passes_unchecked():
    with pytest.raises(sf.InputError, match="X is a Pool"):
        wrap(Recording()).fit(Pool(X, Y), Y)
    with pytest.raises(sf.InputError, match=r"all the rows .* are also in eval_set"):
        wrap(Recording()).fit(X, Y, eval_set=Pool(X, Y))
    with pytest.raises(sf.InputError, match=r"^eval_set holds a Pool .* pass arrays"):
        wrap(Coarse()).fit(X, Y, eval_set=Pool(X[:99], Y[:99]))
    with pytest.warns(sf.SurefloorWarning, match="also in eval_set, so they were left out"):
        wrap(Coarse()).fit(X, Y, eval_set=[(X[:99], Y[:99])])
    with pytest.raises(sf.InputError, match=r"^recording__eval_set holds a Pool"):
        wrap(make_pipeline(StandardScaler(), Recording())).fit(X, Y, recording__eval_set=Pool(X, Y))


@pytest.mark.parametrize("name", ["eval_set", "valid_sets", "validation_data"])
def test_validation_rows_with_no_shape_are_refused(name):
    with pytest.raises(sf.InputError, match=f"^{name} holds a Dataset"):
        wrap(Recording()).fit(X, Y, **{name: [lightgbm.Dataset(X[:99], Y[:99])]})
    wrap(Recording()).fit(X, Y, eval_metric=object(), **{name: [("valid", X + 1, Y), None]})


@pytest.mark.skipif(lightgbm.__version__.startswith("4.6"), reason="eval_X came with LightGBM 4.7")
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_lightgbms_own_keywords():
    model = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1)
    with pytest.warns(sf.SurefloorWarning, match="also in eval_X"):
        wrap(model).fit(X, Y, eval_X=(X[:99],), eval_y=(Y[:99],))


class WatchedFolds(GroupKFold):
    def split(self, X, y=None, groups=None):
        assert np.array_equal(groups, X[:, -1])
        return super().split(X, y, groups)


@pytest.mark.filterwarnings("error:The groups parameter is ignored")
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("folds", [WatchedFolds(2), KFold(2), 2])
def test_a_search_gets_the_groups_if_it_splits_by_them(routing, folds):
    search = GridSearchCV(LogisticRegression(solver="newton-cholesky"), {"C": [1]}, cv=folds)
    for model in (search, make_pipeline("passthrough", search)):
        with config_context(enable_metadata_routing=routing):
            wrapper = wrap(model).fit(np.column_stack([X, PATIENTS]), Y, groups=PATIENTS)
        assert 80 < wrapper.certificate_.guarantee.rows < 120


@pytest.mark.parametrize(
    ("request_weights", "name"),
    [
        (lambda model: wrap(model.set_fit_request(sample_weight=True)), "sample_weight"),
        (lambda model: wrap(model.set_fit_request(sample_weight="cost")), "cost"),
        (lambda model: wrap(model).set_fit_request(sample_weight=True), "sample_weight"),
    ],
    ids=["model", "alias", "wrapper"],
)
def test_weights_can_be_requested_under_metadata_routing(request_weights, name):
    with config_context(enable_metadata_routing=True):
        wrapper = request_weights(Recording()).set_score_request(sample_weight=False)
        with pytest.warns(sf.SurefloorWarning, match="sampled="):
            found = cross_validate(
                wrapper, X, Y, cv=2, params={name: WEIGHTS}, return_estimator=True
            )
    model = found["estimator"][0].estimator_
    assert np.array_equal(model.rows_, X[model.weights_.astype(int)])


@pytest.mark.parametrize("nested", [False, True])
def test_a_model_that_declines_the_weights_never_gets_them(nested):
    with config_context(enable_metadata_routing=True):
        model = Recording().set_fit_request(sample_weight=False)
        wrapper = wrap(make_pipeline(model) if nested else model).fit(X, Y, sample_weight=WEIGHTS)
    assert (wrapper.estimator_[0] if nested else wrapper.estimator_).weights_ is None


def test_a_frozen_model_takes_no_weights():
    wrapper = sf.CertifiedClassifier(FrozenEstimator(LogisticRegression().fit(X, Y)))
    with pytest.raises(sf.InputError, match="sampled="):
        wrapper.fit(X, Y, sample_weight=np.ones(len(Y)))
