"""The column flags that would probably work for a table. They are shown, and never acted on."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress

import numpy as np

from surefloor.binding import shapes
from surefloor.binding.fields import Field
from surefloor.binding.finder import Finder
from surefloor.data.arrays import Floats
from surefloor.data.labels import Index, Label, meaning, spelling
from surefloor.errors import InputError
from surefloor.tables.names import fold

# Usual names, the likeliest first. Beside a true label of another name, "label" is the model's.
_NAMES = {
    "label": "y|ytrue|truelabel|trueclass|truth|groundtruth|gold|actual|target|true|label|class",
    "correct": "correct|iscorrect|right|hit|exactmatch|passed",
    "prediction": "prediction|pred|predicted|ypred|predict|predclass|predlabel|predictedlabel|"
    "predictedclass|label|answer|output|text",
    "score": "score|confidence|conf|probability|proba|prob|yscore|risk|logprob",
}
_MOST_COLUMNS = 2000  # a wider table is not looked at


def propose(finder: Finder, given: Mapping[str, str]) -> dict[str, str] | None:
    """Each flag's text, by role. The `given` ones are kept where they name a field."""
    with suppress(InputError):
        if len(finder.table.columns) <= _MOST_COLUMNS:
            return _propose(finder, given)
    return None


def _propose(finder: Finder, given: Mapping[str, str]) -> dict[str, str] | None:
    every = _flattened(finder)
    found = {role: f.name for role in _NAMES if role in given and (f := finder.lookup(given[role]))}
    single = [field.name for field in every if field.shape in ("plain", "wrapped")]
    if not found.keys() & {"label", "correct"}:
        _pick(found, "correct", single) or _pick(found, "label", single)
    if not found.keys() & {"label", "correct"}:
        return None
    if "risk" in given and "label" in found and finder.lookup(given["risk"]):
        return {"label": found["label"], "risk": given["risk"]}
    labels = _values(finder, found["label"]) if "label" in found else set()
    if "score" not in found and (outputs := _outputs(finder, every, labels, found.values())):
        return found | outputs
    if not _pick(found, "score", single):
        return None
    if "correct" in found:
        return found
    _pick(found, "prediction", single)
    if len(labels) == 2 and _is_risk(finder, found):
        coded = {meaning(label) for label in labels} <= {"-1", "0", "1"}
        positive = {} if coded else {"positive": _positive(finder, found)}
        return {"label": found["label"], "risk": found["score"]} | positive
    return found if "prediction" in found else None


def _flattened(finder: Finder) -> list[Field]:
    """Every column, and the fields just inside those that hold objects."""
    finder.sample_together(columns := [column for column in finder.table.columns if column])
    every = [finder.find(column, "") for column in columns]
    holders = [field for field in every if field.shape in ("record", "scored")]
    inner = [f"{one.name}.{key}" for one in holders for key in shapes.keys(finder.sample(one))[:20]]
    return every + [field for field in map(finder.lookup, inner) if field]


def _pick(found: dict[str, str], role: str, names: list[str]) -> bool:
    """Add the likeliest free name for this role, if the role has none."""
    free = [name for name in names if name not in found.values()]
    for usual in _NAMES[role].split("|"):
        for name in free:
            if re.sub(r"[\W_]", "", fold(name).rpartition(".")[2]) == usual:
                found.setdefault(role, name)
    return role in found


def _values(finder: Finder, name: str) -> set[Label]:
    return {label for label in _first_labels(finder, name) if label}


def _first_labels(finder: Finder, name: str) -> list[str]:
    cells = shapes.items(finder.first_rows(finder.find(name, ""))).list.first()
    return ["" if cell is None else spelling(cell) for cell in cells]


def _outputs(
    finder: Finder, every: list[Field], labels: set[Label], taken: Collection[str]
) -> dict[str, str]:
    free = [field for field in every if field.name not in taken]
    lists = [field for field in free if field.shape == "list"]
    if scored := next((field for field in free if field.shape == "scored"), None):
        scores = shapes.entries(finder.sample(scored))[1]
        return {"logits" if (shapes.flat(scores) < 0).any() else "proba": scored.name}
    matrices = {f.name: shapes.matrix(finder.sample(f), f.width) for f in lists}
    texts = [name for name, matrix in matrices.items() if np.isnan(matrix).all()]
    for name, matrix in sorted(matrices.items(), key=lambda item: not _sum_to_one(item[1])):
        if name not in texts and (_sum_to_one(matrix) or "logit" in fold(name)):
            flags = {"proba" if _sum_to_one(matrix) else "logits": name}
            # The order of a list's classes cannot be seen, so it is left for the user to fill in.
            numbered = all(Index(range(matrix.shape[1])).find(label) >= 0 for label in labels)
            if parallel := [t for t in texts if re.search("label|class", fold(t))]:
                return flags | {"classes": parallel[0]}
            return flags if numbered else flags | {"classes": "FIRST,SECOND,..."}
    return _class_columns(finder, [f.name for f in free if not f.path], labels)


def _class_columns(finder: Finder, names: list[str], labels: set[Label]) -> dict[str, str]:
    """Numeric columns whose names are the labels, between a shared start and end."""
    numeric, spelled = finder.first_numbers(names), sorted(fold(meaning(c)) for c in labels)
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
        return True
    predictions, scores = (
        np.array(_first_labels(finder, found["prediction"])),
        _scores(finder, found),
    )
    sides = [scores[predictions == label] for label in sorted(set(predictions) - {""})]
    if len(sides) != 2:
        return False
    return bool(sides[0].max() <= sides[1].min() or sides[1].max() <= sides[0].min())


def _positive(finder: Finder, found: Mapping[str, str]) -> str:
    labels, scores = np.array(_first_labels(finder, found["label"])), _scores(finder, found)
    named = sorted(set(labels.tolist()) - {""})
    return max(named, key=lambda label: np.nan_to_num(scores[labels == label]).mean())
