"""A log line and metrics for every request."""

import random
import re
import time
from collections.abc import Awaitable
from functools import cache

import structlog
from prometheus_client import CollectorRegistry, Counter, Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gradserve.logs import Journal
from gradserve.server.api.usage import counting

REQUEST_SECONDS = (0.0005, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)
_METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "DELETE"))
_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")


class Monitor:
    def __init__(self, registry: CollectorRegistry, journal: Journal) -> None:
        labels = ["method", "route"]
        requests = Counter(
            "gradserve_requests", "Requests.", [*labels, "status"], registry=registry
        )
        latency = Histogram(
            "gradserve_request_seconds",
            "Latency.",
            labels,
            buckets=REQUEST_SECONDS,
            registry=registry,
        )

        @cache
        def meters(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
            return requests.labels(method, route, status), latency.labels(method, route)

        self._meters, self._count_predictions, self._journal = meters, counting(registry), journal

    def record(
        self, scope: Scope, route: str, status: int, request_id: bytes, began: float
    ) -> None:
        """Handlers name the model or dataset in the scope's `about`."""
        seconds = time.perf_counter() - began
        # Labels come from a fixed set, and the query stays out of the log: it is users' data.
        method = scope["method"] if scope["method"] in _METHODS else "other"
        counter, histogram = self._meters(method, route, status)
        counter.inc()
        histogram.observe(seconds)
        if predicted := scope.get("predicted"):
            self._count_predictions(*predicted)
        self._journal.add(
            {
                "request_id": request_id.decode(),
                "method": method,
                "path": scope["path"][:300],  # a pipe keeps only short lines whole
                "status": status,
                "ms": round(seconds * 100_000) / 100,
                **scope["about"],
            }
        )


def request_id_of(headers: dict[bytes, bytes]) -> bytes:
    given = headers.get(b"x-request-id")
    return given if given and _REQUEST_ID.fullmatch(given) else b"%016x" % random.getrandbits(64)


def usual_headers(request_id: bytes) -> list[tuple[bytes, bytes]]:
    return [(b"x-request-id", request_id), (b"x-content-type-options", b"nosniff")]


def monitored(app: ASGIApp, monitor: Monitor) -> ASGIApp:
    async def watch(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        began, status = time.perf_counter(), 500
        request_id, scope["about"] = request_id_of(dict(scope["headers"])), {}

        def sending(message: Message) -> Awaitable[None]:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *usual_headers(request_id)]
            return send(message)

        try:
            return await app(scope, receive, sending)
        except Exception:  # already answered; this ties the traceback to its request
            structlog.get_logger().exception("request crashed", request_id=request_id.decode())
        finally:
            route = getattr(scope.get("route"), "path", "other")
            monitor.record(scope, route, status, request_id, began)

    return watch
