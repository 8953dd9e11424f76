"""The manual runs, and tells the truth about names and flags."""

import doctest
import importlib
import pkgutil
import re
import runpy
import shlex
from pathlib import Path

import pytest

import surefloor as sf
from surefloor.cli.commands import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# test_deploy.py runs the small install, and tests/research runs the paper at a smaller size.
NOT_RUN = ("pip install ", "make test", "surefloor paper --out paper")


def name_of(path):
    return path.name


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=name_of
)
def test_every_code_block_runs(page, run, monkeypatch):
    text, names = page.read_text(), {}
    if "In the demo's folder" in text:
        run("demo --out .")
    for language, code in BLOCK.findall(text):
        assert language in ("python", "sh", "sql", "json", "js", "text")
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
        for line in code.replace("\\\n", " ").splitlines() if language == "sh" else ():
            if line.startswith("cd "):
                monkeypatch.chdir(shlex.split(line)[1])
            elif not line.startswith(NOT_RUN):
                run(line.removeprefix("surefloor "))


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


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}


def test_every_proof_that_the_source_cites_exists_and_every_proof_is_cited():
    source = "".join(path.read_text() for path in ROOT.glob("src/**/*.py"))
    cited = set(re.findall(r"docs/proofs/([\w-]+\.md)", source))
    assert cited == {path.name for path in ROOT.glob("docs/proofs/*.md")}


def test_the_reference_lists_exactly_the_public_names():
    listed = set(re.findall(r"`sf\.(\w+)", (ROOT / "docs/api.md").read_text()))
    assert listed == set(dir(sf)) - {"__version__"}
    assert all(getattr(sf, name) for name in listed)


def test_the_reference_lists_exactly_the_flags(run):
    helps = " ".join(run(f"{command} --help").out for command in COMMANDS)
    manual = (ROOT / "docs/cli.md").read_text() + (ROOT / "docs/tables.md").read_text()
    assert all(f"| `{command}" in manual for command in COMMANDS)
    flags, documented = (set(re.findall(r"--[a-z][a-z-]*[a-z]", text)) for text in (helps, manual))
    assert flags - {"--output"} == documented - {"--help"}
