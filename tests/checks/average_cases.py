"""The hardest case for the average guarantee: accuracy just under the target at every score."""

import surefloor as sf


def wrongly_accepts(rng, delta=0.05):
    score, correct = rng.random(2000), rng.random(2000) < 0.9 - 1e-9
    return bool(sf.average_guarantee(score, correct, target=0.9, delta=delta).accept(score).any())
