"""Cases in which no score reaches the target, whatever is set aside."""

import numpy as np

import surefloor as sf

ROWS, TARGET, RUNS = 1500, 0.9, 400  # fewer runs than other cases, as each fit searches
CASES = {"noise in six columns, just under the target": 0, "a real weak segment too": 2}


def draw(rng, weak):
    """40 tied scores. The first `weak` values of one column are 40% right, and all else 89.9%."""
    score, codes = rng.integers(40, size=ROWS) * 1.0, rng.integers(30, size=(ROWS, 6))
    hit = rng.random(ROWS) < np.where(codes[:, 0] < weak, 0.4, 0.899)
    return score, hit, {f"c{place}": column for place, column in enumerate(codes.T)}


def overestimates(rng, delta, weak):
    """Whether a floor exceeds the true chance for a row outside the segments that were found."""
    score, hit, context = draw(rng, weak)
    try:
        cert = sf.certify_scores(score, hit, context=context, target=TARGET, delta=delta)
    except sf.AssumptionRefuted:
        return True  # the assumption holds, so that is a failure too
    # Context is independent of the score, so fresh rows give the share that is still weak.
    codes = rng.integers(30, size=(6, 20_000))
    new = cert.decide(np.full(20_000, 39.0), context=dict(zip(context, codes, strict=True)))
    outside = (new["reason"] != "weak segment").to_numpy()
    return new["floor"].max() > np.where(codes[0] < weak, 0.4, 0.899)[outside].mean()
