import json
import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import surefloor as sf
from surefloor.bounds.likelihood.exact import Exact
from surefloor.bounds.likelihood.region import fit_region
from surefloor.certificate import as_certificate, fit_of
from surefloor.features.logistic import assumption
from tests.bounds.likelihood import samples

X, Y = samples.plain(6000, width=1)
NAMES = np.where(Y, "late", "paid")
NEW = np.array([[-3.0], [0.1], [3.0]])


@pytest.fixture(scope="module", params=["exact", "ellipsoid"])
def cert(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "exact":
            patch.setattr(assumption, "fit_region", partial(fit_region, few_rows=len(X)))
        fitted = sf.certify(X, NAMES, sf.Logistic("late"))
    assert fit_of(fitted).facts()["bound"] == request.param
    return fitted


def test_floors_and_ceilings_enclose_the_truth_closely(cert):
    truth, late = expit(2 * NEW[:, 0]), ["late"] * 3
    floor, ceiling = cert.floor(NEW, predictions=late), cert.ceiling(NEW, predictions=late)
    assert ((floor < truth) & (truth < ceiling) & (ceiling - floor < 0.08)).all()
    assert cert.predict(NEW).tolist() == ["paid", "late", "late"]
    assert "the log-odds of 'late' are linear" in str(cert.guarantee)


def test_the_explanation_sets_the_floor_beside_an_estimate(cert):
    found = cert.explain([-1.0])
    assert found.prediction == "paid"
    assert found.floor < found.estimate < found.ceiling == pytest.approx(cert.ceiling([-1.0])[0])
    assert "6,000 labelled rows" in str(found)


def test_show_says_whether_the_rows_are_held(cert, run, tmp_path):
    cert.save("model.sfc")
    held = (tmp_path / "model.sfc").stat().st_size > 20_000
    line = next(line for line in run("show model.sfc").out.splitlines() if "Holds training" in line)
    assert line.split()[-1] == ("yes" if held else "no")
    np.testing.assert_array_equal(sf.load("model.sfc").floor(NEW), cert.floor(NEW))


def test_scoring_a_saved_certificate_needs_no_scikit_learn(tmp_path):
    sf.certify(X[:500], Y[:500], sf.Logistic()).save(tmp_path / "model.sfc")
    program = (
        "import sys, surefloor; print(surefloor.load(sys.argv[1]).accept([4])[0], *sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path / "model.sfc"])
    assert printed.startswith(b"True")
    assert b"sklearn" not in printed.split()


def test_a_file_whose_set_of_weights_is_empty_is_refused(tmp_path):
    fit = fit_of(sf.certify(X[:500], Y[:500], sf.Logistic()))
    region = replace(fit.region, shape=replace(fit.region.shape, limit=1.0))
    as_certificate(replace(fit, region=region)).save(tmp_path / "empty.sfc")
    with pytest.raises(sf.InputError, match="limit"):
        sf.load(tmp_path / "empty.sfc")


def test_positive_and_the_spelling_of_labels_change_no_floor():
    first = sf.certify(X[:300], Y[:300], sf.Logistic()).floor(NEW)
    for positive in (None, "late"):
        found = sf.certify(X[:300], NAMES[:300], sf.Logistic(positive)).floor(NEW)
        np.testing.assert_allclose(found, first, atol=1e-12, rtol=0)


@pytest.mark.parametrize(("label", "classes"), [(0, [0, 1]), (True, [False, True]), ("a", ["a"])])
def test_one_label_alone_gets_floors(label, classes):
    cert = sf.certify(X[:1000], [label] * 1000, sf.Logistic())
    assert cert.classes.tolist() == classes
    assert cert.accept([0.0], predictions=[label]).all()


def test_a_row_that_changes_a_constant_column_is_explained():
    cert = sf.certify(np.insert(X[:500], 1, 0, axis=1), Y[:500], sf.Logistic())
    found = cert.explain([3, 1e-20])
    assert (found.floor, found.estimate, found.ceiling) == (0, None, 1)
    assert "constant" in str(found)


@pytest.mark.parametrize(
    ("features", "labels", "message"),
    [
        (X[:9], [0, 1, 2] * 3, "two labels.*one label against the rest"),
        (np.eye(4, 9), [0, 1] * 2, "4 labelled rows for 9 columns.*fewer columns"),
    ],
)
def test_rows_that_cannot_be_used_get_a_remedy(features, labels, message):
    with pytest.raises(sf.InputError, match=message):
        sf.certify(features, labels, sf.Logistic())


def test_the_cap_for_few_rows_is_saved(tmp_path):
    with pytest.warns(sf.SurefloorWarning, match="20 rows of False, where about 40 are needed"):
        cert = sf.certify(np.arange(50), np.arange(50) >= 20, sf.Logistic(), target=None)
    cert.save(tmp_path / "few.sfc")
    assert sf.load(tmp_path / "few.sfc").floor([99]) == pytest.approx(0.05 ** (1 / 30))


def test_cases_and_a_sample_of_controls_fit_score_and_audit(run, rng):
    def table(rows):
        debt = rng.normal(size=rows)
        default = rng.random(rows) < expit(3 * debt - 4)
        whole = pl.DataFrame({"debt": debt, "outcome": np.where(default, "default", "repaid")})
        return whole.filter(default | (rng.random(rows) < 0.1))

    table(10_000).write_csv("fit.csv")
    table(10_000).write_csv("new.csv")
    fit = "fit fit.csv --label outcome --features debt --logistic --target 0.9 -o loans.sfc"
    assert "10% of 'repaid'" in " ".join(run(f"{fit} --sampled repaid=0.1").out.split())
    cert, debt = sf.load("loans.sfc"), np.linspace(-1, 3, 9)
    gap = expit(np.outer(3 * debt - 4, [1, -1])) - cert.class_floors(debt)
    assert 0 < gap.min() < gap.max() < 0.2
    assert cert.explain([4 / 3]).estimate == pytest.approx(0.5, abs=0.06)
    run("audit loans.sfc new.csv --sampled repaid=0.1")
    assert "spell them the same way" in run(f"{fit} --sampled repayed=0.1", 2).err


def test_the_command_summarises_a_slow_certificate_on_a_sample(run, rng, monkeypatch):
    monkeypatch.setattr(Exact, "speed", 50)
    x = rng.normal(size=1000)
    pl.DataFrame({"x": x, "y": x > 0}).write_csv("fit.csv")
    fit = "fit fit.csv --label y --features x --logistic --json -o m.sfc"
    printed = run(fit)
    assert "only a sample" in printed.err
    assert 25 < json.loads(printed.out)["rows"] < 100
    assert json.loads(run(f"{fit} --min-accepted 0.1").out)["rows"] == 1000


def test_rates_with_units_are_refused():
    with pytest.raises(sf.InputError, match="one row of each unit before you sample"):
        sf.certify(X, Y, sf.Logistic(), sampled={False: 0.5}, unit=np.arange(len(X)) // 2)


def test_notes_say_when_nothing_is_accepted_and_when_scoring_is_slow(monkeypatch):
    monkeypatch.setattr(assumption, "_ROWS_A_WEIGHT", 0)
    with pytest.warns(sf.SurefloorWarning, match="12 rows for 2 weights; label more"):
        sf.certify(X[:12], Y[:12], sf.Logistic())
    monkeypatch.setattr(assumption, "_SLOW", 20_000)
    with pytest.warns(sf.SurefloorWarning, match="slow, about 20,000 rows a second"):
        sf.certify(X[:12], Y[:12], sf.Logistic(), target=None)
