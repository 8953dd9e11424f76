"""What accuracy hides: the rows of each true class that slip through, and how easy the task is."""

from collections import Counter
from dataclasses import dataclass

from surefloor.certificate import Policy
from surefloor.checks.evidence import known_classes
from surefloor.checks.outcomes import ClassErrors, Outcomes
from surefloor.data.display import TextTable
from surefloor.data.labels import FEWEST_TO_NAME, spelling
from surefloor.data.text import share_text, shortened
from surefloor.errors import in_words
from surefloor.report.tables import MOST_ROWS
from surefloor.report.wording import quoted

_MOST_NAMED = 3
_LONGEST_NAME = 28
_CAUTION = 3  # imagined safe rows in each class, so that one or two errors do not put it first
_GRAVE_SHARE = 0.2  # of a class, wrongly accepted: enough to be said beside the verdict
_GRAVE_ROWS = 10  # among many classes, a few errors reach that share by chance
_TELLING_SHARE = 0.5  # a constant answer that is mostly wrong only flatters the model


@dataclass(frozen=True)
class Misses:
    """Observed on the new rows. It names no label that may be somebody's own."""

    classes: list[ClassErrors]  # the worst first
    commonest: str
    commonest_share: float
    inferred: bool = False  # from which rows were right, taking two classes to be all there are

    @classmethod
    def of(cls, policy: Policy, outcomes: Outcomes) -> "Misses | None":
        """None if the true classes are not known."""
        if not outcomes.class_rows:
            return cls._of_two_classes(policy, outcomes)
        known = set(map(spelling, known_classes(policy)))
        classes = [
            c for c in outcomes.class_errors() if c.label in known or c.rows >= FEWEST_TO_NAME
        ]
        rates = policy.sampled.rates_of(outcomes.class_rows)
        weights = zip(outcomes.class_rows.items(), rates, strict=True)
        return cls._ranked(classes, {label: rows / rate for (label, rows), rate in weights})

    @classmethod
    def _of_two_classes(cls, policy: Policy, outcomes: Outcomes) -> "Misses | None":
        """With two classes, a wrong row has the class that was not predicted."""
        fit = policy.fit
        labels = set(map(spelling, fit.all_labels or outcomes.predicted))
        if len(labels) != 2 or not outcomes.labelled or fit.header.meaning or policy.sampled:
            return None
        rows = Counter[str]()
        missed = Counter[str]()
        for answer, count in outcomes.answers.items():
            if answer.prediction in labels:
                (other,) = labels - {answer.prediction}
                rows[str(answer.prediction) if answer.right else other] += count
                if answer.accepted and not answer.right:
                    missed[other] += count
        classes = [ClassErrors(label, rows[label], missed[label]) for label in sorted(rows)]
        return cls._ranked(classes, dict(rows), inferred=not fit.all_labels)

    @classmethod
    def _ranked(
        cls, classes: list[ClassErrors], weights: dict[str, float], inferred: bool = False
    ) -> "Misses | None":
        if not classes:
            return None
        classes = sorted(classes, key=lambda c: -c.wrongly_accepted / (c.rows + _CAUTION))
        commonest = max(sorted(c.label for c in classes), key=weights.__getitem__)
        return cls(classes, commonest, weights[commonest] / sum(weights.values()), inferred)

    def sentences(self) -> list[str]:
        """For the first page."""
        shares = [
            f"{share_text(c.wrongly_accepted, c.rows)} of the rows that are truly "
            f"{quoted(c.label, _LONGEST_NAME)} ({c.wrongly_accepted:,} of {c.rows:,})"
            for c in self.classes[:_MOST_NAMED]
            if c.wrongly_accepted
        ]
        lead = "Accepted with the wrong label, and seen by nobody"
        if len(self.classes) > _MOST_NAMED:
            lead += f", in the worst of {len(self.classes):,} classes"
        if self.inferred:
            lead += ", if there are only these two classes"
        sentences = [f"{lead}: {in_words(shares)}."] if shares else []
        if self.commonest_share >= _TELLING_SHARE:
            sentences.append(
                f"With no model at all, always answering {quoted(self.commonest, _LONGEST_NAME)} "
                f"would be right for {share_text(self.commonest_share, 1)} of all rows."
            )
        return sentences

    def catches(self, target: float) -> list[str]:
        """What makes a verdict of this accuracy worth less than it sounds."""
        catches = []
        grave = [
            errors
            for errors in self.classes
            if errors.share >= _GRAVE_SHARE and errors.wrongly_accepted >= _GRAVE_ROWS
        ]
        if grave:
            worst = grave[0]
            proviso = ", if there are only two classes" if self.inferred else ""
            catches.append(
                f"{share_text(worst.share, 1)} of the true {quoted(worst.label, _LONGEST_NAME)} "
                f"cases got the wrong label automatically{proviso}."
            )
        if self.commonest_share >= target:
            catches.append(
                f"Always answering {quoted(self.commonest, _LONGEST_NAME)} would be "
                f"{share_text(self.commonest_share, 1)} right on average, with no model."
            )
        return catches

    def table(self) -> TextTable:
        rows = [
            [
                shortened(errors.label),
                f"{errors.rows:,}",
                f"{errors.wrongly_accepted:,}",
                share_text(errors.wrongly_accepted, errors.rows),
            ]
            for errors in self.classes[:MOST_ROWS]
        ]
        return TextTable(
            ["True class", "Rows", "Wrongly accepted", "Share"],
            rows,
            caption=(
                "Observed on the new rows, the worst first; not promised. A rare class can lose a "
                "large share of its rows while every floor holds."
            ),
            left_out=len(self.classes) - len(rows),
        )
