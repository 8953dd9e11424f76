"""Fits whose floors alone would miss far too much, so that the limit sets every cut-off.

Each case fits once, and says whether more of the class is missed than the limit allows.
"""

from functools import cache, partial

import numpy as np

import surefloor as sf

ROWS = 1500
LIMIT = 0.2


def drawn(rng, count):
    """Class 1 is rare and hard to see. The risk ranks it a little, and `other` a little more."""
    risk = rng.random(count)
    other = rng.random(count)
    site = rng.integers(2, size=count)
    chance = 0.02 + 0.1 * risk + 0.3 * other**4 + 0.04 * site
    label = (rng.random(count) < chance).astype(int)
    return {"risk": risk, "other": other, "site": site, "label": label}


@cache
def _class_rows():
    rows = drawn(np.random.default_rng(99), 100_000)
    return {name: column[rows["label"] == 1] for name, column in rows.items()}


def proba(rows):
    """Class 1 is predicted only at the highest risks."""
    return np.column_stack([1 - 0.55 * rows["risk"], 0.55 * rows["risk"]])


def _too_many(decided):
    missed = (decided["decision"] == "accept") & (decided["prediction"] != 1)
    return missed.mean() > LIMIT


def _settings(delta):
    return {"target": 0.6, "delta": delta, "max_miss": {1: LIMIT}}


def on_risk(rng, delta, **columns):
    """`columns` names the column that each keyword takes."""

    def given(rows):
        return {keyword: {name: rows[name]} for keyword, name in columns.items()}

    rows = drawn(rng, ROWS)
    settings = _settings(delta)
    cert = sf.certify(rows["risk"], rows["label"], sf.Monotone(), **settings, **given(rows))
    new = _class_rows()
    return _too_many(cert.decide(new["risk"], **given(new)))


def on_outputs(rng, delta):
    rows = drawn(rng, ROWS)
    cert = sf.certify_outputs(proba(rows), rows["label"], **_settings(delta))
    return _too_many(cert.decide(proba(_class_rows())))


def with_a_ranking(rng, delta):
    def features(rows):
        return np.column_stack([rows["other"], rows["risk"]])

    rows = drawn(rng, 2 * ROWS)
    settings = _settings(delta) | {"features": features(rows), "per_class": False}
    cert = sf.certify_outputs(proba(rows), rows["label"], **settings)
    new = _class_rows()
    return _too_many(cert.decide(proba(new), features=features(new)))


def in_units(rng, delta):
    """A unit's rows share a label, and nearly a risk, though they lie in both groups."""
    rows = drawn(rng, ROWS)
    unit = np.repeat(np.arange(ROWS), 4)
    risk = rows["risk"][unit] + rng.normal(0, 1e-6, len(unit))
    site = np.arange(len(unit)) % 2
    settings = _settings(delta) | {"unit": unit, "by": site}
    cert = sf.certify(risk, rows["label"][unit], sf.Monotone(), **settings)
    new = _class_rows()
    return _too_many(cert.decide(new["risk"], by=new["site"]))


def thinned(rng, delta):
    rows = drawn(rng, 2 * ROWS)
    kept = rng.random(2 * ROWS) < np.where(rows["label"], 0.8, 0.4)
    settings = _settings(delta) | {"sampled": {0: 0.4, 1: 0.8}}
    cert = sf.certify(rows["risk"][kept], rows["label"][kept], sf.Monotone(), **settings)
    return _too_many(cert.decide(_class_rows()["risk"]))


CASES = {
    "a risk score": on_risk,
    "groups": partial(on_risk, by="site"),
    "weak segments": partial(on_risk, context="other"),
    "outputs, each class proven": on_outputs,
    "a learned ranking": with_a_ranking,
    "units in two groups": in_units,
    "rows kept by label": thinned,
}
