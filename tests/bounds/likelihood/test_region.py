import numpy as np
import pytest
from scipy.special import expit

import surefloor as sf
from surefloor.bounds.likelihood import region
from surefloor.bounds.likelihood.ellipsoid import Ellipsoid
from surefloor.bounds.likelihood.exact import Exact
from surefloor.bounds.likelihood.region import Halves, fit_region, floor_of
from tests.bounds.likelihood import samples


def fit(X, y, **keywords):
    return fit_region(X, y, 0.05, 0, **keywords)


def test_row_order_and_the_names_of_the_labels_change_nothing():
    X, y = samples.plain(300)
    X = X.round()  # copies with different labels
    low, high = fit(X, y).log_odds(X[:10])
    order = np.argsort(y)
    np.testing.assert_array_equal(fit(X[order], y[order]).log_odds(X[:10]), (low, high))
    np.testing.assert_allclose(fit(X, ~y).log_odds(X[:10]), (-high, -low), atol=1e-9)


def test_units_copies_and_constants_cost_nothing():
    X, y = samples.collinear(2000)
    found = fit(X, y)
    assert found.basis.rank == 4
    plain = samples.plain(2000)[0]
    np.testing.assert_allclose(found.log_odds(X[:20]), fit(plain, y).log_odds(plain[:20]), atol=0.2)


@pytest.mark.parametrize(("column", "value"), [(3, 1.0), (4, 7 + 1e-12), (0, 1e300)])
def test_a_point_off_the_span_has_no_bounds(column, value):
    X, y = samples.collinear(30)
    points = X[:2].copy()
    points[0, column] = value
    low, high = fit(X, y).log_odds(points)
    assert (low[0], high[0]) == (-np.inf, np.inf)
    assert np.isfinite([low[1], high[1]]).all()


def test_more_columns_than_rows_say_nothing_of_new_points():
    X, y = samples.plain(15, width=20)
    low, high = fit(X[:10], y[:10]).log_odds(X[10:])
    assert (low == -np.inf).all()
    assert (high == np.inf).all()


def test_one_far_row_does_not_spoil_the_others():
    X, y = samples.plain(1000)
    clean = fit(X, y).log_odds(X[1:20])
    X[0, 0], y[0] = 1e9, True
    np.testing.assert_allclose(fit(X, y).log_odds(X[1:20]), clean, atol=0.3)


def test_a_column_that_is_almost_zero_in_most_rows_is_used():
    bump = np.exp(-100 * samples.plain(2000, width=1)[0] ** 2)
    y = np.random.default_rng(1).random(2000) < expit(3 * bump[:, 0])
    low, high = fit(bump, y).log_odds(np.ones((1, 1)))
    assert 1 < low[0] < 3 < high[0]


def test_a_value_too_far_to_compute_with_is_named():
    X, y = samples.plain(100)
    X[5, 1] = 3e38
    with pytest.raises(sf.InputError, match=r"column 1 .* 3e\+38.* logarithm"):
        fit(X, y)


def test_the_ellipsoid_is_used_wherever_it_is_nearly_as_tight():
    X, y = samples.plain(6000, width=1)
    loose, tight = fit(X, y), fit(X, y, few_rows=len(X))
    assert (type(loose.shape), type(tight.shape)) == (Ellipsoid, Exact)
    lost = floor_of(tight.log_odds(X[:50])[0]) - floor_of(loose.log_odds(X[:50])[0])
    assert 0 < lost.mean() < 0.005
    assert isinstance(fit(*samples.plain(300)).shape, Exact)
    assert isinstance(fit(*samples.rare_column(6000)).shape, Exact)


def test_several_splits_give_a_limit_between_the_best_of_them_and_their_mean(monkeypatch):
    limits, one = [], region._limit
    monkeypatch.setattr(region, "_limit", lambda *given: limits.append(one(*given)) or limits[-1])
    limit = Halves.of(*samples.plain(2000, width=7), 0).limit(0.05)
    assert len(set(limits)) == 4
    assert min(limits) < limit < np.mean(limits)
    assert np.mean(np.exp((limit - np.array(limits)) / 2)) == pytest.approx(1)


def test_a_curved_truth_is_refuted():
    X, _ = samples.plain(1500)
    y = np.random.default_rng(1).random(1500) < expit(X[:, 0] + X[:, 1] ** 2 - 1)
    with pytest.raises(sf.AssumptionRefuted, match="boosted trees"):
        fit(X, y)


def test_an_empty_set_is_refuted(monkeypatch):
    monkeypatch.setattr(Halves, "limit", lambda self, delta: 1.0)
    with pytest.raises(sf.AssumptionRefuted, match="even the best weights"):
        fit(*samples.plain(50))


def test_no_floor_rounds_up_to_one():
    assert floor_of(np.array([-np.inf, 800.0])).tolist() == [0, pytest.approx(1)]
    assert floor_of(np.array([800.0])) < 1
