"""What an export must say, whatever its language. Proof: docs/proofs/export.md."""

import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from math import inf

from surefloor.certificate import Policy
from surefloor.certificate.options import Option, require_combinable
from surefloor.data.grouping import column_values
from surefloor.data.labels import Index, Label, meaning, spelling
from surefloor.errors import InputError, listing, warn
from surefloor.export.stretches import DROP, Piece, Stretch, pieces, stretches
from surefloor.scores.intake.outputs import Outputs
from surefloor.scores.segments.conditions import Segment
from surefloor.scores.segments.context import PREDICTION, Kind, read_cell
from surefloor.scores.segments.gate import described
from surefloor.scores.segments.reading import Reading
from surefloor.scores.view import StepView
from surefloor.tables.recoding import RECODE, parse_recodes

# For each class, another engine's sums and exponentials differ from ours by far less than this.
MARGIN = 1e-14
_TRUTHS = {"0": ["false", "False", "FALSE"], "1": ["true", "True", "TRUE"]}
# Beyond this a row's highest logit is refused, so that no exponential overflows.
MAX_LOGIT = 300.0


@dataclass(frozen=True)
class Key:
    """A column of labels, and those that the certificate knows. With none, any will do."""

    column: str
    labels: tuple[Label, ...]

    def spellings(self) -> list[list[str]]:
        """For each label, the usual texts that the certificate would take for it."""
        index = Index(self.labels)
        found = []
        for place, label in enumerate(self.labels):
            plain = meaning(label)
            texts = [
                spelling(label),
                str(label).strip(),
                plain,
                unicodedata.normalize("NFD", plain),
            ]
            if plain.lstrip("-").isdecimal():
                texts.append(f"{plain}.0")
            texts.append(f"{plain} 00:00:00")  # a timestamp at midnight
            texts += _TRUTHS.get(plain, [])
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
    reading: Reading


@dataclass(frozen=True)
class ClassGate:
    """The predictions that go to review whatever their score, by the texts that spell them."""

    weak_labels: tuple[Label, ...]
    weak: list[str]
    known: list[str] | None  # any other text goes to review; None if any prediction will do

    @classmethod
    def of(cls, view: StepView) -> "ClassGate | None":
        if not view.weak_classes and view.known_classes is None:
            return None
        texts = _texts(view.weak_classes) + _texts(view.known_classes or ())
        texts += _texts(view.reader.outputs.classes) if view.reader and view.reader.outputs else []

        def among(labels: tuple[Label, ...]) -> list[str]:
            index = Index(labels)
            return [text for text in dict.fromkeys(texts) if index.find(text) >= 0]

        known = None if view.known_classes is None else among(view.known_classes)
        return cls(view.weak_classes, among(view.weak_classes), known)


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
    set_aside: tuple[str, ...]  # each segment in words, with its group and label
    class_gate: ClassGate | None
    margin: float  # how far another engine's score may lie from ours, where that matters
    recodes: dict[str, dict[str, str]]  # by column, the new text for each spelling of an old one
    groups: tuple[Group, ...] = ()

    @classmethod
    def of(cls, policy: Policy, renamed: Mapping[str, str]) -> "Rules":
        fit = policy.fit
        if fit.header.whole:
            require_combinable({Option.WHOLE, Option.EXPORT})
        view = policy.view(StepView)
        if view is None or view.reader is None:
            raise InputError(
                f"a certificate of the kind {fit.kind!r} needs more than scores to find a "
                "floor, so it cannot be exported; use `surefloor score` or sf.load, or fit on "
                "scores, a risk score or outputs alone (in the wrapper, signals=False)"
            )
        if not policy.targets:
            raise InputError("this certificate was fitted with no target; pass target= (--target)")
        names = _Names(policy, renamed)
        groups = view.curves.groups
        outputs = view.reader.outputs
        numbers = names.of_outputs(outputs) if outputs else names.of_scores(view.reader.width)
        by: tuple[Key, ...] = ()
        if groups.by:
            values = column_values(groups.by) if groups.names else [groups.by]
            by = tuple(map(Key, names.of("by", groups.names or ("by",)), values))

        prediction = None
        if _reads_prediction(policy, view, renamed):
            prediction = Key(names.of("prediction", ("prediction",))[0], fit.classes)
        by_class = groups.classes or (fit.all_labels and prediction)
        predicted = prediction.column if prediction and not outputs else None
        context = {
            name: ContextColumn(predicted if name == PREDICTION else names.in_table(name), reading)
            for name, reading in view.context.items()
        }
        names.require_all_used()
        keys = list(by)
        if prediction:
            keys += [prediction, Key(prediction.column, view.known_classes or ())]

        signs = [view.reader.sign, *[1] * (view.reader.width - 1)]
        ranges = tuple(map(_turned, view.limits, signs))
        terms: tuple[list[Piece], ...] = ()
        if view.ranking:
            terms = tuple(pieces(view.ranking, place, sign) for place, sign in enumerate(signs))
        rules = cls(
            policy=policy,
            numbers=numbers,
            outputs=outputs,
            by=by,
            prediction=prediction,
            classes=fit.classes if by_class else (),
            limits=(-inf, inf) if ranges else _turned(view.curves.profile.limits, view.sign),
            ranges=ranges,
            terms=terms,
            context=context,
            set_aside=tuple(
                f"{'Weak segment' if aside.weak else 'Set aside as a precaution'}: {words}"
                for aside, words in described(view)
            ),
            class_gate=ClassGate.of(view) if prediction or outputs else None,
            margin=_margin(view, outputs),
            recodes=names.recodes(keys, context),
        )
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
        lists = (stretch.weak for group in self.groups for stretch in group.stretches)
        return list(dict.fromkeys(segment for listed in lists for segment in listed))

    @property
    def slack(self) -> float:
        """How far from 1 a row's probabilities may sum."""
        return self.outputs.slack - MARGIN * len(self.outputs.classes) if self.outputs else 0.0

    def _groups(self, view: StepView) -> Iterator[Group]:
        groups = view.curves.groups
        classes = Index(self.policy.fit.classes)
        indexes = [Index(key.labels) for key in self.by]
        sides = sorted(view.sides, key=lambda s: 0 if s.label is None else classes.find(s.label))
        for group in range(len(groups)):
            by, predicted = groups.key(group)
            parts: tuple[Label, ...] = () if by is None else getattr(by, "parts", (by,))
            places = tuple(map(Index.find, indexes, parts))
            # A risk score's floor is for the row's own prediction, or else for the better side.
            choices = [(predicted, sides)]
            if predicted is None and self.classes:
                choices = [(side.label, [side]) for side in sides]
            for label, speaking in choices:
                last = () if label is None else (classes.find(label),)
                steps = stretches(view, speaking, group, self.limits, self.margin)
                yield Group(places + last, steps)


def _reads_prediction(policy: Policy, view: StepView, renamed: Mapping[str, str]) -> bool:
    """Whether rows must bring a column of predictions."""
    given = policy.fit.input("predictions")
    if given and given.required:
        return True
    named = "prediction" in renamed or "prediction" in dict(policy.fit.header.columns)
    if policy.fit.all_labels and named:
        return True
    if view.reader and view.reader.outputs:
        return False
    return "prediction" in renamed or (named and view.known_classes is not None)


def _texts(labels: tuple[Label, ...]) -> list[str]:
    return [text for spellings in Key("", labels).spellings() for text in spellings]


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
        self.remembered = dict(policy.fit.header.columns)
        self._renamed = renamed
        self._main = policy.fit.inputs[0]
        self._used: list[str] = []
        self._whole: str | None = None  # the one column that held all outputs

    def of(self, role: str, default: tuple[str, ...]) -> tuple[str, ...]:
        names = self.remembered.get(role, ())
        return tuple(map(self.in_table, names if len(names) == len(default) else default))

    def in_table(self, name: str) -> str:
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
        fitted = self.remembered.get(outputs.kind, names)
        if len(fitted) != len(names):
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
            index = Index(old.labels)
            new = list(pairs.values())
            places = {text: index.find(text) for key in known for text in _texts(key.labels)}
            found[old.column] = {text: new[at] for text, at in places.items() if at >= 0}
        return found

    def require_all_used(self) -> None:
        unknown = [name for name in self._renamed if name not in self._used]
        if unknown:
            raise InputError(
                f"columns= (--column) renames {listing(unknown)}, but this certificate reads "
                f"{listing(self._used)}; give the certificate's name first, then yours"
            )
