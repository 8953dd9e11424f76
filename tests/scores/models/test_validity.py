import numpy as np
import pytest

import surefloor as sf
from benchmarks import models as benchmark
from surefloor.scores.models.models import ModelRows
from tests.scores.models.cases import CASES, TARGET, second_stage
from tests.validity import exceeds, holds, runs_needed

DELTA = 0.45  # so large that a few runs are enough
FEW = 20


def failures(case, runs, method=None):
    _, own, distribution, rows = case
    result = sf.simulate(method or own, distribution, rows=rows, runs=runs, points=20, delta=DELTA)
    return result.overestimated.count


@pytest.mark.parametrize("case", [CASES[0], CASES[2]], ids=lambda case: case[0])
def test_floors_hold(case):
    runs = runs_needed(DELTA)
    assert holds(failures(case, runs), runs, DELTA)


def test_each_candidate_at_the_whole_delta_fails(monkeypatch):
    certified = ModelRows.certified
    monkeypatch.setattr(
        ModelRows, "certified", lambda m, rows, _, text: certified(m, rows, 1, text)
    )
    assert exceeds(failures(CASES[0], FEW), FEW, DELTA)


def test_each_stage_on_all_rows_fails():
    def each_alone(models, delta):
        return sf.compare(models, target=TARGET, delta=delta).certificates

    assert exceeds(failures(CASES[1], FEW, second_stage(each_alone)), FEW, DELTA)


@pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")
def test_two_language_models_accept_enough(shared_data):
    data, names, seeds = benchmark.CHAINS[1]
    runs = [benchmark._chain(data, names, "`cascade`", seed) for seed in range(seeds)]
    first, both, _, _, weakest, _ = np.nanmean(runs, axis=0)
    assert first >= 0.14
    assert both >= 0.39
    assert weakest >= TARGET
