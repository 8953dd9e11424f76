from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import bdtr

from surefloor.scores.evidence.target_test import SequentialTest, lowest_passing_walk
from surefloor.scores.segments.conditions import Condition, Segment, in_any
from surefloor.scores.segments.context import Kind, as_context
from surefloor.scores.segments.descent import descend, shuffled_ties
from tests.scores.segments.cases import CASES, draw
from tests.validity import exceeds, holds

ALPHA, RUNS = 0.2, 120


def context_of(codes):
    return as_context({f"c{place}": column for place, column in enumerate(codes.T)}, len(codes))


def eager(context, hit, target, level=0.05):
    """Takes every value with p < level."""
    found = []
    for column in context:
        codes = column.numbers.astype(int)
        p = bdtr(np.bincount(codes, hit), np.bincount(codes), target)
        values = np.flatnonzero(p < level)
        found += [Segment((Condition(column.name, Kind.NUMBER, str(v)),)) for v in values]
    return found


def naive(score, hit, context, target, alpha, search):
    """The proof, one position at a time. Rows are from the highest score down."""
    count, segments, searched, changes = len(score), [], 0, 0
    level, running, last, changed_at = 0.8 * alpha, True, ([], np.inf, count, 0.5), 0
    outside = np.ones(count, bool)
    for row in range(count):
        tested = row == 0 or score[row] < score[row - 1]
        if row % (count // 40) == 0:
            checkpoint = row
            before = list(segments)
            for segment in before:
                others = [other for other in segments if other != segment]
                alone = (segment.mask(context) & ~in_any(others, context, count))[:row]
                if alone.sum() >= 5 and hit[:row][alone].mean() >= target:
                    segments = others
            changed = segments != before
            outside = ~in_any(segments, context, count)
            above = np.flatnonzero(outside[:row])[::-1]
            if changed or (~hit[above]).sum() > 1.15 * searched:
                found = search(tuple(c[above] for c in context), hit[above], target)
                segments = segments + found
                changed |= bool(found)
                outside = ~in_any(segments, context, count)
                searched = (outside & ~hit)[:row].sum()
            if changed:
                changes += 1
                changed_at = row
                tested = True
        if row == count // 5:
            level, tested, running = alpha * (1 if running else 0.2), tested or not running, True
        if tested and running:
            walk = hit[row:][outside[row:]]
            test = SequentialTest.of(target, level, max(1, outside[checkpoint:].sum()))
            if running := test.rejects(np.cumsum(walk), np.cumsum(~walk)).any():
                last = segments, score[row], outside[changed_at:].sum(), 0.5 ** (changes + 1)
    return last


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from([3, 12, 10**6]), st.sampled_from([0.6, 0.75]))
def test_it_matches_the_proof_step_by_step(seed, ties, target):
    rng = np.random.default_rng(seed)
    score, codes = rng.integers(ties, size=240) / ties, rng.integers(5, size=(240, 2))
    hit = rng.random(240) < np.where(codes[:, 0] == 0, 0.3, 0.7 + 0.3 * score)
    context, search = context_of(codes), partial(eager, level=0.2)
    found = descend(score, hit, context, target, 0.1, 0, search)
    down = shuffled_ties(score, hit, context, 0)[::-1]
    segments, *rest = naive(score[down], hit[down], context_of(codes[down]), target, 0.1, search)
    assert set(found.segments) == set(segments)
    assert [found.edge, len(found.fresh), found.share] == rest
    assert not in_any(segments, context, 240)[np.append(found.walk, found.fresh)].any()


def search_all_rows_and_refit(score, hit, context):
    kept = ~in_any(eager(context, hit, 0.9), context, len(hit))
    ties = score[kept].astype(int)
    rows, hits = (np.append(0, np.cumsum(np.bincount(ties, w))) for w in (None, hit[kept]))
    return lowest_passing_walk(rows, hits, 0.9, ALPHA) is not None


def accepts(score, hit, context):
    return descend(score, hit, context, 0.9, ALPHA, 0, eager).edge < np.inf


def false_acceptances(method, weak):
    """No score reaches the target, whatever is set aside."""
    rng, failures = np.random.default_rng(0), 0
    for _ in range(RUNS):
        score, hit, context = draw(rng, weak)
        failures += method(score, hit, as_context(context, len(hit)))
    return failures


@pytest.mark.parametrize("weak", CASES.values())
def test_just_under_the_target_it_seldom_accepts(weak):
    assert holds(false_acceptances(accepts, weak), RUNS, ALPHA)


def test_searching_all_rows_and_refitting_fails():
    assert exceeds(false_acceptances(search_all_rows_and_refit, 0), RUNS, ALPHA)


def test_a_weak_pair_that_fails_the_first_positions_is_set_aside():
    rng = np.random.default_rng(1)
    score, age, web = rng.integers(4, size=4000) * 1.0, rng.random(4000), rng.random(4000) < 0.5
    weak = web & (age > 0.7)
    hit = rng.random(4000) < np.where(weak, 0.2, 0.97)
    context = as_context({"web": web, "age": age, "noise": rng.integers(9, size=4000)}, 4000)
    assert descend(score, hit, context, 0.9, 0.05, 0, lambda *_: []).edge == np.inf
    found = descend(score, hit, context, 0.9, 0.05, 0)
    inside = in_any(found.segments, context, 4000)
    assert found.edge == 0
    assert inside[weak].mean() > 0.95
    assert inside[~weak].mean() < 0.1

    order = np.argsort(hit)
    again = descend(score[order], hit[order], tuple(c[order] for c in context[::-1]), 0.9, 0.05, 0)
    assert (in_any(again.segments, context, 4000) == inside).all()
