"""`surefloor pick`."""

import filecmp
import itertools
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from surefloor.cli import flags
from surefloor.cli.campaign import Columns, IdColumn, command, next_step, open_campaign
from surefloor.cli.console import notify
from surefloor.cli.reading import FileReading, count_and_path
from surefloor.cli.sources import open_source
from surefloor.columns.known import known_labels
from surefloor.columns.labelling import Picking
from surefloor.data.files import protect_inputs, replacing, require_writable
from surefloor.errors import counted
from surefloor.scores.campaign import choosing
from surefloor.tables import write_table


def pick(
    certificate: str,
    /,
    *tables: flags.Tables,
    out: flags.Output,
    rows: tuple[str, ...] = (),
    known: Annotated[tuple[str, ...], Parameter(consume_multiple=True)] = (),
    blind: bool = False,
    ids: IdColumn = None,
    model_id: flags.ModelId = None,
    columns: Columns = Columns(),
    file_reading: FileReading = FileReading(),
) -> None:
    """Write the rows of a pool that are most worth labelling, with an empty column to fill in.

    The certificate does not change, so `pick` gives the same rows until `update` gets their labels.

    Example: surefloor pick model.sfc pool.csv -o to-label.xlsx

    Parameters
    ----------
    certificate
        The file that `start` or `update` wrote.
    tables
        The pool: files, a folder of Parquet parts, or - for standard input.
    out
        The table to write, in the format of its extension, or - for standard output. A file of
        that name that may hold labels is kept under another.
    rows
        How many rows to pick. With a budget it is optional, and only sets a maximum. Or a
        list or map whose items are the pool's rows. Repeat the flag to give both.
    known
        Earlier sheets, or other tables with ids and labels. Their labels are filled in, so that
        only the other rows need labelling. The model must not have been trained on those rows.
    blind
        Leave out the model's prediction and score, so that they do not bias the labeller.
    """
    fitted = open_campaign(certificate, model_id)
    count, path = count_and_path(rows)
    reading = file_reading.with_rows(path)
    if out != "-":
        require_writable(out)
        protect_inputs(out, [certificate, *tables, *known])
    with open_source(tables, reading) as source, ExitStack() as stack:
        picking = Picking.of(fitted, source, columns.naming(), ids)
        hidden = picking.telling_fields() if blind else []
        positions = choosing.pick(
            fitted, picking.candidates(), count, by_position=picking.id is None
        )
        batches, codes = picking.chosen(positions)
        earlier = [
            stack.enter_context(open_source([table], reading, secondary=True)) for table in known
        ]
        labels = picking.labels(batches, known_labels(picking, codes, earlier))
        sheet = picking.sheet(
            batches, positions, codes, labels, hidden=hidden, drop_down=_is_workbook(out)
        )
        with _keeping(out), write_table(out, source.table, every_row=False) as writer:
            for batch, added in sheet:
                writer.write(batch, added)
        if source.table.lookup(picking.outcome) is not None:
            source.notes.append(f"the pool has the column {picking.outcome!r}; its cells are kept")

    filled = sum(map(bool, labels))
    reused = f", and {filled:,} more whose labels are known" if known or filled else ""
    notify(f"{counted(len(positions) - filled, 'row')} to label{reused}", kind="picked")
    if filled:
        notify(
            "send this sheet back whole, with every row labelled. The known labels are valid only "
            "if this model was not trained or tuned on those rows"
        )
    if len(positions):
        given = {"--id": ids, "--label": columns.label, "--correct": columns.correct}
        repeated = [word for flag, name in given.items() if name for word in (flag, name)]
        update = command("update", certificate, "TABLE" if out == "-" else out, *repeated)
        notify(f"fill in {picking.instruction}, then run: {update}", kind="next")
    elif not fitted.progress.labels_wanted and count is None:
        notify(*next_step(certificate, fitted.progress))


def _is_workbook(name: str) -> bool:
    return name.lower().endswith(".xlsx")


@contextmanager
def _keeping(out: str) -> Iterator[None]:
    """Keep a copy of the file that the block replaces, unless nothing changes.

    A sheet that was counted is kept too: the certificate does not hold its true labels.
    """
    path = Path(out)
    if out == "-" or not path.is_file() or not path.stat().st_size:
        yield
        return
    names = (path.with_name(f"kept-{number}-{path.name}") for number in itertools.count(1))
    copy = next(name for name in names if not name.exists())
    with replacing(copy) as draft:
        shutil.copy(path, draft)
    try:
        yield
    finally:
        if _same_contents(path, copy):  # an untouched sheet was picked again, or writing failed
            copy.unlink()
        else:
            notify(f"{out} may have held labels, so it was kept as {copy}")


def _same_contents(first: Path, second: Path) -> bool:
    if filecmp.cmp(first, second, shallow=False):
        return True
    try:
        return _is_workbook(first.name) and _workbook_parts(first) == _workbook_parts(second)
    except zipfile.BadZipFile:
        return False


def _workbook_parts(path: Path) -> dict[str, tuple[int, int]]:
    """The size and checksum of each part, but for the one that says when it was written."""
    with zipfile.ZipFile(path) as book:
        parts = {part.filename: (part.file_size, part.CRC) for part in book.infolist()}
    parts.pop("docProps/core.xml", None)
    return parts
