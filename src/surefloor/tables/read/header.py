"""Where a table starts in a text file or a sheet, and what its columns are called."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low

from surefloor.data.cells import is_number, means_missing
from surefloor.errors import InputError, counted, listing
from surefloor.tables import limits
from surefloor.tables.read.dialect import RawRow, usual_width
from surefloor.tables.source import Source

_TITLE_ROWS = 50
_TYPED_CELLS = 20_000  # enough of the body to tell which columns hold numbers


@dataclass(frozen=True)
class HeaderRows:
    skipped: int  # lines above the first row of data
    width: int  # cells in a row
    positions: dict[str, int]  # of the columns; the other cells of a row are empty


def guess_layout(
    source: Source, rows: Sequence[RawRow], row_names: bool = False, by_spaces: bool = False
) -> HeaderRows:
    """Lay out a table from its first rows that are not blank.

    `row_names` allows a header that is one cell short, as R writes it. `by_spaces` says that
    spaces separate the cells.
    """
    options = source.options
    if not rows:
        below = " below the lines that --skip-rows skips" if options.skip_rows else ""
        raise InputError(f"{source.name} is empty{below}; it needs a header and rows")
    limits.require_narrow(max(len(row.cells) for row in rows), source.name)
    width = usual_width(rows)
    even = [row.cells for row in rows if len(row.cells) == width]
    body = _Body(even[(len(even) + 1) // 2 :][: max(_TYPED_CELLS // width, 3)], width)
    start = likely = _header_row(rows[: _TITLE_ROWS if options.skip_rows is None else 1], body)
    if options.header is False or (start is None and options.header is None):
        start = _first_uncommented(rows, width) if options.skip_rows is None else 0
        cells = rows[start].cells
        if options.header is False or len(cells) == width:
            if options.header is None:
                source.note("no header, so the columns are named 1, 2, ... (--header overrides)")
                source.column_hint = "no header was found; see --header and --skip-rows"
            names = {str(index + 1): index for index in range(len(cells))}
            return HeaderRows(rows[start].first - 1, len(cells), names)
    longer = _longer_header(rows, body, likely) if options.skip_rows is None else None
    if longer is not None:
        start = longer
    header = rows[start or 0]
    if start:
        _refuse_earlier_table(source, rows[:start], header)
        source.note(
            f"the header is on {source.unit} {header.first}, so skipped the "
            f"{counted(header.first - 1, source.unit)} above it (--skip-rows overrides)"
        )
    source.column_hint = f"taken from {source.unit} {header.first}; see --skip-rows and --no-header"
    data = [row.cells for row in rows[(start or 0) + 1 :]]
    cells = _fitted(source, header.cells, data, width, row_names, not by_spaces)
    return HeaderRows(header.last, len(cells), _name_columns(source, cells, data))


def _refuse_earlier_table(source: Source, above: Sequence[RawRow], header: RawRow) -> None:
    """Titles may be skipped, but not rows under a header of their own, as from an older export."""
    names = set(_filled(header.cells))
    for row, below in pairwise(above):
        earlier = set(_filled(row.cells))
        is_header = len(earlier) > 1 and 2 * len(earlier & names) > len(earlier)
        if is_header and any(map(is_number, below.cells)):
            raise InputError(
                f"{source.name} has a header on {source.unit} {row.first} and another on "
                f"{source.unit} {header.first}; give all the rows the same columns under one "
                f"header, or pass --skip-rows {header.first - 1} to read only the second table"
            )


class _Body:
    """What the rows well below any title look like."""

    def __init__(self, rows: list[list[str]], width: int) -> None:
        self.rows = rows
        self.width = width
        self.filled = median_low([len(_filled(row)) for row in rows] or [width])
        self.has_numbers = any(map(self.is_numeric, range(width)))

    def column(self, index: int) -> list[str]:
        return [row[index].strip() for row in self.rows]

    def is_numeric(self, index: int) -> bool:
        given = [cell for cell in self.column(index) if not means_missing(cell)]
        return 2 * sum(map(is_number, given)) >= max(len(given), 1)

    def could_be_named_by(self, cells: list[str]) -> bool:
        if len(cells) != self.width:
            return not all(map(is_number, _filled(cells)))
        numbered = []
        any_text = False
        for index, cell in enumerate(cells):
            if is_number(cell):
                numbered.append(index)
            elif not means_missing(cell):
                if self.is_numeric(index):
                    return True
                any_text = True
        if numbered:
            return self._counts_columns(cells, numbered)
        itself = any(cells is row for row in self.rows)  # where titles outnumber rows of data
        repeats = sum(
            bool(cell.strip()) and self.column(index).count(cell.strip()) > itself
            for index, cell in enumerate(cells)
        )
        return any_text and 2 * repeats <= self.width

    def _counts_columns(self, cells: list[str], numbered: list[int]) -> bool:
        """Whether the numbers are names, as in "label,0,1,2" above probabilities."""
        found = [cells[index].strip() for index in numbered]
        if not all(cell.isdecimal() for cell in found):
            return False
        first = int(found[0])
        if found != [str(first + step) for step in range(len(found))]:
            return False
        below = [cell for index in numbered for cell in self.column(index) if is_number(cell)]
        fractions = 2 * sum(not cell.lstrip("-").isdecimal() for cell in below) > len(below)
        return (fractions and len(found) > 1) or (first == 0 and len(found) > 2)


def _filled(cells: Sequence[str]) -> list[str]:
    return [cell for cell in cells if cell.strip()]


def _header_row(rows: Sequence[RawRow], body: _Body) -> int | None:
    """The row with most names above the first row of data; the earliest of equals."""
    best = None
    most = 0
    for index, row in enumerate(rows):
        cells = row.cells
        filled = _filled(row.cells)
        if len(cells) < body.width - 1 or any(map(str.strip, cells[body.width + 1 :])):
            continue
        if not body.could_be_named_by(cells):
            if len(cells) == body.width and len(filled) >= body.filled:
                break
            continue
        # A blank or absent first cell heads row names, and is as good as a name.
        unnamed = not cells[0].strip() or (len(cells) < body.width and len(cells) > 1)
        names = min(len(set(filled)) + unnamed, body.width)
        if best is not None and len(rows[best].cells) != body.width == len(cells):
            names += not any(map(is_number, cells)) and body.has_numbers
        # Without numbers, a row of data looks like a header, so it takes more to pass one over.
        if names > most and (body.has_numbers or names >= 2 * most):
            best = index
            most = names
    return best


def _longer_header(rows: Sequence[RawRow], body: _Body, likely: int | None) -> int | None:
    """A header with more names than the rows have cells, unless the `likely` one is better."""
    full = (len(r.cells) == body.width and 2 * len(_filled(r.cells)) > body.filled for r in rows)
    above = next((at for at, is_full in enumerate(full) if is_full), 0) - 1
    names = _filled(rows[above].cells) if above >= 0 else []
    if len(names) <= body.width or any(map(is_number, names)):
        return None
    if likely is None or likely < above:
        return above
    # A bad number makes the first row of data look like a header, but its words come again.
    others = [row for row in body.rows if row is not rows[likely].cells]
    words = [(at, cell) for at, cell in enumerate(rows[likely].cells[: body.width]) if cell.strip()]
    return above if any(row[at] == cell for row in others for at, cell in words) else None


def _first_uncommented(rows: Sequence[RawRow], width: int) -> int:
    comments = (row.cells[0].startswith("#") and len(row.cells) != width for row in rows)
    return next((index for index, comment in enumerate(comments) if not comment), 0)


def _fitted(
    source: Source,
    header: list[str],
    data: list[list[str]],
    width: int,
    row_names: bool,
    separated: bool,
) -> list[str]:
    """The header, with a cell for each cell of a row where the difference has a known cause."""
    if header[0] == "#" and len(header) == width + 1:  # as NumPy comments a header
        header = header[1:]
    elif header[0].startswith("# "):
        header = [header[0][2:], *header[1:]]
    even = [cells for cells in data if len(cells) == width]
    if not even or len(header) == width:
        return header
    if len(header) > width:
        lacking = _filled(header[width:])
        if lacking:
            # A space or a comma inside a name also lengthens the header, and shifts its names.
            split = any(name[:1] == " " for name in header) or not separated
            if split or any(len(cells) != width for cells in data):
                return header
            source.column_hint = f"every row ends before {listing(lacking)}"
            source.note(f"{source.column_hint}, so that part of the header is ignored")
        return header[:width]
    if any(len(cells) == len(header) for cells in data):
        return header
    if not any(_filled(cells[len(header) :]) for cells in even):
        return header + [""] * (width - len(header))
    if row_names and len(header) == width - 1 and len({cells[0] for cells in even}) == len(even):
        source.note("the header is one cell short, so the first column is taken as R's row names")
        return ["", *header]
    return header


def _name_columns(source: Source, header: list[str], data: list[list[str]]) -> dict[str, int]:
    counts = Counter(header)
    taken = set(header)
    seen: Counter[str] = Counter()
    positions: dict[str, int] = {}
    renamed = []
    for index, cell in enumerate(header):
        name = cell
        if not cell.strip():
            if not any(index < len(cells) and cells[index].strip() for cells in data):
                continue
            name = f"column_{index + 1}" if positions else ""
        elif counts[cell] > 1:
            # Neither keeps the name, so that asking for it never picks one silently.
            seen[cell] += 1
            name = f"{cell}_{seen[cell]}"
        if name and name != cell:
            while name in taken:
                name += "_"
            taken.add(name)
            renamed.append(name)
        positions[name] = index
    if renamed:
        source.note(f"columns with no name, or the same one, are called {listing(renamed)}")
    if not positions:
        raise InputError(f"{source.name} has no column names; see --skip-rows and --no-header")
    return positions
