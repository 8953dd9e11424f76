"""What an audit found, as fields and in words."""

import math
from dataclasses import dataclass
from typing import Literal

from surefloor.certificate.guarantee import Guarantee, floor_text
from surefloor.checking.outcomes import ClassErrors
from surefloor.checking.sets import ALL, END, SLICE, TIE
from surefloor.errors import counted

# An audit passes only if it would have noticed accepted rows this far below the floors.
NOTICEABLE = 0.1

Verdict = Literal["passed", "failed", "too few rows", "no labels"]


@dataclass(frozen=True)
class Check:
    """One set of rows, whose chance of being right should average at least `mean_floor`.

    Attributes
    ----------
    kind, name
        "all"; or "group", "prediction", "slice", "end" (of the scores) or "tie" (rows with one
        score), and which one. The certificate promised nothing about a slice.
    floors
        Which of those rows: "any floor", "accepted", or a range such as "0.9 to 0.95".
    upper
        An exact upper bound on that average chance. The check fails if it is below `mean_floor`.
    """

    kind: str
    name: str
    floors: str
    rows: int
    right: int
    mean_floor: float
    upper: float

    @property
    def failed(self) -> bool:
        return self.upper < self.mean_floor

    @property
    def where(self) -> str:
        plain = {
            ALL: "all rows",
            END: f"the {self.name} of scores",
            TIE: f"rows scored {self.name}",
        }
        rows = plain.get(self.kind, f"{self.kind} {self.name!r}")
        floors = {"any floor": "", "accepted": ", accepted"}
        return rows + floors.get(self.floors, f", floors from {self.floors}")

    def __str__(self) -> str:
        return (
            f"{self.where}: {self.right:,} of {self.rows:,} right ({self.right / self.rows:.1%}, "
            f"at most {self.upper:.1%}), against a mean floor of "
            f"{floor_text(100 * self.mean_floor, 1)}%"
        )


@dataclass(frozen=True)
class Audit:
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
    as_taken
        How units and sampling rates were counted, in words.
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
    as_taken: str = ""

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
        rows, checks = counted(self.rows, "row"), counted(len(self.checks), "check")
        if self.verdict == "no labels":
            return f"The {rows} have no labels, so the floors were not tested."
        tested = counted(
            self.accepted_tested, "row" if self.accepted_share is None else "accepted row"
        )
        power = "no result could have failed them"
        if self.least_shortfall is not None:
            points = math.ceil(1000 * self.least_shortfall) / 10
            power = f"they would have failed at {points:g} points below their floors"
        if self.verdict == "too few rows" and self.same_rows:
            return "No fresh rows: these are the fit's own, which cannot test it. Label others."
        if self.verdict == "too few rows":
            return (
                f"Too few rows to tell: {tested} among {rows} tested, and {power}. To pass, an "
                f"audit must be able to show {100 * NOTICEABLE:g} points. Label more rows that "
                "are accepted; a few hundred usually do."
            )
        budget = f"(false alarms at most {self.alpha * 100:g}% in all)"
        if self.passed:
            return (
                f"Passed: none of {checks} on {rows} contradicts the floors {budget}. It tested "
                f"{tested}, and {power}. That does not prove the assumption."
            )
        remedy = "Stop relying on this certificate, and fit again on fresh rows."
        if all(check.kind == SLICE for check in self.failures):
            remedy = ""
        if any(check.kind == SLICE for check in self.failures):
            remedy += (
                " The certificate did not condition on the slices, so it promised nothing about "
                "them: a failure there calls for refitting with that column as the group (--by)."
            )
        return f"Failed: {len(self.failures):,} of {checks} on {rows} {budget}. {remedy.strip()}"

    def __str__(self) -> str:
        lines = [self.summary, *filter(None, [self.as_taken])]
        if failures := self.failures:
            lines += [f"  {check}" for check in failures[:20]]
            lines += [f"  and {len(failures) - 20:,} more"] * (len(failures) > 20)
        else:
            lines += [f"  {check}" for check in self.checks if check.kind == ALL]
        lines += ["", *self._observed()]
        if self.shift is not None:
            lines.append(f"Shift in scores since the fit: {self.shift:.1%} of the rows.")
        return "\n".join([*lines, "", str(self.guarantee)])

    def _observed(self) -> list[str]:
        if self.accepted_share is None:
            return []
        return describe_outcomes(
            self.rows, self.accepted_share, self.accepted_accuracy, self.reasons, self.class_errors
        )


def describe_outcomes(
    rows: int,
    share: float,
    accuracy: float | None,
    reasons: dict[str, int],
    classes: tuple[ClassErrors, ...],
) -> list[str]:
    """Lines on what was accepted, and which true classes paid for it."""
    right = "" if accuracy is None else f", of which {accuracy:.2%} were right"
    lines = [f"Accepted: {share:.1%} of {counted(rows, 'row')}{right}."]
    if reasons:
        lines.append(f"For review: {', '.join(f'{n:,} {why}' for why, n in reasons.items())}.")
    if classes and share and classes[0].wrongly_accepted:
        if worst := " (the worst few)" * (len(classes) > 5):
            classes = tuple(c for c in classes[:5] if c.wrongly_accepted)
        lines.append(f"Wrongly accepted, by true class{worst}; observed, not promised:")
        lines += [
            f"  {c.label!r}: {c.share:.1%} ({c.wrongly_accepted:,} of {c.rows:,})" for c in classes
        ]
    elif classes and share:
        lines.append("Wrongly accepted: 0% of every true class; observed, not promised.")
    return lines
