import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logsumexp
from scipy.stats import multivariate_normal, norm

from surefloor.bounds.likelihood import region
from surefloor.bounds.likelihood.loss import Normal, loss, posterior
from surefloor.bounds.likelihood.threshold import expected_softplus, mixture_loss
from tests.bounds.likelihood import samples
from tests.validity import DELTA, RUNS, holds


@given(st.floats(-60, 60), st.floats(1e-3, 40))
def test_the_mean_of_softplus_is_bounded_closely(mean, deviation):
    draws = np.linspace(-12, 12, 4801)
    truth = np.trapezoid(np.logaddexp(0, mean + deviation * draws) * norm.pdf(draws), draws)
    bound = expected_softplus(np.array([mean]), np.array([deviation]))[0, 0]
    assert truth - 1e-9 <= bound <= truth + 0.2


@pytest.mark.parametrize("count", [0, 3, 200])
def test_the_mixture_is_bounded_closely(count):
    X, y = samples.plain(count, width=2)
    rows = X * np.where(y, 1, -1)[:, None]
    prior = Normal(np.array([1.0, 0.5]), np.array([[2.0, 0.7], [0.7, 1.0]]))
    axis = np.arange(-7, 8, 0.1)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    density = multivariate_normal(prior.mean, np.linalg.inv(prior.precision)).logpdf(grid)
    truth = -logsumexp(density - np.logaddexp(0, -grid @ rows.T).sum(axis=1), b=0.1**2)
    assert truth - 1e-6 <= mixture_loss(rows, prior) <= truth + 0.1


def misses(trials, delta):
    """How often the true weights are over the limit."""
    count = 0
    for seed in range(trials):
        X, y = samples.plain(150, width=6, seed=seed)
        true_loss = -np.log(expit(np.where(y, 2, -2) * X[:, 0])).sum()
        count += true_loss > region.Halves.of(X, y, 0).limit(delta)
    return count


def test_the_true_weights_stay_under_the_limit():
    assert holds(misses(RUNS, DELTA), RUNS, DELTA)


def test_a_limit_that_forgets_the_cost_of_fitting_fails(monkeypatch):
    def in_sample(rows, prior):
        return loss(rows, posterior(rows, Normal.ridge(rows.shape[1], 0.01)).mean)

    monkeypatch.setattr(region, "mixture_loss", in_sample)
    assert not holds(misses(RUNS, DELTA), RUNS, DELTA)


@pytest.mark.parametrize("sample", [samples.plain, samples.rare_column, samples.separated])
def test_the_limit_is_near_the_least_loss(sample):
    rows, limit, inside = samples.plausible_set(*sample(5000))
    # About 1.2 a weight is usual; labels with no noise cost more.
    each = 5 if sample is samples.separated else 2.5
    assert 0 < limit - loss(rows, inside) < 2 * math.log(20) + each * len(inside)
