"""Floors on P(right | score, group). Proofs: docs/proofs/band.md and target-test.md."""

from typing import ClassVar

from surefloor.certificate import Guarantee, Header, Settings
from surefloor.curves.advice import shortfall
from surefloor.curves.bins import ScoredRows, tally
from surefloor.curves.curves import Curves
from surefloor.curves.fit import CurveFit
from surefloor.curves.reader import Reader
from surefloor.data.batches import Batches


class ScoreFit(CurveFit):
    kind: ClassVar[str] = "scores"


def fit_scores(
    rows: Batches[ScoredRows], reader: Reader, settings: Settings, score: str = "the score"
) -> ScoreFit:
    """Plan, tally, merge and certify. `score` names the score in the guarantee."""
    counts = tally(rows, settings.seed)
    groups = counts.groups
    targets = groups.targets(settings.targets)
    curves = Curves.certify(counts, settings.delta, targets, [None] * len(groups))
    parts = [score, *groups.conditions()]
    trend = f"does not fall as {score} {'falls' if reader.reverse else 'rises'}"
    within = "" if len(parts) == 1 else ", within each " + " and ".join(p[4:] for p in parts[1:])
    remedy = (
        "If a lower score means surer, as with an uncertainty, reverse it with reverse=True "
        "(--reverse)"
        if reader.outputs is None and not reader.reverse
        else "Check the score's direction, and that scores and labels belong to the same rows"
    )
    curves.refute(counts, settings.delta, f"accuracy {trend}", remedy, reader.sign)
    guarantee = Guarantee(
        "the prediction is right",
        " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]])),
        f"the chance of being right {trend}{within}",
        settings.delta,
        counts.rows,
    )
    notes = shortfall(curves.up, counts.bins, settings.delta, targets, "prediction")
    header = Header(guarantee, settings.targets, counts.digest, notes)
    return ScoreFit(header, reader, curves)
