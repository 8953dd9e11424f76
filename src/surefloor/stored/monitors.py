"""What is known about the state files of releases 0.2 and 0.3."""

import json
from hashlib import sha256

from surefloor.certificate import Fit
from surefloor.scores.fitted import ScoreFit
from surefloor.stored.documents import PARTS_OF_KIND

# Each version only adds to the one before, so these need no change as they open.
OLD_STATE_VERSIONS = (1, 2)


def old_identity(fit: Fit, groups: list[str]) -> str:
    """The name by which those monitors knew their certificate."""
    promise = fit.header.guarantee
    words = [_old_kind(fit), promise.event, promise.given, promise.assumption]
    facts = [*words, fit.header.digest, float(promise.delta), promise.rows, groups]
    return sha256(json.dumps(facts).encode()).hexdigest()


def _old_kind(fit: Fit) -> str:
    if not isinstance(fit, ScoreFit):
        return fit.kind
    return next((kind for kind, parts in PARTS_OF_KIND.items() if parts == fit.names), fit.kind)
