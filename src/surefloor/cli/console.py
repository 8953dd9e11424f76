"""Printing. Results go to standard output, messages to standard error, and never as markup."""

import json
import shutil
import sys
import textwrap
from typing import TYPE_CHECKING, Any, TextIO

from surefloor.data.display import Block, as_text
from surefloor.data.text import printable

if TYPE_CHECKING:  # `--help` loads this module, and must not wait for NumPy
    from surefloor.certificate import Fit
    from surefloor.certificate.promise import Guarantee

BAD_INPUT = 2
FAILED = 3
TOO_FEW_ROWS = 4
JSON_VERSION = 1


def _write(line: str, stream: TextIO) -> None:
    line = printable(line)
    if stream.isatty():
        indent = " " * (len(line) - len(line.lstrip()))
        width = min(shutil.get_terminal_size().columns, 100)
        line = textwrap.fill(
            line, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
        )
    print(line, file=stream, flush=True)


def say(*lines: str) -> None:
    for line in lines:
        _write(line, sys.stdout)


def say_blocks(*blocks: Block) -> None:
    say(*as_text(blocks).split("\n"))


def notify(*messages: str, kind: str = "note") -> None:
    for message in messages:
        _write(f"{kind}: {message}", sys.stderr)


def say_json(fields: dict[str, Any]) -> None:
    print(json.dumps({"version": JSON_VERSION, **fields}, indent=2, allow_nan=False))


def guarantee_json(guarantee: "Guarantee") -> dict[str, Any]:
    return guarantee.described() | {"text": str(guarantee)}


def certificate_json(fit: "Fit") -> dict[str, Any]:
    return {
        "kind": fit.kind,
        "guarantee": guarantee_json(fit.header.guarantee),
        "target": fit.header.targets.plain,
        "model_id": fit.header.model_id,
        "columns": dict(fit.header.columns),
        "details": _details(fit),
        "notes": fit.header.notes,
    }


def _details(fit: "Fit") -> dict[str, Any]:
    details = fit.facts()
    if fit.privacy:
        details["privacy"] = fit.privacy
    if fit.segments is not None:
        details["weak_segments"] = [weak._asdict() for weak in fit.segments]
    return details
