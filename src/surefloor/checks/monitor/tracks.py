"""The evidence against each set of rows, worked out from the log. Proof: docs/proofs/monitor.md."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress

import numpy as np

from surefloor.bounds.changepoint import FACTORS, likeliest_start, log_wealth, staked
from surefloor.certificate.promise import mean_floor_text
from surefloor.checks.monitor.state import OPTIONAL_KINDS, RETURNING, Count, Kind, State
from surefloor.checks.sets import ALL, SLICE
from surefloor.data.arrays import Bools, Floats, Ints

SLICE_SHARE = 0.1  # of alpha; kept even without slices, since any batch may bring some
_SLACK = 1e-6  # in log wealth; far above its rounding

Key = tuple[Kind, str]


def where(kind: str, name: str) -> str:
    plain = {ALL: "all accepted rows", RETURNING: f"returning units (round {name})"}
    return plain.get(kind, f"{kind} {name!r}")


@dataclass(frozen=True)
class Alarm:
    """Accepted rows of one set were wrong more often than their floors allow.

    Attributes
    ----------
    kind, name
        "all"; "group", "prediction" or "slice", and which one; or "returning", for the units
        that came in earlier batches too.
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

    def __str__(self) -> str:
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
        recent, last = self.counts[start:end], self.counts[end - 1]
        rows = sum(count.rows for count in recent)
        right = rows - sum(count.wrong for count in recent)
        floor = 1 - sum(count.allowed for count in recent) / rows
        raised, began = self.batches[end - 1], self.batches[start]
        return Alarm(last.kind, last.name, raised, began, rows, right, floor)


class Tracks(Mapping[Key, Track]):
    """Every set's evidence. A batch costs the same however many came before it."""

    def __init__(self, state: State, earlier: "Tracks | None" = None) -> None:
        """`earlier` must be the tracks of the state's first batches; it is left as it is."""
        self.state = state
        self.places: dict[Key, int] = dict(earlier.places) if earlier else {}
        self.members: Counter[tuple[str, str]] = Counter(earlier.members if earlier else ())
        self.family_shares: dict[tuple[str, str], float] = (
            dict(earlier.family_shares) if earlier else {}
        )
        self.log_alpha: list[float] = list(earlier.log_alpha) if earlier else []
        # For each batch: the places of its sets, and their evidence after it.
        self.steps: list[tuple[Ints, Floats]] = list(earlier.steps) if earlier is not None else []

        entries = state.batches[len(self.steps) :]
        places = [self._places(entry.counts) for entry in entries]
        self.batches: Ints = np.zeros(len(self), np.int64)
        self.log_stakes: Floats = np.full((len(self), len(FACTORS)), -np.inf)
        self.latest: Floats = np.zeros(len(self))
        self.raised: Bools = np.zeros(len(self), bool)
        if earlier:
            for name in ("batches", "log_stakes", "latest", "raised"):
                getattr(self, name)[: len(earlier)] = getattr(earlier, name)
        log_alpha = np.array(self.log_alpha) - _SLACK
        for at, entry in zip(places, entries, strict=True):
            ratios = np.fromiter(chain.from_iterable(c.log_ratios for c in entry.counts), float)
            self.batches[at] = batches = self.batches[at] + 1
            stakes = staked(self.log_stakes[at], batches, ratios.reshape(-1, len(FACTORS)))
            evidence = log_wealth(stakes, batches) + log_alpha[at]
            self.log_stakes[at], self.latest[at] = stakes, evidence
            self.raised[at] |= evidence >= 0
            self.steps.append((at, evidence))

    def _places(self, counts: tuple[Count, ...]) -> Ints:
        """Each set's place. Those that are new get their shares of alpha, which no label sways."""
        at = [self.places.get((count.kind, count.name), -1) for count in counts]
        if -1 not in at:
            return np.array(at, np.int64)
        new = [count for count, place in zip(counts, at, strict=True) if place < 0]
        pools = [(SLICE if c.kind in OPTIONAL_KINDS else c.kind, c.family) for c in new]
        families = {pool for pool in pools if pool[1] and pool not in self.family_shares}
        joining = Counter([*pools, *((kind, "") for kind, _ in families)])

        def share(pool: tuple[str, str]) -> float:
            kind, family = pool
            whole = SLICE_SHARE if kind == SLICE else (1 - SLICE_SHARE) / len(self.state.kinds)
            whole, old = self.family_shares[pool] if family else whole, self.members[pool]
            # After m members, 1 / (m + 1) of a pool's share is left for those still to come.
            return whole if kind == ALL else whole / ((old + 1) * (old + joining[pool] + 1))

        self.family_shares |= {pool: share((pool[0], "")) for pool in families}
        self.log_alpha += [math.log(self.state.alpha) + math.log(share(pool)) for pool in pools]
        self.places |= {(c.kind, c.name): place for place, c in enumerate(new, len(self))}
        self.members += joining
        return self._places(counts)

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
        place, (lines, numbers, counts, evidence) = self.places[key], self._by_set
        own = lines[place]
        own_counts = [counts[line] for line in own.tolist()]
        return Track(
            self.log_alpha[place], numbers[own].tolist(), own_counts, evidence[own].tolist()
        )

    def __iter__(self) -> Iterator[Key]:
        return iter(self.places)

    def __len__(self) -> int:
        return len(self.places)
