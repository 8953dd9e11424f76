"""From a file to a certificate of any kind."""

import hashlib
from pkgutil import resolve_name
from typing import IO

from surefloor.certificate import Certificate, Fit, Header, as_certificate, storage
from surefloor.errors import warn
from surefloor.stored.documents import upgrade
from surefloor.stored.rankings import without_faulty_floors

# By name, so that loading one kind never imports another's dependencies.
KINDS = {
    "scores": "surefloor.scores.fitted:ScoreFit",
    "risk": "surefloor.scores.fitted:ScoreFit",
    "sequential": "surefloor.scores.campaign.fitted:SequentialFit",
    "cascade": "surefloor.scores.models.fitted:CascadeFit",
    "logistic": "surefloor.features.logistic.fit:LogisticFit",
    "grid": "surefloor.features.grid.fit:GridFit",
    "lipschitz": "surefloor.features.lipschitz.fit:LipschitzFit",
    "margin": "surefloor.features.margin.fit:MarginFit",
    "realizable": "surefloor.features.version_space.fit:RealizableFit",
}


def open_certificate(stream: IO[bytes], name: str) -> Certificate:
    file = storage.unpack(stream, name, upgrade)
    kind = file.text("kind")
    file.require_known([kind], KINDS, "kind")
    fit: Fit = resolve_name(KINDS[kind]).read(Header.read(file), file)
    fit = without_faulty_floors(fit)
    stream.seek(0)
    fit.loaded_from(hashlib.file_digest(stream, "sha256").hexdigest())  # type: ignore[call-overload]
    warn(*fit.caveats)
    return as_certificate(fit)
