"""`--features` with no reference, and `--embed` with a stand-in for sentence-transformers."""

import json
import sys
from types import SimpleNamespace
from zlib import crc32

import numpy as np
import polars as pl
import pytest

import surefloor as sf
from surefloor.columns import embedding

FIT = "fit rows.csv --score score --prediction guess --label topic -o m.sfc"
TOPICS = np.array(["bill", "parcel", "login"])


class Words:
    """Adds up a random vector for each word. A name that ends in "new" has other vectors."""

    def __init__(self, name, *, trust_remote_code):
        assert not trust_remote_code
        if name == "missing":
            raise OSError("missing is not a local folder")
        self.seed = int(name.endswith("new"))

    def encode(self, texts, **_):
        return np.array([sum(map(self.vector, text.split())) for text in texts], np.float32)

    def vector(self, word):
        return np.random.default_rng([self.seed, crc32(word.encode())]).normal(size=10)


@pytest.fixture
def rows(run, monkeypatch, rng):
    package = SimpleNamespace(SentenceTransformer=Words)
    monkeypatch.setitem(sys.modules, "sentence_transformers", package)
    embedding._load.cache_clear()
    topic = rng.choice(TOPICS, 900)
    table = pl.DataFrame(
        {
            "body": [f"my {word} {word}, case {rng.integers(60)}" for word in topic],
            "topic": topic,
            "guess": np.where(rng.random(900) < 0.7, topic, rng.choice(TOPICS, 900)),
            "score": rng.random(900),
        }
    )
    table.write_csv("rows.csv")
    yield table
    embedding._load.cache_clear()


def in_python(rows):
    vectors = Words("mini", trust_remote_code=False).encode(rows["body"])
    given = {"predictions": rows["guess"], "features": vectors}
    correct = rows["guess"] == rows["topic"]
    cert = sf.certify_scores(rows["score"], correct, y=rows["topic"], target=0.9, **given)
    return vectors, cert.floor(rows["score"], **given)


def test_texts_and_their_embeddings_give_the_floors_of_python(run, rows):
    vectors, expected = in_python(rows)
    assert (expected >= 0.9).mean() > 0.5
    run(f"{FIT} --target 0.9 --features body --embed mini")
    run("score m.sfc rows.csv --embed moved/mini -o out.csv")
    assert pl.read_csv("out.csv")["floor"].to_numpy() == pytest.approx(expected, abs=1e-4)
    assert "--embed 'mini'" in run("show m.sfc --verbose").out

    rows.with_columns(vector=vectors).write_parquet("rows.parquet")
    run(f"{FIT.replace('csv', 'parquet')} --target 0.9 --features vector")
    run("score m.sfc rows.parquet -o out.parquet")
    assert pl.read_parquet("out.parquet")["floor"].to_numpy() == pytest.approx(expected, abs=1e-4)


def test_a_certificate_loads_no_model_and_refuses_another(run, rows, monkeypatch):
    run(f"{FIT} --target 0.9 --features body --embed mini")
    assert "embeds texts differently" in run("score m.sfc rows.csv --embed new -o o.csv", 2).err
    rows[:2].with_columns(body=pl.Series([None, rows["body"][1]])).write_csv("gap.csv")
    run("score m.sfc gap.csv --embed mini -o o.csv")
    assert pl.read_csv("o.csv")["reason"][0] == "bad value"

    embedding._load.cache_clear()
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    run("show m.sfc")
    assert "add --embed mini" in run("score m.sfc rows.csv -o o.csv", 2).err
    assert "surefloor[text]" in run("audit m.sfc rows.csv --embed mini", 2).err


def test_texts_are_not_read_where_the_score_alone_is_used(run, rows):
    rows.with_columns(body=pl.lit("the same")).write_csv("rows.csv")
    run(f"{FIT} --target 0.6 --features body --embed mini")
    run("score m.sfc rows.csv --features body --embed mini -o o.csv")
    rows.drop("body").write_csv("bare.csv")
    run("score m.sfc bare.csv -o bare_out.csv")
    assert pl.read_csv("o.csv")["floor"].equals(pl.read_csv("bare_out.csv")["floor"])


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--embed mini", "name it with --features"),
        ("--features body", "needs --embed MODEL"),
        ("--features body --embed missing", "cannot load 'missing'"),
        ("--features body --embed mini --reference rows.csv", "takes columns of numbers"),
    ],
)
def test_mistakes_are_named(run, rows, flags, words):
    assert words in run(f"{FIT} {flags}", 2).err


@pytest.mark.parametrize("units", ["", "--unit person"])
def test_the_summary_leaves_out_the_rows_that_taught(run, rng, units):
    def drawn(count):
        features = rng.normal(size=(count, 60))
        right = rng.random(count) < np.where(features[:, :4].sum(axis=1) > 0, 0.99, 0.6)
        columns = {"vector": features, "score": rng.random(count), "ok": right}
        return pl.DataFrame(columns | {"person": np.arange(count) // (2 if units else 1)})

    drawn(3000 if units else 1500).write_parquet("rows.parquet")
    command = f"fit rows.parquet --score score --correct ok --features vector {units} --target 0.8"
    assert "that the ranking or the model learned from" in run(f"{command} -o m.sfc").out
    observed = json.loads(run(f"{command} --json -o m.sfc").out)
    cert = sf.load("m.sfc")
    assert observed["rows"] == cert.guarantee.rows < 850
    new = drawn(5000)
    accepted = cert.accept(new["score"], features=new["vector"])
    assert observed["accepted_share"] == pytest.approx(accepted.mean(), abs=0.05)
    assert observed["accepted_accuracy"] == pytest.approx(
        new["ok"].filter(accepted).mean(), abs=0.04
    )
