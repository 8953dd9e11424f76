"""Testing a certificate's floors against fresh labelled rows. Proof: docs/proofs/audit.md."""

from collections import Counter
from typing import Any

import numpy as np

from surefloor.bounds.binomial import lower
from surefloor.certificate import Certificate
from surefloor.certificate.decisions import Reason, TargetLike, Targets
from surefloor.checking.evidence import as_evidence
from surefloor.checking.outcomes import (
    RANGES,
    Outcomes,
    curves_of,
)
from surefloor.checking.verdict import NOTICEABLE, Audit, Check, Verdict
from surefloor.curves.reader import unknown_labels
from surefloor.data.arrays import Floats, as_probability
from surefloor.errors import counted, listing, warn


def audit(
    certificate: Any,
    new: Any,
    y: Any = None,
    *,
    correct: Any = None,
    alpha: float = 0.05,
    target: TargetLike = None,
    predictions: Any = None,
    by: Any = None,
    features: Any = None,
    slices: Any = None,
) -> Audit:
    """Test the floors against fresh labelled rows: overall, by range of floor, and by group.

    Proof: docs/proofs/audit.md.

    Parameters
    ----------
    certificate
        A certificate, or a fitted `CertifiedClassifier`, for which `new` is X.
    new, predictions, by, features
        The rows, as the certificate's `floor` takes them.
    y
        The true labels. Where no predictions are known, it is read as `correct`. With neither,
        the audit only reports the share accepted and the shift in scores.
    correct
        Whether each prediction was right, in place of `y`.
    alpha
        The chance, over all checks together, of failing floors that hold.
    target
        Overrides the certificate's.
    slices
        A column that the certificate did not condition on, to check as well. For a certificate
        with no groups, `by` means the same.
    """
    alpha = as_probability(alpha, "alpha")
    certificate, evidence = as_evidence(
        certificate, new, y, correct, predictions, by, features, slices
    )
    targets = certificate._targets(target)
    outcomes = Outcomes.of(certificate, targets, True, evidence)
    return judge(certificate, outcomes, targets, alpha, y is not None or correct is not None)


def judge(
    certificate: Certificate, outcomes: Outcomes, targets: Targets, alpha: float, labelled: bool
) -> Audit:
    """Run the checks on counted outcomes, and warn of what the verdict does not say."""
    warnings, shift = [], None
    if outcomes.predicted and (unknown := unknown_labels(outcomes.class_rows, outcomes.predicted)):
        warnings.append(
            f"the label {listing(unknown)} is never predicted; those rows count as wrong"
        )
    if bad := int(outcomes.reasons[Reason.BAD_VALUE]):
        warnings.append(
            f"{counted(bad, 'row')} with a missing or impossible value could not be tested"
        )
    checks, noticeable = _checks(outcomes, alpha)
    verdict: Verdict = "passed" if noticeable else "too few rows" if labelled else "no labels"
    if any(check.failed for check in checks):
        verdict = "failed"
    if labelled and outcomes.rows and outcomes.digest == certificate._header.digest:
        warnings.append(
            "these are the rows of the fit, so passing shows nothing; audit with fresh rows"
        )
    if (curves := curves_of(certificate)) is not None:
        shift = curves.profile.shift(outcomes.score_counts)
        warnings += filter(None, [curves.profile.shift_warning(outcomes.score_counts)])
    for message in warnings:
        warn(message)
    return Audit(
        verdict,
        certificate.guarantee,
        alpha,
        outcomes.rows,
        outcomes.accepted_share if targets else None,
        outcomes.accepted_accuracy,
        outcomes.review_reasons() if targets else {},
        outcomes.class_errors() if targets else (),
        shift,
        checks,
        tuple(warnings),
    )


def _checks(outcomes: Outcomes, alpha: float) -> tuple[tuple[Check, ...], bool]:
    """Every check, and whether any would have noticed a plain shortfall."""
    ranges = [f"{low:g} to {high:g}" for low, high in zip(RANGES, [*RANGES[1:], 1], strict=True)]
    names: list[tuple[str, str, str]] = []
    sums: list[Floats] = []
    for (kind, name), cell in sorted(outcomes.cells.items()):
        parts = [cell.sum(axis=(0, 1)), cell[:, 1].sum(axis=0), *cell.sum(axis=1)]
        for floors, part in zip(["any floor", "accepted", *ranges], parts, strict=True):
            if part[0]:
                names.append((kind, name, floors))
                sums.append(part)
    if not names:
        return (), False
    rows, right, floor_sums = np.array(sums).T
    # Equal shares for each kind of set, then inside a kind. No label decides which sets exist.
    sizes = Counter(kind for kind, _, _ in names)
    alphas = np.array([alpha / (len(sizes) * sizes[kind]) for kind, _, _ in names])
    mean_floor = np.minimum(floor_sums / rows, 1)
    upper = 1 - lower(rows - right, rows, alphas)
    short = np.floor(rows * np.maximum(mean_floor - NOTICEABLE, 0) + 0.5)
    noticeable = bool((1 - lower(rows - short, rows, alphas) < mean_floor).any())
    numbers = zip(rows, right, mean_floor, upper, strict=True)
    checks = (
        Check(*name, int(k), int(s), float(floor), float(bound))
        for name, (k, s, floor, bound) in zip(names, numbers, strict=True)
    )
    return tuple(checks), noticeable
