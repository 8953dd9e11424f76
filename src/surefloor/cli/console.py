"""Printing. Results go to standard output, messages to standard error, and never as markup."""

import json
import shutil
import sys
import textwrap
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, TextIO

from surefloor.certificate import Certificate
from surefloor.certificate.guarantee import Guarantee

BAD_INPUT, FAILED, TOO_FEW_ROWS = 2, 3, 4
JSON_VERSION = 1


def _write(line: str, stream: TextIO) -> None:
    line = "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)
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


def complain(message: str, kind: str = "note") -> None:
    _write(f"{kind}: {message}", sys.stderr)


def notify(notes: Iterable[str]) -> None:
    for note in notes:
        complain(note)


def say_json(fields: dict[str, Any]) -> None:
    print(json.dumps({"version": JSON_VERSION, **fields}, indent=2, allow_nan=False))


def guarantee_json(guarantee: Guarantee) -> dict[str, Any]:
    return asdict(guarantee) | {"text": str(guarantee)}


def certificate_json(certificate: Certificate) -> dict[str, Any]:
    return {
        "kind": certificate._kind,
        "guarantee": guarantee_json(certificate.guarantee),
        "target": certificate.target,
        "model_id": certificate.model_id,
        "columns": dict(certificate._header.columns),
        "details": certificate._facts(),
        "notes": certificate.notes,
    }
