"""In memory, streamed and on a cluster, a fit is the same fit."""

import json
import os
import signal
import sys
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client

import surefloor as sf
from surefloor.distributed import cluster
from surefloor.distributed.cluster import local_cluster
from surefloor.distributed.partitions import require_settled
from tests.distributed.cases import CHUNKS, FLAGS, ROWS, fits, wave_table, write_parts
from tests.scores.models.test_models import MODELS, three_models

pytestmark = [
    pytest.mark.xdist_group("cluster"),
    pytest.mark.filterwarnings("ignore::surefloor.errors.SurefloorWarning"),
]
# Rows are cut and merged alike under every scheduler, so only some fits go to real workers.
ON_WORKERS = FLAGS[0], FLAGS[3]


@pytest.fixture(scope="module")
def table():
    return wave_table()


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def on_cluster(client):
    with cluster.connected(client.scheduler.address, None):
        yield client


@pytest.mark.parametrize("flags", FLAGS)
def test_every_way_of_fitting_gives_the_same_floors(run, client, table, flags, monkeypatch):
    monkeypatch.setitem(dask.config.config, "scheduler", client if flags == FLAGS[0] else "sync")
    whole, query = fits(sf, lambda name: table[name].to_numpy())[flags]()
    expected = whole.floor(**query)
    assert expected.mean() > 0.3

    by_label = table.sort("label", "score")
    frame = by_label.to_pandas()
    bounds = np.cumsum((0, *CHUNKS))
    frames = dd.from_map(lambda start, stop: frame.iloc[start:stop], bounds[:-1], bounds[1:])

    def array(name):
        chunks = {0: CHUNKS, -1: 1} if isinstance(name, list) else (CHUNKS,)
        return da.from_array(by_label[name].to_numpy(), chunks)

    # Frames and arrays become the same batches, so one column and one matrix try both.
    for column in (frames.__getitem__, array) if flags in FLAGS[:2] else (array,):
        certificate, lazy = fits(sf.distributed, column)[flags]()
        assert certificate.floor(**query) == pytest.approx(expected, abs=1e-9)
        computed = {k: np.asarray(v.compute(scheduler="synchronous")) for k, v in lazy.items()}
        assert np.array_equal(
            sf.distributed.floor(whole, **lazy).compute(), whole.floor(**computed)
        )

    write_parts(by_label)
    for where in ("", f"--scheduler {client.scheduler.address}")[: 1 + (flags in ON_WORKERS)]:
        run(f"fit parts --label label {flags} --target 0.8 -o m.sfc {where}")
        assert sf.load("m.sfc").floor(**query) == pytest.approx(expected, abs=1e-9)


def in_pairs(values):
    if isinstance(values, dict):
        return dd.from_pandas(pd.DataFrame(values), chunksize=2)
    return da.from_array(np.array(values), 2)


def test_every_saved_kind_scores_lazily():
    for path in (Path(__file__).parents[1] / "released" / "formats").glob("v3/*.sfc"):
        query, certificate = (
            json.loads(path.with_suffix(".json").read_text())["query"],
            sf.load(path),
        )
        lazy = {name: in_pairs(values) for name, values in query.items()}
        # In this process, where the kernels are already compiled.
        decided = sf.distributed.decide(certificate, **lazy, target=0.9).compute(scheduler="sync")
        here = certificate.decide(**query, target=0.9).to_dict(as_series=False)
        here["floor"] = pytest.approx(here["floor"], abs=1e-15)  # BLAS sums by the batch's shape
        assert decided.to_dict("list") == here


def test_decisions_line_up_with_a_data_frame(on_cluster, table):
    frame = table.to_pandas().set_axis(pd.RangeIndex(5, 5 + ROWS))
    certificate = sf.certify(frame[["a", "b"]], frame["label"], sf.Grid(0.1, 0.5), target=0.5)
    lazy = dd.from_pandas(frame, 3)
    joined = lazy.assign(floor=sf.distributed.decide(certificate, lazy)["floor"]).compute()
    assert np.array_equal(joined["floor"], certificate.floor(frame))
    assert np.array_equal(
        sf.distributed.accept(certificate, lazy).compute(), certificate.accept(frame)
    )
    assert np.array_equal(
        sf.distributed.class_floors(certificate, lazy).compute(), certificate.class_floors(frame)
    )


def test_errors_on_a_cluster_are_named(on_cluster):
    score, correct = da.from_array(np.array([1, 2, 3, np.nan]), 2), da.ones(4, chunks=2)
    with pytest.raises(sf.InputError, match="partition 1: score is nan in row 1"):
        sf.distributed.certify_scores(score, correct)
    with pytest.raises(sf.InputError, match="not a Dask"):
        sf.distributed.certify_scores(score, np.ones(4))
    with pytest.raises(sf.InputError, match="in memory"):
        sf.distributed.certify(score, correct, sf.Margin(1))


def test_scoring_and_auditing_on_a_cluster(run, client, table):
    write_parts(table)
    where = f"--scheduler {client.scheduler.address}"
    run(f"fit parts --label label {FLAGS[0]} --target 0.8 -o m.sfc")
    run("score m.sfc parts -o here.parquet")
    run(f"score m.sfc parts -o there {where}")
    assert pl.read_parquet("there").equals(pl.read_parquet("here.parquet"))
    assert "new or empty folder" in run(f"score m.sfc parts -o there {where}", 2).err
    assert run(f"audit m.sfc parts {where}", 4).out == run("audit m.sfc parts", 4).out


def test_a_cluster_with_no_workers_is_reported_and_given_up(run, table, monkeypatch):
    monkeypatch.setattr(cluster, "CHECK_SECONDS", 0.05)
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 0.2)
    table.head(1000).write_parquet("rows.parquet")
    run(f"fit rows.parquet --label label {FLAGS[0]} -o m.sfc")
    with local_cluster(0) as empty:
        said = run(f"score m.sfc rows.parquet -o out --scheduler {empty.scheduler_address}", 2).err
    assert said.count("has no workers; waiting") == said.count("had no workers for") == 1
    assert {path.name for path in Path().iterdir()} == {"rows.parquet", "m.sfc"}


def test_workers_of_its_own(run, table):
    table.head(1000).write_csv("fit.csv")
    run(f"fit fit.csv --label label {FLAGS[0]} -o here.sfc")
    run(f"fit fit.csv --label label {FLAGS[0]} -o there.sfc --workers 1")
    assert Path("here.sfc").read_bytes() == Path("there.sfc").read_bytes()


def test_without_the_extra_the_message_says_how_to_install_it(run, table, monkeypatch):
    table.head(10).write_csv("fit.csv")
    for name in [name for name in sys.modules if name.startswith("surefloor.distributed")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "dask.array", None)
    assert (
        'pip install ".[dask]"'
        in run(f"fit fit.csv --label label {FLAGS[0]} -o m.sfc --workers 2", 2).err
    )


def test_methods_that_hold_all_rows_state_their_limit(run, table, monkeypatch):
    write_parts(table)
    monkeypatch.setattr("surefloor.data.batches.MAX_CELLS_IN_MEMORY", 50_000)
    assert (
        "at most 50,000" in run("fit parts --label label --features a,b --margin 1 -o m.sfc", 2).err
    )


@pytest.mark.parametrize("scheduler", ["threads", "cluster"])
def test_rows_stay_whole_after_a_merge(client, table, scheduler):
    frame = table.head(5000).with_row_index("id").to_pandas()
    left, right = (
        dd.from_pandas(frame[["id", "score"]], 4),
        dd.from_pandas(
            frame[["id", "label", "prediction"]].sample(frac=1, random_state=0, ignore_index=True),
            4,
        ),
    )
    whole = sf.certify_scores(frame["score"], frame["label"] == frame["prediction"])
    with dask.config.set(scheduler=client if scheduler == "cluster" else scheduler):
        joined = left.merge(right, on="id")
        correct = joined["label"] == joined["prediction"]
        assert (
            sf.distributed.certify_scores(joined["score"], correct)._fit.header.digest
            == whole._fit.header.digest
        )
        with pytest.raises(sf.InputError, match="persist"):
            sf.distributed.certify_scores(joined["score"].to_dask_array(), correct)
        with pytest.raises(sf.InputError, match="persist"):
            sf.distributed.floor(whole, joined["score"])
        score = joined.persist()["score"]
        assert np.array_equal(
            sf.distributed.floor(whole, score).compute(), whole.floor(score.compute())
        )


def test_labels_kept_apart_stay_apart_across_partitions():
    y, proba = np.repeat(["1", "1.0"], 500), np.tile([1.0, 0.0], (1000, 1))
    lazy = da.from_array(proba, (500, 2)), da.from_array(y, 500)
    assert sf.distributed.certify_outputs(*lazy, classes=["1", "2"]).floor(proba).max() < 0.5


def test_a_rechunk_between_workers_is_not_a_shuffle(rng, on_cluster):
    score = rng.random(4000)
    correct = rng.random(4000) < score
    by_column = da.from_array(np.tile(score, (4, 1)).T, (4000, 1))
    moved = by_column.rechunk((1000, 4), method="p2p")[:, 0]
    assert any("barrier" in str(key) for key in moved.__dask_graph__())
    cert = sf.distributed.certify_scores(moved, da.from_array(correct, 1000))
    shuffled = dd.from_pandas(pd.DataFrame({"x": score}), 4).shuffle("x", shuffle_method="p2p")
    with pytest.raises(sf.InputError, match="from a shuffle"):
        require_settled(shuffled["x"].to_dask_array(), "score")
    np.testing.assert_array_equal(cert.floor(score), sf.certify_scores(score, correct).floor(score))


def test_killing_a_worker_during_a_fit_changes_nothing(on_cluster, table, tmp_path):
    mark, flags = tmp_path / "killed", FLAGS[0]

    def dying(block, block_id=None):
        if block_id[0] == 4 and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    def column(name):
        values = da.from_array(
            table[name].to_numpy(), {0: 5000, -1: -1} if isinstance(name, list) else 5000
        )
        return values.map_blocks(dying, meta=values._meta) if name == "label" else values

    whole, query = fits(sf, lambda name: table[name].to_numpy())[flags]()
    survivor = fits(sf.distributed, column)[flags]()[0]
    assert mark.exists()
    assert survivor.floor(**query) == pytest.approx(whole.floor(**query), abs=1e-9)
    on_cluster.wait_for_workers(2, timeout=60)  # Dask replaces the dead one


def test_a_cascade_and_whole_units_on_a_cluster(run, client):
    models = three_models(1)
    sf.cascade(MODELS, target=0.9).certificate.save("chain.sfc")
    columns = {f"{name}_score": score for name, (score, _) in models.items()}
    columns |= {f"{name}_correct": right for name, (_, right) in models.items()}
    rows = pl.DataFrame(columns).with_columns(unit=pl.int_range(pl.len()) % 2000)
    write_parts(rows)
    run("fit parts --score large_score --correct large_correct --unit unit --whole -o units.sfc")
    where = f"--scheduler {client.scheduler.address}"
    for name in ("chain", "units"):
        run(f"score {name}.sfc parts -o here.parquet")
        run(f"score {name}.sfc parts -o {name} {where}")
        assert pl.read_parquet(name).equals(pl.read_parquet("here.parquet"))
    assert run(f"audit chain.sfc parts {where}").out == run("audit chain.sfc parts").out
