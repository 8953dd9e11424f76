"""One batch as an entry of the monitor's log, with no row counted twice."""

import datetime
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256

import numpy as np
from msgspec.structs import replace as changed

from surefloor.bounds.changepoint import FACTORS, log_ratios
from surefloor.certificate import Policy, Reason
from surefloor.certificate.campaign import CampaignView
from surefloor.checks.evidence import (
    Evidence,
    Judged,
    classes_are_curves,
    groups_are_curves,
    known_classes,
)
from surefloor.checks.misses import MISSES, ClassRows, allowed_shares
from surefloor.checks.monitor.state import RETURNING, Count, Entry, Kind, State, among, packed
from surefloor.checks.monitor.tracks import Tracks
from surefloor.checks.outcomes import Outcomes
from surefloor.checks.slices import MOST_SETS, largest, lasting_sets, screened
from surefloor.data.arrays import Bools, Floats
from surefloor.data.batches import Batches, joined, take
from surefloor.data.hashing import Hashes, hash_rows
from surefloor.data.labels import Index, Label, Labels, spelling
from surefloor.data.text import printable
from surefloor.errors import InputError, counted, listing
from surefloor.scores.segments.context import Context
from surefloor.scores.segments.ids import is_free_text

# With this many distinct scores, a batch is known in any order, and is not the fit's by chance.
_DISTINCTIVE = 10
_RETURNS = (
    "some units were also in an earlier batch. From now on, returning units are monitored "
    "separately. The floors are for a random row of a unit, so if a unit's first rows are harder "
    "or easier than its later ones, give all the rows of a unit in one batch"
)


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
    models: Labels | None
    slices: Context
    pooled: Bools  # whether sets that cross groups may count it
    truth: Labels | None  # where there are limits on misses

    @classmethod
    def of(cls, policy: Policy, rows: Judged) -> "Checked":
        assessed = rows.decided.assessment
        assert rows.right is not None
        return cls(
            values=hash_rows(assessed.floor if assessed.values is None else assessed.values.values),
            accepted=rows.decided.accepted,
            expected=rows.expected,
            right=rows.right,
            ids=rows.ids,
            units=rows.units,
            groups=assessed.by,
            predictions=assessed.predictions,
            models=assessed.model,
            slices=rows.slices,
            pooled=np.ones(len(rows.right), bool) if rows.pooled is None else rows.pooled,
            truth=rows.truth if policy.fit.header.max_miss else None,
        )


@dataclass(frozen=True)
class _Bets:
    """The part of `Checked` that the bets need."""

    accepted: Bools
    expected: Floats
    right: Bools


@dataclass(frozen=True)
class Arrival:
    """A batch, which may be read in parts, before it is compared with the earlier ones."""

    outcomes: Outcomes
    parts: tuple[Checked, ...]  # none without labels
    of_units: Judged | None = None  # all the rows, if they have units

    @classmethod
    def of(cls, policy: Policy, rows: Judged) -> "Arrival":
        outcomes = Outcomes.of(policy, replace(rows, slices=()).per_unit(policy.fit))
        waiting = rows.decided.reasons == Reason.NEXT_MODEL
        if waiting.any() and rows.units is None:  # they may come again, once they are decided
            rows = take(rows, ~waiting)
        if rows.right is None or not len(rows.right):
            return cls(outcomes, ())
        return cls(outcomes, (Checked.of(policy, rows),), None if rows.units is None else rows)

    @classmethod
    def over(cls, policy: Policy, evidence: Batches[Evidence]) -> "Arrival":
        return Judged.together(policy, evidence).fold(partial(cls.of, policy))

    def merge(self, other: "Arrival") -> "Arrival":
        return Arrival(self.outcomes.merge(other.outcomes), self.parts + other.parts)


def entry_for(
    policy: Policy, tracks: Tracks, arrival: Arrival, date: datetime.date, source: str | None
) -> tuple[Entry | None, list[str]]:
    """What to add to the log, if anything, and what to warn of."""
    state = tracks.state
    entry = _unlabelled(policy, arrival.outcomes, date, source)
    if not entry.rows:
        return None, ["this batch has no rows, so nothing was counted"]
    if not arrival.parts:
        return entry, []

    rows: Checked = joined(arrival.parts)
    identified = rows.ids is not None or rows.units is not None
    distinctive = len(np.unique(rows.values)) >= _DISTINCTIVE
    fingerprint = _fingerprint(rows, any_order=distinctive)
    repeats = _earlier_batch(state, fingerprint, identified)
    if arrival.outcomes.digest == policy.fit.header.digest:
        repeats = "the rows of the fit"
        if distinctive:
            return None, [f"this batch repeats {repeats}, so nothing was counted; give fresh rows"]
    if not (identified or repeats) and any(earlier.identified for earlier in state.batches):
        raise InputError(
            "earlier batches had ids and this one has none, so rows that they share would be "
            "counted again; pass ids= (--id) or unit= (--unit) every time"
        )

    keys = rows.ids
    if rows.units is not None and (keys is None or np.array_equal(keys, rows.units)):
        # Rows with no ids of their own are known by unit and score, where scores tell rows apart.
        keys = rows.units + rows.values if distinctive else None
    fresh, warnings = _fresh(policy, state, rows, keys)
    if not fresh.any():
        return None, [*warnings, "no row of this batch is new, so nothing was counted"]
    entry = changed(
        entry,
        rows=len(fresh),
        accepted=int(rows.accepted.sum()),
        fingerprint=fingerprint,
        identified=identified,
        skipped=len(fresh) if repeats else int((~fresh).sum()),
        right_ids=b"" if keys is None else packed(keys[fresh & rows.right]),
        wrong_ids=b"" if keys is None else packed(keys[fresh & ~rows.right]),
    )

    slices, notes = _watchable(rows.slices)
    warnings += notes
    if arrival.of_units is None:
        rows = take(replace(rows, slices=slices), fresh)
        counts = _counts(_sets(policy, rows), rows, rows.pooled)
        entry = changed(entry, counts=counts + _miss_counts(policy, state, rows))
    else:
        of_units = take(replace(arrival.of_units, slices=slices), fresh)
        entry = _with_units(policy, state, entry, of_units)
        if entry.round and not any(earlier.round for earlier in state.batches):
            warnings.append(_RETURNS)

    counts = entry.counts
    if repeats:
        counts = tuple(map(_doubted, counts))
        warnings.append(
            f"this batch looks like {repeats}, so its rows were not counted. It can make an alarm "
            "less likely, but never more. Pass ids= (--id) to tell batches apart"
        )
    return changed(entry, counts=_discreet(policy, tracks, counts)), warnings


def _unlabelled(
    policy: Policy, outcomes: Outcomes, date: datetime.date, source: str | None
) -> Entry:
    """The part of an entry that needs no labels."""
    totals = outcomes.totals
    profile = policy.fit.profile
    return Entry(
        date=date,
        source=source and printable(source),
        rows=totals.rows,
        accepted=totals.accepted,
        shift=profile.shift(totals.score_counts) if profile and not policy.sampled else None,
        fingerprint=None,
        identified=False,
        skipped=0,
        right_ids=b"",
        wrong_ids=b"",
        units=b"",
        counts=(),
    )


def _watchable(slices: Context) -> tuple[Context, list[str]]:
    """The columns whose values come again in later batches, and notes on the others."""
    slices, notes = screened(slices)
    texts = [column.name for column in slices if is_free_text(column)]
    if texts:
        notes.append(f"ignored the column {listing(texts)}: only an audit searches free text")
    return tuple(column for column in slices if column.name not in texts), notes


def _with_units(policy: Policy, state: State, entry: Entry, fresh: Judged) -> Entry:
    """Count one row of each unit, and count the units that return apart from the new ones."""
    spread = max((earlier.spread for earlier in state.batches), default=1)
    drawn = fresh.per_unit(policy.fit, spread)
    assert drawn.units is not None
    rows = Checked.of(policy, drawn)
    new = ~among(drawn.units, (earlier.units for earlier in state.batches))
    counts = _counts(_sets(policy, rows), rows, new)
    counts += _miss_counts(policy, state, Checked.of(policy, fresh))
    entry = changed(entry, counts=counts, units=packed(drawn.units[new]), spread=drawn.spread)
    if new.all():
        return entry
    number, counting = _round(state, drawn.units, ~new)
    members = Labels((str(number),), np.where(rows.pooled, 0, -1))
    counts += _counts([(RETURNING, RETURNING, members)], rows, counting)
    return changed(entry, counts=counts, round=number, returned=packed(drawn.units[counting]))


def _miss_counts(policy: Policy, state: State, rows: Checked) -> tuple[Count, ...]:
    """Each class with a limit, whose errors are its misses. A unit counts in its first batch."""
    if rows.truth is None:
        return ()
    missed = rows.accepted & ~rows.right
    limited = ClassRows.of(policy.fit.header.max_miss, rows.truth, missed, rows.units)
    every = np.ones(len(limited.missed), bool)
    counting = every
    if limited.units is not None:
        counting = ~among(limited.units, (earlier.units for earlier in state.batches))
    allowed = allowed_shares(policy, limited.units is not None)[limited.label.codes]
    bets = _Bets(accepted=every, expected=1 - allowed, right=~limited.missed)
    return _counts([(MISSES, "", _named(limited.label, (), every))], bets, counting)


def _discreet(policy: Policy, tracks: Tracks, counts: tuple[Count, ...]) -> tuple[Count, ...]:
    """Name no rare value that the certificate does not name itself."""
    public = {("prediction", printable(spelling(label))) for label in known_classes(policy)}
    return tuple(
        tracks.discreet(count)
        if count.kind in ("slice", "prediction") and (count.kind, count.name) not in public
        else count
        for count in counts
    )


def _fingerprint(rows: Checked, any_order: bool) -> str:
    cells = (rows.values + rows.right).astype("<u8")
    return sha256(packed(cells) if any_order else cells.tobytes()).hexdigest()[:32]


def _earlier_batch(state: State, fingerprint: str, identified: bool) -> str:
    for number, earlier in enumerate(state.batches, 1):
        if earlier.fingerprint == fingerprint and not (identified and earlier.identified):
            return f"batch {number}"
    return ""


def _round(state: State, units: Hashes, returning: Bools) -> tuple[int, Bools]:
    """The round of the returning units, and those of them that it has not counted yet."""
    number = max(entry.round for entry in state.batches)
    counting = returning & ~among(units, (e.returned for e in state.batches if e.round == number))
    goes_on = number and 2 * counting.sum() > returning.sum()
    return (number, counting) if goes_on else (number + 1, returning)


def _fresh(
    policy: Policy, state: State, rows: Checked, keys: Hashes | None
) -> tuple[Bools, list[str]]:
    """Which rows neither the monitor nor the certificate has seen, and what to warn of."""
    fresh = np.ones(len(rows.right), bool)
    warnings: list[str] = []
    if keys is not None:
        was_right = among(keys, (entry.right_ids for entry in state.batches))
        was_wrong = among(keys, (entry.wrong_ids for entry in state.batches))
        fresh = ~was_right & ~was_wrong
        if keys is rows.ids:
            fresh &= _first_of_each_id(rows, keys)
            warnings += _changed_outcomes(rows, was_right, was_wrong)
    campaign = policy.view(CampaignView)
    if rows.ids is None or campaign is None:
        return fresh, warnings
    learned = fresh & np.isin(rows.ids, campaign.labelled_ids)
    if learned.any():
        warnings.append(
            f"skipped {counted(int(learned.sum()), 'row')} whose labels the certificate has "
            "already used; give each batch to the monitor before the update"
        )
    return fresh & ~learned, warnings


def _changed_outcomes(rows: Checked, was_right: Bools, was_wrong: Bools) -> list[str]:
    """Warn of a few corrections. Refuse a drift one way, which the monitor would never count."""
    turned = np.where(rows.right, was_wrong, was_right)
    worse = int((turned & rows.accepted & ~rows.right).sum())
    better = int((turned & rows.accepted & rows.right).sum())
    allowed = (1 - rows.expected)[rows.accepted & (was_right | was_wrong)].sum()
    if abs(worse - better) > max(3 * math.sqrt(worse + better), allowed / 4):
        raise InputError(
            f"the outcomes in earlier batches were not final: of their accepted rows, {worse:,} "
            f"have turned wrong and {better:,} have turned right. The monitor counts a row once, "
            "so its result cannot be trusted. Start a new monitor, and give all the rows of a "
            "period together, once all their outcomes are final"
        )
    warning = (
        f"{counted(int(turned.sum()), 'row')} had another outcome in an earlier batch, and only "
        "the first is counted. Give a row only when its outcome is final, and never use an id twice"
    )
    return [warning] if turned.any() else []


def _first_of_each_id(rows: Checked, ids: Hashes) -> Bools:
    _, first, copy_of = np.unique(ids, return_index=True, return_inverse=True)
    original = first[copy_of]
    differs = (rows.values != rows.values[original]) | (rows.right != rows.right[original])
    for keys in (column.keys() for column in rows.slices):
        differs |= keys != keys[original]
    for column in (rows.groups, rows.predictions):
        if column is not None:
            differs |= column.codes != column.codes[original]
    if differs.any():
        # Keeping the first would let the order of the rows, and so their labels, choose.
        raise InputError(
            f"row {int(differs.argmax())} (counting from 0) has the id of an earlier row but "
            "differs from it; ids= (--id) must be unique. For several rows of one patient or "
            "customer, use unit= (--unit)"
        )
    return original == np.arange(len(ids))


def _sets(policy: Policy, rows: Checked) -> Iterator[tuple[Kind, str, Labels | None]]:
    """Each way to divide the rows: its kind, its family and each row's set."""
    fit = policy.fit
    yield "all", "", Labels(("all",), np.where(rows.pooled, 0, -1))
    by = fit.input("by")
    if by:
        yield "group", "", _named(rows.groups, by.known, rows.pooled | groups_are_curves(fit))
    if fit.by_prediction:
        kept = rows.pooled | classes_are_curves(fit)
        yield "prediction", "", _named(rows.predictions, fit.classes, kept)
    elif rows.predictions is not None:
        yield "prediction", "(predictions)", _pooled_classes(policy, rows, rows.predictions)
    yield "model", "", _named(rows.models, (), rows.pooled)
    for family, sets in lasting_sets(rows.slices, rows.accepted):
        yield "slice", printable(family), _named(sets, (), rows.pooled)


def _pooled_classes(policy: Policy, rows: Checked, predictions: Labels) -> Labels | None:
    """Free text would fill the file, so a prediction must be a known class or come twice."""
    known = known_classes(policy)
    copies = np.bincount(predictions.codes + 1)[predictions.codes + 1]
    watched = rows.accepted & ((copies > 1) | (predictions.among(known) >= 0))
    return _named(largest(predictions, watched, MOST_SETS), known, rows.pooled)


def _counts(
    sets: Iterable[tuple[Kind, str, Labels | None]], rows: Checked | _Bets, counting: Bools
) -> tuple[Count, ...]:
    """The accepted rows of each set that has some. Those not `counting` can only lower its bets."""
    allowed = 1 - rows.expected
    wrong = ~rows.right
    columns = [np.ones(len(wrong)), wrong, allowed]
    columns += [log_ratios(allowed, wrong, factor) for factor in FACTORS]
    counts: dict[tuple[str, str], Count] = {}  # a pair may also be the full cross
    for kind, family, labels in sets:
        if labels is None:
            continue
        # Places 0 and 1 take the rows that have no value or are not accepted.
        places = 2 * (labels.codes + 1) * rows.accepted + counting
        size = 2 * len(labels.values) + 2
        every = np.transpose([np.bincount(places, column, size)[2:] for column in columns])
        others = every[::2]
        sums = every[1::2]
        sums[:, 3:] += np.minimum(others[:, 3:], 0)
        for code in np.flatnonzero(sums[:, 0] + others[:, 0]):
            name = str(labels.values[code])
            held, errors, most, *ratios = sums[code].tolist()
            count = Count(kind, name, int(held), int(errors), most, tuple(ratios), family)
            counts.setdefault((kind, name), count)
    return tuple(counts.values())


def _named(column: Labels | None, known: tuple[Label, ...], kept: Bools) -> Labels | None:
    """Spelled as at the fit, so that 1 and "1.0" are one set in every batch."""
    if column is None:
        return None
    places = map(Index(known).find, column.values)
    values = (
        value if at < 0 else known[at] for value, at in zip(column.values, places, strict=True)
    )
    codes = np.where(kept, column.codes, -1)
    return Labels.coded([printable(spelling(value)) for value in values], codes)


def _doubted(count: Count) -> Count:
    """For a batch that may be a repeat. Skipping it would let its labels choose what is counted."""
    ratios = tuple(min(ratio, 0.0) for ratio in count.log_ratios)
    return Count(count.kind, count.name, 0, 0, 0.0, ratios, count.family)
