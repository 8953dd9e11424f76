import numpy as np
import pytest
from scipy.stats import binom

from surefloor.bounds.binomial import lower
from surefloor.bounds.class_budget import class_lower


@pytest.mark.parametrize("alpha", [0.25, 0.05, 1e-6, 1e-30, 1e-108])
@pytest.mark.parametrize("trials", [2, 5, 40, 1000, 10**6, 10**9])
def test_it_is_the_largest_bound_that_pays_for_itself(trials, alpha):
    successes = np.unique(np.append(np.geomspace(2, trials, 30).round(), max(trials - 1, 2)))
    bound = class_lower(successes, trials, alpha)
    above = bound + 1e-5 * np.minimum(bound, 1 - bound) + 1e-9 * bound
    assert (bound > 0).all()
    assert (binom.sf(successes - 1, trials, bound) <= alpha * bound).all()
    assert (binom.sf(successes - 1, trials, above) > alpha * above).all()


def test_it_is_a_fixed_point_of_lower():
    successes = np.arange(2, 201)
    bound = class_lower(successes, 200, 0.01)
    np.testing.assert_allclose(lower(successes, 200, 0.01 * bound), bound, rtol=1e-5)


def test_the_ends():
    assert class_lower([0, 1], 10, 0.05).tolist() == [0, 0]
    assert class_lower(6, 6, 0.05) == pytest.approx(0.05 ** (1 / 5), rel=1e-6)
    assert class_lower(6, 6, 0.9) == class_lower(6, 6, 0.25)


def _chance_of_an_overestimate(bound, probabilities):
    """Exactly, for trials with these probabilities."""
    law = np.ones(1)
    for probability in probabilities:
        law = np.convolve(law, [1 - probability, probability])
    counts = np.arange(len(law))
    return law[bound(counts, len(probabilities), 0.1) > np.mean(probabilities)].sum()


@pytest.mark.parametrize("trials", [3, 12, 80])
def test_a_class_spends_at_most_its_share(trials, rng):
    # Just under each bound is where the chance is greatest.
    for mean in class_lower(np.arange(2, trials + 1), trials, 0.1) * (1 - 1e-9):
        spent = _chance_of_an_overestimate(class_lower, np.full(trials, mean))
        assert 0.099 * mean < spent <= 0.1 * mean
        wobble = rng.uniform(-0.5, 0.5, trials) * min(mean, 1 - mean)
        uneven = mean + wobble - wobble.mean()
        assert _chance_of_an_overestimate(class_lower, uneven) <= 0.1 * mean


def test_the_plain_bound_would_overspend_on_many_classes():
    shares = np.full(400, 1 / 20)
    assert 20 * _chance_of_an_overestimate(class_lower, shares) <= 0.1
    assert 20 * _chance_of_an_overestimate(lower, shares) > 1
