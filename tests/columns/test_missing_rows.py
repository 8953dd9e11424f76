"""Labels in a second file, and rows that the model did not score."""

import json

import numpy as np
import pytest

import surefloor as sf
from tests.columns.cases import FIT, PREDICTED, SCORE, Y, clean_floors, save, scored

IDS = np.arange(len(Y))
JOINED = FIT.format("a.csv --labels y.parquet --id id --label y --prediction c --score s")


def two_files(outputs=IDS, labels=IDS[::-1]):
    save("a.csv", id=outputs, c=PREDICTED[outputs], s=SCORE[outputs])
    save("y.parquet", id=labels.astype(float), y=Y[labels])


def test_labels_are_matched_by_id(run):
    two_files()
    run(JOINED)
    assert np.array_equal(scored(run, "a.csv"), clean_floors())
    two_files(IDS[1:], IDS[:0:-1])
    printed = run("audit m.sfc a.csv --labels y.parquet --id id --json", 4).out
    assert json.loads(printed)["accepted_tested"] > 40


@pytest.mark.parametrize(
    ("outputs", "labels", "message"),
    [
        (np.r_[IDS, 3, 4], IDS, "a.csv repeats 2 ids"),
        (IDS, np.r_[IDS, 3], "y.parquet repeats 1 id"),
        (IDS, IDS[3:], "y.parquet lacks 3 ids"),
        (IDS[3:], IDS, "a.csv lacks 3 ids"),
    ],
)
def test_repeated_or_missing_ids_are_counted(run, outputs, labels, message):
    two_files(outputs, labels)
    assert message in run(JOINED, 2).err


def test_ids_of_one_file_alone_can_be_skipped(run):
    two_files(IDS[:-2], IDS[3:])
    printed = run(f"{JOINED} --drop-unlabeled --drop-unscored").err
    assert "3 rows with no label" in printed
    assert "2 labels with no row" in printed
    assert sf.load("m.sfc").guarantee.rows == len(Y) - 5


def test_the_file_of_labels_is_never_overwritten(run):
    two_files()
    run(JOINED.replace("m.sfc", "y.parquet"), 2)


@pytest.mark.parametrize("column", ["s", "c"])
def test_rows_with_no_score_or_prediction_are_skipped_and_get_floor_0(run, column):
    columns = {"y": Y.tolist(), "c": PREDICTED.tolist(), "s": SCORE.tolist()}
    columns[column][:5] = [None] * 5
    fit = FIT.format(f"{save('a.csv', **columns)} --label y --prediction c --score s")
    assert "--drop-unscored" in run(fit, 2).err
    assert "skipped 5 rows" in run(f"{fit} --drop-unscored").err
    expected = clean_floors(SCORE[5:], (Y == PREDICTED)[5:])
    assert np.array_equal(scored(run, "a.csv"), np.r_[[0] * 5, expected])


def test_after_rows_with_no_prediction_are_skipped_new_rows_must_show_theirs(run):
    save("a.csv", y=Y, c=[None, *PREDICTED[1:].tolist()], s=SCORE)
    run(FIT.format("a.csv --label y --prediction c --score s --drop-unscored"))
    assert "--prediction" in run(f"score m.sfc {save('b.csv', s=SCORE)} -o out.csv", 2).err
    with pytest.raises(sf.InputError, match="predictions="):
        sf.load("m.sfc").floor(SCORE)
