"""Saved monitors keep their batches and their alarm, and go on.

Each has a record: its certificate, its last batch, a next batch, and what the release found.
"""

import json
from pathlib import Path

import pytest

import surefloor as sf

pytestmark = pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")

RELEASED = Path(__file__).parent
STATES = sorted(RELEASED.glob("monitors/v[2-9]/*.json"))


def assert_as_released(watch, expected):
    assert watch.batches == expected["batches"]
    assert watch.rows == expected["rows"]
    assert watch.alarm == expected["alarm"]


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("state", STATES, ids=lambda path: path.stem)
def test_a_monitor_knows_its_rows_and_takes_the_next_batch(state, saved_again, tmp_path):
    record = json.loads((state.parent / "records" / state.name).read_text())
    certificate = sf.load(RELEASED / record["certificate"])
    if saved_again:
        certificate.save(tmp_path / "again.sfc")
        certificate = sf.load(tmp_path / "again.sfc")

    # A batch that it has counted adds nothing, so this shows what was stored.
    stored = sf.monitor(certificate, **record["last batch"], since=state)
    assert_as_released(stored, record["stored"])

    watch = sf.monitor(certificate, **record["next batch"], since=state)
    assert watch.batches == record["after"]["batches"]
    assert watch.alarm == record["after"]["alarm"]
    # The release also counted the floors of rows that were out of range.
    assert stored.rows < watch.rows <= record["after"]["rows"]

    # `save` replaces only an earlier state of the same monitor.
    copy = tmp_path / "state.json"
    copy.write_bytes(state.read_bytes())
    watch.save(copy)
    reopened = sf.monitor(certificate, **record["next batch"], since=copy)
    assert_as_released(reopened, {name: getattr(watch, name) for name in record["after"]})
