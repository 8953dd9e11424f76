"""What an audit found, as fields and in words."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from surefloor.certificate.promise import Guarantee, floor_text, mean_floor_text, percent
from surefloor.checks.differences import Difference
from surefloor.checks.misses import MISSES, LimitCheck
from surefloor.checks.outcomes import ClassErrors
from surefloor.checks.remedies import Remedies
from surefloor.checks.segments import SegmentVerdicts
from surefloor.checks.sets import ACCEPTED, ALL, ANY_FLOOR, END, SLICE, TIE
from surefloor.data.display import Block, Displayed, TextTable, as_text
from surefloor.data.text import share_text, shortened
from surefloor.errors import counted

if TYPE_CHECKING:
    import polars as pl

# An audit passes only if it would have noticed accepted rows this far below the floors.
NOTICEABLE = 0.1
# A limit on hidden subgroups that is above this share tells a reader nothing.
_TELLING_SHARE = 0.25
_MOST_CLASSES = 5

Verdict = Literal["passed", "failed", "too few rows", "no labels"]


@dataclass(frozen=True)
class Check:
    """One set of rows, whose chance of being right should average at least `mean_floor`.

    Attributes
    ----------
    kind, name
        "all"; or "group", "prediction", "slice", "end" (of the scores) or "tie" (rows with one
        score), and which one. The certificate promised nothing about a slice, or about a predicted
        class if it pools them.
    floors
        Which of those rows: "any floor", "accepted", or a range such as "0.9 to 0.95".
    upper
        An exact upper bound on that average chance. The check fails if it is below `mean_floor`.
    segment
        For a segment that is short, its words in `Audit.segments`.
    model
        In a cascade, the model that decided these rows; empty for the rows of all models.
    """

    kind: str
    name: str
    floors: str
    rows: int
    right: int
    mean_floor: float
    upper: float
    segment: str = ""
    model: str = ""

    @property
    def failed(self) -> bool:
        return self.upper < self.mean_floor

    @property
    def where(self) -> str:
        plain = {ALL: "all rows", END: f"the {self.name} of scores"}
        rows = self.segment or plain.get(self.kind, f"{self.kind} {self.name!r}")
        if self.kind == TIE:
            rows = f"rows scored {float(self.name):.6g}"
        if self.model:
            model = f"model {self.model!r}"
            rows = model if self.kind == ALL else f"{model}, {rows}"
        floors = {ANY_FLOOR: "", ACCEPTED: ", accepted"}
        return rows + floors.get(self.floors, f", floors from {self.floors}")

    def __str__(self) -> str:
        return (
            f"{self.where}: {self.right:,} of {self.rows:,} right ({self.right / self.rows:.1%}, "
            f"at most {self.upper:.1%}), against a mean floor of "
            f"{mean_floor_text(self.mean_floor)}"
        )


@dataclass(frozen=True, repr=False)
class Audit(Displayed):
    """What `audit` found. `str` gives it in words.

    Attributes
    ----------
    verdict
        "passed", "failed", "too few rows" or "no labels".
    alpha
        The most that the chance of failing can be, over all checks, while the floors hold.
    accepted_share, accepted_accuracy, reasons, class_errors
        As observed on these rows; none of them is a promise.
    shift
        For a certificate on one score: the largest gap between the share of these rows and of the
        fit's below any score, from 0 to 1.
    accepted_tested, least_shortfall
        How many accepted rows were tested (with no target, rows with a floor), and how far below
        their floors they had to be for the audit to fail; None if no result could have failed it.
    same_rows
        Whether these are the rows of the fit. They cannot pass: the verdict is "too few rows".
    unasked_model
        A model of a cascade that rows wait for, and that no row tested. They cannot pass either.
    as_taken
        How units and sampling rates were counted, in words.
    hidden_share
        With confidence 1 - alpha, every subgroup with this share of the accepted rows, or more,
        meets the target. A smaller one may not. It is 1 if nothing is proven.
    differences
        Groups and segments that are accepted much less often than the other rows.
    limits
        One check for each class of `max_miss`. If one has `failed`, so has the audit.
    counts
        What `rows` counts: "row", or "unit" for a certificate on whole units.
    """

    verdict: Verdict
    guarantee: Guarantee
    alpha: float
    rows: int
    accepted_share: float | None
    accepted_accuracy: float | None
    reasons: dict[str, int]
    class_errors: tuple[ClassErrors, ...]
    shift: float | None
    checks: tuple[Check, ...]
    warnings: tuple[str, ...]
    accepted_tested: int = 0
    least_shortfall: float | None = None
    same_rows: bool = False
    unasked_model: str = ""
    as_taken: str = ""
    hidden_share: float | None = None
    differences: tuple[Difference, ...] = ()
    limits: tuple[LimitCheck, ...] = ()
    counts: str = "row"
    _segments: SegmentVerdicts = field(default_factory=SegmentVerdicts, compare=False)
    _remedies: Remedies = field(default_factory=Remedies, compare=False)

    @cached_property
    def segments(self) -> "pl.DataFrame":
        """A row for each segment of the `slices`: the short ones first, and single columns first.

        `accepted` counts rows, `right` is their accuracy, and `at_least` is a lower bound on it.
        The `verdict` is "short" (of the floors), "proven" (at the target) or "unknown".
        """
        return self._segments.every()

    @cached_property
    def main_segments(self) -> "pl.DataFrame":
        """For people: overlapping `segments` once. The short ones, then single conditions."""
        return self._segments.main()

    @property
    def hidden(self) -> str:
        """How large a weak subgroup could hide, in words. Empty if a large one could."""
        if self.hidden_share is None or self.hidden_share > _TELLING_SHARE:
            return ""
        share = math.ceil(1000 * self.hidden_share) / 10
        return (
            f"Limit of this audit: it shows, with {percent(1 - self.alpha)} confidence, that any "
            f"subgroup that makes up {share:g}% or more of these accepted rows meets the target. "
            "A smaller one may miss it."
        )

    @property
    def passed(self) -> bool:
        return self.verdict == "passed"

    @property
    def failures(self) -> tuple[Check, ...]:
        """The checks that failed, the worst first."""
        failed = (check for check in self.checks if check.failed)
        return tuple(sorted(failed, key=lambda check: check.upper - check.mean_floor))

    @property
    def summary(self) -> str:
        """The verdict, and what to do about it."""
        rows = counted(self.rows, self.counts)
        if self.verdict == "no labels":
            return f"The {rows} have no labels, so the floors were not tested."
        noun = self.counts if self.accepted_share is None else f"accepted {self.counts}"
        tested = counted(self.accepted_tested, noun)
        power = "It could not have detected any fall in accuracy."
        if self.least_shortfall is not None:
            points = math.ceil(1000 * self.least_shortfall) / 10
            power = f"It would have detected accuracy {points:g} points below the floors."
        if self.verdict == "too few rows" and self.same_rows:
            return "No fresh rows: the fit used these, so they cannot test it. Label others."
        if self.verdict == "too few rows" and self.unasked_model:
            return (
                f"Too few rows to tell: none tests the model {self.unasked_model!r}. Give the "
                "scores of the later models for the rows that reach them."
            )
        if self.verdict == "too few rows":
            return (
                f"Too few rows to tell: the audit tested {tested} among {rows}. {power} To pass, "
                f"it must detect a fall of {100 * NOTICEABLE:g} points. Label more accepted rows; "
                "a few hundred are usually enough."
            )
        budget = f"(false-alarm rate at most {percent(self.alpha)})"
        if self.passed:
            return (
                f"Passed: no check on {rows} contradicts the floors {budget}. The audit tested "
                f"{tested}. {power} A pass does not prove the certificate's assumption."
            )
        if not self.failures:
            remedy = self._remedies.text({MISSES})
            return f"Failed: {rows} contradict the limit on misses {budget}. {remedy}"
        failed = counted(len(self.failures), "check")
        remedy = self._remedies.text({check.kind for check in self.failures})
        return f"Failed: {failed} on {rows} found accuracy below the floors {budget}. {remedy}"

    def __repr__(self) -> str:
        return f"<Audit: {self.verdict}, {counted(self.rows, self.counts)}>"

    def __str__(self) -> str:
        """All that it found. A notebook, and `brief`, show less."""
        classes = _class_lines(self.class_errors) if self.accepted_share else []
        parts = [as_text(self._blocks(verbose=True)), "\n".join(classes), str(self.guarantee)]
        return "\n\n".join(filter(None, parts))

    def brief(self) -> str:
        """The verdict and the main tables, as the command prints them."""
        return as_text(self._blocks())

    def _blocks(self, verbose: bool = False) -> list[Block]:
        most = 40 if verbose else 8
        observed = []
        if self.accepted_share is not None:
            observed = describe_outcomes(
                self.rows,
                self.accepted_share,
                self.accepted_accuracy,
                self.reasons,
                (),
                self.counts,
            )
        if self.shift is not None:
            observed.append(f"Shift in scores since the fit (KS distance): {self.shift:.1%}.")
        return [
            self.summary,
            self._check_table(verbose, most),
            " ".join(map(str, self.limits)),
            " ".join([*observed, self.as_taken]).strip(),
            *self._segment_blocks(most),
            self.hidden,
            self._difference_table(most),
        ]

    def _check_table(self, verbose: bool, most: int) -> TextTable:
        if self.failures:
            shown = self.failures if verbose else _each_set_once(self.failures)
        else:
            shown = tuple(
                check
                for check in self.checks
                if check.kind == ALL
                and (
                    verbose
                    or check.floors == ACCEPTED
                    or (check.floors == ANY_FLOOR and not check.model)
                )
            )
        rows = [
            [
                check.where,
                f"{check.rows:,}",
                f"{check.right / check.rows:.1%}",
                f"{check.upper:.1%}",
                mean_floor_text(check.mean_floor),
            ]
            for check in shown
        ]
        title = "Failed" if self.failures else "Check"
        heads = [title, "Rows tested", "Right", "Upper bound", "Mean floor"]
        return TextTable(heads, rows, most=most)

    def _segment_blocks(self, most: int) -> list[Block]:
        if self._segments.counts is None:
            return []
        counts = [f"{count:,} {verdict}" for verdict, count in self._segments.tally().items()]
        return [
            f"Segments with accepted rows: {', '.join(counts)}. `segments` (--json) lists all.",
            self.segment_table(most, most),
        ]

    def segment_table(self, most: int, shown: int) -> TextTable:
        """The first rows of `main_segments`, to display."""
        rows = [
            [
                shortened(name),
                verdict,
                share_text(share, 1),
                f"{accepted:,}",
                share_text(right, 1),
                f"{floor_text(100 * bound, 1)}%",
            ]
            for name, share, accepted, right, bound, verdict in self._segments.main(most).rows()
        ]
        caption = (
            "Overlapping segments are listed once, the weakest first. “Short” is below the floors, "
            "and “proven” meets the target. The lower bounds (“at least”) all hold together, with "
            f"{percent(1 - self.alpha)} confidence."
        )
        heads = ["Segment", "Verdict", "Share accepted", "Accepted", "Observed right", "At least"]
        return TextTable(heads, rows, words=2, most=shown, caption=caption)

    def _difference_table(self, most: int) -> TextTable:
        rows = [
            [d.segment, d.prediction or "all together", f"{d.share:.1%}", f"{d.others:.1%}"]
            for d in self.differences
        ]
        heads = ["Segment", "Accepted as", "Share", "In other rows"]
        caption = "Large differences in the share accepted (observed, not promised):"
        return TextTable(heads, rows, words=2, most=most, caption=caption)


def _each_set_once(failures: tuple[Check, ...]) -> tuple[Check, ...]:
    """Where each is worst. Segments stand for the combinations of values that they cover."""
    has_segments = any(check.segment for check in failures)
    worst: dict[tuple[str, str, str], Check] = {}
    for check in failures:
        if check.kind != SLICE or check.segment or not has_segments:
            worst.setdefault((check.model, check.kind, check.name), check)
    return tuple(worst.values())


def describe_outcomes(
    rows: int,
    share: float,
    accuracy: float | None,
    reasons: dict[str, int],
    classes: tuple[ClassErrors, ...],
    noun: str = "row",
) -> list[str]:
    """Lines on what was accepted, and which true classes paid for it."""
    right = "" if accuracy is None else f", of which {accuracy:.2%} were right"
    lines = [f"Accepted: {share:.1%} of {counted(rows, noun)}{right}."]
    if reasons:
        lines.append(f"For review: {', '.join(f'{n:,} {why}' for why, n in reasons.items())}.")
    return lines + _class_lines(classes) if share else lines


def _class_lines(classes: tuple[ClassErrors, ...]) -> list[str]:
    if not classes:
        return []
    if not classes[0].wrongly_accepted:
        return ["Wrongly accepted: 0% of every true class; observed, not promised."]
    which = ""
    if len(classes) > _MOST_CLASSES:
        which = " (the worst few)"
        classes = tuple(errors for errors in classes[:_MOST_CLASSES] if errors.wrongly_accepted)
    return [
        f"Wrongly accepted, by true class{which}; observed, not promised:",
        *(f"  {c.label!r}: {c.share:.1%} ({c.wrongly_accepted:,} of {c.rows:,})" for c in classes),
    ]
