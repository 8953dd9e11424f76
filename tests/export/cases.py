"""Certificates of every kind that exports, with rows on their edges and our answers for them."""

import warnings
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from functools import cache
from unicodedata import normalize

import numpy as np
import polars as pl
from scipy.special import softmax

import surefloor as sf
from surefloor.certificate import Policy, as_certificate, fit_of
from surefloor.scores.segments.conditions import Aside, Condition, Segment
from surefloor.scores.segments.context import PREDICTION, Kind
from surefloor.scores.segments.gate import WeakSegments
from surefloor.scores.segments.reading import Reading
from surefloor.scores.view import StepView
from surefloor.tables.recoding import parse_recodes, recoded

AWKWARD = ["it's", 'say "a"', "back\\slash\\", "two\nlines", "cr\r\nlf", "--; /* ?", "É", "a", "A"]
AWKWARD += ["b\v\f\ab", "NaN", "{0}"]
SPACES = [chr(code) for code in range(0x110000) if chr(code).isspace()]
BLANK = ["", *SPACES, "".join(SPACES), "NaT"]
ODD_NAME = "a \"b\" 'c' \\ \n;--"
BAD = [None, np.nan, np.inf, -np.inf, 60.0, -60.0, 1e308, -1e308, 0.0, -0.0, 5e-324]


@dataclass(frozen=True)
class Case:
    cert: sf.Certificate
    rows: pl.DataFrame
    numbers: tuple = ("score",)
    by: tuple = ()
    exact: bool = True  # unless another engine's exponentials may differ
    context: tuple = ()

    def as_float32(self):
        with np.errstate(over="ignore"):
            single = self.rows.with_columns(pl.col(self.numbers).cast(pl.Float32))
        first = single[self.numbers[0]].to_numpy()
        near = (np.nextafter(first, np.float32(side)) for side in (-np.inf, np.inf))
        moved = [single.with_columns(pl.Series(self.numbers[0], values)) for values in near]
        return replace(self, rows=pl.concat([single, *moved]))

    def answers(self):
        recodes = parse_recodes(dict(fit_of(self.cert).header.columns).get("recode", ()))
        rows = self.rows.with_columns(
            recoded(self.rows[name], own) for name, own in recodes.items()
        )
        rows = rows.with_columns(pl.col(self.numbers).cast(pl.Float64, strict=False))
        query = {"by": rows.select(self.by)} if self.by else {}
        if self.context:
            query["context"] = rows.select(self.context)
        if "prediction" in rows.columns:
            query["predictions"] = rows["prediction"]
        with warnings.catch_warnings(action="ignore"):
            return self.cert.decide(rows.select(self.numbers).to_numpy(), **query)


def _edges(cert):
    """Each group's key and scores: its edges, the ends of the range, and the floats beside them."""
    view = Policy.of(fit_of(cert)).view(StepView)
    profile = view.curves.profile
    width = profile.edges[-1] - profile.lowest
    for group in range(len(view.curves.groups)):
        own = [s.direction * s.steps.edge[s.steps.of_group(group)] for s in view.sides]
        own += [
            side.direction * np.array([zone.start, zone.end])
            for side in view.sides
            for zone in side.lowered
        ]
        edges = view.sign * np.concatenate(
            [*own, [profile.lowest - width, profile.edges[-1] + width], profile.limits]
        )
        beside = [np.nextafter(edges, side) for side in (-np.inf, np.inf)]
        yield view.curves.groups.key(group), np.concatenate([edges, *beside]).tolist()


def _on_scores(cert, by=()):
    rows = []
    for place, ((group, predicted), scores) in enumerate(_edges(cert)):
        key = dict(zip(by, getattr(group, "parts", [group]), strict=False))
        key |= {} if predicted is None else {"prediction": predicted}
        rows += [{"score": score, **key} for score in scores + BAD * (place == 0)]
    for name, known in key.items():
        others = [77_777, *[np.nan, np.inf, -np.inf] * isinstance(known, float)]
        if isinstance(known, str):
            others = ["unseen", "\u200b", "\ufeff", *BLANK, *(s + known + s for s in SPACES)]
        others = [] if isinstance(known, bool) else others
        rows += [key | {"score": 0.99, name: other} for other in (None, *others)]
    return Case(cert, pl.DataFrame(rows, infer_schema_length=None), by=by)


def _on_outputs(cert, matrix, names, **columns):
    """The rows of a fit hold its edges."""
    rows = pl.DataFrame(matrix, names, orient="row").with_columns(**columns)
    spoiled = [rows[:3].with_columns(pl.lit(bad, pl.Float64).alias(names[-1])) for bad in BAD]
    tied = rows[:3].with_columns(pl.lit(1 / len(names)).alias(name) for name in names)
    return Case(cert, pl.concat([rows, *spoiled, tied]), tuple(names), ("by",) * ("by" in columns))


def _sample(rows=3000):
    rng = np.random.default_rng(0)
    score = rng.random(rows)
    return rng, score, rng.random(rows) < 0.6 + score / 2


def scores():
    _, score, right = _sample()
    return _on_scores(sf.certify_scores(score, right))


def reversed_and_tiny():
    _, score, right = _sample()
    return _on_scores(sf.certify_scores(10.0 ** (-300 * score), right, reverse=True))


def log_probabilities():
    _, score, right = _sample()
    return _on_scores(sf.certify_scores(np.log(score), right))


def huge():
    _, score, right = _sample()
    return _on_scores(sf.certify_scores(10.0 ** (300 * score), right))


def one_score():
    return _on_scores(sf.certify_scores([0.0] * 100, [True] * 100, reverse=True))


def unimodal():
    rng, score, _ = _sample(10_000)
    right = rng.random(len(score)) < 1 - 2 * (score - 0.6) ** 2
    return _on_scores(sf.certify_scores(score, right, shape="unimodal", target=0.9))


def awkward_groups():
    rng, score, right = _sample(1500)
    by = rng.choice(AWKWARD, len(score))
    return _on_scores(sf.certify_scores(score, right, by=by, target=0.8), ("by",))


def thousand_groups():
    _, score, right = _sample(8000)
    by = np.arange(len(score)) % 1000
    return _on_scores(sf.certify_scores(score, right, by=by, target=0.15), ("by",))


def per_class():
    rng, score, right = _sample()
    predicted, by = rng.choice(["x", "y"], len(score)), rng.random(len(score)) < 0.5
    cert = sf.certify_scores(
        score, right, predictions=predicted, by=by, target={"x": 0.8, "y": 0.9}
    )
    return _on_scores(cert, ("by",))


def whole_floats():
    """Engines spell these with an exponent, a fraction or a sign."""
    rng, score, right = _sample(400)
    by = rng.choice([-0.0, 0.5, 1e7, 123456789012.0], len(score))
    return _on_scores(sf.certify_scores(score, right, by=by, target=0.7), ("by",))


def any_prediction():
    """The floors do not depend on the prediction, but a row must have one."""
    one = scores()
    fit = fit_of(one.cert)
    claim = replace(fit.claim, reader=replace(fit.reader, own_predictions=True))
    cert = as_certificate(replace(fit, claim=claim))
    given = pl.DataFrame({"prediction": [None, "x", "nan", *BLANK], "score": 0.99})
    return Case(
        cert, pl.concat([one.rows.with_columns(prediction=pl.lit("y")), given], how="diagonal")
    )


def additive():
    rng, score, right = _sample(500)
    by = {"sex": rng.choice(["F", "M"], len(score)), ODD_NAME: rng.choice([0.5, 2.0], len(score))}
    cert = sf.certify_scores(score, right, by=by, combine="additive", target=0.8)
    return _on_scores(cert, tuple(by))


def updated():
    _, score, right = _sample()
    return _on_scores(sf.start(score, target=0.9).update(score, right, ids=range(len(score))))


def risk():
    rng, score, _ = _sample()
    y = np.where(rng.random(len(score)) < 2 * score - 0.5, "fraud", "ok")
    by, target = rng.integers(2, size=len(score)), {"fraud": 0.8, "ok": 0.95}
    return _on_scores(sf.certify(score, y, sf.Monotone("fraud"), by=by, target=target), ("by",))


def _model(classes, rows=1500):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(rows, classes)) * (4 if classes < 10 else 12)
    return rng, logits, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def probabilities():
    rng, logits, y = _model(3)
    proba, by = softmax(logits, axis=1), rng.integers(2, size=len(y))
    cert = sf.certify_outputs(proba, y, per_class=True, by=by, target=0.8)
    return _on_outputs(cert, proba, ["proba_0", "proba_1", "proba_2"], by=by)


def many_classes():
    _, logits, y = _model(101, 100)
    proba = softmax(logits, axis=1)
    cert = sf.certify_outputs(proba, y, target=0.7)
    return _on_outputs(cert, proba, [f"proba_{place}" for place in range(101)])


def thousand_classes(kind):
    """For the benchmarks only. The logits come with predictions of their own."""
    rng, matrix, y = _model(1000, 100)
    own = np.where(rng.random(len(y)) < 0.1, y, matrix.argmax(axis=1)) if kind == "logits" else None
    given = {} if own is None else {"prediction": pl.Series([None, 1000, *own[2:].tolist()])}
    matrix = softmax(matrix, axis=1) if kind == "proba" else matrix
    cert = sf.certify_outputs(matrix, y, kind=kind, predictions=own, target=0.7)
    return _on_outputs(cert, matrix, [f"{kind}_{place}" for place in range(1000)], **given)


def own_predictions():
    _, logits, y = _model(3)
    proba, predicted = softmax(logits, axis=1), (logits + np.eye(3)[0]).argmax(axis=1)
    cert = sf.certify_outputs(proba, y, predictions=predicted, target=0.8)
    given = pl.Series([None, 9, *predicted[2:].tolist()])
    return _on_outputs(cert, proba, ["proba_0", "proba_1", "proba_2"], prediction=given)


def sigmoid():
    _, logits, y = _model(2)
    proba = softmax(logits, axis=1)[:, 1:]
    return _on_outputs(sf.certify_outputs(proba, y, target=0.9), proba, ["proba_1"])


def logits():
    _, matrix, y = _model(3)
    cert = sf.certify_outputs(matrix, y, kind="logits", per_class=True, target=0.8)
    return replace(_on_outputs(cert, matrix, ["logits_0", "logits_1", "logits_2"]), exact=False)


def one_logit():
    _, matrix, y = _model(2)
    matrix = np.diff(matrix)
    cert = sf.certify_outputs(matrix, y, kind="logits", target=0.9)
    return replace(_on_outputs(cert, matrix, ["logits_1"]), exact=False)


def low_class_target():
    """Where both labels have a floor, the lower one may be the one that reaches its target."""
    rng, score, _ = _sample()
    y = (rng.random(len(score)) < score).astype(int)
    return _on_scores(sf.certify(score, y, sf.Monotone(), target={0: 0.95, 1: 0.2}))


def additive_risk():
    rng, score, _ = _sample(500)
    y, by = rng.random(len(score)) < 2 * score - 0.5, rng.choice(["F", "M"], len(score))
    cert = sf.certify(score, y.astype(int), sf.Monotone(), by=by, combine="additive", target=0.7)
    return _on_scores(cert, ("by",))


def _several(rows=1500, **options):
    """Some rows tie at the best end of every score."""
    rng, score, _ = _sample(rows)
    top = score > 0.98 - 0.18 * (not options)
    scores = {"a": np.where(top, 0, 1 - score), "b": np.where(top, 9, rng.normal(4 * score, 1.5))}
    # The second score must add much, or the fit would keep the first alone, and export no ranking.
    right = rng.random(rows) < 0.05 + 0.35 * scores["b"]
    if by := ("by",) * bool(options.get("combine")):
        options["by"] = rng.integers(2, size=rows)
    cert = sf.certify_scores(pl.DataFrame(scores), right, reverse=True, target=0.75, **options)
    new = pl.DataFrame(scores).with_columns(**{name: options[name] for name in by})[:500]
    new = new.with_columns(pl.col("a") * 1.01)  # the rows of the fit are its edges
    spoiled = [
        new[:2].with_columns(pl.lit(bad, pl.Float64).alias(name)) for bad in BAD for name in scores
    ]
    return Case(cert, pl.concat([new, *spoiled]), tuple(scores), by, exact=False)


def several_scores():
    return _several()


def several_additive():
    return _several(1000, combine="additive")


def several_with_one_peak():
    return _several(shape="unimodal")


def too_few_rows_to_rank():
    return replace(_several(45), exact=True)


def _recoding(one, *texts):
    columns = (*fit_of(one.cert).header.columns, ("recode", texts))
    return replace(one, cert=as_certificate(fit_of(one.cert).with_header(columns=columns)))


def recoded_columns():
    one = _recoding(case("per_class"), "score:0=0.99,1=0,0.5=", "prediction:x=y,y=x,z=x,w=,v=u,=x")
    rows = pl.DataFrame({"score": [0.0, 1.0, 0.5, 0.9]}).join(
        pl.DataFrame({"by": True, "prediction": [*"xyzwvuX", " z"]}), how="cross"
    )
    return replace(one, rows=pl.concat([one.rows, rows]))


TEXTS = ["Zürich", "ΟΔΟΣ", "Москва", "Việt", "한국", "kiosk", "İzmir", "it's"]
TEXTS += ["Αττική", "Středočeský kraj", "Ανατολική Μακεδονία και Θράκη", "123456789012345678"]
DAY = datetime(2024, 2, 29, tzinfo=UTC).timestamp()
CONDITIONS = [
    *([Condition("text", Kind.TEXT, text)] for text in TEXTS),
    *([Condition("text", Kind.TEXT, word=word)] for word in ("freeze", "příliš")),
    [Condition("code", Kind.NUMBER, "7")],
    [Condition("code", Kind.MISSING), Condition("amount", Kind.NUMBER, high=0.0)],
    [Condition("amount", Kind.NUMBER, low=float(np.float32(0.1)), high=3.0)],
    [Condition("day", Kind.DATE, low=DAY, high=DAY + 86_401)],
    [Condition("day", Kind.DATE, high=0.0)],
]
KINDS = {
    "text": (Kind.MISSING, Kind.TEXT),
    "code": (Kind.MISSING, Kind.NUMBER),
    "amount": (Kind.NUMBER,),
    "day": (Kind.MISSING, Kind.DATE),
}
WORDS = {"day": ("soon",)}
USUAL = {"text": "web", "code": "3", "amount": 5.0, "day": "2020-01-01"}
CELLS = {
    "text": [
        *(normalize(form, f" {case(text)}\t") for text in TEXTS for form in ("NFC", "NFD")
          for case in (str, str.upper, str.lower)),
        "\u212aiosk", "Vi\xea\u0323t", "Киев", "kiosks", "risk-of-it", "12", "2020-01-01", None,
        "N/A", "Please FREEZE it", "(freeze)", "freezer", "anti-freeze_", "PŘÍLIŠ horko", "3,5",
        "1.2.3", "18-25", "e880", "9 000,5", "５", "123456789012345679", "?",
    ],
    "code": [
        "7", "7.0", "07", "+7", "0.7E1", "7.", "70", "7d", "7_0", "0x7", "TRUE", "1e999", "NA",
        None, "700%", "7,0", "5%0", "$7", "7,000", "-", "1,2,3",
    ],
    "amount": [0.1, float(np.float32(0.1)), 3.0, float(np.nextafter(3, 0)), -1.0, *BAD],
    "day": [
        "2024-02-28 23:59:59.9999", "2024-02-29", "2024-02-29T00:00", "2024-03-01T00:00:00.9Z",
        "2024-03-01 00:00:01+00:00", "1969-12-31", "2023-02-29", "2020-04-31", "0000-01-01", "soon",
        "20240229", "NaT", None, "later", "25/09/1980",
    ],
}  # fmt: skip


def _gated(one, found, kinds, positive=None):
    asides = tuple(Aside(Segment(tuple(own)), *where, 10, 1) for own, *where in found)
    fit = fit_of(one.cert)
    readings = {
        name: Reading(seen, WORDS.get(name, ()), long_codes=Kind.TEXT in seen)
        for name, seen in kinds.items()
    }
    fit = replace(fit, parts=(*fit.parts, WeakSegments(asides, readings, positive, grouped=True)))
    return replace(one, cert=as_certificate(fit), context=tuple(kinds))


def weak_segments():
    rows = [USUAL | {name: cell} for name, own in CELLS.items() for cell in own]
    rows += [USUAL | {"code": None, "amount": amount} for amount in (-1.0, 0.0)]
    rows = pl.DataFrame(rows).join(pl.DataFrame({"score": [0.99, 0.1, 60.0, None]}), how="cross")
    return replace(_gated(case("scores"), [(own, 0, 1) for own in CONDITIONS], KINDS), rows=rows)


def weak_sides():
    """Each group and each label has its own segments, on a column that is recoded."""
    found = [
        ([Condition("code", Kind.NUMBER, str(2 * group + (side > 0)))], group, side)
        for group in (0, 1)
        for side in (-1, 1)
    ]
    one = _gated(case("risk"), found, {"code": (Kind.NUMBER,)}, positive=0)
    rows = one.rows[::7].join(pl.DataFrame({"code": [0, 1, 2, 3, 8, 9]}), how="cross")
    return _recoding(replace(one, rows=rows), "code:8=1,1=8,9=")


def weak_predictions():
    """A real search, which finds that the outputs' second class is weak at one source."""
    rng, logits, y = _model(3, 3000)
    proba, source = softmax(logits, axis=1), rng.choice(["web", "fax"], len(y))
    y = np.where((source == "fax") & (proba.argmax(axis=1) == 1), 0, y)
    cert = sf.certify_outputs(proba, y, context={"source": source}, target=0.8)
    assert PREDICTION in str(cert.guarantee)
    one = _on_outputs(cert, proba[:500], ["proba_0", "proba_1", "proba_2"], source=source[:500])
    return replace(one, context=("source",))


def _with_predictions(cert, predictions):
    scores = pl.DataFrame({"score": [0.99, 0.1, 60.0, None]})
    return Case(cert, scores.join(pl.DataFrame({"prediction": predictions}), how="cross"))


def weak_class():
    """The predictions are a closed set, and one of them is often wrong."""
    rng, score, right = _sample()
    predicted = rng.choice(["a", "b", "c", "1"], len(score), p=[0.4, 0.3, 0.26, 0.04])
    right &= (predicted != "1") | (rng.random(len(score)) < 0.4)
    cert = sf.certify_scores(score, right, predictions=predicted, target=0.8)
    return _with_predictions(cert, ["a", " b", "A", "1", "1.0", "true", "ERROR", "", None])


def weak_free_text():
    """Any prediction is accepted but two, in whatever spelling."""
    rng, score, right = _sample()
    predicted = np.array([f"value {row}" for row in range(len(score))])
    predicted[:200] = rng.choice(["0", "néant"], 200)
    right[:200] &= rng.random(200) < 0.3
    cert = sf.certify_scores(score, right, predictions=predicted, target=0.8)
    spellings = ["0", "0.00", "-0", "fAlse", "néant", normalize("NFD", "néant")]
    return _with_predictions(cert, ["new", "10", "néants", *spellings])


def weak_output_class():
    """The second class is weak, and the fit never predicted the last."""
    rng, logits, y = _model(6, 3000)
    proba = softmax(logits - 99 * np.eye(6)[5], axis=1)
    top = proba.argmax(axis=1)
    y = np.where(rng.random(len(y)) < np.where(top == 1, 0.5, 0.97), top, (top + 1) % 6)
    cert = sf.certify_outputs(proba, y, target=0.8)
    rows = np.vstack([proba[:300], proba[:300, ::-1]])
    return _on_outputs(cert, rows, [f"proba_{place}" for place in range(6)])


def _weak_at_the_top():
    rng, score, right = _sample()
    return score, right & ((score < 0.97) | (rng.random(len(score)) < 0.7))


def weak_top():
    return _on_scores(sf.certify_scores(*_weak_at_the_top(), target=0.85))


def weak_bottom():
    score, right = _weak_at_the_top()
    return _on_scores(sf.certify_scores(-score, right, reverse=True, target=0.85))


def weak_top_of_a_risk():
    """The lowest risks are less often negative than those above them."""
    rng, score, right = _sample()
    right &= (score < 0.95) | (rng.random(len(score)) < 0.87)
    risk = np.append(-score, score[:500] + 1)
    return _on_scores(sf.certify(risk, np.append(~right, [1] * 500), sf.Monotone(), target=0.9))


def weak_units():
    """A twentieth of the units have 50 rows each, which are right only at high scores."""
    rng = np.random.default_rng(0)
    unit = np.append(np.arange(1900), np.repeat(np.arange(1900, 2000), 50))
    score = rng.random(len(unit))
    right = rng.random(len(unit)) < np.where((unit >= 1900) & (score < 0.7), 0.75, 0.998)
    return _on_scores(sf.certify_scores(score, right, unit=unit, target=0.95))


_MAKERS = (
    scores, reversed_and_tiny, log_probabilities, huge, one_score, unimodal, awkward_groups,
    thousand_groups, per_class, whole_floats, any_prediction, additive, updated, risk,
    probabilities, many_classes, own_predictions, sigmoid, logits, one_logit, low_class_target,
    additive_risk, several_scores, several_additive, several_with_one_peak, too_few_rows_to_rank,
    recoded_columns, weak_segments, weak_sides, weak_predictions, weak_class, weak_free_text,
    weak_output_class, weak_top, weak_bottom, weak_top_of_a_risk, weak_units,
)  # fmt: skip
NAMES = [make.__name__ for make in _MAKERS]


@cache
def case(name):
    with warnings.catch_warnings(action="ignore", category=sf.SurefloorWarning):
        return _MAKERS[NAMES.index(name)]()


# Columns whose type an engine sees, and the reason that each row must get.
TYPED = {
    "decimal groups": (
        "whole_floats",
        pl.Series("by", ["10000000.00", "0.00", "10000000.01"]).cast(pl.Decimal(12, 2)),
        ["", "", "unseen group"],
    ),
    "integer groups": ("whole_floats", pl.Series("by", [10**7, 1]), ["", "unseen group"]),
    "float predictions": (
        "any_prediction",
        pl.Series("prediction", [1.0, 0.5, np.nan, np.inf, -np.inf]),
        ["", "", *["bad value"] * 3],
    ),
    "NaN is not the text NaN": ("awkward_groups", pl.Series("by", [np.nan]), ["bad value"]),
    "dates": (
        "weak_segments",
        pl.Series("day", [date(2024, 2, 29), date(2024, 3, 2), None]),
        ["weak segment", "", ""],
    ),
    "times": (
        "weak_segments",
        pl.Series("day", [datetime(2024, 3, 1, 0, 0, 0, 999_999), datetime(2024, 3, 1, 0, 0, 1)]),
        ["weak segment", ""],
    ),
    "dates that were cut short": (
        "weak_segments",
        pl.Series("day", ["2024-03-2", "2024-03-02 10:3", "2024-03-02t", "2024-03-02 10:00:00123"]),
        ["bad value"] * 4,
    ),
    "a time in another zone": (
        "weak_segments",
        pl.Series("day", ["2024-02-28T23:00:00-05:00"]),
        ["bad value"],
    ),
    "float32 context": (
        "weak_segments",
        pl.Series("amount", [0.1, 0.09], pl.Float32),
        ["weak segment", ""],
    ),
    "boolean context": ("weak_segments", pl.Series("amount", [True, False]), ["weak segment", ""]),
    "a recoded number, respelled": (
        "recoded_columns",
        pl.Series("score", ["0", "1", "1.00", "word"]),
        ["", "low floor", "bad value", "bad value"],
    ),
    "text scores": (
        "scores",
        pl.Series("score", ["0.99", "9.9e-1", "NA", "", "NaN", "1e999", "0.9_9"]),
        ["", "", *["bad value"] * 5],
    ),
}


def typed(name):
    base, column, reasons = TYPED[name]
    usual = USUAL | {"score": 0.99, "by": True, "prediction": "x"}
    usual = {name: usual[name] for name in case(base).rows.columns}
    rows = pl.DataFrame([usual] * len(column)).with_columns(column)
    return case(base), rows, reasons


def disagreements(one, found):
    """How many rows have a higher floor or are wrongly accepted, and how many differ at all."""
    ours = one.answers()
    assert len(found) == len(ours)
    wrongly = (found["decision"] == "accept") & (ours["decision"] == "review")
    higher = (found["floor"] > ours["floor"]) | wrongly
    same = [found[name].eq_missing(ours[name]) for name in ("floor", "decision", "reason")]
    if "prediction" in found.columns and "prediction" not in one.rows.columns:
        unused = found["reason"].is_in(["bad value", "unseen group"])
        same.append(found["prediction"].eq_missing(ours["prediction"]) | unused)
    return higher.sum(), int((~np.all(same, axis=0)).sum())
