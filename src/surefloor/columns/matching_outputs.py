"""Finding the probabilities or logits of a certificate's classes in a new table."""

from dataclasses import replace

from surefloor.certificate import Input
from surefloor.columns.class_columns import ClassColumns, siblings
from surefloor.columns.layout import Naming
from surefloor.columns.roles import Found, Remembered
from surefloor.columns.source import TableSource
from surefloor.data.labels import Index, spelling
from surefloor.errors import InputError, listing

NO_CLASSES = "--classes goes with a list column of probabilities or logits; remove it"


def match_outputs(
    source: TableSource, naming: Naming, main: Input, remembered: Remembered, found: Found
) -> ClassColumns:
    """The model's outputs. Columns for each class come in the fit's order."""
    finder = source.finder
    flag = f"--{main.role}"
    labels = naming.roles.get("classes")
    names = remembered.get(main.role, main.columns)
    if main.role in naming.roles:
        columns = ClassColumns.find(finder, naming.roles[main.role], flag, labels, found)
        columns.require_none_left(flag, main.known)
    elif not names:
        raise InputError(f"the certificate does not know your columns; name them with {flag}")
    elif len(names) == 1:
        columns = ClassColumns.within(finder, finder.find(names[0], flag), flag, labels)
    else:
        columns = ClassColumns(finder.several(names, flag))
        taken = {field.column for fields in found.values() for field in fields}
        taken.update(name for role in remembered.keys() - {main.role} for name in remembered[role])
        others = siblings(finder, columns.names, main.known, main.role)
        if new := [column for column in others if column not in taken]:
            raise InputError(
                f"the column {listing(new)} looks like a class that the fit lacked. If this is a "
                f"different model, fit again. If not, list the class columns with {flag}"
            )
    if columns.headers:
        return _by_class(columns, main, naming)
    if columns.is_list and "classes" in remembered and naming.classes is None:
        # The fit's rows named their own classes, so it knows no order for a bare list.
        if remembered["classes"] == names:
            raise InputError(f"give the order of the list {columns.names[0]!r} with --classes")
        return ClassColumns.within(finder, columns.fields[0], flag, remembered["classes"][0])
    return columns


def _by_class(columns: ClassColumns, main: Input, naming: Naming) -> ClassColumns:
    start = f"--{main.role} {naming.roles[main.role]!r}"
    if naming.classes is not None and not (
        columns.listed and len(naming.classes) == len(columns.fields)
    ):
        raise InputError(NO_CLASSES)
    names = naming.classes or columns.classes(main.known)
    index = Index(names)
    if missing := [spelling(label) for label in main.known if index.find(label) < 0]:
        raise InputError(
            f"{start} has no column for the class {listing(missing)} of the fit; it has "
            f"{listing(names)}"
        )
    if len(names) > len(main.known):
        raise InputError(
            f"{start} has the classes {listing(names)}, more than the fit's {listing(main.known)}; "
            "if this is a different model, fit again for this model"
        )
    return replace(columns, fields=tuple(columns.fields[index.find(c)] for c in main.known))


def list_places(
    source: TableSource, main: Input, naming: Naming, columns: ClassColumns
) -> tuple[int, ...]:
    if naming.classes is None or columns.headers:
        if columns.is_list and main.columns:
            order = listing(main.known)
            source.notes.append(f"taking each list in the order {order}; --classes gives another")
        return ()
    places = tuple(map(Index(naming.classes).find, main.known))
    if columns.is_list:
        if sorted(places) != list(range(len(naming.classes))):
            raise InputError(f"--classes must name each of {listing(main.known)} once")
        return places
    if len(columns.fields) > 1 or places != tuple(range(len(naming.classes))):
        raise InputError(NO_CLASSES)
    return ()
