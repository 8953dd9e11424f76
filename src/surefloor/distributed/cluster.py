"""The Dask client of one command."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from distributed import Client, KilledWorker, LocalCluster

from surefloor.data.arrays import as_count
from surefloor.errors import InputError

_LOOPBACK = "127.0.0.1"


@contextmanager
def connected(scheduler: str | None, workers: int | None) -> Iterator[None]:
    """Make a client the current one: of a running scheduler, or of workers started here."""
    if scheduler is not None and workers is not None:
        raise InputError("give --scheduler or --workers, not both")
    with ExitStack() as cleanup:
        address = scheduler or cleanup.enter_context(local_cluster(as_count(workers, "--workers")))
        try:
            cleanup.enter_context(Client(address, timeout=10))
        except (OSError, ValueError) as error:
            raise InputError(
                f"cannot reach a Dask scheduler at {scheduler!r} ({error}); check the address, "
                "or use --workers N"
            ) from None
        try:
            yield
        except KilledWorker:
            raise InputError(
                "Dask workers kept dying on one part of the table; give them more memory"
            ) from None


def local_cluster(workers: int) -> LocalCluster:
    # Every listener gets an address, or the dashboards would open on all interfaces.
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host=_LOOPBACK,
        dashboard_address=f"{_LOOPBACK}:0",
        worker_dashboard_address=f"{_LOOPBACK}:0",
        silence_logs=logging.CRITICAL,
    )
