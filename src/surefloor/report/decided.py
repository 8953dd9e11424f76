"""The first page's table: what is decided automatically, at which cut-off, and how surely."""

from dataclasses import replace
from itertools import groupby
from operator import attrgetter

from surefloor.certificate import Policy
from surefloor.certificate.cutoffs import ANY_CLASS, Cutoff, Line, cutoff_table
from surefloor.certificate.promise import percent
from surefloor.checks.evidence import known_classes
from surefloor.data.display import TextTable
from surefloor.data.labels import FEWEST_TO_NAME, Label, spelling
from surefloor.data.text import shortened
from surefloor.errors import counted
from surefloor.report.survey import Survey
from surefloor.report.tables import MOST_GROUPS
from surefloor.report.wording import quoted_list
from surefloor.scores.models.fitted import stages_of

_MOST_LINES = 7
_MOST_PARTS = 3
_LONGEST_NAME = 28
_ELSEWHERE = "see appendix"
_FEW_ROWS = 100  # with fewer, a percentage hides how little it rests on
_CAUTION = 3  # imagined right rows in each class, so that one or two errors do not put it first


def decided_table(policy: Policy, survey: Survey | None, disputed: bool) -> TextTable:
    lines = _lines(policy, survey)
    cutoffs = policy.cutoffs
    new = "the new units" if policy.fit.header.whole else "the new rows"
    whose = new if survey or not cutoffs else cutoffs.whose
    caption = [f"Shares are of {whose}{', weighted' if survey and survey.weighted else ''}."]

    folded = False
    if len(lines) > _MOST_LINES:
        lines = _by_class(lines, _ELSEWHERE if cutoffs else "")
        folded = len(lines) > _MOST_LINES
        lines = _folded(lines, survey, _ELSEWHERE if cutoffs else "")
    if policy.fit.header.whole:
        caption.append(
            "A unit is accepted with all its rows, or not at all. If long units are accepted less "
            "often, the share of rows is lower."
        )
    elif lines and lines[0].label == ANY_CLASS:
        parts, folded = _parts(policy, survey)
        lines += parts
        if not parts:
            caption.append("They add all predicted classes together.")
    if stages_of(policy.fit):
        caption.append("The models are asked in turn: a later one gets only rows passed on to it.")
    if folded and survey and survey.labelled:
        caption.append("The classes that are named are the weakest.")
    if _overlap(cutoffs.each if cutoffs else []):
        caption.append("A row that meets both cut-offs gets the class with the higher floor.")
    if all(line.share is None for line in lines):
        caption = ["Shares need a table of new rows."]

    lines = [
        replace(
            line,
            label=shortened(line.label, _LONGEST_NAME + 9),
            group=shortened(line.group, _LONGEST_NAME),
            model=shortened(line.model, _LONGEST_NAME),
        )
        for line in lines
    ]
    return replace(_table(policy, survey, lines, disputed), caption=" ".join(caption))


def every_cutoff(policy: Policy, survey: Survey | None, disputed: bool) -> TextTable | None:
    """For the appendix, if some cut-offs or their names do not fit on the first page."""
    lines = _lines(policy, survey)
    longest = max((len(text) for line in lines for text in (line.label, line.group)), default=0)
    if not policy.cutoffs or (len(lines) <= _MOST_LINES and longest <= _LONGEST_NAME):
        return None
    listed = [
        replace(line, label=shortened(line.label), group=shortened(line.group))
        for line in lines[:MOST_GROUPS]
    ]
    return replace(_table(policy, survey, listed, disputed), left_out=len(lines) - len(listed))


def _table(policy: Policy, survey: Survey | None, lines: list[Line], disputed: bool) -> TextTable:
    by = quoted_list(dict(policy.fit.header.columns).get("by", ()), 1)
    table = cutoff_table(
        lines,
        score=shortened(policy.cutoffs.score if policy.cutoffs else "the floor", 34),
        group=shortened(f"Group {by}".strip(), _LONGEST_NAME),
        disputed=disputed,
        whole=policy.fit.header.whole,
    )
    if survey is None or survey.weighted:
        return table
    rows = [list(row) for row in table.rows]
    for line, row in zip(lines, rows, strict=True):
        accepted = round((line.share or 0) * survey.rows)
        if line.right is not None and 0 < accepted < _FEW_ROWS:
            row[-1] = f"{round(line.right * accepted)} of {accepted}"
    return replace(table, rows=rows)


def _lines(policy: Policy, survey: Survey | None) -> list[Line]:
    if policy.cutoffs:
        return [_of_cutoff(policy, cutoff, survey) for cutoff in policy.cutoffs.each if cutoff.span]
    fit = policy.fit
    if not (fit.classes and fit.by_prediction):
        line = Line(ANY_CLASS, "", "its target")
        if survey is not None:
            outcomes = survey.outcomes
            line = replace(line, share=outcomes.accepted_share, right=outcomes.accepted_accuracy)
        return [replace(line, target=target) for target in policy.targets.levels[:1]]

    observed = survey.outcomes.by_prediction() if survey else {}
    lines = []
    for label, target in zip(fit.classes, policy.targets.for_labels(fit.classes), strict=True):
        if target:
            line = Line(_named(label), "", f"{percent(target)} or more", target)
            lines.append(_observed(line, survey, *observed.get(spelling(label), (0.0, 0.0))))
    return sorted(lines, key=_largest_first)


def _named(label: Label | None) -> str:
    return ANY_CLASS if label is None else f"“{label}”"


def _largest_first(line: Line) -> float:
    return -(line.share or 0)


def _observed(line: Line, survey: Survey | None, share: float, right: float) -> Line:
    if survey is None:
        return line
    return replace(line, share=share, right=right if survey.labelled else None)


def _of_cutoff(policy: Policy, cutoff: Cutoff, survey: Survey | None) -> Line:
    line = replace(Line.of(cutoff), label=_named(cutoff.label))
    if survey is None:
        return line
    group, side = cutoff.place
    names = [stage.name for stage in stages_of(policy.fit)]
    counts = survey.stages[names.index(cutoff.model)] if cutoff.model else survey
    wrong, right = counts.by_group[group, side + 1]
    return _observed(line, survey, (wrong + right) / survey.weight, right / (wrong + right or 1))


def _by_class(lines: list[Line], elsewhere: str) -> list[Line]:
    """One line for all the groups of a class, at each model."""
    key = attrgetter("label", "model")
    classes = groupby(sorted(lines, key=key), key)
    joined = (_joined(label, list(groups), elsewhere) for (label, _), groups in classes)
    return sorted(joined, key=_largest_first)


def _folded(lines: list[Line], survey: Survey | None, elsewhere: str) -> list[Line]:
    """A few classes, and one line for all the others."""
    if len(lines) <= _MOST_LINES:
        return lines
    lines = _weakest_first(lines, survey)
    rest = lines[_MOST_LINES - 1 :]
    others = _joined(f"{len(rest):,} more classes", rest, elsewhere)
    return [*lines[: _MOST_LINES - 1], replace(others, group=others.group and _ELSEWHERE)]


def _weakest_first(lines: list[Line], survey: Survey | None) -> list[Line]:
    """Without labels, they stay as they are."""
    if survey is None:
        return lines

    def cautious_accuracy(line: Line) -> float:
        rows = (line.share or 0) * survey.rows
        return 1 if line.right is None else (line.right * rows + _CAUTION) / (rows + _CAUTION)

    return sorted(lines, key=cautious_accuracy)


def _joined(label: str, lines: list[Line], elsewhere: str) -> Line:
    first = lines[0]
    if len(lines) == 1:
        return replace(first, label=label)
    share = sum(line.share or 0 for line in lines)
    right = sum((line.share or 0) * (line.right or 0) for line in lines) / (share or 1)
    return Line(
        label=label,
        group=first.group and counted(len(lines), "group"),
        cutoff=first.cutoff and (elsewhere or "its target"),
        target=min(line.target or 0 for line in lines),
        share=None if first.share is None else share,
        right=None if first.right is None else right,
        model=first.model if all(line.model == first.model for line in lines) else "several",
    )


def _parts(policy: Policy, survey: Survey | None) -> tuple[list[Line], bool]:
    """Each predicted class's part of pooled floors, and whether only a few are named."""
    observed = survey.outcomes.by_prediction() if survey else {}
    if survey is None or not any(observed):
        return [], False
    known = {None, *map(spelling, known_classes(policy))}
    rows = {spelling(label): count for label, count in survey.outcomes.predicted.items()}
    named = []
    rest = []  # free text, which may be somebody's name
    for name, (share, right) in observed.items():
        label = "not given" if name is None else _named(name)
        line = _observed(Line(f"of which {label}", "", ""), survey, share, right)
        if name in known or rows[str(name)] >= FEWEST_TO_NAME:
            named.append(line)
        else:
            rest.append(line)

    folded = len(named) > _MOST_PARTS + 1
    if folded:
        named = _weakest_first(named, survey)
        rest += named[_MOST_PARTS:]
        named = named[:_MOST_PARTS]
    if named and rest:
        named.append(_joined(f"of which {counted(len(rest), 'more class')}", rest, ""))
    return named, folded


def _overlap(cutoffs: list[Cutoff]) -> bool:
    """Whether some score of one group is accepted as either of two labels."""
    spans = {cutoff.place: cutoff.span for cutoff in cutoffs if cutoff.span}
    return any(
        span[1] >= spans[group, 0][0]
        for (group, side), span in spans.items()
        if side and (group, 0) in spans
    )
