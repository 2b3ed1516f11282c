"""What a handler is given."""

import asyncio
import os
import sys
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Annotated, TypeVar

import polars as pl
from anyio import to_thread
from fastapi import Depends, Path, Query, Request

from gradserve.limits import MIB
from gradserve.server.api.waiting import Waiters
from gradserve.service.backend import Backend
from gradserve.service.registry.cache import ModelCache

Result = TypeVar("Result")

LARGE = 8 * MIB
READERS = 4


@dataclass(frozen=True)
class Context:
    backend: Backend
    cache: ModelCache
    waiters: Waiters
    readers: Executor

    async def read(self, work: Callable[[], Result], size: int) -> Result:
        """Run work on `size` bytes of rows, off the event loop."""
        if size <= LARGE:
            return await to_thread.run_sync(work)
        return await asyncio.wrap_future(self.readers.submit(work))


def background_readers() -> Executor:
    """Reading a large file takes memory and every core, so a few go at a time, and give way."""
    readers = ThreadPoolExecutor(READERS, initializer=_give_way)
    readers.submit(pl.read_csv, b"x\n1").result()  # so polars starts its own threads from here
    return readers


def _give_way() -> None:
    # On Linux niceness is a thread's own, and the threads that it starts inherit it.
    if sys.platform == "linux":
        os.nice(10)


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


App = Annotated[Context, Depends(_context)]
Reference = Annotated[
    str,
    Path(
        alias="id",
        description="A model's id, `name@version`, or a name for its live version.",
        openapi_examples={"example": {"value": "example"}},
    ),
]
Limit = Annotated[int, Query(ge=1, le=1000)]
Cursor = Annotated[str | None, Query(pattern=r"^[0-9]{1,18}$", description="A page's `next`.")]
Wait = Annotated[
    float,
    Query(
        ge=0,
        le=86_400,
        description="Seconds to wait for the job's end.",
        json_schema_extra={"example": 30},  # Swagger UI fills in this, not `openapi_examples`
    ),
]
