"""Testing a certificate's floors against fresh labelled rows. Proof: docs/proofs/audit.md."""

from collections import Counter

import numpy as np

from surefloor.bounds.binomial import lower
from surefloor.certificate import Policy, TargetLike
from surefloor.checking.evidence import Certified, as_evidence
from surefloor.checking.outcomes import RANGES, Outcomes
from surefloor.checking.verdict import NOTICEABLE, Audit, Check, Verdict
from surefloor.curves.reader import unknown_labels
from surefloor.data.arrays import Floats, Numbers, as_probability
from surefloor.data.labels import Column
from surefloor.errors import InputError, listing, warn


def audit(
    certificate: Certified,
    new: Numbers,
    y: Column | None = None,
    *,
    correct: Column | None = None,
    alpha: float = 0.05,
    target: TargetLike = None,
    predictions: Column | None = None,
    by: Column | None = None,
    features: Numbers | None = None,
    slices: Column | None = None,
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

    Returns
    -------
    Audit
        Words when printed, with `verdict`, `passed`, `failures` and `checks`.

    Raises
    ------
    InputError
        If the rows lack something that the fit had, or a label is missing.

    Examples
    --------
    >>> import surefloor as sf
    >>> cert = sf.certify_scores([0.9] * 100, [True] * 100)
    >>> sf.audit(cert, [0.9] * 200, [True, False] * 100).verdict
    'failed'
    """
    alpha = as_probability(alpha, "alpha")
    policy, evidence = as_evidence(
        certificate, new, y, correct=correct, target=target, predictions=predictions, by=by,
        features=features, slices=slices,
    )  # fmt: skip
    if evidence is None:
        raise InputError("an audit needs rows; pass them as new=")
    return judge(policy, Outcomes.over(policy, evidence), alpha)


def judge(policy: Policy, outcomes: Outcomes, alpha: float) -> Audit:
    """Run the checks on counted outcomes, and warn of what the verdict does not say."""
    fit, totals, labelled = policy.fit, outcomes.totals, outcomes.labelled
    warnings = []
    if outcomes.predicted and (unknown := unknown_labels(outcomes.class_rows, outcomes.predicted)):
        warnings.append(
            f"the label {listing(unknown)} is never predicted; those rows count as wrong"
        )
    warnings += totals.notices(fit)
    checks, noticeable = _checks(outcomes, alpha)
    verdict: Verdict = "passed" if noticeable else "too few rows" if labelled else "no labels"
    if any(check.failed for check in checks):
        verdict = "failed"
    if labelled and totals.rows and outcomes.digest == fit.header.digest:
        warnings.append(
            "these are the rows of the fit, so passing shows nothing; audit with fresh rows"
        )
    warn(*warnings)
    return Audit(
        verdict,
        fit.header.guarantee,
        alpha,
        totals.rows,
        totals.accepted_share if policy.targets else None,
        outcomes.accepted_accuracy,
        totals.review_reasons() if policy.targets else {},
        outcomes.class_errors() if policy.targets else (),
        fit.profile.shift(totals.score_counts) if fit.profile else None,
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
