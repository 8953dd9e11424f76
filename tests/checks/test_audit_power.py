"""An audit gives no false comfort: it looks at the top and at ties, and needs accepted rows."""

import numpy as np
import pytest

import surefloor as sf
from surefloor.certificate import Policy, Query, fit_of
from surefloor.checks import sets
from surefloor.checks.audit import judge
from surefloor.checks.evidence import Evidence
from surefloor.checks.outcomes import Outcomes
from surefloor.data.batches import in_memory


@pytest.fixture
def cert(rng):
    score = rng.random(20_000)
    return sf.certify_scores(score, rng.random(20_000) < np.where(score > 0.3, 0.975, 0.7))


def drawn(rng, score, short):
    return rng.random(len(score)) < np.where(score > 0.3, 0.975, 0.7) - 0.15 * short


def test_a_fall_at_the_very_top_fails(cert, rng):
    score = rng.random(10_000)
    result = sf.audit(cert, score, drawn(rng, score, score > 0.98))
    assert {check.kind for check in result.failures} == {"end"}
    assert "the highest 2% of scores" in str(result)


def test_a_new_block_of_ties_fails(cert, rng):
    score = np.append(rng.random(10_000), [0.6] * 150)
    result = sf.audit(cert, score, drawn(rng, score, score == 0.6))
    assert [check.where for check in result.failures] == ["rows scored 0.6"]


@pytest.mark.parametrize("most_scores", [2**17, 300])
def test_batching_changes_no_check(cert, rng, monkeypatch, most_scores):
    monkeypatch.setattr(sets, "_MOST_SCORES", most_scores)
    score = np.append(rng.random(1000), [0.6] * 50)
    correct, policy = drawn(rng, score, 0), Policy.of(fit_of(cert))
    parts = [Evidence(Query(score[p]), None, correct[p]) for p in np.split(np.argsort(correct), 10)]
    batched = judge(policy, Outcomes.over(policy, in_memory(*parts)), 0.05)
    assert str(batched) == str(sf.audit(cert, score, correct))
    assert any(check.kind == "tie" for check in batched.checks) == (most_scores > 1000)


@pytest.mark.filterwarnings("ignore:the score distribution has shifted")
def test_the_review_queue_alone_does_not_pass(cert, rng):
    score = rng.random(5000) * 0.29
    result = sf.audit(cert, score, drawn(rng, score, 0))
    assert (result.verdict, result.accepted_tested) == ("too few rows", 0)
    assert "0 accepted rows among 5,000" in result.summary


def test_the_shortfall_is_where_the_audit_starts_to_fail():
    cert = sf.certify_scores([0.9] * 101, [True] * 101)
    result = sf.audit(cert, [0.9] * 400, [True] * 400)
    errors = round(400 * (0.05 + result.least_shortfall))
    verdicts = [
        sf.audit(cert, [0.9] * 400, np.arange(400) >= k).verdict for k in (errors - 1, errors)
    ]
    assert verdicts == ["passed", "failed"]
    assert "tested 400 accepted rows" in result.summary


def test_the_rows_of_the_fit_do_not_pass():
    cert = sf.certify_scores([0.9] * 400, [True] * 400)
    with pytest.warns(sf.SurefloorWarning, match="used for the fit"):
        result = sf.audit(cert, [0.9] * 400, [True] * 400)
    assert (result.passed, result.same_rows) == (False, True)
