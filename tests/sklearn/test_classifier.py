"""The scikit-learn wrapper."""

import pickle
import tracemalloc
from typing import ClassVar

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.decomposition import TruncatedSVD
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import surefloor as sf
from tests.validity import DELTA, RUNS, holds

quiet = pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")


def animals(count):
    X, y = make_blobs(count, centers=[[0, 0], [4, 0], [0, 4]], random_state=0)
    return X, np.array(["ant", "bee", "cat"])[y]


@pytest.fixture(scope="module")
def blobs():
    return animals(4000)


@pytest.fixture(scope="module")
def texts():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=1500)
    words = [["bad", "dull", "film", "plot"], ["good", "fun", "film", "plot"]]
    return [" ".join(rng.choice(words[label], 5)) for label in y], y


@quiet
@parametrize_with_checks([sf.CertifiedClassifier(LogisticRegression())])
def test_passes_the_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), LogisticRegression()),
        GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, cv=2),
        RidgeClassifier(),
        SVC(),
        lightgbm.LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_wraps_any_classifier(model):
    # The split follows the rows' last bits, which vary by processor: with this many rows,
    # splits accept about 70 to 85%.
    X, y = animals(10_000)
    wrapper = clone(sf.CertifiedClassifier(model)).fit(X[:8000], y[:8000])
    wrapper, X, y = pickle.loads(pickle.dumps(wrapper)), X[8000:], y[8000:]
    accepted, table, right = wrapper.accept(X), wrapper.decide(X), wrapper.predict(X) == y
    assert accepted.mean() > 0.6
    assert right.mean() < 0.99 < right[accepted].mean()
    assert table["prediction"].to_list() == wrapper.predict(X).tolist()
    assert np.array_equal(table["floor"], wrapper.predict_floor(X))
    assert hasattr(wrapper, "predict_proba") == hasattr(model, "predict_proba")
    assert wrapper.decide([[30, 0]])["reason"][0] == "outlier"


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_match_by_name_and_a_bad_row_stops_nothing(blobs, frame):
    X, y = blobs
    table = frame({"a": X[:, 0], "b": X[:, 1]})
    wrapper = sf.CertifiedClassifier(LogisticRegression()).fit(
        table, pd.Series(y, index=range(4000, 0, -1))
    )
    plain = sf.CertifiedClassifier(LogisticRegression()).fit(X, y)
    assert wrapper.predict_floor(table[["b", "a"]]) == pytest.approx(
        plain.predict_floor(X), abs=0.01
    )
    with pytest.raises(sf.InputError, match="lacks the column 'b'"):
        wrapper.predict_floor(table[["a"]])
    for rows, reasons in (([np.nan, -1.0], ["bad value", ""]), ([np.inf], ["bad value"])):
        with pytest.warns(sf.SurefloorWarning, match="1 row"):
            assert wrapper.decide(frame({"a": rows, "b": rows}))["reason"].to_list() == reasons


def test_row_order_changes_nothing(blobs):
    X, y = blobs
    order = np.argsort(y)
    model = KNeighborsClassifier(15)  # its own fit does not depend on the order, to the last bit
    fits = [sf.CertifiedClassifier(model).fit(X[rows], y[rows]) for rows in (order, order[::-1])]
    assert np.array_equal(fits[0].predict_floor(X), fits[1].predict_floor(X))


@pytest.mark.filterwarnings("ignore:many rows have copies")
def test_text_skips_the_signals_with_a_note_unless_embedded(texts):
    model = make_pipeline(CountVectorizer(), MultinomialNB())
    with pytest.warns(sf.SurefloorWarning, match="pass embed="):
        plain = sf.CertifiedClassifier(model).fit(*texts)
    assert plain.accept(["good fun good", "film"]).tolist() == [True, False]
    backward = sf.CertifiedClassifier(model, signals=False).fit(texts[0][::-1], texts[1][::-1])
    assert np.array_equal(backward.predict_floor(texts[0]), plain.predict_floor(texts[0]))
    embed = make_pipeline(CountVectorizer(), TruncatedSVD(3, random_state=0))
    embedded = sf.CertifiedClassifier(model, embed=embed).fit(*texts)
    assert embedded.decide(["good fun good film fun", "good " * 30])["reason"].to_list() == [
        "",
        "outlier",
    ]
    with pytest.raises(sf.InputError, match="sparse"):
        sf.CertifiedClassifier(model, embed=CountVectorizer()).fit(*texts)
    with pytest.raises(sf.InputError, match="embed="):
        sf.CertifiedClassifier(model, signals=True).fit(*texts)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_mixed_table_reaches_the_model_untouched(texts, frame):
    table = frame({"review": texts[0], "stars": np.arange(1500) % 5})
    columns = make_column_transformer((CountVectorizer(), "review"), (StandardScaler(), ["stars"]))
    wrapper = sf.CertifiedClassifier(make_pipeline(columns, LogisticRegression()), signals=False)
    assert wrapper.fit(table, texts[1]).accept(table).mean() > 0.6


@quiet
def test_a_very_wide_sparse_matrix_is_never_made_dense():
    y = np.arange(100) % 2
    X = sparse.csr_array((np.ones(100), (np.arange(100), y * 999_999)), shape=(100, 10**6))
    tracemalloc.start()
    accepted = sf.CertifiedClassifier(MultinomialNB(), target=0.8).fit(X, y).accept(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert accepted.all()
    assert peak < 200e6  # dense, half of it would take 400 MB


@quiet
def test_a_model_that_memorises_is_certified_on_other_rows(rng):
    X, y = rng.normal(size=(2000, 3)), rng.integers(2, size=2000)
    assert sf.CertifiedClassifier(KNeighborsClassifier(1)).fit(X, y).predict_floor(X).max() < 0.55


def test_a_frozen_model_is_not_trained_and_overlap_is_noticed(blobs):
    X, y = blobs
    model = LogisticRegression().fit(X[:1000], y[:1000])
    wrapper, before = sf.CertifiedClassifier(FrozenEstimator(model)), model.coef_.copy()
    plain = sf.CertifiedClassifier(FrozenEstimator(model), signals=False)
    assert plain.fit(X[1000:], y[1000:]).certificate_.guarantee.rows == 3000
    wrapper.fit(X[1000:], y[1000:], reference=(X[:1000], y[:1000]))
    assert wrapper.decide([[30, 0]])["reason"][0] == "outlier"
    assert np.array_equal(model.coef_, before)
    with pytest.warns(sf.SurefloorWarning, match="also training rows") as caught:
        wrapper.fit(X, y, reference=(X[:1000], y[:1000]))
    assert len(caught) == 1
    assert wrapper.certificate_.guarantee.rows <= 3000


class Spy(TransformerMixin, BaseEstimator):
    seen: ClassVar[set] = set()

    def fit(self, X, y):
        Spy.seen.update(X[:, 0])
        self.fitted_ = True
        return self

    def transform(self, X):
        return X


def test_steps_inside_the_wrapper_never_see_the_certifying_labels(blobs):
    search = GridSearchCV(
        make_pipeline(Spy(), LogisticRegression()), {"logisticregression__C": [1, 2]}, cv=2
    )
    wrapper = sf.CertifiedClassifier(search, embed=Spy(), signals=False, train_size=0.25).fit(
        *blobs
    )
    assert len(Spy.seen) + wrapper.certificate_.guarantee.rows == 4000
    assert 900 < len(Spy.seen) < 1100


class Contrary(LogisticRegression):
    def predict(self, X):
        return np.where(np.asarray(X)[:, 0] < -1, "bee", super().predict(X))


def test_the_floor_is_for_the_label_that_predict_returns(blobs):
    wrapper = sf.CertifiedClassifier(Contrary(), signals=False).fit(*blobs)
    assert wrapper.predict_proba([[-2, 0]]).max() > 0.99
    assert wrapper.predict_floor([[-2, 0]])[0] < 0.05


def test_groups_and_predicted_classes(blobs):
    X, y = blobs
    wrapper = sf.CertifiedClassifier(LogisticRegression(), per_class=True, target=0.9)
    wrapper.fit(X, y, by=np.arange(4000) % 2)
    assert "the group and the predicted class" in wrapper.certificate_.guarantee.given
    assert wrapper.decide([[5, 0]] * 2, by=[1, 2])["reason"].to_list() == ["", "unseen group"]


def test_an_assumption_gives_floors_for_the_models_labels():
    X, y = sf.distributions.gaussians().sample(5000, 0)
    assumption = sf.Lipschitz(4, scale="log-odds")
    wrapper = sf.CertifiedClassifier(LogisticRegression(), assumption=assumption).fit(X, y)
    assert np.array_equal(
        wrapper.predict_floor(X),
        sf.certify(X, y, assumption).floor(X, predictions=wrapper.predict(X)),
    )
    by_risk = sf.CertifiedClassifier(
        LogisticRegression(), assumption=sf.Monotone(), target={0: 0.99, 1: 0.9}
    )
    assert by_risk.fit(X, y).accept([[-3, 0], [0, 0], [3, 0]]).tolist() == [True, False, True]
    assert by_risk.certificate_.guarantee.rows < 2700


def test_misuse_is_named(blobs):
    with pytest.raises(NotFittedError):
        sf.CertifiedClassifier(SVC()).predict_floor([[0, 0]])
    with pytest.raises(sf.InputError, match="'ovr'"):
        sf.CertifiedClassifier(SVC(decision_function_shape="ovo")).fit(*blobs)
    with pytest.raises(sf.InputError, match="FrozenEstimator"):
        sf.CertifiedClassifier(SVC()).fit(*blobs, reference=blobs)
    with pytest.raises(sf.InputError, match="train_size"):
        sf.CertifiedClassifier(SVC(), train_size=1).fit(*blobs)


def test_the_default_seed_does_not_bias_the_split_of_repeated_rows(rng):
    wrapper, X = (
        sf.CertifiedClassifier(DummyClassifier(), target=None, delta=DELTA, signals=False),
        np.full((1500, 1), 3.0),
    )
    floors = [wrapper.fit(X, rng.random(1500) < 0.85).predict_floor(X[:1])[0] for _ in range(RUNS)]
    assert holds(sum(floor > 0.85 for floor in floors), RUNS, DELTA)


def test_an_assumption_about_an_embedding_says_so(blobs):
    options = {"embed": StandardScaler(), "target": 0.5}
    wrapper = sf.CertifiedClassifier(
        LogisticRegression(), assumption=sf.Lipschitz(9, scale="log-odds"), **options
    )
    assert "the output of embed" in wrapper.fit(*blobs).certificate_.guarantee.assumption
    with pytest.raises(sf.InputError, match="unlabeled"):
        wrapper.set_params(assumption=sf.Margin(1, unlabeled=[[0, 0]])).fit(*blobs)


@quiet
def test_one_bad_row_stops_no_kind_of_batch(blobs, texts):
    X, y = blobs
    mixed = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": "u"})
    encode = make_column_transformer(
        (CountVectorizer(analyzer="char"), "kind"), remainder="passthrough"
    )
    gappy = np.where(np.arange(4000)[:, None] % 50 == [0, -1], np.nan, X)
    for model, fit, new in [
        (
            make_pipeline(encode, LogisticRegression()),
            (mixed, y),
            pd.DataFrame({"a": [5, np.nan, 5], "b": 0, "kind": ["u", "u", None]}),
        ),
        (
            LogisticRegression(),
            (sparse.csr_array(X), y),
            sparse.csr_array([[5, 0], [np.nan, 0], [0, np.inf]]),
        ),
        (make_pipeline(CountVectorizer(), MultinomialNB()), texts, ["good fun good", None, np.nan]),
        (
            make_pipeline(SimpleImputer(), LogisticRegression()),
            (gappy, y),
            [[np.nan, 7], [5, np.nan], [np.inf, 0]],
        ),
    ]:
        reasons = sf.CertifiedClassifier(model).fit(*fit).decide(new)["reason"]
        assert reasons.to_list() == ["", "bad value", "bad value"]


def test_the_wrapper_can_be_audited_and_reported(blobs):
    X, y = blobs
    wrapper = sf.CertifiedClassifier(LogisticRegression()).fit(X[:3000], y[:3000])
    result = sf.audit(wrapper, X[3000:], y[3000:])
    assert result.accepted_share == wrapper.accept(X[3000:]).mean()
    assert sf.report(wrapper, X[3000:], y[3000:]).audit == result
    assert result.passed
    assert not sf.audit(wrapper, X[3000:], y[:1000]).passed


def test_a_failed_refit_leaves_no_certificate(blobs):
    wrapper = sf.CertifiedClassifier(LogisticRegression()).fit(*blobs)
    with pytest.raises(sf.AssumptionRefuted):
        wrapper.set_params(assumption=sf.Margin(9)).fit(*blobs)
    with pytest.raises(NotFittedError):
        wrapper.predict_floor(blobs[0])
