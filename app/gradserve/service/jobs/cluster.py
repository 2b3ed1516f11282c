"""A pass on a Dask cluster. Its workers read the pieces themselves; only results travel."""

import asyncio
import secrets
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

import dask.config
from dask.utils import parse_timedelta
from distributed import Client, KilledWorker
from distributed.client import ClosedClientError

from gradserve.errors import Unavailable
from gradserve.service.jobs.shelves import shelving
from gradserve.store.pieces import Piece

Item = TypeVar("Item")
Result = TypeVar("Result")

CONNECT_SECONDS = 5
REPORT_SECONDS = 0.2


def on_cluster(
    address: str,
    work: Callable[[Item], Result],
    items: Sequence[Item],
    merge: Callable[[Result, Result], Result],
    report: Callable[[float], None],
    *,
    placed: bool = False,
) -> Result:
    """If items are `placed`, each goes to the same worker at every call, unless another is idle."""

    # Dask's blocking calls would wait for ever on a silent scheduler. Its coroutines can time out.
    async def run() -> Result:
        patience = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
        client = await _connect(address, min(CONNECT_SECONDS, patience))
        try:
            threads = await asyncio.wait_for(client.nthreads(), patience) if placed else {}
            root, pending = _submit(client, work, items, merge, _places(threads, len(items)))
            while not root.done():
                # Letting go of a finished future lets the cluster free its result once merged.
                pending = [future for future in pending if not future.done()]
                report(1 - len(pending) / len(items))
                await _await_workers(client, patience)
                with suppress(TimeoutError):
                    await root.exception(timeout=REPORT_SECONDS)
            result: Result = await asyncio.wait_for(root, 10 * patience)  # it may be a gigabyte
            return result
        finally:
            await client.close()  # which drops whatever it still had on the cluster

    try:
        return asyncio.run(run())
    except KilledWorker as error:
        raise _away("lost several workers to one piece, perhaps for lack of memory") from error
    except (OSError, CancelledError, ClosedClientError) as error:
        raise _away("lost its scheduler, or has no worker") from error


async def _connect(address: str, seconds: float) -> Any:
    try:
        client = Client(address, timeout=seconds, set_as_default=False, asynchronous=True)
        return await asyncio.wait_for(client, 2 * seconds)
    except (OSError, ValueError) as error:
        raise _away("cannot be reached") from error


def pass_on_cluster(
    address: str,
    fit: str,
    work: Callable[[Any], Result],
    pieces: Sequence[Piece],
    merge: Callable[[Result, Result], Result],
    report: Callable[[float], None],
) -> Result:
    """Passes that name the same `fit` find their columns where the first one left them."""
    return on_cluster(address, partial(shelving, fit, work), pieces, merge, report, placed=True)


def _places(threads: dict[str, int], count: int) -> list[tuple[str | None, slice]]:
    """A run of items for each worker, so that most merges find both results at hand."""
    workers = sorted(threads)
    ends = [
        count * n // sum(threads.values()) for n in accumulate(map(threads.__getitem__, workers))
    ]
    runs = map(slice, [0, *ends], ends)
    return list(zip(workers, runs, strict=False)) or [(None, slice(count))]


def _submit(
    client: Any,
    work: Callable[[Item], Result],
    items: Sequence[Item],
    merge: Callable[[Result, Result], Result],
    places: list[tuple[str | None, slice]],
) -> tuple[Any, list[Any]]:
    """The futures of the whole result, and of each item's."""
    # Dask spreads and paces tasks only if their group, named in the key, depends on small ones.
    name = secrets.token_hex(16)
    shared = client.submit(lambda: work, key=(f"work-{name}", 0))  # sent once, not with every item
    keys = [(f"piece-{name}", number) for number in range(len(items))]
    leaves = []
    for worker, run in places:
        where = {"workers": worker, "allow_other_workers": True} if worker else {}
        if own := items[run]:
            leaves += client.map(
                lambda item, work: work(item), own, work=shared, key=keys[run], **where
            )
    level = leaves
    while len(level) > 1:
        odd_one = level[len(level) // 2 * 2 :]
        # Earlier calls would otherwise go first, and every item's result would be held at once.
        level = client.map(merge, level[:-1:2], level[1::2], pure=False, priority=1) + odd_one
    return level[0], leaves


async def _await_workers(client: Any, seconds: float) -> None:
    async with asyncio.timeout(seconds):
        while client.status == "running" and not await client.nthreads():
            await asyncio.sleep(REPORT_SECONDS)


def _away(what: str) -> Unavailable:
    remedy = "Check its scheduler and workers, and GRADSERVE_DASK_SCHEDULER."
    return Unavailable("cluster_unavailable", f"The Dask cluster {what}. {remedy}")
