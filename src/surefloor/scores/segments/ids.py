"""Telling ids, free text and codes from other columns. Nothing here sees a label or a row's place.

Where `rows` is given, cell i stands for `rows[i]` rows.
"""

import re
from collections.abc import Sequence

import numpy as np

from surefloor.data.arrays import Bools, Floats
from surefloor.data.labels import FEWEST_TO_NAME
from surefloor.errors import listing
from surefloor.scores.segments.context import Column, Kind

FEW_VALUES = 10  # so many words, such as "unknown", may stand among the numbers of a quantity

_PERSON = "user|customer|client|patient|person|member|employee|student|account|device|session"
_PERSONAL_NAME = re.compile(
    rf"(.*_)?(({_PERSON})_?(id|name|number|no)?|(first|last|full|sur)_?name"
    r"|e_?mail|phone|address|ip|ssn|mrn|iban)(_address|_number)?"
)
_CODE_NAME = re.compile(r"(.*_)?(id|code|zip|zipcode|postcode|sku)")
_SHARED = 50  # rows to a value, on average, from which a name alone does not make a column ids


def looks_like_ids(column: Column, rows: Floats | None = None) -> bool:
    """Whether the values name people or things. Fits and checks leave such a column out."""
    weights = _weights(column, rows) * (column.kinds != Kind.MISSING)
    filled = weights.sum()
    if not filled or (column.kinds == Kind.DATE).any() or column.has_fractions:
        return False
    counts = np.bincount(column.value_codes, weights)
    distinct = np.count_nonzero(counts)
    personal = _PERSONAL_NAME.fullmatch(_plain_name(column))
    if personal and not column.categorical and FEW_VALUES < distinct > filled / _SHARED:
        return True
    if is_free_text(column, rows):
        return False
    table = column.texts.table
    text = column.kinds == Kind.TEXT
    if table and weights[text][table.has_address[column.texts.codes[text]]].sum() > filled / 2:
        return True
    if column.categorical or distinct <= FEW_VALUES:
        return False
    if weights[text].sum() > filled / 2:
        return bool(counts[counts < FEWEST_TO_NAME].sum() >= 0.9 * filled)
    return bool(distinct >= 0.99 * filled)  # amounts are mostly rare too, but some repeat


def ignored_note(names: Sequence[str]) -> str:
    return (
        f"ignored the column {listing(names)}: its values look like ids of people or things, which "
        "no shared file may name. If it is a quantity, round it"
    )


def is_free_text(column: Column, rows: Floats | None = None) -> bool:
    """Whether most cells are texts of several words, which seldom repeat."""
    table = column.texts.table
    text = column.kinds == Kind.TEXT
    if table is None or not text.any():
        return False
    weights = _weights(column, rows)[text]
    if np.average(table.spaces[column.texts.codes[text]], weights=weights) < 2:
        return False
    counts = np.bincount(column.value_codes[text], weights)
    return bool(counts[counts < FEWEST_TO_NAME].sum() > weights.sum() / 2)


def holds_codes(column: Column, rows: Floats | None = None) -> bool:
    """Whether its numbers have no order: by the user's word, its name, or codes such as V45."""
    if column.categorical or _CODE_NAME.fullmatch(_plain_name(column)):
        return True
    return is_varied(column, column.kinds == Kind.TEXT, rows)


def is_varied(column: Column, some: Bools, rows: Floats | None = None) -> bool:
    """Whether some cells are more than a few words or stray values."""
    weights = _weights(column, rows)
    if weights[some].sum() <= 0.01 * weights.sum():
        return False
    return int(np.count_nonzero(np.bincount(column.value_codes[some]))) > FEW_VALUES


def _weights(column: Column, rows: Floats | None) -> Floats:
    return np.ones(len(column)) if rows is None else rows


def _plain_name(column: Column) -> str:
    """customerId and "Customer ID" both give customer_id."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", column.name).lower().strip("_")
