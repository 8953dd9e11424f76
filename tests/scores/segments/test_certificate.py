import pickle

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import surefloor as sf
from surefloor import distributed
from surefloor.certificate import fit_of
from surefloor.cli import main
from surefloor.scores.evidence.bins import Bins
from surefloor.scores.evidence.steps import band
from surefloor.scores.segments import context as limits
from surefloor.scores.segments.context import as_context
from surefloor.scores.segments.descent import descend

pytestmark = pytest.mark.filterwarnings("ignore::surefloor.SurefloorWarning")


def table(seed, rows=3000):
    """Rows from the fax are 30% right at every score."""
    rng = np.random.default_rng(seed)
    source = rng.choice(["web", "app", "post", "fax"], rows, p=[0.4, 0.3, 0.2, 0.1])
    score = rng.random(rows)
    ok = rng.random(rows) < np.where(source == "fax", 0.3, 0.85 + 0.15 * score)
    columns = {"source": source, "age": rng.normal(40, 9, rows).round(1), "score": score, "ok": ok}
    return pl.DataFrame(columns | {"site": rng.integers(2, size=rows)})


OLD, NEW = table(0), table(1)
FAX = (NEW["source"] == "fax").to_numpy()


def fit(rows=OLD, **options):
    options = {"context": rows["source", "age"], "target": 0.9} | options
    return sf.certify_scores(options.pop("score", rows["score"]), rows["ok"], **options)


@pytest.fixture(scope="module")
def cert():
    return fit()


def test_it_sets_the_segment_aside_and_says_so(cert):
    assert fit(context=None).accept(NEW["score"]).mean() < 0.25
    assert fit(context=None).segments.shape == (0, 3)
    ((text, rows, right),) = cert.segments.rows()
    assert text == "source is 'fax'"
    assert rows > 100
    assert right < 0.4
    assert f"in no weak segment ({text})" in str(cert.guarantee)
    decided = pickle.loads(pickle.dumps(cert)).decide(NEW["score"], context=NEW["source"])
    assert np.array_equal(decided["reason"] == "weak segment", FAX)
    assert decided["floor"].to_numpy()[FAX].max() == 0
    assert (decided["decision"] == "accept").mean() > 0.3
    assert text in str(cert.explain(0.99, context={"source": " FAX"}))
    assert sf.audit(cert, NEW["score"], correct=NEW["ok"], context=NEW).verdict == "passed"
    assert text in sf.report(cert, NEW["score"], correct=NEW["ok"], context=NEW).html.replace(
        "&#x27;", "'"
    ).replace("&#39;", "'")
    sf.monitor(cert, NEW["score"], correct=NEW["ok"], context=NEW)


def test_new_rows_need_the_named_columns_in_a_known_form(cert):
    with pytest.raises(sf.InputError, match="need context="):
        cert.floor([0.9])
    with pytest.raises(sf.InputError, match="lacks the column 'source'"):
        cert.floor([0.9], context={"age": [3]})
    decided = cert.decide([0.99] * 3, context={"source": ["pigeon", None, 4]})
    assert decided["reason"].to_list() == ["", "bad value", "bad value"]


def test_the_other_floors_come_from_fresh_rows_at_their_share(cert):
    score, hit = OLD["score"].to_numpy(), OLD["ok"].to_numpy()
    end = descend(score, hit, as_context(OLD["source", "age"], 3000), 0.9, 0.045, 0)
    assert end.share < 0.5
    fresh = end.fresh[np.argsort(score[end.fresh])]
    bins = Bins(score[fresh], score[fresh], np.ones(len(fresh), int), hit[fresh] * 1)
    _, stops, bounds = band(*bins.running_totals(), 0.005 * end.share)
    at = np.linspace(0, 1, 50)
    best = [bounds[score[fresh][stops - 1] <= s].max(initial=0.9 * (s >= end.edge)) for s in at]
    assert cert.floor(at, context={"source": "web"}) == pytest.approx(best)
    assert (cert.ceiling(at, context={"source": "web"}) >= 0.85 + 0.15 * at).all()


def test_groups_units_and_several_scores_keep_it_whatever_the_order():
    second = (OLD["score"] + np.random.default_rng(7).random(3000)).alias("second")
    rows = OLD.with_columns(second, unit=np.arange(3000) // 9 * 8 + np.arange(3000) % 8)
    one, other = (
        fit(own, score=own["score", "second"], by=own["site"], unit=own["unit"], target=0.8)
        for own in (rows, rows.sort("ok"))
    )
    assert {f"source is 'fax' in group {site}" for site in (0, 1)} <= set(one.segments["segment"])
    assert fit_of(one).identity == fit_of(other).identity


def test_sampled_rows_are_tested_at_the_tilted_target():
    """With half of the misses dropped, rows that are 88% right look 94% right."""
    rng = np.random.default_rng(0)
    y, fax = rng.random(6000) < 0.88, rng.random(6000) < 0.1
    kept = (y := y & ~fax) | (rng.random(6000) < 0.5)
    rows = rng.random(6000)[kept], y[kept], sf.Monotone()
    for sampled, target, accepts in (None, 0.9, True), (0.5, 0.9, False), (0.5, 0.8, True):
        rates = sampled and {False: sampled}
        cert = sf.certify(*rows, context={"fax": fax[kept]}, target=target, sampled=rates)
        assert cert.accept([0.9], context={"fax": [False]})[0] == accepts


def test_each_label_of_a_risk_score_has_its_own_segments():
    rng = np.random.default_rng(0)
    risk, shop = rng.random(4000), rng.choice(list("abcdef"), 4000)
    chance = np.where(
        risk > 0.5, np.where(shop == "a", 0.5, 0.98), np.where(shop == "b", 0.5, 0.02)
    )
    cert = sf.certify(
        risk, rng.random(4000) < chance, sf.Monotone(), context={"shop": shop}, target=0.9
    )
    cert, new = pickle.loads(pickle.dumps(cert)), {"context": {"shop": list("abab")}}
    assert cert.accept([0.1, 0.1, 0.9, 0.9], **new).tolist() == [True, False, False, True]
    assert (cert.class_floors([0.1, 0.1, 0.9, 0.9], **new) >= 0.9).sum(axis=0).tolist() == [1, 1]
    assert (cert.ceiling([0.1, 0.1, 0.9, 0.9], **new) == 1).all()
    assert "shop is 'a', for the label True" in cert.segments["segment"]


def test_the_predicted_class_is_a_column():
    predicted = np.where(OLD["source"] == "fax", "rare", "usual")
    cert = fit(context=OLD["age"], predictions=predicted, per_class=False)
    assert cert.segments["segment"].to_list() == ["the prediction is 'rare'"]
    assert not any("per_class" in note for note in cert.notes)
    assert cert.accept([0.99] * 2, predictions=["rare", "usual"]).tolist() == [False, True]
    with pytest.raises(sf.InputError, match="need predictions="):
        cert.accept([0.99])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shape": "unimodal"}, "needs accuracy to rise"),
        ({"combine": "additive", "by": OLD["site"]}, "fitted separately"),
        ({"target": None}, "give a target"),
        ({"by": np.arange(3000) % 201}, "at most 200 groups"),
        ({"context": OLD["age", "ok"]}, "made from the true label"),
        ({"context": OLD["source", "age", "site"]}, "at most 8,000 values"),
    ],
)
def test_refusals(options, message, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 8000)
    with pytest.raises(sf.InputError, match=message):
        fit(**options)


def test_only_a_score_takes_context():
    with pytest.raises(sf.InputError, match="on features does not work with context="):
        sf.certify(OLD["score"], OLD["ok"], sf.Logistic(), context=OLD["age"])


@pytest.mark.parametrize("assumption", [None, sf.Monotone()])
def test_the_wrapper(assumption):
    X = np.random.default_rng(0).normal(size=(3000, 1))
    y = (X[:, 0] > 0) ^ (FAX & ~NEW["ok"].to_numpy())
    wrapper = sf.CertifiedClassifier(LogisticRegression(), signals=False, assumption=assumption)
    wrapper.fit(X, y, context=NEW["source", "age"])
    accepted = wrapper.accept(X, context=NEW)
    assert accepted.mean() > 0.6
    assert not accepted[FAX].any()
    assert not wrapper.predict_floor(X, context=NEW)[FAX].any()


def test_dask_gives_the_same(cert):
    old, new = (dd.from_dict(own.to_dict(as_series=False), 3) for own in (OLD, NEW))
    same = distributed.certify_scores(old.score, old.ok, context=old[["source", "age"]], target=0.9)
    assert fit_of(same).identity == fit_of(cert).identity
    accepted = distributed.accept(cert, new.score, context=new[["source"]]).compute()
    assert (accepted == cert.accept(NEW["score"], context=NEW)).all()


def test_the_command_line(cert, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    OLD.drop("site").write_csv("old.csv", separator=";", decimal_comma=True)
    NEW.select("score", "ok", SOURCE="source").write_parquet("new.parquet")

    def run(command, status=0):
        assert main(command.split()) == status
        return " ".join("".join(capsys.readouterr()).split())

    flags = "old.csv --score score --correct ok --target 0.9"
    assert "Observed right source is 'fax'" in run(f"fit {flags} --context * -o m.sfc")
    assert sf.load("m.sfc").segments.equals(cert.segments)
    assert "Observed right source is 'fax'" in run("show m.sfc")
    run("score m.sfc new.parquet -o out.csv")
    assert np.array_equal(pl.read_csv("out.csv")["floor"], cert.floor(NEW["score"], context=NEW))
    assert "weak segment" in run("audit m.sfc new.parquet --verbose")
    NEW.drop("source").write_csv("bare.csv")
    assert "lacks the column 'source'" in run("score m.sfc bare.csv -o out.csv", 2)
    assert "--by age --by source" in run(f"fit {flags} --by age,source -o m.sfc", 2)
    for form, status in (("%d/%m/%Y", 2), ("%F", 0)):
        OLD.with_columns(day=pl.date(2024, 3, 24).dt.strftime(form)).write_csv("days.csv")
        said = run("fit days.csv --score score --correct ok --context day,source -o d.sfc", status)
        assert ("YYYY-MM-DD" in said) == bool(status)
    assert "true label" in run(f"fit {flags} --context age,ok -o m.sfc", 2)
    assert "leave --context out" in run(f"plan {flags} --context age", 2)
    assert "use `fit`" in run(f"start {flags} --context age -o s.sfc", 2)


@pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")
def test_the_guarantee_says_that_a_segment_belongs_to_its_group(rng):
    site, source = rng.choice(["a", "b"], 6000), rng.choice(list("VWXYZ"), 6000)
    right = rng.random(6000) < np.where((site == "a") & (source == "X"), 0.4, 0.98)
    cert = sf.certify_scores(rng.random(6000), right, by=site, context={"source": source})
    assert cert.guarantee.given.endswith("in no weak segment for its own group")
    assert cert.accept([0.99] * 2, by=["a", "b"], context={"source": ["X"] * 2}).tolist() == [0, 1]


def test_advice_to_assume_one_peak_says_to_leave_the_context_out(rng):
    score = rng.random(20_000)
    right = rng.random(20_000) < np.interp(score, [0, 0.7, 1], [0.5, 0.99, 0.7])
    with pytest.raises(sf.AssumptionRefuted, match=r"unimodal.* and no context="):
        sf.certify_scores(score, right, target=0.9, context={"desk": rng.integers(3, size=20_000)})
    assert sf.certify_scores(score, right, target=0.9, shape="unimodal").accept([0.7])
