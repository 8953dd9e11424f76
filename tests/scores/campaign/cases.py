"""Histories of updates that catch wrong implementations, as `simulate` takes them.

Label 1 stands for "the prediction is right". A labeller gets a new certificate and the pool, and
yields the certificate after each update. A history's floor is the highest that any of them gave.
"""

import warnings
from contextlib import suppress

import numpy as np

import surefloor as sf
from tests.scores.cases import FloorOfBeingRight
from tests.scores.guard.cases import OTHERS, WEAK_TOP, network, quietly

Distribution = sf.distributions.Distribution


def history(labeller, target, budget=None, in_pool=lambda score: score):
    def fit(X, y, delta, rng):
        score, seed = X[:, 0], int(rng.integers(2**31))
        cert = sf.start(
            in_pool(score), target=target, budget=budget, delta=delta, random_state=seed
        )
        certs = [cert]
        with warnings.catch_warnings(action="ignore"), suppress(sf.AssumptionRefuted):
            for updated in labeller(cert, score, y.astype(float)):
                certs.append(updated)
        return FloorOfBeingRight(lambda new: np.max([c.floor(new[:, 0]) for c in certs], axis=0))

    return fit


def as_asked(cert, score, right):
    while len(rows := cert.pick(score)):
        yield (cert := cert.update(score[rows], right[rows], ids=rows))


def in_batches(count):
    def labeller(cert, score, right):
        for rows in np.array_split(np.arange(len(score)), count):
            yield (cert := cert.update(score[rows], right[rows], ids=rows))

    return labeller


def with_all_earlier_rows(cert, score, right):
    for stop in np.linspace(0, len(score), 9, dtype=int)[1:]:
        rows = np.tile(np.arange(stop), 2)
        yield (cert := cert.update(score[rows], right[rows], ids=rows))


def _lead(right, target):
    """After each row, by how many standard deviations the rows so far beat the target."""
    rows = np.arange(1, len(right) + 1)
    return (np.cumsum(right) - target * rows) / np.sqrt(target * (1 - target) * rows)


def stopping_while_ahead(cert, score, right):
    """Labels a round row by row, and leaves the rest empty as soon as the result looks good."""
    while len(rows := cert.pick(score)):
        labels = right[rows].copy()
        ahead = np.flatnonzero(_lead(labels, cert.target) > 1.2)
        labels[ahead[0] + 1 if len(ahead) else len(rows) :] = np.nan
        yield (cert := cert.update(score[rows], labels, ids=rows))


def going_on_while_behind(cert, score, right):
    """Slips rows that were never picked into a round, until it looks good or has tripled."""
    unused = np.ones(len(score), dtype=bool)
    while len(rows := cert.pick(score)):
        unused[rows] = False
        more = np.flatnonzero(unused & (score <= score[rows].max()))[: 2 * len(rows)]
        longest = np.append(rows, more)
        ahead = np.flatnonzero(_lead(right[longest], cert.target)[len(rows) - 1 :] > 1.2)
        rows = longest[: len(rows) + ahead[0]] if len(ahead) else longest
        unused[rows] = False
        yield (cert := cert.update(score[rows], right[rows], ids=rows))


def skipping(filled_in=False):
    """Leaves four in five of the errors empty, and a few right rows too."""

    def labeller(cert, score, right):
        skipped = np.random.default_rng(len(score)).random(len(score)) < np.where(right, 0.02, 0.8)
        while len(rows := cert.pick(score)):
            labels = np.where(skipped[rows], np.nan, right[rows])
            skipped[rows] &= not filled_in
            yield (cert := cert.update(score[rows], labels, ids=rows))

    return labeller


def correcting(cert, score, right):
    """Calls most errors right, and puts them right once the budget is spent."""
    missed = np.random.default_rng(len(score)).random(len(score)) < 0.7
    asked = []
    while len(rows := cert.pick(score)):
        cert = cert.update(score[rows], np.maximum(right, missed)[rows], ids=rows)
        asked.extend(rows)
    yield cert.update(score[asked], right[asked], ids=asked)


def following_luck(cert, score, right):
    """Ignores `pick`, and labels just below wherever the labels so far look best."""
    used = np.zeros(len(score), dtype=bool)
    tops = np.quantile(score, [0.3, 0.45, 0.59, 0.8, 1], method="lower")
    for _ in range(12):
        near = [(score <= top) & (score > top - 0.2) for top in tops]
        luck = [(right[used & rows] - cert.target).sum() for rows in near]
        rows = np.flatnonzero(near[int(np.argmax(luck))] & ~used)[:40]
        used[rows] = True
        yield (cert := cert.update(score[rows], right[rows], ids=rows))


def risk_campaign(X, y, delta, rng):
    risk, seed = X[:, 0], int(rng.integers(2**31))
    options = {"target": {0: 0.9, 1: 0.8}, "budget": 400, "delta": delta, "random_state": seed}
    cert = sf.start(risk, assumption=sf.Monotone(), **options)
    with warnings.catch_warnings(action="ignore"), suppress(sf.AssumptionRefuted):
        while len(rows := cert.pick(risk)):
            cert = cert.update(risk[rows], y[rows], ids=rows)
    return cert


def uneven_units(named=True):
    """Right units have four rows and wrong ones one. All of a unit's rows share its score."""

    def fit(X, y, delta, rng):
        unit = np.repeat(np.arange(len(y)), np.where(y, 4, 1))
        score, right, unit = X[unit, 0], y[unit], unit if named else np.arange(len(unit))
        cert = sf.start(score, target=0.9, budget=300, delta=delta, unit=unit)
        with warnings.catch_warnings(action="ignore"), suppress(sf.AssumptionRefuted):
            while len(rows := cert.pick(score, unit=unit)):
                cert = cert.update(score[rows], right[rows], ids=rows, unit=unit[rows])
        return FloorOfBeingRight(lambda new: cert.floor(new[:, 0]))

    return fit


def random_rows_of_units(right_rows, wrong_rows):
    """A unit's size gives its label away, its rows are tied, and `pick` is never asked."""

    def fit(X, y, delta, rng):
        unit = np.repeat(np.arange(len(y)), np.where(y, right_rows, wrong_rows))
        score, rows = X[unit, 0], np.flatnonzero(rng.random(len(unit)) < 0.4)
        cert = sf.start(score, target=0.9, delta=delta, unit=unit)
        with warnings.catch_warnings(action="ignore"), suppress(sf.AssumptionRefuted):
            cert = cert.update(score[rows], y[unit[rows]], ids=rows, unit=unit[rows])
        return FloorOfBeingRight(lambda new: cert.floor(new[:, 0]))

    return fit


def reusing(whole_rounds=True):
    """An older model, whose score knew much of the label, has paid for its surest rows."""

    def labeller(cert, score, right):
        old = right + np.random.default_rng(len(score)).normal(size=len(score))
        paid = np.flatnonzero(old > np.median(old))
        if not whole_rounds:
            yield cert.update(score[paid], right[paid], ids=paid)
        known = dict(zip(paid, right[paid], strict=True))
        while whole_rounds and len(rows := cert.pick(score)):
            labels = [known.get(row, right[row]) for row in rows]
            yield (cert := cert.update(score[rows], labels, ids=rows))

    return labeller


def along_score(eta, levels=None):
    def draw(n, rng):
        return rng.random(n) if levels is None else rng.integers(levels, size=n) / levels

    return Distribution(draw, lambda X: eta(X[:, 0]), probes=[0.6, 0.8, 1.0])


def flat(eta, levels=None):
    return along_score(lambda score: np.full(len(score), eta), levels)


def up_to_08(score):
    return np.append(score[score < 0.8], 0.8)


STEP = along_score(lambda score: np.where(score <= 0.6, 0.899, 0.97), levels=20)
FLAT, TIED = flat(0.899, levels=20), flat(0.899, levels=2)
PERFECT_ABOVE_THE_POOL = along_score(lambda score: np.where(score > 0.8, 1.0, 0.8), levels=10)
BOTH_UNDER = along_score(lambda risk: np.where(risk < 0.5, 0.101, 0.799), levels=4)

CASES = [
    ("26 updates, just under the target", history(in_batches(26), 0.95), flat(0.945, 50), 5200),
    ("chosen rows, flat", history(as_asked, 0.9, 500), FLAT, 3000),
    ("chosen rows, a step up", history(as_asked, 0.9, 500), STEP, 3000),
    ("a labeller who stops while ahead", history(stopping_while_ahead, 0.9, 300), TIED, 3000),
    ("a labeller who goes on while behind", history(going_on_while_behind, 0.9, 300), TIED, 3000),
    ("a labeller who follows luck", history(following_luck, 0.9, 300), flat(0.899, 20), 3000),
    ("a labeller who skips most errors", history(skipping(), 0.9, 300), TIED, 3000),
    ("skipped rows are filled in later", history(skipping(True), 0.9, 300), TIED, 3000),
    ("errors are found after the last round", history(correcting, 0.9, 300), TIED, 3000),
    ("every earlier row again, twice", history(with_all_earlier_rows, 0.9), TIED, 600),
    (
        "perfect rows above the pool's top score",
        history(in_batches(2), 0.9, in_pool=up_to_08),
        PERFECT_ABOVE_THE_POOL,
        4000,
    ),
    ("a risk score, both labels just under their targets", risk_campaign, BOTH_UNDER, 3000),
    ("wrong units have fewer rows", uneven_units(), TIED, 600),
    ("random rows, and right units are large", random_rows_of_units(6, 1), TIED, 1500),
    ("random rows, and wrong units are large", random_rows_of_units(1, 6), TIED, 1500),
    ("labels reused from an older model", history(reusing(), 0.9, 300), TIED, 3000),
]


# Ordinary campaigns that go wrong where the labels can show it. Each says if it accepts weak rows.


def finished(score, right, labeller=as_asked, budget=1000, **options):
    return list(labeller(sf.start(score, budget=budget, **options), score, right))[-1]


def with_weak_top(rng, accuracy, tied=True):
    score, right = network(rng, 10_000)
    top = rng.random(len(score)) < 0.05
    score[top] = 0.95 if tied else rng.uniform(0.9, 1, top.sum())
    right[top] = rng.random(top.sum()) < accuracy
    return score, right, top


def weak_top(accuracy, tied=True):
    @quietly
    def case(rng):
        score, right, top = with_weak_top(rng, accuracy, tied)
        return finished(score, right).accept(score[top]).any()

    return case


@quietly
def weak_lowest_risks(rng):
    risk = rng.random(10_000)
    positive = rng.random(len(risk)) < np.select([risk < 0.05, risk < 0.6], [0.15, 0.01], 0.6)
    return finished(risk, positive, assumption=sf.Monotone()).accept([0.025])[0]


@quietly
def weak_class(rng):
    score = rng.random(10_000)
    predicted = rng.integers(10, size=len(score))
    right = rng.random(len(score)) < np.where(predicted == 0, 0.7, 0.92 + 0.07 * score)
    cert = sf.start(score, predictions=predicted, target=0.9, budget=1000)
    while len(rows := cert.pick(score, predictions=predicted)):
        cert = cert.update(score[rows], correct=right[rows], predictions=predicted[rows], ids=rows)
    return cert.accept([0.9], predictions=[0])[0]


@quietly
def skipped_errors(rng):
    score = rng.random(10_000)
    right = rng.random(len(score)) < 0.8 + 0.19 * score
    return finished(score, right, skipping()).accept([0.78])[0]


@quietly
def withheld_errors(rng):
    score = rng.random(10_000)
    right = rng.random(len(score)) < 0.8 + 0.19 * score
    returned = right | (rng.random(len(score)) < 0.2)
    cert = sf.start(score, budget=1000)
    while returned[rows := cert.pick(score)].any():
        rows = rows[returned[rows]]
        cert = cert.update(score[rows], right[rows], ids=rows)
    return cert.accept([0.78])[0]


@quietly
def copies(rng):
    score = rng.random(600)
    right = rng.random(len(score)) < 0.8 + 0.149 * np.minimum(2 * score, 1)
    return finished(np.repeat(score, 10), np.repeat(right, 10), budget=2000).accept([0.95])[0]


WEAK = [
    ("a campaign whose top is 60% right", weak_top(0.6), WEAK_TOP),
    ("a campaign whose top is 88% right", weak_top(0.88), WEAK_TOP),
    ("the same with no ties", weak_top(0.88, tied=False), WEAK_TOP),
    ("a campaign whose lowest risks are weak", weak_lowest_risks, WEAK_TOP),
    ("a campaign with a weak class of ten", weak_class, OTHERS),
    ("a labeller who skips most errors", skipped_errors, OTHERS),
    ("a labeller who deletes most errors", withheld_errors, OTHERS),
    ("a pool with ten copies of each item", copies, OTHERS),
]
