"""From each group's counts to its steps. Proofs: docs/proofs/band.md and target-test.md."""

from dataclasses import replace

from surefloor.certificate import Settings
from surefloor.certificate.sampling import KeepRates
from surefloor.scores.draft import Draft
from surefloor.scores.evidence.bins import Tally
from surefloor.scores.evidence.curves import Curves
from surefloor.scores.groups.claim import Claim


def by_windows(draft: Draft) -> Draft:
    """The plain evidence: each group's floors come from windows of its own rows."""
    curves, _ = certified(draft.sample.counts, draft.claim, draft.settings)
    assumption = draft.claim.assumption(curves.groups, draft.axis, draft.settings.unimodal)
    return replace(draft, proven=curves, assumption=assumption)


def certified(counts: Tally, claim: Claim, settings: Settings) -> tuple[Curves, list[KeepRates]]:
    """The curves that these counts prove, and the rates that they allow for."""
    keeping = claim.keeping(counts.groups, settings.sampled)
    hit_targets, miss_targets = claim.targets(counts.groups, settings.targets)
    curves = Curves.certify(
        counts,
        settings.delta / claim.directions,
        hit_targets,
        miss_targets,
        keeping,
        unimodal=settings.unimodal,
        seed=settings.seed,
    )
    return curves, keeping
