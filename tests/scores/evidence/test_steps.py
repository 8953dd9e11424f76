"""Finding each row's step, by either search."""

import re
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surefloor as sf
from surefloor.scores.evidence import steps
from surefloor.scores.evidence.steps import Steps
from tests.validity import exceeds

SCORES = st.sampled_from([-1e300, -0.0, 0.0, 5e-324, 0.5, 1.0]) | st.integers(-9, 9).map(float)


@pytest.mark.parametrize("rows_a_group", [0, 10**6], ids=["group by group", "together"])
@given(
    edges=st.sets(st.tuples(st.integers(0, 3), SCORES), max_size=40),
    rows=st.lists(st.tuples(st.integers(-1, 4), SCORES), min_size=2, max_size=30),
)
def test_a_row_gets_the_last_step_of_its_group_that_it_reaches(rows_a_group, edges, rows):
    edges = sorted(edges)
    group = np.array([own for own, _ in edges], dtype=np.int64)
    edge = np.array([at for _, at in edges], dtype=np.float64)
    expected = [
        max((n for n, (own, at) in enumerate(edges) if own == code and at <= score), default=-1)
        for code, score in rows
    ]
    codes, scores = map(np.array, zip(*rows, strict=True))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(steps, "_ROWS_A_GROUP", rows_a_group)
        found = Steps(group, edge, edge, group, edge, group, group).find(scores, codes)
    assert found.tolist() == expected


def test_labelling_as_many_rows_as_advised_usually_gets_some_accepted(rng):
    def fit(rows, best):
        score = rng.random(rows)
        correct = rng.random(rows) < 0.7 + (best - 0.7) * np.minimum(2 * score, 1)
        with warnings.catch_warnings(action="ignore"):
            return sf.certify_scores(score, correct)

    helped = []
    for best in rng.uniform(0.93, 0.99, 200):
        advice = re.search(r"roughly (\d+) times", "".join(fit(1000, best).notes))
        if advice:
            helped.append(fit(1000 * int(advice[1]), best).accept([1.0])[0])
    assert len(helped) > 20
    # A third of these models never meet the target, and their best rows can still be lucky.
    assert not exceeds(len(helped) - sum(helped), len(helped), 0.2)
