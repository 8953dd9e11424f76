"""Which columns are a model's classes."""

import numpy as np
import pytest

import surefloor as sf
from tests.columns.cases import (
    CODES,
    FIT,
    LOGITS,
    MAPS,
    PREDICTED,
    PROBA,
    Y,
    by_class,
    clean_floors,
    save,
    scored,
)  # fmt: skip

HEADERS = {
    "no prefix": (by_class("{}"), "--proba fly,ant,bee"),
    "listed with a prefix": (by_class("p_{}"), "--proba p_ant,p_bee,p_fly"),
    "listed with classes": (
        by_class("c{}", classes="xyz"),
        "--proba cx,cy,cz --classes ant,bee,fly",
    ),
    "suffix": (by_class("{}_prob"), "--proba '*_prob'"),
    "shared prefix": ({"p_class": PREDICTED} | by_class("p_{}"), "--proba p_ --prediction p_class"),
    "capitals": (by_class("P_{}", classes=["ANT", "BEE", "FLY"]), "--proba p_"),
}


@pytest.mark.parametrize(("columns", "flags"), HEADERS.values(), ids=HEADERS)
def test_headers(run, columns, flags):
    save("a.csv", id=range(len(Y)), y=Y, **columns)
    run(FIT.format(f"a.csv --label y {flags}"))
    assert sf.load("m.sfc").classes.tolist() == ["ant", "bee", "fly"]
    assert np.array_equal(scored(run, "a.csv"), clean_floors())
    assert np.array_equal(scored(run, "a.csv", flags), clean_floors())


def test_case_is_kept_where_it_tells_classes_apart(run):
    classes = np.array(["A", "a", "b"])
    save("a.csv", y=classes[CODES], **by_class("p_{}", classes=classes))
    run(FIT.format("a.csv --label y --proba p_"))
    assert np.array_equal(scored(run, "a.csv"), clean_floors())


def test_a_column_that_cannot_be_a_class_is_named(run):
    save("a.csv", y=CODES, z_margin=LOGITS.max(axis=1), **by_class("z_{}", LOGITS, "012"))
    printed = run(FIT.format("a.csv --label y --logits z_"), 2).err
    assert "'z_margin'" in printed
    assert "--logits z_0,z_1,z_2" in printed


def test_a_column_that_may_not_be_a_class_is_named_and_can_be_left_out(run):
    save("a.csv", y=Y, z_margin=np.full(len(Y), -99), **by_class("z_{}", LOGITS))
    assert (
        "no label matches the column 'z_margin'"
        in run(FIT.format("a.csv --label y --logits z_")).err
    )
    run(FIT.format("a.csv --label y --logits z_ant,z_bee,z_fly"))
    assert scored(run, "a.csv").max() > 0.8


@pytest.mark.parametrize(
    ("flags", "fitted", "new"),
    [
        ("--logits z_", by_class("z_{}", LOGITS), {"z_wasp": LOGITS[:, 0]}),
        ("--proba p_", by_class("p_{}"), by_class("p_{}", PROBA * 0.99) | {"p_wasp": [0.01] * 90}),
        ("--proba p", {"p": MAPS}, {"p": [row | {"wasp": 0.0} for row in MAPS]}),
    ],
)
def test_a_new_class_is_a_different_model(run, flags, fitted, new):
    run(FIT.format(f"{save('a.csv', y=Y, **fitted)} --label y {flags}"))
    printed = run(f"score m.sfc {save('b.csv', **fitted | new)} -o out.csv", 2).err
    assert "wasp" in printed
    assert "different model" in printed


def test_a_new_column_that_only_shares_the_prefix_is_no_class(run):
    run(FIT.format(f"{save('a.csv', y=Y, **by_class('p_{}'))} --label y --proba p_"))
    save("b.csv", p_value=PROBA[:, 0], p_note=Y, **by_class("p_{}"))
    assert np.array_equal(scored(run, "b.csv"), clean_floors())


def test_labels_are_never_guessed_from_part_of_a_name(run):
    save(
        "a.csv", y=CODES, out=[{f"LABEL_{at}": p for at, p in enumerate(r)} for r in PROBA.tolist()]
    )
    printed = run(FIT.format("a.csv --label y --proba out"), 2).err
    assert "'LABEL_2'" in printed
    assert "(0, 1, 2)" in printed


def test_features_may_be_the_class_columns(run):
    save("a.csv", y=Y, **by_class("p_{}"))
    run(FIT.format("a.csv --label y --proba p_ant,p_bee,p_fly --features p_ant,p_bee,p_fly"))
    listed = scored(run, "a.csv")
    run(FIT.format("a.csv --label y --proba 'p_*' --features 'p_*'"))
    assert np.array_equal(scored(run, "a.csv"), listed)


def test_a_feature_that_is_one_class_column_is_named(run):
    save("a.csv", y=Y, **by_class("p_{}"))
    refused = run(FIT.format("a.csv --label y --proba p_ --features p_ant"), 2)
    assert "--features takes the class column 'p_ant'" in refused.err
    assert "--proba p_ant,p_bee,p_fly" in refused.err
    run(FIT.format("a.csv --label y --proba p_ant,p_bee,p_fly --features p_ant"))
