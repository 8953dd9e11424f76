"""Which rows the monitor counts, for every kind of certificate."""

import json
from datetime import datetime

import numpy as np
import pytest

import surefloor as sf
from surefloor.checks.monitor.watch import History
from tests.checks.monitor import cases
from tests.checks.monitor.cases import certificate, some, week
from tests.released import kinds

pytestmark = pytest.mark.filterwarnings(cases.IGNORE_SHIFT)

# These take no lower target, or do not count rows. Their own tests monitor them.
APART = {*kinds.WITHDRAWN, "cascade", "limited", "whole"}
SAVED = [path for path in sorted(kinds.FOLDER.glob("v*/*.sfc")) if path.stem not in APART]


def warns(words):
    return pytest.warns(sf.SurefloorWarning, match=words)


def repeated(query):
    if isinstance(query, dict):
        return {key: repeated(column) for key, column in query.items()}
    return np.repeat(query, 200, axis=0)


@pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning")
@pytest.mark.parametrize("saved", SAVED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_every_kind_raises_the_alarm_on_wrong_rows_only(saved, tmp_path):
    cert, query = sf.load(saved), json.loads(saved.with_suffix(".json").read_text())["query"]
    rows = repeated(query)
    right = np.ones(len(rows["new"]), bool)
    watch = sf.monitor(cert, **rows, target=0.05, correct=right)
    assert watch.rows == cert.accept(**rows, target=0.05).sum() > 0
    assert not watch.alarm
    watch.save(path := tmp_path / "watch")
    assert sf.monitor(cert, **rows, target=0.05, correct=~right, since=path).alarm


def test_one_error_refutes_a_floor_of_one(tmp_path):
    cert = sf.certify([0.0, 1, 2, 3], [0, 0, 1, 1], sf.Realizable("thresholds"))
    watch = sf.monitor(cert, [0.5, 2.5], [0, 1], alpha=1e-300)
    assert not watch.alarm
    sf.monitor(cert, [0.2, 2.7], [0, 0], since=watch).save(tmp_path / "watch")
    (*_, alarm) = sf.monitor(cert, [0.1], [0], since=tmp_path / "watch").alarms
    assert (alarm.began, alarm.raised, alarm.mean_floor) == (2, 2, 1)


def test_a_file_that_holds_all_earlier_rows_counts_as_its_new_rows(rng):
    rows = week(rng, 0.88, 300) | {"ids": np.arange(300)}
    weekly = growing = None
    for stop in (100, 200, 300):
        weekly = sf.monitor(certificate(), **some(rows, slice(stop - 100, stop)), since=weekly)
        again = some(rows, rng.permutation([*range(stop), stop - 1]))
        growing = sf.monitor(
            certificate(), **again | {"ids": again["ids"].astype(str)}, since=growing
        )
    assert growing.rows == weekly.rows == 300
    assert growing.evidence == pytest.approx(weekly.evidence)
    assert "seen before: 201" in str(growing)


@pytest.mark.parametrize(("first", "second"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_a_bad_batch_given_twice_adds_nothing_with_ids_or_without(rng, first, second):
    rows, ids, order = week(rng, 0.85), np.arange(100), rng.permutation(100)
    watch = sf.monitor(certificate(), **rows, ids=ids if first else None)
    assert ("Without ids" in str(watch)) != first
    with warns("nothing was counted|not counted"):
        again = sf.monitor(
            certificate(), **some(rows, order), ids=order if second else None, since=watch
        )
    assert again.rows == watch.rows
    assert again.evidence <= watch.evidence


def test_a_tied_batch_given_again_and_again_never_raises_the_evidence():
    rows = {"new": [0.5] * 100, "correct": np.arange(100) >= 17}
    watch = first = sf.monitor(certificate(), **rows)
    for _ in range(10):
        with warns("but never more"):
            watch = sf.monitor(certificate(), **rows, since=watch)
    assert watch.rows == 100
    assert watch.evidence <= first.evidence


@pytest.mark.parametrize("ids", [None, np.arange(2000)])
def test_the_rows_of_the_fit_are_not_counted(rng, ids):
    rows = week(rng, 0.99, 2000)
    cert = sf.certify_scores(rows["new"], rows["correct"])
    with warns("rows of the fit"):
        assert sf.monitor(cert, **rows, ids=ids).batches == 0


def test_ids_that_start_again_and_ids_that_stop_are_caught(rng):
    watch = sf.monitor(certificate(), **week(rng, 0.9), ids=range(100))
    with warns("another outcome"):
        assert (
            sf.monitor(certificate(), **week(rng, 0.9, 110), ids=range(110), since=watch).rows
            == 110
        )
    with pytest.raises(sf.InputError, match="earlier batches had ids"):
        sf.monitor(certificate(), **week(rng, 0.9), since=watch)


@pytest.mark.filterwarnings("ignore:.*had another outcome")
def test_a_book_given_by_its_current_status_is_refused_and_by_final_outcomes_raises_the_alarm(rng):
    rows, made, closes = cases.loans(rng, 0.74, 3)

    def status(month):
        return some(rows | {"correct": rows["correct"] | (closes > month)}, made <= month)

    watch = sf.monitor(certificate(), **status(0))
    with pytest.raises(sf.InputError, match="were not final"):
        sf.monitor(certificate(), **status(2), since=watch)
    assert cases.first_alarm(some(rows, made == month) for month in range(3))


def test_a_few_corrected_labels_only_get_a_warning(rng):
    rows = {"new": rng.uniform(0.5, 1, 2000), "ids": np.arange(2000)}
    watch = sf.monitor(certificate(), **rows, correct=[True] * 2000)
    with warns("20 rows had another outcome|no row of this batch is new"):
        assert sf.monitor(certificate(), **rows, correct=rows["ids"] >= 20, since=watch).skipped


@pytest.mark.parametrize(
    "date", ["2026-03-01", datetime(2026, 3, 1, 9), np.datetime64("2026-03-01")]
)
def test_a_batch_has_the_date_that_it_is_given(rng, date):
    assert "batch 1 (2026-03-01)" in sf.monitor(certificate(), **week(rng, 0.5), date=date).summary
    with pytest.raises(sf.InputError, match="like 2026-03-01"):
        sf.monitor(certificate(), **week(rng, 0.5), date="01/03/2026")


def test_one_id_for_two_different_rows_is_refused():
    with pytest.raises(sf.InputError, match=r"row 2 .* id of an earlier row"):
        sf.monitor(certificate(), [0.5] * 3, correct=[1, 1, 0], ids=["a", "b", "a"])


def test_without_labels_it_reports_the_shift_and_leaves_the_rows_for_later(rng):
    fit = week(rng, 0.99, 2000)
    cert, rows = sf.certify_scores(fit["new"], fit["correct"]), week(rng, 0.99)
    watch = sf.monitor(cert, rows["new"], ids=range(100))
    assert watch.shift == sf.audit(cert, rows["new"]).shift
    assert (watch.alarm, watch.rows) == (False, 0)
    assert "no labels" in str(watch)
    assert (
        sf.monitor(cert, **rows, ids=range(100), since=watch).rows == cert.accept(rows["new"]).sum()
    )
    with warns("no rows"):
        assert sf.monitor(cert, [], correct=[], since=watch).batches == 1


def test_labels_spelled_unlike_the_predictions_are_refused_and_raise_no_alarm():
    with pytest.raises(sf.InputError, match="nothing in common"):
        sf.monitor(certificate(), [0.5] * 4, ["y", "n"] * 2, predictions=["yes", "no"] * 2)


def test_a_batch_that_is_all_wrong_is_evidence_and_no_misspelling():
    proba = np.tile([0.98, 0.01, 0.01], (100, 1))
    cert = sf.certify_outputs(proba, [0] * 100)
    assert sf.monitor(cert, proba[:30], [1, 2] * 15).alarm
    assert sf.start(proba).update(proba[:30], [1, 2] * 15, ids=range(30)).guarantee.rows == 30


def test_a_group_is_one_set_however_it_is_spelled():
    cert, rows = certificate((1, 2)), {"new": [0.5, 0.5], "correct": [True, True]}
    watch = sf.monitor(cert, **rows, by=[1, 2], ids=[0, 1])
    watch = sf.monitor(cert, **rows, by=["1.0", "2.0"], ids=[2, 3], since=watch)
    assert [name for _, name in History.of(watch).tracks] == ["all", "1", "2"]


@pytest.mark.parametrize("ids", [None, "row", "unit"])
def test_a_unit_counts_once_in_a_file_that_holds_all_earlier_rows(rng, ids):
    rows = week(rng, 0.85, 500) | {"unit": np.arange(500) // 5}
    rows["ids"] = np.arange(500) if ids == "row" else rows["unit"]
    rows = {name: column for name, column in rows.items() if ids or name != "ids"}
    watch = sf.monitor(certificate(), **some(rows, slice(300)))
    growing = sf.monitor(certificate(), **rows, since=watch)
    assert growing.rows == 100
    weekly = sf.monitor(certificate(), **some(rows, slice(300, None)), since=watch)
    assert growing.evidence == weekly.evidence


def test_units_that_return_or_are_not_named_get_a_warning(rng):
    rows = week(rng, 0.9, 500)
    watch = sf.monitor(certificate(), **rows, unit=np.arange(500))
    with warns("were also in an earlier batch"):
        watch = sf.monitor(certificate(), **week(rng, 0.9), unit=np.arange(100), since=watch)
    assert "all the rows of a unit in one batch" in watch.conditions
    per_unit = sf.certify_scores(rows["new"], rows["correct"], unit=np.arange(500) // 5, target=0.5)
    with warns("name their units"):
        sf.monitor(per_unit, **week(rng, 0.9))


@pytest.mark.filterwarnings("ignore:none of these rows is predicted")
def test_rows_sampled_by_label_are_judged_at_their_rates(rng):
    def checked(accuracy):
        rows = week(rng, accuracy, 20_000)
        kept = some(rows, ~rows["correct"] | (rng.random(20_000) < 0.1))
        labels = np.where(kept["correct"], "legit", "fraud")
        return {"new": kept["new"], "y": labels, "predictions": ["legit"] * len(labels)}

    sound, rates = checked(0.9), {"legit": 0.1}
    assert sf.monitor(certificate(), **sound).alarm
    assert not sf.monitor(certificate(), **sound, sampled=rates).alarm
    assert sf.monitor(certificate(), **checked(0.87), sampled=rates).alarm
    with pytest.raises(sf.InputError, match="spell them"):
        sf.monitor(certificate(), **sound, sampled={"Legitimate": 0.1})


def test_it_goes_on_across_updates_and_skips_the_rows_that_they_used(rng):
    pool, watch = np.linspace(0.5, 1, 2000), None
    cert = sf.start(pool, target=0.9)
    for number in range(4):
        rows = week(rng, 0.99, 300) | {"ids": np.arange(300) + 300 * number}
        watch = sf.monitor(cert, **rows, since=watch)
        cert = cert.update(rows["new"], rows["correct"], ids=rows["ids"])
    assert watch.batches == 4
    assert watch.rows > 300
    rows = week(rng, 0.99) | {"ids": np.arange(-100, 0)}
    cert = cert.update(rows["new"][:60], rows["correct"][:60], ids=rows["ids"][:60])
    with warns("skipped 60 rows whose labels"):
        assert sf.monitor(cert, **rows, since=watch).rows <= watch.rows + 40
    with pytest.raises(sf.InputError, match="another certificate"):
        sf.monitor(sf.start(pool[1:], target=0.9), **rows, since=watch)
