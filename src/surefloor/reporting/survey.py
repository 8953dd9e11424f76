"""All that a report takes from new rows, as counts that merge across batches."""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from surefloor.certificate import FeatureCertificate
from surefloor.certificate.decisions import Assessment, TargetLike, Targets
from surefloor.certificate.labelled import finite_rows
from surefloor.checking.evidence import Evidence, as_certificate, as_evidence
from surefloor.checking.outcomes import Outcomes
from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.batches import Batches, in_memory
from surefloor.data.hashing import hash_rows
from surefloor.data.labels import as_labels
from surefloor.errors import InputError
from surefloor.methods.risk.fit import RiskCertificate
from surefloor.reporting.subject import Subject

# A Lipschitz certificate knows its exact floors for these multiples of its constant.
FACTORS = (0.25, 0.5, 1.0, 2.0, 4.0)
MOST_SPOTS = 400


def _nothing() -> Ints:
    return np.zeros(0, np.int64)


@dataclass(frozen=True)
class Survey:
    """Counts that do not apply to the certificate's kind are empty."""

    outcomes: Outcomes
    labelled: bool
    reaching: Ints  # how many rows each of the subject's levels would accept, as a target
    by_group: Ints = field(default_factory=_nothing)  # (group, accepted, right)
    # (panel or any other group, slice of the fit's profile, decision, hit). A decision is 0 for
    # review, else 1 + the accepting side. A hit is a right prediction, or a risk's positive label.
    by_score: Ints = field(default_factory=_nothing)
    by_constant: Ints = field(default_factory=_nothing)  # (factor, accepted or floor >= 1/2)
    spots: Floats | None = None  # a few of the rows, where they have one or two features

    @classmethod
    def of(cls, subject: Subject, batch: Evidence) -> "Survey":
        certificate = subject.certificate
        outcomes = Outcomes.of(certificate, subject.targets, True, batch)
        assessment = certificate._assess(batch.query)
        eligible = assessment.floor[assessment.decide(Targets(0.0)) == 0]
        reaching = len(eligible) - np.searchsorted(np.sort(eligible), subject.levels)
        right = batch.outcome(assessment)[1]
        survey = cls(outcomes, right is not None, reaching)
        if isinstance(certificate, FeatureCertificate):
            points = certificate._schema.features(batch.query.new).values
            return replace(
                survey,
                by_constant=_by_constant(subject, batch, assessment, points),
                spots=_few(points[finite_rows(points)]) if points.shape[1] <= 2 else None,
            )
        right = np.zeros(len(assessment.floor), bool) if right is None else right
        by_group, by_score = _on_one_score(subject, batch, assessment, right)
        return replace(survey, by_group=by_group, by_score=by_score)

    def merge(self, other: "Survey") -> "Survey":
        spots = [part for part in (self.spots, other.spots) if part is not None]
        return Survey(
            self.outcomes.merge(other.outcomes),
            self.labelled or other.labelled,
            self.reaching + other.reaching,
            self.by_group + other.by_group,
            self.by_score + other.by_score,
            self.by_constant + other.by_constant,
            _few(np.concatenate(spots)) if spots else None,
        )

    @property
    def rows(self) -> int:
        return self.outcomes.rows


def survey_of(subject: Subject, evidence: Batches[Evidence] | None) -> Survey | None:
    if evidence is None:
        return None
    survey = evidence.fold(partial(Survey.of, subject))
    if not survey.rows:
        raise InputError("new (the TABLE) has no rows; give some, or leave it out")
    return survey


def checked(
    certificate: Any,
    new: Any,
    y: Any,
    *,
    target: TargetLike = None,
    correct: Any = None,
    predictions: Any = None,
    by: Any = None,
    features: Any = None,
    slices: Any = None,
) -> tuple[Subject, Batches[Evidence] | None]:
    """Check the arguments that `report` and the plots share with `audit`."""
    fitted = as_certificate(certificate)
    subject = Subject(fitted, fitted._targets(target))
    columns = {
        "y": y,
        "correct": correct,
        "predictions": predictions,
        "by": by,
        "features": features,
        "slices": slices,
    }
    if new is not None:
        return subject, in_memory(as_evidence(certificate, new, **columns)[1])
    if given := [name for name, column in columns.items() if column is not None]:
        raise InputError(f"{given[0]}= describes new rows; pass them as new=, or leave it out")
    return subject, None


def _tally(shape: tuple[int, ...], columns: list[Any], kept: Bools) -> Ints:
    places = np.ravel_multi_index([column[kept].astype(np.int64) for column in columns], shape)
    return np.bincount(places, minlength=math.prod(shape)).reshape(shape)


def _on_one_score(
    subject: Subject, batch: Evidence, assessment: Assessment, right: Bools
) -> tuple[Ints, Ints]:
    curves, count, panels = subject.curves, len(right), subject.panels
    assert curves is not None
    assert assessment.score is not None
    by = None if batch.query.by is None else as_labels(batch.query.by, "by", count)
    group = curves.groups.find(count, by, assessment.predictions)
    accepted = assessment.decide(subject.targets or Targets(np.inf)) == 0
    by_group = _tally((len(curves.groups), 2, 2), [group, accepted, right], group >= 0)

    decision, hit = accepted.astype(np.int64), right
    if isinstance(subject.certificate, RiskCertificate) and assessment.target_classes is not None:
        negative = assessment.target_classes.codes != subject.certificate._sides.positive
        decision, hit = decision * (1 + negative), right != negative
    panel = np.full(len(curves.groups), len(panels))
    panel[panels] = np.arange(len(panels))
    edges = curves.profile.edges
    place = np.searchsorted(edges[:-1], assessment.score)
    columns = [panel[group], place, decision, hit]
    return by_group, _tally((len(panels) + 1, len(edges), 3, 2), columns, assessment.reasons == 0)


def _by_constant(subject: Subject, batch: Evidence, assessment: Assessment, points: Floats) -> Ints:
    # By name, so that a report on any other kind never loads numba.
    floors_if = getattr(subject.certificate, "_floors_if", None)
    if floors_if is None or (classes := assessment.target_classes) is None:
        return _nothing()
    levels = np.array([level or np.inf for level in subject.targets.for_labels(classes.values)])
    counts = np.zeros((len(FACTORS), 2), np.int64)
    usable = np.flatnonzero(assessment.reasons == 0)
    for place, factor in enumerate(FACTORS if len(usable) else ()):
        table = floors_if(factor, points[usable])
        chosen = table.argmax(axis=1) if batch.query.predictions is None else classes.codes[usable]
        floor = table[np.arange(len(table)), chosen]
        counts[place] = (floor >= levels[chosen]).sum(), (floor >= 0.5).sum()
    return counts


def _few(points: Floats) -> Floats:
    """The distinct points with the smallest hashes: a sample that batching cannot change."""
    return points[np.unique(hash_rows(points), return_index=True)[1][:MOST_SPOTS]]
