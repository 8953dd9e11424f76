"""Floors on P(right | score, group). Proofs: docs/proofs/band.md and target-test.md."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from surefloor.certificate import Certificate, Explanation, Header, Query, Settings
from surefloor.certificate.base import warn_of_bad_values
from surefloor.certificate.decisions import Assessment, Reason, Targets
from surefloor.certificate.guarantee import Guarantee
from surefloor.certificate.labelled import explain_no_floor
from surefloor.certificate.storage import Contents
from surefloor.curves.advice import shortfall
from surefloor.curves.bins import ScoredRows, tally
from surefloor.curves.curves import Curves, Placed, Ranked
from surefloor.curves.groups import Groups
from surefloor.curves.reader import Reader
from surefloor.data.arrays import Bools, Floats
from surefloor.data.batches import Batches
from surefloor.data.hashing import digest
from surefloor.data.labels import Label, Labels, as_labels, label_array
from surefloor.errors import InputError, warn

REFIT_WARNING = (
    "this certificate was not fitted for this target; a refit with it would usually accept more, "
    "provided that the target was not chosen by looking at these same labelled rows"
)


def fit_scores(
    rows: Batches[ScoredRows], reader: Reader, settings: Settings, score: str = "the score"
) -> "ScoreCertificate":
    """Plan, tally, merge and certify. `score` names the score in the guarantee."""
    counts = tally(rows, settings.seed)
    groups = counts.groups
    targets = group_targets(settings.targets, groups)
    curves = Curves.certify(counts, settings.delta, targets, [None] * len(groups))
    parts = (
        [score] + ["the group"] * bool(groups.by) + ["the predicted class"] * bool(groups.classes)
    )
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
    return ScoreCertificate(header, reader, curves)


def group_targets(targets: Targets, groups: Groups) -> list[float | None]:
    if not targets.by_class:
        return [targets.common] * len(groups)
    if not (groups.classes or groups.by):
        raise InputError(
            "a target for each class needs floors for each class; pass predictions= with "
            "per_class=True (--per-class), or give one target"
        )
    targets.require(groups.classes or groups.by)
    keys = [groups.key(group)[1 if groups.classes else 0] for group in range(len(groups))]
    return targets.for_labels(key for key in keys if key is not None)


@dataclass(frozen=True, eq=False, repr=False)
class ScoreCertificate(Certificate):
    """Floors for a model's own predictions, queried with scores or with a matrix of outputs."""

    _kind: ClassVar[str] = "scores"
    _reader: Reader
    _curves: Curves

    @property
    def classes(self) -> NDArray[Any] | None:
        """The class of each column of a matrix; for scores, the classes of a per-class fit."""
        labels = self._classes()
        return label_array(labels) if labels else None

    def ceiling(
        self, new: Any, *, predictions: Any = None, by: Any = None, features: Any = None
    ) -> Floats:
        """An upper bound on what `floor` bounds: a separate promise, with its own delta."""
        placed = self._place(self._query(new, predictions, by, features))[0]
        warn_of_bad_values(placed.reasons)
        return 1 - self._curves.down.at(-placed.score, placed.group)

    def _classes(self) -> tuple[Label, ...]:
        outputs = self._reader.outputs
        return outputs.classes if outputs else self._curves.groups.classes

    def _needs(self) -> frozenset[str]:
        groups, reader = self._curves.groups, self._reader
        predictions = reader.own_predictions or (groups.classes and reader.outputs is None)
        return frozenset(["by"] * bool(groups.by) + ["predictions"] * bool(predictions))

    def _feature_names(self) -> tuple[str, ...] | None:
        return None

    def _predicts(self) -> bool:
        return self._reader.outputs is not None

    @property
    def _sign(self) -> int:
        """Turns a score of the curves into the user's."""
        return self._reader.sign

    def _rank(self, query: Query, score: Floats, predictions: Labels | None) -> Ranked:
        return Ranked(score, self._curves.profile.out_of_range(score))

    def _place(self, query: Query) -> tuple[Placed, Labels | None, Labels | None]:
        """The rows in their groups, their predictions, and their `by` values."""
        score, predictions = self._reader.read(query.new, query.predictions)
        by = None if query.by is None else as_labels(query.by, "by", len(score))
        placed = self._curves.place(self._rank(query, score, predictions), by, predictions)
        if self._reader.outputs and query.predictions is not None and predictions is not None:
            # The floor is for the label that was read, so any other label gets none.
            given = as_labels(query.predictions, "predictions", len(score))
            chosen = given.among(predictions.values)
            other = (chosen != predictions.codes) | (chosen < 0)
            placed.reasons[other & (placed.reasons == 0)] = Reason.UNCOVERED_PREDICTION
            placed.group[other] = -1
            predictions = given
        return placed, predictions, by

    def _assess(self, query: Query) -> Assessment:
        placed, predictions, by = self._place(query)
        return Assessment(
            self._curves.up.at(placed.score, placed.group),
            placed.reasons,
            predictions,
            predictions if self._curves.groups.classes else by,
            placed.score,
            placed.out_of_range,
        )

    def _explain(self, query: Query, assessment: Assessment) -> Explanation:
        if assessment.reasons[0]:
            return explain_no_floor(assessment)
        placed, predictions, _ = self._place(query)
        label = None if predictions is None else predictions.at(0)
        return self._curves.explain(placed, True, label, self._sign)

    def _fingerprint(self, query: Query, truth: Labels | None, right: Bools) -> int:
        return digest(self._reader.read(query.new, query.predictions)[0], right)

    def _check_override(self, targets: Targets) -> None:
        groups = self._curves.groups
        if group_targets(targets, groups) != group_targets(self._header.targets, groups):
            warn(REFIT_WARNING)

    def _check_batch(self, assessment: Assessment) -> None:
        self._curves.warn_of_shift(assessment.score)

    def _facts(self) -> dict[str, Any]:
        curves, sign = self._curves, self._sign
        step = None
        if len(curves.groups) == 1 and (target := self._header.targets.common):
            step = curves.up.first_reaching(0, target)
        return {
            "input": self._reader.outputs.kind if self._reader.outputs else "score",
            "classes": self._classes() or None,
            "groups": curves.groups.by or None,
            "per_class": bool(curves.groups.classes),
            "accuracy_of_the_labelled_rows": round(float(curves.hits.sum() / curves.rows.sum()), 6),
            "highest_floor": float(np.floor(curves.up.floor.max(initial=0) * 1e6) / 1e6),
            "last_accepted_score": None if step is None else float(sign * curves.up.edge[step]),
        }

    def _contents(self) -> dict[str, Any]:
        return {"reader": self._reader.contents(), "curves": self._curves.contents()}

    @classmethod
    def _read(cls, header: Header, file: Contents) -> Self:
        return cls(
            header, Reader.restore(file.section("reader")), Curves.read(file.section("curves"))
        )
