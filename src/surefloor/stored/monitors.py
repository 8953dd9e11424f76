"""The name by which monitors of releases 0.2 and 0.3 knew their certificate."""

import json
from hashlib import sha256

from surefloor.certificate import Fit
from surefloor.scores.fitted import ScoreFit
from surefloor.stored.documents import PARTS_OF_KIND


def old_identity(fit: Fit, groups: list[str]) -> str:
    promise = fit.header.guarantee
    words = [_old_kind(fit), promise.event, promise.given, promise.assumption]
    facts = [*words, fit.header.digest, float(promise.delta), promise.rows, groups]
    return sha256(json.dumps(facts).encode()).hexdigest()


def _old_kind(fit: Fit) -> str:
    if not isinstance(fit, ScoreFit):
        return fit.kind
    return next((kind for kind, parts in PARTS_OF_KIND.items() if parts == fit.names), fit.kind)
