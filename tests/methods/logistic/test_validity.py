import numpy as np
import pytest
from scipy.special import expit

import surefloor as sf
from surefloor.bounds.likelihood.loss import Normal, loss, posterior
from surefloor.bounds.likelihood.region import Halves
from tests.methods.logistic.cases import CASES
from tests.validity import exceeds

RUNS, DELTA = 15, 0.1


@pytest.fixture
def no_rival(monkeypatch):
    """The trees take most of the time, and can only withhold floors."""
    monkeypatch.setattr(Halves, "rival_limit", lambda self, delta: np.inf)


def overestimates(case):
    _, method, distribution, rows = case
    result = sf.simulate(method, distribution, rows=rows, runs=RUNS, points=20, delta=DELTA)
    return exceeds(result.overestimated.count, RUNS, DELTA)


@pytest.mark.usefixtures("no_rival")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_floors_hold(case):
    assert not overestimates(case)


@pytest.mark.usefixtures("no_rival")
def test_a_set_that_hugs_the_best_weights_fails(monkeypatch):
    def hugging(self, delta):
        return loss(self.rows, posterior(self.rows, Normal.ridge(self.basis.rank, 1e-6)).mean) + 0.2

    monkeypatch.setattr(Halves, "limit", hugging)
    assert overestimates(CASES[1])


def test_most_rows_are_accepted_in_five_dimensions(rng):
    X = rng.normal(size=(2500, 5))
    X[:, 0] += rng.choice([-2, 2], len(X))
    y = rng.random(len(X)) < expit(4 * X[:, 0])
    assert sf.certify(X[:2000], y[:2000], sf.Logistic()).accept(X[2000:]).mean() > 0.66


def test_real_tables(shared_data):
    import polars as pl

    banana, games = (pl.read_parquet(shared_data / f"{n}.parquet") for n in ("banana", "nfl_elo"))
    with pytest.raises(sf.AssumptionRefuted, match=r"boosted trees.*splines"):
        sf.certify(banana.drop("label"), banana["label"], sf.Logistic())
    cert = sf.certify(
        (games["p_1"] / games["p_0"]).log(), games["label"], sf.Logistic(), target=0.8
    )
    assert cert.accept([0.0, 2.0]).tolist() == [False, True]
