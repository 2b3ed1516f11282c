"""The endpoints that operators watch."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CollectorRegistry, generate_latest, multiprocess
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.metrics_core import Metric

from gradserve.errors import Unavailable
from gradserve.schemas.base import Schema
from gradserve.server.api.context import App
from gradserve.server.api.documentation import answers
from gradserve.service.backend import Backend
from gradserve.service.jobs.job import JOB_SECONDS, job_figures

router = APIRouter(tags=["Operation"])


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
