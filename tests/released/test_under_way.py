"""Campaigns, monitors and exports that earlier releases wrote go on as they would have."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import surefloor as sf

pytestmark = pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")

RELEASED = Path(__file__).parent


def test_a_campaign_halfway_through_a_round_goes_on_to_accept_what_its_release_would_have(run):
    shutil.copytree(RELEASED / "campaigns" / "v2", ".", dirs_exist_ok=True)
    record, truth = json.loads(Path("halfway.json").read_text()), pl.read_csv("truth.csv")
    assert sf.load("halfway.sfc").floor(**record["query"]) == pytest.approx(record["halfway"])
    run("update halfway.sfc sheet.csv")  # the released sheet, half of which was counted
    for _ in range(6):
        run("pick halfway.sfc pool.csv -o next.csv")
        if not len(sheet := pl.read_csv("next.csv", infer_schema=False)):
            break
        sheet.update(truth, on="id").write_csv("next.csv")
        run("update halfway.sfc next.csv")
    finished = sf.load("halfway.sfc")
    assert finished.guarantee.rows == record["labels"]
    # Later rounds pick other rows than that release did, so the lesser floors differ.
    accepted = np.array(record["finished"]) >= finished.target
    assert finished.accept(**record["query"]).tolist() == accepted.tolist()


@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        ("risk", {"target": 0.8, "predictions": "up"}),
        ("sequential", {}),
        (
            "unimodal-units",
            {"by": [[0, 0], [0, 1], [1, 0], [1, 1]] * 15, "unit": np.arange(5000, 5060)},
        ),
    ],
)
def test_a_monitor_goes_on_and_can_raise_its_alarm(name, keywords, tmp_path):
    sf.load(RELEASED / "formats" / "v2" / f"{name}.sfc").save(tmp_path / "saved again")
    certificate = sf.load(tmp_path / "saved again")
    score = np.linspace(0.5, 0.99, 60)
    since = RELEASED / "monitors" / "v1" / f"{name}.json"
    watch = sf.monitor(
        certificate, score, correct=[False] * 60, ids=range(5000, 5060), since=since, **keywords
    )
    assert (watch.batches, watch.alarm) == (2, True)
