"""What an export must say, whatever its language. Proof: docs/proofs/export.md."""

import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from surefloor.certificate import Policy
from surefloor.curves.outputs import Outputs
from surefloor.curves.view import StepView
from surefloor.data.grouping import column_values
from surefloor.data.labels import Index, Label, meaning, spelling
from surefloor.errors import InputError, listing, warn
from surefloor.exporting.stretches import Stretch, stretches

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
class Group:
    places: tuple[int, ...]  # among the labels of each `by` column, and then among the classes
    stretches: list[Stretch]


@dataclass(frozen=True)
class Rules:
    policy: Policy
    numbers: tuple[str, ...]  # the score's column, or those of the outputs
    outputs: Outputs | None
    by: tuple[Key, ...]
    prediction: Key | None  # where rows must bring their own
    classes: tuple[Label, ...]  # if the steps differ by the prediction
    limits: tuple[float, float]  # of the scores that are in range
    groups: tuple[Group, ...] = ()

    @classmethod
    def of(cls, policy: Policy, renamed: Mapping[str, str]) -> "Rules":
        fit, view = policy.fit, policy.view(StepView)
        if view is None or view.reader is None or view.reader.width > 1:
            raise InputError(
                f"a certificate of the kind {fit.kind!r} needs more than one score to find a "
                "floor, so it cannot be exported; use `surefloor score` or sf.load, or fit on one "
                "score, a risk score or outputs alone (in the wrapper, signals=False)"
            )
        if view.context:
            raise InputError("weak segments cannot be exported; use `surefloor score` or sf.load")
        if not policy.targets:
            raise InputError("this certificate was fitted with no target; pass target= (--target)")
        names, groups, outputs = _Names(policy, renamed), view.curves.groups, view.reader.outputs
        numbers = names.of_outputs(outputs) if outputs else names.of_score()
        values = column_values(groups.by) if groups.names else [groups.by] * bool(groups.by)
        by = tuple(map(Key, names.of("by", groups.names or ("by",)) if values else (), values))
        given, named = fit.input("predictions"), "prediction" in {*names.remembered, *renamed}
        own = bool(given and given.required) or (view.is_risk and named)
        own |= "prediction" in renamed and not outputs
        classes = fit.classes if groups.classes or (view.is_risk and own) else ()
        prediction = Key(names.of("prediction", ("prediction",))[0], fit.classes) if own else None
        names.require_all_used()
        low, high = sorted(view.sign * end for end in view.curves.profile.limits)
        rules = cls(policy, numbers, outputs, by, prediction, classes, (low, high))
        return replace(rules, groups=tuple(rules._groups(view)))

    @property
    def keys(self) -> list[Key]:
        """Every column of labels that a row must fill."""
        return [key for key in (*self.by, self.prediction) if key]

    @property
    def adds_prediction(self) -> bool:
        return self.policy.fit.predicts and self.prediction is None

    @property
    def margin(self) -> float:
        """How far another engine's score may lie from ours."""
        outputs = self.outputs
        return MARGIN * len(outputs.classes) if outputs and outputs.kind == "logits" else 0.0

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
            for label, own in choices if view.is_risk and self.classes else [(predicted, sides)]:
                last = () if label is None else (classes.find(label),)
                yield Group(places + last, stretches(view, own, group, self.limits, self.margin))


class _Names:
    """The columns as the user renamed them, else as the fit knew them, else by their keywords."""

    def __init__(self, policy: Policy, renamed: Mapping[str, str]) -> None:
        self.remembered, self._renamed = dict(policy.fit.header.columns), renamed
        self._main, self._used = policy.fit.inputs[0], list[str]()

    def of(self, role: str, default: tuple[str, ...]) -> tuple[str, ...]:
        names = self.remembered.get(role, ())
        self._used += (names := names if len(names) == len(default) else default)
        return tuple(self._renamed.get(name, name) for name in names)

    def of_score(self) -> tuple[str, ...]:
        unnamed = self._main.columns == (self._main.role,)
        return self.of(self._main.role, ("score",) if unnamed else self._main.columns)

    def of_outputs(self, outputs: Outputs) -> tuple[str, ...]:
        classes = outputs.classes[outputs.sigmoid :]
        default = outputs.names or tuple(f"{outputs.kind}_{spelling(c)}" for c in classes)
        names = self.of(outputs.kind, default)
        if len(fitted := self.remembered.get(outputs.kind, names)) != len(names):
            warn(
                f"the fit read its outputs from the one column {fitted[0]!r}, but an export reads "
                f"a column for each class: {listing(names)}"
            )
        return names

    def require_all_used(self) -> None:
        if unknown := [name for name in self._renamed if name not in self._used]:
            raise InputError(
                f"columns= (--column) renames {listing(unknown)}, but this certificate reads "
                f"{listing(self._used)}; put one of those first, and your name for it second"
            )
