import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import logit
from scipy.stats import binomtest

import surefloor as sf
from surefloor.features.grid.fit import label_width, mass_width
from surefloor.research import theorem_2
from surefloor.research.distributions import Distribution, gaussians, ramp, sheet, wave


def giving(floors, **fields):
    return lambda X, y, delta, rng: SimpleNamespace(class_floors=floors, **fields)


def constant(*row):
    return lambda X: np.tile(row, (len(X), 1))


def uniform(eta, **points):
    return Distribution(lambda n, rng: rng.random(n), eta, **points)


def test_the_truth_has_non_triviality_one_and_never_overestimates():
    result = sf.simulate(giving(wave().probabilities), wave(), rows=5, runs=4)
    assert (result.non_triviality.mean, result.overestimated.count) == (1, 0)
    assert result.bayes_floor == result.bayes_probability
    assert result.overestimated_at_atoms is None
    assert "0 of 4" in str(result)


def test_zero_floors_are_trivial_on_noise_free_labels():
    # With the paper's min over labels in place of max, this would be 1.
    result = sf.simulate(giving(constant(0, 0)), uniform(lambda X: X[:, 0] > 0.5), rows=5, runs=2)
    assert result.non_triviality.mean == 0


@pytest.mark.parametrize("where", ["sample", "probes", "atoms"])
def test_an_overestimate_at_one_point_is_found(where):
    def method(X, y, delta, rng):
        point = X[0, 0] if where == "sample" else {"probes": 2, "atoms": 3}[where]
        return SimpleNamespace(class_floors=lambda new: (new == point) * [0, 0.75])

    coin = uniform(constant(0.5, 0.5), probes=[2], atoms=[3])
    result = sf.simulate(method, coin, rows=5, runs=3)
    assert (result.overestimated.count, result.worst_overestimate) == (3, 0.25)
    assert result.overestimated_at_atoms.count == (3 if where == "atoms" else 0)


def test_rates_and_errors_match_a_known_method():
    def method(X, y, delta, rng):
        return SimpleNamespace(class_floors=constant(0, rng.random() < delta))

    result = sf.simulate(method, uniform(constant(0.2, 0.8)), rows=1, runs=200, delta=0.3, points=1)
    rate, share = result.overestimated, result.overestimated.count / 200
    assert rate.low < 0.3 < rate.high
    assert (rate.low, rate.high) == pytest.approx(binomtest(rate.count, 200).proportion_ci())
    assert result.bayes_floor.mean == share
    assert result.bayes_floor.error == pytest.approx(math.sqrt(share * (1 - share) / 199))


def test_columns_are_matched_through_classes():
    three = uniform(constant(0.1, 0.2, 0.7))
    result = sf.simulate(giving(constant(0.7, 0.1), classes=[2, 0]), three, rows=1, runs=1)
    assert (result.overestimated.count, result.bayes_floor.mean) == (0, pytest.approx(0.7))


def test_refuted_runs_give_no_floor_and_warnings_are_silenced():
    def fitting(assumption):
        return lambda X, y, delta, rng: sf.certify(X, y, assumption)

    result = sf.simulate(fitting(sf.Realizable("boxes")), wave(), rows=100, runs=3)
    assert (result.refuted, result.overestimated.count, result.bayes_floor.mean) == (3, 0, 0)
    assert sf.simulate(fitting(sf.Grid(9)), wave(), rows=10, runs=2).bayes_floor.mean == 0


def test_a_seed_fixes_the_samples_whatever_the_method_draws():
    def first_points(draws, seed):
        seen = []

        def method(X, y, delta, rng):
            seen.append((X[0, 0], rng.random(draws))[0])
            return SimpleNamespace(class_floors=constant(0, 0))

        sf.simulate(method, ramp(), rows=3, runs=3, random_state=seed)
        return seen

    assert first_points(0, 1) == first_points(9, 1) != first_points(0, 2)


@pytest.mark.parametrize(
    ("method", "distribution", "message"),
    [
        (giving(constant(np.nan, 0)), ramp(), "finite"),
        (giving(constant(0)), ramp(), "shape"),
        (giving(constant(0, 0), classes=["a", "b"]), ramp(), "classes"),
        (lambda *given: None, ramp(), "class_floors"),
        (sf.Grid(1), ramp(), "method="),
        (giving(constant(0, 0)), ramp, "distribution="),
        (giving(constant(0, 0)), uniform(constant(0.5, 0.6)), "sum to 1"),
    ],
)
def test_mistakes_are_named(method, distribution, message):
    with pytest.raises(sf.InputError, match=message):
        sf.simulate(method, distribution, rows=3, runs=1)


def test_samples_follow_the_mass_and_eta(rng):
    eta = np.array([[0.5, 0, 0.5], [0.1, 0.6, 0.3], [1, 0, 0]])
    X, y = Distribution.finite([0, 1, 2], lambda X: eta[X[:, 0]], mass=[1, 3, 0]).sample(10**5, rng)
    shares = np.bincount(3 * X[:, 0] + y, minlength=9).reshape(3, 3) / len(y)
    np.testing.assert_allclose(shares, eta * [[0.25], [0.75], [0]], rtol=0.05)


@pytest.mark.parametrize(
    ("distribution", "scale", "constant", "truth"),
    [
        (ramp(), np.asarray, 3, 0.90),
        (wave(), np.asarray, 0.96 * np.pi, 0.69),
        (sheet(), np.asarray, 0.96 * np.pi, 0.69),
        (gaussians(), logit, 4, 0.98),
    ],
)
def test_the_benchmarks_have_their_stated_constants(distribution, scale, constant, truth, rng):
    X = distribution.sample(20_000, rng)[0]
    assert distribution.probabilities(X).max(axis=1).mean() == pytest.approx(truth, abs=0.01)
    steps = np.diff(X, axis=0)
    steps *= 1e-3 / np.linalg.norm(steps, axis=1, keepdims=True)
    before, after = (distribution.probabilities(at).min(axis=1) for at in (X[1:], X[1:] + steps))
    assert abs(scale(after) - scale(before)).max() / 1e-3 == pytest.approx(constant, rel=0.01)


@pytest.mark.parametrize(("lipschitz", "dimensions"), [(0, 1), (0.5, 1), (3, 2), (1, 5)])
def test_theorem_2_gives_enough_rows_and_few_more(lipschitz, dimensions):
    settings = {"lipschitz": lipschitz, "dimensions": dimensions, "epsilon_x": 0.1}
    rows = theorem_2.rows_needed(**settings, epsilon_c=0.2)
    assert theorem_2.width_bound(rows, **settings) <= 0.2
    assert theorem_2.width_bound(rows * 99 // 100, **settings) > 0.2
    # Algorithm 1's own width, for the lightest cell that counts at its unluckiest.
    for more in (rows, 3 * rows, 1000 * rows):
        side = theorem_2.cell_side(more, dimensions)
        cells = math.ceil(1 / side) ** dimensions
        share = 0.1 / cells - mass_width(more, math.log(0.05 / cells))
        sampling = label_width(more, math.log(0.05 / cells), np.array([share]))[0]
        assert sampling + lipschitz * side * math.sqrt(dimensions) <= 0.2


def test_theorem_2_counts_beyond_floats():
    rows = theorem_2.rows_needed(lipschitz=3, dimensions=50, epsilon_x=0.1, epsilon_c=0.1)
    assert math.log10(rows) == pytest.approx(400 * math.log10(30 * math.sqrt(50)))


def test_grid_meets_theorem_2s_bound(rng):
    slope = Distribution(lambda n, rng: rng.random(n) ** 3, lambda X: 0.5 + 0.4 * X[:, 0])
    cert = sf.certify(*slope.sample(100_000, rng), sf.Grid(0.4))
    bound = theorem_2.width_bound(100_000, lipschitz=0.4, dimensions=1, epsilon_x=0.3)
    assert cert.cell_side == pytest.approx(theorem_2.cell_side(100_000, 1))
    assert bound < 0.5
    assert (cert.width(slope.sample(5000, rng)[0]) > bound).mean() < 0.3
