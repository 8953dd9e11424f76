"""`--embed MODEL`: a column of texts as features, through sentence-transformers.

Only the flag ever loads a model. A certificate names its model, but a file from someone else must
not decide what is downloaded and run.
"""

import shlex
import threading
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
import polars as pl

from surefloor.certificate import Fit
from surefloor.columns.fields import Field
from surefloor.data.arrays import Features, Floats
from surefloor.data.progress import progress
from surefloor.errors import InputError
from surefloor.tables import Batch

# Where a certificate remembers its model, among its columns.
_NAME = "embed"
SIGNATURE = "embed_signature"

# A name may stand for new weights, and a folder may move. So a model is known by what it makes of
# this text. Saved certificates depend on it: never change it.
_PROBE = "Is this the same model, 12 months on?"
_PROBE_NUMBERS = 8
_TOLERANCE = 0.02  # relative; half precision stays well within it
_TEXTS_A_STEP = 512
_ENCODING = threading.Lock()  # batches are read on threads, and tokenizers cannot be shared


@cache
def _load(model: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise InputError(
            "--embed needs sentence-transformers; install it with pip install 'surefloor[text]'"
        ) from None
    try:
        return SentenceTransformer(model, trust_remote_code=False)
    except Exception as error:  # the hub, the disk and each format have errors of their own
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"--embed cannot load {model!r} ({reason:.200}); give a folder, or a name on the "
            "Hugging Face hub, of a model that needs no code of its own"
        ) from None


@dataclass(frozen=True)
class Embedder:
    model: str

    @classmethod
    def for_fit(cls, model: str | None, roles: Container[str]) -> Self | None:
        if model is None:
            return None
        if "features" not in roles:
            raise InputError("--embed needs the column of texts; name it with --features")
        return cls(model)

    @classmethod
    def for_certificate(cls, model: str | None, fit: Fit) -> Self | None:
        """The model of the flag, if it is the one that the certificate was fitted with."""
        remembered = dict(fit.header.columns)
        if not remembered.get(_NAME):
            if model is not None:
                raise InputError("this certificate was fitted without --embed; leave that flag out")
            return None
        if not any(needed.role == "features" and needed.required for needed in fit.inputs):
            return None  # the score alone did better, so no text is read
        fitted = shlex.quote(remembered[_NAME][0])
        if model is None:
            raise InputError(
                f"this certificate reads texts through a model, which is only loaded if you name "
                f"it; add --embed {fitted}"
            )
        embedder = cls(model)
        if not _alike(embedder.record()[SIGNATURE], remembered.get(SIGNATURE, ())):
            raise InputError(
                f"--embed {shlex.quote(model)} embeds texts differently from the model of the fit, "
                f"{fitted} as it was then; use that one, or fit again"
            )
        return embedder

    def record(self) -> dict[str, tuple[str, ...]]:
        """The model's name, and the numbers by which to know it again."""
        numbers = self._encode([_PROBE])[0, :_PROBE_NUMBERS]
        return {_NAME: (self.model,), SIGNATURE: tuple(f"{number:.6g}" for number in numbers)}

    def read(self, batch: Batch, fields: Sequence[Field], strict: bool) -> Features:
        """Several columns are read as one text. A row with none is an error, or else NaN."""
        texts = _texts(batch, fields)
        if strict and "" in texts:
            fault = "has no text to embed; fix or remove that row"
            raise fields[0].bad_cell(batch, texts.index(""), fault)
        known: dict[str, Floats] = {}
        # By length, so that the model pads little.
        new = sorted(set(texts) - {""}, key=lambda text: (len(text), text))
        with progress("Embedding texts", len(new)) as advance:
            for start in range(0, len(new), _TEXTS_A_STEP):
                step = new[start : start + _TEXTS_A_STEP]
                known.update(zip(step, self._encode(step), strict=True))
                advance(len(step))
        width = len(next(iter(known.values())) if known else self._encode([_PROBE])[0])
        values = np.empty((len(texts), width))
        for row, text in enumerate(texts):
            values[row] = known.get(text, np.nan)
        return Features(values)

    def _encode(self, texts: list[str]) -> Floats:
        with _ENCODING:
            return np.asarray(_load(self.model).encode(texts, show_progress_bar=False))


def _texts(batch: Batch, fields: Sequence[Field]) -> list[str]:
    columns = []
    for source in fields:
        cells = source.cells(batch)
        if cells.dtype.is_nested() or cells.dtype.is_float():
            raise InputError(
                f"--embed takes texts, but the column {source.name!r} holds {cells.dtype}; name a "
                "column of texts with --features, or leave --embed out"
            )
        columns.append(cells.cast(pl.String).fill_null("").to_list())
    return ["\n".join(parts).strip() for parts in zip(*columns, strict=True)]


def _alike(found: Sequence[str], remembered: Sequence[str]) -> bool:
    try:
        fitted = np.array(remembered, dtype=float)
        gap = np.linalg.norm(np.array(found, dtype=float) - fitted)
    except ValueError:  # not numbers, or not as many
        return False
    return bool(gap <= _TOLERANCE * np.linalg.norm(fitted))
