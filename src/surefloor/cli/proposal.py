"""Printing the `fit` command that would probably work."""

import shlex
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, fields
from typing import Any

from surefloor.binding.finder import Finder
from surefloor.binding.proposal import propose
from surefloor.cli.console import notify
from surefloor.cli.flags import Columns, Promise, Reading
from surefloor.errors import InputError
from surefloor.support.text import printable
from surefloor.tables import ReadOptions, open_table


def propose_fit(
    tables: Sequence[str],
    columns: Columns,
    promise: Promise,
    reading: Reading,
    groups: Sequence[Any],
    others: Mapping[str, object],
) -> None:
    """Print the user's command with better column flags, if the table suggests any."""
    if "-" in tables or columns.features is not None or not tables:
        return
    given, found = columns.naming().roles, None
    with suppress(InputError), open_table(tables, ReadOptions(**asdict(reading))) as table:
        finder = Finder(table)
        kept = {role: text for role, text in _changed(columns).items() if role in ("by", "unit")}
        if all(finder.lookup(name) for role in kept for name in columns.naming().texts(role)):
            found = propose(finder, given)
    if found is None or found.items() <= given.items():
        return
    if "classes" in found and columns.classes and "," in columns.classes:
        found["classes"] = columns.classes
    flags = found | kept
    for group in (promise, *groups, reading):
        flags |= _changed(group)
    words = [word for name, value in (flags | dict(others)).items() for word in _words(name, value)]
    notify("going by the first rows, this would probably work; check it before you run it")
    # Not wrapped, so that it can be copied.
    print(printable(shlex.join(["surefloor", "fit", *tables, *words])), file=sys.stderr)


def _changed(group: Any) -> dict[str, Any]:
    """The flags of a group that differ from their defaults."""
    changed = {f.name: v for f in fields(group) if (v := getattr(group, f.name)) != f.default}
    if changed.get("header") is False:
        changed["no_header"] = True
    return changed


def _words(name: str, value: object) -> list[str]:
    flag = "--" + name.replace("_", "-")
    if value is None or isinstance(value, bool):
        return [flag] if value else []
    values = value if isinstance(value, tuple) else (value,)
    return [word for one in values for word in (flag, str(one))]
