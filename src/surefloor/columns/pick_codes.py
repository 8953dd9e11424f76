"""The last column of a sheet from `pick`: all that `update` needs to know of each row.

Spreadsheets and labelling tools change ids, scores and groups. They leave a word of letters and
digits alone, and its checksum shows when they do not. See docs/file-format.md.
"""

import base64
from contextlib import suppress
from dataclasses import replace
from hashlib import shake_128
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from surefloor.certificate import Fit
from surefloor.columns.joining import joined_field
from surefloor.columns.layout import Layout, Naming
from surefloor.columns.source import TableSource
from surefloor.data.arrays import Bools, Floats, Ints
from surefloor.data.hashing import Hashes
from surefloor.data.labels import Index, Label, Labels, meaning, spelling
from surefloor.errors import InputError
from surefloor.tables import Batch

COLUMN = "pick_code"
REUSE = (
    "To use these labels for another model, `start` a campaign on its pool, and run `surefloor "
    "pick CERT POOL -o SHEET --known TABLE` with this table"
)

Codes = NDArray[Any]
FIELDS = np.dtype(
    [
        ("campaign", "<u4"),
        ("id_column", "<u2"),  # a checksum of its name
        ("turn", "<u4"),  # how many labels the campaign had at the pick
        ("together", "<u4"),  # the sheet's rows, if they must all come back at once; else 0
        ("id", "<u8"),
        ("score", "<f8"),
        ("group", "<i4"),
        ("prediction", "<u4"),  # a checksum; 0 for none
        ("unit", "<i4"),
    ]
)
_PREFIX = "sg"
_UNORDERED_PREFIX = "sf"  # of release 0.3, whose order of rows cannot be worked out again
_CHECK_BYTES = 4


def name_checksum(name: str) -> int:
    return crc32(name.strip().casefold().encode(errors="replace")) % 2**16


def label_checksums(labels: Labels, classes: tuple[Label, ...]) -> Ints:
    """A number for each row's label, which is the same for all spellings of a known class."""
    places = map(Index(classes).find, labels.values)
    pairs = zip(labels.values, places, strict=True)
    texts = [meaning(label) if at < 0 else spelling(classes[at]) for label, at in pairs]
    return np.array([*(crc32(text.encode(errors="replace")) for text in texts), 0])[labels.codes]


def _masked(data: bytes, check: bytes) -> bytes:
    """Its own inverse. Rows with the same prediction must not look alike to a blind labeller."""
    mask = shake_128(check).digest(len(data))
    return (int.from_bytes(data) ^ int.from_bytes(mask)).to_bytes(len(data))


def encode(code: np.void) -> str:
    data = code.tobytes()
    check = shake_128(data).digest(_CHECK_BYTES)
    return _PREFIX + base64.b32encode(check + _masked(data, check)).decode().rstrip("=").lower()


def _decode(cell: object) -> bytes | None:
    text = str(cell).strip()[len(_PREFIX) :]
    with suppress(ValueError):
        raw = base64.b32decode(text + "=" * (-len(text) % 8), casefold=True)
        check = raw[:_CHECK_BYTES]
        data = _masked(raw[_CHECK_BYTES:], check)
        if len(data) == FIELDS.itemsize and shake_128(data).digest(_CHECK_BYTES) == check:
            return data
    return None


def read_codes(batch: Batch, column: str) -> Codes:
    found = list(map(_decode, batch.column(column).to_list()))
    if None in found:
        raise InputError(
            f"{batch.where(found.index(None))}, column {column!r}: the code is missing or changed. "
            "Keep this file, and restore the cell: `pick` with another name after -o writes the "
            "same rows and codes. Remove any note below the rows, and give rows that were never "
            "picked in a table of their own, without this column"
        )
    return np.frombuffer(b"".join(filter(None, found)), FIELDS)


def in_known_order(batch: Batch, column: str) -> bool:
    """Whether the ids tell in which order `pick` listed these rows."""
    cells = (str(cell).strip().casefold() for cell in batch.column(column).to_list())
    return not any(cell.startswith(_UNORDERED_PREFIX) for cell in cells)


def same_scores(first: Floats, second: Floats) -> Bools:
    """Whether scores are equal, allowing for a spreadsheet's rounding to three decimals."""
    return np.isclose(first, second, rtol=6e-4, atol=6e-4)


def refuse_picked(fit: Fit, source: TableSource, layout: Layout, one_round: bool = False) -> Hashes:
    """Refuse rows that `pick` chose by a score or a group that this fit does not condition on.

    Such rows are right more or less often than the other rows with their score. With `one_round`,
    also refuse rows that the labels of other rows in the table helped to choose. Gives the ids of
    the rows that were picked.
    """
    field = source.finder.lookup(COLUMN)
    ids = np.zeros(0, np.uint64)
    if source.labels is not None and source.labels.lookup(COLUMN):
        # The join of the labels themselves has made every check that the user's flags ask for.
        lenient = Naming({"unit": ""}, drop_unlabeled=True, drop_unscored=True)
        field = joined_field(replace(source, notes=[]), COLUMN, "--labels", lenient)
    if field is None:
        return ids
    column = field.name
    turns: set[int] = set()
    picked_group: dict[int, int] = {}  # by the fit's group
    for whole in source.table.batches([*dict.fromkeys([*layout.used, field.column])]):
        batch = whole.keep(~field.label_cells(whole).is_blank(column))
        if not len(batch):
            continue
        codes = read_codes(field.label_cells(batch), column)
        rows = fit.assess(layout.query(batch))
        turns.update(codes["turn"].tolist())
        ids = np.append(ids, codes["id"])
        fair = np.zeros(len(batch), dtype=bool)
        if rows.score is not None and rows.group is not None:
            pairs = zip(rows.group.tolist(), codes["group"].tolist(), strict=True)
            fair[:] = [picked_group.setdefault(group, picked) == picked for group, picked in pairs]
            # Either may be negated, for a reversed score.
            fair = fair & same_scores(abs(rows.score), abs(codes["score"])) | (rows.reasons != 0)
        if not fair.all():
            raise InputError(
                f"{batch.where(int(fair.argmin()))} was picked for another score, or for other "
                f"groups, as its column {column!r} shows. Such rows are not a fair sample here, "
                f"and the result could be too high. {REUSE}"
            )
    if one_round and len(turns) > 1:
        raise InputError(
            f"the column {column!r} shows rows from several rounds of `pick`. Later rows were "
            "chosen using earlier labels, so the guarantee of `fit` would not hold. Use `surefloor "
            "update` on their campaign, or `start` a new one and use `pick --known`"
        )
    return ids
