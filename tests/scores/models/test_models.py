import errno
import json
import os
import pickle
import signal
import threading
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

import surefloor as sf
from surefloor.certificate import fit_of
from surefloor.data.files import replacing
from surefloor.data.text import amount
from surefloor.data.together import all_or_none
from surefloor.scores.models import chain

pytestmark = pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")

POINTS = np.linspace(0, 1, 201)


def three_models(seed=0, rows=3000, digits=4):
    """Calibrated scores. The models err together, and each is better than the one before."""
    rng = np.random.default_rng(seed)
    ease = rng.normal(size=rows)
    luck = rng.random(rows)
    models = {}
    for name, skill in (("small", 2), ("medium", 3), ("large", 4.5)):
        score = (1 / (1 + np.exp(-skill - 2 * ease - rng.normal(size=rows)))).round(digits)
        models[name] = score, luck < score
    return models


MODELS = three_models()
SCORE, RIGHT = MODELS["small"]
BACKWARDS = -SCORE, RIGHT
COST = {"small": 1, "medium": 3, "large": 5, "review": 100}


def test_each_candidate_is_a_plain_fit_at_its_share_of_delta():
    several = np.column_stack([SCORE, MODELS["medium"][0]]), RIGHT
    models = MODELS | {"backwards": BACKWARDS, "several": several}
    with pytest.warns(sf.SurefloorWarning, match="'backwards' has no certificate"):
        result = sf.compare(models, target=0.9)
    assert result.best == "large"
    assert result.table["refuted"].to_list() == [False, False, False, True, False]
    assert "'backwards' has no certificate: the rows refute" in str(result)
    for name, cert in result.certificates.items():
        new = models[name][0]
        plain = sf.certify_scores(*models[name], target=0.9, delta=0.05 / 5)
        assert np.array_equal(cert.floor(new), plain.floor(new))
        assert result.table.filter(model=name)["accepted"].item() == cert.accept(new).mean()
        assert cert.guarantee.delta == 0.05
        assert "comparison of 5 models" in str(cert.guarantee)
    assert sf.compare(MODELS, target=0.9, cost=COST | {"large": 90}).best == "medium"
    with pytest.raises(sf.AssumptionRefuted, match="every model is refuted"):
        sf.compare({"backwards": BACKWARDS})


def scores(models):
    return {name: columns[0] for name, columns in models.items()}


@settings(max_examples=10)
@given(st.integers(0, 99), st.sampled_from([1, 2, 4]), st.sampled_from([30, 2000]))
def test_a_cascade_matches_a_naive_one(seed, digits, rows):
    models = three_models(seed, rows, digits)
    result = sf.cascade(models, target=0.8)
    decided = result.certificate.decide(scores(models))
    reach = np.ones(rows, dtype=bool)
    for place, (name, (score, right)) in enumerate(models.items()):
        if name not in result.certificate.models:
            continue
        delta = 0.05 / 3 / 21**place
        plain = sf.certify_scores(score[reach], right[reach], target=0.8, delta=delta).floor
        ordered = np.sort(score[reach])
        grid = [ordered[len(ordered) * j // 20] for j in range(20)] if place < 2 else ordered
        threshold = min((point for point in grid if plain([point]) >= 0.8), default=np.inf)
        taken = reach & (score >= threshold)
        its_rows = (decided["model"] == name).to_numpy()
        floor = decided["floor"].to_numpy()
        assert np.array_equal(its_rows & (floor >= 0.8), taken)
        assert floor[taken] == pytest.approx(plain(score)[taken])
        assert (floor <= plain(score) + 1e-12)[its_rows].all()
        assert result.table["accepted"][place] == taken.mean()
        reach &= ~taken


def test_a_service_asks_each_model_only_when_told_to(tmp_path):
    cascade = sf.cascade(MODELS, target=0.9).certificate
    cascade.save(tmp_path / "chain.sfc")
    new = scores(three_models(1, 300))
    expected = cascade.decide(new)
    assert set(expected["model"]) == set(MODELS)
    for copy in (sf.load(tmp_path / "chain.sfc"), pickle.loads(pickle.dumps(cascade))):
        known = {"small": new["small"]}
        for name in ("medium", "large"):
            decided = copy.decide(known)
            asked = decided["reason"] == "next model"
            assert set(decided.filter(asked).select("model", "floor").rows()) == {(name, 0)}
            known[name] = np.where(asked, new[name], np.nan)
        assert copy.decide(known).equals(expected)
    assert (cascade.ceiling(new) >= cascade.floor(new)).all()
    assert "ask 'medium' next" in str(cascade.explain({"small": 0.5}))
    explained = cascade.explain({"small": 0.5, "medium": 0.5, "large": 0.999})
    assert str(explained).startswith("Passed on by 'small' and 'medium'. At 'large': Floor 0.9")


def test_no_stage_can_be_skipped_or_given_another_target_or_all_rows():
    cascade = sf.cascade(MODELS, target=0.9).certificate
    skipped = cascade.decide({"small": [0.5], "large": [0.999]})
    assert skipped.row(0) == (0, "review", "next model", "medium")
    for new, options, message in (
        ({"large": [0.999]}, {}, "every row starts at 'small'"),
        ([0.999], {}, "a dict by model"),
        ({"small": [0.5], "lage": [1]}, {}, "names 'lage'"),
        ({"small": [0.5], "large": [1, 1]}, {}, "the same rows"),
        ({"small": [0.5]}, {"target": 0.8}, "only at its own target"),
    ):
        with pytest.raises(sf.InputError, match=message):
            cascade.decide(new, **options)
    odd = cascade.decide({"small": [np.nan, -5, 0.5], "medium": [1, 1, np.inf]})
    assert odd["reason"].to_list() == ["bad value", "out of range", "bad value"]


def logged(ran):
    score, right = MODELS["large"]
    large = np.where(ran, score, np.nan), np.where(ran, right, None)
    return {"small": MODELS["small"], "large": large}


def test_a_log_gives_the_cascade_that_all_the_scores_would():
    whole = sf.cascade(logged(SCORE <= 1), target=0.9)
    log = sf.cascade(logged(SCORE < 0.99), target=0.9)
    new = {name: MODELS[name][0] for name in ("small", "large")}
    assert log.certificate.decide(new).equals(whole.certificate.decide(new))
    assert log.table["accepted_alone"][1] is None
    log.plot(Figure().subplots())


def test_rows_above_a_logs_threshold_go_to_review_and_not_on():
    with pytest.warns(sf.SurefloorWarning, match="go to review and not to 'large'"):
        cascade = sf.cascade(logged(SCORE < 0.7), target=0.9).certificate
    decided = cascade.decide({"small": [0.5, 0.7, 0.999]})
    assert decided["reason"].to_list() == ["next model", "low floor", ""]


def test_a_log_may_hold_a_few_failures_but_no_other_choice_of_rows(rng):
    luck = rng.random(len(SCORE))
    failing = sf.cascade(logged(luck > 0.01), target=0.9)
    assert failing.table["accepted"][1] > 0.2
    assert "gave no score" in failing.certificate.guarantee.assumption
    for ran in (luck > 0.3, ~RIGHT, (SCORE > 0.1) & (SCORE < 0.99)):
        with pytest.raises(sf.InputError, match="may be unlike the others"):
            sf.cascade(logged(ran), target=0.9)

    # The message's remedies.
    site = luck > 0.3
    by_site = sf.cascade(logged(site), target=0.9, by=site).certificate
    decided = by_site.decide({"small": [0.5, 0.5]}, by=[True, False])
    assert decided["reason"].to_list() == ["next model", "low floor"]
    filled = np.where(site, MODELS["large"][0], 0), site & MODELS["large"][1]
    assert sf.cascade({"small": MODELS["small"], "large": filled}, target=0.9).table["accepted"][1]


@pytest.mark.parametrize("method", [sf.compare, sf.cascade])
def test_answers_that_nobody_checked_are_refused_as_in_a_plain_fit(method):
    models = {"small": (SCORE, RIGHT | (SCORE > 0.8)), "large": MODELS["large"]}
    with pytest.raises(sf.InputError, match=r"model 'small': .*trust_labels"):
        method(models, target=0.9)
    assert method(models, target=0.9, trust_labels=True).accepted


def test_a_group_that_no_longer_arrives_or_is_too_small_frees_no_delta():
    easy = np.arange(len(SCORE)) < 1000
    small = np.where(easy, 0.9, SCORE), easy | RIGHT
    by = np.where(easy, "easy", "hard")
    by[-2:] = "rare"
    models = {"small": small, "large": MODELS["large"]}
    cascade = sf.cascade(models, by=by, target=0.9).certificate
    decided = cascade.decide(scores(models), by=by)
    reach = (decided["model"] == "large").to_numpy()
    assert set(by[reach]) == {"hard"}
    assert decided["reason"][-1] == "unseen group"
    score, right = (column[reach] for column in MODELS["large"])
    plain = sf.certify_scores(score, right, target=0.9, delta=0.05 / (2 * 3 * 21))
    assert decided["floor"].to_numpy()[reach] == pytest.approx(plain.floor(score))


def test_several_group_columns():
    by = pl.DataFrame({"site": np.arange(len(SCORE)) % 2, "late": np.arange(len(SCORE)) > 1500})
    result = sf.compare(MODELS, by=by, target=0.8)
    accepted = result.certificates["small"].accept(SCORE, by=by)
    assert result.table["accepted"][0] == accepted.mean() > 0
    result = sf.cascade(MODELS, by=by, target=0.8)
    assert result.certificate.accept(scores(MODELS), by=by).mean() == pytest.approx(result.accepted)


def test_a_refuted_stage_is_skipped_and_frees_no_delta():
    cascade = sf.cascade({"backwards": BACKWARDS, "small": MODELS["small"]}, target=0.9).certificate
    plain = sf.certify_scores(SCORE, RIGHT, target=0.9, delta=0.05 / 42)
    assert cascade.models == ("small",)
    new = {"backwards": POINTS, "small": POINTS}
    assert cascade.floor(new) == pytest.approx(plain.floor(POINTS))


def test_two_classes_are_each_proven_and_share_the_bound_for_passing_on(rng):
    says = np.where(rng.random(len(SCORE)) < 0.03, "toxic", "fine")
    small = SCORE, RIGHT & ((says == "fine") | (rng.random(len(SCORE)) < 0.85)), says
    models = {"small": small, "large": MODELS["large"]}
    alone = sf.compare(models, target=0.9).certificates["small"]
    assert alone.accept([0.999] * 2, predictions=["fine", "toxic"]).tolist() == [True, False]
    cascade = sf.cascade(models, target=0.9).certificate
    predictions = {"small": ["fine", "toxic"] * 2}
    decided = cascade.decide({"small": [0.999, 0.999, 0.5, 0.5]}, predictions=predictions)
    assert decided["reason"].to_list() == ["", "low floor", "next model", "next model"]
    with pytest.raises(sf.InputError, match="need predictions="):
        cascade.decide({"small": [0.999]})


def test_a_weak_class_or_top_goes_to_review_and_not_on(rng):
    says = rng.choice(["a", "b", "weak"], len(SCORE), p=[0.5, 0.45, 0.05])
    small = SCORE, RIGHT & ((says != "weak") | (rng.random(len(SCORE)) < 0.5)), says
    cascade = sf.cascade({"small": small, "large": MODELS["large"]}, target=0.9).certificate
    decided = cascade.decide({"small": [0.999, 0.5]}, predictions={"small": ["weak"] * 2})
    assert decided["reason"].to_list() == ["weak class", "next model"]

    small = SCORE, RIGHT & ((SCORE < 0.997) | (rng.random(len(SCORE)) < 0.7))
    cascade = sf.cascade({"small": small, "large": MODELS["large"]}, target=0.9).certificate
    decided = cascade.decide({"small": [0.9999, 0.98, 0.5]})
    assert decided["reason"].to_list() == ["weak top", "", "next model"]


@pytest.mark.parametrize("name", ["small", "large"])
def test_the_guard_pools_every_row_of_the_units_that_reach_a_stage(name, rng):
    unit = np.append(np.arange(1900), np.repeat(np.arange(1900, 2000), 50))
    score = rng.random(len(unit))
    hard = score, rng.random(len(unit)) < np.where(unit < 1900, 0.99, 0.8)
    coin = score, rng.random(len(unit)) < 0.5
    cascade = sf.cascade({"small": coin, "large": coin} | {name: hard}, unit=unit, target=0.9)
    decided = cascade.certificate.decide({"small": [0.9], "large": [0.9]})
    assert decided.select("reason", "model").row(0) == ("weak units", name)


def test_a_units_row_is_drawn_before_any_stage_and_in_any_order(rng, monkeypatch):
    unit = np.arange(len(SCORE)) // 3
    order = rng.permutation(len(SCORE))
    shuffled = {name: (score[order], right[order]) for name, (score, right) in MODELS.items()}
    first = sf.cascade(MODELS, unit=unit, target=0.9)
    assert first.table.equals(sf.cascade(shuffled, unit=unit[order], target=0.9).table)
    promise = fit_of(first.certificate).stages[1].fit.header.guarantee
    # Drawn after the first stage, nearly every unit would still give a row.
    assert promise.rows == pytest.approx(1000 * first.table["reached"][1], abs=40)
    assert "a new unit" in first.certificate.guarantee.given
    monkeypatch.setattr(chain, "MAX_BINS", 100)
    with pytest.raises(sf.InputError, match="random sample of the units"):
        sf.cascade(MODELS, unit=unit, by=unit % 2)


def test_the_advice_on_costs_is_one_choice_that_the_table_bears_out():
    models = {"copy": MODELS["small"], "large": MODELS["large"]}

    def result(copy, large, review):
        return sf.cascade(models, target=0.9, cost={"copy": copy, "large": large, "review": review})

    cheap = result(0.1, 20, 50)
    first, second = cheap.table["accepted"]
    assert cheap.cost == pytest.approx(0.1 + (1 - first) * 20 + (1 - first - second) * 50)
    assert cheap.table["cost"][-1] == cheap.cost < cheap.table["cost_alone"].min()
    assert not cheap.notes
    dear = result(19, 20, 50)
    (note,) = dear.notes
    assert note.startswith(f"'large' alone would cost less: {amount(dear.table['cost_alone'][1])}")
    assert "every row to review would cost less: 1 a row" in result(19, 20, 1).notes[0]
    (note,) = sf.cascade(MODELS, target=0.9, cost=COST | {"large": 500}).notes
    assert "'large'" not in note

    useless = sf.cascade({"coin": (SCORE, SCORE * 1e4 % 2 < 1)} | models, target=0.9)
    assert useless.notes[0] == "'coin' accepts no rows."
    finished = sf.cascade({"sure": (SCORE * 0, SCORE >= 0)} | models).certificate
    assert finished.models == ("sure",)
    assert "too few labelled rows reach it" in finished.notes[0]


def test_names_stay_text_in_a_notebook_and_in_the_chart():
    result = sf.cascade({"<b>$x^$": MODELS["small"], "large": MODELS["large"]}, target=0.9)
    assert "&lt;b&gt;$x^$" in result._repr_html_()
    ax = result.plot(Figure().subplots())
    ax.figure.draw_without_rendering()
    widths = [bar.get_width() for bar in ax.patches if bar.get_y() > 1.5]
    assert widths == pytest.approx(result.table["accepted"].to_list())


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ({}, {}, "must be a dict"),
        ({1: MODELS["small"]}, {}, "must be text"),
        ({"a": SCORE}, {}, "model 'a': give a pair"),
        ({"a": ([np.nan], [1])}, {}, "model 'a': score"),
        (MODELS | {"a": ([1], [1])}, {}, "the same rows"),
        ({"a": (np.column_stack([SCORE, SCORE]), RIGHT)}, {}, "combine several scores"),
        (MODELS, {"target": None}, "give a target"),
        (MODELS, {"target": {"a": 0.9}}, "one target"),
        (MODELS, {"cost": {"small": 1}}, "'large' and 'review'"),
        (MODELS, {"cost": COST | {"review": np.nan}}, "0 or more"),
        ({"review": MODELS["small"]}, {"cost": {"review": 1}}, "rename"),
    ],
)
def test_bad_arguments_get_a_remedy(models, options, message):
    with pytest.raises(sf.InputError, match=message):
        sf.cascade(models, **options)


@pytest.fixture
def table(run):
    columns = {"y": np.full(len(SCORE), "a"), "site": np.arange(len(SCORE)) % 2, "doubt": -SCORE}
    for name, (score, right) in MODELS.items():
        columns |= {name: score, f"{name}_ok": right, f"{name}_says": np.where(right, "a", "b")}
    pl.DataFrame(columns).write_csv("rows.csv")
    return pl.DataFrame(columns)


def models_flags(second, *names):
    return " ".join(f"--model {name}={name},{name}_{second}" for name in names)


def test_the_command_fits_as_python_does(run, table):
    start = "compare rows.csv --cascade --target 0.9 --by site -o chain.sfc"
    two = models_flags("ok", "small", "large")
    printed = run(f"{start} {two} --cost small=1,large=5,review=99 --chart c.png")
    assert "The best single model" in printed.out
    assert Path("c.png").read_bytes().startswith(b"\x89PNG")
    models = {name: MODELS[name] for name in ("small", "large")}
    expected = sf.cascade(models, target=0.9, by=table["site"]).table.to_dicts()
    assert json.loads(run(f"{start} {two} --json").out)["table"] == expected

    start = f"compare rows.csv --label y {models_flags('says', 'small', 'large')} -o out"
    for flag, per_class in (("", True), ("--no-per-class", False)):
        run(f"{start} {flag}")
        assert ("predicted class" in sf.load("out/small.sfc").guarantee.given) == per_class


def test_rows_without_a_label_go_from_every_model(run, table):
    place = pl.int_range(pl.len())
    table.with_columns(
        pl.when(place >= 10).then("small_ok"), pl.when(place < 2990).then("large_ok")
    ).write_csv("gaps.csv")
    table[10:2990].write_csv("rows.csv")
    flags = f"{models_flags('ok', 'small', 'large')} --cascade -o chain.sfc --target 0.9 --json"
    dropped = json.loads(run(f"compare gaps.csv --drop-unlabeled {flags}").out)
    assert dropped["table"] == json.loads(run(f"compare rows.csv {flags}").out)["table"]


def listing(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_a_dropped_or_refuted_model_leaves_no_certificate_but_other_files_stay(run, table):
    run(f"compare rows.csv -o out {models_flags('ok', *MODELS)}")
    Path("out/shipped.sfc").write_bytes(Path("out/medium.sfc").read_bytes())
    Path("out/notes.sfc").write_text("mine")
    sf.certify_scores(SCORE, RIGHT, model_id="fit").save("out/fit.sfc")
    again = run("compare rows.csv -o out --model small=doubt,small_ok --model large=large,large_ok")
    assert set(listing("out")) == {"large.sfc", "shipped.sfc", "notes.sfc", "fit.sfc"}
    assert "medium.sfc, which an earlier comparison wrote" in again.err
    assert "needs a fit of this model alone" in again.err


@pytest.mark.parametrize("failing", ["write_bytes", "replace"])
def test_a_full_disk_changes_no_file(run, table, monkeypatch, failing):
    run(f"compare rows.csv -o out {models_flags('ok', *MODELS)}")
    before = listing("out")
    calls = []
    usual = getattr(Path, failing)

    def second_fails(path, argument):
        calls.append(path)
        if len(calls) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        return usual(path, argument)

    monkeypatch.setattr(Path, failing, second_fails)
    error = run(f"compare rows.csv -o out --target 0.9 {models_flags('ok', 'small', 'large')}", 2)
    assert "Any earlier output is unchanged" in error.err
    assert listing("out") == before


def write_both(folder, text):
    with all_or_none(folder):
        for name in "ab":
            with replacing(folder / name) as draft:
                draft.write_text(text)


def test_a_signal_waits_until_all_files_are_in_place(tmp_path, monkeypatch):
    write_both(tmp_path, "old")

    def interrupted(path, final):
        signal.raise_signal(signal.SIGINT)
        os.replace(path, final)  # noqa: PTH105
        return final

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_both(tmp_path, "new")
    assert listing(tmp_path) == {"a": b"new", "b": b"new"}


def test_two_runs_take_turns(tmp_path, monkeypatch):
    second = threading.Thread(target=write_both, args=(tmp_path, "second"))
    usual = Path.replace

    def overtaken(path, final):
        if final.name == "b" and second.ident is None:
            second.start()
            second.join(0.3)
        return usual(path, final)

    monkeypatch.setattr(Path, "replace", overtaken)
    write_both(tmp_path, "first")
    second.join()
    assert listing(tmp_path) == {"a": b"second", "b": b"second"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--model ../a=small,small_ok -o out", "NAME=SCORE,CORRECT"),
        ("--model a=small,small_ok --model A=large,large_ok -o out", "twice"),
        ("--model a=y,small_ok -o out", "model 'a'"),
        ("--model a=small,nothing -o out", "model 'a'"),
        ("--model a=small,small_ok --drop-unscored -o out", "lowest score"),
        ("--model a=small,small_ok --chart rows.csv -o out", ".png"),
        ("--model a=small,small_ok -o rows.csv", "name a folder"),
        ("--model a=small,small_ok --cascade -o .", "a cascade is one file"),
        ("--model a=small,small_ok --per-class -o out", "needs --label"),
    ],
)
def test_the_command_refuses_mistakes_and_writes_nothing(run, table, flags, message):
    error = run(f"compare rows.csv {flags}", 2).err
    assert message in error
    assert "skips such rows" not in error
    assert [path.name for path in Path().iterdir()] == ["rows.csv"]
