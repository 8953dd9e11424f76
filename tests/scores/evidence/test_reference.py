"""The fast path against the method written out naively, and its invariances."""

import math
import warnings
from collections import Counter
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import surefloor as sf
from benchmarks.baselines import all_pairs_band
from surefloor.certificate import Settings, as_certificate
from surefloor.certificate.profile import out_of_range
from surefloor.data import batches as bulk
from surefloor.data.batches import Stream, in_memory
from surefloor.scores import fitting
from surefloor.scores.evidence import bins, target_test
from surefloor.scores.evidence.steps import windows
from surefloor.scores.fitting import fit_curves
from surefloor.scores.groups.right import RightPrediction
from surefloor.scores.intake.arguments import Intake
from surefloor.scores.intake.extractor import ScoredRows, ScoreExtractor

pytestmark = pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")


def sample(seed, rows, levels):
    rng = np.random.default_rng(seed)
    score = rng.integers(levels, size=rows) / levels
    return score, rng.random(rows) < 0.6 + 0.45 * score


def naive_band(score, correct, delta, query):
    values, counts = np.unique(score, return_counts=True)
    runs = [
        (values[stop - 1], correct[(score >= values[start]) & (score <= values[stop - 1])])
        for start, stop in zip(*windows(np.append(0, np.cumsum(counts))), strict=True)
    ]
    scale = [int(math.log2(len(run)) / math.log2(1.5)) for _, run in runs]
    sizes, floors = Counter(scale), np.zeros(len(query))
    for (edge, run), own in zip(runs, scale, strict=True):
        alpha, s, k = delta / len(sizes) / sizes[own], run.sum(), len(run)
        bound = stats.beta.ppf(alpha, s, k - s + 1) if s > 1 else s * alpha / k
        floors[query >= edge] = np.maximum(floors[query >= edge], bound)
    return floors


def naive_threshold(score, correct, target, alpha):
    smallest = min(0.9, 6 / math.sqrt(len(score) * (1 - target) / target))
    removed = np.geomspace(smallest, 0.95, 12)
    q, weights = 1 - (1 - target) * (1 - removed), (1 / removed) / (1 / removed).sum()

    def wealth(walk):
        right, wrong = walk.sum(), (~walk).sum()
        return weights @ ((q / target) ** right * ((1 - q) / (1 - target)) ** wrong)

    # The rows by falling score, each tie in the order that the fit drew.
    counts = bins.tally(in_memory(ScoredRows(score, correct)), 0).bins[0]
    owner, rows, hits = target_test._in_pieces(counts, 0)
    assert (rows == 1).all()
    assert np.array_equal(np.bincount(owner, hits), counts.hits)
    score, correct = counts.high[owner][::-1], hits[::-1] == 1

    values, passed = np.unique(score), np.inf
    for top in values[::-1]:
        walk = correct[score <= top]
        if not any(wealth(walk[:end]) >= 1 / alpha for end in range(1, len(walk) + 1)):
            break
        passed = top
    return passed


@given(st.integers(0, 10**6), st.integers(1, 400), st.integers(1, 40), st.sampled_from([0.7, 0.9]))
def test_matches_the_naive_method(seed, rows, levels, target):
    score, correct = sample(seed, rows, levels)
    query = np.concatenate([np.unique(score), np.linspace(-0.1, 1.1, 20)])
    query = query[~out_of_range(query, score.min(), score.max())]
    with patch.object(fitting, "GUARD", fitting.Stage(None, {})):
        banded = sf.certify_scores(score, correct, target=None)
        targeted = sf.certify_scores(score, correct, target=target)
    assert banded.floor(query) == pytest.approx(naive_band(score, correct, 0.05, query), abs=1e-9)
    mirrored = 1 - naive_band(-score, ~correct, 0.05, -query)
    assert banded.ceiling(query) == pytest.approx(mirrored, abs=1e-9)

    tested = target * (query >= naive_threshold(score, correct, target, 0.045))
    expected = np.maximum(tested, naive_band(score, correct, 0.005, query))
    floors = targeted.floor(query)
    assert floors == pytest.approx(expected, abs=1e-9)


@given(st.lists(st.integers(1, 10**6), min_size=1, max_size=60))
def test_windows_are_distinct_runs_that_include_all_rows(counts):
    starts, stops = windows(np.append(0, np.cumsum(counts)))
    runs = list(zip(starts.tolist(), stops.tolist(), strict=True))
    assert len(set(runs)) == len(runs)
    assert all(0 <= start < stop <= len(counts) for start, stop in runs)
    assert (0, len(counts)) in runs


def test_a_large_batch_is_answered_like_its_rows_alone(rng):
    cert = sf.certify_scores(*sample(0, 5000, 1000))
    query = np.concatenate([rng.integers(-5, 1005, 40_000) / 1000, [np.nan, np.inf, -np.inf]])
    pieces = [cert.floor(part) for part in np.array_split(query, 40)]
    assert np.array_equal(cert.floor(query), np.concatenate(pieces))


def saved(cert, path):
    cert.save(path)
    return path.read_bytes()


@given(
    st.integers(0, 10**6), st.lists(st.integers(0, 600), max_size=6), st.sampled_from([16, 2**15])
)
def test_neither_row_order_nor_batching_changes_a_byte(tmp_path_factory, seed, cuts, most_bins):
    path = tmp_path_factory.getbasetemp() / "order.sfc"
    rng = np.random.default_rng(seed)
    score, correct = sample(seed, 600, 300)
    score[score == 0] *= rng.choice([-1, 1], (score == 0).sum())
    by = rng.choice(["a", "b", "b ", "c"], 600, p=[0.7, 0.1, 0.1, 0.1])
    order = rng.permutation(600) if seed % 2 else np.argsort(correct)
    batches = [
        ScoreExtractor().scored(False, score[rows], correct[rows], by=by[rows])
        for rows in np.split(order, sorted(cuts))
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bins, "MAX_BINS", most_bins)
        patch.setattr(bins, "MIN_BINS_A_GROUP", 4)
        patch.setattr(bulk, "ENOUGH_CELLS", int(rng.choice([0, 0, 400, 10**6])))
        whole = saved(sf.certify_scores(score, correct, by=by), path)
        assert saved(as_certificate(fit_batches(in_memory(*batches))), path) == whole


def test_a_pooled_bin_counts_only_from_its_far_edge(monkeypatch):
    monkeypatch.setattr(bins, "MAX_BINS", 8)
    monkeypatch.setattr(bins, "MIN_BINS_A_GROUP", 8)
    score = np.linspace(0, 1, 20_000)
    cert = sf.certify_scores(score, score > 0.5, target=None)
    assert cert.floor(score[score <= 0.5]).max() == 0
    assert cert.ceiling(score[score > 0.5]).min() == 1
    assert cert.floor([1])[0] > 0.99


def test_rows_that_change_between_passes_are_refused():
    passes = iter([[0.1, 0.2], [0.1, 0.2], [0.1, 0.3]])  # a look at the first batch, then two
    stream = Stream(lambda: [ScoreExtractor().scored(False, next(passes), [1, 1])])
    with warnings.catch_warnings(), pytest.raises(sf.InputError, match="changed between"):
        as_certificate(fit_batches(stream))


def test_the_all_pairs_baseline_reproduces_published_values():
    score = np.repeat([0.2, 0.5, 0.8], [20, 30, 50])
    correct = np.concatenate([np.arange(k) < s for s, k in [(4, 20), (18, 30), (48, 50)]])
    floors = all_pairs_band(score, correct, 0.05)([0.2, 0.5, 0.8])
    assert floors == pytest.approx([0.03396611, 0.34778523, 0.82369901], abs=1e-8)


@given(st.integers(0, 10**6))
def test_the_baseline_prunes_no_run_that_matters(seed):
    score, correct = sample(seed, 150, 25)
    values = np.unique(score)
    alpha = 0.05 / (len(values) ** 2 + len(values))
    runs = [
        (high, correct[(score >= low) & (score <= high)])
        for high in values
        for low in values[values <= high]
    ]
    s, k = np.array([(run.sum(), len(run)) for _, run in runs]).T
    bounds, highs = (
        np.nan_to_num(stats.beta.ppf(alpha, s, k - s + 1)),
        np.array([high for high, _ in runs]),
    )
    expected = [bounds[highs <= value].max() for value in values]
    assert all_pairs_band(score, correct, 0.05)(values) == pytest.approx(expected, abs=1e-9)


def fit_batches(batches):
    return fit_curves(Intake(RightPrediction(ScoreExtractor()), batches), Settings())


def test_a_tie_is_walked_in_a_uniform_order():
    tie = bins.Bins(np.ones(1), np.ones(1), np.array([5]), np.array([2]))
    orders = Counter(tuple(target_test._in_pieces(tie, seed)[2]) for seed in range(1000))
    assert len(orders) == 10
    assert stats.chisquare(list(orders.values())).pvalue > 0.001
