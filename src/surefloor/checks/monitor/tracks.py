"""The evidence against each set of rows, worked out from the log. Proof: docs/proofs/monitor.md."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress

import numpy as np
from msgspec.structs import replace

from surefloor.bounds.changepoint import FACTORS, likeliest_start, log_wealth, staked
from surefloor.certificate.promise import mean_floor_text
from surefloor.checks.misses import MISSES
from surefloor.checks.monitor.state import RARE, RETURNING, Count, Kind, State
from surefloor.checks.sets import ALL, SLICE
from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.labels import FEWEST_TO_NAME

SLICE_SHARE = 0.1  # of alpha; kept even without slices, since any batch may bring some
_SLACK = 1e-6  # in log wealth; far above its rounding

Key = tuple[Kind, str]
Pool = tuple[str, str]  # a kind and a family, whose members divide one share of alpha


def where(kind: str, name: str) -> str:
    if name.startswith(RARE):
        return f"a {kind} of under {FEWEST_TO_NAME} rows"
    plain = {
        ALL: "all accepted rows",
        RETURNING: f"returning units (round {name})",
        MISSES: f"the limit on misses of {name!r}",
    }
    return plain.get(kind, f"{kind} {name!r}")


@dataclass(frozen=True)
class Alarm:
    """Accepted rows of one set were wrong more often than their floors allow.

    Attributes
    ----------
    kind, name
        "all"; "group", "prediction", "slice" or a cascade's "model", and which one; or
        "returning", for the units that came in earlier batches too. A value with under five rows
        is not named. Or "misses" and a true class: `rows` are then all of its rows, `right` those
        that were not missed, and `mean_floor` is one minus its limit.
    raised, began
        The batch that raised it, and an estimate of the first bad one, counting from 1.
    rows, right, mean_floor
        The set's accepted rows from `began` to `raised`. For rows sampled by label, the floors
        are converted to the rows as kept.
    """

    kind: str
    name: str
    raised: int
    began: int
    rows: int
    right: int
    mean_floor: float

    @property
    def promised(self) -> str:
        if self.kind == MISSES:
            return f"limit: {1 - self.mean_floor:.1%} missed"
        return mean_floor_text(self.mean_floor)

    def __str__(self) -> str:
        if self.kind == MISSES:
            missed = self.rows - self.right
            return (
                f"{where(self.kind, self.name)}: {missed:,} of {self.rows:,} missed "
                f"({missed / self.rows:.1%}), against a limit of {1 - self.mean_floor:.1%}"
            )
        return (
            f"{where(self.kind, self.name)}: {self.right:,} of {self.rows:,} right "
            f"({self.right / self.rows:.1%}), against a mean floor of "
            f"{mean_floor_text(self.mean_floor)}"
        )


@dataclass(frozen=True)
class Track:
    """One set of rows, in the batches that held some of it."""

    log_alpha: float  # its share of the false alarms
    batches: list[int]
    counts: list[Count]
    log_evidence: list[float]  # after each of its batches; 0 raises the alarm

    @cached_property
    def alarm(self) -> Alarm | None:
        end = next((n for n, evidence in enumerate(self.log_evidence, 1) if evidence >= 0), 0)
        if not end:
            return None
        start = likeliest_start(np.array([count.log_ratios for count in self.counts[:end]]))
        recent = self.counts[start:end]
        rows = sum(count.rows for count in recent)
        return Alarm(
            kind=self.counts[-1].kind,
            name=self.counts[-1].name,
            raised=self.batches[end - 1],
            began=self.batches[start],
            rows=rows,
            right=rows - sum(count.wrong for count in recent),
            mean_floor=1 - sum(count.allowed for count in recent) / rows,
        )


class Tracks(Mapping[Key, Track]):
    """Every set's evidence. A batch costs the same however many came before it."""

    def __init__(self, state: State, earlier: "Tracks | None" = None) -> None:
        """`earlier` must be the tracks of the state's first batches; it is left as it is."""
        self.state = state
        self.places: dict[Key, int] = {}
        self.members = Counter[Pool]()
        self.family_shares: dict[Pool, float] = {}
        self.log_alpha: list[float] = []
        # For each batch: the places of its sets, and their evidence after it.
        self.steps: list[tuple[Ints, Floats]] = []
        if earlier is not None:
            self.places |= earlier.places
            self.members += earlier.members
            self.family_shares |= earlier.family_shares
            self.log_alpha += earlier.log_alpha
            self.steps += earlier.steps

        entries = state.batches[len(self.steps) :]
        places = [self._places(entry.counts) for entry in entries]
        self.batches: Ints = np.zeros(len(self), np.int64)
        self.rows: Ints = np.zeros(len(self), np.int64)
        self.log_stakes: Floats = np.full((len(self), len(FACTORS)), -np.inf)
        self.latest: Floats = np.zeros(len(self))
        self.raised: Bools = np.zeros(len(self), bool)
        if earlier:
            for name in ("batches", "rows", "log_stakes", "latest", "raised"):
                getattr(self, name)[: len(earlier)] = getattr(earlier, name)

        log_alpha = np.array(self.log_alpha) - _SLACK
        for at, entry in zip(places, entries, strict=True):
            ratios = np.fromiter(chain.from_iterable(c.log_ratios for c in entry.counts), float)
            self.batches[at] += 1
            self.rows[at] += np.fromiter((count.rows for count in entry.counts), np.int64)
            stakes = staked(self.log_stakes[at], self.batches[at], ratios.reshape(-1, len(FACTORS)))
            evidence = log_wealth(stakes, self.batches[at]) + log_alpha[at]
            self.log_stakes[at] = stakes
            self.latest[at] = evidence
            self.raised[at] |= evidence >= 0
            self.steps.append((at, evidence))

    def discreet(self, count: Count) -> Count:
        """The next count of a set, under a stand-in name until the set has had enough rows."""
        if count.rows >= FEWEST_TO_NAME or (count.kind, count.name) in self.places:
            return count
        stand_in = self.state.stand_in(count.name)
        place = self.places.get((count.kind, stand_in))
        if place is not None and self.rows[place] + count.rows >= FEWEST_TO_NAME:
            return count
        return replace(count, name=stand_in)

    def _places(self, counts: tuple[Count, ...]) -> Ints:
        """Each set's place, which a set that is new gets here."""
        new = []
        for count in counts:
            key = (count.kind, count.name)
            if key in self.places:
                continue
            unnamed = (count.kind, self.state.stand_in(count.name))
            if unnamed in self.places:  # it has grown, and keeps its evidence
                self.places[key] = self.places.pop(unnamed)
            else:
                new.append(count)
        if new:
            self._admit(new)
        return np.array([self.places[count.kind, count.name] for count in counts], np.int64)

    def _admit(self, new: list[Count]) -> None:
        """Give each set its share of alpha, which no label sways."""
        # Sets that the certificate promises nothing about share one part.
        pools = [(c.kind if c.kind in self.state.kinds else SLICE, c.family) for c in new]
        families = {pool for pool in pools if pool[1] and pool not in self.family_shares}
        joining = Counter([*pools, *((kind, "") for kind, _ in families)])

        def share(pool: Pool) -> float:
            kind, family = pool
            if family:
                whole = self.family_shares[pool]
            elif kind == SLICE:
                whole = SLICE_SHARE
            else:
                whole = (1 - SLICE_SHARE) / len(self.state.kinds)
            if kind == ALL:
                return whole
            # After m members, 1 / (m + 1) of a pool's share is left for those still to come.
            old = self.members[pool]
            return whole / ((old + 1) * (old + joining[pool] + 1))

        self.family_shares |= {pool: share((pool[0], "")) for pool in families}
        self.log_alpha += [math.log(self.state.alpha) + math.log(share(pool)) for pool in pools]
        self.places |= {(c.kind, c.name): place for place, c in enumerate(new, len(self))}
        self.members += joining

    @cached_property
    def alarms(self) -> tuple[Alarm, ...]:
        """The earliest first, then the worst."""
        raised = filter(None, (self[key].alarm for key in compress(self, self.raised)))
        return tuple(sorted(raised, key=lambda a: (a.raised, a.right / a.rows - a.mean_floor)))

    @cached_property
    def _by_set(self) -> tuple[list[Ints], Ints, list[Count], Floats]:
        """Where each set stands in the flat log; and the log's batch numbers, counts, evidence."""
        places, evidence = map(np.concatenate, zip(*self.steps, strict=True))
        numbers = np.repeat(np.arange(len(self.steps)) + 1, [len(at) for at, _ in self.steps])
        counts = [count for entry in self.state.batches for count in entry.counts]
        lines = np.split(np.argsort(places, kind="stable"), np.cumsum(self.batches))
        return lines, numbers, counts, evidence

    def __getitem__(self, key: Key) -> Track:
        place = self.places[key]
        lines_by_set, numbers, counts, evidence = self._by_set
        lines = lines_by_set[place]
        return Track(
            log_alpha=self.log_alpha[place],
            batches=numbers[lines].tolist(),
            counts=[counts[line] for line in lines.tolist()],
            log_evidence=evidence[lines].tolist(),
        )

    def __iter__(self) -> Iterator[Key]:
        """In the order of their places."""
        return iter(sorted(self.places, key=self.places.__getitem__))

    def __len__(self) -> int:
        return len(self.places)
