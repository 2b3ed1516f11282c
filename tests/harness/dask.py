"""A Dask scheduler and its workers, on loopback."""

import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from distributed import Client

from tests.harness.process import Process
from tests.harness.server import free_port

DASK = Path(sys.executable).with_name("dask")
# With the dashboard off, its address is still served, and by default on every interface.
PRIVATE = ("--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0")


def scheduler_at(folder, port):
    return Process(folder / "scheduler", DASK, "scheduler", f"--port={port}", *PRIVATE)


def worker_of(folder, address, name, **variables):
    """With no nanny, so that one that is killed stays dead."""
    options = (f"--name={name}", "--nthreads=1", "--no-nanny", "--local-directory=.", *PRIVATE)
    command = (DASK, "worker", address, *options)
    return Process(folder / name, *command, OPENBLAS_NUM_THREADS=1, **variables)


@dataclass(frozen=True)
class Cluster:
    address: str
    scheduler: Process
    workers: dict[str, Process]
    client: Client

    def tasks(self):
        """The state of each task that the scheduler knows."""
        return self.client.run_on_scheduler(
            lambda dask_scheduler: [task.state for task in dask_scheduler.tasks.values()]
        )

    def executed(self):
        """How many tasks each worker has run."""
        counts = self.client.run(
            lambda dask_worker: (dask_worker.name, dask_worker.state.executed_count)
        )
        return dict(counts.values())

    def fetched(self):
        """The bytes of pieces that workers have fetched from S3, since this was first asked."""

        def fetched(dask_worker):
            from gradserve.store import s3

            if not hasattr(dask_worker, "fetched"):
                sizes = dask_worker.fetched = []
                chunks, tail, spans = s3.chunks, s3.tail, s3.spans

                def counted(parts):
                    return [sizes.append(len(part)) or part for part in parts]

                s3.chunks = lambda *asked: counted(chunks(*asked))
                s3.spans = lambda *asked: counted(spans(*asked))
                s3.tail = lambda *asked: (counted((both := tail(*asked))[:1])[0], both[1])
            return sum(dask_worker.fetched)

        return sum(self.client.run(fetched).values())

    def idle(self):
        """A task goes on running after the scheduler has forgotten it."""
        running = self.client.run(lambda dask_worker: len(dask_worker.active_threads))
        return not self.tasks() and not any(running.values())

    @contextmanager
    def without(self, name):
        self.workers[name].kill()
        try:
            yield
        finally:
            self.workers[name].start()
            self.client.wait_for_workers(len(self.workers), timeout=60)


@contextmanager
def dask_cluster(folder, names=("first", "second"), **variables):
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:
        scheduler = stack.enter_context(scheduler_at(folder, port))
        workers = {
            name: stack.enter_context(worker_of(folder, address, name, **variables))
            for name in names
        }
        client = stack.enter_context(Client(address, timeout=60, set_as_default=False))
        client.wait_for_workers(len(names), timeout=60)
        yield Cluster(address, scheduler, workers, client)
