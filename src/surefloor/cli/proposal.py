"""Printing the `fit` command that would probably work."""

import shlex
import sys
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from itertools import islice
from typing import Any

from surefloor.cli.console import notify
from surefloor.cli.flags import Columns, Joining, Labelling, Promise, Reading, main_role
from surefloor.columns.fitting import Fitting
from surefloor.columns.proposal import UNKNOWN_ORDER, candidates
from surefloor.columns.source import TableSource
from surefloor.data.text import printable
from surefloor.errors import InputError, listing
from surefloor.scores.draft import Draft
from surefloor.tables import open_table
from surefloor.tables.recoding import parse_recodes

_PROPOSED = ("label", "correct", "score", "prediction", "proba", "logits", "classes", "risk")
_MOST_TRIED = 4
_MOST_LISTED = 20


def propose_fit(
    tables: Sequence[str],
    columns: Columns,
    promise: Promise,
    reading: Reading,
    groups: Sequence[Any],
    others: Mapping[str, object],
) -> None:
    """Print the user's command with other column flags, once every row has been read with them."""
    joined = any(isinstance(group, Joining) and group.labels for group in groups)
    if "-" in tables or columns.features is not None or not tables or joined:
        return
    labelling = next(group for group in groups if isinstance(group, Labelling))
    given = columns.naming().roles
    faults = []
    kept = {role: text for role, text in _changed(columns).items() if role not in _PROPOSED}
    with suppress(InputError), open_table(tables, reading.options()) as table:
        source = TableSource(table)
        source.add_recodes(parse_recodes(reading.recode or ()), required=True)
        for found in islice(candidates(source.finder, given), _MOST_TRIED):
            if columns.classes and "," in columns.classes and "," in found.get("classes", ""):
                found["classes"] = columns.classes
            if promise.positive and "risk" in found:
                found["positive"] = promise.positive
            try:
                _try(source, found | kept, promise, labelling, bool(others["trust_labels"]))
            except InputError as error:
                faults.append((found, error))
                continue
            flags = found | kept
            for group in (promise, *groups, reading):
                flags |= _changed(group)
            notify("this command is guessed from the table; check it before you run it")
            # Not wrapped, so that it can be copied.
            command = shlex.join(["surefloor", "fit", *tables, *_words(flags | dict(others))])
            print(printable(command), file=sys.stderr)
            return
        if not faults and not given:
            notify(
                f"the columns are {listing(table.columns, _MOST_LISTED)}. Most tables need --label "
                "(the true label), --prediction (the model's label) and --score (its confidence)"
            )
    if faults and not faults[0][0].items() <= given.items():
        notify(f"the columns look like {shlex.join(_words(faults[0][0]))}, but: {faults[0][1]}")


def _try(
    source: TableSource,
    flags: dict[str, Any],
    promise: Promise,
    labelling: Labelling,
    trust_labels: bool,
) -> None:
    """Raise the error that `fit` would meet in reading the table with these flags."""
    if flags.get("classes") == UNKNOWN_ORDER:
        raise InputError("the order of the list's classes is not known; write it in --classes")
    promise = replace(promise, positive=flags.pop("positive", promise.positive))
    if "score" in flags:
        flags["score"] = (flags["score"],)
    columns = Columns(**flags)
    with warnings.catch_warnings(action="ignore"):
        main = main_role(columns, promise)
        naming = columns.naming(labelling, promise.whole)
        fitting = Fitting.of(source, main, naming, promise.reverse)
        settings = promise.settings(vet_labels=not trust_labels)
        fitting.vet_risk_labels(settings, promise.positive)
        Draft.of(fitting.intake(settings, promise.per_class, promise.positive), settings)


def _changed(group: Any) -> dict[str, Any]:
    """The flags of a group that differ from their defaults."""
    defaults = {field.name: field.default for field in fields(group)}
    changed = {name: value for name, value in vars(group).items() if value != defaults[name]}
    if changed.get("header") is False:
        changed["no_header"] = True
    if changed.get("per_class") is False:
        changed["no_per_class"] = True
    return changed


def _words(flags: Mapping[str, object]) -> list[str]:
    words = []
    for name, value in flags.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            words.append(flag)
        elif value is not None and value is not False:
            for text in map(str, value if isinstance(value, tuple) else (value,)):
                words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return words
