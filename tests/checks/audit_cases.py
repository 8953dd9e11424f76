"""The audit's hardest cases. Each tells whether one audit made a false claim."""

import warnings

import surefloor as sf
from tests.checks.monitor.cases import FLOOR, GROUPS, certificate, spanning_units, week


def _noise(rng, accuracy, alpha, rows=1500):
    slices = {f"code{n}": rng.choice(list("abcdefgh"), rows) for n in range(2)}
    slices["amount"] = rng.normal(size=rows)
    with warnings.catch_warnings(action="ignore"):
        return sf.audit(certificate(), **week(rng, accuracy, rows), slices=slices, alpha=alpha)


def short_by_chance(rng, alpha):
    return _noise(rng, FLOOR, alpha).verdict == "failed"


def proven_by_chance(rng, alpha):
    audit, accuracy = _noise(rng, 0.899, alpha), 0.899
    return audit.segments["at_least"].max() > accuracy or audit.hidden_share < 1


def units_in_several_groups(rng, alpha):
    with warnings.catch_warnings(action="ignore"):
        audit = sf.audit(certificate(GROUPS, True), **spanning_units(rng, 1500), alpha=alpha)
    return audit.verdict == "failed"


CASES = {
    "three columns of noise, exactly at the floor": short_by_chance,
    "lower bounds on segments, just under the target": proven_by_chance,
    "units in several groups, exactly at the floor": units_in_several_groups,
}
