"""What a handler is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, Path, Query, Request

from app.api.waiting import Waiters
from app.services.backend import Backend
from app.services.catalog import Catalog

Result = TypeVar("Result")


@dataclass(frozen=True)
class Context:
    backend: Backend
    catalog: Catalog
    waiters: Waiters
    # Reading a file takes memory and every core, so a few go at a time, apart from quick requests.
    readers: CapacityLimiter

    async def read(self, work: Callable[[], Result], size: int) -> Result:
        """Run work on `size` bytes of rows, off the event loop."""
        return await to_thread.run_sync(work, limiter=self.readers if size > 2**20 else None)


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
