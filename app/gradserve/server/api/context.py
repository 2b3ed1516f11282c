"""What a handler is given."""

from dataclasses import dataclass, field
from functools import partial
from typing import Annotated

from anyio import CapacityLimiter
from fastapi import Depends, Path, Query, Request

from gradserve.limits import MIB
from gradserve.server.api.lanes import Lane
from gradserve.server.api.waiting import Waiters
from gradserve.service.backend import Backend
from gradserve.service.registry.cache import ModelCache


@dataclass(frozen=True)
class Context:
    backend: Backend
    cache: ModelCache
    waiters: Waiters
    uploads: Lane = field(default_factory=partial(Lane, light_bytes=MIB))
    predictions: Lane = field(default_factory=partial(Lane, light_bytes=8 * MIB))
    # Plots are drawn one at a time. Those that wait must not hold threads that others need.
    plotters: CapacityLimiter = field(default_factory=partial(CapacityLimiter, 2))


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
