"""How large a table may be, and how much of it is held at a time."""

from surefloor.errors import InputError

MAX_COLUMNS = 100_000
MAX_ROW_BYTES = 2**24  # and so of a cell
MAX_SPARSE = 2_000  # places of a nearly empty vector, each of which costs time
MAX_XLSX_BYTES = 2**30  # unpacked
MAX_XLSX_CELLS = 20_000_000  # in the rectangle from A1 to a sheet's last cell
MAX_NPZ_BYTES = 2**30  # unpacked
MAX_DOCUMENT_BYTES = 2**28  # of a JSON file that is one object
MAX_GZIP_RATIO = 500
GZIP_ALLOWANCE = 2**28  # unpacked bytes that are read whatever the ratio

BLOCK_BYTES = 2**21  # of text in a batch
BATCH_BYTES = 2**25  # of Parquet cells in a batch
BATCH_ROWS = 2**18
SPOOL_BYTES = 2**30  # kept on disk between passes; beyond it, the file is read again
PART_BATCHES = 4
WIDE = 64  # columns; beyond this, text is parsed and written as one long column
MOST_NOTES = 20

# Guesses look at a fixed start of the file, so that they never depend on the batch size.
SAMPLE_BYTES = 2**17
SAMPLE_ROWS = 200
SAMPLE_CELLS = 2**17


def sample_rows(columns: int) -> int:
    return min(SAMPLE_ROWS, SAMPLE_CELLS // max(columns, 1) + 1)


def require_narrow(columns: int, name: str) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{name} has over {MAX_COLUMNS:,} columns, which is the limit; check --sep, or leave "
            "out the columns that are not needed"
        )


def row_too_long(place: str) -> InputError:
    return InputError(
        f"the row on {place} is longer than the limit of {MAX_ROW_BYTES // 2**20} MB; look there "
        "for a quote that is never closed (--quote none reads quotes as text), or shorten the row"
    )
