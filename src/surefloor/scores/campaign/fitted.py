"""Floors on P(right | score, group) from labels over time. Proof: docs/proofs/sequential.md."""

import json
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import Any, ClassVar, Self
from zlib import crc32

import numpy as np

from surefloor.certificate import Contents, Header, Query, Reason, Targets, as_certificate
from surefloor.certificate.campaign import CampaignView
from surefloor.certificate.views import HistoryView
from surefloor.data.arrays import Floats, Ints, require_rows
from surefloor.data.batches import Batches, gather, joined
from surefloor.data.hashing import Hashes
from surefloor.data.identities import id_hashes
from surefloor.data.labels import Label, distinct
from surefloor.errors import AssumptionRefuted, InputError, counted
from surefloor.scores.campaign import guard
from surefloor.scores.campaign.counts import Campaign, side_targets
from surefloor.scores.campaign.ledger import GAP, Ledger
from surefloor.scores.campaign.picking import Candidates
from surefloor.scores.campaign.pool import Pool
from surefloor.scores.campaign.returns import Placed
from surefloor.scores.campaign.standing import regrouped
from surefloor.scores.campaign.units import Copies, Drawn
from surefloor.scores.evidence.curves import Curves
from surefloor.scores.evidence.steps import Steps
from surefloor.scores.fitted import CurveFit
from surefloor.scores.groups.right import RightPrediction
from surefloor.scores.groups.risk import TwoLabels
from surefloor.scores.guard.classes import ClassGate
from surefloor.scores.view import StepView


@dataclass(frozen=True)
class Progress:
    labels: int
    pool_rows: int
    accepted_share_of_the_pool: float
    budget: int | None
    budget_used: int
    labels_wanted: int  # by the open round, with the gaps that are asked for again
    groups_accepting_nothing: tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False)
class SequentialFit(CurveFit):
    """Its curves count the pool's rows, and hold the campaign's steps."""

    kind: ClassVar[str] = "sequential"
    campaign: Campaign
    ledger: Ledger
    seed: int
    label_history: Ints  # at the start, and after each update that brought a label
    share_history: Floats
    origin: str = ""  # a digest of the pool's first rows, which tells models with equal bins apart
    pool_classes: tuple[Label, ...] = ()
    new_classes: tuple[Label, ...] = ()
    refuted: "Refuted | None" = None
    drawn: Drawn | None = None  # where rows have units
    copies: Copies | None = None

    @property
    def ungated(self) -> Self:
        """For reading rows: those of a weak class are still picked, and still count."""
        return replace(self, parts=()) if self.parts else self

    def about_hits(self, query: Query) -> Query:
        """On a risk score a hit is the positive label, whatever the floors so far would predict."""
        if isinstance(self.claim, TwoLabels):
            return replace(query, predictions=self.claim.positive)
        return query

    def place(
        self, query: Query, ids: Hashes, unit: Any = None, from_table: bool = False
    ) -> Placed:
        """Read rows. A table may have dropped the last digits of their scores."""
        rows = self.ungated.assess(replace(self.about_hits(query), check_range=False))
        assert rows.score is not None and rows.group is not None
        require_rows(len(ids), len(rows.score), "ids")
        score = rows.score
        group = np.where(rows.reasons, -1, rows.group)
        if from_table:
            pool = self.campaign.pool
            score = pool.restored(score, group)
            if self.campaign.sides == 2:
                score = -pool.restored(-score, np.where(group < 0, -1, pool.group[-1] - group))
        score = np.where(rows.reasons == Reason.BAD_VALUE, np.nan, score)
        placed = Placed(ids, score, group, np.full(len(ids), -1), rows.predictions)
        if self.drawn is None or unit is None:
            return placed
        return self.drawn.found(placed, id_hashes(unit, "unit", len(ids)))

    def check_units(self, given: bool) -> None:
        if given and not self.header.per_unit:
            raise InputError(
                "this campaign has no units; leave unit= (--unit) out, or start again with it"
            )
        if self.header.per_unit and not given:
            raise InputError(
                "this campaign counts one row of each unit, so give unit= (--unit) here too"
            )

    def with_ids(self, pool: Batches[Candidates]) -> Self:
        """A new campaign with units, once it knows the ids of the rows that it drew."""
        assert self.drawn
        rows = gather(pool.map(lambda batch: self.place(batch.query, batch.ids, batch.unit)))
        return replace(self, drawn=self.drawn.named(rows))

    @cached_property
    def gap_ids(self) -> Hashes:
        return self.ledger.having(GAP).ids

    @property
    def class_gate(self) -> ClassGate | None:
        return next((part for part in self.parts if isinstance(part, ClassGate)), None)

    def with_classes_judged(self, known: tuple[Label, ...] | None) -> Self:
        """With floor 0 for pooled classes that are weak, or not among the `known` ones."""
        if self.by_prediction or self.all_labels:
            return self
        rows = guard.vouching(self.ledger, self.campaign, self.curves.lowered)
        gate = guard.class_gate(rows, self.campaign.target[rows.bin], self.known_labels, known)
        return replace(self, parts=(gate,) if gate else ())

    @property
    def refutation(self) -> str | None:
        """Why it accepts nothing any more, if labels have refuted its assumption."""
        if self.refuted is None:
            return None
        assumption = self.header.guarantee.assumption
        remedy = (
            "Check the score's direction, and whether the model or the data have changed; then "
            "start again"
        )
        if self.refuted.copied:
            assumption = "the rows are independent"
            remedy = (
                "They seem to be copies: start again with unit= (--unit) naming each row's item, "
                "and reuse the labels with `pick --known`"
            )
        return (
            f"the labels so far refute the assumption that {assumption}: {self.refuted.evidence}. "
            f"This campaign accepts nothing from now on, and keeps its labels. {remedy}. If the "
            "last update was a mistake, take it back with `surefloor update CERT --undo`"
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        return (self.refutation,) if self.refutation else ()

    def require_standing(self) -> None:
        if self.refutation:
            raise AssumptionRefuted(self.refutation, certificate=as_certificate(self))

    def undone(self) -> "SequentialFit":
        """A refuted fit as it was before the update that refuted it."""
        if self.refuted is None:
            raise InputError(
                "--undo takes back only an update that refuted the campaign, since dropping any "
                "other would break the guarantee. A label that is given again as wrong counts as "
                "wrong. For other corrections, start again and use `pick --known`"
            )
        before = self.refuted.before
        removed = counted(self.header.guarantee.rows - before.header.guarantee.rows, "label")
        note = (
            f"an update with {removed} refuted this campaign, and was taken back. The guarantee "
            "holds only if that update was a mistake"
        )
        return before.with_header(notes=(*before.header.notes, note))

    @property
    def known_labels(self) -> tuple[Label, ...]:
        """The classes that the model predicts in the pool, if known. They never change."""
        return self.classes or self.pool_classes

    @property
    def label_choices(self) -> tuple[Label, ...]:
        """Those, and the further classes that the user has named."""
        return distinct([*self.known_labels, *self.new_classes])

    @property
    def labelled_ids(self) -> Hashes:
        return self.ledger.labelled.ids

    @property
    def progress(self) -> Progress:
        campaign = self.campaign
        groups = self.curves.groups
        idle = np.flatnonzero(self._accepted_rows() == 0).tolist() if len(groups) > 1 else []
        return Progress(
            labels=self.header.guarantee.rows,
            pool_rows=campaign.pool_rows,
            accepted_share_of_the_pool=self.accepted_share(),
            budget=campaign.budget,
            budget_used=campaign.used,
            labels_wanted=int(campaign.wanted().sum()) + len(self.gap_ids),
            groups_accepting_nothing=tuple(map(groups.name, idle)),
        )

    def _accepted_rows(self) -> Ints:
        campaign = self.campaign
        return campaign.accepted_rows(guard.lowered_bins(campaign.pool, self.curves.lowered))

    def accepted_share(self) -> float:
        share = float(self._accepted_rows().sum() / self.campaign.pool_rows)
        if self.class_gate is None or not self.class_gate.weak:
            return share
        # The bins do not count classes, so the labelled rows stand in for the pool.
        rows = guard.vouching(self.ledger, self.campaign, self.curves.lowered)
        return share * float(1 - self.class_gate.rows.sum() / max(len(rows.ids), 1))

    @cached_property
    def _identity(self) -> str:
        """A digest of what `start` fixed, which all its updates share."""
        campaign = self.campaign
        pool = campaign.pool
        bins = [column.tolist() for column in (pool.group, pool.edge, pool.rows)]
        settings = [campaign.targets, campaign.delta, campaign.budget, self.seed]
        settings += [self.claim.hit] if self.all_labels else []
        return sha256(json.dumps([bins, settings]).encode()).hexdigest()

    @property
    def short_identity(self) -> int:
        """32 bits that tell this campaign's sheets from another's."""
        return crc32((self._identity + self.origin).encode(errors="replace"))

    def step_view(self, targets: Targets) -> StepView:
        return replace(
            super().step_view(targets),
            whose="the unlabelled pool",
            labels=None,
            observed=None,
            more_labels="chosen among the group’s best scores",
        )

    def views(self, targets: Targets) -> tuple[object, ...]:
        refuted = self.refuted is not None
        history = HistoryView(self.label_history, self.share_history, self.campaign.budget, refuted)
        return *super().views(targets), history, CampaignView(self._identity, self.labelled_ids)

    def facts(self) -> dict[str, Any]:
        facts = super().facts()
        for name in ("accuracy_of_the_labelled_rows", "share_of_positive_rows"):
            facts.pop(name, None)  # chosen rows say nothing of it
        progress = asdict(self.progress)
        progress["accepted_share_of_the_pool"] = round(progress["accepted_share_of_the_pool"], 6)
        progress["groups_accepting_nothing"] = progress["groups_accepting_nothing"] or None
        if self.campaign.budget is None:
            progress["budget_used"] = progress["labels_wanted"] = None
        return facts | progress

    def contents(self) -> dict[str, Any]:
        return super().contents() | {
            "campaign": self.campaign.contents() | {"ledger": self.ledger.contents()},
            "seed": self.seed,
            "label_history": self.label_history,
            "share_history": self.share_history,
            "labelling": {
                "origin": self.origin,
                "pool_classes": self.pool_classes,
                "new_classes": self.new_classes,
                "gated": self.class_gate is not None,
                "refuted": self.refuted and self.refuted.contents(),
                "units": self.drawn and self.drawn.contents(),
                "copies": self.copies and {"shared": self.copies.shared},
            },
        }

    @classmethod
    def read(cls, header: Header, file: Contents) -> Self:
        curves = Curves.read(file.section("curves"))
        claim_type = TwoLabels if "schema" in file.names() else RightPrediction
        claim = claim_type.read(file, curves.groups)
        file.require(len(claim.all_labels) != 1, "schema")
        labelling = file.section("labelling")
        pool_classes = labelling.labels("pool_classes")

        section = file.section("campaign")
        pool = Pool.read(section.section("pool"), len(curves.groups))
        known_labels = claim.classes(curves.groups) or pool_classes
        ledger = Ledger.read(section.section("ledger"), len(pool), len(known_labels))
        up = curves.up
        down = curves.down
        if claim.directions == 2:
            pool = pool.with_mirror()
            up = joined([up, regrouped(down, pool)])
            down = Steps.none()
        campaign = Campaign.read(
            section,
            pool=pool,
            targets=side_targets(claim, curves.groups, header.targets),
            delta=header.guarantee.delta,
            counts=ledger.counts(pool, claim.directions),
            up=up,
            down=down,
            sides=claim.directions,
        )

        labels = file.ints("label_history", None)
        file.require(len(labels) and (np.diff(labels) > 0).all(), "label_history")
        file.require(labels[-1] == len(ledger.labelled.ids), "label_history")
        refuted = Refuted.read(labelling.section("refuted")) if labelling.has("refuted") else None
        labelling.require(refuted is None or not len(curves.up.floor), "refuted")
        drawn = None
        if header.per_unit:
            drawn = Drawn.read(labelling.section("units"), campaign.pool_rows)
        copies = None
        if labelling.has("copies"):
            copies = Copies(labelling.section("copies").floats("shared", None))
        return cls(
            header=header,
            claim=claim,
            curves=curves,
            parts=(ClassGate.read(claim.reader, file),) if labelling.flag("gated") else (),
            campaign=campaign,
            ledger=ledger,
            seed=file.integer("seed"),
            label_history=labels,
            share_history=file.floats("share_history", len(labels), low=0, high=1),
            origin=labelling.text("origin"),
            pool_classes=pool_classes,
            new_classes=labelling.labels("new_classes"),
            refuted=refuted,
            drawn=drawn,
            copies=copies,
        )


@dataclass(frozen=True)
class Refuted:
    evidence: str
    before: SequentialFit  # the update that refuted it
    copied: bool  # what is refuted is that the rows are independent

    def contents(self) -> dict[str, Any]:
        return {
            "evidence": self.evidence,
            "copied": self.copied,
            **self.before.header.contents(),
            **self.before.contents(),
        }

    @classmethod
    def read(cls, file: Contents) -> "Refuted":
        file.require(not file.section("labelling").has("refuted"), "labelling")
        before = SequentialFit.read(Header.read(file), file)
        return cls(file.text("evidence"), before, file.flag("copied"))
