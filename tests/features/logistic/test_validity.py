import numpy as np
import pytest
from scipy.special import expit

import surefloor as sf
from surefloor.bounds.likelihood.region import Halves
from surefloor.features.logistic import assumption
from surefloor.features.logistic.fit import LogisticFit
from tests.features.logistic.cases import CASES
from tests.features.logistic.validity import floors_hold, hugging


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_floors_hold(case):
    assert floors_hold(case)


def test_a_set_that_hugs_the_best_weights_fails(monkeypatch):
    monkeypatch.setattr(Halves, "limit", hugging)
    assert not floors_hold(CASES[1])


def test_floors_that_ignore_the_rates_fail(monkeypatch):
    monkeypatch.setattr(LogisticFit, "odds_factor", 1.0)
    assert not floors_hold(CASES[4])


def test_floors_from_few_rows_fail_without_the_cap(monkeypatch):
    monkeypatch.setattr(assumption, "_cap", lambda *_: 1.0)
    assert not floors_hold(CASES[5])


def test_few_rows_of_skin_get_a_warning_and_accept_no_colour_as_skin(shared_data):
    import polars as pl

    rows = pl.read_parquet(shared_data / "skin.parquet")
    rows = rows[np.random.default_rng(18).permutation(len(rows))]
    X = rows.drop("label")
    with pytest.warns(sf.SurefloorWarning, match="too few rows to test.*of 'skin'"):
        cert = sf.certify(X[:100], rows["label"][:100], sf.Logistic(), target=0.9)
    assert set(cert.predict(X[-600:])[cert.accept(X[-600:])]) == {"nonskin"}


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
