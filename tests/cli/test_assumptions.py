"""`surefloor fit` on features, under each assumption."""

import json
from pathlib import Path

import polars as pl
import pytest

import surefloor as sf


@pytest.mark.parametrize(
    ("flags", "assumption"),
    [
        ("--grid 0.2 --cell-side 0.5", sf.Grid(0.2, 0.5)),
        ("--lipschitz 9", sf.Lipschitz(9)),
        ("--lipschitz x_b=0,X_A=40 --scale log-odds", sf.Lipschitz([40, 0], scale="log-odds")),
        ("--margin 0.2", sf.Margin(0.2)),
        ("--realizable halfspaces", sf.Realizable("halfspaces")),
        ("--realizable boxes --positive 0", sf.Realizable("boxes", positive=0)),
    ],
)
def test_floors_from_features(run, rng, flags, assumption):
    X = rng.random((4000, 2)) * [0.3, 1] + rng.choice([0, 0.7], (4000, 1)) * [1, 0]
    table = pl.DataFrame({"x_a": X[:, 0], "x_b": X[:, 1], "y": (X[:, 0] > 0.5).astype(int)})
    table.write_csv("fit.csv")
    table.select("x_b", "x_a").head(200).write_csv("new.csv")
    table.select(u="x_a", v="x_b").head(200).write_csv("renamed.csv")
    run(f"fit fit.csv --label y --features 'x_*' {flags} -o m.sfc")
    expected = sf.certify(X, table["y"], assumption).decide(X[:200])
    assert expected["floor"].mean() > 0.2
    for arguments in ("new.csv", "new.csv --features 'x_*'", "renamed.csv --features u,v"):
        run(f"score m.sfc {arguments} -o out.parquet")
        assert pl.read_parquet("out.parquet")[expected.columns].equals(expected)
    table.select("x_b", u="x_a").write_csv("moved.csv")
    assert "fit's order" in run("score m.sfc moved.csv --features '*' -o -", 2).err
    assert "'x_a', 'x_b'" in run("show m.sfc --verbose").out
    assert json.loads(run("show m.sfc --json").out)["details"]["classes"] == [0, 1]


def test_a_margin_spreads_through_an_unlabeled_table(run):
    Path("fit.csv").write_text("x,y\n0,a\n10,b\n")
    Path("more.csv").write_text("X\n1\n2\n3\n")
    Path("new.csv").write_text("x\n4\n6\n")
    run("fit fit.csv --label y --features x --margin 1.5 --unlabeled more.csv -o m.sfc")
    assert run("score m.sfc new.csv -o -").out.splitlines()[1:] == [
        "4,a,1.0,accept,",
        "6,a,0.0,review,low floor",
    ]
    assert "refute" in run("fit fit.csv --label y --features x --margin 11 -o m.sfc", 3).err
