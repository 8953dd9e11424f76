"""Floors on P(right | score, group) from labels over time. Proof: docs/proofs/sequential.md."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from hashlib import sha256
from typing import Any, ClassVar, Self

import numpy as np

from surefloor.certificate import Certificate, Contents, Header, Targets
from surefloor.certificate.campaign import CampaignView
from surefloor.certificate.views import HistoryView
from surefloor.curves.curves import Curves
from surefloor.curves.learning import Candidates, Change, LearningFit, Progress, Returned
from surefloor.curves.reader import Reader
from surefloor.curves.view import StepView
from surefloor.data.arrays import Floats, Ints, require_rows
from surefloor.data.batches import Batches
from surefloor.data.hashing import Hashes, digest
from surefloor.data.rows import joined
from surefloor.errors import AssumptionRefuted, InputError, counted, warn
from surefloor.methods.sequential.campaign import Campaign
from surefloor.methods.sequential.ledger import EMPTY, HIT, Ledger
from surefloor.methods.sequential.picking import Request, Shortlist
from surefloor.methods.sequential.public import SequentialCertificate
from surefloor.methods.sequential.returns import Entries, describe
from surefloor.methods.sequential.saving import campaign_contents, read_campaign


@dataclass(frozen=True, eq=False, repr=False)
class SequentialFit(LearningFit):
    """Its curves count the pool's rows, and hold the campaign's steps."""

    kind: ClassVar[str] = "sequential"
    public_class: ClassVar[type[Certificate]] = SequentialCertificate
    campaign: Campaign
    ledger: Ledger
    seed: int
    label_history: Ints  # at the start, and after each update that brought a label
    share_history: Floats

    def pick(self, pool: Batches[Candidates], count: int | None) -> Ints:
        request = self._request(count)
        shortlist = pool.fold(partial(self._shortlist, request))
        positions = shortlist.positions()
        if 2 * shortlist.moved > shortlist.labelled:
            warn(
                f"{counted(shortlist.moved, 'id')} in this pool came back earlier with another "
                "score or group. If the pool was sorted or filtered since, items will be counted "
                "twice, which voids the promise; restore its order, or start again with ids of "
                "your own in ids= (--id)"
            )
        if len(positions) < request.total:
            warn(
                f"found only {len(positions):,} of the {counted(request.total, 'row')} wanted; the "
                "pool has no more new rows at the scores needed. Give one with more rows, and "
                "check that they have a score, and any group and prediction of the start"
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
            return Request(total, wanted, wanted / np.maximum(campaign.unseen, 1), self.seed)
        # A new seed, since earlier picks took the lowest keys of the old one.
        seed = self.seed + len(self.ledger.ids)
        return Request(count, np.full(len(wanted), count), campaign.rates(count), seed)

    def _shortlist(self, request: Request, batch: Candidates) -> Shortlist:
        rows = self.assess(batch.query)
        assert rows.score is not None and rows.group is not None
        require_rows(len(batch.ids), len(rows.score), "ids")
        bins = self.campaign.pool.find(rows.score, np.where(rows.reasons, -1, rows.group))
        seen = self.ledger.holds(batch.ids)
        usable = np.flatnonzero((bins >= 0) & (request.limit[bins] > 0) & ~seen)
        offered = request.offer(batch.ids[usable], bins[usable], batch.first + usable)
        places = np.searchsorted(self.ledger.ids, batch.ids[seen])
        moved = (self.ledger.bin[places] != bins[seen])[self.ledger.outcome[places] != EMPTY]
        return replace(offered, labelled=len(moved), moved=int(moved.sum()))

    def learn(self, batches: Iterable[Returned]) -> tuple[Self, Change]:
        pool, parts, places = self.campaign.pool, [], []
        for batch in batches:
            if self.header.meaning and batch.truth is not None:
                raise InputError(
                    f"here right means that {self.header.meaning}, which true labels cannot tell; "
                    "say which rows were right with correct= (--correct)"
                )
            parts.append(Entries.of(batch, self.assess(batch.query), pool))
            places.append(batch.where)
        starts = np.cumsum([0, *(len(part.ids) for part in parts)])

        def where(row: int) -> str:
            part = int(np.searchsorted(starts, row, "right")) - 1
            return places[part](row - int(starts[part]))

        entries: Entries = joined(parts)
        ledger, receipt = self.ledger.entered(entries.ids, entries.bin, entries.outcome)
        change = describe(entries, receipt, where)
        campaign = self.campaign.updated(ledger.counts(len(pool)))
        curves = replace(self.curves, up=campaign.up, down=campaign.down)
        self._refute(curves)
        labels = int(campaign.counts.labelled.sum())
        added = digest(entries.score[receipt.new], entries.outcome[receipt.new] == HIT)
        fit = replace(self, curves=curves, campaign=campaign, ledger=ledger).with_header(
            guarantee=replace(self.header.guarantee, rows=labels),
            digest=(self.header.digest + added) % 2**64,
        )
        if not change.new_labels:
            return fit, change
        history = np.append(self.label_history, labels)
        shares = np.append(self.share_history, campaign.accepted_share)
        return replace(fit, label_history=history, share_history=shares), change

    def _refute(self, curves: Curves) -> None:
        up = curves.up
        ceilings = 1 - curves.down.at(-up.edge, up.group)
        if (excess := up.floor - ceilings).max(initial=0) > 0:
            step = int(excess.argmax())
            name = curves.groups.name(int(up.group[step]))
            raise AssumptionRefuted(
                f"the labels so far refute the assumption that {self.header.guarantee.assumption}: "
                f"at score {self.sign * up.edge[step]:.6g}{f' in {name}' if name else ''} it would "
                f"be at least {up.floor[step]:.3f} and at most {ceilings[step]:.3f}. Stop using "
                "this certificate. Check the score's direction, that scores and labels belong to "
                "the same rows, and whether the model or the data have changed; then start again"
            )

    @property
    def progress(self) -> Progress:
        campaign, groups = self.campaign, self.curves.groups
        idle = np.flatnonzero(campaign.accepted_rows == 0) if len(groups) > 1 else ()
        return Progress(
            self.header.guarantee.rows,
            int(campaign.pool.rows.sum()),
            campaign.accepted_share,
            campaign.budget,
            campaign.used,
            int(campaign.wanted().sum()),
            tuple(groups.name(int(group)) for group in idle),
        )

    @property
    def labelled_ids(self) -> Hashes:
        return self.ledger.ids[self.ledger.outcome != EMPTY]

    @cached_property
    def _identity(self) -> str:
        """A digest of what `start` fixed, which all its updates share."""
        campaign, pool = self.campaign, self.campaign.pool
        bins = [column.tolist() for column in (pool.group, pool.edge, pool.rows)]
        settings = [campaign.targets, campaign.delta, campaign.budget, self.seed]
        return sha256(json.dumps([bins, settings]).encode()).hexdigest()

    def step_view(self, targets: Targets) -> StepView:
        return replace(super().step_view(targets), of_pool=True)

    def views(self, targets: Targets) -> tuple[object, ...]:
        history = HistoryView(self.label_history, self.share_history, self.campaign.budget)
        return *super().views(targets), history, CampaignView(self._identity, self.labelled_ids)

    def facts(self) -> dict[str, Any]:
        facts, progress = super().facts(), asdict(self.progress)
        del facts["accuracy_of_the_labelled_rows"]  # chosen rows say nothing of it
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
        }

    @classmethod
    def read(cls, header: Header, file: Contents) -> Self:
        reader, curves = Reader.restore(file.section("reader")), Curves.read(file.section("curves"))
        campaign, ledger = read_campaign(file.section("campaign"), header, curves)
        labels = file.ints("label_history", None)
        file.require(len(labels) and (np.diff(labels) > 0).all(), "label_history")
        file.require(labels[-1] == campaign.counts.labelled.sum(), "label_history")
        shares = file.floats("share_history", len(labels), low=0, high=1)
        return cls(header, reader, curves, campaign, ledger, file.integer("seed"), labels, shares)
