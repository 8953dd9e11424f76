"""Floors on P(right | score, group) from labels over time. Proof: docs/proofs/sequential.md."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from hashlib import sha256
from typing import Any, ClassVar, Self
from zlib import crc32

import numpy as np

from surefloor.certificate import (
    Contents,
    Header,
    Query,
    Reason,
    Targets,
    as_certificate,
)
from surefloor.certificate.campaign import CampaignView
from surefloor.certificate.views import HistoryView
from surefloor.data.arrays import Floats, Ints, require_rows
from surefloor.data.batches import Batches
from surefloor.data.hashing import Hashes
from surefloor.data.identities import id_hashes
from surefloor.data.labels import Index, Label, Labels, as_labels, distinct
from surefloor.data.rows import gather, joined, take
from surefloor.errors import AssumptionRefuted, InputError, counted, listing, warn
from surefloor.scores.campaign.copies import copy_notes
from surefloor.scores.campaign.counts import Campaign
from surefloor.scores.campaign.learning import (
    Candidates,
    Change,
    LearningFit,
    Placed,
    Progress,
    Returned,
)
from surefloor.scores.campaign.ledger import EMPTY, HIT, Ledger, Receipt
from surefloor.scores.campaign.picking import Request, Shortlist
from surefloor.scores.campaign.returns import describe, entries
from surefloor.scores.campaign.saving import campaign_contents, read_campaign
from surefloor.scores.campaign.slips import check_spelling
from surefloor.scores.campaign.units import Drawn
from surefloor.scores.evidence.curves import Curves
from surefloor.scores.evidence.steps import Steps
from surefloor.scores.groups.right import RightPrediction
from surefloor.scores.groups.risk import TwoLabels
from surefloor.scores.intake.outcomes import require_usual_meaning
from surefloor.scores.view import StepView


@dataclass(frozen=True, eq=False, repr=False)
class SequentialFit(LearningFit):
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

    def place(
        self, query: Query, ids: Hashes, unit: Any = None, from_table: bool = False
    ) -> Placed:
        if isinstance(self.claim, TwoLabels):  # a hit is the positive label, whatever is predicted
            query = replace(query, predictions=self.claim.positive)
        rows, pool = self.assess(replace(query, check_range=False)), self.campaign.pool
        assert rows.score is not None and rows.group is not None
        require_rows(len(ids), len(rows.score), "ids")
        score, group = rows.score, np.where(rows.reasons, -1, rows.group)
        if from_table:
            score = pool.restored(score, group)
            if self.campaign.sides == 2:
                score = -pool.restored(-score, np.where(group < 0, -1, pool.group[-1] - group))
        score = np.where(rows.reasons == Reason.BAD_VALUE, np.nan, score)
        placed = Placed(ids, score, group, np.full(len(ids), -1), rows.predictions)
        if self.drawn is None or unit is None:
            return placed
        return self.drawn.found(placed, id_hashes(unit, "unit", len(ids)))

    def with_ids(self, pool: Batches[Candidates]) -> Self:
        assert self.drawn
        rows = gather(pool.map(lambda batch: self.place(batch.query, batch.ids, batch.unit)))
        return replace(self, drawn=self.drawn.named(rows))

    def pick(self, pool: Batches[Candidates], count: int | None, by_position: bool = False) -> Ints:
        self._require_standing()
        request = self._request(count)
        shortlist = pool.fold(partial(self._shortlist, request))
        positions, shrunk = shortlist.positions(), shortlist.offered < self.progress.pool_rows
        if by_position and (shortlist.moved or shrunk):
            raise InputError(
                "with no ids, rows are known by their position, but rows of this pool have been "
                "moved or removed, so some would be counted twice. Restore the pool that `start` "
                "was given. If `update` had ids= (--id), give the pool's ids here too"
            )
        if 2 * shortlist.moved > shortlist.labelled:
            warn(
                f"{counted(shortlist.moved, 'id')} in this pool had a different score or group in "
                "an earlier update. If the ids or the model have changed, rows may be counted "
                "twice, which breaks the guarantee; use the original pool, or start again"
            )
        if len(positions) < request.total:
            warn(
                f"found only {len(positions):,} of the {counted(request.total, 'row')} wanted; the "
                "pool has no more new rows at the scores needed. Give a larger pool, and check "
                "that its rows have scores, and groups and predictions that `start` saw"
                + ". With units, give `start` the same ids= (--id) as here"
                * bool(self.drawn)
            )
        return positions

    def _request(self, count: int | None) -> Request:
        campaign = self.campaign
        if campaign.budget is None and count is None:
            raise InputError("with no budget, say how many rows to pick with n= (--rows)")
        wanted = campaign.wanted()
        if count is None or wanted.any():
            # One seed, so that picking again gives the rows that have yet to come back.
            total = int(wanted.sum() if count is None else min(wanted.sum(), count))
            rates = wanted / np.maximum(campaign.own(campaign.unseen), 1)
            return Request(total, wanted, rates, self.seed)
        # A new seed, since earlier picks took the lowest keys of the old one.
        seed = self.seed + len(self.ledger.ids)
        return Request(count, np.full(len(wanted), count), campaign.rates(count), seed)

    def _shortlist(self, request: Request, batch: Candidates) -> Shortlist:
        rows, names = self.place(batch.query, batch.ids, batch.unit), batch.ids
        pool, ledger = self.campaign.pool, self.ledger
        bins, seen = pool.find(rows.score, rows.group), ledger.holds(batch.ids)
        if self.drawn:
            bins[~self.drawn.admits(rows)], names = -1, self.drawn.keys[rows.unit]
        usable = np.flatnonzero((bins >= 0) & (request.limit[bins] > 0) & ~seen)
        offered = request.offer(names[usable], rows.ids[usable], bins[usable], batch.first + usable)
        places = np.searchsorted(ledger.ids, batch.ids[seen])
        moved = pool.far_from(ledger.bin[places], rows.score[seen], rows.group[seen])
        moved = moved[ledger.outcome[places] != EMPTY]
        return replace(offered, labelled=len(moved), moved=int(moved.sum()), offered=len(bins))

    def learn(
        self, batches: Iterable[Returned], new_classes: Sequence[Label] = ()
    ) -> tuple[Self, Change]:
        self._require_standing()
        batches = list(batches)
        sizes = [len(batch.rows.ids) for batch in batches]
        starts = np.cumsum([0, *sizes])

        def where(row: int) -> str:
            part = int(np.searchsorted(starts, row, "right")) - 1
            return batches[part].where(row - int(starts[part]))

        fit = replace(self, new_classes=distinct([*self.new_classes, *new_classes]))
        rows: Ledger = joined([entries(batch, self.campaign.pool) for batch in batches])
        notes = fit._checked_labels(batches, where)  # noqa: SLF001
        not_drawn = np.zeros(len(rows.ids), dtype=bool)
        if self.drawn:
            drawn = np.concatenate([self.drawn.admits(batch.rows) for batch in batches])
            not_drawn = ~drawn & (rows.bin >= 0)
            rows.bin[not_drawn] = -1
        turns = np.concatenate(list(map(np.broadcast_to, (b.turn for b in batches), sizes)))
        order, receipts = np.argsort(turns, kind="stable"), []
        for turn in np.split(order, np.flatnonzero(np.diff(turns[order])) + 1):
            fit, receipt = fit._entered(take(rows, turn))  # noqa: SLF001
            receipts.append(receipt)
        notes += (copies := copy_notes(fit.ledger, self.curves.groups))
        change = describe(take(joined(receipts), np.argsort(order)), not_drawn, where, notes)
        fit = fit.with_header(notes=tuple(dict.fromkeys(fit.header.notes + copies)))
        if evidence := fit._contradiction():  # noqa: SLF001
            none = Steps.none()
            campaign = replace(fit.campaign, up=none, down=none, round=None)
            curves, shares = replace(fit.curves, up=none, down=none), fit.share_history.copy()
            shares[-1] = 0
            fit = replace(fit, campaign=campaign, curves=curves, share_history=shares)
            fit = replace(fit, refuted=Refuted(evidence, self))
        return fit, change

    def _checked_labels(
        self, batches: list[Returned], where: Callable[[int], str]
    ) -> tuple[str, ...]:
        if self.all_labels and any(batch.correct is not None for batch in batches):
            raise InputError("a risk score needs true labels; give y (--label), not correct=")
        if all(batch.truth is None for batch in batches):
            return ()
        require_usual_meaning(self)
        truth = Labels.joined([as_labels(b.truth, "y", len(b.rows.ids)) for b in batches])
        other = (truth.among(self.classes) < 0) & (truth.codes >= 0)
        if self.all_labels and other.any():
            raise InputError(
                f"{where(row := int(other.argmax()))} has the label {truth.at(row)!r}, but the "
                f"only labels are {listing(self.classes)}, so nothing was counted. Correct it, or "
                "start again with the right classes= (--classes)"
            )
        predicted = (batch.rows.predictions for batch in batches)
        seen = [label for own in predicted if own is not None for label in own.counts()]
        known = Index(self.known_labels)
        classes = distinct([*self.known_labels, *(one for one in seen if known.find(one) < 0)])
        return check_spelling(truth, classes, self.new_classes, where)

    def _entered(self, rows: Ledger) -> tuple[Self, Receipt]:
        ledger, receipt = self.ledger.entered(rows)
        campaign = self.campaign.updated(ledger.counts(self.campaign.pool, self.campaign.sides))
        up, down = campaign.steps
        curves, labels = replace(self.curves, up=up, down=down), len(ledger.labelled.ids)
        hit, truth = rows.outcome[receipt.new] == HIT, None
        if isinstance(self.claim, TwoLabels):
            truth = Labels(self.classes, (hit == self.claim.sides.positive).astype(np.int64))
        added = self.claim.fingerprint(rows.score[receipt.new, None], truth, hit)
        fit = replace(self, curves=curves, campaign=campaign, ledger=ledger).with_header(
            guarantee=replace(self.header.guarantee, rows=labels),
            digest=(self.header.digest + added) % 2**64,
        )
        if not receipt.new.any():
            return fit, receipt
        history = np.append(self.label_history, labels)
        shares = np.append(self.share_history, campaign.accepted_share)
        return replace(fit, label_history=history, share_history=shares), receipt

    def _contradiction(self) -> str | None:
        up = self.curves.up
        ceilings = 1 - self.curves.down.at(-up.edge, up.group)
        if (excess := up.floor - ceilings).max(initial=0) <= 0:
            return None
        step = int(excess.argmax())
        return (
            f"at score {self.sign * up.edge[step]:.6g}{self.curves.groups.where(up.group[step])} "
            f"it would be at least {up.floor[step]:.3f} and at most {ceilings[step]:.3f}"
        )

    @property
    def refutation(self) -> str | None:
        if self.refuted is None:
            return None
        return (
            f"the labels so far refute the assumption that {self.header.guarantee.assumption}: "
            f"{self.refuted.evidence}. This campaign accepts nothing from now on, and keeps its "
            "labels. Check the score's direction, and whether the model or the data have changed; "
            "then start again. If the last update was a mistake, take it back with `surefloor "
            "update CERT --undo`"
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        return (self.refutation,) if self.refutation else ()

    def _require_standing(self) -> None:
        if self.refutation:
            raise AssumptionRefuted(self.refutation, certificate=as_certificate(self))

    def undone(self) -> "SequentialFit":
        if self.refuted is None:
            raise InputError(
                "--undo takes back only an update that refuted the campaign, since dropping any "
                "other would break the guarantee. To correct labels, start again and reuse them "
                "with `pick --known`"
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
        return self.classes or self.pool_classes

    @property
    def label_choices(self) -> tuple[Label, ...]:
        return distinct([*self.known_labels, *self.new_classes])

    @property
    def short_identity(self) -> int:
        return crc32((self._identity + self.origin).encode(errors="replace"))

    @property
    def progress(self) -> Progress:
        campaign, groups = self.campaign, self.curves.groups
        idle = np.flatnonzero(campaign.accepted_rows == 0) if len(groups) > 1 else ()
        return Progress(
            self.header.guarantee.rows,
            campaign.pool_rows,
            campaign.accepted_share,
            campaign.budget,
            campaign.used,
            int(campaign.wanted().sum()),
            tuple(groups.name(int(group)) for group in idle),
        )

    @property
    def labelled_ids(self) -> Hashes:
        return self.ledger.labelled.ids

    @cached_property
    def _identity(self) -> str:
        """A digest of what `start` fixed, which all its updates share."""
        campaign, pool = self.campaign, self.campaign.pool
        bins = [column.tolist() for column in (pool.group, pool.edge, pool.rows)]
        settings = [campaign.targets, campaign.delta, campaign.budget, self.seed]
        settings += [self.claim.hit] if self.all_labels else []
        return sha256(json.dumps([bins, settings]).encode()).hexdigest()

    def step_view(self, targets: Targets) -> StepView:
        view, chosen = super().step_view(targets), "chosen among the group’s best scores"
        return replace(
            view, whose="the unlabelled pool", labels=None, observed=None, more_labels=chosen
        )

    def views(self, targets: Targets) -> tuple[object, ...]:
        budget, refuted = self.campaign.budget, self.refuted is not None
        history = HistoryView(self.label_history, self.share_history, budget, refuted)
        return *super().views(targets), history, CampaignView(self._identity, self.labelled_ids)

    def facts(self) -> dict[str, Any]:
        facts, progress = super().facts(), asdict(self.progress)
        for name in ("accuracy_of_the_labelled_rows", "share_of_positive_rows"):
            facts.pop(name, None)  # chosen rows say nothing of it
        progress["accepted_share_of_the_pool"] = round(self.campaign.accepted_share, 6)
        progress["groups_accepting_nothing"] = progress["groups_accepting_nothing"] or None
        if self.campaign.budget is None:
            progress["budget_used"] = progress["labels_wanted"] = None
        return facts | progress

    def contents(self) -> dict[str, Any]:
        return super().contents() | {
            "campaign": campaign_contents(self.campaign, self.ledger),
            "seed": self.seed,
            "label_history": self.label_history,
            "share_history": self.share_history,
            "labelling": {
                "origin": self.origin,
                "pool_classes": self.pool_classes,
                "new_classes": self.new_classes,
                "refuted": self.refuted and self.refuted.contents(),
                "units": self.drawn and self.drawn.contents(),
            },
        }

    @classmethod
    def read(cls, header: Header, file: Contents) -> Self:
        curves = Curves.read(file.section("curves"))
        claim = (TwoLabels if "schema" in file.names() else RightPrediction).read(
            file, curves.groups
        )
        file.require(len(claim.all_labels) != 1, "schema")
        campaign, ledger = read_campaign(file.section("campaign"), header, claim, curves)
        labels = file.ints("label_history", None)
        file.require(len(labels) and (np.diff(labels) > 0).all(), "label_history")
        file.require(labels[-1] == len(ledger.labelled.ids), "label_history")
        shares = file.floats("share_history", len(labels), low=0, high=1)
        fit = cls(header, claim, curves, campaign, ledger, file.integer("seed"), labels, shares)
        own = file.section("labelling")
        refuted = Refuted.read(own.section("refuted")) if own.has("refuted") else None
        own.require(refuted is None or not len(curves.up.floor), "refuted")
        if header.per_unit:
            fit = replace(fit, drawn=Drawn.read(own.section("units"), campaign.pool_rows))
        fit = replace(fit, origin=own.text("origin"), pool_classes=own.labels("pool_classes"))
        return replace(fit, new_classes=own.labels("new_classes"), refuted=refuted)


@dataclass(frozen=True)
class Refuted:
    evidence: str
    before: SequentialFit  # the update that refuted it

    def contents(self) -> dict[str, Any]:
        return {
            "evidence": self.evidence,
            **self.before.header.contents(),
            **self.before.contents(),
        }

    @classmethod
    def read(cls, file: Contents) -> "Refuted":
        file.require(not file.section("labelling").has("refuted"), "labelling")
        return cls(file.text("evidence"), SequentialFit.read(Header.read(file), file))
