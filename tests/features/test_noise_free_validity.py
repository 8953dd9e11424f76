import numpy as np
import pytest

import surefloor as sf
from surefloor.features.margin.ruler import Ruler
from surefloor.features.version_space.halfspaces.exact import ExactCone, Inside
from tests.features.noise_free_cases import CASES
from tests.validity import exceeds

BY_NAME = {name: case for name, *case in CASES}
RUNS = 25


def simulated(name):
    method, distribution, rows = BY_NAME[name]
    return sf.simulate(method, distribution, rows=rows, runs=RUNS, points=50)


@pytest.mark.parametrize("name", BY_NAME)
def test_noise_free_floors_never_overestimate(name):
    result = simulated(name)
    assert not exceeds(result.overestimated.count, RUNS, 0)
    assert result.refuted == 0
    assert result.non_triviality.mean > 0.25


def test_trusting_the_solvers_tolerance_overestimates(monkeypatch):
    exact = ExactCone.locate

    def tolerant(cone, target, hint):
        from scipy.optimize import nnls

        near = nnls(cone.generators.T, target)[1] < 1e-9
        return Inside(hint) if near else exact(cone, target, hint)

    monkeypatch.setattr(ExactCone, "locate", tolerant)
    assert exceeds(simulated("halfspaces a hair past a face").overestimated.count, RUNS, 0.05)


def test_a_fixed_tolerance_overestimates_on_a_float32_grid(monkeypatch):
    monkeypatch.setattr(Ruler, "allowance", 1e-9 / 0.1)
    assert simulated("margin on a float64 grid").overestimated.count == 0
    assert exceeds(simulated("margin on a float32 grid").overestimated.count, RUNS, 0.05)


def test_thresholds_tend_to_one_and_singletons_stay_at_zero():
    def non_triviality(name, eta, rows):
        uniform = sf.distributions.Distribution(lambda n, rng: rng.random(n), eta)
        return sf.simulate(
            lambda X, y, delta, rng: sf.certify(X, y, sf.Realizable(name)),
            uniform,
            rows=rows,
            runs=100,
        ).non_triviality

    for rows in (20, 200):
        found = non_triviality("thresholds", lambda X: X[:, 0] > 0.5, rows)
        # The doubtful stretch is two spacings of the sample.
        assert found.mean == pytest.approx(1 - 2 / (rows + 1), abs=4 * found.error)
    assert non_triviality("singletons", lambda X: np.zeros(len(X)), 200).mean == 0
