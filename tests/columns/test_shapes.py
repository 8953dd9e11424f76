"""Every shape of a column gives the floors of the clean table."""

import json
import time

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surefloor as sf
from surefloor.columns import shapes
from surefloor.columns.finder import Finder
from surefloor.tables import limits, open_table
from tests.columns.cases import (
    CLASSES,
    CODES,
    FIT,
    LOGITS,
    MAPS,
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


def spark(row):
    if row.all():
        return {"type": 1, "size": None, "indices": None, "values": row.tolist()}
    places = np.flatnonzero(row)
    return {"type": 0, "size": 3, "indices": places.tolist(), "values": row[places].tolist()}


def parallel(most):
    return {
        f"{key}s": [[e[key] for e in row[:most]] for row in RANKED] for key in ("label", "score")
    }


IN_ORDER = "--proba p --classes ant,bee,fly"
NESTED = {
    "list": ({"p": PROBA}, IN_ORDER),
    "batch of one": ({"p": PROBA[:, None]}, IN_ORDER),
    "spark": ({"p": [spark(row) for row in PROBA]}, IN_ORDER),
    "map": ({"p": MAPS}, "--proba p"),
    "label and score": ({"p": RANKED}, "--proba p"),
    "top two": ({"p": [row[:2] for row in RANKED]}, "--proba p"),
    "top one": ({"p": [row[0] for row in RANKED]}, "--proba p"),
    "parallel": (parallel(3), "--proba scores --classes labels"),
    "parallel top two": (parallel(2), "--proba scores --classes labels"),
    "fields": ({"p": [row[0] for row in RANKED]}, "--prediction p.label --score p.score"),
    "fields of lists": ({"p": RANKED}, "--proba p.score --classes p.label"),
    "deep": ({"a.b": [{"id": "x", "c": {"p": row}} for row in MAPS]}, "--proba a.b.c.p"),
    "positions": (
        {"a": [{"b": [{"top": row}]} for row in RANKED]},
        "--prediction a.b.0.top.0.label --score a.b.-1.top.0.score",
    ),
    "each item": (
        {"p": [[[str(x), "no"] for x in row] for row in PROBA.tolist()]},
        "--proba p.*.0 --classes ant,bee,fly",
    ),
    "deep in each item": (
        {"p": [[{"a": entry} for entry in row] for row in RANKED]},
        "--proba p.a.score --classes p.*.a.label",
    ),
    "one value": ({"s": SCORE[:, None], "c": PREDICTED[:, None]}, "--score s --prediction c"),
}


@pytest.mark.parametrize("extension", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize(("columns", "flags"), NESTED.values(), ids=NESTED)
def test_nested_cells(run, columns, flags, extension):
    table = save(f"a.{extension}", y=Y, **columns)
    run(FIT.format(f"{table} --label y {flags}"))
    assert np.array_equal(scored(run, table), clean_floors())


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("[0.25 0.75]", [0.25, 0.75]),
        ("[2.5e-01\n 1.    ]", [0.25, 1]),
        ("tensor([[0.25, -inf]], device='cuda:0', grad_fn=<LogBackward0>)", [0.25, -np.inf]),
        ("array([0.25, 0.75], dtype=float32)", [0.25, 0.75]),
        ("tf.Tensor([0.25 0.75], shape=(2,), dtype=float32)", [0.25, 0.75]),
        ("[np.float32(0.25), tensor(0.75, dtype=torch.float16)]", [0.25, 0.75]),
        ("(0.25, 0.75)", [0.25, 0.75]),
        ("{0.25,0.75}", [0.25, 0.75]),
        ("c(0.25, 0.75)", [0.25, 0.75]),
        ("(2,[1],[1.0])", [0, 1]),
        ("(2,[2],[1.0])", None),
        ("(2,[1,1],[0.5,0.5])", None),
        ("(3,[0,1],[0.5,0.5])", None),
        ("[0.25 ... 0.75]", None),
        ("[0,25; 0,75]", None),
        ("[0.25, 0.75", None),
        ("[[0.25], [0.75]]", None),
        ("log([0.25, 0.75])", None),
    ],
)
def test_a_list_as_text(cell, expected):
    found = shapes.matrix(pl.Series([cell]), 2)[0]
    assert np.array_equal(found, expected or [np.nan] * 2, equal_nan=True)


def test_wide_sparse_vectors_come_in_short_batches_or_are_refused(run, monkeypatch):
    wide = save("a.csv", y=CODES, p=[f"(30000,[0,1,2],{row})" for row in PROBA.tolist()])
    assert (
        "--proba p.values --classes p.indices"
        in run(FIT.format(f"{wide} --label y --proba p"), 2).err
    )
    monkeypatch.setattr(limits, "BATCH_BYTES", 8 * 3 * 40)
    with open_table([save("b.csv", p=[f"(3,[0,1,2],{row})" for row in PROBA.tolist()])]) as table:
        Finder(table).features("p")
        lengths = [len(batch) for batch in table.batches()]
    assert (max(lengths), sum(lengths)) == (40, len(PROBA))


def test_numbered_columns_are_paired_with_the_classes_by_number(run):
    save("a.csv", y=Y, p_10=PROBA[:, 2], p_8=PROBA[:, 0], p_9=PROBA[:, 1])
    assert (
        "numeric column order"
        in run(FIT.format("a.csv --label y --proba p_ --classes ant,bee,fly")).err
    )
    assert np.array_equal(scored(run, "a.csv"), clean_floors())


def test_a_cell_that_was_cut_short_takes_linear_time():
    start = time.process_time()
    assert shapes.entries(pl.Series(['{"a": "' + '\\"' * 20_000]))[1].to_list() == [None]
    assert time.process_time() - start < 3  # it would take ten times that if it were quadratic


@given(st.dictionaries(st.text(min_size=1), st.floats(0, 1), min_size=1, max_size=4))
def test_any_class_name_and_score_survive_pythons_notation(scores):
    listed = [{"label": label, "score": score} for label, score in scores.items()]
    cells = pl.Series([repr(listed), "[{'label': [1], 'score': 1}]", repr(scores), "{oops"])
    labels, values = (lists.to_list() for lists in shapes.entries(cells))
    assert labels[0] == labels[2] == list(scores)
    assert values[0] == values[2] == list(scores.values())
    assert labels[1] is labels[3] is None


@pytest.mark.parametrize("wrapper", ["tensor({})", "np.float64({})", "[{}]"])
def test_one_value_in_a_wrapper(run, wrapper):
    columns = {"y": CODES, "c": PROBA.argmax(axis=1), "s": SCORE} | by_class("p{}", classes="012")
    save("a.csv", **{name: [wrapper.format(x) for x in cells] for name, cells in columns.items()})
    for flags in ("--score s --prediction c", "--proba p"):
        run(FIT.format(f"a.csv --label y {flags}"))
        assert np.array_equal(scored(run, "a.csv"), clean_floors())


def test_our_own_csv_of_a_list_is_read_back(run):
    run(FIT.format(f"{save('a.parquet', y=Y, p=PROBA)} --label y {IN_ORDER}"))
    run("score m.sfc a.parquet -o a.csv")
    assert np.array_equal(scored(run, "a.csv"), clean_floors())


@pytest.mark.parametrize("extension", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("listed", [False, True])
def test_minus_infinity_among_logits(run, extension, listed):
    def table(logits):
        return save(f"a.{extension}", y=Y, **({"z": logits} if listed else by_class("z{}", logits)))

    masked = np.where(PROBA < 0.001, -np.inf, LOGITS)
    flags = "--label y --logits z --classes ant,bee,fly"
    run(FIT.format(f"{table(masked)} {flags}"))
    finite = masked.clip(-1e4)
    expected = sf.certify_outputs(finite, CODES, kind="logits", target=0.8).floor(finite)
    masked[0], expected[0] = -np.inf, 0
    assert np.array_equal(scored(run, table(masked)), expected)
    assert "of a." in run(FIT.format(f"{table(masked)} {flags}"), 2).err


@pytest.mark.parametrize(
    ("cells", "flags", "bad"),
    [(PROBA.tolist(), IN_ORDER, [1.0]), (RANKED, "--proba p", [{"label": "ant"}])],
)
def test_a_cell_of_another_shape_stops_a_fit_and_gets_floor_0(run, cells, flags, bad):
    save("bad.csv", y=Y, p=[*cells[:-2], bad, "oops"])
    assert "line 90 of bad.csv" in run(FIT.format(f"bad.csv --label y {flags}"), 2).err
    run(FIT.format(f"{save('a.csv', y=Y, p=cells)} --label y {flags}"))
    assert np.array_equal(scored(run, "bad.csv"), [*clean_floors()[:-2], 0, 0])


def test_a_bad_row_shows_the_cell_at_fault(run):
    columns = parallel(3) | {"out": [row[0] for row in RANKED]}
    columns["labels"][-1], columns["out"][-1] = ["ant", "bee"], "{oops"
    fit = FIT.format(f"{save('a.csv', y=Y, **columns)} --label y")
    printed = run(f"{fit} --proba scores --classes labels", 2).err
    assert "'bee']\" in column 'labels'" in printed
    assert "'{oops'" in run(f"{fit} --prediction out.label --score out.score", 2).err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--label y --prediction c --score p", "holds lists, but --score takes one value"),
        ("--label y --prediction c --score out", "holds the fields 'label', 'score'"),
        ("--label y --prediction c --score out.conf", "no field 'conf' for --score"),
        ("--label y --prediction c --score p.3", "lists of up to 3 items"),
        ("--label y --prediction c --score p.0.x", "'p.0' of a.csv has no field 'x'"),
        ("--label tags --prediction c --score s", "--correct"),
        ("--label y --prediction tags --score s", "--correct"),
        ("--label y --proba long", "shortened when it was printed"),
        ("--label y --proba c", "'ant' is not a finite number"),
    ],
)
def test_a_column_of_the_wrong_shape_is_never_called_missing(run, flags, message):
    columns = {"p": PROBA, "out": [row[0] for row in RANKED], "tags": [["a", "b"]] * len(Y)}
    save("a.csv", y=Y, c=["ant"] * len(Y), s=SCORE, long=["[0.1 ... 0.2]"] * len(Y), **columns)
    printed = run(FIT.format(f"a.csv {flags}"), 2).err
    assert message in printed
    assert "no column" not in printed


def test_a_certificate_takes_the_same_outputs_in_another_shape(run):
    run(FIT.format(f"{save('a.csv', y=Y, **by_class('p_{}'))} --label y --proba p_"))
    save("b.jsonl", y=Y, out=RANKED, backwards=PROBA[:, ::-1], **parallel(3))
    backwards = f"backwards --classes {','.join(CLASSES[::-1])}"
    for flags in ("out", "scores --classes labels", backwards):
        assert np.array_equal(scored(run, "b.jsonl", f"--proba {flags}"), clean_floors())


@pytest.mark.parametrize("most", [2, 3])
def test_the_other_commands_read_shapes_too(run, most):
    rows = [row[:most] for row in RANKED]
    table = save("a.jsonl", about=[{"y": y, "site": "s"} for y in Y.tolist()], out=rows)
    flags = f"{table} --label about.y --proba out --by about.site"
    run(FIT.format(flags))
    run(f"plan {flags} --target 0.8")
    fresh = save("b.csv", about=[{"y": y, "site": "s"} for y in Y.tolist()[1:]], other=rows[1:])
    printed = run(f"audit m.sfc {fresh} --proba other --json", 4).out
    assert json.loads(printed)["accepted_tested"] == (clean_floors()[1:] >= 0.8).sum()


def test_one_sigmoid_column(run):
    p, y = 1 - PROBA[:, 0], np.where(CODES > 0, "yes", "no")
    save("a.csv", y=y, p=p)
    run(FIT.format("a.csv --label y --proba p --classes no,yes --no-per-class"))
    right = (p > 0.5) == (CODES > 0)
    assert np.array_equal(scored(run, "a.csv"), clean_floors(np.maximum(p, 1 - p), right))
