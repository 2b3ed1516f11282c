"""What `serve`, `worker` and `migrate` run.

Each imports its large libraries itself, so that no process holds another's in its memory.
"""

import gc
import os
import signal
import socket
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from importlib.util import find_spec

import structlog

from gradserve import logs
from gradserve.errors import Invalid
from gradserve.server.keys import needs_key, stored_key
from gradserve.server.memory import reuse_buffers
from gradserve.server.supervisor import Supervisor
from gradserve.server.watchdog import LAST_WORDS
from gradserve.service.backend import Backend
from gradserve.service.jobs.heartbeat import Heartbeat
from gradserve.settings import read_settings
from gradserve.store.storage import Storage

BACKGROUND = 10  # a supervised worker's niceness: predictions come before training
SHARED_MEMORY = "/dev/shm"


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
        from gradserve.store.migrate import migrate

        migrate(backend.database)
    return backend


def serve(host: str, port: int, processes: int, workers: int) -> None:
    """Be one API process, and supervise the others and the workers."""
    reuse_buffers()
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
        # Only now: workers start meanwhile, and prometheus_client reads its variable once.
        from gradserve.server.serving import run_api

        run_api(listener, supervisor.stop)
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

    reuse_buffers()
    logs.configure()
    threading.Thread(target=leave_with_parent, daemon=True).start()
    from gradserve.server.serving import run_api

    run_api(socket.socket(fileno=descriptor))
    os._exit(0)


def work(parent: int | None) -> None:
    if parent:
        os.nice(max(BACKGROUND - os.nice(0), 0))
    reuse_buffers()
    logs.configure()
    gc.freeze()  # or a collection would write to every page that the fork shares
    heartbeat = Heartbeat(read_settings())
    from gradserve.server.worker import Worker  # only now, since its libraries start threads

    gc.freeze()
    restart = Worker(prepare(migrating=not parent), heartbeat, parent).run()
    heartbeat.close()
    if restart:
        structlog.get_logger().info("worker restarts, to end a stopped job's computation")
        os.execv(sys.executable, sys.orig_argv)
    os._exit(0)  # a job that was handed back may still be deep in a long computation
