"""How every statistical test here judges a simulated failure rate."""

from functools import cache
from itertools import count
from unittest.mock import patch

from scipy.stats import binom

import surefloor as sf

# The chance that a correct method fails one validity test, had the seed been another.
FALSE_ALARM = 1e-3
# How often a validity test must notice a method that fails twice as often as it may.
POWER = 0.8
# At so large a delta, few runs have that power. The benchmarks run each case at 0.05.
DELTA = 0.3


def exceeds(failures, trials, delta):
    """Whether so many failures show that the failure rate is above delta."""
    return binom.sf(failures - 1, trials, delta) < FALSE_ALARM


def power(trials, delta):
    """The chance that `exceeds` notices a failure rate of twice delta."""
    return binom.sf(binom.isf(FALSE_ALARM, trials, delta), trials, 2 * delta)


@cache
def runs_needed(delta):
    """The fewest trials with enough power. A larger delta takes far fewer."""
    return next(trials for trials in count(1) if power(trials, delta) >= POWER)


def holds(failures, trials, delta):
    """Whether a validity test passes. It refuses a test that is too short to tell."""
    assert power(trials, delta) >= POWER, f"use runs_needed({delta}) = {runs_needed(delta)} trials"
    return not exceeds(failures, trials, delta)


RUNS = runs_needed(DELTA)


def floors_hold(method, distribution, rows, delta=DELTA):
    """The validity test of a method. A refuted run gives no floor, and counts as a failure."""
    runs = runs_needed(delta)
    with patch(
        "surefloor.certificate.assumption.require_no_copies"
    ):  # it is slow, and changes no floor
        result = sf.simulate(method, distribution, rows=rows, runs=runs, points=50, delta=delta)
    return holds(result.overestimated.count + result.refuted, runs, delta)
