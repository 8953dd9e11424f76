"""Ids of rows and of units, as hashes that are the same in every process and release."""

import re
from hashlib import blake2b
from typing import Any

import numpy as np

from surefloor.data.hashing import Hashes, mix
from surefloor.data.labels import Labels, complete_labels, meaning

# With any leading zeros, since a spreadsheet drops them and the row must not count twice.
_WHOLE = re.compile(r"-?0{0,99}[0-9]{1,18}")


def id_hashes(column: Any, name: str, rows: int | None = None) -> Hashes:
    """One hash a row. Ids that mean the same, such as 7, "7" and 7.0, get the same hash."""
    if not isinstance(column, Labels | list | tuple | np.ma.MaskedArray):
        cells = np.asarray(column)
        integers = cells.dtype.kind in "iu" and cells.ndim == 1 and rows in (None, len(cells))
        if integers and -(10**18) < cells.min(initial=0) <= cells.max(initial=0) < 10**18:
            return _number_hashes(cells)
    labels = complete_labels(column, name, rows)
    texts = [meaning(label) for label in labels.values]
    whole = np.array([bool(_WHOLE.fullmatch(text)) for text in texts], dtype=bool)
    hashes = _text_hashes(texts)
    hashes[whole] = _number_hashes(np.array([int(t) for t in np.compress(whole, texts)], np.int64))
    return hashes[labels.codes]


def _number_hashes(numbers: Any) -> Hashes:
    return mix(numbers.astype(np.int64).view(np.uint64) + np.uint64(1))


def _text_hashes(texts: list[str]) -> Hashes:
    digests = (blake2b(text.encode(errors="surrogatepass"), digest_size=8) for text in texts)
    return np.frombuffer(b"".join(digest.digest() for digest in digests), "<u8").copy()
