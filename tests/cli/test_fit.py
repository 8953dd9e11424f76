"""`surefloor fit` on a model's outputs."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import surefloor as sf
from tests.cli.conftest import CLASSES, FIT, floors, outputs


def test_fit_and_score_agree_with_python_and_keep_the_input(run, tables):
    fit, new = tables
    printed = run(f"{FIT} --by site").out
    run("score m.sfc new.csv -o out.csv")
    cert = sf.certify_scores(fit["score"], fit["label"] == fit["prediction"], by=fit["site"])
    assert str(cert.guarantee) in printed
    assert f"Accepted: {cert.accept(fit['score'], by=fit['site']).mean():.1%}" in printed
    ants = cert.accept(fit["score"], by=fit["site"]) & (fit["prediction"] == "ant").to_numpy()
    assert f"ant {ants.mean():.1%}" in " ".join(printed.split())
    written = pl.read_csv("out.csv", infer_schema=False)
    assert written.columns == [*new.columns, "floor", "decision", "reason"]
    assert written[new.columns].equals(pl.read_csv("new.csv", infer_schema=False))
    assert np.array_equal(floors(), cert.floor(new["score"], by=new["site"]))
    assert np.array_equal(floors(), sf.load("m.sfc").floor(new["score"], by=new["site"]))

    cert.save("python.sfc")
    assert "column 'score' as --score" in run("score python.sfc new.csv -o again.csv").err
    assert Path("again.csv").read_bytes() == Path("out.csv").read_bytes()


@pytest.mark.parametrize(("kind", "prefix"), [("proba", "p_"), ("logits", "z_")])
def test_outputs_by_prefix_or_in_a_list_column(run, tables, kind, prefix):
    fit, new = (table.drop("prediction") for table in tables)
    names = [prefix + name for name in CLASSES]
    cert = sf.certify_outputs(
        fit[names].to_numpy(), fit["label"], classes=CLASSES, kind=kind, per_class=True
    )
    expected = cert.decide(new[names])
    cert.save("python.sfc")
    new[new.columns[::-1]].write_parquet("new.parquet")
    for name, table in (("fit", fit), ("new", new)):
        table.select("label", outputs=pl.concat_list(names)).write_parquet(f"{name}-list.parquet")
    run(f"fit fit.csv --label label --{kind} {prefix} --per-class -o a.sfc")
    run(
        f"fit fit-list.parquet --label label --{kind} outputs --classes ant,bee,cat --per-class -o "
        f"b.sfc"
    )
    for arguments in (
        "a.sfc new.parquet",
        "b.sfc new-list.parquet",
        f"python.sfc new.parquet --{kind} {prefix}",
    ):
        run(f"score {arguments} -o out.parquet")
        assert pl.read_parquet("out.parquet")[expected.columns].equals(expected)


def test_a_rare_class_is_shown_and_then_protected(run, rng):
    risk = rng.random(30_000)
    label = np.where(rng.random(30_000) < 0.04 * risk**3, "fraud", "legit")
    pl.DataFrame({"risk": risk, "label": label}).write_csv("fit.csv")
    fit = "fit fit.csv --label label --risk risk --positive fraud -o m.sfc"
    assert "--max-miss fraud=" in run(fit).out
    pooled = json.loads(run(f"{fit} --json").out)["class_errors"][0]
    guarded = json.loads(run(f"{fit} --json --target legit=0.999,fraud=0.9").out)
    assert (pooled["label"], guarded["target"]) == ("fraud", {"fraud": 0.9, "legit": 0.999})
    assert guarded["class_errors"][0]["share"] < 0.05 < 0.5 < pooled["share"]


def test_distance_signals_from_tables(run, tables):
    fit, new = tables
    train, names = outputs(2, 500), [f"z_{name}" for name in CLASSES]
    train.write_parquet("train.parquet")
    run(f"{FIT} --features 'z_*' --reference train.parquet")
    run("score m.sfc new.csv -o out.csv")
    cert = sf.certify_scores(
        fit["score"],
        fit["label"] == fit["prediction"],
        predictions=fit["prediction"],
        features=fit[names],
        reference=(train[names], train["label"]),
    )
    assert np.array_equal(
        floors(), cert.floor(new["score"], predictions=new["prediction"], features=new[names])
    )
    assert "outlier" in pl.read_csv("out.csv")["reason"]
    assert "this certificate holds" not in run("show m.sfc").out


def test_min_accepted_guards_the_earlier_certificate(run, tables):
    run(f"{FIT} --min-accepted 0.3")
    earlier = Path("m.sfc").read_bytes()
    printed = run(f"{FIT} --target 0.999 --min-accepted 0.3 --json", 3)
    assert (
        json.loads(printed.out).items()
        >= {"version": 1, "saved": False, "accepted_share": 0}.items()
    )
    assert "no prediction reaches the target of 99.9%" in printed.err
    assert Path("m.sfc").read_bytes() == earlier


def test_a_reversed_score_is_refuted_until_reversed(run, tables):
    tables[0].with_columns(score=1 - pl.col("score")).write_csv("fit.csv")
    assert "--reverse" in run(FIT, 3).err
    assert json.loads(run(f"{FIT} --reverse --json").out)["accepted_share"] > 0.4


def test_rows_without_a_label_need_a_flag(run, tables):
    tables[0].with_columns(label=pl.when(pl.col("id") > "00006").then("label")).write_csv("fit.csv")
    assert all(part in run(FIT, 2).err for part in ("line 2", "--drop-unlabeled"))
    printed = run(f"{FIT} --drop-unlabeled")
    assert "skipped 7 rows" in printed.err
    assert "2,993 labelled rows" in printed.out


def test_spellings_merge_across_columns_but_never_classes_kept_apart(run):
    def accuracy(rows, flags=""):
        Path("fit.csv").write_text(
            "label,prediction,score\n" + "".join(f"{row},1\n" for row in rows)
        )
        printed = run(f"{FIT} --json {flags}")
        return json.loads(printed.out)["details"]["accuracy_of_the_labelled_rows"], printed.err

    share, said = accuracy(["1.0,1", "0.0,0", "1.0, 1"])
    assert (share, "merged" in said) == (1, True)
    assert accuracy(["TRUE,True", "FALSE,False"])[0] == 1
    distinct = ["1,1", "1.0,1.0", "1,1.0", "1.0,1"]
    assert (accuracy(distinct)[0], accuracy(distinct, "--spellings merge")[0]) == (0.5, 1)
    assert accuracy(["07,7", "7,7", "NA,NA", "None,NA"])[0] == 0.5


def test_a_row_that_only_starts_with_total_is_kept(run):
    Path("fit.csv").write_text("title,label,prediction,score\nHeat,1,1,0.7\nTotal Recall,1,0,0.7\n")
    assert "2 labelled rows" in run(FIT).out


def test_two_scores_that_sum_to_one_are_refused_as_in_python(run, tables):
    tables[0].with_columns(rest=1 - pl.col("score")).write_csv("fit.csv")
    assert "--proba" in run(f"{FIT} --score rest", 2).err


def test_a_class_that_only_unlabelled_rows_predict_is_not_called_never_predicted(run, tables):
    unlabelled = pl.when(pl.col("prediction") != "cat").then("label")
    tables[0].with_columns(label=unlabelled).write_csv("fit.csv")
    assert "never" not in run(f"{FIT} --drop-unlabeled").err


def test_the_summary_opens_with_the_share_and_compares_it_with_an_average(run, tables):
    printed = run(FIT).out
    assert printed.startswith("Accepted: ")
    assert " or more" in printed.splitlines()[3]
    assert "Next:" not in printed
    score = tables[0]["score"]
    average = sf.average_guarantee(score, tables[0]["label"] == tables[0]["prediction"])
    said = int(re.search(r"average accuracy alone would accept about (\d+)%", printed)[1])
    assert said == pytest.approx(100 * average.accept(score).mean(), abs=1.5)
    assert "lower bound" not in run("score m.sfc new.csv -o out.csv").err


def test_the_next_step_helps_when_it_is_followed(run, rng):
    def fit(rows, chance):
        score = rng.random(rows)
        pl.DataFrame({"s": score, "ok": rng.random(rows) < chance(score)}).write_csv("fit.csv")
        return run("fit fit.csv --score s --correct ok -o m.sfc").out

    def good_top(score):
        return np.where(score > 0.5, 0.985, 0.7)

    assert any("Next: label more rows" in fit(120, good_top) for _ in range(5))
    assert float(re.match(r"Accepted: ([\d.]+)%", fit(3000, good_top))[1]) > 25

    advice = re.search(r"pass (--target \S+) .* about (\d+)%", fit(3000, lambda s: 0.6 + 0.33 * s))
    run(f"score m.sfc fit.csv {advice[1]} -o out.csv")
    accepted = (pl.read_csv("out.csv")["decision"] == "accept").mean()
    assert 100 * accepted == pytest.approx(int(advice[2]), abs=1)


def test_the_summary_makes_no_comparison_with_an_average_that_accepts_nothing(run):
    Path("fit.csv").write_text("s,ok\n" + "0.9,1\n0.9,0\n" * 50)
    assert "average" not in run("fit fit.csv --score s --correct ok -o m.sfc").out


def test_a_low_target_that_misses_much_of_a_rare_class_gets_a_limit_that_works(run, rng):
    risk = 1 / (1 + np.exp(-rng.normal(-5, 2.3, 8000)))
    pl.DataFrame({"risk": risk, "fraud": rng.binomial(1, risk)}).write_csv("fit.csv")
    fit = "fit fit.csv --label fraud --risk risk --target 0.6 -o m.sfc"
    advice = re.search(r"(--max-miss 1=([\d.]+))\.", run(fit).out)
    errors = json.loads(run(f"{fit} {advice[1]} --json").out)["class_errors"]
    assert max(each["share"] for each in errors) <= float(advice[2])


def test_columns_that_cannot_be_guessed_are_listed(run):
    Path("fit.csv").write_text("model_queue,conf,agent_queue\nlogin,0.9,login\n")
    said = run("fit fit.csv -o m.sfc", 2).err
    assert "the columns are 'model_queue', 'conf', 'agent_queue'" in said


def test_predictions_that_pooled_floors_do_not_cover_go_to_review(run, rng):
    score = rng.uniform(0.9, 1, 3000)
    species = rng.choice(list("abcdefghij"), 3000)
    right = rng.random(3000) < np.where(species == "a", 0.6, score)
    table = pl.DataFrame({"species": species, "conf": score, "ok": right})
    table.write_csv("fit.csv")
    fit = "fit fit.csv --correct ok --prediction species --score conf --target 0.8 -o m.sfc"
    assert "go to review" in run(fit).out
    Path("new.csv").write_text("species,conf\nb,0.99\na,0.99\nERROR,0.99\n")
    run("score m.sfc new.csv -o out.csv")
    assert pl.read_csv("out.csv")["reason"].to_list() == [
        None,
        "weak class",
        "uncovered prediction",
    ]

    table.filter(pl.col("species") != "a").write_csv("fit.csv")
    run(fit)
    Path("new.csv").write_text("conf\n0.99\n")
    assert "no column of predictions" in run("score m.sfc new.csv -o out.csv").err


def test_it_says_when_the_certificate_holds_points(run, tables):
    printed = run("fit fit.csv --label label --features score --lipschitz 9 -o m.sfc").out
    assert "Privacy: this certificate holds" in printed
