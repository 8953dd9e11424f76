"""Small certificates of every kind, each with fresh rows, and a reader for the page."""

import warnings
from dataclasses import dataclass, field
from functools import cache
from html.parser import HTMLParser

import numpy as np
import polars as pl

import surefloor as sf

ODD_NAMES = ["<script>alert(1)</script>", "$x^$", "_猫 & co"]


@dataclass(frozen=True)
class Case:
    certificate: sf.Certificate
    new: np.ndarray
    y: np.ndarray
    given: dict = field(default_factory=dict)
    about: dict = field(default_factory=dict)  # keywords of the audit alone

    def report(self, **more):
        return sf.report(self.certificate, self.new, self.y, **self.given, **self.about, **more)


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


def _units(rng):
    (score, right), new = scored(rng, 6000), scored(rng, 3000)
    certificate = sf.certify_scores(score, right, unit=np.arange(6000) // 2, target=0.9)
    return Case(certificate, *new, about={"unit": np.arange(3000) // 3})


def _sampled(rng):
    def draw(rows):
        risk = rng.beta(0.2, 1.5, rows)
        fraud = rng.random(rows) < risk
        kept = fraud | (rng.random(rows) < 0.1)
        return risk[kept], np.where(fraud, "fraud", "legit")[kept]

    rates, target = {"legit": 0.1}, {"fraud": 0.6, "legit": 0.95}
    certificate = sf.certify(*draw(40_000), sf.Monotone("fraud"), target=target, sampled=rates)
    return Case(certificate, *draw(20_000), about={"sampled": rates})


def _unimodal(rng):
    def draw(rows):
        score = rng.random(rows)
        chance = np.interp(score, [0, 0.4, 0.7, 1], [0.5, 0.99, 0.99, 0.7])
        return score, rng.random(rows) < chance, rng.choice(["a", "b"], rows)

    (score, right, by), (new, y, new_by) = draw(12_000), draw(3000)
    certificate = sf.certify_scores(score, right, by=by, shape="unimodal", target=0.9)
    return Case(certificate, new, y, {"by": new_by})


def people(rng, rows):
    """Two group columns. One value is rare, and in another the model is poor."""
    sex = rng.choice(["F", "M"], rows)
    region = rng.choice(["north", "south", "west", "isles"], rows, p=[0.5, 0.39, 0.1, 0.01])
    score, right = scored(rng, rows)
    right &= (region != "west") | (rng.random(rows) < 0.85)
    return score, right, {"sex": sex, "region": region}


def _columns(**settings):
    def make(rng):
        (score, right, by), (new, y, new_by) = people(rng, 4000), people(rng, 3000)
        if settings:  # leave one combination with no rows
            by["sex"][by["region"] == "isles"] = "F"
        certificate = sf.certify_scores(score, right, by=by, target=0.9, **settings)
        return Case(certificate, new, y, {"by": new_by})

    return make


def _several_scores(rng):
    def draw(rows):
        signals = rng.random((rows, 2))
        table = pl.DataFrame(signals, ["margin", "agreement"])
        return table, rng.random(rows) < 0.4 + 0.4 * signals.sum(axis=1)

    return Case(sf.certify_scores(*draw(6000), target=0.9), *draw(2000))


def _campaign(updates):
    def make(rng):
        (pool, right, by), (new, y, new_by) = people(rng, 8000), people(rng, 2000)
        by = by["region"]
        certificate = sf.start(pool, by=by, target=0.9, budget=1200)
        for _ in range(updates):
            rows = certificate.pick(pool, by=by)
            certificate = certificate.update(pool[rows], right[rows], ids=rows, by=by[rows])
        return Case(certificate, new, y, {"by": new_by["region"]})

    return make


def _logistic(rng):
    def draw(rows):
        points = rng.normal(size=(rows, 2))
        return points, np.where(rng.logistic(size=rows) < points @ [3, 1], "yes", "no")

    return Case(sf.certify(*draw(2000), sf.Logistic(), target=0.9), *draw(600))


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
    "units": _units,
    "sampled": _sampled,
    "unimodal": _unimodal,
    "meaning": lambda rng: _scores(rng, meaning="the label is in the top 3"),
    "columns": _columns(),
    "additive": _columns(combine="additive"),
    "several scores": _several_scores,
    "campaign": _campaign(4),
    "campaign with no labels": _campaign(0),
    "logistic": _logistic,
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

    @property
    def first(self):
        """The text of the first printed page."""
        return self.text.partition("Appendix")[0]

    def row(self, name):
        return next(row[1:] for row in self.rows if row[:1] == [name])
