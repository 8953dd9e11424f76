"""`surefloor pick`."""

from surefloor.binding.labelling import Picking
from surefloor.cli import flags
from surefloor.cli.campaign import IdColumn, command, next_step
from surefloor.cli.console import notify
from surefloor.cli.sources import open_certificate, open_source
from surefloor.curves.learning import require_learning
from surefloor.data.arrays import as_count
from surefloor.errors import counted
from surefloor.support.files import protect_inputs
from surefloor.tables import write_table


def pick(
    certificate: str,
    /,
    *tables: flags.Tables,
    out: flags.Output,
    rows: int | None = None,
    ids: IdColumn = None,
    model_id: flags.ModelId = None,
    columns: flags.Columns = flags.Columns(),
    reading: flags.Reading = flags.Reading(),
) -> None:
    """Write the rows of a pool that are most worth labelling, with an empty column to fill in.

    The certificate does not change, so picking again gives the same rows until they come back.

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
        How many rows. With a budget it may be left out, and can only shorten a round.
    """
    fitted = require_learning(open_certificate(certificate, model_id), certificate)
    count = None if rows is None else as_count(rows, "--rows")
    if out != "-":
        protect_inputs(out, [certificate, *tables])
    with open_source(tables, reading) as source:
        picking = Picking.of(fitted, source, columns.naming(), ids)
        positions = fitted.pick(picking.candidates(), count)
        with write_table(out, source.table, escape_formulas=True, every_row=False) as writer:
            for batch, added in picking.chosen(positions):
                writer.write(batch, added)
        if source.table.lookup(picking.outcome) is not None:
            source.notes.append(f"the pool has the column {picking.outcome!r}; its cells are kept")
    notify(f"{counted(len(positions), 'row')} to label", kind="picked")
    if len(positions):
        given = {"--id": ids, "--label": columns.label, "--correct": columns.correct}
        repeated = [word for flag, name in given.items() if name for word in (flag, name)]
        update = command("update", certificate, "TABLE" if out == "-" else out, *repeated)
        notify(f"fill in {picking.instruction}, then run: {update}", kind="next")
    elif not fitted.progress.labels_wanted and count is None:
        notify(*next_step(certificate, fitted.progress))
