import subprocess
import sys
from importlib import import_module

import polars as pl
import pytest

from surefloor.cli import main
from tests.report.cases import Page, case


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = case("risk")
    made.certificate.save("risk.sfc")
    rows = pl.DataFrame({"risk": made.new, "label": made.y})
    rows[:700].write_csv("first.csv")
    rows[700:].write_csv("second.csv")
    rows.with_columns(pl.col("label").reverse()).write_csv("wrong.csv")


def test_the_command_writes_the_page_that_python_does(tmp_path, capsys):
    assert main(["report", "risk.sfc", "first.csv", "second.csv", "-o", "page.html"]) == 0
    expected = case("risk").report(name="first.csv, second.csv")
    assert (tmp_path / "page.html").read_bytes() == expected.html.encode()
    assert expected.audit.summary in capsys.readouterr().out


def test_the_verdict_is_said_and_never_changes_the_status(capsys, monkeypatch):
    monkeypatch.setattr(import_module("surefloor.report.figures"), "as_svg", lambda *_: "")
    assert main(["report", "risk.sfc", "-o", "page.html"]) == 0
    assert "were not tested" in capsys.readouterr().out
    assert main(["report", "risk.sfc", "wrong.csv", "-o", "page.html"]) == 0
    assert "Failed" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "risk.sfc"], "would change the input"),
        (["first.csv", "-o", "first.csv"], "would change the input"),
        (["-o", "missing/page.html"], "folder does not exist"),
        (["-o", "page.html", "--label", "label"], "need a TABLE"),
    ],
)
def test_mistakes_change_no_file(tmp_path, capsys, arguments, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["report", "risk.sfc", *arguments]) == 2
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_help_loads_no_matplotlib():
    script = """
import sys
from surefloor.cli import main
main(["--help"])
assert "matplotlib" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "report" in done.stdout


def test_the_page_names_the_columns_and_the_data_and_shows_the_monitor(run, tmp_path, monkeypatch):
    for module in ("figures", "over_time"):
        monkeypatch.setattr(import_module(f"surefloor.report.{module}"), "as_svg", lambda *_: "")
    run("fit first.csv --risk risk --label label --positive $x^$ --target 0.8 -o m.sfc")
    run("monitor m.sfc wrong.csv --state watch.json", 3)
    assert "Alarm since" in run("report m.sfc ./second.csv --monitor watch.json -o page.html").out
    text = Page((tmp_path / "page.html").read_text()).text
    assert "Cut-off on “risk”" in text
    assert "Do not rely" in text
    assert "second.csv; 1,300 rows with labels" in text
    assert "change the input" in run("report m.sfc --monitor watch.json -o watch.json", 2).err
