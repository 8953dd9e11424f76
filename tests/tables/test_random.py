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

from surefloor.columns.shapes import follow
from surefloor.errors import InputError
from surefloor.tables import limits, open_table, reconcile, write_table
from surefloor.tables.read import delimited, jsonl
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


def json_outcome(path):
    try:
        with open_table([path]) as table:
            table.expect_passes()
            passes = [[b.keep(b.cells.places % 3 > 0) for b in table.batches()] for _ in "ab"]
            inside = [b.inside("a", ("x", 0), follow) for b in passes[1] if "a" in table.columns]
            rows = [row for batches in passes for batch in batches for row in batch.frame.rows()]
            return repr((passes[0][0].frame.schema, rows, [list(cells) for cells in inside]))
    except InputError as error:
        return str(error)


def test_polars_reads_json_lines_as_python_does(tmp_path):
    rng = random.Random(0)
    values = [
        "1",
        "0.1234567890123456789",
        "null",
        "true",
        '"a\\"é\\\\"',
        "[1, 0.5]",
        "[]",
        '["b"]',
    ]
    values += ['{"x": [1.0, "\\\\"]}', '{"x": "[2]"}', '[{"x": [3]}]', str(2**60), '"1.0"']
    odd = ["NaN", "-Infinity", '"\\ud83d"', '"\t"', f'{{"x": [{10**23 + 1}]}}', str(2**63), "01"]
    odd += ['{"x": 1, "x": 2}', "[1,]", '1, "a": 2', '1, "new": 2', '{"x": [NaN]}', '"\\q"']
    for number, last in enumerate(odd * 2 + values[:4]):
        keys = ["a", rng.choice(["b", "*", "c\\\\d", 'e\\"', ""])]
        usual = [rng.sample(values, 1 + number % 2) for _ in keys]
        rows = [list(map(rng.choice, usual)) for _ in range(9)]
        rows[7][number % 2] = last
        text = "".join(f'{{"{keys[0]}": {a},"{keys[1]}":{b}}}\n' for a, b in rows)
        path = saved(tmp_path, text, "a.jsonl")
        with blocks_of(200), patch.object(limits, "SAMPLE_ROWS", 2):
            with patch.multiple(jsonl, _MOST_PATTERNS=0, _MOST_KEYS=0):
                expected = json_outcome(path)
            assert json_outcome(path) == expected, text
            with patch.object(jsonl, "_MOST_PATTERN_KEYS", 0):  # as if the lines were long
                assert json_outcome(path) == expected, text


def test_json_lines_of_one_shape_are_parsed_once_and_not_by_python(tmp_path):
    lines = "".join(f'{{"y": "a", "o": {{"p": [{row}.5]}}}}\n' for row in range(3000))
    with (
        blocks_of(25_000),
        patch.object(jsonl, "_CHECKING", wraps=jsonl._CHECKING) as python,
        open_table([saved(tmp_path, lines, "a.jsonl")]) as table,
    ):
        table.expect_passes()
        first = [b.inside("o", ("p", 0), follow).to_list() for b in table.batches(["o"])]
        with patch.object(pl, "read_ndjson", None), patch("surefloor.columns.shapes.json_at", None):
            again = [b.inside("o", ("p", 0), follow).to_list() for b in table.batches(["o"])]
    assert first == again
    assert first[-1][-1] == "2999.5"
    assert python.decode.call_count <= limits.SAMPLE_ROWS
