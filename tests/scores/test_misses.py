"""A limit on misses: docs/proofs/misses.md."""

import dask
import dask.array as da
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

import surefloor as sf
import surefloor.distributed
from surefloor.certificate.promise import Topic
from surefloor.data.batches import in_memory
from surefloor.scores import misses
from surefloor.scores.evidence.bins import tally
from surefloor.scores.intake.extractor import ScoredRows
from tests.export.engines import on_sqlite
from tests.scores import miss_cases
from tests.scores.miss_cases import LIMIT, drawn, proba
from tests.validity import holds, runs_needed

pytestmark = pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")

FIT = drawn(np.random.default_rng(1), 6000)
NEW = drawn(np.random.default_rng(2), 6000)
# So large a delta gives the limit's own part of it a short test.
DELTA = 0.99
ALPHA = DELTA * misses.SHARE_OF_DELTA


def on_risk(rows=FIT, **options):
    options = {"target": 0.6, "max_miss": {1: LIMIT}} | options
    return sf.certify(rows["risk"], rows["label"], sf.Monotone(), **options)


def missed(decided, label=1):
    wrong = (decided["decision"] == "accept") & (decided["prediction"] != label)
    return wrong.to_numpy()[NEW["label"] == label].mean()


def naive_cut(score, wrong, share, alpha):
    """Test from the top down, and stop at the first score that lets too many through."""
    if binom.cdf(0, len(score), share) > alpha:
        return np.inf
    for cut in sorted(set(score), reverse=True):
        count = sum(is_wrong and at >= cut for at, is_wrong in zip(score, wrong, strict=True))
        if binom.cdf(count, len(score), share) > alpha:
            return np.nextafter(cut, np.inf)
    return -np.inf


@given(st.integers(0, 2**32), st.integers(1, 300), st.sampled_from([3, 1000]))
def test_the_cut_is_that_of_the_naive_test(seed, count, levels):
    rng = np.random.default_rng(seed)
    score = rng.integers(levels, size=count) / levels
    wrong = rng.random(count) < rng.random()
    share = rng.uniform(0.01, 0.5)
    (bins,) = tally(in_memory(ScoredRows(score, wrong)), 0).bins
    cut = misses.lowest_cut(bins, misses.allowed_misses(count, share, 0.02))
    assert cut == naive_cut(score, wrong, share, 0.02)


def test_a_fit_accepts_just_what_the_naive_cut_leaves():
    risk = FIT["risk"][FIT["label"] == 1]
    cut = -naive_cut(-risk, [True] * len(risk), LIMIT, 0.05 * misses.SHARE_OF_DELTA)
    probes = np.append(NEW["risk"], [cut, np.nextafter(cut, 1)])
    assert (on_risk().accept(probes) == (probes <= cut)).all()


def failures(case, runs):
    rng = np.random.default_rng(0)
    return sum(case(rng, DELTA) for _ in range(runs))


@pytest.mark.parametrize("case", [miss_cases.on_risk, miss_cases.in_units])
def test_the_limit_fails_no_more_often_than_its_part_of_delta(case):
    runs = runs_needed(ALPHA)
    assert holds(failures(case, runs), runs, ALPHA)


def test_the_observed_share_in_place_of_a_bound_fails_that_test(monkeypatch):
    monkeypatch.setattr(misses, "allowed_misses", lambda rows, share, alpha: int(rows * share))
    runs = runs_needed(ALPHA)
    assert not holds(failures(miss_cases.on_risk, runs), runs, ALPHA)


@pytest.mark.parametrize("name", miss_cases.CASES)
def test_each_option_keeps_a_limit_that_its_floors_would_break(name, monkeypatch, rng):
    assert not miss_cases.CASES[name](rng, 0.01)
    monkeypatch.setattr(misses, "lowest_cut", lambda bins, allowed: -np.inf)
    assert miss_cases.CASES[name](rng, 0.01)


def test_most_of_the_limit_is_used():
    assert 0.75 * LIMIT < missed(on_risk().decide(NEW["risk"])) < LIMIT


def test_the_floors_keep_only_their_own_part_of_delta():
    loose = on_risk(max_miss={0: 0.99})
    plain = on_risk(max_miss=None, delta=0.05 * (1 - misses.SHARE_OF_DELTA))
    assert (loose.floor(NEW["risk"]) == plain.floor(NEW["risk"])).all()
    assert loose.guarantee.delta == 0.05


def test_rows_beyond_the_cut_keep_their_label_and_say_why():
    decided = on_risk().decide([0.05, 0.5])
    assert decided["prediction"].to_list() == [0, 0]
    assert decided["reason"].to_list() == ["", "miss limit"]
    assert 0.59 < decided["floor"][1] < 0.6
    assert "limit on misses" in str(on_risk().explain(0.5))


def test_the_class_s_own_predictions_are_not_cut(rng):
    risk = rng.random(4000)
    label = (rng.random(4000) < risk).astype(int)
    rows = np.column_stack([1 - risk, risk])
    cert = sf.certify_outputs(rows, label, target=0.6, max_miss={1: 0.02})
    assert cert.accept([[0.2, 0.8], [0.8, 0.2], [0.95, 0.05]]).tolist() == [True, False, True]


def test_each_class_has_its_limit(rng):
    risk = rng.random(4000)
    label = np.where(rng.random(4000) < risk, "ill", "well")
    limits = {"ill": 0.02, "well": 0.06}
    cert = sf.certify(risk, label, sf.Monotone("ill"), target=0.6, max_miss=limits)
    grid = np.linspace(0, 1, 1001)
    reviewed = grid[~cert.accept(grid)]
    # Of either class, the share that lies within r of the other's end is r squared.
    assert 0.005 < reviewed.min() ** 2 < 0.02
    assert 0.03 < (1 - reviewed.max()) ** 2 < 0.06


def test_copies_count_once():
    copied = {name: np.repeat(column[:1500], 8) for name, column in FIT.items()}
    once = {name: column[:1500] for name, column in FIT.items()}
    assert on_risk(copied).accept(NEW["risk"]).sum() <= on_risk(once).accept(NEW["risk"]).sum()


def test_the_guarantee_states_an_average_and_survives_a_file(tmp_path):
    on_risk().save(tmp_path / "m.sfc")
    cert = sf.load(tmp_path / "m.sfc")
    assert cert.guarantee.has(Topic.MISSES)
    assert "at most 20% of the rows whose true label is 1" in str(cert.guarantee)
    assert "an average over the class, not a floor" in str(cert.guarantee)
    assert "20%" not in cert.guarantee.assumption + cert.guarantee.given
    assert cert.decide(NEW["risk"]).equals(on_risk().decide(NEW["risk"]))


def test_a_lower_target_is_refused_and_a_higher_one_keeps_the_limit():
    cert = on_risk()
    for use in (cert.accept, lambda new, target: sf.export(cert, target=target)):
        with pytest.raises(sf.InputError, match=r"limit on misses.*fit again"):
            use(NEW["risk"], target=0.55)
    assert missed(cert.decide(NEW["risk"], target=0.7)) < LIMIT
    assert missed(cert.decide(NEW["risk"], target={0: 0.6, 1: 0.1})) < LIMIT


def test_an_export_keeps_the_limit():
    cert = on_risk(by=FIT["site"])
    rows = pl.DataFrame({"score": NEW["risk"], "by": NEW["site"]})
    found = on_sqlite(sf.export(cert, dialect="sqlite"), rows)
    decided = cert.decide(NEW["risk"], by=NEW["site"])
    assert found["reason"].to_list() == decided["reason"].to_list()


def test_partitions_and_their_order_change_nothing():
    options = {"target": 0.6, "max_miss": {1: LIMIT}}
    order = np.argsort(FIT["label"], kind="stable")  # most partitions then lack the class
    rows = da.from_array(proba(FIT)[order], chunks=(1000, 2))
    labels = da.from_array(FIT["label"][order], chunks=1000)
    with dask.config.set(scheduler="synchronous"):
        cert = surefloor.distributed.certify_outputs(rows, labels, **options)
    plain = sf.certify_outputs(proba(FIT), FIT["label"], **options)
    assert cert.decide(proba(NEW)).equals(plain.decide(proba(NEW)))


def test_with_too_few_rows_nothing_is_missed_and_the_note_says_how_many_it_takes():
    def fitted(ill):
        risk = np.linspace(0, 1, 1000)
        label = risk > risk[-ill - 1]
        return sf.certify(risk, label, sf.Monotone(), max_miss={True: 0.1}, trust_labels=True)

    assert not fitted(43).accept([0.1]).any()
    assert any("takes 44 labelled rows" in note for note in fitted(43).notes)
    assert fitted(44).accept([0.1]).all()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"max_miss": 0.1}, "must name a true label"),
        ({"max_miss": {1: 10}}, r"max_miss\[1\]"),
        ({"max_miss": {"ill": 0.1}}, "true labels of these rows are 0, 1"),
        ({"target": None}, "give a target"),
    ],
)
def test_a_bad_limit_is_refused(options, words):
    with pytest.raises(sf.InputError, match=words):
        on_risk(**options)


def test_it_is_refused_where_it_cannot_be_proven():
    limit = {"max_miss": {1: 0.1}}
    with pytest.raises(sf.InputError, match="certify_outputs"):
        sf.certify_scores(FIT["risk"], FIT["label"], **limit)
    with pytest.raises(sf.InputError, match="certify a model's score"):
        sf.certify(FIT["risk"], FIT["label"], sf.Lipschitz(1), **limit)
