"""What `serve`, `worker` and `migrate` run."""

import asyncio
import gc
import math
import os
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from importlib.util import find_spec
from types import FrameType

import structlog
import uvicorn

from gradserve import logs
from gradserve.errors import Invalid
from gradserve.server import watchdog
from gradserve.server.keys import needs_key, stored_key
from gradserve.server.supervisor import Supervisor
from gradserve.service.backend import Backend
from gradserve.service.jobs.heartbeat import Heartbeat
from gradserve.settings import read_settings
from gradserve.store.migrate import migrate
from gradserve.store.storage import Storage

BACKGROUND = 10  # a supervised worker's niceness: predictions come before training
SHARED_MEMORY = "/dev/shm"
LAST_WORDS = 2  # seconds past its grace that a process has to tidy up, before it is killed
KEEP_ALIVE = 75  # seconds; a proxy or client must close first, or it may send into a closed socket


def prepare(migrating: bool = True) -> Backend:
    """What every process does first."""
    logs.configure()
    backend = Backend.open(settings := read_settings())
    if settings.dask_scheduler and not find_spec("distributed"):
        detail = 'GRADSERVE_DASK_SCHEDULER needs Dask. In the source folder: pip install ".[all]"'
        raise Invalid("bad_setting", detail)
    if settings.import_url:
        Storage.at(settings.import_url)  # refuses any but a folder or a bucket
    if migrating:
        migrate(backend.database)
    return backend


def serve(host: str, port: int, processes: int, workers: int) -> None:
    """Be one API process, and supervise the others and the workers."""
    backend = prepare()
    # Closing SQLite would remove its index file, and a full disk has no room for another.
    if not backend.database.on_sqlite:
        backend.database.engine.dispose()
    settings, log = backend.settings, structlog.get_logger()
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=2048)
    address, port = listener.getsockname()[:2]
    if needs_key(settings, address):
        os.environ["GRADSERVE_API_KEY"], path = stored_key(settings.data_dir)
        log.warning("requests need the key in this file", path=str(path))
    with ExitStack() as stack:
        if processes > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(_folder_for_counts())
        supervisor = Supervisor(settings.grace_seconds + LAST_WORDS / 2)
        stack.callback(supervisor.join)
        stack.callback(supervisor.stop)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        for _ in range(workers):
            supervisor.start("worker")
        for _ in range(processes - 1):
            supervisor.start("api", str(listener.fileno()), descriptors=[listener.fileno()])
        shown = f"[{address}]" if ":" in address else address
        log.info("serving", url=f"http://{shown}:{port}", pid=os.getpid())
        _run_api(listener, supervisor.stop)
    os._exit(0)  # a thread may still be reading a file, for a request that has been given up


def _folder_for_counts() -> tempfile.TemporaryDirectory[str]:
    """Each API process counts in a file of its own, and any of them can add those up."""
    # The files are mapped into memory, so on a disk that is full, counting would be a crash.
    memory = SHARED_MEMORY if os.access(SHARED_MEMORY, os.W_OK) else None
    return tempfile.TemporaryDirectory(prefix="gradserve-metrics-", dir=memory)


def api(descriptor: int, parent: int) -> None:
    """A further API process, on the socket of its supervisor."""

    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGTERM)

    logs.configure()
    threading.Thread(target=leave_with_parent, daemon=True).start()
    _run_api(socket.socket(fileno=descriptor), lambda: None)
    os._exit(0)


def work(parent: int | None) -> None:
    if parent:
        os.nice(max(BACKGROUND - os.nice(0), 0))
    logs.configure()
    heartbeat = Heartbeat(read_settings())
    from gradserve.server.worker import Worker  # only now, since its libraries start threads

    gc.freeze()
    restart = Worker(prepare(migrating=not parent), heartbeat, parent).run()
    heartbeat.close()
    if restart:
        structlog.get_logger().info("worker restarts, to end a stopped job's computation")
        os.execv(sys.executable, sys.orig_argv)
    os._exit(0)  # a job that was handed back may still be deep in a long computation


def _run_api(listener: socket.socket, on_signal: Callable[[], None]) -> None:
    # Imported only now: workers start meanwhile, and prometheus_client reads its variable once.
    from threadpoolctl import threadpool_limits

    from gradserve.server.api.waiting import Waiters
    from gradserve.server.application import create_app
    from gradserve.server.protocol import bounded_http

    settings, waiters = read_settings(), Waiters()

    class Server(uvicorn.Server):
        async def main_loop(self) -> None:
            # The event loop would use this itself, but it wakes ten times a second anyway.
            signal.set_wakeup_fd(watchdog.start(settings.grace_seconds + LAST_WORDS))
            await super().main_loop()

        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            waiters.closing = True
            on_signal()
            self.force_exit = self.should_exit and sig == signal.SIGINT
            self.should_exit = True

    config = uvicorn.Config(
        create_app(settings, waiters),
        interface="asgi3",
        lifespan="on",
        http=bounded_http(settings.silence_seconds),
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
    with threadpool_limits(1):
        # Unlike `Server.run`, this does not wait for the requests that outlast the grace.
        loop.run_until_complete(Server(config).serve([listener]))
