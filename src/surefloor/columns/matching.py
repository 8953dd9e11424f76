"""Finding a certificate's inputs in a new table. Flags override the names that it remembers."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter

import numpy as np

from surefloor.certificate import Fit, Input, Policy
from surefloor.checks.evidence import Evidence
from surefloor.columns.class_columns import ClassColumns, require_alternatives
from surefloor.columns.context import match_context
from surefloor.columns.embedding import Embedder
from surefloor.columns.fields import Field
from surefloor.columns.finder import Finder
from surefloor.columns.layout import OUTCOMES, Layout, Naming
from surefloor.columns.matching_outputs import NO_CLASSES, list_places, match_outputs
from surefloor.columns.pick_codes import refuse_picked
from surefloor.columns.roles import Found, Remembered, as_top_entry, find_role, layout_of
from surefloor.columns.source import TableSource
from surefloor.columns.stages import PassedOn, StageLayouts
from surefloor.columns.unlabelled import require_random_sample
from surefloor.columns.vocabulary import Vocabulary, read_once, respelled, skipping
from surefloor.data.batches import Batches
from surefloor.errors import InputError, counted, listing
from surefloor.scores.campaign import SequentialFit
from surefloor.scores.intake.outputs import KINDS
from surefloor.scores.models.fitted import CascadeFit
from surefloor.scores.view import StepView
from surefloor.tables.names import fold
from surefloor.tables.recoding import RECODE, parse_recodes, recode_text


def read_evidence(
    fit: Fit, source: TableSource, naming: Naming, ids: bool = False
) -> Batches[Evidence]:
    """A table's rows for this certificate, with their labels if it has them."""
    if isinstance(fit, CascadeFit):
        stages = match_stages(fit, source, naming, labelled=True, ids=ids).settled(source, naming)
        return source.batches(stages.used).map(stages.evidence)
    passed_on = PassedOn.of(fit, source)
    layout = match(fit, source, naming, labelled=True, ids=ids)
    if passed_on:
        layout = skipping(layout, naming)
        batches = source.batches([*layout.used, passed_on.column]).map(passed_on)
        seen = batches.fold(partial(Vocabulary.of, layout))
        source.notes.extend(seen.notes())
        return batches.map(respelled(source, layout, naming, seen, classes=()).evidence)

    picked = refuse_picked(fit, source, layout)
    if isinstance(fit, SequentialFit) and not ids:  # a monitor skips the rows that were used
        _refuse_used(int(np.isin(picked, fit.labelled_ids).sum()))
    if not (layout.outcome or naming.drop_unscored):
        return source.batches(layout.used).map(layout.evidence)

    layout = skipping(layout, naming)
    seen, read = read_once(source, layout, layout.evidence_of_labelled, layout.used)
    if fit.header.max_miss and layout.outcome == "label" and seen.unlabeled and seen.rows:
        otherwise = "test only the floors, with --correct in place of the true labels"
        require_random_sample(source, layout, otherwise)
    layout = respelled(source, layout, naming, seen, classes=())
    return read.map(itemgetter(0)).map(layout.respell_evidence)


def match_stages(
    fit: CascadeFit, source: TableSource, naming: Naming, labelled: bool = False, ids: bool = False
) -> StageLayouts:
    """Like `match`, for each model of a cascade."""

    def match_stage(stage: Fit, its_naming: Naming) -> Layout:
        return match(stage, source, its_naming, labelled=labelled, ids=ids)

    return StageLayouts.of(fit, source, naming, match_stage)


def _refuse_used(rows: int) -> None:
    if rows:
        raise InputError(
            f"the campaign has already used the labels of {counted(rows, 'row')}, so they cannot "
            "test its floors; check it on fresh rows"
        )


def match(
    fit: Fit,
    source: TableSource,
    naming: Naming,
    labelled: bool = False,
    ids: bool = False,
    units: bool = False,
) -> Layout:
    """With `labelled`, also find the outcomes and units if they are there, and take a further --by
    for slices. With `ids` or `units`, also find those if they are there."""
    main = fit.inputs[0]
    remembered = dict(fit.header.columns)
    if labelled:
        naming = _with_slices(fit, source.finder, naming, remembered.get("by", ()))
    _recode_as_fitted(source, naming, remembered)

    # Columns that the certificate does not need, but the command does.
    wanted = {"slices": labelled, "unit": labelled or units or fit.header.whole, "id": ids}
    extra = [role for role in wanted if wanted[role]]
    found = Found()
    for role in extra:
        if role in naming.roles:
            found[role] = find_role(source, naming, role, naming.texts(role))
        elif role in remembered and source.finder.lookup(remembered[role][0]):
            found[role] = find_role(source, naming, role, remembered[role])
        elif role == "unit" and (labelled or fit.header.whole) and source.table.default_unit:
            found[role] = find_role(source, naming, role, [source.table.default_unit])
    if "unit" in found:  # a second table may then hold several labels for an id
        naming = replace(naming, roles={"unit": found["unit"][0].name} | naming.roles)

    top = _top_entry(source.finder, main, naming)
    allowed = {"classes", "unit", *OUTCOMES, *extra, *(needed.role for needed in fit.inputs)}
    if top:
        allowed.update(KINDS)
    if unused := sorted(naming.roles.keys() - allowed):
        raise InputError(
            f"this certificate takes --{' and --'.join(i.role for i in fit.inputs if i.required)}, "
            f"not --{unused[0]}; remove that flag, or fit again with it"
        )

    found |= top
    for needed in fit.inputs:
        if needed.shape == "outputs" or needed.role in found:
            continue
        if fields := _input(source, naming, needed, remembered, found):
            found[needed.role] = fields
    view = Policy.of(fit).view(StepView)
    if view and view.known_classes and "prediction" not in found and not fit.predicts:
        source.notes.append(
            "the table has no column of predictions, so one that the fit never saw, such as an "
            "error message, is not sent to review; name the column with --prediction"
        )
    if labelled:
        found |= _outcome(fit, source, naming, remembered, found)

    settings = {
        "by_position": True,
        "embedder": Embedder.for_certificate(naming.embed, fit),
        "whole": fit.header.whole,
    }
    if main.shape != "outputs":
        if not top and (naming.classes or "classes" in naming.roles):
            raise InputError(NO_CLASSES)
        layout = layout_of(source, main, found, None, **settings)
        if layout.ranked and not top:
            require_alternatives(source.finder, layout.ranked, remembered.get("score", ()))
        return layout
    columns = match_outputs(source, naming, main, remembered, found)
    found[main.role] = columns.fields
    places = list_places(source, main, naming, columns)
    return layout_of(source, main, found, columns.scored, places=places, **settings)


def _recode_as_fitted(source: TableSource, naming: Naming, remembered: Remembered) -> None:
    """Apply the fit's --recode, also to a column that a flag puts in a recoded one's place."""
    recodes = parse_recodes(remembered.get(RECODE, ()))
    for role in sorted(naming.roles.keys() & remembered.keys()) if recodes else ():
        fitted = remembered[role]
        given = naming.roles[role].split(",") if role == "features" else naming.texts(role)
        for old, new in zip(fitted, given, strict=False):
            if old in recodes and fold(new) not in map(fold, fitted):
                recodes[new] = recodes[old]
                source.notes.append(f"as in the fit: --recode {recode_text(new, recodes[old])}")
    for finder in {source.finder, source.label_finder}:
        finder.recodes[:0] = recodes.items()


def _with_slices(fit: Fit, finder: Finder, naming: Naming, fitted: Sequence[str]) -> Naming:
    """--by names the certificate's groups only where the table lacks the remembered columns."""
    if "by" not in naming.roles:
        return naming
    if fit.input("by") and not (fitted and all(map(finder.lookup, fitted))):
        return naming
    groups = {finder.find(name, "--by").name for name in fitted}
    others = [text for text in naming.texts("by") if finder.find(text, "--by").name not in groups]
    roles = {role: text for role, text in naming.roles.items() if role != "by"}
    if not others:
        return replace(naming, roles=roles)
    repeats = naming.repeats | {"slices": tuple(others[1:])}
    return replace(naming, roles=roles | {"slices": others[0]}, repeats=repeats)


def _top_entry(finder: Finder, main: Input, naming: Naming) -> Found:
    """A fit on the top few classes is one on a score, but takes --proba or --logits again."""
    kind = next((kind for kind in KINDS if kind in naming.roles), None)
    if kind is None or main.role != "score" or naming.roles.keys() & {"score", "prediction"}:
        return {}
    if (field := finder.lookup(naming.roles[kind])) is None:
        return {}
    ranked = ClassColumns.within(finder, field, f"--{kind}", naming.roles.get("classes")).scored
    return {} if ranked is None else as_top_entry({}, ranked)


def _input(
    source: TableSource, naming: Naming, needed: Input, remembered: Remembered, found: Found
) -> tuple[Field, ...]:
    """The fields of one of the certificate's inputs; none if it is optional and not there."""
    role = needed.role
    finder = source.finder
    if role == "context":  # the fit's other context columns are not needed
        return match_context(finder, needed.columns, naming.roles.get(role))
    names = remembered.get(role, needed.columns)
    if role in naming.roles:
        if role == "features":
            return _in_fitted_order(finder, finder.features(naming.roles[role]), names, role)
        fields = find_role(source, naming, role, naming.texts(role))
        return _in_fitted_order(finder, fields, names, role) if len(fields) > 1 else fields
    if needed.required and not names:
        raise InputError(f"the certificate does not know your columns; name them with --{role}")
    if needed.required and role == "features":
        return finder.several(names, "--features", "list")
    if not needed.required:
        # A column called prediction is taken for the output's, so its floors must be its own.
        taken = _taken(found)
        options = map(finder.lookup, names + (needed.columns if role == "prediction" else ()))
        free = (f for f in options if f and (f.name not in taken or f.shape == "scored"))
        names = tuple(field.name for field in free)[:1]
    fields = find_role(source, naming, role, names)
    if fields and role not in remembered and needed.shape in ("number", "label"):
        source.notes.append(f"taking the column {fields[0].name!r} as --{role}")
    return fields


def _taken(found: Found) -> set[str]:
    """The names that already have a role. Any column may also be a slice."""
    return {field.name for role, fields in found.items() if role != "slices" for field in fields}


def _in_fitted_order(
    finder: Finder, fields: tuple[Field, ...], fitted: Sequence[str], role: str
) -> tuple[Field, ...]:
    """The fit's own names go by name. Others stand for them in the order given."""
    by_name = {field.name: field for field in fields}
    same = [finder.table.lookup(name) or name for name in fitted]
    known = set(same)
    if by_name.keys() == known:
        return tuple(by_name[name] for name in same)
    pairs = zip(by_name, same, strict=False)
    if moved := [name for name, expected in pairs if name != expected and name in known]:
        what = "feature" if role == "features" else "column"
        raise InputError(
            f"--{role} puts {listing(moved)} in another {what}'s place; list the columns in the "
            f"fit's order, which is {listing(fitted)}"
        )
    return fields


def _outcome(
    fit: Fit, source: TableSource, naming: Naming, remembered: Remembered, found: Found
) -> Found:
    """The true labels, or the column that says which rows are right, if the table has one."""
    given = [role for role in OUTCOMES if role in naming.roles]
    if len(given) > 1:
        raise InputError("give either --label or --correct")
    meaning = fit.header.meaning
    finder = source.label_finder
    as_fitted = "correct" if meaning or "correct" in remembered else "label"
    role = given[0] if given else as_fitted
    name = naming.roles.get(role) or (remembered.get(role) or (role,))[0]
    there = bool(given or source.labels)
    if not there:
        field = finder.lookup(name)
        there = field is not None and field.name not in _taken(found)

    if (role == "label" and meaning) or (role == "correct" and not there):
        request = (
            f"this certificate's floors are for {meaning or 'what its --correct column said'!r}, "
            "so to test them, name the column that says which rows are right with --correct"
        )
        if given or finder.lookup("label"):
            raise InputError(request)
        source.notes.append(request)
    if not there:
        return {}
    if role == "label" and "prediction" not in found and not fit.predicts:
        raise InputError(
            "to tell which rows are right, name the model's labels with --prediction, or a "
            "true/false column with --correct"
        )
    fields = find_role(source, naming, role, [name])
    if not given and role not in remembered:
        source.notes.append(f"taking the column {fields[0].name!r} as --{role}")
    return {role: fields}
