"""`sampled=`: rows kept at known rates by their true label."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surefloor as sf
from surefloor.certificate.sampling import Sampling, tilt_down, tilt_up
from tests.validity import DELTA, RUNS, holds

RATES = {"legit": 0.1}


def payments(rng, rows, worse=1.0, kept=0.1):
    risk = rng.random(rows)
    fraud = rng.random(rows) < worse * risk**3
    keep = fraud | (rng.random(rows) < kept)
    return risk[keep], np.where(fraud, "fraud", "legit")[keep]


@pytest.fixture
def cert(rng):
    return sf.certify(*payments(rng, 100_000), sf.Monotone("fraud"), sampled=RATES, target=0.8)


@given(st.floats(1e-12, 1), st.floats(1e-9, 1e9))
def test_odds_are_rounded_to_the_safe_side(chance, factor):
    p, k = Fraction(chance), Fraction(factor)
    exact = k * p / (k * p + 1 - p)
    assert factor == 1 or float(tilt_down(chance, factor)) <= exact <= float(
        tilt_up(chance, factor)
    )


@given(
    st.lists(st.floats(0.01, 1), min_size=4, max_size=4),
    st.lists(st.floats(0.01, 1), min_size=3, max_size=3),
)
def test_the_factors_bracket_every_mix_of_labels(chances, rates):
    sampling, kept = Sampling.of(dict(enumerate(rates))), np.multiply(chances, [*rates, 1])
    for label in range(4):
        true, seen = (part[label] / np.delete(part, label).sum() for part in (chances, kept))
        for keeping in (sampling.keeping(label), sampling.keeping(None)):
            assert (
                keeping.min_odds_factor * (1 - 1e-9)
                <= seen / true
                <= keeping.max_odds_factor * (1 + 1e-9)
            )


def test_floors_are_those_of_the_kept_rows_with_their_odds_undone(rng):
    (risk, label), new = payments(rng, 5000), np.linspace(0, 1, 50)
    kept, true = (
        sf.certify(risk, label, sf.Monotone("fraud"), sampled=rates, target=None).class_floors(new)
        for rates in (None, RATES)
    )
    assert true / (1 - true) == pytest.approx(kept / (1 - kept) * [0.1, 10])


def test_has_power_and_is_saved(cert, tmp_path):
    cert.save(tmp_path / "sampled.sfc")
    loaded = sf.load(tmp_path / "sampled.sfc")
    # The truth reaches the target below 0.585 and above 0.928.
    assert loaded.accept([0.5, 0.6, 0.92, 0.98]).tolist() == [True, False, False, True]
    assert "10% of 'legit'" in str(loaded.guarantee)
    assert "sampling rate" in str(loaded.explain(0.1))


def test_rows_as_they_come_are_no_shift(cert, rng):
    assert cert.accept(rng.random(5000)).any()  # a warning would be an error here


def test_the_audit_and_the_plan_allow_for_the_rates(cert, rng):
    everyone = sf.audit(cert, *payments(rng, 50_000, kept=1))
    thinned = sf.audit(cert, *payments(rng, 50_000), sampled=RATES)
    assert (everyone.passed, thinned.passed) == (True, True)
    assert "not sampled" in str(everyone)
    assert thinned.accepted_share == pytest.approx(everyone.accepted_share, abs=0.02)
    assert thinned.accepted_accuracy == pytest.approx(everyone.accepted_accuracy, abs=0.01)
    assert sf.audit(cert, *payments(rng, 50_000, worse=0.7), sampled=RATES).verdict == "failed"
    plan = sf.plan(*payments(rng, 100_000), positive="fraud", sampled=RATES, target=0.8)
    assert plan.accepted_share == pytest.approx(everyone.accepted_share, abs=0.04)
    assert plan.rows_needed > 5 * sf.plan(target=0.8).rows_needed


def test_the_audit_raises_few_false_alarms_at_the_floors(cert, rng):
    risk = np.repeat([0.1, 0.99], 2000)
    legit, fraud = cert.floor([0.1, 0.99])

    def fails():
        is_fraud = rng.random(4000) < np.repeat([1 - legit, fraud], 2000)
        keep = is_fraud | (rng.random(4000) < 0.1)
        labels = np.where(is_fraud, "fraud", "legit")[keep]
        return sf.audit(cert, risk[keep], labels, sampled=RATES, alpha=DELTA).verdict == "failed"

    assert holds(sum(fails() for _ in range(RUNS)), RUNS, DELTA)


def test_classes_together_get_a_note_and_lower_floors(rng):
    risk, label = payments(rng, 50_000)
    outputs, options = np.column_stack([risk, 1 - risk]), {"classes": ["fraud", "legit"]}
    apart = sf.certify_outputs(outputs, label, sampled=RATES, per_class=True, **options)
    with pytest.warns(sf.SurefloorWarning, match="per_class=True"):
        together = sf.certify_outputs(
            outputs, label, sampled=RATES, target=None, per_class=False, **options
        )
    assert together.floor([[0.05, 0.95]]) < 0.95 <= apart.floor([[0.05, 0.95]])


@pytest.mark.parametrize(
    ("assumption", "sampled", "message"),
    [
        (sf.Monotone("fraud"), {"Legit": 0.1}, "names 'Legit', but the labels are"),
        (sf.Monotone("fraud"), {"legit": 10}, "such as 0.1"),
        (sf.Monotone("fraud"), {"legit": 0}, "such as 0.1"),
        (sf.Monotone("fraud"), 0.1, "each label's rate"),
        (sf.Lipschitz(1), RATES, "Grid does not work with sampled="),
    ],
)
def test_bad_rates_are_named(rng, assumption, sampled, message):
    with pytest.raises(sf.InputError, match=message):
        sf.certify(*payments(rng, 100), assumption, sampled=sampled)


@pytest.mark.filterwarnings("ignore:no prediction")
def test_the_rate_counts_even_if_no_row_of_its_label_is_left():
    cert = sf.certify(
        np.linspace(0, 1, 200), ["fraud"] * 200, sf.Monotone("fraud"), sampled={"legit": 0.002}
    )
    assert 0 < cert.floor([1])[0] < 0.2


@pytest.mark.filterwarnings("ignore:none of these rows is predicted as .c.")
def test_an_audit_of_classes_together_holds_no_class_to_their_floor(rng):
    def rows(count, kept):
        predicted = np.where(rng.random(count) < 0.9, "a", "b")
        label = np.where((predicted == "b") & (rng.random(count) < 0.4), "c", predicted)
        keep = (label != "a") | (rng.random(count) < kept)
        return np.zeros(keep.sum()), label[keep], predicted[keep]

    score, label, predicted = rows(50_000, 1)
    cert = sf.certify_scores(score, label == predicted)
    score, label, predicted = rows(50_000, 0.01)
    assert not sf.audit(cert, score, label, predictions=predicted, sampled={"a": 0.01}).failures


def test_a_rate_for_a_label_that_is_never_predicted_gets_a_note():
    with pytest.warns(sf.SurefloorWarning, match="'Legit', which is never predicted"):
        sf.certify_scores(
            [1] * 9,
            [1] * 9,
            predictions=["legit"] * 9,
            per_class=True,
            sampled={"Legit": 0.1},
            target=None,
        )
