"""`surefloor demo`."""

from pathlib import Path

import polars as pl


def test_the_demo_can_be_repeated_by_hand(run, monkeypatch):
    printed = run("demo --out 'my demo'").out
    monkeypatch.chdir("my demo")
    assert pl.read_csv("unseen-decided.csv")["reason"].eq_missing("outlier").mean() > 0.5
    assert (pl.read_csv("decided.csv")["decision"] == "accept").mean() > 0.5
    assert "  scanner is 'D'  " in printed
    made = {path: path.read_bytes() for path in Path().iterdir()}
    assert Path("report.html") in made
    for path in ("digits.sfc", "gated.sfc", "decided.csv", "report.html"):
        Path(path).unlink()
    for line in printed.partition("cd 'my demo'\n")[2].splitlines():
        run(line.removeprefix("  surefloor "))
    assert {path: path.read_bytes() for path in Path().iterdir()} == made
