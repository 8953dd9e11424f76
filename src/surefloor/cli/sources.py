"""Opening tables and certificates."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager

from surefloor.api import load
from surefloor.certificate import Fit, fit_of
from surefloor.cli.console import notify
from surefloor.cli.flags import Cluster, Joining, Reading
from surefloor.columns.source import TableSource
from surefloor.errors import InputError
from surefloor.tables import open_table
from surefloor.tables.recoding import parse_recodes


@contextmanager
def open_source(
    paths: Sequence[str],
    reading: Reading,
    cluster: Cluster | None = None,
    joining: Joining | None = None,
    secondary: bool = False,
) -> Iterator[TableSource]:
    """What was detected is printed last, even after an error, since reading adds to it.

    A `secondary` table, such as --reference, may lack the columns that --recode or --rows names.
    """
    if not paths:
        raise InputError("name a TABLE: a file, several, a folder of Parquet parts, or -")
    joining = joining or Joining()
    _check_joining(joining)
    with ExitStack() as cleanup:
        options = reading.options()
        recodes = parse_recodes(reading.recode or ())
        table = cleanup.enter_context(open_table(paths, options, secondary))
        labels = None
        if joining.labels is not None:
            labels = cleanup.enter_context(open_table(joining.paths, options, secondary=True))
            cleanup.callback(lambda: notify(*labels.notes))
        # One workbook may need --sheet, whatever the other files are.
        has_sheets = table.has_sheets or (labels is not None and labels.has_sheets)
        if options.sheet is not None and not (has_sheets or secondary):
            raise InputError(f"--sheet is for xlsx files, and {table.name} is not one; remove it")
        source = TableSource(table, bool(cluster), labels=labels, id_name=joining.id)
        cleanup.callback(lambda: notify(*table.notes, *source.notes))
        source.add_recodes(recodes, required=not secondary)
        if cluster:
            cleanup.enter_context(_connected(cluster))
        yield source


def _check_joining(joining: Joining) -> None:
    if joining.id is not None and joining.by_position:
        raise InputError("give either --id COLUMN or --by-position")
    if (joining.labels is not None) != (joining.id is not None or joining.by_position):
        raise InputError(
            "--labels TABLE and --id COLUMN go together; give both or neither. If the two tables "
            "have no id but the same order, give --by-position in place of --id"
        )


def _connected(cluster: Cluster) -> AbstractContextManager[None]:
    try:
        from surefloor.distributed.cluster import connected
    except ImportError as error:
        raise InputError(str(error)) from None
    return connected(cluster.scheduler, cluster.workers)


def open_certificate(path: str, model_id: str | None = None) -> Fit:
    certificate = load(path)
    if model_id is not None and model_id != certificate.model_id:
        named = certificate.model_id
        fitted = "names no model" if named is None else f"is for {named!r}"
        raise InputError(
            f"--model-id is {model_id!r}, but {path} {fitted}; floors hold only for the model of "
            "the fit, so fit again with this one"
        )
    return fit_of(certificate)
