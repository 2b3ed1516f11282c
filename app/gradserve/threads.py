"""Work on threads, with its results in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor, wait
from contextvars import ContextVar, copy_context
from functools import partial, reduce
from threading import Event
from typing import TypeVar

import polars as pl

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_THREADS = 16  # each holds a piece in memory

_stop = ContextVar[Event | None]("stop", default=None)


def until_set(stop: Event, work: Callable[[], Result]) -> Result:
    """Run work that nobody wants once `stop` is set. It then ends at its next piece."""
    context = copy_context()
    context.run(_stop.set, stop)
    return context.run(work)


def result_of(future: Future[Result]) -> Result:
    """Wait for another thread's work, for as long as this thread's is wanted."""
    while not wait([future], 0.05).done:
        _check_wanted()
    return future.result()


def _check_wanted() -> None:
    if (stop := _stop.get()) and stop.is_set():
        raise CancelledError


def in_order(pool: Executor, tasks: Iterable[Callable[[], Result]], most: int) -> Iterator[Result]:
    """Like `pool.map`, but only `most` tasks are under way, so that results cannot pile up."""
    running: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            _check_wanted()
            running.append(pool.submit(task))
            if len(running) >= most:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()


def on_threads(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    merge: Callable[[Result, Result], Result],
    report: Callable[[float], None] = lambda _: None,
) -> Result:
    """Results merge in the items' order, so that timing cannot change a model."""
    if len(items) == 1:
        report(0)
        return work(items[0])
    return reduce(merge, _results(work, items, report))


def _results(
    work: Callable[[Item], Result], items: Sequence[Item], report: Callable[[float], None]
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
