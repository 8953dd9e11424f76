"""The one rule for `y`, at every entry point."""

from importlib import import_module

import numpy as np
import pytest

import surefloor as sf
from surefloor.certificate import fit_of

pytestmark = pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")

ROWS = 400
SCORE = np.linspace(0.5, 1, ROWS)
RIGHT = np.arange(ROWS) % 50 > 0
SAID = np.arange(ROWS) % 2
TRUTH = np.where(RIGHT, SAID, 1 - SAID)


def plain(**options):
    return sf.certify_scores(SCORE[1:], RIGHT[1:], target=0.9, **options)


def audit(**given):
    return sf.audit(plain(), SCORE, **given).checks


def monitor(**given):
    return sf.monitor(plain(), SCORE, **given).evidence


def report(**given):
    return sf.report(plain(), SCORE, **given).audit.checks


def update(**given):
    pool = sf.start(SCORE, target=0.9, predictions=given.get("predictions"))
    updated = pool.update(SCORE, ids=range(ROWS), **given)
    return fit_of(updated).curves.floors.floor.tolist()


@pytest.fixture(params=[audit, monitor, report, update])
def entry(request, monkeypatch):
    monkeypatch.setattr(import_module("surefloor.report.result"), "render", lambda _: "")
    return request.param


@pytest.mark.parametrize("kind", [int, bool])
def test_with_predictions_it_is_the_label_and_without_them_the_verdict(entry, kind):
    expected = entry(correct=RIGHT, predictions=SAID)
    assert entry(y=TRUTH.astype(kind), predictions=SAID) == expected
    assert entry(y=RIGHT.astype(kind)) == entry(correct=RIGHT)


@pytest.mark.parametrize(
    ("y", "predictions"),
    [
        (RIGHT, np.where(SAID, "cat", "dog")),
        (RIGHT.astype(int), np.where(SAID, "cat", "dog")),
        (RIGHT.astype(int), np.arange(ROWS) % 10),
        (RIGHT, SAID),
    ],
)
def test_verdicts_beside_predictions_are_refused(entry, y, predictions):
    with pytest.raises(sf.InputError, match="correct="):
        entry(y=y, predictions=predictions)


def test_labels_without_predictions_are_refused(entry):
    with pytest.raises(sf.InputError, match="pass predictions= too"):
        entry(y=np.where(SAID, "cat", "dog"))


def test_predictions_that_come_from_outputs_count_too():
    label = np.arange(ROWS) % 4
    outputs = np.eye(4)[label] * 0.6 + 0.1
    cert = sf.certify_outputs(outputs, label)
    for verdicts in (RIGHT, RIGHT.astype(int)):
        with pytest.raises(sf.InputError, match="correct="):
            sf.audit(cert, outputs, verdicts)


def test_true_labels_cannot_say_what_the_user_calls_right():
    with pytest.raises(sf.InputError, match="true labels cannot tell"):
        sf.audit(plain(meaning="the answer helps"), SCORE, TRUTH, predictions=SAID)
