"""One API process: uvicorn on a socket, until it is told to stop."""

import asyncio
import gc
import math
import signal
import socket
from collections.abc import Callable
from types import FrameType

import uvicorn
from threadpoolctl import threadpool_limits

from gradserve.server import watchdog
from gradserve.server.api.waiting import Waiters
from gradserve.server.application import create_app
from gradserve.server.memory import giving_back
from gradserve.server.protocol import http_protocol
from gradserve.settings import read_settings

KEEP_ALIVE = 75  # seconds; a proxy or client must close first, or it may send into a closed socket


def run_api(listener: socket.socket, on_signal: Callable[[], None] = lambda: None) -> None:
    settings, waiters = read_settings(), Waiters()

    class Server(uvicorn.Server):
        async def main_loop(self) -> None:
            # The event loop would use this itself, but it wakes ten times a second anyway.
            signal.set_wakeup_fd(watchdog.start(settings.grace_seconds + watchdog.LAST_WORDS))
            await super().main_loop()

        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            waiters.closing = True
            on_signal()
            self.force_exit = self.should_exit and sig == signal.SIGINT
            self.should_exit = True

    app, shortcut = create_app(settings, waiters)
    config = uvicorn.Config(
        app,
        interface="asgi3",
        lifespan="on",
        http=http_protocol(settings.silence_seconds, shortcut),
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=KEEP_ALIVE,
        timeout_graceful_shutdown=math.ceil(settings.grace_seconds),
    )
    gc.freeze()  # or each full collection walks every imported module, and stalls all requests
    loop = (config.get_loop_factory() or asyncio.new_event_loop)()
    with threadpool_limits(1), giving_back():
        # Unlike `Server.run`, this does not wait for the requests that outlast the grace.
        loop.run_until_complete(Server(config).serve([listener]))
