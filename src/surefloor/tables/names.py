"""Finding columns by name, despite letter case and stray spaces."""

import difflib
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase

from surefloor.errors import InputError, listing


def _tidy(name: str) -> str:
    if not name.isascii():
        name = unicodedata.normalize("NFC", name.replace("\ufeff", "").replace("\u200b", ""))
    return " ".join(name.split())


def fold(name: str) -> str:
    return _tidy(name).casefold()


class Names:
    """The columns of a table. An exact name always wins over a loose match."""

    def __init__(self, columns: Sequence[str], name: str, hint: str = "") -> None:
        self.columns = list(columns)
        self.name = name
        self._hint = f" ({hint})" if hint else ""
        self._exact = set(columns)
        self._folded: dict[str, list[str]] = defaultdict(list)
        for column in columns:
            self._folded[fold(column)].append(column)

    def lookup(self, name: str) -> str | None:
        if name in self._exact:
            return name
        alike = self._folded.get(fold(name), [])
        alike = [column for column in alike if _tidy(column) == _tidy(name)] or alike
        if len(alike) > 1:
            raise InputError(
                f"{name!r} could be any of the columns {listing(alike)} of {self.name}; "
                "spell it exactly"
            )
        return alike[0] if alike else None

    def find(self, name: str, flag: str) -> str:
        """The column with this name, despite case and stray spaces."""
        column = self.lookup(name)
        if column is not None:
            return column
        close = difflib.get_close_matches(fold(name), self._folded, n=3)
        nearest = [column for key in close for column in self._folded[key]]
        guess = f"did you mean {listing(nearest)}? " if nearest else ""
        raise self._absent(f"no column {name!r} for {flag}", guess)

    def select(self, patterns: Sequence[str], flag: str) -> list[str]:
        """The columns that names, or patterns such as emb_*, stand for, each once."""
        chosen: list[str] = []
        for pattern in patterns:
            if self.lookup(pattern) is not None or not set(pattern) & set("*?["):
                chosen.append(self.find(pattern, flag))
                continue
            # A column without a name is an index of rows, which no pattern is meant to take.
            named = [column for column in self.columns if column]
            matches = [column for column in named if fnmatchcase(fold(column), fold(pattern))]
            if not matches:
                raise self._absent(f"no column that matches {pattern!r} for {flag}")
            chosen += _unless_alike(matches, [c for c in matches if fnmatchcase(c, pattern)])
        return list(dict.fromkeys(chosen))

    def prefixed(self, prefix: str, flag: str) -> dict[str, str]:
        """The columns that start with the prefix, by the rest of their name."""
        start = unicodedata.normalize("NFC", prefix).lstrip()
        texts = {c: unicodedata.normalize("NFC", c).strip() for c in self.columns}
        matches = [
            column
            for column, text in texts.items()
            if text[: len(start)].casefold() == start.casefold() and text[len(start) :]
        ]
        if not matches:
            raise self._absent(f"no column that starts with {prefix!r} for {flag}")
        found: dict[str, str] = {}
        for column in _unless_alike(matches, [c for c in matches if texts[c].startswith(start)]):
            suffix = texts[column][len(start) :].strip()
            if found.setdefault(suffix, column) != column:
                raise InputError(
                    f"the columns {listing([found[suffix], column])} of {self.name} both give "
                    f"the class {suffix!r} for {flag}; rename one"
                )
        return found

    def _absent(self, what: str, guess: str = "") -> InputError:
        return InputError(
            f"{self.name} has {what}; {guess}{'Its' if guess else 'its'} columns are "
            f"{listing(self.columns, 12)}{self._hint}"
        )


def _unless_alike(loose: list[str], exact: list[str]) -> list[str]:
    """The loose matches, less those that only repeat an exact one in another case."""
    if len(loose) == len(exact):
        return loose
    wanted = set(exact)
    taken = set(map(fold, exact))
    return [column for column in loose if column in wanted or fold(column) not in taken]
