"""A fit under way: what each stage takes, and hands on to the next."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from surefloor.certificate import Clause, Header, Settings, Topic
from surefloor.certificate.options import Option, require_combinable
from surefloor.data.arrays import Ints
from surefloor.data.batches import Batches
from surefloor.data.hashing import Hashes
from surefloor.data.rows import LabelledRows
from surefloor.scores.evidence.bins import Sample
from surefloor.scores.evidence.curves import Curves
from surefloor.scores.fitted import PARTS, ScoreFit, axis_of
from surefloor.scores.groups.claim import Axis, Claim
from surefloor.scores.intake.arguments import Intake
from surefloor.scores.intake.extractor import ScoredRows
from surefloor.scores.intake.made_labels import refuse_made_labels
from surefloor.scores.parts import Part

_RANKED = {Option.SEVERAL_SCORES, Option.FEATURES}
# The others need only counts, so their rows are streamed.
_IN_MEMORY = {*_RANKED, Option.UNIT, Option.COMBINE, Option.CONTEXT}
_COPIES = Clause(
    Topic.DATA, "rows with different scores are independent (copies of an item counted as one row)"
)


@dataclass(frozen=True)
class Draft:
    claim: Claim
    settings: Settings
    options: frozenset[Option]  # they pick each stage's variant
    source: Batches[ScoredRows]  # the rows as they were read, which still know their places
    sample: Sample  # the rows that the evidence may count
    digest: int  # of all the rows that were given
    training: Batches[LabelledRows] | None = None  # the model's own rows, for distance signals
    missed: Hashes | None = None  # with whole units, that of each field that has no score
    parts: tuple[Part, ...] = ()  # what the stages have learned, in the order in which it applies
    notes: tuple[str, ...] = ()
    # Set by the sample.
    units: ScoredRows | None = None  # every row, where only one of each unit counts
    # Set by the ranking.
    unranked: Sample | None = None  # the sample before it, less the rows that taught it
    learned_from: tuple[Ints, ...] = ()  # the places of rows that taught it, or trained the model
    rival: "Draft | None" = None  # the score alone, which is certified too
    share_of_delta: float = 1.0  # the rest is for the other of the two
    delta_for_misses: float = 0.0  # set aside from the settings' delta, before the evidence
    # Set by the evidence.
    proven: Curves | None = None
    assumption: str = ""
    # Set by the guard.
    items: int | None = None  # how many of the rows are not copies, if some are

    @classmethod
    def of(
        cls, intake: Intake, settings: Settings, training: Batches[LabelledRows] | None = None
    ) -> Self:
        options = settings.options | intake.rows.first(ScoredRows.options)
        if intake.claim.all_labels:
            options.add(Option.RISK)
        elif not intake.rows.first(ScoredRows.has_truth):
            options.add(Option.VERDICTS)
        if training is not None:
            options.add(Option.REFERENCE)
        require_combinable(options)
        rows = intake.rows
        if training is not None and not settings.max_miss:
            # Distance signals need no true labels, so knowing them must not change the split.
            rows = rows.map(partial(replace, truth=None))
        sample = Sample(rows, settings.seed)
        if options & _IN_MEMORY:
            sample = sample.of(sample.rows)
        if options & _RANKED:
            sample = sample.of(replace(sample.rows, place=np.arange(len(sample.rows.hit))))
        if settings.vet_labels:
            refuse_made_labels(intake, sample)
        return cls(
            claim=intake.claim,
            settings=settings.for_units(Option.UNIT in options and not settings.whole),
            options=frozenset(options),
            source=intake.rows,
            sample=sample,
            digest=sample.counts.digest if intake.digest is None else intake.digest,
            training=training,
            missed=intake.missed,
        )

    @property
    def axis(self) -> Axis:
        return axis_of(self.claim, self.parts)

    @property
    def curves(self) -> Curves:
        assert self.proven is not None, "only the stages after the evidence have curves"
        return self.proven

    def candidates(self) -> list["Draft"]:
        """Any rival and then this draft, each with its share of delta in its settings."""
        delta = self.settings.delta
        return [
            replace(draft, settings=replace(self.settings, delta=delta * draft.share_of_delta))
            for draft in filter(None, (self.rival, self))
        ]

    def with_rows(self, rows: ScoredRows) -> Self:
        return replace(self, sample=self.sample.of(rows))

    def having_learned_from(self, rows: ScoredRows) -> Self:
        """These rows would flatter the certificate, so no summary of it may count them."""
        assert rows.place is not None
        if not len(rows.place):
            return self
        return replace(self, learned_from=(*self.learned_from, rows.place))

    def with_part(self, part: Part) -> Self:
        parts = sorted((*self.parts, part), key=lambda each: list(PARTS).index(each.name))
        return replace(self, parts=tuple(parts))

    def with_notes(self, *notes: str) -> Self:
        return replace(self, notes=tuple(dict.fromkeys(self.notes + notes)))

    def fit(self) -> ScoreFit:
        """The certificate as it stands, with its promise."""
        settings = self.settings
        groups = self.curves.groups
        guarantee = self.claim.guarantee(
            groups, self.axis, self.assumption, settings.delta, self.sample.counts.rows
        )
        for part in self.parts:
            guarantee = guarantee.adding(*part.clauses())
        if self.items is not None:
            guarantee = replace(guarantee, rows=self.items).adding(_COPIES)
        notes = self.notes + self.claim.notes(groups, settings)
        header = Header(guarantee, settings.targets, self.digest, notes)
        by_group = not settings.additive and bool(groups.conditions())
        header = settings.stated_in(header, by_group)
        return ScoreFit(header, self.claim, self.curves, parts=self.parts)
