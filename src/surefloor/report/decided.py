"""The first page's table: what is decided automatically, at which cut-off, and how surely."""

from dataclasses import dataclass, replace
from itertools import groupby

from surefloor.certificate import Policy
from surefloor.certificate.cutoffs import Cutoff, span_text
from surefloor.certificate.promise import percent
from surefloor.certificate.summary import ANY_CLASS
from surefloor.data.labels import Label, spelling
from surefloor.data.text import share_text, shortened
from surefloor.errors import counted
from surefloor.report.survey import Survey
from surefloor.report.tables import PageTable
from surefloor.report.wording import quoted_list

_MOST_LINES, _MOST_PARTS, _NAME = 7, 3, 28
_ELSEWHERE = "see appendix"


@dataclass(frozen=True)
class _Line:
    label: str
    group: str
    cutoff: str
    target: float | None  # None where nothing is proven for these rows alone
    share: float | None  # of all rows
    right: float = 0.0  # observed


def decided_table(policy: Policy, survey: Survey | None, disputed: bool) -> tuple[PageTable, bool]:
    """Also whether some cut-offs, or their names, did not fit."""
    lines, cutoffs = _lines(policy, survey), policy.cutoffs
    if crowded := len(lines) > _MOST_LINES:
        lines = _condensed(lines, _ELSEWHERE if cutoffs else "")
    crowded |= any(max(len(one.label), len(one.group)) > _NAME for one in lines)
    whose = "the new rows" if survey or not cutoffs else cutoffs.whose
    caption = [f"Shares are of {whose}{', weighted' * bool(survey and survey.weighted)}."]
    if lines and lines[0].label == ANY_CLASS:
        lines += (parts := _parts(survey))
        caption += ["They add all predicted classes together."] * (not parts)
    if _overlap(cutoffs.each if cutoffs else []):
        caption.append("A row that meets both cut-offs gets the class with the higher floor.")
    by = quoted_list(dict(policy.fit.header.columns).get("by", ()), 1)
    columns = {
        "Predicted class": [shortened(one.label, _NAME + 9) for one in lines],
        shortened(f"Group {by}", _NAME): [shortened(one.group, _NAME) for one in lines],
        shortened(f"Cut-off on {cutoffs.score if cutoffs else 'the floor'}", 45): [
            one.cutoff for one in lines
        ],
        "Promised accuracy" if disputed else "Proven accuracy": [
            f"at least {percent(one.target)}" if one.target else "not proven alone" for one in lines
        ],
        "Share of rows": ["" if one.share is None else share_text(one.share, 1) for one in lines],
        "Observed accuracy": [
            share_text(one.right, bool(one.share), 2) for one in lines if survey and survey.labelled
        ],
    }
    shown = {head: cells for head, cells in columns.items() if any(cells)}
    rows = [list(row) for row in zip(*shown.values(), strict=True)]
    about = " ".join(caption) if "Share of rows" in shown else "Shares need a table of new rows."
    return PageTable(about, list(shown), rows, words=2 + any(o.group for o in lines)), crowded


def _lines(policy: Policy, survey: Survey | None) -> list[_Line]:
    if policy.cutoffs:
        return [_of_cutoff(one, survey) for one in policy.cutoffs.each if one.span]
    fit, outcomes = policy.fit, survey.outcomes if survey else None
    if not (fit.classes and fit.by_prediction):
        seen = outcomes and (outcomes.accepted_share, outcomes.accepted_accuracy or 0.0)
        levels = policy.targets.levels[:1]
        return [_Line(ANY_CLASS, "", "its target", t, *(seen or (None, 0.0))) for t in levels]
    each, unseen = outcomes.by_prediction() if outcomes else {}, (0.0 if survey else None, 0.0)
    lines = [
        _Line(_named(label), "", f"{percent(t)} or more", t, *each.get(spelling(label), unseen))
        for label, t in zip(fit.classes, policy.targets.for_labels(fit.classes), strict=True)
        if t
    ]
    return sorted(lines, key=lambda one: -(one.share or 0))


def _named(label: Label | None) -> str:
    return ANY_CLASS if label is None else f"“{label}”"


def _of_cutoff(one: Cutoff, survey: Survey | None) -> _Line:
    group = "" if one.group is None else str(one.group)
    line = _Line(_named(one.label), group, span_text(one.span), one.target, one.share)
    if survey is None:
        return line
    wrong, right = survey.by_group[one.place[0], one.place[1] + 1]
    return replace(line, share=(wrong + right) / survey.weight, right=right / (wrong + right or 1))


def _condensed(lines: list[_Line], elsewhere: str) -> list[_Line]:
    """One line for each class, and one for all the smallest classes."""
    by_class = groupby(sorted(lines, key=lambda one: one.label), lambda one: one.label)
    lines = [_joined(label, list(own), elsewhere) for label, own in by_class]
    lines.sort(key=lambda one: -(one.share or 0))
    if len(lines) <= _MOST_LINES:
        return lines
    rest = lines[_MOST_LINES - 1 :]
    others = _joined(f"{len(rest):,} more classes", rest, elsewhere)
    return [*lines[: _MOST_LINES - 1], replace(others, group=others.group and _ELSEWHERE)]


def _joined(label: str, lines: list[_Line], elsewhere: str) -> _Line:
    if len(lines) == 1:
        return lines[0]
    share = sum(one.share or 0 for one in lines)
    right = sum((one.share or 0) * one.right for one in lines) / (share or 1)
    target = min(one.target or 0 for one in lines)
    group = lines[0].group and counted(len(lines), "group")
    cutoff = lines[0].cutoff and (elsewhere or "its target")
    return _Line(label, group, cutoff, target, None if lines[0].share is None else share, right)


def _parts(survey: Survey | None) -> list[_Line]:
    """Each predicted class's part of the accepted rows, where the floors take them together."""
    if survey is None or not any(each := survey.outcomes.by_prediction()):
        return []
    names = {name: "not given" if name is None else _named(name) for name in each}
    parts = [_Line(f"of which {names[name]}", "", "", None, *each[name]) for name in each]
    if len(parts) <= _MOST_PARTS + 1:
        return parts
    rest = parts[_MOST_PARTS:]
    return [*parts[:_MOST_PARTS], _joined(f"of which {len(rest):,} more classes", rest, "")]


def _overlap(cutoffs: list[Cutoff]) -> bool:
    """Whether some score of one group is accepted as either of two labels."""
    spans = {one.place: one.span for one in cutoffs if one.span}
    return any(s[1] >= spans[g, 0][0] for (g, at), s in spans.items() if at and (g, 0) in spans)
