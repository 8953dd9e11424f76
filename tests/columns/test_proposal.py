"""The command that `fit` proposes when it cannot go on."""

from pathlib import Path

import numpy as np
import pytest

from tests.columns.cases import (
    CODES,
    FIT,
    LOGITS,
    PREDICTED,
    PROBA,
    RANKED,
    SCORE,
    Y,
    by_class,
    clean_floors,
    save,
    scored,
)  # fmt: skip

RISK = {"y": np.where(CODES == 0, "bad", "fine"), "pred": PROBA[:, 0] > 0.5, "prob": PROBA[:, 0]}
PAIRS = [[[str(x), "False"] for x in row] for row in (LOGITS - 99).tolist()]
ENTRIES = [[{"k": k, "p": row[k]} for k in (2, 0, 1)] for row in PROBA.tolist()]
TOKENS = [
    [{"token": e["label"], "logprob": e["score"] - 1, "bytes": [1, 2]} for e in row[:2]]
    for row in RANKED
]
SPARSE = [f"(30000,[0,1,2],{row})" for row in PROBA.tolist()]
TABLES = [
    ({"y": Y, "label": PREDICTED, "conf": SCORE}, "--label y --score conf --prediction label"),
    ({"conf": SCORE, "is correct": Y == PREDICTED}, "--correct 'is correct' --score conf"),
    ({"truth": Y, "out": RANKED}, "--label truth --proba out"),
    ({"y": CODES, "probs": PROBA}, "--label y --proba probs"),
    ({"y": Y} | by_class("{}_p"), "--label y --proba '*_p'"),
    ({"y": Y} | by_class("{}"), "--label y --proba ant,bee,fly"),
    ({"y": Y} | by_class("logit_{}", LOGITS), "--label y --logits logit_"),
    ({"y": Y, "probs": PROBA[:, ::-1]}, "--label y --proba probs --classes fly,bee,ant"),
    ({"y": CODES, "right": Y == PREDICTED, "probs": PROBA}, "--label y --proba probs"),
    ({"y": CODES, "r": PAIRS}, "--label y --logits 'r.*.0'"),
    ({"y": CODES, "p": ENTRIES}, "--label y --proba p.p --classes p.k"),
    ({"y": Y, "r": [[{"top": row}] for row in TOKENS]}, "top.logprob --classes r.0.top.token"),
    ({"y": CODES, "p": SPARSE}, "--label y --proba p.values --classes p.indices"),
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
    if "--risk" not in flags:
        assert np.array_equal(scored(run, "a.csv") >= 0.8, clean_floors() >= 0.8)


@pytest.mark.parametrize(
    ("columns", "fault"),
    [
        ({"y": [None, *Y[1:]], "pred": PREDICTED, "conf": SCORE}, "--drop-unlabeled"),
        ({"y": ["ant"] * len(Y), "probs": PROBA}, "--classes"),
        (
            {"y": 1 * (CODES == 0), "pred": PREDICTED, "conf": SCORE},
            "--recode",
        ),
    ],
)
def test_a_command_that_would_fail_is_not_proposed(run, columns, fault):
    printed = run(FIT.format(save("a.csv", **columns)), 2).err
    assert "surefloor fit" not in printed
    assert fault in printed.partition("the columns look like")[2]


def test_the_proposed_command_keeps_the_other_flags(run):
    save("a.csv", y=CODES, pred=PREDICTED, conf=SCORE, shop=np.arange(len(Y)) % 2)
    flags = ["--recode y:0=ant,1=bee,2=fly", "--context shop"]
    command = run(FIT.format(f"a.csv {' '.join(flags)}"), 2).err.partition("\nsurefloor ")[2]
    assert all(flag in command for flag in flags)
    run(command)


def test_a_mistyped_column_is_mended_and_the_right_ones_are_kept(run):
    save("a.csv", y=PREDICTED, answer_key=Y, pred=PREDICTED, conf=SCORE)
    printed = run(FIT.format("a.csv --label answer_key --prediction pred --score cnof"), 2).err
    assert "--label answer_key --prediction pred --score conf" in printed


def test_nothing_is_proposed_for_a_table_that_gives_no_hint(run):
    assert "surefloor fit" not in run(FIT.format(save("a.csv", a=Y, b=SCORE)), 2).err
