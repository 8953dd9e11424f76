"""Batching, row order, threads and forks never show in the floors."""

import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surefloor as sf
from surefloor.certificate import Settings, as_certificate
from surefloor.certificate.assumption import fit_under
from surefloor.data.batches import Stream, in_memory, merge
from surefloor.data.rows import LabelledRows
from surefloor.features.lipschitz import fit as certificate
from surefloor.features.lipschitz import forest, sample
from surefloor.research.distributions import ramp, wave

WAVE = sf.Lipschitz(0.96 * np.pi)
NOTHING = LabelledRows.checked([], [])


@dataclass
class Shipped:
    """Batches as a cluster treats them: everything is pickled, and merged as a tree."""

    batches: list
    folds: int = 0

    def first(self, describe):
        return describe(self.batches[0])

    def fold(self, summarise):
        self.folds += 1
        summarise = pickle.loads(pickle.dumps(summarise))
        parts = [pickle.loads(pickle.dumps(summarise(batch))) for batch in self.batches]
        while len(parts) > 1:
            parts = [reduce(merge, parts[i : i + 2][::-1]) for i in range(0, len(parts), 2)]
        return parts[0]


@settings(max_examples=12)
@given(
    cuts=st.lists(st.integers(0, 1500), max_size=5),
    shift=st.sampled_from([0, 1.7e9]),
    share_shifted=st.sampled_from([0.4, 1]),
    decimals=st.sampled_from([1, 2, 12]),
    room=st.sampled_from([100, 2**16]),
)
def test_any_batching_gives_the_same_floors(cuts, shift, share_shifted, decimals, room):
    X, y = ramp().sample(1500, 0)
    X = X.round(decimals) + shift * (np.arange(1500) < share_shifted * 1500)[:, None]
    parts = np.split(np.argsort(y), sorted(cuts))
    batches = Shipped([NOTHING, *(LabelledRows.checked(X[p], y[p]) for p in parts), NOTHING])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sample, "MAX_POINTS", room)
        whole = sf.certify(X, y, sf.Lipschitz(3))
        batched = as_certificate(fit_under(sf.Lipschitz(3), batches, Settings()))
    assert batches.folds == 2
    assert whole.floor(X).mean() > 0.4
    np.testing.assert_allclose(batched.class_floors(X), whole.class_floors(X), rtol=0, atol=1e-9)
    assert batched.smallest_constant == pytest.approx(whole.smallest_constant)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(forest, "_CHUNK_ROWS", 2500)
    monkeypatch.setattr(forest, "_WORTH_THREADS", 1)
    monkeypatch.setattr(certificate, "_CHUNK_ROWS", 500)
    monkeypatch.setattr(sample, "MAX_POINTS", 2000)


@pytest.mark.usefixtures("small_chunks")
def test_row_order_and_threads_never_change_a_bit(tmp_path, rng):
    X, y = wave().sample(6000, rng)
    X, files = X.round(2), set()
    for order, n_jobs in [(np.arange(6000), 1), (np.argsort(y), 2), (rng.permutation(6000), 5)]:
        cert = sf.certify(X[order], y[order], WAVE, n_jobs=n_jobs)
        cert.save(tmp_path / "fit.sfc")
        files.add(((tmp_path / "fit.sfc").read_bytes(), cert.class_floors(X).tobytes()))
    assert len(files) == 1


def test_labels_never_choose_the_cells(rng, monkeypatch):
    X, seen = rng.random((1000, 2)), []
    plan = forest.Forest.plan
    monkeypatch.setattr(forest.Forest, "plan", lambda *a: seen.append(plan(*a)) or seen[-1])
    sf.certify(X, rng.integers(2, size=1000), sf.Lipschitz(0.1))
    sf.certify(X, rng.integers(5, size=1000), sf.Lipschitz(0.1))
    sf.certify(X, rng.integers(2, size=1000), sf.Lipschitz(0.1), random_state=1)
    cuts = [b"".join(tree.cuts.tobytes() for tree in found.trees) for found in seen]
    assert cuts[0] == cuts[1] != cuts[2]


def test_a_floor_does_not_depend_on_the_other_queries(rng):
    cert, new = sf.certify(*wave().sample(3000, rng), WAVE), rng.random((3000, 2))
    apart = [cert.class_floors(part) for part in np.split(new, [1, 2, 70, 1000])]
    np.testing.assert_array_equal(np.concatenate(apart), cert.class_floors(new))


@pytest.mark.usefixtures("small_chunks")
def test_a_terminal_sees_fitting_and_scoring_run_to_their_ends(monkeypatch):
    bars = {}

    def update(bar, amount):
        bar.n += amount
        bars.setdefault(bar.desc, []).append(bar.n / bar.total)

    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setattr("tqdm.tqdm.update", update)
    _fit_and_score()
    assert bars["Fitting"] == [2500 / 3000, 1]
    assert bars["Scoring"][-6:] == [chunk / 6 for chunk in range(1, 7)]


def _fit_and_score(_=None):
    X, y = wave().sample(3000, 0)
    return sf.certify(X, y, WAVE, n_jobs=2).class_floors(X)


@pytest.mark.usefixtures("small_chunks")
def test_python_threads_may_fit_and_share_a_certificate():
    X, y = wave().sample(3000, 0)
    shared, expected = sf.certify(X, y, WAVE), _fit_and_score()
    with ThreadPoolExecutor(4) as pool:
        for floors in [*pool.map(shared.class_floors, [X] * 4), *pool.map(_fit_and_score, "abc")]:
            np.testing.assert_array_equal(floors, expected)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
@pytest.mark.usefixtures("small_chunks")
def test_a_fork_after_a_threaded_fit_can_fit():
    expected = _fit_and_score()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(_fit_and_score).get(120), expected)


def test_memory_does_not_grow_with_the_stream(monkeypatch):
    monkeypatch.setattr(sample, "MAX_POINTS", 1000)
    monkeypatch.setattr(forest, "MAX_LEAVES", 32)

    def peak(batches):
        rows = Stream(lambda: (LabelledRows.checked(*wave().sample(5000, i)) for i in batches))
        tracemalloc.start()
        try:
            as_certificate(fit_under(WAVE, rows, Settings(n_jobs=1)))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(range(1))  # loads the kernels
    assert peak(range(30)) < 1.2 * peak(range(3))


@pytest.mark.parametrize(
    ("X", "y"),
    [(np.zeros((9, 1)), [0] * 9), (np.zeros((8, 3)), [0] * 8), (np.zeros((8, 1)), [1] * 8)],
    ids=["more rows", "more columns", "a new label"],
)
def test_rows_that_change_between_the_passes_are_refused(X, y):
    first = LabelledRows.checked(np.zeros(8), [0] * 8)
    passes = [LabelledRows.checked(X, y), first, first]  # a look for units comes before both
    with pytest.raises(sf.InputError, match="changed between the two passes"):
        as_certificate(fit_under(WAVE, Stream(lambda: [passes.pop()]), Settings()))


def test_only_empty_batches_are_an_error():
    with pytest.raises(sf.InputError, match="no labelled rows"):
        as_certificate(fit_under(WAVE, in_memory(NOTHING, NOTHING), Settings()))
