"""/models and /names"""

from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated

import orjson
from anyio import to_thread
from fastapi import APIRouter, Header, Path, Query, Request, Response
from fastapi.responses import PlainTextResponse, StreamingResponse
from fastapi.sse import format_sse_event

from gradserve.errors import Problem
from gradserve.model.coefficients import as_text, summary_of
from gradserve.schemas.base import Page
from gradserve.schemas.models import History, Model, ModelSummary, Name, Pin, Status
from gradserve.schemas.training import NAME_PATTERN
from gradserve.server.api import examples
from gradserve.server.api.bodies import ANY_OBJECT, received
from gradserve.server.api.context import App, Context, Cursor, Limit, Reference, Wait
from gradserve.server.api.documentation import answers, takes_json
from gradserve.service.registry import models, names

router = APIRouter(tags=["Models"])

EVENT_INTERVAL = 0.2  # seconds

ModelName = Annotated[
    str, Path(pattern=NAME_PATTERN, openapi_examples={"example": {"value": "example"}})
]
LastEvent = Annotated[
    str,
    Header(
        alias="Last-Event-ID",
        pattern=r"^(end|[0-9]{0,18})$",
        description="On reconnecting, the last `id` received.",
    ),
]


@router.get(
    "/models",
    summary="List models, newest first",
    responses=answers({"items": [examples.MODEL], "next": None}),
)
def list_models(
    app: App,
    limit: Limit = 50,
    cursor: Cursor = None,
    name: Annotated[str | None, Query(pattern=NAME_PATTERN)] = None,
    status: Status | None = None,
) -> Page[Model]:
    return models.list_models(app.backend, limit, cursor, name, status)


@router.get("/models/{id}", summary="Get a model or its job", responses=answers(examples.MODEL))
async def get_model(reference: Reference, app: App, wait: Wait = 0) -> Model:
    model = await to_thread.run_sync(models.get_model, app.backend, reference)
    return await awaited(app, model.id, wait) if wait and not model.ended else model


async def awaited(app: Context, model_id: str, seconds: float) -> Model:
    look = partial(models.get_model, app.backend, model_id)
    model = await app.waiters.until_ended(model_id, look, seconds)
    if model.name and model.ended:  # the caller may use its name before the signal is here
        await to_thread.run_sync(app.cache.refresh, model.name)
    return model


@router.delete("/models/{id}", summary="Delete a model, by id or version", status_code=204)
def delete_model(reference: Reference, app: App) -> None:
    app.cache.refresh(models.delete_model(app.backend, reference))


@router.post(
    "/models/{id}/cancel",
    summary="Cancel a job",
    responses=answers({**examples.QUEUED, "status": "cancelled"}),
)
def cancel_model(reference: Reference, app: App) -> Model:
    return models.cancel_model(app.backend, reference)


@router.get(
    "/models/{id}/history",
    summary="Get the cost by iteration",
    response_model_exclude_none=True,
    responses=answers(examples.HISTORY),
)
def get_history(
    reference: Reference,
    app: App,
    coefficients: Annotated[bool, Query(description="Adds the coefficients' path.")] = False,
) -> History:
    return models.get_history(app.backend, reference, coefficients)


@router.get(
    "/models/{id}/events",
    summary="Follow a job as server-sent events",
    response_class=StreamingResponse,
    responses={
        200: {"content": {"text/event-stream": {"schema": {}, "example": examples.EVENTS}}},
        204: {"description": "The caller has already had `end`."},
    },
)
async def get_events(reference: Reference, app: App, last: LastEvent = "") -> Response:
    """`progress` and `cost` as the job runs, then `end` with the model."""
    model = await get_model(reference, app)
    if last == "end":  # the one answer after which a browser stops reconnecting
        return Response(status_code=204)
    events = _events(app, model, sent=int(last or -1))
    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return StreamingResponse(events, headers=headers, media_type="text/event-stream")


async def _events(app: Context, model: Model, sent: int) -> AsyncIterator[bytes]:
    """`sent` is the last iteration whose cost the caller has."""

    def event(name: str, event_id: str | None = None, /, **data: object) -> bytes:
        return format_sse_event(event=name, id=event_id, data_str=orjson.dumps(data).decode())

    try:
        while not app.waiters.closing:
            yield event("progress", status=model.status, progress=model.progress)
            history = await to_thread.run_sync(models.get_history, app.backend, model.id)
            costs = zip(history.iteration, history.cost, strict=True)
            yield b"".join(event("cost", str(i), iteration=i, cost=c) for i, c in costs if i > sent)
            sent = max([sent, *history.iteration[-1:]])
            if model.ended:
                yield event("end", "end", **model.model_dump(mode="json"))
                return
            model = await awaited(app, model.id, EVENT_INTERVAL)
    except Problem as problem:  # deleted meanwhile, or the database is away
        yield event("error", code=problem.code, detail=problem.detail)


@router.get(
    "/models/{id}/summary",
    summary="Get standard errors and tests",
    response_model=ModelSummary,
    responses=answers(examples.SUMMARY, text="text/plain"),
)
def get_summary(
    reference: Reference,
    request: Request,
    app: App,
    level: Annotated[float, Query(gt=0, lt=1, description="Of the confidence limits.")] = 0.95,
) -> ModelSummary | Response:
    """`Accept: text/plain` gives a table."""
    summary = summary_of(*app.cache.whole(app.cache.find(reference)), level)
    if request.headers.get("accept", "").startswith("text/plain"):
        return PlainTextResponse(as_text(summary))
    return summary


@router.get("/names/{name}", summary="Get a name's live version", responses=answers(examples.NAME))
def get_name(name: ModelName, app: App) -> Name:
    return names.get_name(app.backend, name)


@router.put(
    "/names/{name}",
    summary="Pin a version, or unpin",
    responses=answers({**examples.NAME, "pinned": True}),
    openapi_extra=takes_json(Pin, {"version": 1}),
)
async def pin_version(name: ModelName, request: Request, app: App) -> Name:
    async with received(request, app, ANY_OBJECT) as body:
        pin = body.request(Pin)
    pinned = await to_thread.run_sync(names.pin_version, app.backend, name, pin.version)
    await to_thread.run_sync(app.cache.refresh, name)
    return pinned
