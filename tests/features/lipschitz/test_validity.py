"""Floors are not too high, broken versions are caught, and floors are as high as published."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit

import surefloor as sf
from surefloor.features.lipschitz import assumption, cells, scales
from surefloor.research.distributions import gaussians, ramp, sheet, wave
from tests.features.lipschitz.cases import CASES, FAR, fitting, flat, logistic_tail, valley
from tests.validity import floors_hold


@pytest.mark.parametrize("case", CASES, ids=[case[0] for case in CASES])
def test_floors_hold_on_the_hardest_cases(case):
    assert floors_hold(*case[1:], delta=0.4)


def _with_spread(monkeypatch, wrong_spread):
    def broken(forest, *arguments):
        cones = cells.build_cones(forest, *arguments)
        spread = wrong_spread(cones.cells, forest.metric)
        return replace(cones, cells=replace(cones.cells, spread=spread))

    monkeypatch.setattr(assumption, "build_cones", broken)


def test_dropping_the_spread_is_caught(monkeypatch):
    _with_spread(monkeypatch, lambda found, metric: 0 * found.spread)
    assert not floors_hold(fitting(0.9), valley(0), 1000)


def test_a_spread_from_raw_squares_is_caught(monkeypatch):
    def from_raw_squares(found, metric):
        square_of_mean = ((found.centres + metric.origin * metric.unit) ** 2).sum(axis=1)
        return np.sqrt((square_of_mean + found.spread**2) - square_of_mean)

    _with_spread(monkeypatch, from_raw_squares)
    assert floors_hold(fitting(0.9), valley(0), 1000)
    assert not floors_hold(fitting(0.9), valley(FAR), 1000)


def test_expit_in_place_of_its_concave_version_is_caught(monkeypatch):
    curved = replace(scales.SCALES["log-odds"], height=logit, probability=expit, ground=-50.0)
    monkeypatch.setitem(scales.SCALES, "log-odds", curved)
    assert not floors_hold(fitting(1, "log-odds"), logistic_tail(), 20_000, delta=0.4)


def test_the_whole_delta_for_every_cell_is_caught(monkeypatch):
    monkeypatch.setattr(cells, "share_by_scale", lambda rows, delta: np.full(len(rows), delta))
    assert not floors_hold(fitting(0), flat(0.3, 0.7), 600)


@pytest.mark.parametrize(
    ("distribution", "method", "rows", "least"),
    [
        (ramp(), fitting(3), 10**4, 0.82),
        (wave(), fitting(0.96 * np.pi), 10**4, 0.40),
        (wave(), fitting(0.96 * np.pi), 10**5, 0.53),
        (sheet(), fitting(0.96 * np.pi), 10**4, 0.40),
        (gaussians(), fitting(4, "log-odds"), 10**5, 0.90),
    ],
    ids=["ramp", "wave", "wave with more rows", "sheet", "gaussians"],
)
def test_floors_are_tight(distribution, method, rows, least):
    fresh = distribution.sample(10_000, 100)[0]
    likeliest = distribution.probabilities(fresh).argmax(axis=1)
    cert = method(*distribution.sample(rows, 0), 0.05, 0)
    assert cert.floor(fresh, predictions=likeliest).mean() >= least


def test_half_of_the_skin_colours_are_accepted(shared_data, rng):
    import polars as pl

    table = pl.read_parquet(shared_data / "skin.parquet")
    table = table[rng.permutation(len(table))]
    X, y = table.drop("label"), table["label"].to_numpy()
    cert = sf.certify(X[:200_000], y[:200_000], sf.Lipschitz(0.5, scale="log-odds"), target=0.9)
    accepted = cert.accept(X[200_000:])
    assert accepted.mean() >= 0.48
    assert (cert.predict(X[200_000:]) == y[200_000:])[accepted].mean() >= 0.9
