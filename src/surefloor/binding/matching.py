"""Finding a certificate's inputs in a new table. Flags override the names that it remembers."""

from collections.abc import Sequence

from surefloor.binding.layout import Layout, Naming, feature_columns, output_columns
from surefloor.binding.source import TableSource
from surefloor.binding.vocabulary import settle
from surefloor.certificate import Fit, Input
from surefloor.checking.evidence import Evidence
from surefloor.data.batches import Batches
from surefloor.data.labels import Index, spelling
from surefloor.errors import InputError, listing
from surefloor.tables import Table

_LABEL = Input("new", "label", "label", ("label",), required=False)


def read_evidence(fit: Fit, source: TableSource, naming: Naming) -> Batches[Evidence]:
    """A table's rows for this certificate, with their labels if it has them."""
    layout = match(fit, source, naming, labelled=True)
    if "label" in layout.columns:
        layout = settle(source, layout, naming)[0]
    return source.batches(layout.used).map(layout.evidence)


def match(fit: Fit, source: TableSource, naming: Naming, labelled: bool = False) -> Layout:
    """With `labelled`, also find the true labels if they are there, and take --by for slices."""
    table, remembered, given = source.table, dict(fit.header.columns), dict(naming.roles)
    main, inputs = fit.inputs[0], [*fit.inputs, _LABEL] if labelled else fit.inputs
    found: dict[str, tuple[str, ...]] = {}
    if labelled and "by" in given:
        own = table.lookup(remembered["by"][0]) if remembered.get("by") else None
        column = table.find(given["by"], "--by")
        if not fit.input("by") or own not in (None, column):
            found["slices"] = (column,)
            del given["by"]
    if unused := sorted(given.keys() - {"label"} - {one.role for one in inputs}):
        raise InputError(
            f"this certificate takes --{' and --'.join(i.role for i in inputs if i.required)}, "
            f"not --{unused[0]}; remove that flag, or fit again with it"
        )
    for one in inputs:
        role, names = one.role, remembered.get(one.role, one.columns)
        if role in given:
            found[role] = _flagged(table, one, given[role], names)
        elif one.required and not names:
            raise InputError(f"the certificate does not know your columns; name them with --{role}")
        elif one.required:
            found[role] = tuple(table.find(name, f"--{role}") for name in names)
        else:
            # A column called prediction is taken for the output's, so its floors must be its own.
            names += one.columns if role == "prediction" else ()
            taken = {None, *(c for r, columns in found.items() if r != "slices" for c in columns)}
            if free := next((c for c in map(table.lookup, names) if c not in taken), None):
                found[role] = (free,)
        guessed = role in found and role not in given and role not in remembered
        if guessed and one.shape in ("number", "label"):
            source.notes.append(f"taking the column {found[role][0]!r} as --{role}")
    if "label" in found and "prediction" not in found and not fit.predicts:
        raise InputError("to tell which rows are right, name the model's labels with --prediction")
    places = _places(source, main, naming, table.is_list(found[main.role][0]))
    return Layout(main, found, by_position=True, places=places)


def _places(source: TableSource, main: Input, naming: Naming, listed: bool) -> tuple[int, ...]:
    listed = listed and main.shape == "outputs"
    if naming.classes is None:
        if listed and main.columns:
            order = listing(main.known)
            source.notes.append(f"taking each list in the order {order}; --classes gives another")
        return ()
    if not listed:
        raise InputError("--classes goes with a list column of probabilities or logits; remove it")
    places = tuple(map(Index(naming.classes).find, main.known))
    if sorted(places) != list(range(len(naming.classes))):
        raise InputError(f"--classes must name each of {listing(main.known)} once")
    return places


def _flagged(table: Table, wanted: Input, text: str, fitted: Sequence[str]) -> tuple[str, ...]:
    flag = f"--{wanted.role}"
    if wanted.shape == "numbers":
        columns = feature_columns(table, text)
        same = [table.lookup(name) for name in fitted]
        # The fit's own names go by name. Others stand for them in the order given.
        if set(same) == set(columns):
            return tuple(filter(None, same))
        pairs = zip(columns, same, strict=False)
        if moved := [column for column, own in pairs if column != own and column in same]:
            raise InputError(
                f"{flag} puts {listing(moved)} in another feature's place; list the columns "
                f"in the fit's order, which is {listing(fitted)}"
            )
        return columns
    if wanted.shape != "outputs":
        return (table.find(text, flag),)
    by_class = output_columns(table, text, flag)
    if "" in by_class:
        return (by_class[""],)
    names, index = list(by_class), Index(list(by_class))
    if missing := [spelling(label) for label in wanted.known if index.find(label) < 0]:
        raise InputError(
            f"{flag} {text!r} has no column for the class {listing(missing)} of the fit; "
            f"it has {listing(names)}"
        )
    if len(names) > len(wanted.known):
        raise InputError(
            f"{flag} {text!r} has the classes {listing(names)}, more than the fit's "
            f"{listing(wanted.known)}; fit again for this model"
        )
    return tuple(by_class[names[index.find(label)]] for label in wanted.known)
