"""`start`, `pick` and `update`, as a program calls them."""

import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surefloor as sf
from surefloor.certificate import Query, fit_of, storage
from surefloor.data.batches import in_memory
from surefloor.data.identities import id_hashes
from surefloor.scores.campaign import Candidates, choosing
from tests.scores.campaign.cases import as_asked

SCORE = np.random.default_rng(0).integers(40, size=6000) / 40
RIGHT = np.random.default_rng(1).random(6000) < 1 - 0.4 * (1 - SCORE) ** 2
GRID = np.linspace(0, 1, 81)


@pytest.fixture(scope="module")
def fresh():
    return sf.start(SCORE, target=0.9, budget=600)


@pytest.fixture(scope="module")
def done(fresh):
    return list(as_asked(fresh, SCORE, RIGHT))[-1]


def updated(cert, rows, right=RIGHT):
    return cert.update(SCORE[rows], right[rows], ids=rows)


def saved(cert):
    return fit_of(cert).saved()


def test_a_campaign_spends_its_budget_and_then_accepts(fresh, done):
    assert not fresh.floor(GRID).any()
    assert (fresh.guarantee.rows, done.guarantee.rows) == (0, 600)
    assert 0.3 < done.accept(SCORE).mean() <= 0.5
    assert (done.floor(GRID) <= done.ceiling(GRID)).all()
    assert done.ceiling([0.0]) < 1
    evidence = done.explain(SCORE[done.accept(SCORE)].min())
    assert evidence.agreeing / evidence.rows >= evidence.floor == 0.9


def test_labels_after_the_budget_still_raise_floors(done):
    more = updated(done, done.pick(SCORE, n=2500))
    assert more.guarantee.rows == 3100
    assert (more.floor(GRID) >= done.floor(GRID)).all()
    assert (more.floor(GRID) > done.floor(GRID)).any()


def test_the_review_queue_alone_moves_the_threshold_down():
    cert = sf.start(SCORE, target=0.9)
    for rows in np.array_split(np.arange(len(SCORE)), 10):
        cert = updated(cert, rows[~cert.accept(SCORE[rows])])
    assert cert.accept(SCORE).mean() > 0.3


def test_a_campaign_goes_on_alike_from_its_file(fresh, done, tmp_path):
    cert = fresh
    while len(rows := cert.pick(SCORE)):
        updated(cert, rows).save(tmp_path / "a.sfc")
        cert = pickle.loads(pickle.dumps(sf.load(tmp_path / "a.sfc")))
    assert saved(cert) == saved(done)


@given(st.integers(0, 99), st.integers(1, 6), st.sampled_from([None, 30]))
def test_picks_depend_on_neither_order_nor_batches(fresh, seed, batches, count):
    order = np.random.default_rng(seed).permutation(len(SCORE))
    parts = np.array_split(np.arange(len(SCORE)), batches)
    pool = [Candidates(Query(SCORE[order[p]]), id_hashes(order[p], "id"), p[0]) for p in parts]
    picked = order[choosing.pick(fit_of(fresh), in_memory(*pool[::-1]), count)]
    assert picked.tolist() == fresh.pick(SCORE, n=count).tolist()


def test_a_round_may_come_back_in_parts_in_any_order_among_earlier_rows(fresh):
    rows = fresh.pick(SCORE)
    part = updated(fresh, rows[::2])
    assert sorted(part.pick(SCORE)) == sorted(rows[1::2])
    whole = part.update(SCORE[rows[::-1]], RIGHT[rows[::-1]], ids=[str(row) for row in rows[::-1]])
    assert whole.pick(SCORE).tolist() == updated(fresh, rows).pick(SCORE).tolist()
    assert saved(updated(whole, rows)) == saved(whole)


def test_two_labels_count_as_wrong_and_a_reused_id_is_noticed(fresh):
    once = fresh.update([0.5, 0.9], [0, 1], ids=["a", "b"])
    with pytest.warns(sf.SurefloorWarning, match=r"changed label in 1 row \(the first is row 1"):
        assert saved(once.update([0.9, 0.5], [1, 1], ids=["b", "a"])) == saved(once)
    with pytest.warns(sf.SurefloorWarning, match="another score"):
        assert saved(once.update([0.1], [1], ids=["a"])) == saved(once)
    with pytest.warns(sf.SurefloorWarning, match="changed label"):
        assert saved(fresh.update([0.5, 0.5, 0.9], [1, 0, 1], ids=list("aab"))) == saved(once)


def test_outputs_with_groups_and_a_target_for_each_class():
    proba = np.column_stack([SCORE, 1 - SCORE])
    truth = np.where(np.random.default_rng(2).random(len(SCORE)) < SCORE, "a", "b")
    by = {"site": np.arange(len(SCORE)) % 2, "rare": np.arange(len(SCORE)) < 40}
    cert = sf.start(proba, classes=["a", "b"], target={"a": 0.7, "b": 0.8}, budget=900, by=by)
    while len(rows := cert.pick(proba, by=by)):
        own = {name: column[rows] for name, column in by.items()}
        cert = cert.update(proba[rows], truth[rows], ids=rows, by=own)
    accepted = cert.accept(proba, by=by)
    assert accepted[SCORE > 0.5].mean() > accepted[SCORE < 0.5].mean() > 0
    idle = fit_of(cert).progress.groups_accepting_nothing
    assert sum("rare=True" in name for name in idle) == 4 <= len(idle) < 8


def test_another_meaning_of_right_takes_no_true_labels():
    cert = sf.start([[0.2, 0.8]], meaning="the label is in the top 3")
    with pytest.raises(sf.InputError, match="correct="):
        cert.update([[0.2, 0.8]], [1], ids=[1])
    assert "top 3" in str(cert.update([[0.2, 0.8]], correct=[1], ids=[1]).guarantee)


def test_a_reversed_score_gives_the_same_floors(done):
    cert = list(as_asked(sf.start(-SCORE, target=0.9, budget=600, reverse=True), -SCORE, RIGHT))[-1]
    assert cert.floor(-GRID).tolist() == done.floor(GRID).tolist()


def test_a_refuted_campaign_has_its_labels_and_accepts_nothing():
    with pytest.raises(sf.AssumptionRefuted, match="direction") as raised:
        sf.start(-SCORE).update(-SCORE, RIGHT, ids=np.arange(len(SCORE)))
    refuted = raised.value.certificate
    assert (refuted.guarantee.rows, refuted.floor(-GRID).max()) == (len(SCORE), 0)
    with pytest.raises(sf.AssumptionRefuted):
        refuted.pick(-SCORE, n=5)


def test_a_shift_is_measured_from_the_pool(done):
    done.accept(SCORE)
    with pytest.warns(sf.SurefloorWarning, match="distribution has shifted"):
        done.accept(SCORE[(SCORE > 0.5) & (SCORE < 0.8)])


def test_a_small_budget_and_a_short_pool_are_warned_of(fresh):
    with pytest.warns(sf.SurefloorWarning, match="at least 62 labels"):
        sf.start(SCORE, budget=20)
    with pytest.warns(sf.SurefloorWarning, match="of the 90 rows wanted"):
        fresh.pick(SCORE[:20])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: sf.start([0.5, np.nan]), "row 1"),
        (lambda _: sf.start(SCORE, budget=0), "budget=0"),
        (lambda _: sf.start(SCORE, target=None), "target"),
        (lambda _: sf.start(SCORE, assumption=sf.Monotone("fraud")), "classes="),
        (lambda _: sf.start(SCORE, assumption=sf.Monotone(), reverse=True), "reverse="),
        (lambda _: sf.start(SCORE, assumption=sf.Monotone(), meaning="top 3"), "meaning="),
        (lambda _: sf.start(SCORE, assumption=sf.Logistic()), "certify"),
        (lambda cert: cert.pick(SCORE, unit=SCORE), "no units"),
        (lambda _: sf.start(SCORE, ids=SCORE), "only with unit="),
        (lambda _: sf.start(SCORE, context=SCORE), "by="),
        (lambda _: sf.start(SCORE).pick(SCORE), "n="),
        (lambda cert: cert.pick(SCORE, ids=[1, 2]), "ids"),
        (lambda cert: cert.pick(SCORE, ids=np.zeros(len(SCORE))), "same id"),
        (lambda cert: cert.update([0.5], ids=[1]), "correct="),
        (lambda cert: cert.update([0.5], ["cat"], ids=[1]), "'cat' in row 0"),
        (lambda cert: cert.update([0.5], [1, 0], ids=[1]), "correct"),
        (lambda cert: cert.update([0.5], [1], ids=[None]), "ids is missing"),
        (lambda cert: cert.update([np.nan], [1], ids=[1]), "row 0"),
    ],
)
def test_bad_input_is_refused(fresh, call, message):
    with pytest.raises(sf.InputError, match=message):
        call(fresh)


@pytest.mark.parametrize(
    ("section", "name"), [("pool", "edge"), ("ledger", "ids"), ("round", "start")]
)
def test_a_damaged_file_is_refused(fresh, section, name, tmp_path):
    fit = fit_of(updated(fresh, fresh.pick(SCORE)))
    contents = {"kind": fit.kind, **fit.header.contents(), **fit.contents()}
    contents["campaign"][section][name] = contents["campaign"][section][name][::-1]
    (tmp_path / "a.sfc").write_bytes(storage.pack(contents))
    with pytest.raises(sf.InputError, match=f"{section}/{name}"):
        sf.load(tmp_path / "a.sfc")


def test_the_top_of_a_pick_is_a_fair_sample_of_a_pool_sorted_by_label():
    right = np.arange(6000) < 4800
    rows = sf.start(np.full(6000, 0.5), budget=4000).pick(np.full(6000, 0.5))
    assert 0.7 < right[rows[: len(rows) // 2]].mean() < 0.9


@pytest.mark.parametrize("pool", [np.sort(SCORE), SCORE[:-1], np.append(SCORE[1:], 0.5)])
def test_positions_in_a_pool_that_has_changed_are_refused(fresh, pool):
    with pytest.raises(sf.InputError, match="counted twice"):
        updated(fresh, fresh.pick(SCORE)).pick(pool)


@pytest.mark.parametrize("ids", [np.char.mod("t%d", np.arange(6000)), np.arange(6000) + 500])
def test_ids_that_only_one_of_pick_and_update_gets_are_refused(fresh, ids):
    rows = fresh.pick(SCORE)
    cert = fresh.update(SCORE[rows], RIGHT[rows], ids=ids[rows])
    with pytest.raises(sf.InputError, match="ids="):
        cert.pick(SCORE)
    assert not set(cert.pick(SCORE, ids=ids)) & set(rows)
    if ids.dtype.kind == "U":
        with pytest.raises(sf.InputError, match="same ids="):
            updated(fresh, fresh.pick(SCORE, ids=ids)).pick(SCORE, ids=ids)


def test_a_risk_score_shares_one_budget_between_its_labels():
    y = np.where(np.random.default_rng(3).random(len(SCORE)) < SCORE, "fraud", "legit")
    site, target = np.arange(len(SCORE)) % 2, {"fraud": 0.7, "legit": 0.6}
    cert = sf.start(SCORE, assumption=sf.Monotone("fraud"), target=target, budget=900, by=site)
    while len(rows := cert.pick(SCORE, by=site)):
        cert = cert.update(SCORE[rows], y[rows], ids=rows, by=site[rows])
        again = pickle.loads(pickle.dumps(cert))
        assert again.pick(SCORE, by=site, n=50).tolist() == cert.pick(SCORE, by=site, n=50).tolist()
    assert cert.guarantee.rows == 900
    assert saved(again.update([0.5], ["legit"], ids=[-1], by=[0])) == saved(
        cert.update([0.5], ["legit"], ids=[-1], by=[0])
    )
    ends = {"by": [0, 1, 0, 1]}, [0, 0, 0.975, 0.975]
    assert cert.predict(ends[1], **ends[0]).tolist() == ["legit", "legit", "fraud", "fraud"]
    assert cert.accept(ends[1], **ends[0]).all()
    assert (cert.class_floors(SCORE, by=site) <= np.column_stack([SCORE, 1 - SCORE])).all()
    share = fit_of(cert).progress.accepted_share_of_the_pool
    assert share == pytest.approx(cert.accept(SCORE, by=site).mean())
    for outcome, message in (({"y": ["other"]}, "only labels"), ({"correct": [1]}, "true labels")):
        with pytest.raises(sf.InputError, match=message):
            cert.update([0.5], ids=[-1], by=[0], **outcome)


@pytest.mark.parametrize("score", [SCORE, np.full(6000, 0.5)], ids=["spread", "tied"])
def test_one_row_of_each_unit_counts_whatever_comes_back(score):
    def given(rows):
        return {"ids": rows + 7, "unit": rows % 500, "by": rows < 3000}

    every = np.arange(6000)
    cert = sf.start(score, target=0.5, budget=300, **given(every))
    rows = cert.pick(score, **given(every))
    assert len(set(rows % 500)) == len(rows) == 45
    cert = pickle.loads(pickle.dumps(cert.update(score[rows], RIGHT[rows], **given(rows))))
    for rows in (every[::2], every):
        with pytest.warns(sf.SurefloorWarning, match="only that row counts"):
            cert = cert.update(score[rows], RIGHT[rows], **given(rows))
    assert cert.guarantee.rows == 500
    assert "units are independent" in str(cert.guarantee)
    with pytest.raises(sf.InputError, match="unit="):
        cert.pick(score, by=every < 3000)


def test_a_campaign_with_units_needs_the_ids_of_its_start():
    every = np.arange(600)
    score, unit = np.full(600, 0.5), np.where(every < 300, every // 30, every)
    cert = sf.start(score, unit=unit, target=0.5)
    with pytest.raises(sf.InputError, match=r"another unit.*same ids="):
        cert.update(score, every < 300, ids=every + 1, unit=unit)
    with pytest.raises(sf.InputError, match=r"another unit.*same ids="):
        cert.pick(score, n=9, ids=every + 1, unit=unit)
    with pytest.raises(sf.InputError, match="id of its own"):
        sf.start(score, unit=unit, ids=unit)
    rows = cert.pick(score, n=9, unit=unit)
    rescored = cert.update(score[rows] + 1e-6, [True] * 9, ids=rows, unit=unit[rows])
    assert rescored.guarantee.rows == 9
    named = {"ids": [f"T{row}" for row in every], "unit": unit}
    with pytest.warns(sf.SurefloorWarning, match="give `start` the same ids="):
        assert not len(cert.pick(score, n=9, **named))
    assert len(sf.start(score, target=0.5, **named).pick(score, n=9, **named)) == 9


def test_a_campaign_reads_what_a_fit_reads():
    dicts = [[{"label": "a", "score": p}, {"label": "b", "score": 1 - p}] for p in (0.9, 0.2)]
    cert = sf.start(dicts * 3, by=pl.Series("site", [1] * 6), model_id="v7")
    assert (cert.model_id, fit_of(cert).header.columns) == ("v7", (("by", ("site",)),))
    rows = {"ids": [1, 2], "by": [1, 1]}
    named = cert.update(dicts, ["a", "a"], **rows)
    assert saved(cert.update(dicts, [[1, 0], [1, 0]], **rows)) == saved(named)
    top = [row[:1] for row in dicts]
    assert sf.start(top).update(top, ["a", "a"], ids=[1, 2]).guarantee.rows == 2


def test_saving_never_loses_a_campaigns_labels(fresh, done, tmp_path):
    for cert in (fresh, done, done):
        cert.save(path := tmp_path / "a.sfc")
    for other in (fresh, sf.certify_scores(SCORE, RIGHT)):
        with pytest.raises(sf.InputError, match="600 labels"):
            other.save(path)
    assert path.read_bytes() == saved(done)


def test_an_id_that_lost_its_leading_zeros_counts_once():
    cert = sf.start([0.8, 0.9]).update([0.9], [True], ids=["007"])
    assert cert.update([0.9], [True], ids=[7]).guarantee.rows == 1


def test_a_risk_score_takes_booleans_that_are_mostly_true():
    cert = sf.start(SCORE, assumption=sf.Monotone())
    assert cert.update([0.9] * 99, [True] * 99, ids=range(99)).guarantee.rows == 99
