"""Reading whole tables into plain Python values, for the tests to compare."""

from unittest.mock import patch

import numpy as np
import openpyxl

from surefloor.tables import ReadOptions, limits, open_table


def saved(folder, content, name="a.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return str(path)


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(folder / "a.xlsx")
    return str(folder / "a.xlsx")


def blocks_of(size):
    return patch.object(limits, "BLOCK_BYTES", size)


def read(*paths, **options):
    """The columns, the rows and the notes."""
    with open_table(paths, ReadOptions(**options)) as table:
        rows = [row for batch in table.batches() for row in batch.frame.rows()]
        return table.columns, rows, "\n".join(table.notes)


def numbers(path, column="x", strict=True, **options):
    with open_table([path], ReadOptions(**options)) as table:
        found = [batch.numbers([column], strict=strict).values for batch in table.batches([column])]
    return np.concatenate(found)[:, 0].tolist()


def places(path, **options):
    with open_table([path], ReadOptions(**options)) as table:
        return [int(b.where(row).split()[1]) for b in table.batches() for row in range(len(b))]


def only_batch(path, **options):
    with open_table([path], ReadOptions(**options)) as table:
        (batch,) = table.batches()
        return batch
