"""The column flags that would probably work for a table. They are shown, and never acted on."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from os.path import commonprefix

import numpy as np
import polars as pl

from surefloor.columns import shapes
from surefloor.columns.fields import Field
from surefloor.columns.finder import Finder
from surefloor.columns.layout import OUTCOMES
from surefloor.data.arrays import Floats
from surefloor.data.labels import Index, Label, meaning, spelling
from surefloor.tables.names import fold

# Usual names, the likeliest first. Beside a true label of another name, "label" is the model's.
_NAMES = {
    "label": "y|ytrue|truelabel|trueclass|truth|groundtruth|gold|actual|target|true|label|class",
    "correct": "correct|iscorrect|right|hit|exactmatch|passed|verdict|ok",
    "prediction": "prediction|pred|predicted|ypred|predict|predclass|predlabel|predictedlabel|"
    "predictedclass|label|guess|answer|output|content|text",
    "score": "score|confidence|conf|probability|proba|prob|yscore|risk|logprob",
}
_EITHER = ("label", "class")  # names for the truth, and also for the model's answer
UNKNOWN_ORDER = "FIRST,SECOND,..."
_MOST_COLUMNS = 2000  # a wider table is not looked at
_MOST_FIELDS = 300  # inside the columns
_MOST_KEYS = 20  # of one object


def candidates(finder: Finder, given: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Each flag's text by role, the likeliest set first. `given` flags that name a field stay."""
    if len(finder.table.columns) > _MOST_COLUMNS:
        return
    every = _flattened(finder)
    named = {role: f.name for role in _NAMES if role in given and (f := finder.lookup(given[role]))}
    single = [field.name for field in every if field.shape in ("plain", "wrapped")]
    single = [name for name in single if name != finder.table.default_unit]
    for outcome in [role for role in OUTCOMES if role in named] or ["correct", "label"]:
        for found in _with_outcome(finder, named, outcome, single):
            labels = _values(finder, found["label"]) if outcome == "label" else set()
            if labels and "risk" in given and finder.lookup(given["risk"]):
                yield _as_risk(finder, found | {"score": given["risk"]}, labels)
            if labels and "score" not in found:
                for flags in _outputs(finder, every, found, labels):
                    yield found | _own_prediction(finder, found, flags, single, labels) | flags
            if not _pick(found, "score", single):
                continue
            if outcome == "label":
                _pick(found, "prediction", single)
            if len(labels) == 2 and _is_risk(finder, found):
                yield _as_risk(finder, found, labels)
            elif outcome == "correct" or "prediction" in found:
                yield found


def _with_outcome(
    finder: Finder, named: Mapping[str, str], outcome: str, names: list[str]
) -> Iterator[dict[str, str]]:
    """The named flags with each column that may be the outcome, the likeliest first."""
    found = dict(named)
    if not _pick(found, outcome, names):
        return
    yield dict(found)
    if outcome in named or outcome != "label" or _plain_name(found["label"]) not in _EITHER:
        return
    # If that was the model's own answer, the truth is another column with the same classes.
    classes = _values(finder, found["label"])
    others = (name for name in names if name not in found.values() and not _is_usual(name))
    same = [name for name in others if _values(finder, name) == classes]
    if len(same) == 1:
        yield {"prediction": found["label"]} | found | {"label": same[0]}


def _own_prediction(
    finder: Finder,
    found: Mapping[str, str],
    outputs: Mapping[str, str],
    names: list[str],
    labels: set[Label],
) -> dict[str, str]:
    """The column of the model's own labels. With a threshold, they are not its top classes."""
    if "classes" in outputs and finder.lookup(outputs["classes"]):
        return {}
    field = finder.lookup(outputs.get("proba") or outputs["logits"])
    if field is not None and field.shape == "scored":  # the rows name their own classes
        return {}
    index = Index(list(labels))
    free = [name for name in names if name not in found.values()]
    for name in _by_likelihood("prediction", free):
        predicted = _values(finder, name)
        # A rare class may be missing from the first true labels.
        if 2 * sum(index.find(label) >= 0 for label in predicted) > len(predicted):
            return {"prediction": found.get("prediction", name)}
    return {}


def _as_risk(finder: Finder, found: Mapping[str, str], labels: set[Label]) -> dict[str, str]:
    coded = {meaning(label) for label in labels} <= {"-1", "0", "1"}
    positive = {} if coded else {"positive": _positive(finder, found)}
    return {"label": found["label"], "risk": found["score"]} | positive


def _flattened(finder: Finder) -> list[Field]:
    """Every column, and then the fields inside them, the shallowest first."""
    columns = [column for column in finder.table.columns if column]
    finder.sample_together(columns)
    every = [finder.find(column, "") for column in columns]
    for field in every:  # it grows
        if field.shape == "plain" or len(every) > len(columns) + _MOST_FIELDS:
            continue
        sample = finder.sample(field)
        steps = shapes.keys(sample)[:_MOST_KEYS]
        lengths = shapes.elements(sample).list.len()
        if ... not in field.path and (lengths == 1).all():
            steps = ["0"] if lengths.count() and steps else steps
        elif ... not in field.path and not steps:
            steps = ["*.0", "*.1"]  # a list of pairs
        every += filter(None, (finder.lookup(f"{field.name}.{step}") for step in steps))
    return every


def _pick(found: dict[str, str], role: str, names: list[str]) -> bool:
    """Add the likeliest free name for this role, if the role has none."""
    free = [name for name in names if name not in found.values()]
    if likely := _by_likelihood(role, free):
        found.setdefault(role, likely[0])
    return role in found


def _by_likelihood(role: str, names: list[str]) -> list[str]:
    """Those names that are usual for this role, the likeliest first."""
    usual = _NAMES[role].split("|")
    matching = [name for name in names if _plain_name(name) in usual]
    return sorted(matching, key=lambda name: usual.index(_plain_name(name)))


def _is_usual(name: str) -> bool:
    """Whether it is a usual name for something other than the true label."""
    return any(_by_likelihood(role, [name]) for role in _NAMES if role != "label")


def _plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", fold(name).removesuffix(".0").rpartition(".")[2])


def _values(finder: Finder, name: str) -> set[Label]:
    return {label for label in _first_labels(finder, name) if label}


def _first_labels(finder: Finder, name: str) -> list[str]:
    cells = shapes.items(finder.first_rows(finder.find(name, ""))).list.first()
    return ["" if cell is None else spelling(cell) for cell in cells]


def _outputs(
    finder: Finder, every: list[Field], found: Mapping[str, str], labels: set[Label]
) -> Iterator[dict[str, str]]:
    free = [field for field in every if field.name not in found.values()]
    for field in (field for field in free if field.shape == "scored"):
        classes, scores = map(shapes.flat, shapes.entries(finder.sample(field)))
        if _any_among(classes, labels):
            yield {"logits" if (scores < 0).any() else "proba": field.name}
    lists = [field for field in free if field.shape == "list" and not finder.is_too_sparse(field)]
    naming = [field for field in lists if _names_classes(finder, field, labels)]
    matrices = {f.name: (f, shapes.matrix(finder.sample(f), f.width)) for f in lists}
    for name, (field, matrix) in sorted(matrices.items(), key=lambda m: not _sum_to_one(m[1][1])):
        numbers = matrix[~np.isnan(matrix)]
        if field in naming or not numbers.size:
            continue
        lengths = shapes.items(finder.first_rows(field)).list.len()
        paired = [
            c for c in naming if shapes.items(finder.first_rows(c)).list.len().equals(lengths)
        ]
        if re.search("logit|logprob", fold(name).rpartition(".")[2]) or numbers.max() < 0:
            flags = {"logits": name}
        elif _sum_to_one(matrix) or (paired and numbers.min() >= 0 and numbers.max() <= 1):
            flags = {"proba": name}
        else:
            continue
        if paired:
            nearest = max(paired, key=lambda c: len(commonprefix([c.name, name])))  # noqa: RUF071
            yield flags | {"classes": nearest.name}
        # The items of a list of objects are often sorted by score, so their places mean nothing.
        elif lengths.drop_nulls().n_unique() == 1 and not _is_of_objects(finder, field):
            yield flags | _order(finder, field, found["label"])
    if flags := _class_columns(finder, [f.name for f in free if not f.path], labels):
        yield flags


def _any_among(cells: pl.Series, labels: set[Label]) -> bool:
    index = Index(list(labels))
    return not cells.dtype.is_nested() and any(index.find(c) >= 0 for c in cells.drop_nulls())


def _names_classes(finder: Finder, field: Field, labels: set[Label]) -> bool:
    """Whether each row lists different things that are not fractions, with labels among them."""
    lists = shapes.items(finder.sample(field))
    cells = shapes.flat(lists)
    if not _any_among(cells, labels):
        return False
    numbers = cells.cast(pl.Float64, strict=False).drop_nulls()
    whole = len(numbers) < len(cells) or (numbers == numbers.round()).all()
    return whole and 2 * (lists.list.n_unique() == lists.list.len()).sum() > len(lists)


def _is_of_objects(finder: Finder, field: Field) -> bool:
    if not field.path or not isinstance(field.path[-1], str):
        return False
    outer = finder.sample(replace(field, path=field.path[:-1]))
    return bool(shapes.elements(outer).count())


def _order(finder: Finder, field: Field, label: str) -> dict[str, str]:
    """--classes for a bare list: the usual true label of the rows where each place is highest."""
    truth = np.array(_first_labels(finder, label))
    if all(Index(range(field.width)).find(label) >= 0 for label in truth if label):
        return {}
    top = np.nan_to_num(shapes.matrix(finder.first_rows(field), field.width), nan=-np.inf).argmax(1)
    usual = [Counter(truth[top == place].tolist()).most_common(1) for place in range(field.width)]
    classes = [found[0][0] for found in usual if found]
    return {"classes": ",".join(classes) if len(set(classes)) == field.width else UNKNOWN_ORDER}


def _class_columns(finder: Finder, names: list[str], labels: set[Label]) -> dict[str, str]:
    """Numeric columns whose names are the labels, between a shared start and end."""
    numeric = finder.first_numbers(names)
    spelled = sorted(fold(meaning(label)) for label in labels)
    by_name = {fold(name): name for name in numeric}
    for name in by_name if len(spelled) > 1 else ():
        start, label, end = name.rpartition(spelled[0])
        if not label or not all(start + other + end in by_name for other in spelled):
            continue
        columns = [by_name[start + other + end] for other in spelled]
        alike = [c for c in names if fold(c).startswith(start) and fold(c).endswith(end)]
        if (start or end) and all(column in numeric for column in alike):
            # Some classes may be missing from the first rows.
            if _sum_to_one(np.column_stack([numeric[column] for column in alike])):
                return {"proba": f"{start}*{end}" if end else start}
            if len(alike) == len(columns) and re.search("logit|^l?[pz]_", start + end):
                return {"logits": f"{start}*{end}" if end else start}
        matrix = np.column_stack([numeric[column] for column in columns])
        if _sum_to_one(matrix) or re.search("logit", start + end):
            return {"proba" if _sum_to_one(matrix) else "logits": ",".join(columns)}
    return {}


def _sum_to_one(matrix: Floats) -> bool:
    return bool(np.mean(np.abs(np.nansum(matrix.clip(-9, 9), axis=1) - 1) < 0.02) > 0.9)


def _scores(finder: Finder, found: Mapping[str, str]) -> Floats:
    return shapes.matrix(finder.first_rows(finder.find(found["score"], "")), 1)[:, 0]


def _is_risk(finder: Finder, found: Mapping[str, str]) -> bool:
    """Whether the score is one class's and not a confidence: then it tells the prediction."""
    if "prediction" not in found:
        return not re.search("conf(idence)?$|logprob$", fold(found["score"]))
    predictions = np.array(_first_labels(finder, found["prediction"]))
    scores = _scores(finder, found)
    sides = [scores[predictions == label] for label in sorted(set(predictions) - {""})]
    if len(sides) != 2:
        return False
    return bool(sides[0].max() <= sides[1].min() or sides[1].max() <= sides[0].min())


def _positive(finder: Finder, found: Mapping[str, str]) -> str:
    labels = np.array(_first_labels(finder, found["label"]))
    scores = _scores(finder, found)
    named = sorted(set(labels.tolist()) - {""})
    return max(named, key=lambda label: np.nan_to_num(scores[labels == label]).mean())
