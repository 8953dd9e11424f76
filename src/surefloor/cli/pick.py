"""`surefloor pick`."""

import itertools
import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import numpy as np
from cyclopts import Parameter

from surefloor.cli import flags
from surefloor.cli.campaign import Columns, IdColumn, command, next_step, open_campaign
from surefloor.cli.console import notify
from surefloor.cli.reading import FileReading, count_and_path
from surefloor.cli.sources import open_source
from surefloor.columns.known import known_labels, labelled_rows
from surefloor.columns.labelling import Picking
from surefloor.columns.source import TableSource
from surefloor.data.files import protect_inputs, replacing
from surefloor.data.labels import meaning
from surefloor.errors import InputError, counted
from surefloor.tables import open_table, write_table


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
        The table to write, in the format of its extension, or - for standard output.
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
        protect_inputs(out, [certificate, *tables, *known])
    with open_source(tables, reading) as source, ExitStack() as stack:
        picking = Picking.of(fitted, source, columns.naming(), ids)
        hidden = picking.hidden_columns() if blind else []
        positions = fitted.pick(picking.candidates(), count, by_position=picking.id is None)
        batches, codes = picking.chosen(positions)
        earlier = [
            stack.enter_context(open_source([table], reading, secondary=True)) for table in known
        ]
        labels = picking.labels(batches, known_labels(picking, codes, earlier))
        pairs = zip(codes["id"].tolist(), labels, strict=True)
        filled = {(row, meaning(label)) for row, label in pairs if label}
        _keep_uncounted(out, picking, filled)
        drop_down = out.lower().endswith(".xlsx")
        with write_table(out, source.table, escape_formulas=True, every_row=False) as writer:
            for batch, added in picking.sheet(batches, positions, codes, labels, drop_down):
                writer.write(batch.without(hidden), added)
        if source.table.lookup(picking.outcome) is not None:
            source.notes.append(f"the pool has the column {picking.outcome!r}; its cells are kept")
    reused = f", and {len(filled):,} more whose labels are known" if known or filled else ""
    notify(f"{counted(len(positions) - len(filled), 'row')} to label{reused}", kind="picked")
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


def _keep_uncounted(out: str, picking: Picking, rewritten: set[tuple[int, str]]) -> None:
    """Copy an earlier sheet aside, if writing over it would lose labels."""
    if not (path := Path(out)).is_file():
        return
    try:
        with open_table([out]) as table:
            found = {
                (row, meaning(label))
                for codes, labels in labelled_rows(picking, TableSource(table))
                for row, label in zip(codes["id"].tolist(), labels, strict=True)
            }
    except InputError:  # it is no sheet of this campaign's kind
        return
    dropped = np.array([row for row, _ in found - rewritten], np.uint64)
    if lost := np.count_nonzero(~np.isin(dropped, picking.fit.labelled_ids)):
        names = (path.with_name(f"kept-{number}-{path.name}") for number in itertools.count(1))
        with replacing(copy := next(name for name in names if not name.exists())) as draft:
            shutil.copyfile(path, draft)
        notify(
            f"{out} held {counted(int(lost), 'label')} that this campaign has not counted, so it "
            f"was kept as {copy}"
        )
