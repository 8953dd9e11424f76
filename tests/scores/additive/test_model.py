import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import rankdata

import surefloor as sf
from surefloor.bounds.likelihood.region import Halves, fit_region
from surefloor.scores.evidence.additive_model import Curve, Ranks, fit_table

SIZES = (2, 3)


def sample(rows, slope=4.0):
    rng = np.random.default_rng(0)
    score, codes = rng.random(rows), rng.integers(SIZES, size=(rows, 2))
    return score, rng.random(rows) < expit(slope * score + codes @ [0.5, -0.3]), codes


def test_it_matches_solving_at_every_edge(monkeypatch):
    # One limit, whatever the split.
    monkeypatch.setattr(Halves, "limit", lambda self, delta: 300.0)
    score, hit, codes = sample(801)
    score = score.round(2)  # ties
    table = fit_table(score, hit, codes, SIZES, 0.05, 0)
    rank = (rankdata(score) - 0.5) / len(score)
    knots = np.quantile(rank, [0, 0.25, 0.5, 0.75, 1])
    solved = Curve.on(Ranks(np.sort(score))).solved

    def columns(rank, codes):
        pieces = np.clip(rank[:, None], knots[:-1], knots[1:])
        bend = np.interp(rank, solved, np.log(np.minimum(solved / knots[1], 1)))
        return np.column_stack([pieces, bend, np.eye(2)[codes[:, 0]], np.eye(3)[codes[:, 1]]])

    region = fit_region(columns(rank, codes), hit, 0.05, 0, few_rows=len(hit))
    at_edges = np.array([rank[score == edge][0] for edge in table.edges])
    low, high = region.log_odds(columns(at_edges, np.tile([1, 2], (len(at_edges), 1))))
    right = np.maximum.accumulate(expit(low))
    wrong = np.maximum.accumulate((expit(-high) * (at_edges <= 7 / 8))[::-1])[::-1]
    for found, wanted in (table.right[-1], right), (table.wrong[-1], wrong):
        assert (found <= wanted + 0.0005).all()  # the solver's tolerance
        assert (found >= wanted - 0.02).all()


def test_a_combination_without_rows_gets_floors():
    score, hit, codes = sample(3000)
    kept = (codes != [1, 2]).any(axis=1)
    table = fit_table(score[kept], hit[kept], codes[kept], SIZES, 0.05, 0)
    assert (table.right[-1] <= expit(4 * table.edges - 0.1)).all()
    assert table.right[-1, -1] > 0.85


def test_a_combination_that_the_rows_do_not_determine_gets_none():
    score, hit, codes = sample(500)
    table = fit_table(score, hit, codes[:, [0, 0]], (2, 2), 0.05, 0)
    assert table.right.any(axis=1).tolist() == [True, False, False, True]
    assert not table.wrong[1:3].any()


@pytest.mark.parametrize("distinct", [1, 2, 3])
def test_a_few_distinct_scores_each_get_a_floor(distinct):
    score, hit, codes = sample(600)
    table = fit_table(np.floor(score * distinct), hit, codes, SIZES, 0.05, 0)
    assert table.edges.tolist() == list(range(distinct))
    assert (table.right[:, -1] > 0.5).all()


def test_a_score_that_runs_the_wrong_way_is_refuted():
    score, hit, codes = sample(2000)
    with pytest.raises(sf.AssumptionRefuted, match="falls"):
        fit_table(-score, hit, codes, SIZES, 0.05, 0)
