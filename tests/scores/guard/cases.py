"""Ordinary rows that break the assumption where the labels can show it.

Each case draws rows, fits them with default settings, and says whether the weak rows are accepted.
"""

import warnings
from functools import wraps

import numpy as np

import surefloor as sf

WEAK_TOP, OTHERS = 0.15, 0.05  # the largest share of fits that may accept the weak rows


def quietly(case):
    @wraps(case)
    def run(rng):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", sf.SurefloorWarning)
            try:
                return bool(case(rng))
            except sf.AssumptionRefuted:  # which accepts nothing
                return False

    return run


def network(rng, rows):
    """Scores like a good network's: most near 1, where it is nearly always right."""
    score = rng.random(rows)
    return 0.9 * score, rng.random(rows) < 0.997 - 0.45 * (1 - score) ** 7


@quietly
def weak_top(rng):
    score, correct = network(rng, 1000)
    top = rng.random(1000) < 0.05
    score[top] = 0.95
    correct[top] = rng.random(top.sum()) < 0.88
    return sf.certify_scores(score, correct).accept([0.95])[0]


@quietly
def weak_top_outside_segments(rng):
    score = rng.random(2000)
    site = np.where((score < 0.95) & (rng.random(2000) < 0.2), "B", "A")
    chance = np.select([score >= 0.95, site == "B"], [0.9, 0.5], 0.985)
    cert = sf.certify_scores(score, rng.random(2000) < chance, context={"site": site})
    return cert.accept([0.975], context={"site": ["A"]})[0]


@quietly
def weak_top_of_a_later_stage(rng):
    easy = rng.random(4000) < 0.5
    first = np.where(easy, 0.99, rng.random(4000) / 2)
    first_right = rng.random(4000) < np.where(easy, 0.995, 0.6)
    top = easy | (rng.random(4000) < 0.04)
    second = np.where(top, 0.96 + 0.04 * rng.random(4000), 0.96 * rng.random(4000))
    chance = np.select([easy, top, second > 0.3], [0.995, 0.9, 0.985], 0.6)
    models = {"small": (first, first_right), "large": (second, rng.random(4000) < chance)}
    return sf.cascade(models).certificate.accept({"small": [0.1], "large": [0.98]})[0]


@quietly
def weak_lowest_risks(rng):
    risk = rng.random(2000)
    chance = np.select([risk < 0.05, risk < 0.6], [0.12, 0.01], 0.6)
    cert = sf.certify(risk, rng.random(2000) < chance, sf.Monotone())
    return cert.accept([0.025])[0]


@quietly
def weak_class_of_two(rng):
    score = rng.random(2000)
    predicted = np.where(rng.random(2000) < 0.04, "yes", "no")
    correct = rng.random(2000) < np.where(predicted == "yes", 0.55, 0.85 + 0.14 * score)
    cert = sf.certify_scores(score, correct, predictions=predicted, target=0.8)
    return cert.accept([0.9], predictions=["yes"])[0]


@quietly
def weak_class_of_many(rng):
    score = rng.random(3000)
    predicted = rng.integers(30, size=3000)
    correct = rng.random(3000) < np.where(predicted == 0, 0.7, 0.92 + 0.07 * score)
    cert = sf.certify_scores(score, correct, predictions=predicted, target=0.9)
    return cert.accept([0.9], predictions=[0])[0]


@quietly
def copies(rng):
    score = rng.random(1000)
    correct = rng.random(1000) < 0.8 + 0.149 * np.minimum(2 * score, 1)
    return sf.certify_scores(np.repeat(score, 5), np.repeat(correct, 5)).accept([0.9])[0]


@quietly
def hard_large_units(rng):
    sizes = np.where(rng.random(2000) < 0.05, 50, 1)
    unit = np.repeat(np.arange(2000), sizes)
    correct = rng.random(len(unit)) < np.where(sizes[unit] > 1, 0.8, 0.99)
    cert = sf.certify_scores(rng.random(len(unit)), correct, unit=unit)
    return cert.accept([0.995])[0]


WEAK = [
    ("a weak top", weak_top, WEAK_TOP),
    ("a weak top outside the segments", weak_top_outside_segments, WEAK_TOP),
    ("a weak top in a cascade's later stage", weak_top_of_a_later_stage, WEAK_TOP),
    ("the lowest risks are weak", weak_lowest_risks, WEAK_TOP),
    ("a weak class of two", weak_class_of_two, OTHERS),
    ("a weak class of thirty", weak_class_of_many, OTHERS),
    ("five copies of each item", copies, OTHERS),
    ("large units are harder", hard_large_units, OTHERS),
]
