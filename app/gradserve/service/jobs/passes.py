"""A pass: apply a function to every piece and merge the results, on threads or on a cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce
from typing import TypeVar

import polars as pl

from gradserve.settings import Settings
from gradserve.threads import in_order

Item = TypeVar("Item")
Result = TypeVar("Result")

Report = Callable[[float], None]  # told the share that is done; raises to stop the work

MAX_THREADS = 16  # each holds a piece in memory


def run_pass(
    settings: Settings,
    work: Callable[[Item], Result],
    items: Sequence[Item],
    merge: Callable[[Result, Result], Result],
    report: Report = lambda _: None,
) -> Result:
    """Results merge in the items' order, so that timing cannot change a model."""
    if settings.dask_scheduler:
        from gradserve.service.jobs.cluster import on_cluster  # Dask is an optional extra

        return on_cluster(settings.dask_scheduler, work, items, merge, report)
    if len(items) == 1:
        return work(items[0])
    return reduce(merge, _on_threads(work, items, report))


def _on_threads(
    work: Callable[[Item], Result], items: Sequence[Item], report: Report
) -> Iterator[Result]:
    threads = min(pl.thread_pool_size(), MAX_THREADS)  # polars knows a container's share of cores
    pool = ThreadPoolExecutor(threads)
    results = in_order(pool, (partial(work, item) for item in items), threads + 1)
    try:
        for done in range(len(items)):
            report(done / len(items))
            yield next(results)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
