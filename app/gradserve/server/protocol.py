"""HTTP with the limits that uvicorn lacks: on a request's head, and on a client's silence."""

import asyncio
import weakref
from typing import Any, cast

from uvicorn.protocols.http.flow_control import HIGH_WATER_LIMIT
from uvicorn.protocols.http.httptools_impl import (
    STATUS_LINE,
    HttpToolsProtocol,
    RequestResponseCycle,
)

from gradserve.errors import TimedOut
from gradserve.limits import MIB
from gradserve.server.api.problems import problem_response

LOOKS = 4  # at a connection, within the time that it may be silent
SHORT = 16_384  # bytes of a body that is worth sending with its head


def bounded_http(silence: float) -> type[HttpToolsProtocol]:
    return type("BoundedHttp", (_BoundedHttp,), {"silence": silence})


class _InOneWrite:
    """Sends a short answer's head with its body. A write costs as much as a prediction does."""

    def __init__(self, transport: asyncio.Transport, cycle: RequestResponseCycle) -> None:
        self._transport, self._cycle = transport, weakref.proxy(cycle)
        self._head: bytes | None = None

    def write(self, data: bytes) -> None:
        if self._head is None and self._cycle.response_started:
            self._head = data if 0 < self._cycle.expected_content_length <= SHORT else b""
            if self._head:
                return
        elif self._head:
            data, self._head = self._head + data, b""
        self._transport.write(data)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


class _BoundedHttp(HttpToolsProtocol):
    silence: float  # seconds
    _held = 0  # bytes since the last piece of a body, or the end of a request
    _quiet_looks = 0
    _unsent = 0  # bytes of an answer, at the last look

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._look_later()

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_look.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._quiet_looks = 0
        self._held += len(data)
        super().data_received(data)
        if self._held > MIB and not self.transport.is_closing():
            self.send_400_response(f"The request's line and headers are over {MIB:,} bytes.")

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        if cycle.scope["method"] != "HEAD":
            cycle.transport = cast(asyncio.Transport, _InOneWrite(self.transport, cycle))
        super()._start_asgi_task(cycle, app)

    def on_body(self, body: bytes) -> None:
        self._held = 0
        if len(body) > HIGH_WATER_LIMIT and not self.cycle.body:
            self.cycle.body = cast(bytearray, b"")  # unlike a bytearray, it takes this with no copy
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._held = 0
        super().on_message_complete()

    def _look_later(self) -> None:
        self._next_look = self.loop.call_later(self.silence / LOOKS, self._look)

    def _look(self) -> None:
        unsent = self.transport.get_write_buffer_size()
        quiet = unsent == self._unsent if unsent else self._awaits_request
        self._unsent, self._quiet_looks = unsent, self._quiet_looks + 1 if quiet else 0
        if self._quiet_looks <= LOOKS:
            return self._look_later()
        if self.cycle and not self.cycle.response_started:
            self._say_why()
        return self.transport.abort()

    @property
    def _awaits_request(self) -> bool:
        """The next move is the client's, and uvicorn's timer between requests is not running."""
        if self.cycle is None or self.cycle.response_complete:
            return self.timeout_keep_alive_task is None
        held_back = self.flow.read_paused or self.cycle.waiting_for_100_continue
        return self.cycle.more_body and not held_back

    def _say_why(self) -> None:
        detail = f"Nothing came for {self.silence:g} s (GRADSERVE_SILENCE_SECONDS). Send it again."
        problem = TimedOut("client_silent", detail)
        answer = problem_response(self.scope["path"], problem, {"Connection": "close"})
        headers = b"".join(b"%s: %s\r\n" % header for header in answer.raw_headers)
        self.transport.write(STATUS_LINE[problem.status] + headers + b"\r\n" + answer.body)
