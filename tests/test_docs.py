"""The manual runs, and tells the truth about names and flags. `make docs` checks its links."""

import doctest
import importlib
import json
import pkgutil
import re
import runpy
import shlex
from hashlib import sha256
from pathlib import Path

import polars as pl
import pytest

import surefloor as sf
from surefloor.cli.commands import COMMANDS

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# test_deploy.py runs the small install, and tests/research runs the paper at a smaller size.
NOT_RUN = ("pip install ", "make ", "surefloor paper --out paper")


def name_of(path):
    return path.name


def run_blocks(page, run, monkeypatch):
    """Runs a page's Python and commands in order. A block of text is what the last command said."""
    text = page.read_text()
    names = {}
    said = ""
    if "In the demo's folder" in text:
        run("demo --out .")
    for language, code in BLOCK.findall(text):
        assert language in ("python", "sh", "sql", "json", "js", "text")
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
        if language == "text":
            assert not re.search(r"(?m)^surefloor ", code), "mark commands as sh, so that they run"
            assert not said or code.strip() in said
        said = ""
        for line in code.replace("\\\n", " ").splitlines() if language == "sh" else ():
            command = line.partition(" # ")[0]
            if command.startswith("cd "):
                monkeypatch.chdir(shlex.split(command)[1])
            elif not command.startswith(NOT_RUN):
                said = run(command.removeprefix("surefloor ")).out


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page != README and "```" in page.read_text()], ids=name_of
)
def test_every_code_block_runs(page, run, monkeypatch):
    run_blocks(page, run, monkeypatch)


def test_the_readme_runs_and_writes_the_rows_that_it_shows(run, monkeypatch):
    run_blocks(README, run, monkeypatch)

    decided = pl.read_csv("decided.csv").fill_null("")
    cells = "{prediction}|{score:.3f}|{scanner}|{floor:.2f}|{decision}|{reason}"
    written = {cells.format(**row) for row in decided.iter_rows(named=True)}
    lines = re.findall(r"(?m)^\|(.*\| (?:accept|review) \|.*)\|$", README.read_text())
    shown = {"|".join(cell.strip() for cell in line.split("|")) for line in lines}
    assert len(shown) == 3
    assert shown <= written


def test_the_notebook_ends_in_a_page_that_names_its_certificate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for cell in json.loads((ROOT / "examples/tutorial.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)

    assert set(names["decided"]["decision"]) == {"accept", "review"}
    assert names["audit"].passed
    assert sha256(Path("digits.sfc").read_bytes()).hexdigest() in Path("report.html").read_text()


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=name_of)
def test_every_example_accepts_some_rows_and_reviews_others(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(example))
    printed = capsys.readouterr().out
    assert "accept" in printed
    assert "review" in printed


@pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")
def test_the_examples_in_docstrings_run():
    modules = pkgutil.walk_packages(sf.__path__, "surefloor.")
    results = [doctest.testmod(importlib.import_module(module.name)) for module in modules]
    assert sum(result.failed for result in results) == 0 < sum(r.attempted for r in results)


def test_every_proof_that_the_source_cites_exists_and_every_proof_is_cited():
    source = "".join(path.read_text() for path in ROOT.glob("src/**/*.py"))
    cited = set(re.findall(r"docs/proofs/([\w-]+\.md)", source))
    assert cited == {path.name for path in ROOT.glob("docs/proofs/*.md")} - {"README.md"}
    listed = re.findall(r"\]\(([\w-]+\.md)", (ROOT / "docs/proofs/README.md").read_text())
    assert set(listed) == cited


def test_the_reference_lists_exactly_the_public_names():
    listed = set(re.findall(r"`sf\.(\w+)", (ROOT / "docs/api.md").read_text()))
    assert listed == set(dir(sf)) - {"__version__"}
    assert all(getattr(sf, name) for name in listed)


def test_the_manual_lists_every_command_and_names_only_real_flags(run):
    helps = " ".join(run(f"{command} --help").out for command in COMMANDS)
    assert all(f"| `{command}" in (ROOT / "docs/cli.md").read_text() for command in COMMANDS)

    manual = " ".join(page.read_text() for page in [README, *ROOT.glob("docs/*.md")])
    flag = re.compile(r"(?<![\w-])--[a-z][a-z-]*[a-z]")
    of_other_programs = {"--no-deps", "--preload"}
    assert set(flag.findall(manual)) - set(flag.findall(helps)) <= {"--help", *of_other_programs}
