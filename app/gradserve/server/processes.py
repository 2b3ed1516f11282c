"""What `serve`, `worker` and `migrate` run."""

import atexit
import gc
import os
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from importlib.util import find_spec
from types import FrameType

import structlog
import uvicorn

from gradserve import logs
from gradserve.errors import Invalid
from gradserve.server.keys import needs_key, stored_key
from gradserve.server.protocol import BoundedHead
from gradserve.server.supervisor import GRACE, Supervisor
from gradserve.service.backend import Backend
from gradserve.settings import read_settings
from gradserve.store.migrate import migrate
from gradserve.store.storage import Storage

BACKGROUND = 10  # a supervised worker's niceness: predictions come before training
SHARED_MEMORY = "/dev/shm"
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
    backend.database.engine.dispose()
    settings, log = backend.settings, structlog.get_logger()
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=2048)
    address, port = listener.getsockname()[:2]
    if needs_key(settings, address):
        os.environ["GRADSERVE_API_KEY"], path = stored_key(settings.data_dir)
        log.warning("requests need the key in this file", path=str(path))
    if processes > 1:  # each counts in a file of its own, and any of them can add those up
        # The files are mapped into memory, so on a disk that is full, counting would be a crash.
        memory = SHARED_MEMORY if os.access(SHARED_MEMORY, os.W_OK) else None
        counts = tempfile.TemporaryDirectory(prefix="gradserve-metrics-", dir=memory)
        atexit.register(counts.cleanup)
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = counts.name
    supervisor = Supervisor()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        for _ in range(workers):
            supervisor.start("worker")
        for _ in range(processes - 1):
            supervisor.start("api", str(listener.fileno()), descriptors=[listener.fileno()])
        shown = f"[{address}]" if ":" in address else address
        log.info("serving", url=f"http://{shown}:{port}", pid=os.getpid())
        _run_api(listener, supervisor.stop)
    finally:
        supervisor.stop()
        supervisor.join()


def api(descriptor: int, parent: int) -> None:
    """A further API process, on the socket of its supervisor."""

    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGTERM)

    logs.configure()
    threading.Thread(target=leave_with_parent, daemon=True).start()
    _run_api(socket.socket(fileno=descriptor), lambda: None)


def work(parent: int | None) -> None:
    if parent:
        os.nice(max(BACKGROUND - os.nice(0), 0))
    from gradserve.server.worker import Worker

    gc.freeze()
    if Worker(prepare(migrating=not parent), parent).run():
        structlog.get_logger().info("worker restarts, to end a stopped job's computation")
        os.execv(sys.executable, sys.orig_argv)
    os._exit(0)  # a job that was handed back may still be deep in a long computation


def _run_api(listener: socket.socket, on_signal: Callable[[], None]) -> None:
    # Imported only now: workers start meanwhile, and prometheus_client reads its variable once.
    from threadpoolctl import threadpool_limits

    from gradserve.server.api.waiting import Waiters
    from gradserve.server.application import create_app

    waiters = Waiters()

    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            waiters.closing = True
            on_signal()
            super().handle_exit(sig, frame)

    config = uvicorn.Config(
        create_app(read_settings(), waiters),
        interface="asgi3",
        lifespan="on",
        http=BoundedHead,
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=KEEP_ALIVE,
        timeout_graceful_shutdown=GRACE,
    )
    gc.freeze()  # or each full collection walks every imported module, and stalls all requests
    with threadpool_limits(1):
        Server(config).run([listener])
