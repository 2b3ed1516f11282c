"""A pass on a Dask cluster. Its workers read the pieces themselves; only results travel."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any, TypeVar

from distributed import Client, KilledWorker, wait

from app.errors import Unavailable

Item = TypeVar("Item")
Result = TypeVar("Result")

PATIENCE = 5  # seconds to wait for the scheduler, and for a cluster to have any worker


def on_cluster(
    address: str,
    work: Callable[[Item], Result],
    items: Sequence[Item],
    merge: Callable[[Result, Result], Result],
    report: Callable[[float], None],
) -> Result:
    try:
        # Closing the client, for any reason, drops whatever it still had on the cluster.
        with Client(address, timeout=PATIENCE, set_as_default=False) as client:
            return _map_and_merge(client, work, items, merge, report)
    except (OSError, CancelledError, KilledWorker) as error:
        detail = f"The Dask cluster did not finish the work ({type(error).__name__})."
        remedy = "Check that its scheduler and workers run, and GRADSERVE_DASK_SCHEDULER."
        raise Unavailable("cluster_unavailable", f"{detail} {remedy}") from error


def _map_and_merge(
    client: Any,
    work: Callable[[Item], Result],
    items: Sequence[Item],
    merge: Callable[[Result, Result], Result],
    report: Callable[[float], None],
) -> Result:
    shared = client.submit(lambda: work, pure=False)  # sent once, not with every item
    pending = level = client.map(lambda item, work: work(item), items, work=shared, pure=False)
    while len(level) > 1:
        odd_one = level[len(level) // 2 * 2 :]
        level = client.map(merge, level[:-1:2], level[1::2], pure=False) + odd_one
    [root] = level
    while not root.done():
        # Letting go of a finished future lets the cluster free its result once it is merged.
        pending = [future for future in pending if not future.done()]
        report(1 - len(pending) / len(items))
        _await_workers(client)
        with suppress(TimeoutError):
            wait(root, timeout=0.2)
    result: Result = root.result()
    return result


def _await_workers(client: Any) -> None:
    deadline = time.monotonic() + PATIENCE
    while not client.nthreads():
        if time.monotonic() > deadline:
            raise TimeoutError("the cluster has no workers")
        time.sleep(0.1)
