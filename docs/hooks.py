"""Hooks for `make docs`: the site mirrors the repository, and its reference comes from the code."""

import contextlib
import inspect
import io
import os
import re
from pathlib import Path
from pkgutil import resolve_name
from unittest.mock import patch

import griffe
from mkdocs.structure.files import File, Files

import surefloor as sf
from surefloor.certificate.options import CONFLICTS
from surefloor.cli.commands import COMMANDS, run_command

ROOT = Path(__file__).resolve().parents[1]
LINK = re.compile(r"\]\(([^)#:]+)[)#]")
# What the public functions return. Users never import these.
RETURNED = (
    "certificate.public.LabelCertificate",
    "scores.campaign.public.SequentialCertificate",
    "scores.models.result.Result",
    "scores.models.result.Comparison",
    "scores.models.result.Cascade",
    "scores.models.fitted.CascadeCertificate",
    "features.lipschitz.fit.LipschitzCertificate",
    "features.grid.fit.GridCertificate",
    "checks.verdict.Audit",
    "checks.monitor.watch.Watch",
    "checks.monitor.tracks.Alarm",
    "checks.planning.Plan",
    "report.result.Report",
)


def on_files(files, config):
    """Keep each file at its path in the repository, so that one link works in both places."""
    theme = [file for file in files if file.src_dir != config.docs_dir]
    pages = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"]
    pages += ROOT.glob("docs/**/*.md")
    linked = {
        (page.parent / target).resolve()
        for page in pages
        for target in LINK.findall(page.read_text(encoding="utf-8"))
    }
    # MkDocs reports the links whose files are missing.
    published = {*pages, *filter(Path.is_file, linked), ROOT / "docs/site.css"}
    paths = sorted(path.relative_to(ROOT).as_posix() for path in published)
    ours = [File(path, str(ROOT), config.site_dir, use_directory_urls=False) for path in paths]
    return Files(theme + ours)


def on_page_markdown(markdown, page, **_):
    fill = REFERENCE.get(page.file.src_uri)
    return markdown if fill is None else "\n\n".join([markdown, *fill()])


class EachOwnDefault(griffe.Extension):
    """Arguments that share a description would all show the first one's type and default."""

    def on_object(self, *, obj, **_):
        if not (obj.is_function or obj.is_class) or obj.docstring is None:
            return
        if "Parameters\n---" not in obj.docstring.value:
            return
        for section in obj.docstring.parsed:
            if section.kind is griffe.DocstringSectionKind.parameters:
                for described in section.value:
                    declared = obj.parameters[described.name]
                    described.annotation = declared.annotation
                    described.value = declared.default


def _python():
    for name in sorted(set(dir(sf)) - {"__version__"}, key=str.lower):
        member = getattr(sf, name)
        if not inspect.ismodule(member):
            yield _entry(f"sf.{name}", member, level=2)
            continue
        summary = inspect.getdoc(member).partition("\nExamples\n")[0]
        yield f"## sf.{name}\n\n{summary}"
        for inner, value in vars(member).items():
            defined_here = getattr(value, "__module__", "").startswith(member.__name__)
            if defined_here and not inner.startswith("_"):
                yield _entry(f"{name}.{inner}", value, level=3)
    yield "## What they return"
    for path in RETURNED:
        returned = resolve_name(f"surefloor.{path}")
        yield _entry(returned.__name__, returned, level=3)


def _entry(heading, member, level):
    """Names the defining module, since the package itself loads its names lazily."""
    options = f"{{heading: {heading}, toc_label: {heading}, heading_level: {level}}}"
    return f"::: {member.__module__}.{member.__qualname__}\n    options: {options}"


def _commands():
    for command in COMMANDS:
        printed = io.StringIO()
        with patch.dict(os.environ, COLUMNS="84"), contextlib.redirect_stdout(printed):
            run_command([command, "--help"])
        yield f"## {command}\n\n```text\n{printed.getvalue().strip()}\n```"


def _refusals():
    for conflict in CONFLICTS:
        others = ", ".join(option.value for option in conflict.others)
        yield f"- **{conflict.option.value}** with {others}: {conflict.reason}; {conflict.remedy}."


REFERENCE = {
    "docs/reference/python.md": _python,
    "docs/reference/commands.md": _commands,
    "docs/reference/refusals.md": _refusals,
}
