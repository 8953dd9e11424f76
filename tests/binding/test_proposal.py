"""The command that `fit` proposes when it cannot go on."""

from pathlib import Path

import numpy as np
import pytest

from tests.binding.cases import (
    CODES,
    FIT,
    LOGITS,
    PREDICTED,
    PROBA,
    RANKED,
    SCORE,
    Y,
    by_class,
    save,
)  # fmt: skip

RISK = {"y": np.where(CODES == 0, "bad", "fine"), "pred": PROBA[:, 0] > 0.5, "prob": PROBA[:, 0]}
TABLES = [
    ({"y": Y, "label": PREDICTED, "conf": SCORE}, "--label y --score conf --prediction label"),
    ({"conf": SCORE, "is correct": Y == PREDICTED}, "--correct 'is correct' --score conf"),
    ({"truth": Y, "out": RANKED}, "--label truth --proba out"),
    ({"y": CODES, "probs": PROBA}, "--label y --proba probs"),
    ({"y": Y} | by_class("{}_p"), "--label y --proba '*_p'"),
    ({"y": Y} | by_class("{}"), "--label y --proba ant,bee,fly"),
    ({"y": Y} | by_class("logit_{}", LOGITS), "--label y --logits logit_"),
    (RISK, "--label y --risk prob --positive bad"),
]


@pytest.mark.parametrize(("columns", "flags"), TABLES, ids=[flags for _, flags in TABLES])
def test_the_proposed_command_works_but_is_not_run(run, columns, flags):
    printed = run(FIT.format(save("a.csv", **columns)), 2).err
    assert not Path("m.sfc").exists()
    command = printed.rpartition("surefloor ")[2]
    assert flags in command
    assert "--target 0.8" in command
    run(command)


def test_a_mistyped_column_is_mended_and_the_right_ones_are_kept(run):
    save("a.csv", y=PREDICTED, answer_key=Y, pred=PREDICTED, conf=SCORE)
    printed = run(FIT.format("a.csv --label answer_key --prediction pred --score cnof"), 2).err
    assert "--label answer_key --prediction pred --score conf" in printed


def test_nothing_is_proposed_for_a_table_that_gives_no_hint(run):
    assert "surefloor fit" not in run(FIT.format(save("a.csv", a=Y, b=SCORE)), 2).err
