"""One batch as an entry of the monitor's log, with no row counted twice."""

import datetime
from dataclasses import dataclass
from functools import partial
from hashlib import sha256

import numpy as np

from surefloor.bounds.changepoint import FACTORS, log_ratios
from surefloor.certificate import Policy
from surefloor.certificate.campaign import CampaignView
from surefloor.checking.evidence import Evidence, Judged
from surefloor.checking.monitor.state import Count, Entry, Kind, State, packed, unpacked
from surefloor.checking.outcomes import Outcomes
from surefloor.data.arrays import Bools, Floats
from surefloor.data.batches import Batches
from surefloor.data.hashing import Hashes, hash_rows
from surefloor.data.labels import Index, Label, Labels, spelling
from surefloor.data.rows import joined, take
from surefloor.errors import InputError, counted
from surefloor.support.text import printable

# With this many distinct scores, a batch is known in any order, and is not the fit's by chance.
_DISTINCTIVE = 10
_NO_HASHES = np.zeros(0, np.uint64)


@dataclass(frozen=True)
class Checked:
    """Labelled rows, as far as the monitor needs them."""

    values: Hashes  # of each row's score or features
    accepted: Bools
    expected: Floats
    right: Bools
    ids: Hashes | None
    units: Hashes | None
    groups: Labels | None
    predictions: Labels | None
    slices: Labels | None


@dataclass(frozen=True)
class Arrival:
    """A batch, which may be read in parts, before it is compared with the earlier ones."""

    outcomes: Outcomes
    parts: tuple[Checked, ...]  # none without labels

    @classmethod
    def of(cls, policy: Policy, rows: Judged) -> "Arrival":
        outcomes, assessed = Outcomes.of(policy, rows), rows.decided.assessment
        if rows.right is None or not len(rows.right):
            return cls(outcomes, ())
        values = hash_rows(assessed.floor if assessed.values is None else assessed.values.values)
        predictions = assessed.predictions if policy.fit.by_prediction else None
        checked = Checked(
            values, rows.decided.accepted, rows.expected, rows.right, rows.ids, rows.units,
            assessed.by, predictions, rows.slices,
        )  # fmt: skip
        return cls(outcomes, (checked,))

    @classmethod
    def over(cls, policy: Policy, evidence: Batches[Evidence]) -> "Arrival":
        return Judged.all(policy, evidence).fold(partial(cls.of, policy))

    def merge(self, other: "Arrival") -> "Arrival":
        return Arrival(self.outcomes.merge(other.outcomes), self.parts + other.parts)


def entry_for(
    policy: Policy, state: State, arrival: Arrival, source: str | None
) -> tuple[Entry | None, list[str]]:
    """What to add to the log, if anything, and what to warn of."""
    totals, profile = arrival.outcomes.totals, policy.fit.profile
    if not totals.rows:
        return None, ["this batch has no rows, so nothing was counted"]
    shift = profile.shift(totals.score_counts) if profile and not policy.sampled else None
    today, source = datetime.date.today(), source and printable(source)
    entry = partial(Entry, today, source, totals.rows, totals.accepted, shift)
    if not arrival.parts:
        return entry(None, False, 0, b"", b"", b"", ()), []

    rows: Checked = joined(arrival.parts)
    identified = rows.ids is not None or rows.units is not None
    distinctive = len(np.unique(rows.values)) >= _DISTINCTIVE
    fingerprint = _fingerprint(rows, any_order=distinctive)
    repeats = _earlier_batch(state, fingerprint, identified)
    if arrival.outcomes.digest == policy.fit.header.digest:
        repeats = "the rows of the fit"
        if distinctive:
            return None, [f"this batch repeats {repeats}, so nothing was counted; give fresh rows"]

    fresh, warnings = _fresh(policy, state, rows)
    if not fresh.any():
        return None, [*warnings, "no row of this batch is new, so nothing was counted"]
    if not (identified or repeats) and any(earlier.identified for earlier in state.batches):
        warnings.append(
            "earlier batches had ids and this one has none, so rows that they share are counted "
            "again; pass ids= (--id) every time"
        )
    rows = take(rows, fresh)
    counts = _counts(policy, take(rows, rows.accepted))
    if repeats:
        counts = tuple(map(_doubted, counts))
        warnings.append(
            f"this batch looks like {repeats}, so its rows were not counted. Since that may be "
            "chance, it can lower the evidence but not raise it; ids= (--id) tells batches apart"
        )
    right, wrong = (b"" if rows.ids is None else packed(rows.ids[rows.right == r]) for r in (1, 0))
    units = b"" if rows.units is None else packed(rows.units)
    skipped = len(fresh) if repeats else int((~fresh).sum())
    return entry(fingerprint, identified, skipped, right, wrong, units, counts), warnings


def _fingerprint(rows: Checked, any_order: bool) -> str:
    cells = (rows.values + rows.right).astype("<u8")
    return sha256(packed(cells) if any_order else cells.tobytes()).hexdigest()[:32]


def _earlier_batch(state: State, fingerprint: str, identified: bool) -> str:
    for number, earlier in enumerate(state.batches, 1):
        if earlier.fingerprint == fingerprint and not (identified and earlier.identified):
            return f"batch {number}"
    return ""


def _fresh(policy: Policy, state: State, rows: Checked) -> tuple[Bools, list[str]]:
    """Which rows neither the monitor nor the certificate has seen, and what to warn of."""
    fresh = np.ones(len(rows.right), bool)
    warnings: list[str] = []
    if rows.units is not None:
        fresh &= ~np.isin(rows.units, unpacked([entry.units for entry in state.batches]))
    if rows.ids is None:
        return fresh, warnings
    was_right = np.isin(rows.ids, unpacked([entry.right_ids for entry in state.batches]))
    was_wrong = np.isin(rows.ids, unpacked([entry.wrong_ids for entry in state.batches]))
    fresh &= _first_of_each_id(rows, rows.ids) & ~was_right & ~was_wrong
    if changed := int(np.where(rows.right, was_wrong, was_right).sum()):
        warnings.append(
            f"{counted(changed, 'row')} had another outcome in an earlier batch, and the first "
            "stands; if ids start again in each batch, give ids that are never used twice"
        )
    campaign = policy.view(CampaignView)
    learned = fresh & np.isin(rows.ids, campaign.labelled_ids if campaign else _NO_HASHES)
    if learned.any():
        warnings.append(
            f"skipped {counted(int(learned.sum()), 'row')} whose labels the certificate has "
            "already used; give each batch to the monitor before the update"
        )
    return fresh & ~learned, warnings


def _first_of_each_id(rows: Checked, ids: Hashes) -> Bools:
    _, first, copy_of = np.unique(ids, return_index=True, return_inverse=True)
    original = first[copy_of]
    differs = (rows.values != rows.values[original]) | (rows.right != rows.right[original])
    for column in (rows.groups, rows.predictions, rows.slices):
        if column is not None:
            differs |= column.codes != column.codes[original]
    if differs.any():
        # Keeping the first would let the order of the rows, and so their labels, choose.
        raise InputError(
            f"row {int(differs.argmax())} (counting from 0) has the id of an earlier row but "
            "differs from it; ids= (--id) must name one row each. For several rows of one "
            "patient or customer, use unit= (--unit)"
        )
    return original == np.arange(len(ids))


def _counts(policy: Policy, rows: Checked) -> tuple[Count, ...]:
    """The accepted rows of each set that has some."""
    allowed, wrong, by = 1 - rows.expected, ~rows.right, policy.fit.input("by")
    columns = [np.ones(len(wrong)), wrong, allowed]
    columns += [log_ratios(allowed, wrong, factor) for factor in FACTORS]
    sets: dict[Kind, Labels | None] = {
        "all": Labels(("all",), np.zeros(len(wrong), np.int64)),
        "group": _named(rows.groups, by.known) if by else None,
        "prediction": _named(rows.predictions, policy.fit.classes),
        "slice": _named(rows.slices, ()),
    }
    counts = []
    for kind, labels in sets.items():
        if labels is None:
            continue
        # Place 0 takes the rows that have no value.
        sums = [np.bincount(labels.codes + 1, c, len(labels.values) + 1)[1:] for c in columns]
        for name, row in zip(labels.values, np.transpose(sums).tolist(), strict=True):
            size, errors, most, *ratios = row
            if size:
                counts.append(Count(kind, str(name), int(size), int(errors), most, tuple(ratios)))
    return tuple(counts)


def _named(column: Labels | None, known: tuple[Label, ...]) -> Labels | None:
    """Spelled as at the fit, so that 1 and "1.0" are one set in every batch."""
    if column is None:
        return None
    index = Index(known)
    values = (value if (at := index.find(value)) < 0 else known[at] for value in column.values)
    return Labels.coded([printable(spelling(value)) for value in values], column.codes)


def _doubted(count: Count) -> Count:
    """For a batch that may be a repeat. Skipping it would let its labels choose what is counted."""
    ratios = tuple(min(ratio, 0.0) for ratio in count.log_ratios)
    return Count(count.kind, count.name, 0, 0, 0.0, ratios)
