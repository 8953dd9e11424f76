"""What a certificate does on some rows, as counts that merge across batches."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from surefloor.certificate import Policy, Reason
from surefloor.certificate.decisions import Totals
from surefloor.checks.differences import GroupCounts, group_counts
from surefloor.checks.evidence import Evidence, Judged, known_classes
from surefloor.checks.misses import UNTESTED, MissCounts, require_reviewed_rows
from surefloor.checks.sets import Sets
from surefloor.checks.tally import SliceTally
from surefloor.data.arrays import Ints
from surefloor.data.batches import Batches, gather, take
from surefloor.data.labels import FEWEST_TO_NAME, Label, Labels, spelling
from surefloor.errors import listing, row_number
from surefloor.scores.intake.extractor import unknown_labels
from surefloor.scores.intake.outcomes import require_true_labels


class Answer(NamedTuple):
    """What became of a row. Without labels, no row is right."""

    prediction: str | None
    accepted: bool
    right: bool


@dataclass(frozen=True)
class ClassErrors:
    """How many rows of one true class were accepted with another label. Observed, not promised."""

    label: str
    rows: int
    wrongly_accepted: int

    @property
    def share(self) -> float:
        return self.wrongly_accepted / self.rows


@dataclass(frozen=True)
class Outcomes:
    totals: Totals
    labelled: bool
    per_unit: bool
    answers: Counter[Answer]  # rows, each counting for as many as it stands for
    predicted: Counter[Label]  # rows
    by_group: GroupCounts
    slices: SliceTally | None
    # These stay empty without labels.
    sets: Sets | None = None
    class_rows: Counter[str] = field(default_factory=Counter)  # by true class
    wrongly_accepted: Counter[str] = field(default_factory=Counter)
    misses: MissCounts = field(default_factory=MissCounts)  # of the classes with a limit
    digest: int = 0

    @classmethod
    def of(cls, policy: Policy, rows: Judged, checks: bool = True) -> "Outcomes":
        """Without `checks`, it leaves out what only an audit needs."""
        per_unit = rows.units is not None
        where = _in_a_unit if per_unit else row_number
        predictions = rows.decided.assessment.predictions
        unlabelled = cls(
            totals=Totals.of(policy.fit, rows.decided, where, checks),
            labelled=False,
            per_unit=per_unit,
            answers=_answers(rows),
            predicted=Counter(predictions.counts() if predictions else {}),
            by_group=group_counts(rows) if checks else GroupCounts(),
            slices=SliceTally.of(policy, rows) if rows.slices else None,
        )
        if rows.right is None:
            return unlabelled
        truth = rows.truth
        missed = None if truth is None else truth[rows.decided.accepted & ~rows.right]
        return replace(
            unlabelled,
            labelled=True,
            sets=Sets.of(policy, rows, rows.right) if checks else None,
            class_rows=_spelled_counts(truth),
            wrongly_accepted=_spelled_counts(missed),
            misses=rows.miss_counts(policy.fit),
            digest=rows.fingerprint(policy.fit) if checks else 0,
        )

    @classmethod
    def over(cls, policy: Policy, evidence: Batches[Evidence], checks: bool = True) -> "Outcomes":
        rows = Judged.all(policy, evidence)
        return rows.fold(partial(cls.of, policy, checks=checks)).completed(policy, rows)

    @classmethod
    def without(cls, places: Ints, policy: Policy, evidence: Batches[Evidence]) -> "Outcomes":
        """Over all the rows but those at these places, with no checks. It holds them in memory."""
        rows = gather(Judged.together(policy, evidence))
        counted = np.ones(len(rows.expected), bool)
        counted[places] = False
        return cls.of(policy, take(rows, counted).per_unit(policy.fit), checks=False)

    def merge(self, other: "Outcomes") -> "Outcomes":
        sets = self.sets or other.sets
        if self.sets and other.sets:
            sets = self.sets.merge(other.sets)
        return Outcomes(
            totals=self.totals.merge(other.totals),
            labelled=self.labelled or other.labelled,
            per_unit=self.per_unit,
            answers=self.answers + other.answers,
            predicted=self.predicted + other.predicted,
            by_group=self.by_group + other.by_group,
            slices=self.slices.merge(other.slices) if self.slices and other.slices else None,
            sets=sets,
            class_rows=self.class_rows + other.class_rows,
            wrongly_accepted=self.wrongly_accepted + other.wrongly_accepted,
            misses=self.misses + other.misses,
            digest=(self.digest + other.digest) % 2**64,
        )

    def completed(self, policy: Policy, rows: Batches[Judged]) -> "Outcomes":
        """The last step after merging these rows' outcomes. It may read them again."""
        return replace(self, slices=self.slices and self.slices.completed(policy, rows))

    @property
    def accepted_share(self) -> float:
        """As observed, allowing for the rates at which labels were kept."""
        accepted = sum(weight for answer, weight in self.answers.items() if answer.accepted)
        return accepted / (self.answers.total() or 1)

    @property
    def accepted_accuracy(self) -> float | None:
        """The share of accepted rows that are right, likewise; None without labels."""
        accepted = {answer: weight for answer, weight in self.answers.items() if answer.accepted}
        if not (self.labelled and accepted):
            return None
        right = sum(weight for answer, weight in accepted.items() if answer.right)
        return right / sum(accepted.values())

    def by_prediction(self) -> dict[str | None, tuple[float, float]]:
        """Each predicted class's accepted rows, most first: their share of all, and their right."""
        accepted = Counter[str | None]()
        for answer, weight in self.answers.items():
            if answer.accepted:
                accepted[answer.prediction] += weight
        every = self.answers.total()
        names = sorted(accepted, key=lambda name: (-accepted[name], str(name)))
        return {
            name: (accepted[name] / every, self.answers[Answer(name, True, True)] / accepted[name])
            for name in names
        }

    def class_errors(self) -> tuple[ClassErrors, ...]:
        """Every true class, the worst first."""
        classes = (
            ClassErrors(name, rows, self.wrongly_accepted[name])
            for name, rows in self.class_rows.items()
        )
        return tuple(sorted(classes, key=lambda c: (-c.share, -c.rows, c.label)))

    def screened(self, policy: Policy) -> list[str]:
        """Refuse labels that cannot belong to these rows, and return what is left to warn of."""
        fit = policy.fit
        warnings = []
        if self.class_rows:
            policy.sampled.require_among([*self.class_rows, *self.predicted, *fit.classes])
            require_true_labels(self.class_rows, self.predicted)
            require_reviewed_rows(policy, self.totals)
            warnings += self._unpredicted([*self.predicted, *known_classes(policy)])
        elif self.labelled:
            warnings += policy.sampled.notes(self.predicted)
            if fit.header.max_miss:
                warnings.append(UNTESTED)
        warnings += self.totals.notices(fit, typical=not policy.sampled)
        waiting = int(self.totals.reasons[Reason.NEXT_MODEL])
        if waiting:
            warnings.append(
                f"{waiting:,} of these rows still need a later model of the cascade, so they were "
                "not accepted or tested; give that model's scores to test it on them"
            )
        if self.lacks_units(policy):
            warnings.append(
                "the fit kept one row of each unit, but these rows all count as independent, which "
                "can raise a false alarm; name their units with unit= (--unit)"
            )
        return warnings

    def lacks_units(self, policy: Policy) -> bool:
        return self.labelled and policy.fit.header.per_unit and not self.per_unit

    def _unpredicted(self, known: list[Label]) -> list[str]:
        """Labels that may be misspelled. Any class can miss a few rows, so those say nothing."""
        folded = {spelling(label).casefold() for label in known}
        suspects = [
            label
            for label in map(str, unknown_labels(self.class_rows, known) if known else ())
            if self.class_rows[label] >= FEWEST_TO_NAME or label.casefold() in folded
        ]
        if not suspects:
            return []
        return [
            f"none of these rows is predicted as {listing(suspects)}, so rows with such a label "
            "count as wrong; check that labels and predictions are spelled alike"
        ]


def _answers(rows: Judged) -> Counter[Answer]:
    predicted = rows.decided.assessment.predictions
    names = [None, *map(spelling, predicted.values if predicted else ())]
    codes = 2 * rows.decided.accepted.astype(np.int64)
    if predicted:
        codes += 4 * (predicted.codes + 1)
    if rows.right is not None:
        codes += rows.right
    sums = np.bincount(codes, rows.weights).tolist()

    answers = Counter[Answer]()
    for code in np.flatnonzero(sums).tolist():
        answers[Answer(names[code // 4], bool(code & 2), bool(code & 1))] += sums[code]
    return answers


def _spelled_counts(labels: Labels | None) -> Counter[str]:
    counts = {} if labels is None else labels.counts()
    return Counter({spelling(label): count for label, count in counts.items()})


def _in_a_unit(_: int) -> str:
    return "among the rows kept for their units"
