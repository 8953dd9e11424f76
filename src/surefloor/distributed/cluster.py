"""The Dask client of one command."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from time import monotonic
from typing import Any

import dask
from distributed import Client, KilledWorker, LocalCluster, wait
from distributed.comm import CommClosedError

from surefloor.data.arrays import as_count
from surefloor.errors import InputError, warn

_LOOPBACK = "127.0.0.1"
CHECK_SECONDS = 3.0
PATIENCE_SECONDS = 300.0  # a cluster that scales up from nothing can take minutes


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
        # Dask pickles its settings to replace a dead worker, so they must not hold the client.
        cleanup.enter_context(dask.config.set(scheduler=_compute))
        try:
            yield
        except (CancelledError, CommClosedError):
            raise InputError(
                "the Dask scheduler stopped, or cancelled the work; start it and try again"
            ) from None
        except KilledWorker:
            raise InputError(
                "Dask workers kept dying on one part of the table; give them more memory"
            ) from None


def _compute(graph: Any, keys: Any, **options: Any) -> Any:
    """`client.get`, which would wait for ever, in silence, on a cluster with no workers."""
    client = Client.current()
    futures = client.get(graph, keys, sync=False, **options)
    last_seen = monotonic()
    warned = False
    while True:
        with suppress(TimeoutError):
            wait(futures, timeout=CHECK_SECONDS)
            break
        if client.nthreads():
            last_seen = monotonic()
            warned = False
        elif not warned:
            warned = True
            warn(f"the Dask cluster has no workers; waiting up to {PATIENCE_SECONDS:.0f} s for one")
        elif monotonic() - last_seen > PATIENCE_SECONDS:
            raise InputError(
                f"the Dask cluster had no workers for {PATIENCE_SECONDS:.0f} s; start some with "
                "`dask worker ADDRESS`, or use --workers N in place of --scheduler"
            )
    return client.gather(futures)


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
