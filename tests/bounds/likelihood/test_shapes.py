"""The exact minimum and the ellipsoid, against a general-purpose optimiser."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from surefloor.bounds.likelihood.ellipsoid import Ellipsoid, least_curvature
from surefloor.bounds.likelihood.exact import Exact
from tests.bounds.likelihood import naive, samples

SAMPLES = [
    samples.plain,
    samples.rare_column,
    samples.separated,
    samples.collinear,
    samples.heavy_tailed,
]


@pytest.mark.parametrize("count", [12, 300])
@pytest.mark.parametrize("sample", SAMPLES)
def test_the_exact_minimum_is_just_under_the_optimisers(sample, count):
    rows, limit, inside = samples.plausible_set(*sample(count))
    low, high = Exact(rows, limit, inside / 2).bounds(rows[:5])
    found = np.concatenate([low, -high])
    wanted = np.array([naive.least(rows, limit, point) for point in (*rows[:5], *-rows[:5])])
    assert (found <= wanted).all()
    assert (wanted > -50).any()
    assert (wanted - found)[wanted > -50].max() < 0.01


def test_the_dual_bound_holds_however_poor_the_search():
    rows, limit, inside = samples.plausible_set(*samples.plain(100))
    rng = np.random.default_rng(0)
    weights = inside + rng.normal(size=(300, 4)) * np.geomspace(1e-3, 10, 300)[:, None]
    # Each query is nearly the one that its weights are best for, so the bound is nearly tight.
    queries = expit(-weights @ rows.T) @ rows + rng.normal(size=(300, 4)) * 0.3
    bound = Exact(rows, limit, inside).dual_bound(queries, weights, 0 * weights, np.ones(300))
    for query, found in zip(queries[::10], bound[::10], strict=True):
        assert found <= naive.least(rows, limit, query)


def test_the_batch_changes_no_bound():
    rows, limit, inside = samples.plausible_set(*samples.rare_column(200))
    exact = Exact(rows, limit, inside / 2)
    together = expit(exact.bounds(rows))[:, :10]
    alone = np.hstack([expit(exact.bounds(row[None])) for row in rows[:10]])
    np.testing.assert_allclose(alone, together, atol=1e-9, rtol=0)


@given(st.floats(-40, 40), st.floats(0.01, 100))
def test_the_least_curvature_lies_under_the_loss(margin, radius):
    change = np.linspace(-radius, radius, 201)
    above = np.logaddexp(0, -margin - change) - np.logaddexp(0, -margin) + expit(-margin) * change
    curvature = least_curvature(np.array([margin]), np.array([radius]))[0]
    slack = above - curvature * change**2 / 2
    assert slack.min() > -1e-12
    assert min(slack[0], slack[-1]) < 1e-9


@pytest.mark.parametrize(("count", "gap"), [(100, 3), (5000, 0.05)])
@pytest.mark.parametrize("sample", [samples.plain, samples.rare_column, samples.collinear])
def test_the_ellipsoid_lies_outside_the_set_and_near_it(sample, count, gap):
    rows, limit, inside = samples.plausible_set(*sample(count))
    outer = Ellipsoid.around(rows, limit, inside).bounds(rows[:20])
    exact = Exact(rows, limit, inside / 2).bounds(rows[:20])
    # The exact bounds are themselves up to 0.002 outside.
    assert (outer[0] <= exact[0] + 0.002).all()
    assert (outer[1] >= exact[1] - 0.002).all()
    known = np.isfinite(outer[0])
    assert np.median(exact[0][known] - outer[0][known]) < gap


def test_the_ellipsoid_knows_nothing_along_a_separating_column():
    rows, limit, inside = samples.plausible_set(*samples.rare_column(2000))
    low, high = Ellipsoid.around(rows, limit, inside).bounds(rows)
    assert np.isinf(low).sum() == np.isinf(high).sum() == 2000 // 50


def test_labels_without_noise_have_no_ellipsoid():
    assert Ellipsoid.around(*samples.plausible_set(*samples.separated(500))) is None
