"""Which fields hold a model's probabilities or logits, and which class each stands for."""

import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, product
from os.path import commonprefix

import numpy as np
import polars as pl

from surefloor.columns import shapes
from surefloor.columns.fields import Field, ScoredField
from surefloor.columns.finder import Finder
from surefloor.data.labels import Index, Label, spelling, whole_numbers
from surefloor.errors import InputError, listing
from surefloor.tables.names import fold

_MOST_VETTED = 8
_ROUNDED_ONE = 1.05  # what probabilities may sum to, once each is rounded


@dataclass(frozen=True)
class ClassColumns:
    """What --proba or --logits names: a column for each class, or one field for all."""

    fields: tuple[Field, ...]
    headers: tuple[str, ...] = ()  # each column's class, as its header spells it
    listed: bool = False  # the user named each column, so the headers are whole
    scored: ScoredField | None = None  # the rows name their own classes
    left_to_features: tuple[tuple[str, str], ...] = ()  # the header and name of each such match

    @classmethod
    def find(
        cls,
        finder: Finder,
        text: str,
        flag: str,
        labels: str | None,
        others: Mapping[str, Iterable[Field]],
    ) -> "ClassColumns":
        """`labels` names a column of each row's classes. `others` has the other roles' fields."""
        by_role = {role: {field.column for field in fields} for role, fields in others.items()}
        features = by_role.pop("features", set())
        taken = set().union(*by_role.values())
        table = finder.table
        whole = finder.lookup(text)
        if labels is not None or (whole and whole.shape != "plain"):
            return cls.within(finder, finder.find(text, flag), flag, labels)
        prefix = fold(text)
        starting = [column for column in table.columns if fold(column).startswith(prefix)]
        if whole and len(set(starting) - {whole.name, *taken, *features}) < 2:
            return cls((whole,))
        if not starting and "," in text and "*" not in text:
            named = finder.several(text.split(","), flag)
            return cls(named, tuple(field.name for field in named), listed=True)
        if not starting and "*" in text:
            start = len(text.partition("*")[0])
            end = len(text.rpartition("*")[2])
            matches = table.select([text], flag)
            found = [(name.strip()[start : -end or None], name) for name in matches]
        else:
            if not starting and "." in text.strip("."):
                finder.find(text, flag)  # it says which fields there are
            found = list(table.prefixed(text, flag).items())
        free = [(header, finder.column(name)) for header, name in found if name not in taken]
        if len(free) < 2:
            raise InputError(
                f"{flag} {text!r} matches only {listing(name for _, name in found)}, but needs a "
                "column for each class; for one sigmoid output, give its whole name"
            )
        # A feature may only be named like the classes. If too few are left, it is one of them.
        left = tuple((header, field.name) for header, field in free if field.column in features)
        if len(free) - len(left) < 2:
            left = ()
        else:
            free = [(header, field) for header, field in free if field.column not in features]
        return cls(
            fields=tuple(field for _, field in free),
            headers=tuple(header for header, _ in free),
            left_to_features=left,
        )

    @classmethod
    def within(cls, finder: Finder, field: Field, flag: str, labels: str | None) -> "ClassColumns":
        finder.require_shape(field, flag, "list", "scored")
        if labels is None:
            return cls((field,), scored=ScoredField(field) if field.shape == "scored" else None)
        names = finder.find(labels, "--classes (which takes a,b,c, or a column of lists)")
        if not {field.shape, names.shape} <= {"list", "wrapped"}:
            raise InputError(
                f"--classes names the column {names.name!r}, so it and {flag} {field.name!r} must "
                "both hold lists; otherwise list the classes, as a,b,c"
            )
        return cls((field,), scored=ScoredField(field, names))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.fields)

    @property
    def is_list(self) -> bool:
        """Whether the classes are the places of one list."""
        return self.scored is None and self.fields[0].shape == "list"

    def classes(self, labels: Collection[Label]) -> list[str]:
        """The headers, spelled as these labels are where they differ only in case.

        Of whole headers, a shared start or end is dropped if more then match a label.
        """
        options = _trimmed(self.headers) if self.listed else [list(self.headers)]
        index = Index(list(labels))
        spelled = (_in_case_of(option, labels) for option in options)
        return max(spelled, key=lambda option: sum(index.find(name) >= 0 for name in option))

    def by_number(self, classes: Collection[Label]) -> tuple[str, ...]:
        """The columns in the order of the numbers in their names, if those count these classes."""
        index = Index(list(classes))
        named = all(index.find(header) >= 0 for header in self.headers)
        if self.listed or named or not all(header.isdecimal() for header in self.headers):
            return self.names
        return tuple(n for _, n in sorted(zip(map(int, self.headers), self.names, strict=True)))

    def require_none_left(self, flag: str, labels: Collection[Label]) -> None:
        """Refuse to go on without a class's column that was taken for a mere feature."""
        index = Index(list(labels))
        shared = [name for header, name in self.left_to_features if index.find(header) >= 0]
        if shared:
            every = shlex.quote(",".join(sorted([*shared, *self.names])))
            raise InputError(
                f"--features takes the class column {listing(shared)}, so {flag} leaves it out; "
                f"to use it for both, list the class columns themselves, as in {flag} {every[:200]}"
            )

    def vet(
        self, finder: Finder, flag: str, classes: Sequence[str], labels: Collection[Label]
    ) -> list[str]:
        """Refuse a matched column that cannot be a class. Returns notes on any that may not be."""
        index = Index(list(labels))
        odd = {n: c for n, c in zip(self.names, classes, strict=True) if index.find(c) < 0}
        if self.listed or not odd or len(odd) == len(classes):
            return []
        rest = ",".join(name for name in self.names if name not in odd)
        numbered = whole_numbers(c for c in classes if index.find(c) >= 0)
        # With many classes, most may lack a label, and one look at each would be slow.
        odd = dict(islice(odd.items(), _MOST_VETTED))
        numeric = finder.first_numbers(list(odd))
        for name, header in odd.items():
            if name not in numeric or (numbered and not whole_numbers([header])):
                raise InputError(
                    f"{flag} includes the column {name!r}, but no label is {header!r}; list the "
                    f"class columns themselves, as in {flag} {rest[:200]}"
                )
        return [
            f"no label matches the column {listing(odd)}; if it is not a class, list the class "
            f"columns themselves, as {flag} A,B,C"
        ]


def require_alternatives(finder: Finder, ranked: ScoredField, fitted: Sequence[str]) -> None:
    """Refuse to decide a row by its best item, where each item may be a prediction of its own.

    A fit on such lists judged that very choice. A fit on single scores holds only for a list of
    rival answers, whose chances sum to 1 at most. `fitted` has the names of the fit's scores.
    """
    field = ranked.scores
    if any("*" in name.split(".") for name in fitted):
        return
    cells = finder.sample(field)
    lists = shapes.entries(cells)[1] if ranked.labels is None else shapes.numbers(cells)
    chances = lists
    if (shapes.flat(lists) <= 0).all():  # logarithms
        chances = lists.list.eval(pl.element().exp())
    if (chances.list.sum() <= _ROUNDED_ONE).all():
        return
    # A certificate does not say whether a column held lists. If it did, they were the top few.
    if field.name in fitted and (lists.list.first() == lists.list.max()).all():
        return

    if field.path or ranked.labels is None:
        split = f"pass --rows {shlex.quote(field.list_name)}"
    else:
        split = "give each a row of its own"
    top = ["--proba", field.name]
    if ranked.labels is not None:
        top += ["--classes", ranked.labels.name]
    raise InputError(
        f"{field.name!r} of {finder.table.name} holds several scores a row, which do not sum to 1 "
        f"as those of rival answers would. If each item is a prediction, {split}. If the best one "
        f"is the row's only prediction, give {shlex.join(top)} in place of --score and --prediction"
    )


def _trimmed(names: Sequence[str]) -> list[list[str]]:
    """The names as they are, and then with more and more of their shared start and end cut off."""
    start = len(commonprefix(list(names)))  # noqa: RUF071
    end = len(commonprefix([name[::-1] for name in names]))  # noqa: RUF071
    cuts = product(range(start + 1), range(end + 1))
    return [[name[first : len(name) - last] for name in names] for first, last in cuts]


def siblings(
    finder: Finder, columns: Sequence[str], classes: Sequence[Label], kind: str
) -> list[str]:
    """Other numeric columns that look like further classes of the model behind `columns`."""
    names = [fold(column) for column in columns]
    spelled = [fold(spelling(label)) for label in classes]
    cuts = ((names[0][:at], names[0][at + len(spelled[0]) :]) for at in range(len(names[0])))
    affixes = next(((a, b) for a, b in cuts if names == [a + c + b for c in spelled]), None)
    if affixes is None or (kind == "logits" and not any(affixes)):
        return []
    start, end = affixes
    others = {c: fold(c) for c in sorted(set(finder.table.columns) - {"", *columns})}
    numbered = whole_numbers(spelled)
    alike = [
        column
        for column, name in others.items()
        if name.startswith(start) and name.endswith(end)
        if not numbered or whole_numbers([name[len(start) : -len(end) or None]])
    ]
    numeric = finder.first_numbers([*columns, *alike]) if alike else {}
    alike = [column for column in alike if column in numeric]
    if kind == "logits" or not alike:
        return alike
    # Probabilities can be checked: a further class takes up some of what the others leave.
    left = 1 - np.sum([numeric[column] for column in columns if column in numeric], axis=0)
    return [c for c in alike if np.nansum(abs(left - numeric[c]) - abs(left)) < -0.01]


def _in_case_of(names: Sequence[str], labels: Collection[Label]) -> list[str]:
    by_case: dict[str, set[str]] = {}
    for label in map(spelling, labels):
        by_case.setdefault(label.casefold(), set()).add(label)
    if len({name.casefold() for name in names}) < len(names):
        return list(names)
    alike = [by_case.get(name.casefold(), set()) for name in names]
    return [min(same) if len(same) == 1 else name for name, same in zip(names, alike, strict=True)]
