"""Floors on P(right | score, group). Proofs: docs/proofs/band.md and target-test.md."""

from typing import ClassVar

from surefloor.certificate import Guarantee, Header, Settings
from surefloor.curves import diagnosis
from surefloor.curves.advice import shortfall
from surefloor.curves.bins import Bins, tally
from surefloor.curves.curves import Curves
from surefloor.curves.fit import CurveFit
from surefloor.curves.reader import Reader
from surefloor.curves.rows import ScoredRows
from surefloor.data.batches import Batches
from surefloor.errors import AssumptionRefuted

SCORE = "the score"


class ScoreFit(CurveFit):
    kind: ClassVar[str] = "scores"


def fit_scores(
    rows: Batches[ScoredRows], reader: Reader, settings: Settings, score: str = SCORE
) -> ScoreFit:
    """Plan, tally, merge and certify. `score` names the score in the guarantee."""
    counts, delta, unimodal = tally(rows, settings.seed), settings.delta, settings.unimodal
    groups = counts.groups
    targets, keeping = groups.targets(settings.targets), groups.keeping(settings.sampled)
    curves = Curves.certify(counts, delta, targets, [None] * len(groups), keeping, unimodal)

    trend = f"does not fall as {score} {'falls' if reader.reverse else 'rises'}"
    if unimodal:
        trend = f"has one peak along {score}: it never falls and then rises again"
    if refuted := diagnosis.contradiction(curves, counts, delta, keeping, reader.sign):
        group, evidence = refuted
        own_score = score == SCORE and reader.outputs is None and not settings.wrapped
        raise AssumptionRefuted(
            f"the rows refute the assumption that accuracy {trend}{groups.where(group)}: "
            f"{evidence}. {_remedy(counts.bins[group], reader, unimodal, own_score)}"
        )
    *others, last = score, *(conditions := groups.conditions())
    within = " and ".join(words.removeprefix("the ") for words in conditions)
    guarantee = Guarantee(
        "the prediction is right",
        f"{', '.join(others)} and {last}" if others else last,
        f"the chance of being right {trend}" + (f", within each {within}" if within else ""),
        delta,
        counts.rows,
    )
    notes = shortfall(curves.floors, counts.bins, delta, targets, "prediction", keeping)
    if not unimodal:
        notes += diagnosis.top_notes(curves, counts, keeping)
    notes += diagnosis.tie_notes(counts, settings.unit_keyword)
    notes += settings.sampled.notes(groups.classes if reader.outputs is None else ())
    if settings.sampled and not groups.classes:
        notes += (
            "with all predicted classes together, the floors allow for the worst mix of the "
            "sampled labels; per_class=True (--per-class) or a risk score (--risk) does better",
        )
    return ScoreFit(Header(guarantee, settings.targets, counts.digest, notes), reader, curves)


def _remedy(bins: Bins, reader: Reader, unimodal: bool, own_score: bool) -> str:
    """`own_score`: whether the caller chose the score, and so can turn or replace it."""
    if own_score and diagnosis.is_positive_probability(bins):
        return (
            "Rows are surest near both 0 and 1, so this looks like the probability of one class: "
            "give it as a risk score, with certify(risk, y, Monotone()) (--risk)"
        )
    if unimodal:
        return "Name what sets those rows apart as a group with by= (--by), or use another score"
    if not diagnosis.falls(bins, 0.01):
        return f"If the model is less often right at its surest, assume {diagnosis.UNIMODAL}"
    if own_score and not reader.reverse:
        return (
            "If a lower score means surer, as with an uncertainty, reverse it with reverse=True "
            "(--reverse)"
        )
    return (
        "Check the score's direction, and that scores and labels belong to the same rows; if they "
        f"do, assume {diagnosis.UNIMODAL}"
    )
