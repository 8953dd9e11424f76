"""Campaigns that a release left under way keep their floors and labels, and go on.

A later release may pick other rows and find other floors, so only what was stored is pinned.
"""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

import surefloor as sf

pytestmark = pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")

SAVED = Path(__file__).parent / "campaigns"


def copy_in(name, version="v3"):
    """Copies the samples to the working folder, and gives the record of one campaign."""
    shutil.copytree(SAVED / version, ".", dirs_exist_ok=True)
    return json.loads(Path(f"{name}.json").read_text())


def assert_as_released(path, query, expected):
    campaign = sf.load(path)
    assert campaign.guarantee.rows == expected["labels"]
    assert campaign.floor(**query) == pytest.approx(expected["floor"], abs=1e-12)


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("name", ["plain", "risk-units"])
@pytest.mark.parametrize("version", ["v3", "v4"])
def test_a_filled_sheet_counts_whole_and_once(version, name, saved_again, run):
    record = copy_in(name, version)
    campaign = f"{name}.sfc"
    if saved_again:
        sf.load(campaign).save(campaign)
    assert_as_released(campaign, record["query"], record["stored"])

    for _ in range(2):
        run(f"update {campaign} {name}-sheet.csv")
        assert sf.load(campaign).guarantee.rows == record["counted"]["labels"]
    assert sf.load(campaign).floor(**record["query"]).max() > 0

    run(f"pick {campaign} {name}-pool.csv -o next.csv")
    picked = set(pl.read_csv("next.csv")["id"])
    assert picked
    assert picked.isdisjoint(pl.read_csv(f"{name}-sheet.csv")["id"])


@pytest.mark.parametrize("saved_again", [False, True])
def test_a_refuted_campaign_stays_refuted_until_its_last_update_is_undone(saved_again, run):
    record = copy_in("refuted")
    if saved_again:
        sf.load("refuted.sfc").save("refuted.sfc")
    assert_as_released("refuted.sfc", record["query"], record["stored"])
    with pytest.raises(sf.AssumptionRefuted):
        sf.load("refuted.sfc").update([0.95], [True], ids=["another"])

    run("update refuted.sfc --undo")
    assert_as_released("refuted.sfc", record["query"], record["undone"])
