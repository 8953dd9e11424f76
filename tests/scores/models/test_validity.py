import numpy as np
import pytest

import surefloor as sf
from benchmarks import models as benchmark
from surefloor.scores.models import routing
from surefloor.scores.models.models import ModelRows
from tests.scores.models.cases import CASES, TARGET, second_stage
from tests.validity import exceeds, holds, runs_needed

DELTA = 0.45  # so large that a few runs are enough
FEW = 20


def failures(case, runs, method=None):
    _, fit, distribution, rows = case
    result = sf.simulate(method or fit, distribution, rows=rows, runs=runs, points=20, delta=DELTA)
    return result.overestimated.count


@pytest.mark.parametrize("case", [CASES[0], CASES[2], CASES[3]], ids=lambda case: case[0])
def test_floors_hold(case):
    runs = runs_needed(DELTA)
    assert holds(failures(case, runs), runs, DELTA)


def test_each_candidate_at_the_whole_delta_fails(monkeypatch):
    certified = ModelRows.certified
    monkeypatch.setattr(ModelRows, "certified", lambda model, _, text: certified(model, 1, text))
    assert exceeds(failures(CASES[0], FEW), FEW, DELTA)


def test_each_stage_on_all_rows_fails():
    def each_alone(models, delta):
        found = sf.compare(models, target=TARGET, delta=delta).certificates
        if len(found) < 2:
            raise sf.AssumptionRefuted("a model is refuted")
        return lambda new: found["large"].floor(new[:, 1]) * ~found["small"].accept(new[:, 0])

    assert exceeds(failures(CASES[1], FEW, second_stage(each_alone)), FEW, DELTA)


def test_passing_on_rows_that_the_log_lacks_fails(monkeypatch):
    monkeypatch.setattr(routing, "_covered", lambda grid, *_: grid[-1])
    assert exceeds(failures(CASES[3], FEW), FEW, DELTA)


@pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")
def test_two_language_models_accept_enough(shared_data):
    data, names, seeds = benchmark.CHAINS[1]
    runs = [benchmark._chain(data, names, "`cascade`", seed) for seed in range(seeds)]
    first, both, _, _, weakest, _ = np.nanmean(runs, axis=0)
    assert first >= 0.14
    assert both >= 0.39
    assert weakest >= TARGET
