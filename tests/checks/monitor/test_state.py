"""The monitor's file, and what a monitor refuses to go on with."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import surefloor as sf
from surefloor.checks.monitor.watch import History
from tests.checks.monitor import cases
from tests.checks.monitor.cases import certificate, week

pytestmark = pytest.mark.filterwarnings(cases.IGNORE_SHIFT)

RELEASED = Path(__file__).parents[2] / "released"


@pytest.fixture
def saved(rng, tmp_path):
    watch = sf.monitor(certificate(), **week(rng, 0.88), ids=range(100), alpha=0.01)
    watch.save(tmp_path / "watch.json")
    return watch, tmp_path / "watch.json"


def test_going_on_from_the_file_is_going_on_from_the_result(rng, saved, tmp_path):
    rows = week(rng, 0.7) | {"ids": range(100, 200)}
    certificate().save(tmp_path / "cert")
    direct = sf.monitor(certificate(), **rows, since=saved[0])
    reread = sf.monitor(sf.load(tmp_path / "cert"), **rows, since=str(saved[1]))
    assert (str(reread), reread.evidence, reread.alpha) == (str(direct), direct.evidence, 0.01)
    assert saved[0].batches == 1


@pytest.mark.filterwarnings("ignore:.*target")
@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"alpha": 0.05}, "alpha=0.01, not 0.05"),
        ({"target": 0.8}, "target=0.9, not 0.8"),
        ({"certificate": sf.certify_scores([0.5] * 200, [1] * 200, target=0.9)}, "another cert"),
        ({"since": "missing.json"}, "cannot read missing.json"),
        ({"since": 3}, "not int"),
        ({"certificate": sf.certify_scores([0.5] * 200, [1] * 200, target=None)}, "no target"),
    ],
)
def test_it_goes_on_only_as_it_began(rng, saved, change, words):
    with pytest.raises(sf.InputError, match=words):
        sf.monitor(**{"certificate": certificate(), "since": saved[1]} | week(rng, 0.9) | change)


def test_of_two_runs_from_one_state_the_second_is_told(rng, saved):
    start, path = saved
    one, other = (
        sf.monitor(certificate(), **week(rng, 0.9), ids=range(n, n + 100), since=path)
        for n in (100, 200)
    )
    one.save(path)
    one.save(path)
    for behind in (other, start, sf.monitor(certificate(), **week(rng, 0.9))):
        with pytest.raises(sf.InputError, match="would lose them"):
            behind.save(path)
    assert History.of(path).state == History.of(one).state


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("format", "other"),
        ("version", 0),
        ("alpha", 1),
        ("alpha", float("nan")),
        ("kinds", []),
        ("kinds", ["all", "all"]),
        ("batches/0/accepted", 101),
        ("batches/0/right_ids", "AAAA"),
        ("batches/0/date", "soon"),
        ("batches/0/more", 1),
        ("batches/0/counts/0/kind", "group"),
        ("batches/0/counts/0/wrong", 101),
        ("batches/0/counts/0/wrong", 0),
        ("batches/0/counts/0/log_ratios", [0.0]),
    ],
)
def test_a_damaged_file_is_refused(saved, place, value):
    section = document = json.loads(saved[1].read_text())
    section["batches"][0]["counts"][0]["log_ratios"][0] = 0.1
    *steps, last = place.split("/")
    for step in steps:
        section = section[int(step) if step.isdigit() else step]
    section[last] = value
    saved[1].write_text(json.dumps(document))
    with pytest.raises(sf.InputError, match="damaged"):
        History.of(saved[1])


def test_other_files_are_refused_and_left_alone(saved):
    watch, path = saved
    text = path.read_bytes()
    newer = text.replace(b'"version":3', b'"version":4')
    for content, words in ((text[:-9], "damaged"), (b"PK\xff", "damaged"), (newer, "upgrade")):
        path.write_bytes(content)
        with pytest.raises(sf.InputError, match=words):
            watch.save(path)
        assert path.read_bytes() == content


def test_a_released_file_is_replaced_by_its_next_state(tmp_path):
    path = Path(shutil.copy(RELEASED / "monitors" / "v1" / "scores.json", tmp_path))
    cert = sf.load(RELEASED / "formats" / "v1" / "scores.sfc")
    sf.monitor(cert, [-0.9], correct=[True], by=[1], ids=["new"], since=path).save(path)
    assert (History.of(path).state.version, len(History.of(path).state.batches)) == (3, 4)


def test_a_released_file_goes_on_with_its_released_certificate():
    cert = sf.load(RELEASED / "formats" / "v1" / "scores.sfc")
    watch = sf.monitor(
        cert, [-0.9, -0.9], correct=[False, True], by=[1, 1], ids=[100, "new"],
        since=RELEASED / "monitors" / "v1" / "scores.json",
    )  # fmt: skip
    assert (watch.batches, watch.rows, watch.alpha) == (4, 301, 0.02)
    assert [(a.kind, a.name, a.began, a.raised) for a in watch.alarms] == [("group", "1", 2, 3)]


def test_a_released_monitor_starts_to_watch_pooled_classes():
    record = json.loads((RELEASED / "monitors/v2/records/plain.json").read_text())
    cert = sf.load(RELEASED / record["certificate"])
    said = np.where(np.arange(2000) < 40, "rare", "common")
    score = np.full(2000, max(record["next batch"]["new"]))
    watch = sf.monitor(
        cert, score, correct=said == "common", predictions=said, ids=np.arange(2000) + 10**6,
        since=RELEASED / "monitors/v2/plain.json",
    )  # fmt: skip
    assert [(alarm.kind, alarm.name) for alarm in watch.alarms] == [("prediction", "rare")]
    assert "per_class=True" in watch.summary
    assert sum(np.exp(History.of(watch).tracks.log_alpha)) < watch.alpha


def test_a_value_is_named_only_from_its_fifth_row_and_keeps_its_evidence(tmp_path):
    path = tmp_path / "watch.json"
    site = ["harbour"] * 2 + ["city"] * 98
    watch = None
    for number in range(3):
        ids = np.arange(100) + 100 * number
        right = np.arange(100) >= 2
        watch = sf.monitor(certificate(), [0.5] * 100, right, slices=site, ids=ids, since=watch)
        watch.save(path)
        assert ("harbour" in path.read_text() + str(watch)) == (number == 2)
    for history in (History.of(watch), History.of(path)):
        assert len(history.tracks) == 3
        assert history.tracks["slice", "harbour"].batches == [1, 2, 3]
