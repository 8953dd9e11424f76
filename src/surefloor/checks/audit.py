"""Testing a certificate's floors against fresh labelled rows. Proof: docs/proofs/audit.md."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from surefloor.bounds.binomial import lower
from surefloor.certificate import Policy, Reason, TargetLike
from surefloor.certificate.sampling import Rates, tilt, tilt_down
from surefloor.checks.arguments import Certified, as_evidence
from surefloor.checks.differences import Difference, between_groups, between_slices
from surefloor.checks.misses import MISSES, LimitCheck
from surefloor.checks.outcomes import Outcomes
from surefloor.checks.remedies import Remedies
from surefloor.checks.segments import REST, Search, SegmentVerdicts, Way
from surefloor.checks.sets import ACCEPTED, ALL, ANY_FLOOR, SLICE, Name, cut_by_floor, tables_by
from surefloor.checks.slices import MOST_SETS, full_cross, screened
from surefloor.checks.verdict import NOTICEABLE, Audit, Check, Verdict
from surefloor.data.arrays import Floats, Numbers, as_probability
from surefloor.data.labels import FEWEST_TO_NAME, MAX_GROUPS, Column
from surefloor.errors import InputError, warn
from surefloor.scores.models.fitted import stages_of
from surefloor.scores.segments.candidates import candidates, word_conditions
from surefloor.scores.view import StepView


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
    """Test the floors against fresh labelled rows: overall, and by floor, group, class and score.

    Proof: docs/proofs/audit.md.

    Parameters
    ----------
    certificate
        A certificate, or a fitted `CertifiedClassifier`, for which `new` is X.
    new, predictions, by, features, context
        The rows, as the certificate's `floor` takes them.
    y
        The true labels if predictions are known, and otherwise whether each row was right. With no
        `y` or `correct`, the audit only reports the share accepted and the shift in scores.
    correct
        Whether each prediction was right, in place of `y`. For a cascade, a dict by model.
    alpha
        The false-alarm rate: the maximum chance that the audit fails although the floors hold.
    target
        Overrides the certificate's.
    slices
        Further columns to check, each alone and in pairs: one column, a data frame or a dict. For
        a certificate with no groups, `by` means the same.
    unit, sampled
        As for `certify_scores`, but about these rows. After `whole=True`, give missed fields too.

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
    fit = policy.fit
    totals = outcomes.totals
    named = _NamedColumns.of(policy, outcomes)
    warnings = [*outcomes.screened(policy), *named.notes]
    same_rows = outcomes.labelled and totals.rows > 0 and outcomes.digest == fit.header.digest
    if same_rows:
        warnings.append(
            "these rows were used for the fit, so they cannot test it; audit with fresh rows"
        )

    # Equal shares for each kind of set, then inside a kind. No label decides which sets exist.
    view = policy.view(StepView)
    sets = outcomes.sets.listed(view.sign if view else 1) if outcomes.sets else {}
    sets |= named.combinations
    kinds = {kind for kind, _, _ in sets}
    if named.search:
        kinds.add(SLICE)
    # Each stage of a cascade takes the share of one kind, and divides it among its own sets.
    if fit.header.max_miss and outcomes.class_rows:
        kinds.add(MISSES)
    each_kind = alpha / max(len(kinds) + len(stages_of(fit)), 1)
    alphas = _alphas(sets, each_kind)

    # Lower bounds make a promise of their own, so they have their own alpha. They need rows that
    # are fresh and independent.
    proving = 0.0 if same_rows or outcomes.lacks_units(policy) else alpha
    odds = replace(policy.sampled, per_unit=outcomes.per_unit).keeping(None).max_odds_factor
    segments = SegmentVerdicts()
    if named.search:
        segments = SegmentVerdicts.of(named.search, each_kind, proving, odds)

    floors = ACCEPTED if policy.targets else ANY_FLOOR
    by_name = _checks(sets, alphas) | _short_segments(segments, floors, len(named.columns) == 1)
    checks = (*by_name.values(), *_checks_of_stages(policy, outcomes, each_kind))
    limits: tuple[LimitCheck, ...] = ()
    if MISSES in kinds:
        limits = LimitCheck.all(policy, outcomes.misses, outcomes.per_unit, each_kind)
    main = sets.get((ALL, ALL, floors))
    shortfall = None if main is None else _least_shortfall(main, alphas[ALL, ALL, floors])
    unasked = _unasked_model(policy, outcomes)
    verdict: Verdict = "too few rows" if outcomes.labelled else "no labels"
    if any(check.failed for check in checks) or any(limit.failed for limit in limits):
        verdict = "failed"
    elif shortfall is not None and shortfall <= NOTICEABLE and not same_rows:
        verdict = "too few rows" if unasked else "passed"

    hidden_share = None
    if main is not None and proving and policy.targets:
        hidden_share = _hidden_share(main, policy.targets.levels[-1], proving * REST, odds)
    shift = None
    if fit.profile and not policy.sampled:
        shift = fit.profile.shift(totals.score_counts)
    differences = [*between_groups(fit, outcomes.by_group, totals.rows), *named.differences]
    weak_columns = _columns_of(segments) or named.columns
    warn(*warnings)
    return Audit(
        verdict=verdict,
        guarantee=fit.header.guarantee,
        alpha=alpha,
        rows=totals.rows,
        accepted_share=outcomes.accepted_share if policy.targets else None,
        accepted_accuracy=outcomes.accepted_accuracy,
        reasons=totals.review_reasons() if policy.targets else {},
        class_errors=outcomes.class_errors() if policy.targets else (),
        shift=shift,
        checks=checks,
        warnings=tuple(warnings),
        accepted_tested=0 if main is None else int(main[0]),
        least_shortfall=shortfall,
        same_rows=same_rows,
        unasked_model=unasked,
        as_taken=rows_as_taken(policy, outcomes),
        hidden_share=hidden_share,
        differences=tuple(sorted(differences, key=lambda found: found.share / found.others)),
        limits=limits,
        counts="unit" if fit.header.whole else "row",
        _segments=segments,
        _remedies=Remedies.of(fit, weak_columns),
    )


@dataclass(frozen=True)
class _NamedColumns:
    """What an audit takes from the columns of `slices=`."""

    columns: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    # These need labels.
    combinations: dict[Name, Floats] = field(default_factory=dict)
    search: Search | None = None

    @classmethod
    def of(cls, policy: Policy, outcomes: Outcomes) -> "_NamedColumns":
        if outcomes.slices is None or not outcomes.slices.rows:
            return cls()
        entries = outcomes.slices.parts[0]
        columns, notes = screened(entries.columns, entries.rows)
        conditions = [candidates(column, entries.rows, FEWEST_TO_NAME) for column in columns]
        unlabelled = cls(
            columns=tuple(column.name for column in columns),
            notes=notes,
            differences=list(between_slices(entries, conditions)),
        )
        if not outcomes.labelled:
            return unlabelled

        has_floor = entries.floor_cell >= 0
        # The search checks each value of a lone column anyway.
        most = MAX_GROUPS if len(columns) > 1 else MOST_SETS
        cross = full_cross(columns, int(entries.rows.sum()), most)
        tables = {}
        if cross is not None:
            sums = np.array([entries.rows, entries.right, entries.expected, entries.floor])
            tables = tables_by(cross[has_floor], entries.floor_cell[has_floor], sums[:, has_floor])
        ways: list[list[Way]] = []
        for column, plain in zip(columns, conditions, strict=True):
            words = word_conditions(column, entries.rows)
            ways.append([*plain, words] if words else [*plain])
        return replace(
            unlabelled,
            combinations=cut_by_floor(SLICE, tables, FEWEST_TO_NAME),
            search=Search.of(entries, entries.accepted if policy.targets else has_floor, ways),
        )


def rows_as_taken(policy: Policy, outcomes: Outcomes) -> str:
    """Sentences on how the rows were counted, where that is not plain."""
    words = []
    if policy.fit.header.whole:
        words.append("Each unit with a score counts once, and is right only if all of it is.")
    elif outcomes.per_unit:
        where = " in each group" if policy.fit.header.per_unit_and_group else ""
        words.append(f"One row of each unit was counted{where}.")
    if outcomes.slices and outcomes.slices.rate < 1:
        words.append(f"Segments were counted on a random {outcomes.slices.rate:.0%} of the rows.")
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


def _alphas(sets: dict[Name, Floats], each_kind: float) -> dict[Name, float]:
    sizes = Counter(kind for kind, _, _ in sets)
    return {name: each_kind * (REST if name[0] == SLICE else 1) / sizes[name[0]] for name in sets}


def _unasked_model(policy: Policy, outcomes: Outcomes) -> str:
    """Where rows wait for a later model, the first stage that no row tested."""
    if outcomes.sets is None or not outcomes.totals.reasons[Reason.NEXT_MODEL]:
        return ""
    later = zip(stages_of(policy.fit)[1:], outcomes.sets.stages[1:], strict=True)
    untested = (stage.name for stage, sets in later if not sets.every and stage.accepts_any)
    return next(untested, "")


def _checks_of_stages(policy: Policy, outcomes: Outcomes, each_stage: float) -> Iterator[Check]:
    if outcomes.sets is None:
        return
    for stage, its_sets in zip(stages_of(policy.fit), outcomes.sets.stages, strict=True):
        sets = its_sets.listed(stage.fit.sign)
        kinds = {kind for kind, _, _ in sets}
        # A later stage may accept few rows, so half of its share goes to all of those together.
        alphas = _alphas(sets, each_stage / 2 / max(len(kinds), 1))
        if (ALL, ALL, ACCEPTED) in alphas:
            alphas[ALL, ALL, ACCEPTED] += each_stage / 2
        checks = _checks(sets, alphas)
        yield from (replace(check, model=stage.name) for check in checks.values())


def _checks(sets: dict[Name, Floats], alphas: dict[Name, float]) -> dict[Name, Check]:
    if not sets:
        return {}
    rows, right, expected, _ = np.array(list(sets.values())).T
    mean_floor = np.minimum(expected / rows, 1)
    upper = 1 - lower(rows - right, rows, list(alphas.values()))
    return {
        name: Check(
            *name,
            rows=int(rows[at]),
            right=int(right[at]),
            mean_floor=float(mean_floor[at]),
            upper=float(upper[at]),
        )
        for at, name in enumerate(sets)
    }


def _short_segments(segments: SegmentVerdicts, floors: str, lone: bool) -> dict[Name, Check]:
    counts = segments.counts
    if counts is None:
        return {}
    checks = {}
    for at in segments.listed:
        segment = counts.segment(at)
        # A value of a lone column takes the place of the check under its bare name.
        value = segment.conditions[0].value if lone else None
        name = (SLICE, value or str(segment), floors)
        checks[name] = Check(
            *name,
            rows=int(counts.accepted[at]),
            right=int(counts.right[at]),
            mean_floor=min(float(counts.expected[at]), 1.0),
            upper=segments.short[at],
            segment=str(segment),
        )
    return checks


def _columns_of(segments: SegmentVerdicts) -> tuple[str, ...]:
    """The columns that the listed short segments name."""
    if segments.counts is None:
        return ()
    short = map(segments.counts.segment, segments.listed)
    return tuple(dict.fromkeys(part.column for segment in short for part in segment.conditions))


def _hidden_share(sums: Floats, target: float, alpha: float, odds: float) -> float:
    """The least share of the accepted rows that is too large to miss the target unnoticed."""
    rows, right, _, _ = sums
    errors = 1 - float(tilt_down(lower(right, rows, alpha), 1 / odds))
    return min(errors / (1 - target), 1.0)


def _least_shortfall(sums: Floats, alpha: float) -> float | None:
    """How far below their mean floor these rows had to be for their check to fail, if it could."""
    rows = int(sums[0])
    expected, floor = np.minimum(sums[2:] / rows, 1)
    errors = bisect_left(range(rows + 1), True, key=lambda k: 1 - lower(k, rows, alpha) < expected)
    if errors > rows:
        return None
    accuracy = 1 - errors / rows
    if expected != floor:  # from the rows as kept, back to all rows
        odds_factor = floor * (1 - expected) / max(expected * (1 - floor), 1e-300)
        accuracy = float(tilt(accuracy, odds_factor))
    return float(floor - accuracy)
