"""`shape="unimodal"`, and the notes and refutations that point to it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, ClassifierMixin

import surefloor as sf
from surefloor.certificate import Policy, fit_of
from surefloor.scores import fitting
from surefloor.scores.view import StepView

QUIET = pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")


def drawn(rng, places, chances, rows=20_000):
    score = rng.random(rows)
    return score, rng.random(rows) < np.interp(score, places, chances)


@QUIET
@given(
    st.lists(
        st.tuples(st.integers(0, 9), st.booleans(), st.integers(0, 1)), min_size=1, max_size=30
    )
)
def test_on_few_rows_it_is_the_lesser_of_two_fits_at_half_delta(rows):
    score, hit, by = (np.array(column) for column in zip(*rows, strict=True))
    new, groups = np.tile(np.arange(-1, 10.5, 0.5), 2), np.repeat([0, 1], 23)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fitting, "GUARD", fitting.Stage(None, {}))
        patch.setattr("surefloor.scores.sample.FEWEST_TO_NAME", 1)
        both = sf.certify_scores(score, hit, by=by, shape="unimodal", target=0.4, delta=0.4)
        rising = sf.certify_scores(score, hit, by=by, target=0.4, delta=0.2)
        falling = sf.certify_scores(score, hit, by=by, reverse=True, target=0.4, delta=0.2)
    expected = np.minimum(rising.floor(new, by=groups), falling.floor(new, by=groups))
    assert np.array_equal(both.floor(new, by=groups), expected)


def test_the_falling_side_is_tested_from_its_anchor_up(rng):
    score, hit = drawn(rng, [0, 0.5, 0.92, 1], [0.3, 0.97, 0.97, 0.85], 5000)
    falling = fit_of(sf.certify_scores(score, hit, shape="unimodal", target=0.9)).curves.falling
    step = falling.first_reaching(0, 0.9)
    assert falling.floor[step] == 0.9  # from the test, and not from the band
    assert np.quantile(score, 0.895) < -falling.edge[step] < 0.96


def test_it_accepts_the_peak_and_not_the_top(rng, tmp_path):
    score, correct = drawn(rng, [0, 0.5, 0.8, 1], [0.5, 0.99, 0.99, 0.7])
    sf.certify_scores(score, correct, shape="unimodal", target=0.9).save(tmp_path / "peak.sfc")
    cert = sf.load(tmp_path / "peak.sfc")
    assert cert.accept([0.3, 0.6, 0.95, 1.1]).tolist() == [False, True, False, False]
    assert (cert.ceiling(score) == 1).all()
    assert "one peak" in cert.guarantee.assumption
    top = cert.explain(0.95)
    assert top.floor == cert.floor([0.95])[0]
    assert top.window[0] >= 0.95
    assert top.rows == ((top.window[0] <= score) & (score <= top.window[1])).sum()

    (side,) = Policy.of(fit_of(cert)).view(StepView).sides
    low, high = side.accepted_span(0)
    assert np.array_equal(cert.accept(score), (low <= score) & (score <= high))
    assert side.accepted_rows(0) == cert.accept(score).sum()
    plan = sf.plan(score, correct, shape="unimodal", target=0.9)
    assert plan.accepted_share == cert.accept(score).mean()
    assert plan.accepted_share < plan.estimates[10] < 0.46  # the truth allows 0.454


def test_a_dip_refutes_it(rng):
    with pytest.raises(sf.AssumptionRefuted, match=r"one peak.*on either side.*by="):
        sf.certify_scores(*drawn(rng, [0, 0.2, 0.4, 1], [0.9, 0.6, 0.9, 0.9]), shape="unimodal")


@pytest.mark.parametrize(
    ("places", "chances", "remedy"),
    [
        ([0, 0.4, 1], [0.3, 0.99, 0.75], 'then falls, assume shape="unimodal"'),
        ([0, 1], [0.99, 0.5], "reverse=True"),
        ([0, 0.5, 1], [1, 0.5, 0.95], "probability of one class.*--risk"),
    ],
)
def test_a_refutation_gives_the_remedy_for_its_cause(rng, places, chances, remedy):
    with pytest.raises(sf.AssumptionRefuted, match=remedy):
        sf.certify_scores(*drawn(rng, places, chances))


class SureOfOne(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.array([False, True])
        return self

    def predict_proba(self, X):
        return np.column_stack([1 - X, 1 + X]) / 2

    def predict(self, X):
        return np.ones(len(X), bool)


def test_the_wrapper_is_never_told_to_reverse(rng):
    score, y = drawn(rng, [0, 0.2, 1], [0.9, 0.99, 0.5])
    model = sf.CertifiedClassifier(SureOfOne(), signals=False, target=0.9)
    with pytest.raises(sf.AssumptionRefuted, match="unimodal") as refusal:
        model.fit(score[:, None], y)
    assert "reverse" not in str(refusal.value)
    model.set_params(shape="unimodal").fit(score[:, None], y)
    assert model.accept(np.array([[0.2], [0.9]])).tolist() == [True, False]


def test_bad_shapes_are_named():
    with pytest.raises(sf.InputError, match="shape='peak' must be one of"):
        sf.certify_scores([1], [1], shape="peak")
