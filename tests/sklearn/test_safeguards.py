"""What the wrapper notices in its rows and its model, and the columns that it reads from X."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import surefloor as sf

RNG = np.random.default_rng(0)
X = RNG.normal(size=(3000, 3))
Y = (X[:, 0] + RNG.normal(0, 0.3, 3000) > 0).astype(int)
RELEASED = Path(__file__).parents[1] / "released"


def frozen_wrapper(model):
    frozen = FrozenEstimator(model.fit(X[:500], Y[:500]))
    return sf.CertifiedClassifier(frozen, signals=False, target=0.8).fit(X[500:], Y[500:])


@pytest.mark.parametrize("model", [LogisticRegression(), RandomForestClassifier(3, random_state=0)])
@pytest.mark.parametrize("pickled", ["never", "before", "after"])
def test_a_model_that_is_retrained_in_place_is_refused(model, pickled):
    wrapper = frozen_wrapper(clone(model))
    assert pickle.loads(pickle.dumps(wrapper)).accept(X).any()
    if pickled == "before":
        wrapper = pickle.loads(pickle.dumps(wrapper))
    wrapper.estimator.estimator.fit(X[:50], Y[:50])
    if pickled == "after":
        wrapper = pickle.loads(pickle.dumps(wrapper))
    for ask in (wrapper.accept, wrapper.predict_floor, lambda new: sf.audit(wrapper, new, Y)):
        with pytest.raises(sf.InputError, match=r"has changed .* call fit again"):
            ask(X)
    assert wrapper.fit(X[500:], Y[500:]).accept(X).any()


def test_a_released_wrapper_is_watched_too():
    wrapper = pickle.loads((RELEASED / "pickles/v3/wrapper.pickle").read_bytes())
    points = RNG.random((200, 2))
    assert wrapper.accept(points).any()
    wrapper.estimator_.fit(points, np.where(points[:, 1] > 0.5, "up", "down"))
    with pytest.raises(sf.InputError, match="has changed"):
        wrapper.accept(points)


def test_a_model_that_answers_at_random_is_not_taken_for_a_changed_one():
    wrapper = sf.CertifiedClassifier(DummyClassifier(strategy="stratified"), target=None)
    assert wrapper.fit(X, Y).predict_floor(X).max() < 0.6


def test_neither_the_pickle_nor_the_certificate_holds_a_row():
    wrapper = sf.CertifiedClassifier(LogisticRegression()).fit(X, Y)
    wrapper.accept(X)
    saved = pickle.dumps(wrapper)
    assert not any(cell.tobytes() in saved for cell in X[:, 1])
    kept = wrapper.certificate_._fit.parts[0].reference
    restored = kept.known.points * kept.scale + kept.mean
    assert np.linalg.norm(restored[:, None] - X, axis=2).min() > 1e-3
    assert len(restored) <= len(X) / 2 / 5 + 20


def test_two_predicted_classes_are_each_proven():
    wrapper = sf.CertifiedClassifier(LogisticRegression(), signals=False)
    assert "predicted class" in wrapper.fit(X, Y).certificate_.guarantee.given
    wrapper.set_params(per_class=False)
    assert "predicted class" not in wrapper.fit(X, Y).certificate_.guarantee.given


@pytest.mark.parametrize("jitter", [0, 1e-4])
def test_copies_count_as_one_unit(jitter, rng):
    noisy = np.where(rng.random(600) < 0.25, 1 - Y[:600], Y[:600])
    copies = np.repeat(X[:600], 5, axis=0) + rng.normal(0, jitter, (3000, 3))
    wrapper = sf.CertifiedClassifier(LogisticRegression(), signals=False, target=None)
    with pytest.warns(sf.SurefloorWarning, match="counted as one unit"):
        wrapper.fit(copies, np.repeat(noisy, 5))
    assert 250 < wrapper.certificate_.guarantee.rows < 350


def test_labels_that_a_frozen_model_made_are_refused():
    model = LogisticRegression(C=0.01).fit(X[:500], Y[:500])
    wrapper = sf.CertifiedClassifier(FrozenEstimator(model), signals=False)
    with pytest.raises(sf.InputError, match="trust_labels=True"):
        wrapper.fit(X, model.predict(X))
    assert wrapper.set_params(trust_labels=True).fit(X, model.predict(X)).accept(X).any()


@pytest.mark.parametrize("options", [{}, {"signals": False}, {"assumption": sf.Monotone()}])
def test_a_limit_on_misses_raises_the_cut_off(options):
    def missed(**limit):
        wrapper = sf.CertifiedClassifier(LogisticRegression(), target=0.6, **options, **limit)
        wrongly_accepted = wrapper.fit(X, Y).accept(X) & (wrapper.predict(X) != Y)
        return wrongly_accepted[Y == 1].mean()

    assert missed(max_miss={1: 0.015}) < 0.015 < missed()


def test_a_frozen_model_gets_a_second_opinion():
    # Where the third column is large the model is confidently wrong.
    y = np.where(X[:, 2] > 1, 1 - Y, Y)
    frozen = FrozenEstimator(LogisticRegression().fit(X[:500], Y[:500]))
    wrapper = sf.CertifiedClassifier(frozen, target=0.9).fit(X[500:], y[500:])
    assert wrapper.accept([[2, 0, 0], [2, 0, 2]]).tolist() == [True, False]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_by_groups_and_context_may_name_columns(frame):
    rows = np.arange(3000)
    table = frame({"a": X[:, 0], "b": X[:, 1], "site": rows % 2, "patient": rows // 2})
    model = make_pipeline(make_column_transformer(("passthrough", ["a"])), LogisticRegression())
    wrapper = sf.CertifiedClassifier(model, target=0.8, signals=False)
    named = clone(wrapper).fit(table, Y, by="site", groups="patient", context=["b"])
    about = {"by": table["site"], "context": table[["b"]]}
    wrapper.fit(table, Y, groups=table["patient"], **about)
    assert np.array_equal(named.predict_floor(table), wrapper.predict_floor(table, **about))
    audit = sf.audit(named, table[:900], Y[:900], unit=table["patient"][:900])
    assert audit.accepted_share == pytest.approx(named.accept(table[:900]).mean(), abs=0.05)
    with pytest.raises(sf.InputError, match="leave by= out"):
        named.accept(table, by=rows % 2)
    with pytest.raises(sf.InputError, match="by= names 'sight', but X has only"):
        named.fit(table, Y, by="sight")


def test_the_id_of_a_new_unit_makes_no_outlier():
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "patient": np.arange(3000)})
    model = make_pipeline(make_column_transformer(("passthrough", ["a"])), LogisticRegression())
    wrapper = sf.CertifiedClassifier(model, target=0.8).fit(table, Y, groups="patient")
    new = pd.DataFrame({"a": [1.5, 30], "b": 0, "patient": 10**6})
    assert wrapper.decide(new)["reason"].to_list() == ["", "outlier"]


def test_pandas_output_keeps_the_index():
    table = pd.DataFrame(X, columns=list("abc"), index=np.arange(3000)[::-1])
    wrapper = sf.CertifiedClassifier(LogisticRegression()).set_output(transform="pandas")
    decided = clone(wrapper).fit(table, Y).decide(table[100:200])
    assert decided.index.equals(table.index[100:200])
    plain = wrapper.set_output(transform="default").fit(table, Y).decide(table[100:200])
    assert decided.to_dict("list") == plain.to_dict(as_series=False)


class Remembering(TransformerMixin, BaseEstimator):
    """Like a projection of many columns, it shows more of its own rows than of new ones."""

    def fit(self, X, y=None):
        self.seen_ = X[:, 0]
        return self

    def transform(self, X):
        return np.column_stack([X[:, 1], np.where(np.isin(X[:, 0], self.seen_), X[:, 2], 0)])


@pytest.mark.filterwarnings("ignore:no prediction reaches the target")
def test_embed_is_never_fitted_on_rows_that_certify():
    model = FrozenEstimator(LogisticRegression().fit(X[:500], Y[:500]))
    y = np.where(X[:, 2] > 0.7, RNG.integers(2, size=len(X)), model.predict(X))
    wrapper = sf.CertifiedClassifier(model, embed=Remembering()).fit(X[500:], y[500:])
    assert not wrapper.accept(X[:500]).any()  # they are 88% right, and nothing tells which
    assert 400 < len(wrapper.embed_.seen_) < 600
    turned = clone(wrapper).fit(X[:499:-1], y[:499:-1])
    assert np.array_equal(turned.embed_.seen_, wrapper.embed_.seen_)


@pytest.mark.parametrize(
    "embed", [FunctionTransformer(), FrozenEstimator(Remembering().fit(X[:9]))]
)
def test_an_embed_that_learns_nothing_costs_no_row(embed):
    model = FrozenEstimator(LogisticRegression().fit(X[:500], Y[:500]))
    wrapper = sf.CertifiedClassifier(model, embed=embed, target=None).fit(X[500:900], Y[500:900])
    assert wrapper.certificate_.guarantee.rows == 400


def test_checks_find_the_units_in_the_column_that_groups_named():
    frame = pd.DataFrame(X, columns=list("abc")).assign(patient=np.arange(3000) // 3)
    model = make_pipeline(make_column_transformer(("passthrough", ["a"])), LogisticRegression())
    wrapper = sf.CertifiedClassifier(model, target=0.8, per_class=False)
    wrapper.fit(frame[:2100], Y[:2100], groups="patient")
    new = frame[2100:]
    assert sf.audit(wrapper, new, y=Y[2100:]).rows == 300
    assert sf.audit(wrapper, new, y=Y[2100:], unit=new["patient"] // 2).rows == 150
