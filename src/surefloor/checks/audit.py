"""Testing a certificate's floors against fresh labelled rows. Proof: docs/proofs/audit.md."""

from bisect import bisect_left
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from surefloor.bounds.binomial import lower
from surefloor.bounds.odds import tilt, tilt_down
from surefloor.certificate import Policy, TargetLike
from surefloor.certificate.sampling import Rates
from surefloor.checks.arguments import Certified, as_evidence
from surefloor.checks.differences import between_groups
from surefloor.checks.outcomes import Outcomes
from surefloor.checks.segments import REST, Segments, SegmentVerdicts
from surefloor.checks.sets import ALL, SLICE
from surefloor.checks.verdict import NOTICEABLE, Audit, Check, Verdict
from surefloor.data.arrays import Floats, Numbers, as_probability
from surefloor.data.labels import Column
from surefloor.errors import InputError, listing, warn
from surefloor.scores.intake.extractor import unknown_labels
from surefloor.scores.view import StepView

Name = tuple[str, str, str]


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
    context: Any = None,
    slices: Column | None = None,
    unit: Column | None = None,
    sampled: Rates = None,
) -> Audit:
    """Test the floors against fresh labelled rows: overall, by floor, by group and along the score.

    Proof: docs/proofs/audit.md.

    Parameters
    ----------
    certificate
        A certificate, or a fitted `CertifiedClassifier`, for which `new` is X.
    new, predictions, by, features, context
        The rows, as the certificate's `floor` takes them.
    y
        The true labels. Where no predictions are known, it is read as `correct`. With neither,
        the audit only reports the share accepted and the shift in scores.
    correct
        Whether each prediction was right, in place of `y`.
    alpha
        The false-alarm rate: the maximum chance that the audit fails although the floors hold.
    target
        Overrides the certificate's.
    slices
        Further columns to check, each alone and in pairs: one column, a data frame or a dict. For
        a certificate with no groups, `by` means the same.
    unit, sampled
        As for `certify_scores`, but about these rows.

    Returns
    -------
    Audit
        Prints as text. Has `verdict`, `passed`, `failures`, `checks` and `segments`.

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
        features=features, context=context, slices=slices, unit=unit, sampled=sampled,
    )  # fmt: skip
    if evidence is None:
        raise InputError("an audit needs rows; pass them as new=")
    return judge(policy, Outcomes.over(policy, evidence), alpha)


def judge(policy: Policy, outcomes: Outcomes, alpha: float) -> Audit:
    """Run the checks on counted outcomes, and warn of what the verdict does not say."""
    fit, totals = policy.fit, outcomes.totals
    warnings: list[str] = []
    if outcomes.class_rows:
        policy.sampled.require_among([*outcomes.class_rows, *outcomes.predicted, *fit.classes])
    else:
        warnings += policy.sampled.notes(outcomes.predicted)
    if outcomes.predicted and (unknown := unknown_labels(outcomes.class_rows, outcomes.predicted)):
        warnings.append(
            f"the label {listing(unknown)} is never predicted; those rows count as wrong"
        )
    warnings += totals.notices(fit, typical=not policy.sampled)
    if outcomes.labelled and fit.header.per_unit and not outcomes.per_unit:
        warnings.append(
            "the fit kept one row of each unit, but these rows all count as independent; name "
            "their units with unit= (--unit)"
        )
    view = policy.view(StepView)
    sets = outcomes.sets.listed(view.sign if view else 1) if outcomes.sets else {}
    # Equal shares for each kind of set, then inside a kind. No label decides which sets exist.
    sizes, segments = Counter(kind for kind, _, _ in sets), outcomes.segments
    each = alpha / max(len({*sizes, *[SLICE] * bool(segments)}), 1)
    alphas = {name: each * (REST if name[0] == SLICE else 1) / sizes[name[0]] for name in sets}
    checks = _checks(sets, alphas) | (_short_segments(segments, each) if segments else {})
    main = ALL, ALL, "accepted" if policy.targets else "any floor"
    tested = int(sets[main][0]) if main in sets else 0
    shortfall = _least_shortfall(sets[main], alphas[main]) if tested else None
    same_rows = outcomes.labelled and totals.rows > 0 and outcomes.digest == fit.header.digest
    if same_rows:
        warnings.append(
            "these rows were used for the fit, so they cannot test it; audit with fresh rows"
        )

    verdict: Verdict = "too few rows" if outcomes.labelled else "no labels"
    if any(check.failed for check in checks.values()):
        verdict = "failed"
    elif shortfall is not None and shortfall <= NOTICEABLE and not same_rows:
        verdict = "passed"
    # Lower bounds make a promise of their own, so they have their own alpha.
    proving = 0.0 if same_rows else alpha
    odds = replace(policy.sampled, per_unit=outcomes.per_unit).keeping(None).max_odds_factor
    differences = [*between_groups(fit, outcomes.by_group, totals.rows), *outcomes.differences]
    warn(*warnings)
    return Audit(
        verdict,
        fit.header.guarantee,
        alpha,
        totals.rows,
        outcomes.accepted_share if policy.targets else None,
        outcomes.accepted_accuracy,
        totals.review_reasons() if policy.targets else {},
        outcomes.class_errors() if policy.targets else (),
        fit.profile.shift(totals.score_counts) if fit.profile and not policy.sampled else None,
        tuple(checks.values()),
        tuple(warnings),
        tested,
        shortfall,
        same_rows,
        rows_as_taken(policy, outcomes),
        _hidden_share(policy, sets[main], proving * REST, odds) if tested and proving else None,
        tuple(sorted(differences, key=lambda one: one.share / one.others)),
        SegmentVerdicts(segments, each, proving, odds),
    )


def _hidden_share(policy: Policy, sums: Floats, alpha: float, odds: float) -> float | None:
    """The least share of the accepted rows that is too large to miss the target unnoticed."""
    if not policy.targets:
        return None
    errors = 1 - float(tilt_down(lower(sums[1], sums[0], alpha), 1 / odds))
    return min(errors / (1 - policy.targets.levels[-1]), 1.0)


def _short_segments(own: Segments, alpha: float) -> dict[Name, Check]:
    checks, lone = {}, len({condition.column for condition in own.conditions}) == 1
    for at in own.distinct(short := own.short(alpha)):
        # The values of a lone column are checked under their bare names too.
        segment = own.segment(at)
        value = segment.conditions[0].value if lone else None
        name = SLICE, value or str(segment), "accepted" if own.target[at] < 1 else "any floor"
        numbers = int(own.accepted[at]), int(own.right[at]), min(float(own.expected[at]), 1.0)
        checks[name] = Check(*name, *numbers, short[at], str(segment))
    return checks


def rows_as_taken(policy: Policy, outcomes: Outcomes) -> str:
    """Sentences on how the rows were counted, where that is not plain."""
    where = " in each group" * policy.fit.header.per_unit_and_group
    words = [f"One row of each unit was counted{where}."] if outcomes.per_unit else []
    if policy.sampled and not outcomes.labelled:
        words.append("Without labels, these figures are not corrected for the sampling rates.")
    elif policy.sampled:
        words.append(
            f"The rows were sampled by true label ({policy.sampled}). Shares, overall accuracy and "
            "lower bounds are corrected for that. Counts and checks use the rows as sampled."
        )
    elif policy.fit.header.sampled and outcomes.labelled:
        words.append(
            "Unlike in the fit, these rows are treated as not sampled by label. If they were, give "
            "the rates with sampled= (--sampled)."
        )
    return " ".join(words)


def _checks(sets: dict[Name, Floats], alphas: dict[Name, float]) -> dict[Name, Check]:
    if not sets:
        return {}
    rows, right, expected, _ = np.array(list(sets.values())).T
    upper = 1 - lower(rows - right, rows, list(alphas.values()))
    numbers = zip(sets, rows, right, np.minimum(expected / rows, 1), upper, strict=True)
    return {name: Check(*name, int(k), int(s), float(f), float(u)) for name, k, s, f, u in numbers}


def _least_shortfall(sums: Floats, alpha: float) -> float | None:
    """How far below their mean floor these rows had to be for their check to fail, if it could."""
    rows, (expected, floor) = int(sums[0]), np.minimum(sums[2:] / sums[0], 1)
    errors = bisect_left(range(rows + 1), True, key=lambda k: 1 - lower(k, rows, alpha) < expected)
    if errors > rows:
        return None
    accuracy = 1 - errors / rows
    if expected != floor:  # from the rows as kept, back to all rows
        accuracy = float(
            tilt(accuracy, floor * (1 - expected) / max(expected * (1 - floor), 1e-300))
        )
    return float(floor - accuracy)
