"""Small certificates of every kind, each with fresh rows, and a reader for the page."""

import warnings
from dataclasses import dataclass, field
from functools import cache
from html.parser import HTMLParser

import numpy as np

import surefloor as sf

ODD_NAMES = ["<script>alert(1)</script>", "$x^$", "_猫 & co"]


@dataclass(frozen=True)
class Case:
    certificate: sf.Certificate
    new: np.ndarray
    y: np.ndarray
    given: dict = field(default_factory=dict)

    def report(self):
        return sf.report(self.certificate, self.new, self.y, **self.given)


def scored(rng, rows):
    score = rng.beta(4, 0.6, rows)
    return score, rng.random(rows) < score


def _featured(rng, rows, width):
    points = rng.random((rows, width))
    return points, np.where(rng.random(rows) < points[:, 0], "yes", "no")


def _outputs(rng, rows):
    logits = rng.normal(0, 5, (rows, 2))
    return logits, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def _scores(rng, **settings):
    return Case(sf.certify_scores(*scored(rng, 4000), **settings), *scored(rng, 2000))


def _reversed_groups(rng):
    (score, right), (new, y) = scored(rng, 6000), scored(rng, 3000)
    by = rng.choice(ODD_NAMES, 6000)
    certificate = sf.certify_scores(1 - score, right, by=by, reverse=True, target=0.9)
    return Case(certificate, 1 - new, y, {"by": rng.choice([*ODD_NAMES, "unseen"], 3000)})


def _logits_per_class(rng):
    certificate = sf.certify_outputs(*_outputs(rng, 4000), kind="logits", target={0: 0.9, 1: 0.95})
    return Case(certificate, *_outputs(rng, 1000))


def _risk(rng):
    def draw(rows):
        risk = rng.beta(0.3, 0.6, rows)
        return risk, np.where(rng.random(rows) < risk, ODD_NAMES[1], ODD_NAMES[2])

    target = {ODD_NAMES[1]: 0.8, ODD_NAMES[2]: 0.95}
    return Case(sf.certify(*draw(6000), sf.Monotone(ODD_NAMES[1]), target=target), *draw(2000))


def _signals(rng):
    def draw(rows):
        logits, y = _outputs(rng, rows)
        return np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True), y, logits

    (proba, y, features), (new, new_y, new_features) = draw(2000), draw(500)
    certificate = sf.certify_outputs(
        proba, y, features=features, reference=_outputs(rng, 200), target=0.9
    )
    return Case(certificate, new, new_y, {"features": new_features})


def _on_features(assumption, width, rows=4000, target=0.6):
    def make(rng):
        certificate = sf.certify(*_featured(rng, rows, width), assumption, target=target)
        return Case(certificate, *_featured(rng, 600, width))

    return make


def _noise_free(assumption, width):
    def make(rng):
        points = rng.random((600, width))
        points[:, 0] += points[:, 0] > 0.5
        y = points[:, 0] > 1
        return Case(sf.certify(points[:60], y[:60], assumption), points[60:], y[60:])

    return make


MAKERS = {
    "scores": _scores,
    "no target": lambda rng: _scores(rng, target=None),
    "nothing accepted": lambda rng: _scores(rng, target=0.9999),
    "reversed groups": _reversed_groups,
    "logits per class": _logits_per_class,
    "risk": _risk,
    "signals": _signals,
    "grid": _on_features(sf.Grid(1.0, 0.125), 1, 100_000, 0.5),
    "lipschitz 1": _on_features(sf.Lipschitz(1.0), 1),
    "lipschitz 2": _on_features(sf.Lipschitz(1.0), 2),
    "lipschitz 3": _on_features(sf.Lipschitz([1.0, 0.0, 0.1]), 3),
    "margin": _noise_free(sf.Margin(0.15), 2),
    "realizable": _noise_free(sf.Realizable("boxes"), 3),
}


@cache
def case(name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sf.SurefloorWarning)  # a fit's notes
        return MAKERS[name](np.random.default_rng(0))


@cache
def labelled_report(name):
    return case(name).report()


class Page(HTMLParser):
    """What a browser would show: the text, the tags, and the rows of the tables."""

    def __init__(self, html):
        super().__init__()
        self.text, self.tags, self.links, self.rows = "", set(), [], []
        self._in_cell = False
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]
        if tag == "tr":
            self.rows.append([])
        if tag == "td":
            self.rows[-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell &= tag != "td"

    def handle_data(self, data):
        self.text += data
        if self._in_cell:
            self.rows[-1][-1] += data

    def row(self, name):
        return next(row[1:] for row in self.rows if row[:1] == [name])
