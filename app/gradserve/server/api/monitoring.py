"""A log line and metrics for every request, and the endpoints that operators watch."""

import os
import random
import re
import time
from collections.abc import Awaitable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Literal

import structlog
from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, multiprocess
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.metrics_core import Metric
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gradserve.errors import Unavailable
from gradserve.logs import Journal
from gradserve.schemas.base import Schema
from gradserve.server.api.context import App
from gradserve.server.api.documentation import answers
from gradserve.server.api.usage import counting
from gradserve.service.backend import Backend
from gradserve.service.jobs.job import JOB_SECONDS, job_figures

router = APIRouter(tags=["Operation"])

REQUEST_SECONDS = (0.0005, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)
_METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "DELETE"))
_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")


def monitored(app: ASGIApp, registry: CollectorRegistry, journal: Journal) -> ASGIApp:
    labels = ["method", "route"]
    requests = Counter("gradserve_requests", "Requests.", [*labels, "status"], registry=registry)
    latency = Histogram(
        "gradserve_request_seconds", "Latency.", labels, buckets=REQUEST_SECONDS, registry=registry
    )
    log, count_predictions = structlog.get_logger().bind(), counting(registry)

    @cache
    def meters(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
        return requests.labels(method, route, status), latency.labels(method, route)

    async def monitor(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        began, status = time.perf_counter(), 500
        request_id = dict(scope["headers"]).get(b"x-request-id")
        if request_id is None or not _REQUEST_ID.fullmatch(request_id):
            request_id = b"%016x" % random.getrandbits(64)

        def sending(message: Message) -> Awaitable[None]:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                own = ((b"x-request-id", request_id), (b"x-content-type-options", b"nosniff"))
                message["headers"] = [*message["headers"], *own]
            return send(message)

        scope["about"] = {}  # where handlers name the model or dataset, for the log
        try:
            return await app(scope, receive, sending)
        except Exception:  # already answered; this ties the traceback to its request
            log.exception("request crashed", request_id=request_id.decode())
        finally:
            seconds = time.perf_counter() - began
            # Labels come from a fixed set, and the query stays out of the log: it is users' data.
            method = scope["method"] if scope["method"] in _METHODS else "other"
            route = scope.get("route_path") or getattr(scope.get("route"), "path", "other")
            counter, histogram = meters(method, route, status)
            counter.inc()
            histogram.observe(seconds)
            if predicted := scope.get("predicted"):
                count_predictions(*predicted)
            journal.add(
                {
                    "request_id": request_id.decode(),
                    "method": method,
                    "path": scope["path"][:300],  # a pipe keeps only short lines whole
                    "status": status,
                    "ms": round(seconds * 1000, 2),
                    **scope["about"],
                }
            )

    return monitor


class Health(Schema):
    status: Literal["ok"] = "ok"


@router.get("/health", summary="Is the process alive?", responses=answers({"status": "ok"}))
async def health() -> Health:
    return Health()


@router.get("/ready", summary="Can it do its work?", responses=answers({"status": "ok"}))
def ready(app: App) -> Health:
    app.backend.check()
    return Health()


@router.get(
    "/metrics",
    summary="Metrics for Prometheus",
    response_class=PlainTextResponse,
    responses={
        200: {"content": {"text/plain": {"example": 'gradserve_queue_depth{kind="training"} 0.0'}}}
    },
)
def metrics(request: Request, app: App) -> Response:
    registry = request.app.state.registry
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        multiprocess.MultiProcessCollector(registry := CollectorRegistry())
    text = generate_latest(registry)
    with suppress(Unavailable):  # the requests' figures matter most while the database is away
        text += generate_latest(_Jobs(app.backend))
    return Response(text, media_type="text/plain; version=0.0.4")


@dataclass(frozen=True)
class _Jobs:
    """From the database, so that every replica reports the same, wherever the jobs ran."""

    backend: Backend

    def collect(self) -> Iterator[Metric]:
        depth = GaugeMetricFamily("gradserve_queue_depth", "Jobs waiting.", labels=["kind"])
        running = GaugeMetricFamily("gradserve_jobs_running", "Jobs leased.", labels=["kind"])
        ended = CounterMetricFamily("gradserve_jobs", "Jobs ended.", labels=["kind", "outcome"])
        failed = CounterMetricFamily("gradserve_job_failures", "Jobs failed.", labels=["kind"])
        seconds = HistogramMetricFamily("gradserve_job_seconds", "Job times.", labels=["kind"])
        for kind, figures in job_figures(self.backend).items():
            depth.add_metric([kind], figures.queued)
            running.add_metric([kind], figures.running)
            for outcome, count in figures.outcomes.items():
                ended.add_metric([kind, outcome], count)
            failed.add_metric([kind], figures.outcomes.total() - figures.outcomes["ready"])
            bounds = [*map(str, map(float, JOB_SECONDS)), "+Inf"]
            seconds.add_metric(
                [kind], list(zip(bounds, figures.within, strict=True)), figures.seconds
            )
        yield from (depth, running, ended, failed, seconds)
