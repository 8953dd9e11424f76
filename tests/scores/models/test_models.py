import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

import surefloor as sf
from surefloor.scores.models import chain

pytestmark = pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")

POINTS = np.linspace(0, 1, 201)


def three_models(seed=0, rows=3000, digits=4):
    """Calibrated scores. The models err together, and each is better than the one before."""
    rng = np.random.default_rng(seed)
    ease, luck, models = rng.normal(size=rows), rng.random(rows), {}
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


@settings(max_examples=10)
@given(st.integers(0, 99), st.sampled_from([1, 2, 4]), st.sampled_from([30, 2000]))
def test_a_cascade_matches_a_naive_one(seed, digits, rows):
    models = three_models(seed, rows, digits)
    result, reach = sf.cascade(models, target=0.8), np.ones(rows, dtype=bool)
    for place, (name, (score, right)) in enumerate(models.items()):
        if name not in result.certificates:
            continue
        delta = 0.05 / 3 / 21**place
        plain = sf.certify_scores(score[reach], right[reach], target=0.8, delta=delta).floor
        ordered = np.sort(score[reach])
        grid = [ordered[len(ordered) * j // 20] for j in range(20)] if place < 2 else ordered
        threshold = min((point for point in grid if plain([point]) >= 0.8), default=np.inf)
        floor, kept = result.certificates[name].floor(score), score >= threshold
        assert np.array_equal(floor >= 0.8, kept)
        assert floor[kept] == pytest.approx(plain(score)[kept])
        assert (floor <= plain(score) + 1e-12).all()
        assert result.table["accepted"][place] == (reach & kept).mean()
        reach &= ~kept


def test_a_group_that_no_longer_arrives_frees_no_delta():
    easy = np.arange(len(SCORE)) < 1000
    small = np.where(easy, 0.9, SCORE), easy | RIGHT
    found = sf.cascade({"small": small, "large": MODELS["large"]}, by=easy, target=0.9).certificates
    reach = ~found["small"].accept(small[0], by=easy)
    assert not reach[easy].any()
    plain = sf.certify_scores(*(c[reach] for c in MODELS["large"]), target=0.9, delta=0.05 / 84)
    assert found["large"].floor(POINTS, by=POINTS < 0) == pytest.approx(plain.floor(POINTS))


@pytest.mark.parametrize("method", [sf.compare, sf.cascade])
def test_several_group_columns(method):
    by = pl.DataFrame({"site": np.arange(len(SCORE)) % 2, "late": np.arange(len(SCORE)) > 1500})
    result = method(MODELS, by=by, target=0.8)
    accepted = result.certificates["small"].accept(SCORE, by=by)
    assert result.table["accepted"][0] == accepted.mean() > 0


def test_a_refuted_stage_is_skipped_and_frees_no_delta():
    result = sf.cascade({"backwards": BACKWARDS, "small": MODELS["small"]}, target=0.9)
    plain = sf.certify_scores(SCORE, RIGHT, target=0.9, delta=0.05 / 42)
    assert list(result.certificates) == ["small"]
    assert result.certificates["small"].floor(POINTS) == pytest.approx(plain.floor(POINTS))
    assert result.certificates["small"].guarantee.given == "the score"


def test_a_units_row_is_drawn_before_any_stage_and_in_any_order(rng, monkeypatch):
    unit, order = np.arange(len(SCORE)) // 3, rng.permutation(len(SCORE))
    shuffled = {name: (score[order], right[order]) for name, (score, right) in MODELS.items()}
    first = sf.cascade(MODELS, unit=unit, target=0.9)
    assert first.table.equals(sf.cascade(shuffled, unit=unit[order], target=0.9).table)
    promise = first.certificates["medium"].guarantee
    # Drawn after the first stage, nearly every unit would still give a row.
    assert promise.rows == pytest.approx(1000 * first.table["reached"][1], abs=40)
    assert "a new unit" in promise.given
    monkeypatch.setattr(chain, "MAX_BINS", 100)
    with pytest.raises(sf.InputError, match="random sample of the units"):
        sf.cascade(MODELS, unit=unit, by=unit % 2)


def test_costs_and_a_stage_that_does_not_pay():
    models = {"copy": MODELS["small"], "large": MODELS["large"]}
    cheap, dear = (
        sf.cascade(models, target=0.9, cost={"copy": price, "large": 20, "review": 50})
        for price in (0.1, 19)
    )
    first, second = cheap.table["accepted"]
    assert cheap.cost == pytest.approx(0.1 + (1 - first) * 20 + (1 - first - second) * 50)
    assert cheap.table["cost"][-1] == cheap.cost < cheap.table["cost_alone"].min()
    assert not any("'copy'" in note for note in cheap.notes)
    assert "'copy' does not pay for itself" in str(dear)
    useless = sf.cascade({"coin": (SCORE, SCORE * 1e4 % 2 < 1)} | models, target=0.9)
    assert "'coin' does not pay for itself: it accepts no rows" in useless.notes[0]
    finished = sf.cascade({"sure": (SCORE * 0, SCORE >= 0)} | models)
    assert "No labelled row reaches 'copy'" in finished.notes[0]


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


def test_the_command_writes_ordinary_certificates_that_say_how_they_came(run, table):
    start = "compare rows.csv --cascade --target 0.9 --by site -o out"
    models = "--model small=small,small_{0} --model large=large,large_{0}"
    printed = run(f"{start} {models.format('ok')} --cost small=1,large=5,review=99 --chart c.png")
    assert "The best single model" in printed.out
    assert Path("c.png").read_bytes().startswith(b"\x89PNG")
    two = {name: MODELS[name] for name in ("small", "large")}
    expected = sf.cascade(two, target=0.9, by=table["site"]).table.to_dicts()
    with_label = run(f"{start} {models.format('says')} --label y --json")
    assert json.loads(with_label.out)["table"][0]["accepted"] == pytest.approx(0.275, abs=0.01)
    assert json.loads(run(f"{start} {models.format('ok')} --json").out)["table"] == expected

    run("score out/small.sfc rows.csv -o first.csv")
    passed = table.filter(pl.read_csv("first.csv")["reason"] == "low floor")
    passed.write_csv("passed.csv")
    assert len(passed) / len(table) == expected[1]["reached"]
    assert "only for rows" in run("score out/large.sfc passed.csv -o by-hand.csv").err
    assert "wrote only the rows" in run("score out/large.sfc first.csv -o second.csv").err
    assert pl.read_csv("second.csv").equals(pl.read_csv("by-hand.csv"))
    pl.read_csv("first.csv").filter(decision="accept").write_csv("done.csv")
    assert "0 rows" in run("score out/large.sfc done.csv -o none.xlsx").err
    run("audit out/large.sfc passed.csv", 4)  # the rows of the fit
    run("report out/large.sfc -o page.html")
    for text in (run("export out/large.sfc --to sql").out, Path("page.html").read_text()):
        assert "holds only for rows that the earlier" in " ".join(text.replace("--", "").split())
    stale = run(f"{start} --model small=doubt,small_ok --model large=large,large_ok")
    assert "small.sfc is from an earlier run" in stale.err
    assert "needs a fit of this model alone" in stale.err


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
    ],
)
def test_the_command_refuses_mistakes_and_writes_nothing(run, table, flags, message):
    error = run(f"compare rows.csv {flags}", 2).err
    assert message in error
    assert "skips such rows" not in error
    assert [path.name for path in Path().iterdir()] == ["rows.csv"]
