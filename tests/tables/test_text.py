import gzip
import io
import subprocess
import sys

import pytest

from surefloor.errors import InputError
from surefloor.tables import ReadOptions, limits, open_table
from tests.tables.samples import blocks_of, numbers, places, read, saved

PLAIN = "id,label,score\n007,café,0.5\n008,NA,0.25\n"
COLUMNS = ["id", "label", "score"]
ROWS = [("007", "café", "0.5"), ("008", "NA", "0.25")]
MANY = "".join(f"{row},cat,0.5\n" for row in range(300))


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (PLAIN, ""),
        (PLAIN.rstrip(), ""),
        (PLAIN + "\n \n\x1a", ""),
        (PLAIN.replace("\n", "\r\n"), ""),
        (PLAIN.replace("\n", "\r"), ""),
        (PLAIN.replace("\n", "\r", 1), ""),
        (PLAIN.replace(",", ", "), ""),
        (PLAIN.replace("\n", ",\n"), ""),
        (PLAIN.replace("\n", ",\n", 1), ""),
        (PLAIN.replace("5\n", "5,\n"), ""),
        ("".join(f",{line}\n" for line in PLAIN.splitlines()), ""),
        ("# " + PLAIN, ""),
        (gzip.compress(PLAIN.encode(), mtime=0), ""),
        (PLAIN.encode("utf-8-sig"), ""),
        (PLAIN.encode("utf-16"), "UTF-16"),
        (PLAIN.encode("utf-16-be"), "UTF-16-BE"),
        (PLAIN.encode("utf-32"), "UTF-32"),
        (PLAIN.encode("cp1252"), "Windows-1252"),
        (PLAIN.replace(",", ";"), "';'"),
        (PLAIN.replace(",", "\t"), r"'\t'"),
        (PLAIN.replace(",", "|"), "'|'"),
        (PLAIN.replace(",", "   ").replace("\n", " \n"), "' '"),
        ("sep=:\n" + PLAIN.replace(",", ":"), "':'"),
        ("Results, second run\n\n" + PLAIN, "header is on line 3"),
        ("Results,,\n,,\nRows,2,\n" + PLAIN, "header is on line 4"),
        ("Results,,\n" * 4 + PLAIN, "header is on line 5"),
        ("truth,truth,model\n" + PLAIN, "header is on line 2"),
        (PLAIN.replace("score", "score,ok,why"), "ends before 'ok', 'why'"),
        ("Results\n" + PLAIN.replace("score", "score,ok,why"), "ends before 'ok', 'why'"),
        ("Results,,\n" + PLAIN.replace("score", "score,ok,why"), "ends before 'ok', 'why'"),
        ("Made by us, on Monday, at noon, in Rome\n" + PLAIN, "header is on line 2"),
        (PLAIN + ",,\n , ,\n", "every cell is empty"),
        (PLAIN + "Total,,0.75\n", "left out line 4"),
        ("'id','label','score'\n'007','café',0.5\n'008','NA',0.25\n", "single quotes"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content, note):
    for size in (5, 1000):
        with blocks_of(size):
            columns, rows, notes = read(saved(tmp_path, content))
        assert (columns, rows) == (COLUMNS, ROWS)
        assert note in notes if note else not notes


@pytest.mark.parametrize(
    ("content", "columns", "first"),
    [
        ("25, Private, ?\n38, State, 7\n", ["1", "2", "3"], ("25", "Private", "?")),
        ("a,b\nb,a\na,b\na,b\n", ["1", "2"], ("a", "b")),
        ("y,p,ok,why\ncat,bad\ncat,0.5\ncat,0.25\n", ["y", "p"], ("cat", "bad")),
        ("0,1\n1,1\n0,0\n", ["1", "2"], ("0", "1")),
        ("label,0,1\ncat,0.4,0.6\n", ["label", "0", "1"], ("cat", "0.4", "0.6")),
        (",a,b\nx,cat,dog\ny,dog,dog\n", ["", "a", "b"], ("x", "cat", "dog")),
        ('"a","b"\n"1",3,4\n"2",5,6\n', ["", "a", "b"], ("1", "3", "4")),
        ("a b\nr1 3 4\nr2 5 6\n", ["", "a", "b"], ("r1", "3", "4")),
        ("a,a,,b\n1,2,3,4\n", ["a_1", "a_2", "column_3", "b"], ("1", "2", "3", "4")),
        ("score\n0,5\n1,25\n", ["score"], ("0,5",)),
        ("top score\n0.5\n1.25\n", ["top score"], ("0.5",)),
        ('a,b\n"say \\"hi\\", then",1\n', ["a", "b"], ('say "hi", then', "1")),
        ('a,b\n1, "x, y"\n', ["a", "b"], ("1", "x, y")),
        ('a\tb\n"open\t1\nshut"\t2\n', ["a", "b"], ('"open', "1")),
        ('a,b\n5" nail,1\n', ["a", "b"], ('5" nail', "1")),
        ("a,b\nx^,1\n", ["a", "b"], ("x^", "1")),
        ("*,^a$\n1,2\n", ["*", "^a$"], ("1", "2")),
    ],
)
def test_headers_and_quotes_are_guessed(tmp_path, content, columns, first):
    found, rows, _ = read(saved(tmp_path, content, "a [1].csv"))
    assert (found, rows[0]) == (columns, first)


def test_options_override_the_guesses(tmp_path):
    path = saved(tmp_path, "x:y\n2019:2020\n'1':кот\n".encode("cp1251"))
    given = {"sep": ":", "encoding": "cp1251", "skip_rows": 1}
    assert read(path, header=True, quote="'", **given)[:2] == (["2019", "2020"], [("1", "кот")])
    assert read(path, header=False, quote="none", **given)[1] == [("2019", "2020"), ("'1'", "кот")]


@pytest.mark.parametrize(
    "options",
    [
        {"format": "xls"},
        {"sep": "::"},
        {"quote": "`"},
        {"decimal": ";"},
        {"decimal": ",", "thousands": ","},
        {"skip_rows": -1},
        {"encoding": "klingon"},
        {"encoding": "hex"},
    ],
)
def test_a_bad_option_names_its_flag(options):
    with pytest.raises(InputError, match="--" + next(iter(options)).replace("_", "-")):
        ReadOptions(**options)


@pytest.mark.parametrize("size", [64, 10**6])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        (b"1,cat\n", r"line 302 of .* 2 cells .* before column 'x'.*'1,cat'"),
        (b"1,cat,0,5\n", r"line 302 of .* column 4 holds '5'"),
        (b"1,cat,dog,\n", r"line 302 of .* 4 cells"),
        (b"1,cat\n2,cat,dog,0.5\n", r"line 302 of .* 2 cells"),
        (b'1,"cat,0.5\n', r"line 302 of .*, column 2: the quote in '\"cat' is never closed"),
        (b'1,"cat,0.5\n2,"dog",0.5\n', r"line 302 of .* is not closed .*--quote none"),
        (b"1,caf\xc3\xa9,1\n2,caf\xe9,1\n", r"line 303 of .*--encoding"),
        (b"1,caf\xe9,1\n2,caf\x81,1\n", r"line 303 of .*--encoding"),
    ],
)
def test_a_fault_far_down_is_found_even_in_unused_columns(tmp_path, row, message, size):
    path = saved(tmp_path, f"id,label,x\n{MANY}".encode() + row + MANY.encode())
    with blocks_of(size), pytest.raises(InputError, match=message):
        numbers(path, "id")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("id,score\n1,0,5\n2,0,7\n", "line 2 .* 3 cells"),
        ("a,b,c\n1,2\n3,4,5\n", "line 2 .* 2 cells"),
        ("a, in %,b\n1,2\n3,4\n", "line 2 .* 2 cells"),
        ("top score label\n1 2\n3 4\n", "line 2 .* 2 cells"),
        ('"a,b\n1,2\n', "line 1 .* never closed"),
        (b"\xd0\xcf\x11\xe0" + bytes(60), "old or password-protected"),
        ("<html><table>", "web page"),
        (bytes(range(1, 25)) * 9, "does not look like text"),
        (gzip.compress(MANY.encode(), mtime=0)[:-20], "damaged or unfinished"),
    ],
)
def test_what_is_not_a_table_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path, content))


def test_a_late_value_in_an_unnamed_column_is_not_dropped(tmp_path):
    with pytest.raises(InputError, match=r"line 302 .*'x' in column 3"):
        read(saved(tmp_path, "a,b,\n" + "1,2,\n" * 300 + "1,2,x\n"))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le", "utf-16-be"])
def test_a_late_accent_settles_the_encoding(tmp_path, encoding):
    content = f"a,b,c\n{MANY * 80}1,café,2\n".encode(encoding)
    assert len(content) > 2 * limits.SAMPLE_BYTES
    assert read(saved(tmp_path, content))[1][-1][1] == "café"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("row", [("°", "µ"), ("£€", "±§"), ("x\0y", "crème")])
def test_a_few_symbols_do_not_mislead_the_encoding(tmp_path, encoding, row):
    path = saved(tmp_path, f"a,b\n{','.join(row)}\n".encode(encoding))
    assert read(path, header=True)[1] == [row]


def test_another_encoding_gets_a_note_that_names_the_flag(tmp_path):
    content = "n,text\n" + "1,большая собака лает на улице\n" * 9
    assert "--encoding" in read(saved(tmp_path, content.encode("cp1251")))[2]


def test_stray_quotes_do_not_swallow_tab_separated_rows(tmp_path):
    path = saved(tmp_path, "a\tb\n" + "x\t1\n" * 300 + '"open\t2\nshut"\t3\n')
    with pytest.raises(InputError, match=r"line 302 .*--quote none"):
        read(path)
    assert len(read(path, quote="none")[1]) == 302
    assert len(read(path, quote='"')[1]) == 301


@pytest.mark.parametrize("size", [3, 11, 1000])
def test_line_numbers_count_titles_blank_lines_and_breaks_in_cells(tmp_path, size):
    path = saved(tmp_path, 'Title\r\na,b\r\n"x\r\ny",1\r\n\r\nz,2\r\n,\r\nw,3\r\n')
    with blocks_of(size):
        assert places(path) == [3, 6, 8]


def test_total_can_be_a_class(tmp_path):
    _, rows, notes = read(saved(tmp_path, "a,b\ntotal,0.5\ndate,0.25\ntotal,0.75\n"))
    assert (len(rows), notes) == (3, "")
    _, rows, notes = read(saved(tmp_path, "a,b\ntax,0.5\ndate,0.25\ntotal,0.9\n"))
    assert len(rows) == 3
    assert "read as a row of data" in notes


def test_one_column_keeps_a_quoted_empty_cell(tmp_path):
    assert read(saved(tmp_path, 'a\n1\n""\n2\n\n'))[1] == [("1",), (None,), ("2",)]


@pytest.mark.parametrize("size", [1, 3, 1000])
def test_with_one_column_a_blank_line_between_rows_is_an_empty_cell(tmp_path, size):
    path = saved(tmp_path, "a\n1\n\n\n2\n\n3\n\n\n")
    with blocks_of(size):
        assert [cell for (cell,) in read(path)[1]] == ["1", None, None, "2", None, "3"]
        assert places(path) == [2, 3, 4, 5, 6, 7]


def test_rows_under_an_earlier_header_are_not_taken_for_titles(tmp_path):
    path = saved(tmp_path, "s,p\n" + "0.5,a\n" * 5 + "s,p,site\n" + "0.9,b,x\n" * 30)
    with pytest.raises(InputError, match=r"header on line 1 and another on line 7.*--skip-rows 6"):
        read(path)
    assert len(read(path, skip_rows=6)[1]) == 30


def test_an_encoding_error_quotes_bytes_of_the_file(tmp_path):
    content = "a,b\n1,東京、大阪\n".encode("shift_jis")
    with pytest.raises(InputError, match=r"line 2 .* the bytes b'\\x81'"):
        read(saved(tmp_path, content))
    assert read(saved(tmp_path, content), encoding="shift_jis")[1] == [("1", "東京、大阪")]


def test_standard_input_can_be_read_twice(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(PLAIN.encode())))
    with open_table(["-"]) as table:
        first, second = (next(table.batches()) for _ in range(2))
    assert first.frame.rows() == second.frame.rows() == ROWS
    assert first.where(1) == "line 3 of standard input"
    assert not first.source.path.exists()


@pytest.mark.parametrize(
    ("limit", "value", "content", "message"),
    [
        ("MAX_COLUMNS", 2, PLAIN, "over 2 columns"),
        ("MAX_ROW_BYTES", 100, f"a,b,c\n{MANY}1,{'x' * 500},2\n", "line 302 .* longer"),
        ("MAX_ROW_BYTES", 100, f'a,b,c\n{MANY}1,"x,2\n{MANY}', "line 302 .* longer"),
        ("GZIP_ALLOWANCE", 100, gzip.compress(b"a\n" + b"1" * 10**6, mtime=0), "unpack it first"),
    ],
    ids=["columns", "cell", "quote", "gzip"],
)
def test_limits(tmp_path, monkeypatch, limit, value, content, message):
    monkeypatch.setattr(limits, limit, value)
    with blocks_of(64), pytest.raises(InputError, match=message):
        read(saved(tmp_path, content))


def test_importing_loads_nothing_heavy():
    heavy = {"scipy", "sklearn", "numba", "matplotlib", "fastexcel", "xlsxwriter", "pyarrow"}
    code = "import sys, surefloor.tables; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert not heavy & set(loaded.stdout.decode().split())
