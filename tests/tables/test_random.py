"""Random tables in random dialects, and randomly damaged files."""

import csv
import gzip
import io
import random
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surefloor.errors import InputError
from surefloor.tables import limits, open_table, reconcile, write_table
from surefloor.tables.read import delimited
from tests.tables.samples import blocks_of, numbers, places, read, saved, workbook

TEXT = st.text("ab0 .,;|\t\"'\\\r\né€", max_size=6)
ROWS = st.lists(st.tuples(TEXT, st.floats(-1e9, 1e9), TEXT), min_size=1, max_size=8)


@settings(max_examples=60)
@given(
    rows=ROWS,
    sep=st.sampled_from(",;\t|"),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    decimal=st.sampled_from(".,"),
    title=st.sampled_from([[], [["Results"], []], [["Results", "", ""]]]),
    zipped=st.booleans(),
    size=st.sampled_from([7, 40, 10**6]),
)
def test_a_random_table_reads_back_equal(
    tmp_path_factory, rows, sep, end, quoting, encoding, decimal, title, zipped, size
):
    # Seventeen digits, so that no number is an ambiguous 1.234.
    cells = [(a, f"{x:.16e}".replace(".", decimal), b) for a, x, b in rows]
    lines = []
    for row in [*title, ("id", "x", "text"), *cells]:
        csv.writer(line := io.StringIO(), delimiter=sep, quoting=quoting).writerow(row)
        lines.append(line.getvalue().removesuffix("\r\n") + end)
    content = "".join(lines).encode(encoding)
    path = saved(tmp_path_factory.getbasetemp(), gzip.compress(content) if zipped else content)
    with blocks_of(size):
        columns, found, _ = read(path)
        assert numbers(path) == [x for _, x, _ in rows]
    assert columns == ["id", "x", "text"]
    assert found == [tuple(cell or None for cell in row) for row in cells]


def outcome(path, **options):
    try:
        return read(path, **options)[:2], places(path, **options)
    except InputError as error:
        return str(error)


def test_the_fast_reader_agrees_with_the_csv_module(tmp_path):
    rng = random.Random(0)
    cells = ["a", "1", "", " ", " b", "é", "\xa0", "\0", "\ufeff", '""', '"x"', '" "', '"a""b"']
    cells += ['""""', '"a\nb"', '"a\r\n"', '"a{0}b"'] * 2
    faults = ['"', 'a"b', '"a"b', "\r", "\n", "{0}", '"a\r"']
    for _ in range(80):
        sep, width, end = rng.choice(",\t "), rng.randint(1, 3), rng.choice(["\n", "\r\n"])
        rows = [rng.choices(cells * 5 + faults, k=width) for _ in range(rng.randint(1, 4))]
        text = "".join(sep.join(row).format(sep) + end for row in ["xyz"[:width], *rows])
        path, options = saved(tmp_path, text), {"sep": sep, "skip_rows": 0, "header": True}
        with patch.object(delimited, "regular_shape", return_value=None):
            expected = outcome(path, **options)
        for wide in (0, 64):
            with blocks_of(rng.choice([9, 1000])), patch.object(limits, "WIDE", wide):
                assert outcome(path, **options) == expected, repr(text)


def sample(folder, kind):
    frame = pl.DataFrame({"y": ["a", "é, b", None], "x": [0.5, 1234.5, None], "n": [1, 2, 3]})
    if kind == "xlsx":
        return Path(workbook(folder, data=[frame.columns, *frame.rows()])).read_bytes()
    if kind == "npz":
        np.savez(buffer := io.BytesIO(), y=["a", "é", "b"], p=np.eye(3))
        return buffer.getvalue()
    writers = {
        "json": frame.write_json,
        "parquet": frame.write_parquet,
        "jsonl": frame.write_ndjson,
    }
    writers.get(kind, frame.write_csv)(buffer := io.BytesIO())
    return gzip.compress(buffer.getvalue(), mtime=0) if kind == "csv.gz" else buffer.getvalue()


def damaged(content, rng):
    data = bytearray(content)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data))
        piece = rng.choice([rng.randbytes(1), bytes([rng.choice(b",;\t\"'\r\n\0 .%[{\\0")])])
        data[at : at + rng.choice([0, 1, 1, 1, 1, 9])] = piece
    return bytes(data)


def use_fully(path, output):
    with open_table([path]) as table, write_table(output, table) as writer:
        for batch in table.batches():
            for column in table.columns:
                with suppress(InputError):
                    reconcile({column: batch.spellings(column)}, "auto")
                    assert len(batch.labels(column, strict=False)) == len(batch)
                with suppress(InputError):
                    assert len(batch.numbers([column], strict=True).values) == len(batch)
            writer.write(batch, pl.DataFrame({"floor": [0.5] * len(batch)}))


@pytest.mark.parametrize(
    ("kind", "runs"),
    [
        ("csv", 60),
        ("csv.gz", 20),
        ("jsonl", 50),
        ("parquet", 50),
        ("xlsx", 40),
        ("json", 30),
        ("npz", 60),
    ],
)
def test_a_damaged_file_gives_a_result_or_an_input_error(tmp_path, kind, runs):
    rng, content, refused = random.Random(0), sample(tmp_path, kind), 0
    for _ in range(runs):
        path = saved(tmp_path, damaged(content, rng), f"damaged.{kind}")
        try:
            use_fully(path, str(tmp_path / rng.choice(["out.csv", "out.jsonl"])))
        except InputError:
            refused += 1
    assert refused
