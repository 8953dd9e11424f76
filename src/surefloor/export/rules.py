"""What an export must say, whatever its language. Proof: docs/proofs/export.md."""

import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from math import inf

from surefloor.certificate import Policy
from surefloor.data.grouping import column_values
from surefloor.data.labels import Index, Label, meaning, spelling
from surefloor.errors import InputError, listing, warn
from surefloor.export.stretches import DROP, Piece, Stretch, pieces, stretches
from surefloor.scores.intake.outputs import Outputs
from surefloor.scores.segments.conditions import Segment
from surefloor.scores.segments.context import PREDICTION, Kind, read_cell
from surefloor.scores.view import StepView
from surefloor.tables.recoding import RECODE, parse_recodes

# For each class, another engine's sums and exponentials differ from ours by far less than this.
MARGIN = 1e-14
# Beyond this a row's highest logit is refused, so that no exponential overflows.
MAX_LOGIT = 300.0


@dataclass(frozen=True)
class Key:
    """A column of labels, and those that the certificate knows. With none, any will do."""

    column: str
    labels: tuple[Label, ...]

    def spellings(self) -> list[list[str]]:
        """For each label, the usual texts that the certificate would take for it."""
        index, found = Index(self.labels), []
        for place, label in enumerate(self.labels):
            plain = meaning(label)
            texts = [spelling(label), str(label).strip(), plain]
            texts += [unicodedata.normalize("NFD", plain)]
            texts += [f"{plain}.0"] * plain.lstrip("-").isdecimal()
            texts += [f"{plain} 00:00:00"]  # a timestamp at midnight
            texts += {"0": ["false", "False", "FALSE"], "1": ["true", "True", "TRUE"]}.get(
                plain, []
            )
            found.append([text for text in dict.fromkeys(texts) if index.find(text) == place])
        return found

    def missing(self) -> list[str]:
        """The texts that stand for no label, once their outer spaces are gone."""
        return ["", "NaT"]

    @property
    def unambiguous(self) -> bool:
        """False if two labels are spellings of one number, such as the texts "1" and "1.0"."""
        return len(set(map(meaning, self.labels))) == len(self.labels)


@dataclass(frozen=True)
class ContextColumn:
    name: str | None  # None for the class that the outputs predict
    kinds: tuple[Kind, ...]  # any other is a bad value


@dataclass(frozen=True)
class Group:
    places: tuple[int, ...]  # among the labels of each `by` column, and then among the classes
    stretches: list[Stretch]


@dataclass(frozen=True)
class Rules:
    policy: Policy
    numbers: tuple[str, ...]  # the columns of the scores, or of the outputs
    outputs: Outputs | None
    by: tuple[Key, ...]
    prediction: Key | None  # where rows must bring their own
    classes: tuple[Label, ...]  # if the steps differ by the prediction
    limits: tuple[float, float]  # of the score that the steps are on
    ranges: tuple[tuple[float, float], ...]  # of each of several scores that counts
    terms: tuple[list[Piece], ...]  # of each of several scores, if the steps are on their sum
    context: dict[str, ContextColumn]  # by the names that the weak segments use
    margin: (
        float  # how far another engine's score may lie from ours, where that could raise a floor
    )
    recodes: dict[str, dict[str, str]]  # by column, the new text for each spelling of an old one
    groups: tuple[Group, ...] = ()

    @classmethod
    def of(cls, policy: Policy, renamed: Mapping[str, str]) -> "Rules":
        fit, view = policy.fit, policy.view(StepView)
        if view is None or view.reader is None:
            raise InputError(
                f"a certificate of the kind {fit.kind!r} needs more than scores to find a "
                "floor, so it cannot be exported; use `surefloor score` or sf.load, or fit on "
                "scores, a risk score or outputs alone (in the wrapper, signals=False)"
            )
        if not policy.targets:
            raise InputError("this certificate was fitted with no target; pass target= (--target)")
        names, groups, outputs = _Names(policy, renamed), view.curves.groups, view.reader.outputs
        numbers = names.of_outputs(outputs) if outputs else names.of_scores(view.reader.width)
        values = column_values(groups.by) if groups.names else [groups.by] * bool(groups.by)
        by = tuple(map(Key, names.of("by", groups.names or ("by",)) if values else (), values))
        given, named = fit.input("predictions"), "prediction" in {*names.remembered, *renamed}
        own = bool(given and given.required) or bool(fit.all_labels and named)
        own |= "prediction" in renamed and not outputs
        classes = fit.classes if groups.classes or (fit.all_labels and own) else ()
        prediction = Key(names.of("prediction", ("prediction",))[0], fit.classes) if own else None
        predicted = prediction.column if prediction and not outputs else None
        context = {
            name: ContextColumn(predicted if name == PREDICTION else names.own(name), kinds)
            for name, kinds in view.context.items()
        }
        names.require_all_used()
        signs, ranking = [view.reader.sign, *[1] * (view.reader.width - 1)], view.ranking
        ranges = tuple(map(_turned, view.limits, signs))
        limits = (-inf, inf) if ranges else _turned(view.curves.profile.limits, view.sign)
        terms = tuple(pieces(ranking, *one) for one in enumerate(signs)) if ranking else ()
        rules = cls(
            policy, numbers, outputs, by, prediction, classes, limits, ranges, terms, context,
            _margin(view, outputs), names.recodes([*by, *filter(None, [prediction])], context),
        )  # fmt: skip
        return replace(rules, groups=tuple(rules._groups(view)))

    @property
    def keys(self) -> list[Key]:
        """Every column of labels that a row must fill."""
        return [key for key in (*self.by, self.prediction) if key]

    @property
    def adds_prediction(self) -> bool:
        return self.policy.fit.predicts and self.prediction is None

    @property
    def segments(self) -> list[Segment]:
        found = (one for group in self.groups for own in group.stretches for one in own.weak)
        return list(dict.fromkeys(found))

    @property
    def slack(self) -> float:
        """How far from 1 a row's probabilities may sum."""
        return self.outputs.slack - MARGIN * len(self.outputs.classes) if self.outputs else 0.0

    def _groups(self, view: StepView) -> Iterator[Group]:
        groups, classes = view.curves.groups, Index(self.policy.fit.classes)
        indexes = [Index(key.labels) for key in self.by]
        sides = sorted(view.sides, key=lambda s: 0 if s.label is None else classes.find(s.label))
        for group in range(len(groups)):
            by, predicted = groups.key(group)
            parts: tuple[Label, ...] = () if by is None else getattr(by, "parts", (by,))
            places = tuple(map(Index.find, indexes, parts))
            # A risk score's floor is for the row's own prediction, or else for the better side.
            choices = [(side.label, [side]) for side in sides]
            for label, own in (
                choices if predicted is None and self.classes else [(predicted, sides)]
            ):
                last = () if label is None else (classes.find(label),)
                yield Group(places + last, stretches(view, own, group, self.limits, self.margin))


def as_number(text: str) -> float | None:
    kind, number = read_cell(text)
    return number if kind == Kind.NUMBER else None


def old_numbers(recode: Mapping[str, str]) -> list[float]:
    return sorted({number for number in map(as_number, recode) if number is not None})


def _turned(limits: tuple[float, float], sign: int) -> tuple[float, float]:
    return limits if sign > 0 else (-limits[1], -limits[0])


def _margin(view: StepView, outputs: Outputs | None) -> float:
    if view.ranking is None:
        return MARGIN * len(outputs.classes) if outputs and outputs.kind == "logits" else 0.0
    return 2 * DROP * float(abs(view.ranking.weights).sum())


class _Names:
    """The columns as the user renamed them, else as the fit knew them, else by their keywords."""

    def __init__(self, policy: Policy, renamed: Mapping[str, str]) -> None:
        self.remembered, self._renamed = dict(policy.fit.header.columns), renamed
        self._main, self._used = policy.fit.inputs[0], list[str]()
        self._whole: str | None = None  # the one column that held all outputs

    def of(self, role: str, default: tuple[str, ...]) -> tuple[str, ...]:
        names = self.remembered.get(role, ())
        return tuple(map(self.own, names if len(names) == len(default) else default))

    def own(self, name: str) -> str:
        self._used.append(name)
        return self._renamed.get(name, name)

    def of_scores(self, width: int) -> tuple[str, ...]:
        if width > 1:
            return self.of(
                "score", self._main.columns or tuple(map("score_{}".format, range(width)))
            )
        unnamed = self._main.columns == (self._main.role,)
        return self.of(self._main.role, ("score",) if unnamed else self._main.columns)

    def of_outputs(self, outputs: Outputs) -> tuple[str, ...]:
        classes = outputs.classes[outputs.sigmoid :]
        default = outputs.names or tuple(f"{outputs.kind}_{spelling(c)}" for c in classes)
        names = self.of(outputs.kind, default)
        if len(fitted := self.remembered.get(outputs.kind, names)) != len(names):
            self._whole = fitted[0]
            warn(
                f"the fit read its outputs from the one column {fitted[0]!r}, but an export reads "
                f"a column for each class: {listing(names)}"
            )
        return names

    def recodes(
        self, keys: list[Key], context: dict[str, ContextColumn]
    ) -> dict[str, dict[str, str]]:
        found: dict[str, dict[str, str]] = {}
        for name, pairs in parse_recodes(self.remembered.get(RECODE, ())).items():
            if name not in (*self._used, self._whole):
                continue
            old = Key(self._renamed.get(name, name), tuple(pairs))
            dates = name in context and any(read_cell(text)[0] == Kind.DATE for text in pairs)
            if name == self._whole or dates or not old.unambiguous:
                raise InputError(
                    f"an export cannot repeat --recode for {name!r}, since it is on a list, on "
                    "dates, or on two spellings of one value; change the values in the table, and "
                    "fit again without it"
                )
            known = [old, *(key for key in keys if key.column == old.column)]
            index, new = Index(old.labels), list(pairs.values())
            texts = (text for key in known for own in key.spellings() for text in own)
            found[old.column] = {text: new[at] for text in texts if (at := index.find(text)) >= 0}
        return found

    def require_all_used(self) -> None:
        if unknown := [name for name in self._renamed if name not in self._used]:
            raise InputError(
                f"columns= (--column) renames {listing(unknown)}, but this certificate reads "
                f"{listing(self._used)}; give the certificate's name first, then yours"
            )
