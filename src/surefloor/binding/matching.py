"""Finding a certificate's columns in a new table. Flags override the names that it remembers."""

from collections.abc import Sequence

from surefloor.binding.layout import Layout, feature_columns, output_columns
from surefloor.certificate import Certificate, LabelCertificate
from surefloor.cli.console import complain
from surefloor.cli.flags import Columns
from surefloor.curves.outputs import Outputs
from surefloor.data.labels import Index, Label, spelling
from surefloor.errors import InputError, listing
from surefloor.methods.risk.fit import RiskCertificate
from surefloor.methods.scores.fit import ScoreCertificate
from surefloor.tables import Table


def match(certificate: Certificate, table: Table, flags: Columns, labelled: bool) -> Layout:
    """With `labelled`, also find the true labels if they are there, and take --by for slices."""
    main, defaults, outputs = _expected(certificate)
    needs = certificate._needs()
    remembered = dict(certificate._header.columns)
    known, given = defaults | remembered, flags.named()
    found: dict[str, tuple[str, ...]] = {}
    if labelled and "by" in given:
        own = table.lookup(known["by"][0]) if known.get("by") else None
        column = table.find(given["by"], "--by")
        if "by" not in needs or own not in (None, column):
            found["slices"] = (column,)
            del given["by"]
    if not labelled:
        given.pop("label", None)

    required = [main, *(role for role in ("by", "features") if role in needs)]
    required += ["prediction"] * ("predictions" in needs)
    optional = ["prediction", *["label"] * labelled]
    if unused := [role for role in given if role not in required + optional]:
        raise InputError(
            f"this certificate takes --{' and --'.join(required)}, not --{unused[0]}; "
            "remove that flag, or fit again with it"
        )
    for role in dict.fromkeys(required + optional):
        if role in given:
            found[role] = _flagged(table, role, given[role], known.get(role, ()), outputs)
        elif role in required and not known.get(role):
            raise InputError(f"the certificate does not know your columns; name them with --{role}")
        elif role in required:
            found[role] = tuple(table.find(name, f"--{role}") for name in known[role])
        else:
            # A column called prediction is taken for the output's, so its floors must be its own.
            names = [*known.get(role, ()), *[role] * (role == "prediction" or role not in known)]
            taken = {
                None,
                *(name for r, columns in found.items() if r != "slices" for name in columns),
            }
            if free := next((c for c in map(table.lookup, names) if c not in taken), None):
                found[role] = (free,)
        guessed = role not in given and role not in remembered and role in found
        if guessed and (role in ("score", "risk", "prediction", "label")):
            complain(f"taking the column {found[role][0]!r} as --{role}")
    if "label" in found and "prediction" not in found and not certificate._predicts():
        raise InputError("to tell which rows are right, name the model's labels with --prediction")
    places = _places(outputs, flags.class_list(), table.is_list(found[main][0]))
    return Layout(main, found, by_position=True, places=places)


def _places(outputs: Outputs | None, classes: list[Label] | None, listed: bool) -> tuple[int, ...]:
    if classes is None:
        if outputs is not None and outputs.names and listed:
            complain(
                f"taking each list in the order {listing(outputs.classes)}; --classes gives another"
            )
        return ()
    if outputs is None or not listed:
        raise InputError("--classes goes with a list column of probabilities or logits; remove it")
    places = tuple(map(Index(classes).find, outputs.classes))
    if sorted(places) != list(range(len(classes))):
        raise InputError(f"--classes must name each of {listing(outputs.classes)} once")
    return places


def _expected(certificate: Certificate) -> tuple[str, dict[str, tuple[str, ...]], Outputs | None]:
    """The main role, and the columns to look for when the certificate was made in Python."""
    if isinstance(certificate, LabelCertificate):
        names = certificate._schema.names
        if isinstance(certificate, RiskCertificate):
            return "risk", {"risk": names or ("risk",)}, None
        return "features", {"features": names or ()}, None
    assert isinstance(certificate, ScoreCertificate)
    defaults = {"features": certificate._feature_names() or ()}
    if "predictions" in certificate._needs():
        defaults["prediction"] = ("prediction",)
    if outputs := certificate._reader.outputs:
        return outputs.kind, defaults | {outputs.kind: outputs.names or ()}, outputs
    return "score", defaults | {"score": ("score",)}, None


def _flagged(
    table: Table, role: str, text: str, fitted: Sequence[str], outputs: Outputs | None
) -> tuple[str, ...]:
    if role == "features":
        columns = feature_columns(table, text)
        same = [table.lookup(name) for name in fitted]
        # The fit's own names go by name. Others stand for them in the order given.
        if set(same) == set(columns):
            return tuple(filter(None, same))
        pairs = zip(columns, same, strict=False)
        if moved := [column for column, own in pairs if column != own and column in same]:
            raise InputError(
                f"--features puts {listing(moved)} in another feature's place; list the columns "
                f"in the fit's order, which is {listing(fitted)}"
            )
        return columns
    if outputs is None or role != outputs.kind:
        return (table.find(text, f"--{role}"),)
    by_class = output_columns(table, text, f"--{role}")
    if "" in by_class:
        return (by_class[""],)
    names, index = list(by_class), Index(list(by_class))
    if missing := [spelling(label) for label in outputs.classes if index.find(label) < 0]:
        raise InputError(
            f"--{role} {text!r} has no column for the class {listing(missing)} of the fit; "
            f"it has {listing(names)}"
        )
    if len(names) > len(outputs.classes):
        raise InputError(
            f"--{role} {text!r} has the classes {listing(names)}, more than the fit's "
            f"{listing(outputs.classes)}; fit again for this model"
        )
    return tuple(by_class[names[index.find(label)]] for label in outputs.classes)
