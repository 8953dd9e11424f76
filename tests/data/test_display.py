"""Results as short tables."""

from xml.etree import ElementTree

from surefloor.data.display import TextTable, as_html, as_text

ROWS = [["<b>a</b>\n", "5"], ["b", "1,200"], ["c", "0"]]
BLOCKS = ["Passed & <i>", "", TextTable(["Name", "Rows"], ROWS, most=2), TextTable(["None"], [])]


def test_text_lines_up_and_counts_the_rows_left_out():
    assert as_text(BLOCKS).split("\n") == [
        "Passed & <i>",
        "",
        "  Name         Rows",
        "  <b>a</b>\\n      5",
        "  b           1,200",
        "  and 1 more",
    ]


def test_html_holds_the_same_cells_as_text_and_never_as_markup():
    page = ElementTree.fromstring(as_html(BLOCKS))
    assert [part.tag for part in page] == ["p", "table"]
    assert list(page.itertext()) == [
        "Passed & <i>", "Name", "Rows", "<b>a</b>\\n", "5", "b", "1,200", "and 1 more",
    ]  # fmt: skip
