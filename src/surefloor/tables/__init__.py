"""Files as people save them, read as batches of columns and written back with columns added."""

from surefloor.tables.batch import Batch
from surefloor.tables.options import ReadOptions
from surefloor.tables.spellings import Respelling, reconcile
from surefloor.tables.table import Part, Table, open_table
from surefloor.tables.write.writing import Writer, with_added, write_table

__all__ = [
    "Batch",
    "Part",
    "ReadOptions",
    "Respelling",
    "Table",
    "Writer",
    "open_table",
    "reconcile",
    "with_added",
    "write_table",
]
