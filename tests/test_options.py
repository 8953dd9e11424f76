"""Every cell of the table in docs/options.md: each form and option, at each entry point."""

import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator

import surefloor as sf
import surefloor.distributed
from tests.export.engines import on_sqlite

pytestmark = [
    pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning"),
    pytest.mark.xdist_group("options"),
]
ROWS, CLASSES, TARGET = 1500, ["no", "yes"], 0.8


def drawn(seed):
    """A model that is nearly always right from a confidence of 0.75, and guesses below it."""
    rng = np.random.default_rng(seed)
    risk, desk = rng.uniform(0.01, 0.99, ROWS), rng.choice(list("abcdefgh"), ROWS)
    score = np.maximum(risk, 1 - risk)
    ok = rng.random(ROWS) < np.where(score > 0.75, np.where(desk == "a", 0.5, 0.995), 0.5)
    label = np.take(CLASSES, (risk > 0.5) == ok)
    table = {"score": score, "doubt": 1 - score, "other": rng.random(ROWS), "ok": ok}
    table |= {"p_no": 1 - risk, "p_yes": risk, "z_no": np.log(1 - risk), "z_yes": np.log(risk)}
    table |= {"label": label, "is_no": label == "no", "is_yes": label == "yes", "desk": desk}
    table |= {"site": rng.choice(["x", "y"], ROWS), "customer": np.arange(ROWS) % 1200}
    # A feature that tells more than the score, so that the learned ranking is the one kept.
    table["hint"] = rng.normal(size=ROWS) + 8 * (ok & (score > 0.65))
    dicts = [[{"label": "no", "score": 1 - r}, {"label": "yes", "score": r}] for r in risk]
    return pl.DataFrame(table | {"dicts": dicts, "no": 1 - risk, "yes": risk})


FIT, NEW, TRAINING = map(drawn, range(3))
PROBA = ["p_no", "p_yes"]


def column(table, names):
    if names == "dicts":
        return table[names].to_list()
    return table[names]


@dataclass(frozen=True)
class Case:
    flags: str
    new: str | list
    outcome: str | list
    options: dict = field(default_factory=dict)
    columns: dict = field(default_factory=dict)  # options that are columns of the table

    @property
    def form(self):
        return "scores" if self.outcome == "ok" else "risk" if self.new == "p_yes" else "outputs"

    @property
    def slack(self):
        """Between two shares accepted. That of whole units is above that of their rows."""
        return 0.05 if self.options.get("whole") else 0.03

    def given(self, table, *but, read=column):
        return {k: read(table, names) for k, names in self.columns.items() if k not in but}

    def asked(self, table, read=column):
        """What new rows need."""
        return self.given(table, None if self.options.get("whole") else "unit", read=read)

    def rows(self, table, read=column):
        return read(table, self.new), read(table, self.outcome)

    def fit(self, library=sf, read=column):
        call = {"scores": library.certify_scores, "outputs": library.certify_outputs}
        call["risk"] = lambda *rows, **given: library.certify(*rows, sf.Monotone("yes"), **given)
        given = self.options | self.given(FIT, read=read)
        return call[self.form](*self.rows(FIT, read), target=TARGET, **given)

    def decide(self, cert):
        return cert.decide(column(NEW, self.new), **self.asked(NEW))


def scores(flags, new, columns=None, **options):
    return Case(f"--correct ok {flags}", new, "ok", options, columns or {})


def outputs(flags="", columns=None, outcome="label", **options):
    options = {"classes": CLASSES} | options
    return Case(f"--label label --proba p_ {flags}", PROBA, outcome, options, columns or {})


def risk(flags="", columns=None, **options):
    flags = f"--label label --risk p_yes --positive yes {flags}"
    return Case(flags, "p_yes", "label", options, columns or {})


BY, UNIT, ADDITIVE = {"by": "site"}, {"unit": "customer"}, "--by site --combine additive"
SEVERAL = "--score score --score other", ["score", "other"]
LOGITS = {"classes": CLASSES, "kind": "logits"}
CASES = {
    "one score": scores("--score score", "score"),
    "several scores": scores(*SEVERAL),
    "a risk score": risk(),
    "probabilities": outputs(),
    "logits": Case("--label label --logits z_", ["z_no", "z_yes"], "label", LOGITS),
    "one-hot labels": outputs(outcome=["is_no", "is_yes"]),
    "Hugging Face dicts": Case("--label label --proba dicts", "dicts", "label"),
    "by": outputs("--by site", BY),
    "per_class": outputs("--per-class", per_class=True),
    "reverse": scores("--score doubt --reverse", "doubt", reverse=True),
    "unit": outputs("--unit customer", UNIT),
    "unit, with a risk score and by": risk("--unit customer --by site", UNIT | BY),
    "whole": outputs("--unit customer --whole", UNIT, whole=True),
    "max_miss": outputs("--max-miss yes=0.03", max_miss={"yes": 0.03}),
    "max_miss, with a risk score": risk("--max-miss yes=0.03", max_miss={"yes": 0.03}),
    "sampled": outputs("--sampled no=0.9 --per-class", sampled={"no": 0.9}, per_class=True),
    "shape": outputs("--shape unimodal", shape="unimodal"),
    "combine": outputs(ADDITIVE, BY, combine="additive"),
    "combine, with a risk score": risk(ADDITIVE, BY, combine="additive"),
    "combine, with several scores": scores(
        f"{SEVERAL[0]} {ADDITIVE}", SEVERAL[1], BY, combine="additive"
    ),
    "context": outputs("--context desk", {"context": ["desk"]}),
    "features": outputs("--features no,yes,hint", {"features": [*PROBA, "hint"]}),
    "features and reference": outputs(
        "--features no,yes --reference training.parquet",
        {"features": PROBA},
        reference=(TRAINING[PROBA], TRAINING["label"]),
    ),
    "meaning": scores("--score score --meaning 'it helped'", "score", meaning="it helped"),
    "model_id": outputs("--model-id v7", model_id="v7"),
}


@cache
def plain(name):
    cert = CASES[name].fit()
    decided = CASES[name].decide(cert)
    assert 0.1 < accepted(decided).mean() < 0.6
    return cert, decided


def accepted(decided):
    return (decided["decision"] == "accept").to_numpy()


def assert_same(name, cert, decided):
    expected, answers = plain(name)
    assert (cert.guarantee, cert.model_id) == (expected.guarantee, expected.model_id)
    # Near a risk of a half, the wrapper's floor is for its model's label, which may be the other.
    floors = (np.maximum(table["floor"].to_numpy(), 0.5) for table in (decided, answers))
    assert np.allclose(*floors)
    assert decided["decision"].equals(answers["decision"])


def outcome(case, table):
    return {"correct" if case.form == "scores" else "y": column(table, case.outcome)}


def by_campaign(name, case, run):
    """Its bound holds at every update, so it needs more rows to accept nearly the same ones."""
    table = pl.concat([FIT, TRAINING.with_columns(pl.col("customer") + ROWS)])
    risk = {"assumption": sf.Monotone("yes"), "classes": CLASSES} if case.form == "risk" else {}
    pool, given = column(table, case.new), case.given(table)
    cert = sf.start(pool, target=TARGET, **risk, **case.options, **given)
    cert = cert.update(*case.rows(table), ids=range(len(table)), **given)
    expected, answers = plain(name)
    assert cert.guarantee.event == expected.guarantee.event
    assert cert.guarantee.given == expected.guarantee.given.removesuffix("'s rows in that group")
    assert cert.model_id == expected.model_id
    assert (accepted(case.decide(cert)) == accepted(answers)).mean() > 0.8


class Echo(ClassifierMixin, BaseEstimator):
    """Its first two features are its probabilities."""

    classes_ = np.array(CLASSES)

    def fit(self, X, y):
        return self

    def predict_proba(self, X):
        return np.asarray(X)[:, :2]

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def by_wrapper(name, case, run):
    options = {k: v for k, v in case.options.items() if k not in ("classes", "reference")}
    options |= {"assumption": sf.Monotone("yes")} if case.form == "risk" else {}
    options["signals"] = "features" in case.given(FIT)
    model = sf.CertifiedClassifier(FrozenEstimator(Echo()), target=TARGET, **options)
    given = {"groups" if k == "unit" else k: v for k, v in case.given(FIT, "features").items()}
    labels = FIT[case.outcome].to_numpy()
    features = case.columns.get("features", PROBA)
    model.fit(FIT[features], labels, reference=case.options.get("reference"), **given)
    decided = model.decide(NEW[features], **case.given(NEW, "unit", "features"))
    assert_same(name, model.certificate_, decided)


def in_parts(table, names):
    if names == "dicts":
        rows = np.empty(len(table), dtype=object)
        rows[:] = table[names].to_list()
        return da.from_array(rows, chunks=ROWS // 2)
    return dd.from_pandas(table[names].to_pandas(), npartitions=2)


def by_dask(name, case, run):
    with dask.config.set(scheduler="synchronous"):
        cert = case.fit(surefloor.distributed, in_parts)
        given = case.asked(NEW, in_parts)
        floor = surefloor.distributed.floor(cert, in_parts(NEW, case.new), **given).compute()
    assert_same(name, cert, case.decide(cert).with_columns(floor=floor))


def by_commands(name, case, run):
    for stem, table in {"fit": FIT, "new": NEW, "training": TRAINING}.items():
        table.write_parquet(f"{stem}.parquet")
    run(f"fit fit.parquet {case.flags} --target {TARGET} -o m.sfc")
    run("score m.sfc new.parquet -o out.parquet")
    assert_same(name, sf.load("m.sfc"), pl.read_parquet("out.parquet"))


def checked(check, name, case, table):
    given = case.given(table) | outcome(case, table)
    return check(
        plain(name)[0], column(table, case.new), sampled=case.options.get("sampled"), **given
    )


def spoiled(table):
    swapped = {"is_no": "is_yes", "is_yes": "is_no", "ok": ~pl.col("ok")}
    return table.with_columns(pl.col("label").replace(CLASSES, CLASSES[::-1]), **swapped)


def by_audit(name, case, run):
    audit = checked(sf.audit, name, case, NEW)
    assert audit.verdict == "passed"
    assert audit.accepted_share == pytest.approx(accepted(plain(name)[1]).mean(), abs=case.slack)
    assert checked(sf.audit, name, case, spoiled(NEW)).verdict == "failed"


def by_monitor(name, case, run):
    assert not checked(sf.monitor, name, case, NEW).alarm
    assert checked(sf.monitor, name, case, spoiled(NEW)).alarm


def by_plan(name, case, run):
    form = {"risk": {"positive": "yes"}, "outputs": {"kind": "proba"}}.get(case.form, {})
    plan = sf.plan(*case.rows(FIT), target=TARGET, **(form | case.options), **case.given(FIT))
    share = plain(name)[0].accept(column(FIT, case.new), **case.asked(FIT)).mean()
    assert plan.accepted_share == pytest.approx(share, abs=case.slack)


def by_export(name, case, run):
    cert, answers = plain(name)
    rows = NEW.drop("dicts").with_columns(proba_no="p_no", proba_yes="p_yes")
    if isinstance(case.new, str) and case.new != "dicts":
        rows = rows.with_columns(score=case.new)
    found = on_sqlite(sf.export(cert, dialect="sqlite"), rows)
    assert found["floor"].to_list() == pytest.approx(answers["floor"].to_list(), abs=1e-6)
    assert found["decision"].equals(answers["decision"])


ENTRIES = {
    "start, update": by_campaign,
    "wrapper": by_wrapper,
    "Dask": by_dask,
    "commands": by_commands,
    "audit": by_audit,
    "monitor": by_monitor,
    "plan": by_plan,
    "export": by_export,
}


def cells():
    page = (Path(__file__).parents[1] / "docs" / "options.md").read_text().replace("`", "")
    head, *rows = (re.split(r" ?\| ?", line)[1:-1] for line in re.findall(r"(?m)^\| .*", page))
    assert (head[1:], [row[0] for row in rows]) == (list(ENTRIES), list(CASES))
    every = ((row[0], *cell) for row in rows for cell in zip(ENTRIES, row[1:], strict=True))
    return [cell for cell in every if cell[2] != "–"]


@pytest.mark.parametrize(("name", "entry", "mark"), cells())
def test_each_cell_agrees_with_the_plain_fit_or_is_refused(name, entry, mark, run):
    if mark == "✓":
        ENTRIES[entry](name, CASES[name], run)
        return
    # A reason, and then what to do.
    with pytest.raises(sf.InputError, match=r".{20}[;:] .{15}"):
        ENTRIES[entry](name, CASES[name], run)
