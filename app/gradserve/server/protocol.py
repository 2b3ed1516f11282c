"""What uvicorn's HTTP lacks: limits on a request's head and on silence, and the shortcut."""

import asyncio
from typing import Any, cast

from starlette.types import Scope
from uvicorn.protocols.http.flow_control import HIGH_WATER_LIMIT
from uvicorn.protocols.http.httptools_impl import (
    STATUS_LINE,
    HttpToolsProtocol,
    RequestResponseCycle,
)

from gradserve.errors import TimedOut
from gradserve.limits import MIB
from gradserve.server.api.problems import problem_response
from gradserve.server.api.shortcut import Shortcut, is_small_prediction

LOOKS = 4  # at a connection, within the time that it may be silent


def http_protocol(silence: float, shortcut: Shortcut) -> type[HttpToolsProtocol]:
    return type("Http", (_BoundedHttp, _ShortcutHttp), {"silence": silence, "shortcut": shortcut})


def _on_the_wire(status: int, headers: list[tuple[bytes, bytes]], body: bytes) -> bytes:
    return b"%s%s\r\n\r\n%s" % (STATUS_LINE[status], b"\r\n".join(map(b": ".join, headers)), body)


class _ShortcutHttp(HttpToolsProtocol):
    shortcut: Shortcut
    _arriving: RequestResponseCycle | None = None  # for the shortcut, once its body is there

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        if not is_small_prediction(cast(Scope, cycle.scope)):
            super()._start_asgi_task(cycle, app)
        elif cycle.more_body:
            self._arriving = cycle
        else:
            self.loop.call_soon(self._answer, cycle)

    def on_message_complete(self) -> None:
        super().on_message_complete()
        if self._arriving:
            self.loop.call_soon(self._answer, self._arriving)
            self._arriving = None

    def _answer(self, cycle: RequestResponseCycle) -> None:
        is_ready = not (self.flow.write_paused or self.transport.is_closing())
        answer = is_ready and self.shortcut.answer(cast(Scope, cycle.scope), bytes(cycle.body))
        if not answer:
            return super()._start_asgi_task(cycle, self.app)
        status, headers, body = answer
        closing = [] if cycle.keep_alive else [(b"connection", b"close")]
        self.transport.write(_on_the_wire(status, cycle.default_headers + headers + closing, body))
        cycle.response_started = cycle.response_complete = True
        if closing:
            self.transport.close()
        return self.on_response_complete()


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
        self.transport.write(_on_the_wire(problem.status, answer.raw_headers, bytes(answer.body)))
