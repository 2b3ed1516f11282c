"""Threads for work on a request's rows. Predictions have their own, so no upload can delay one."""

import asyncio
import os
import re
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO, Protocol, TypeVar

import polars as pl
from anyio import CapacityLimiter, to_thread
from starlette.requests import ClientDisconnect, Request

from gradserve.threads import until_set

Result = TypeVar("Result")

LIGHT_THREADS, HEAVY_THREADS, EARLY_THREADS = 16, 2, 2

_NOT_TEXT = re.compile(rb"[\x00-\x08\x0e-\x1f]")  # in the first bytes of gzip, zip, Parquet, Arrow


class Sent(Protocol):
    @property
    def file(self) -> BinaryIO | None: ...
    @property
    def size(self) -> int: ...


class Lane:
    def __init__(self, light_bytes: int) -> None:
        """Heavy work takes memory and every core, so little goes at a time, and it gives way."""
        self._light_bytes = light_bytes
        self._light = CapacityLimiter(LIGHT_THREADS)
        self._heavy = ThreadPoolExecutor(HEAVY_THREADS, initializer=_give_way)
        self._heavy.submit(pl.read_csv, b"x\n1").result()  # so polars starts its threads from here
        self._early = ThreadPoolExecutor(EARLY_THREADS, initializer=_give_way)
        self._early_turns = threading.Semaphore(EARLY_THREADS)

    async def run(self, work: Callable[[], Result]) -> Result:
        return await to_thread.run_sync(work, limiter=self._light)

    def begin(self, work: Callable[[], None]) -> bool:
        """Start work on a body that is still arriving, if a thread is spare.

        Nothing ever waits for these threads, so a slow client can keep one at no cost to others.
        """
        if is_spare := self._early_turns.acquire(blocking=False):
            self._early.submit(work).add_done_callback(lambda _: self._early_turns.release())
        return is_spare

    async def read(self, request: Request, body: Sent, work: Callable[[], Result]) -> Result:
        """Work on a body that has arrived. If it is heavy, it stops once the client has gone."""
        if body.size <= self._light_bytes and not _may_expand(body.file):
            return await self.run(work)
        gone = threading.Event()
        task = self._heavy.submit(until_set, gone, work)
        leaving = asyncio.ensure_future(request.receive())
        leaving.add_done_callback(lambda _: gone.set())
        leaving.add_done_callback(lambda _: task.cancel())  # if it is still waiting its turn
        try:
            return await asyncio.wrap_future(task)
        except (Exception, asyncio.CancelledError):
            if gone.is_set():
                raise ClientDisconnect from None
            raise
        finally:
            leaving.cancel()


def _may_expand(file: BinaryIO | None) -> bool:
    if file is None:
        return False
    file.seek(0)
    start = file.read(8)
    file.seek(0)
    return bool(_NOT_TEXT.search(start))


def _give_way() -> None:
    # On Linux niceness is a thread's own, and the threads that it starts inherit it.
    if sys.platform == "linux":
        os.nice(10)
