"""The label planner."""

import numpy as np
import pytest

import surefloor as sf

pytestmark = pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")


def test_the_fewest_rows_of_any_method():
    assert [sf.plan(target=target).fewest_rows for target in (0.95, 0.99)] == [59, 299]


@pytest.mark.parametrize(
    ("target", "groups"), [(0.9, 1), (0.95, 1), (0.99, 1), (0.999, 1), (0.95, 7)]
)
def test_the_rows_needed_are_exactly_enough(target, groups):
    def accepts(each):
        count = each * groups
        cert = sf.certify_scores(
            np.arange(count), np.ones(count), by=np.arange(count) % groups, target=target
        )
        return cert.accept([count], by=[0])[0]

    result = sf.plan(target=target, groups=groups)
    assert accepts(result.rows_a_group)
    assert not accepts(result.rows_a_group - 1)
    assert result.rows_needed == groups * result.rows_a_group


def draw(rng, count):
    score = rng.random(count)
    return score, rng.random(count) < np.minimum(0.99, 0.6 + score / 2)


def test_estimates_come_close_to_what_more_labels_buy(rng):
    planned, real = [], []
    for _ in range(5):
        score, correct = draw(rng, 10_000)
        result = sf.plan(score[:2000], correct[:2000], target=0.9)
        now = (
            sf.certify_scores(score[:2000], correct[:2000], target=0.9).accept(score[:2000]).mean()
        )
        assert result.accepted_share == now
        planned.append(result.estimates[5])
        real.append(sf.certify_scores(score, correct, target=0.9).accept(score).mean())
    assert np.mean(planned) == pytest.approx(np.mean(real), abs=0.04)
    assert "Estimates, not guarantees" in str(result)


def test_plans_for_a_risk_score(rng):
    risk = rng.random(3000)
    y, target = np.where(rng.random(3000) < risk, "yes", "no"), {"yes": 0.8, "no": 0.9}
    result = sf.plan(risk, y, positive="yes", target=target)
    cert = sf.certify(risk, y, sf.Monotone("yes"), target=target)
    assert result.accepted_share == cert.accept(risk).mean()
    assert result.accepted_share < result.estimates[10] < 0.3


def test_needs_a_target():
    with pytest.raises(sf.InputError, match="needs a target"):
        sf.plan(target=None)


def test_more_labels_are_never_said_to_accept_less(rng):
    for _ in range(6):
        result = sf.plan(*draw(rng, 400), target=0.9)
        shares = [result.accepted_share, *result.estimates.values()]
        assert shares == sorted(shares)
    lucky = sf.plan(np.ones(400), np.arange(400) >= 25, target=0.9)
    assert lucky.accepted_share == lucky.estimates[2] == 1


def test_it_allows_for_what_the_guard_lowers(rng):
    said = rng.choice(list("abcd"), 4000, p=[0.32, 0.32, 0.32, 0.04])
    rows = np.ones(4000), (said != "d") | (rng.random(4000) < 0.3)
    cert = sf.certify_scores(*rows, predictions=said, target=0.9)
    result = sf.plan(*rows, predictions=said, target=0.9)
    assert result.accepted_share == cert.accept(rows[0], predictions=said).mean() < 1
    assert result.estimates[10] == pytest.approx(result.accepted_share)
