"""What a campaign does about weak rows, skipped rows, corrected labels and copies."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surefloor as sf
from surefloor.certificate import fit_of
from surefloor.data.batches import take
from surefloor.scores.campaign import learning, ledger
from surefloor.scores.campaign.ledger import Ledger
from tests.scores.campaign.cases import WEAK, as_asked, finished, skipping, with_weak_top

pytestmark = pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")

SCORE = np.random.default_rng(0).integers(40, size=6000) / 40
RIGHT = np.random.default_rng(1).random(6000) < 1 - 0.4 * (1 - SCORE) ** 2
GRID = np.arange(40) / 40


@pytest.fixture(scope="module")
def fresh():
    return sf.start(SCORE, target=0.9, budget=600)


def reloaded(cert):
    return pickle.loads(pickle.dumps(cert))


def with_labels(cert, rows, labels):
    return reloaded(cert.update(SCORE[rows], labels, ids=rows))


def levels(cert):
    campaign = fit_of(cert).campaign
    return campaign.round.level_now(campaign.counts, campaign.target).tolist()


@pytest.mark.parametrize("case", [row[1] for row in WEAK], ids=[row[0] for row in WEAK])
def test_weak_rows_are_not_accepted(case, rng):
    """One campaign of each. benchmarks/validity.py measures how often they are."""
    assert not case(rng)


def test_a_weak_top_is_lowered_and_the_rest_stands(rng):
    score, right, top = with_weak_top(rng, 0.6)
    cert = reloaded(finished(score, right))
    assert not cert.floor(score[top]).any()
    assert "lowered" in cert.explain(0.95).text
    share = cert.accept(score).mean()
    assert share > 0.3
    assert fit_of(cert).progress.accepted_share_of_the_pool == pytest.approx(share, abs=0.01)


@pytest.mark.parametrize("budget", [600, None])
def test_some_labels_go_to_the_top(budget):
    cert = sf.start(SCORE, target=0.9, budget=budget)
    at_top = 0
    for _ in range(5):
        rows = cert.pick(SCORE, n=None if budget else 120)
        at_top += (SCORE[rows] >= 0.95).sum()
        cert = cert.update(SCORE[rows], RIGHT[rows], ids=rows)
    assert 20 <= at_top <= 45


def test_a_weak_class_and_an_unseen_one_go_to_review_from_a_file():
    predicted = np.arange(len(SCORE)) % 20
    cert = sf.start(SCORE, predictions=predicted, target=0.8)
    cert = cert.update(
        SCORE, correct=RIGHT & (predicted > 0), predictions=predicted, ids=range(6000)
    )
    assert reloaded(cert).accept([0.9] * 3, predictions=[0, 1, 99]).tolist() == [False, True, False]


def test_gaps_count_as_wrong_until_they_are_filled_in(fresh):
    rows = fresh.pick(SCORE)
    gapped = with_labels(fresh, rows, [None] * 30 + [*RIGHT[rows[30:]]])
    assert fit_of(gapped).campaign.counts.misses.sum() == 30 + (~RIGHT[rows[30:]]).sum()
    assert gapped.pick(SCORE).tolist() == rows[:30].tolist()
    filled = with_labels(gapped, rows[:30], RIGHT[rows[:30]])
    assert levels(filled) == levels(with_labels(fresh, rows, RIGHT[rows]))

    skipped_again = with_labels(gapped, rows[:30], [None] * 30)
    assert not set(skipped_again.pick(SCORE)) & set(rows)
    assert fit_of(skipped_again).campaign.counts.unknown.sum() == 30


def test_a_gap_that_is_filled_in_after_its_round_counts_in_that_round(fresh):
    rows = fresh.pick(SCORE)
    gapped = with_labels(fresh, rows, [None] * 3 + [*RIGHT[rows[3:]]])
    assert set(gapped.pick(SCORE)) & set(rows) == set(rows[:3])
    filled = with_labels(gapped, rows[:3], RIGHT[rows[:3]])
    whole = with_labels(fresh, rows, RIGHT[rows])
    assert levels(filled) == pytest.approx(levels(whole))
    assert levels(gapped) != pytest.approx(levels(whole))


def test_an_unfinished_tail_costs_nothing_but_its_first_row_cannot_be_dodged(fresh):
    rows = fresh.pick(SCORE)
    labels = np.array([*RIGHT[rows[:50]], *[None] * 40])
    stopped = with_labels(fresh, rows[::-1], labels[::-1])
    assert levels(stopped) == levels(with_labels(fresh, rows[:50], labels[:50]))
    assert stopped.pick(SCORE).tolist() == rows[50:].tolist()
    assert with_labels(stopped, rows, RIGHT[rows]).guarantee.rows == 90
    dodged = with_labels(stopped, rows[51:], RIGHT[rows[51:]])
    assert fit_of(dodged).campaign.counts.unknown.sum() == 1


def test_hard_rows_that_come_back_apart_are_gaps_and_take_back_what_the_easy_ones_proved(fresh):
    rows = fresh.pick(SCORE)
    hard = rows[::3]
    easy = np.setdiff1d(rows, hard)
    cert = flattered = with_labels(fresh, easy, [True] * 60)
    for _ in range(2):
        assert cert.pick(SCORE).tolist() == hard.tolist()
        cert = with_labels(cert, hard, [None] * 30)
    together = with_labels(fresh, rows, np.where(np.isin(rows, hard), np.nan, 1))
    assert fit_of(cert).campaign.counts.unknown.sum() == 30
    assert flattered.floor(GRID).max() > cert.floor(GRID).max()
    assert cert.floor(GRID).tolist() == together.floor(GRID).tolist()


def test_a_gap_is_still_asked_for_if_its_sheet_is_given_twice_or_it_is_not_reached(fresh):
    rows = fresh.pick(SCORE)
    labels = [None] * 30 + [*RIGHT[rows[30:]]]
    twice = with_labels(with_labels(fresh, rows, labels), rows, labels)
    assert twice.pick(SCORE).tolist() == rows[:30].tolist()
    begun = with_labels(twice, rows[:30], [*RIGHT[rows[:10]], *[None] * 20])
    assert begun.pick(SCORE).tolist() == rows[10:30].tolist()


def test_a_round_waits_for_a_row_that_did_not_come_back(fresh):
    rows = fresh.pick(SCORE)
    assert with_labels(fresh, rows[1:], RIGHT[rows[1:]]).pick(SCORE).tolist() == [rows[0]]


def test_a_gap_counts_against_both_labels_of_a_risk_score_and_refutes_nothing():
    cert = sf.start(SCORE, assumption=sf.Monotone(), target=0.7, budget=300)
    positive = np.random.default_rng(2).random(len(SCORE)) < SCORE
    counts = fit_of(list(skipping()(cert, SCORE, positive))[-1]).campaign.counts
    assert counts.unknown.tolist() == counts.unknown[::-1].tolist()
    assert counts.misses.sum() - counts.hits.sum() == counts.unknown.sum() > 0


def test_a_pool_with_a_few_labels_in_it_is_refused(fresh):
    with pytest.raises(sf.InputError, match="leave them out"):
        fresh.update(SCORE, np.where(np.arange(6000) % 10, np.nan, RIGHT), ids=range(6000))


@pytest.mark.parametrize("assumption", [None, sf.Monotone()])
def test_no_floor_rests_on_a_label_that_was_corrected(assumption):
    start = sf.start(SCORE, target=0.9, assumption=assumption)
    rows = np.arange(3000)
    flattered = with_labels(start, rows, np.ones(3000, int))
    corrected = with_labels(flattered, rows, RIGHT[rows].astype(int))
    honest = with_labels(start, rows, RIGHT[rows].astype(int))
    top = GRID[20:]
    assert flattered.floor(GRID)[10] > 0.9 > corrected.floor(GRID)[10]
    assert corrected.floor(top).tolist() == honest.floor(top).tolist()
    again = with_labels(corrected, rows, np.ones(3000, int))
    assert again.floor(GRID).tolist() == corrected.floor(GRID).tolist()


def test_one_correction_leaves_a_finished_campaign_most_of_its_rows(fresh):
    done = list(as_asked(fresh, SCORE, RIGHT))[-1]
    first = fresh.pick(SCORE)
    corrected = with_labels(done, first[RIGHT[first]][:1], [False])
    assert done.accept(SCORE).mean() >= corrected.accept(SCORE).mean() > 0.3


def test_a_correction_takes_back_what_a_released_campaign_won():
    folder = Path(__file__).parents[2] / "released" / "campaigns" / "v3"
    fit = fit_of(sf.load(folder / "plain.sfc"))
    assert fit.campaign.round.level.any()
    wrong = fit.ledger.having(ledger.HIT)
    wrong.outcome[:] = ledger.MISS
    corrected, _ = learning._entered(fit, wrong)
    assert not corrected.campaign.round.level.any()
    assert not len(corrected.curves.up.floor)


ARRIVING = st.sampled_from([ledger.MISS, ledger.HIT, ledger.EMPTY, ledger.GAP, ledger.STOPPED])


@given(st.lists(st.lists(st.tuples(st.integers(0, 4), ARRIVING), min_size=1), max_size=4))
def test_an_id_counts_as_right_only_if_all_its_labels_were(updates):
    book = Ledger.blank()
    labels = {}
    first_counted = {}
    for number, update in enumerate(updates):
        ids, outcome = np.array(update).T
        zeros = np.zeros_like(ids)
        rows = Ledger(ids.astype(np.uint64), zeros, outcome, zeros / 1, zeros, zeros)
        backwards, _ = book.entered(take(rows, slice(None, None, -1)), number, sides=1)
        book, receipt = book.entered(rows, number, sides=1)
        assert backwards.outcome.tolist() == book.outcome.tolist()

        known = len(labels)
        for name, label in update:
            if label <= ledger.HIT:
                labels[name] = min(labels.get(name, label), label)
        assert dict(zip(book.labelled.ids, book.labelled.outcome, strict=True)) == labels
        assert receipt.new.sum() == len(labels) - known
        counted = book.having(*ledger.COUNTED)
        assert {name for name, label in update if label == ledger.GAP} <= set(counted.ids)
        for name, counted_in in zip(counted.ids, counted.round, strict=True):
            assert first_counted.setdefault(name, number) == counted_in


def test_copies_in_a_pool_count_once(rng):
    score = np.append(np.tile(rng.random(300), 3), np.ones(100))
    right = np.append(np.tile(rng.random(300) < 0.8, 3), np.ones(100, bool))
    with pytest.warns(sf.SurefloorWarning, match=r"600 rows.*one row of each score counts"):
        cert = reloaded(sf.start(score, target=0.7, budget=5000))
    assert cert.update(score, right, ids=range(1000)).guarantee.rows == 400
    asked = 0
    while len(rows := cert.pick(score)):
        asked += len(rows)
        cert = cert.update(score[rows], right[rows], ids=rows)
    assert 100 < asked == cert.guarantee.rows <= 400
    for scores in (rng.random(9000).round(3), rng.random(9000).astype(np.float32)):
        assert not sf.start(scores).notes


def test_copies_that_only_the_labels_show_stop_the_campaign(rng):
    item = np.repeat(np.arange(100), 30)
    score = rng.random(100)[item]
    right = (rng.random(100) < 0.8)[item]
    with pytest.raises(sf.AssumptionRefuted, match=r"independent.*unit=") as raised:
        sf.start(score, target=0.7).update(score, right, ids=range(3000))
    assert "unit=" in fit_of(reloaded(raised.value.certificate)).refutation
    advised = sf.start(score, target=0.7, unit=item)
    assert advised.update(score, right, ids=range(3000), unit=item).guarantee.rows == 100


def test_a_file_names_no_id_and_no_rare_prediction():
    ids = np.char.mod("customer-%d", np.arange(600))
    extracted = np.where(np.arange(600) % 2, "none", np.char.mod("person-%d", np.arange(600) // 8))
    cert = sf.start(SCORE[:600], predictions=extracted, ids=ids, unit=ids, per_class=False)
    cert = cert.update(SCORE[:600], extracted, predictions=extracted, ids=ids, unit=ids)
    held = repr(fit_of(cert).contents()) + repr(cert.notes)
    assert "none" in held
    assert "person-" not in held
    assert "customer-" not in held
