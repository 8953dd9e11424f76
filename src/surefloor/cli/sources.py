"""Opening tables and certificates, and reading a table here or on a cluster."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import asdict, dataclass
from functools import partial

from surefloor.api import load
from surefloor.certificate import Certificate
from surefloor.cli.console import notify
from surefloor.cli.flags import Cluster, Reading
from surefloor.data.batches import Batches, Stream
from surefloor.errors import InputError
from surefloor.tables import Batch, ReadOptions, Table, open_table


@dataclass(frozen=True)
class Source:
    table: Table
    on_cluster: bool

    def batches(self, columns: Sequence[str] | None) -> Batches[Batch]:
        if not self.on_cluster:
            return Stream(partial(self.table.batches, columns))
        from surefloor.distributed.partitions import of_streams

        return of_streams([Stream(partial(part.batches, columns)) for part in self.table.parts()])


@contextmanager
def open_source(
    paths: Sequence[str], reading: Reading, cluster: Cluster | None = None
) -> Iterator[Source]:
    """What was detected is printed last, even after an error, since reading adds to it."""
    if not paths:
        raise InputError("name a TABLE: a file, several, a folder of Parquet parts, or -")
    with ExitStack() as cleanup:
        table = cleanup.enter_context(open_table(paths, ReadOptions(**asdict(reading))))
        cleanup.callback(lambda: notify(table.notes))
        if cluster:
            cleanup.enter_context(_connected(cluster))
        yield Source(table, bool(cluster))


def _connected(cluster: Cluster) -> AbstractContextManager[None]:
    try:
        from surefloor.distributed.cluster import connected
    except ImportError as error:
        raise InputError(str(error)) from None
    return connected(cluster.scheduler, cluster.workers)


def open_certificate(path: str, model_id: str | None = None) -> Certificate:
    certificate = load(path)
    if model_id is not None and model_id != certificate.model_id:
        own = (
            "names no model" if certificate.model_id is None else f"is for {certificate.model_id!r}"
        )
        raise InputError(
            f"--model-id is {model_id!r}, but {path} {own}; floors hold only for the model of the "
            "fit, so fit again with this one"
        )
    return certificate
