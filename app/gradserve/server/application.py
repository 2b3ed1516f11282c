"""The ASGI application."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi_offline import FastAPIOffline
from prometheus_client import CollectorRegistry
from starlette.types import ASGIApp

from gradserve.logs import Journal
from gradserve.server.api import (
    datasets,
    documentation,
    evaluation,
    export,
    models,
    operation,
    predictions,
    training,
    v2,
)
from gradserve.server.api.access import check_of, guarded
from gradserve.server.api.context import Context
from gradserve.server.api.fields import refuse_repeats
from gradserve.server.api.monitoring import Monitor, monitored
from gradserve.server.api.problems import handle_errors
from gradserve.server.api.shortcut import Shortcut
from gradserve.server.api.waiting import Waiters
from gradserve.server.web import add_web
from gradserve.service.backend import Backend, repeating
from gradserve.service.datasets.stored import sweeping
from gradserve.service.registry.cache import ModelCache
from gradserve.settings import Settings
from gradserve.store.signals import CHANGE

LOG_DELAY = 0.05  # seconds that a request's line may wait

DESCRIPTION = """Regression by gradient descent.

To begin, try **POST /train** as it is filled in, and then **GET /models/{id}/predict**."""


def create_app(settings: Settings, waiters: Waiters) -> tuple[ASGIApp, Shortcut]:
    """The database must already be migrated."""
    backend, journal = Backend.open(settings), Journal("request")
    context = Context(backend, ModelCache(backend), waiters)

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()

        def changed(what: str) -> None:
            for subject in what.split():
                context.cache.doubt(subject)
                loop.call_soon_threadsafe(context.waiters.wake, subject)

        listening = backend.database.listen(CHANGE, changed)
        with listening, sweeping(backend), repeating(journal.flush, LOG_DELAY):
            yield
        journal.flush()
        backend.database.engine.dispose()

    app = FastAPIOffline(
        title="gradserve",
        version=version("gradserve"),
        description=DESCRIPTION,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        lifespan=lifespan,
        dependencies=[Depends(refuse_repeats)],
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.context = context
    app.state.registry = CollectorRegistry()
    for part in (training, predictions, evaluation, models, export, datasets, v2, operation):
        app.include_router(part.router)
    add_web(app)
    handle_errors(app)
    documentation.complete(app)
    check, monitor = check_of(settings), Monitor(app.state.registry, journal)
    return monitored(guarded(app, check), monitor), Shortcut(context.cache, check, monitor)
