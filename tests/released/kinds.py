"""A small certificate of every kind that can be saved, and rows to query it with.

`python -m tests.released.kinds` adds the files of the current format version that are missing.
Files already there are what earlier releases wrote: never change them.
"""

import json
import warnings
from pathlib import Path

import numpy as np

import surefloor as sf
from surefloor.certificate.storage import VERSION

FOLDER = Path(__file__).parent / "formats"

# Rankings of release 0.1, whose floors were too high. They open whole, with floors of 0.
WITHDRAWN = ("signals-ranking", "wrapper-ranking")


def without_floors(answers):
    reasons = [reason or "low floor" for reason in answers["reason"]]
    count = len(reasons)
    return answers | {"floor": [0.0] * count, "decision": ["review"] * count, "reason": reasons}


def build():
    """By name: a certificate, and the keywords of a query."""
    rng = np.random.default_rng(0)
    X = rng.random((600, 2))
    kg = np.where(X[:, 1] > 0.1, X[:, 1], 8 * X[:, 1])  # which tells nothing of the lowest
    score, side = X[:, 0], np.where(X[:, 0] > 0.5, "up", "down")
    correct, by = rng.random(600) < 0.6 + score, np.arange(600) % 2
    noisy = np.where(rng.random(600) < np.clip(3 * score - 1, 0, 1), "up", "down")
    proba = np.column_stack([1 - score, score])
    points = [[0.02, 0.5], [0.3, 0.1], [0.55, 0.9], [0.98, 0.4], X[0].tolist()]
    line = [point[0] for point in points]
    signals = {"predictions": side[:500], "features": X[:500], "reference": (X[500:], noisy[500:])}
    gap = np.abs(score - 0.5) > 0.05
    cells, wide = np.column_stack([by, X[:, 1] > 0.5]), rng.normal(size=21_000)
    in_cells = {"new": line, "by": [[0, 0], [0, 1], [1, 0], [1, 1], [2, 0]]}
    about = {"shop": np.where(by, "web", "store"), "size": X[:, 1]}
    new_about = {"shop": ["web", "web", "store", "web", "web"], "size": [0.9, 0.2, 0.9, 0.9, None]}
    many = rng.random((1500, 2))
    with warnings.catch_warnings(action="ignore", category=sf.SurefloorWarning):
        return {
            "scores": (
                sf.certify_scores(-score, correct, by=by, reverse=True, target=0.9),
                {"new": [-s for s in line], "by": [0, 1, 0, 1, 2]},
            ),
            "outputs": (
                sf.certify_outputs(
                    proba, noisy, classes=["down", "up"], target={"down": 0.8, "up": 0.9}
                ),
                {"new": [[1 - s, s] for s in line]},
            ),
            "cascade": (
                sf.cascade(
                    {"small": (score, correct), "large": (X[:, 1], correct | (X[:, 1] > 0.2))},
                    by=by,
                    target=0.8,
                ).certificate,
                {
                    "new": {"small": line, "large": [0.9, None, 0.1, None, 0.9]},
                    "by": [0, 1, 0, 1, 2],
                },
            ),
            "risk": (sf.certify(score, noisy, sf.Monotone("up"), target=None), {"new": line}),
            "signals": (
                sf.certify_scores(abs(score - 0.5)[:500], (side == noisy)[:500], **signals),
                {
                    "new": [abs(s - 0.5) for s in line],
                    "predictions": ["down", "down", "up", "up", "up"],
                    "features": points,
                },
            ),
            "whole": (
                sf.certify_scores(score, correct, unit=np.arange(600) // 2, whole=True, target=0.8),
                {"new": line, "unit": [0, 1, 2, 2, 1]},
            ),
            "limited": (
                sf.certify(score, noisy, sf.Monotone("up"), target=0.6, max_miss={"up": 0.02}),
                {"new": [*line, 0.42]},
            ),
            "grid": (sf.certify(score, correct, sf.Grid(0.1, 0.5)), {"new": line}),
            "lipschitz": (sf.certify(X, noisy, sf.Lipschitz([3, 0.1])), {"new": points}),
            "lipschitz-log-odds": (
                sf.certify(X, correct, sf.Lipschitz(9, scale="log-odds")),
                {"new": points},
            ),
            "margin": (
                sf.certify(X[gap][:60], side[gap][:60], sf.Margin(0.1, X[gap][60:120])),
                {"new": points},
            ),
            "halfspaces": (
                sf.certify(X[:60], side[:60], sf.Realizable("halfspaces")),
                {"new": points},
            ),
            "boxes": (
                sf.certify(X[:60], side[:60], sf.Realizable("boxes", positive="up")),
                {"new": points},
            ),
            "thresholds": (
                sf.certify(score[:60], side[:60], sf.Realizable("thresholds", positive="up")),
                {"new": line},
            ),
            "singletons": (
                sf.certify(X[:60], np.zeros(60), sf.Realizable("singletons")),
                {"new": points},
            ),
            "ranked": (
                sf.certify_scores(
                    many[:, 0],
                    many.sum(axis=1) > rng.random(1500),
                    target=0.8,
                    predictions=np.where(many[:, 0] > 0.5, "up", "down"),
                    features=many,
                    reference=(X, noisy),
                ),
                {
                    "new": line,
                    "predictions": ["down", "down", "up", "up", "up"],
                    "features": points,
                },
            ),
            "opinion": (
                sf.certify_scores(
                    many[:, 1],
                    abs(many[:, 0] - 0.5) > 0.1,
                    target=0.9,
                    predictions=np.where(many[:, 0] > 0.5, "up", "down"),
                    features=many,
                ),
                {
                    "new": [point[1] for point in points],
                    "predictions": ["down", "down", "up", "up", "up"],
                    "features": points,
                },
            ),
            "several-scores": (
                sf.certify_scores(many, many.sum(axis=1) > rng.random(1500), target=0.8),
                {"new": points},
            ),
            "unimodal-units": (
                sf.certify_scores(
                    score,
                    correct,
                    by=cells,
                    unit=np.arange(600) // 2,
                    shape="unimodal",
                    target=0.7,
                    meaning="a judge agreed",
                ),
                in_cells,
            ),
            "sampled": (
                sf.certify(score, noisy, sf.Monotone("up"), sampled={"down": 0.2}, target=0.9),
                {"new": line},
            ),
            "additive": (
                sf.certify_scores(score, correct, by=cells, combine="additive", target=0.8),
                in_cells,
            ),
            "logistic": (
                sf.certify(X[:200], noisy[:200], sf.Logistic(), target=0.8),
                {"new": points},
            ),
            "logistic-ellipsoid": (
                sf.certify(wide, rng.logistic(size=21_000) < wide, sf.Logistic(), target=0.6),
                {"new": line},
            ),
            "sequential": (
                sf.start(score, target=0.8).update(score[:300], correct[:300], ids=range(300)),
                {"new": line},
            ),
            "sequential-guarded": (
                _with_all_that_goes_wrong(),
                {"new": line, "predictions": [0, 1, 2, 3, 99]},
            ),
            "sequential-budget": (_after_one_round(score, correct), {"new": line}),
            "segments": (
                sf.certify_scores(
                    score, correct & (by + (X[:, 1] > 0.8) < 2), context=about, target=0.8
                ),
                {"new": line, "context": new_about},
            ),
            "segments-words": (
                sf.certify_scores(
                    score,
                    (X[:, 1] > 0.1) & (X[:, 1] < 0.85),
                    context={
                        "body": [
                            f"please {'freeze' if x <= 0.1 else 'send'} card {row}"
                            for row, x in enumerate(X[:, 1])
                        ],
                        "kg": ["unweighed"] * 5 + [f"{x:.2f}".replace(".", ",") for x in kg[5:]],
                    },
                    target=0.7,
                ),
                {
                    "new": line,
                    "context": {
                        "body": ["send it", "send it", "send it", "send it", "Freeze!"],
                        "kg": ["0,2", "0,99", "1 kg", "unweighed", "0.2"],
                    },
                },
            ),
            "segments-risk": (
                sf.certify(
                    score,
                    np.where(X[:, 1] > 0.8, "down", noisy),
                    sf.Monotone("up"),
                    by=by,
                    context=about,
                    target=0.8,
                ),
                {"new": line, "by": [0, 1, 0, 1, 1], "context": new_about},
            ),
            "guarded": (
                _with_a_weak_top_and_class(),
                {"new": [0.2, 0.6, 0.6, 0.6, 0.99], "predictions": [0, 0, 1, 77, 0]},
            ),
            "sequential-risk-units": (
                sf.start(score, assumption=sf.Monotone(), target=0.7, unit=range(600)).update(
                    score, noisy == "up", ids=range(600), unit=range(600)
                ),
                {"new": line},
            ),
        }


def _with_all_that_goes_wrong():
    """A campaign with copies, gaps, a weak class and a weak top."""
    rng = np.random.default_rng(0)
    score = np.repeat(rng.random(2000), 2)
    predicted = np.arange(4000) // 2 % 12
    correct = np.where(predicted == 1, rng.random(4000) < 0.4, score < 0.95).astype(float)
    correct[:6] = np.nan
    started = sf.start(score, predictions=predicted, target=0.8, budget=300)
    return started.update(score, correct=correct, predictions=predicted, ids=range(4000))


def _with_a_weak_top_and_class():
    rng = np.random.default_rng(0)
    score = rng.random(2000)
    predicted = np.arange(2000) % 12
    chance = np.where((predicted == 1) | (score > 0.95), 0.5, 0.98)
    return sf.certify_scores(score, rng.random(2000) < chance, predictions=predicted, target=0.8)


def _after_one_round(score, correct):
    started = sf.start(score, target=0.8, budget=300)
    rows = started.pick(score)
    return started.update(score[rows], correct[rows], ids=rows)


def as_version_1_said(promise):
    """The records of version 1 hold the guarantee as the sentence that was then printed."""
    level = f"with {1 - promise['delta']:.0%} confidence" if promise["delta"] else "for certain"
    return (
        "Assuming that {assumption}, then {0} (from {rows:,} labelled rows), for all rows at once, "
        "the probability that {event}, given {given}, is at least the floor."
    ).format(level, **promise)


def answers(certificate, query):
    table = certificate.decide(**query, **({} if certificate.target else {"target": 0.9}))
    return {
        "guarantee": certificate.guarantee.described(),
        "target": certificate.target,
        **table.to_dict(as_series=False),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", sf.SurefloorWarning)
    folder = FOLDER / f"v{VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    for name, (certificate, query) in build().items():
        if not (folder / f"{name}.sfc").exists():
            certificate.save(folder / f"{name}.sfc")
            record = {"query": query, "answers": answers(certificate, query)}
            (folder / f"{name}.json").write_text(json.dumps(record) + "\n")
