"""The monitor's state: a log of its batches, and its JSON file. See docs/file-format.md."""

import datetime
import json
import os
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Final, Literal, NoReturn, Self

import msgspec
import numpy as np
from msgspec import Meta, Struct

from surefloor.bounds.changepoint import FACTORS
from surefloor.certificate import Policy
from surefloor.certificate.campaign import CampaignView
from surefloor.checks.misses import MISSES
from surefloor.data.arrays import Bools
from surefloor.data.files import PathLike, replacing
from surefloor.data.hashing import Hashes
from surefloor.data.labels import spelling
from surefloor.data.text import printable
from surefloor.errors import InputError
from surefloor.scores.models.fitted import stages_of
from surefloor.stored.monitors import OLD_STATE_VERSIONS, old_identity

FORMAT = "surefloor monitor"
VERSION = 3

Kind = Literal["all", "group", "prediction", "model", "slice", "returning", "misses"]
RETURNING: Final = "returning"
# Any batch may bring sets of these kinds, whatever the certificate.
OPTIONAL_KINDS = frozenset({"slice", RETURNING})
RARE = "rare:"  # begins the name of a set that has too few rows to be named
Rows = Annotated[int, Meta(ge=0, le=2**53)]
Level = Annotated[float, Meta(gt=0, lt=1)]
LogRatio = Annotated[float, Meta(ge=-1e30, le=1e30)]


class Count(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """The accepted rows of one set in one batch; for a limit on misses, all rows of its class."""

    kind: Kind
    name: str
    rows: Rows
    wrong: Rows
    allowed: Annotated[float, Meta(ge=0)]  # the most errors that the floors expect
    log_ratios: Annotated[
        tuple[LogRatio, ...], Meta(min_length=len(FACTORS), max_length=len(FACTORS))
    ]
    family: str = ""  # the sets of one family divide one set's share of alpha

    def __post_init__(self) -> None:
        if self.wrong > self.rows or self.allowed > self.rows:
            raise ValueError("more errors than rows")
        if not self.wrong and max(self.log_ratios) > 0:
            raise ValueError("evidence without an error")


class Entry(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One batch."""

    date: datetime.date
    source: str | None  # the name of its table
    rows: Rows
    accepted: Rows
    shift: Annotated[float, Meta(ge=0, le=1)] | None
    fingerprint: str | None  # of its scores and outcomes; None without labels
    identified: bool  # whether it came with ids or units
    skipped: Rows  # labelled rows that were not counted, since they were not new
    # Hashes, 8 bytes each, of the rows and the units that it was the first to hold.
    right_ids: bytes
    wrong_ids: bytes
    units: bytes
    counts: tuple[Count, ...]
    # Units of earlier batches count once in each round. These are the ones that it added to it.
    round: Rows = 0
    returned: bytes = b""
    spread: Annotated[int, Meta(ge=1, le=2**31)] = 1  # the most groups of one unit, so far

    def __post_init__(self) -> None:
        if any(len(h) % 8 for h in (self.right_ids, self.wrong_ids, self.units, self.returned)):
            raise ValueError("hashes are cut short")
        if len({(count.kind, count.name) for count in self.counts}) < len(self.counts):
            raise ValueError("a set is counted twice")
        accepted = (count.rows for count in self.counts if count.kind != MISSES)
        if not max(accepted, default=0) <= self.accepted <= self.rows:
            raise ValueError("more rows are counted than were accepted")


class State(Struct, frozen=True, forbid_unknown_fields=True):
    format: str
    version: int
    certificate: str
    target: Level | dict[str, Level]
    alpha: Level
    kinds: tuple[Kind, ...]  # of the sets within which the certificate's promise holds
    batches: tuple[Entry, ...]

    def __post_init__(self) -> None:
        if "all" not in self.kinds or len(set(self.kinds) - OPTIONAL_KINDS) < len(self.kinds):
            raise ValueError("kinds is inconsistent")

    @classmethod
    def new(cls, policy: Policy, alpha: float) -> Self:
        kinds: list[Kind] = ["all"]
        if policy.fit.input("by"):
            kinds.append("group")
        if policy.fit.by_prediction:
            kinds.append("prediction")
        if policy.fit.header.max_miss:
            kinds.append(MISSES)
        if stages_of(policy.fit):
            kinds.append("model")
        return cls(FORMAT, VERSION, _identity(policy), _target(policy), alpha, tuple(kinds), ())

    def require_same(self, policy: Policy, alpha: float | None = None) -> None:
        """Refuse to go on with another certificate, target or alpha."""
        if self.certificate not in (_identity(policy), old_identity(policy.fit, _groups(policy))):
            raise InputError(
                "this monitor watches another certificate; use that one, or start a new monitor "
                "for this one in a new file"
            )
        for name, first, given in (
            ("target", self.target, _target(policy)),
            ("alpha", self.alpha, alpha or self.alpha),
        ):
            if first != given:
                raise InputError(
                    f"this monitor began with {name}={first!r}, not {given!r}, and that cannot "
                    f"change; pass that {name}= (--{name}), or start a new monitor in a new file"
                )

    def stand_in(self, name: str) -> str:
        """What a set is called while it is too small to be named in a file that people share."""
        return RARE + sha256(f"{self.certificate} {name}".encode()).hexdigest()[:16]

    def write(self, path: PathLike) -> None:
        """Refuses a file that holds anything but this state's first batches."""
        text = msgspec.json.encode(self) + b"\n"
        old = Path(path).read_bytes() if Path(path).exists() else b""
        # Comparing bytes is far quicker than reading years of batches.
        if old and not (old.endswith(b"}]}\n") and text.startswith(old[:-3])):
            earlier = self.read(path)
            start = self.batches[: len(earlier.batches)]
            if msgspec.structs.replace(self, batches=start, version=earlier.version) != earlier:
                raise InputError(
                    f"{path} holds another monitor, or batches that this one lacks, and saving "
                    "would lose them; give this batch again with that file as since=, or save to "
                    "a new file"
                )
        with replacing(path) as draft:
            draft.write_bytes(text)

    @classmethod
    def read(cls, path: PathLike) -> Self:
        name = os.fspath(path)
        try:
            text = Path(path).read_bytes()
            heading = msgspec.json.decode(text, type=_Heading)
            if heading.format == FORMAT and heading.version in (*OLD_STATE_VERSIONS, VERSION):
                state = msgspec.json.decode(text, type=cls)
                kinds = {count.kind for entry in state.batches for count in entry.counts}
                if not kinds <= {*state.kinds, *OPTIONAL_KINDS, "prediction"}:
                    _unreadable(name, "a set is of a kind that the certificate lacks")
                return state
        except OSError as error:
            raise InputError(f"cannot read {name}: {error.strerror}; check the path") from error
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            _unreadable(name, f"{error!s:.200}")
        if heading.format != FORMAT or heading.version < VERSION:
            _unreadable(name, "unknown format")
        raise InputError(
            f"{name} has format version {heading.version}, newer than this surefloor reads "
            f"({VERSION}); upgrade surefloor"
        )


class _Heading(Struct):
    format: str
    version: int


def packed(hashes: Hashes) -> bytes:
    return np.sort(hashes).astype("<u8").tobytes()


def among(hashes: Hashes, parts: Iterable[bytes]) -> Bools:
    """Which hashes are in the packed parts. Those may hold years of rows, and are not sorted."""
    earlier = np.frombuffer(b"".join(parts), "<u8")
    # Their last 16 bits rule out most of them at once.
    alike = np.isin(earlier.astype(np.uint16), hashes.astype(np.uint16), kind="table")
    return np.isin(hashes, earlier[alike])


def _unreadable(name: str, detail: str) -> NoReturn:
    raise InputError(
        f"{name} is damaged, or is not a monitor's file ({detail}); restore it from a copy, or "
        "name a new file to start again"
    )


def _target(policy: Policy) -> float | dict[str, float]:
    targets = policy.targets
    return targets.common or {printable(spelling(c)): level for c, level in targets.by_class}


def _identity(policy: Policy) -> str:
    """Tells certificates apart, and outlasts an update and a change of their file format."""
    campaign = policy.view(CampaignView)
    if campaign:
        return campaign.identity
    header = policy.fit.header
    facts = [header.guarantee.contents(), header.digest, _groups(policy)]
    return sha256(json.dumps(facts).encode()).hexdigest()


def _groups(policy: Policy) -> list[str]:
    by = policy.fit.input("by")
    return [spelling(group) for group in by.known] if by else []
