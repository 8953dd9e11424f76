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

    A `secondary` table, such as --reference, may lack the columns that --recode names.
    """
    if not paths:
        raise InputError("name a TABLE: a file, several, a folder of Parquet parts, or -")
    joining = joining or Joining()
    if (joining.labels is None) != (joining.id is None):
        raise InputError("--labels TABLE and --id COLUMN go together; give both or neither")
    with ExitStack() as cleanup:
        options, recodes, labels = reading.options(), parse_recodes(reading.recode or ()), None
        table = cleanup.enter_context(open_table(paths, options))
        if joining.labels is not None:
            labels = cleanup.enter_context(open_table(joining.paths, options))
            cleanup.callback(lambda: notify(*labels.notes))
        source = TableSource(table, bool(cluster), labels=labels, id_name=joining.id)
        cleanup.callback(lambda: notify(*table.notes, *source.notes))
        source.add_recodes(recodes, required=not secondary)
        if cluster:
            cleanup.enter_context(_connected(cluster))
        yield source


def _connected(cluster: Cluster) -> AbstractContextManager[None]:
    try:
        from surefloor.distributed.cluster import connected
    except ImportError as error:
        raise InputError(str(error)) from None
    return connected(cluster.scheduler, cluster.workers)


def open_certificate(path: str, model_id: str | None = None) -> Fit:
    certificate = load(path)
    if model_id is not None and model_id != certificate.model_id:
        own = (
            "names no model" if certificate.model_id is None else f"is for {certificate.model_id!r}"
        )
        raise InputError(
            f"--model-id is {model_id!r}, but {path} {own}; floors hold only for the model of the "
            "fit, so fit again with this one"
        )
    return fit_of(certificate)
