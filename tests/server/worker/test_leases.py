import os
import signal
import time
from contextlib import ExitStack

import psutil
import pytest
import sqlalchemy as sa
from pytest import approx

from tests.harness.server import ENDLESS, Gradserve, Server, eventually
from tests.harness.tables import B
from tests.store.inside import database_of, job_row, query

LEASE = 2
A_WHILE = {"max_iterations": 100_000, "tolerance": 0}
PUBLISHED = 'gradserve_jobs_total{kind="training",outcome="ready"}'


@pytest.fixture
def server(tmp_path, database_url):
    with Server(tmp_path, "--workers", 0, database_url=database_url, lease_seconds=LEASE) as server:
        yield server


@pytest.fixture
def workers(server):
    """Two that are ready for work."""
    with ExitStack() as stack:
        pair = [
            stack.enter_context(Gradserve(server.folder, "worker", **server.settings)) for _ in "ab"
        ]
        eventually(lambda: all(worker.logged("worker started") for worker in pair), 60)
        yield pair


def holder_and_other(workers, model):
    def started(worker):
        return bool(worker.logged("job started", model_id=model["id"]))

    eventually(lambda: any(map(started, workers)))
    return sorted(workers, key=started, reverse=True)


def outcome(worker, model):
    return eventually(lambda: worker.logged("job ended", model_id=model["id"]))[-1]["outcome"]


def test_a_killed_workers_job_is_taken_over_as_its_lease_runs_out(server, workers):
    model = server.submit(B, **A_WHILE)
    holder, other = holder_and_other(workers, model)
    holder.kill()
    assert job_row(server, model).lease_until < time.time() + LEASE
    assert server.ended(model)["coefficients"] == approx({"x": 0.6})
    assert outcome(other, model) == "ready"
    row = job_row(server, model)
    assert (row.attempt, row.crashes) == (2, 1)


def test_a_worker_that_wakes_after_its_lease_changes_nothing(server, workers):
    model = server.submit(B, **A_WHILE)
    holder, _ = holder_and_other(workers, model)
    with database_of(server).write():  # on SQLite, so that it is not paused with the one lock
        holder.process.send_signal(signal.SIGSTOP)
        os.waitpid(holder.process.pid, os.WUNTRACED)
    assert server.ended(model)["status"] == "ready"
    before = job_row(server, model), query(server, "SELECT * FROM parts")
    holder.process.send_signal(signal.SIGCONT)
    assert outcome(holder, model) == "lost"
    assert (job_row(server, model), query(server, "SELECT * FROM parts")) == before
    assert server.metrics()[PUBLISHED] == 1


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_a_worker_paused_inside_a_transaction_loses_its_locks(server, workers):
    model = server.submit(B, **A_WHILE)
    holder, other = holder_and_other(workers, model)
    waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
    with database_of(server).write() as connection:
        connection.execute(sa.text("SELECT 1 FROM models FOR UPDATE"))
        eventually(lambda: query(server, waiting))  # its heartbeat, which gets the lock next
        os.killpg(holder.process.pid, signal.SIGSTOP)
        os.waitpid(holder.process.pid, os.WUNTRACED)
    assert outcome(other, model) == "ready"
    os.killpg(holder.process.pid, signal.SIGCONT)
    assert outcome(holder, model) == "lost"
    other.kill()
    assert server.train(B)["status"] == "ready"


HOLDING_THE_INTERPRETER = f"""
import ctypes, sys
class Finder:  # so that the worker is imported no sooner than it would be
    def find_spec(self, name, *_):
        if name == "gradserve.server.worker":
            from gradserve.service.training.job import Trainer
            train, sleep = Trainer.__call__, ctypes.PyDLL(None).sleep
            Trainer.__call__ = lambda *given: (sleep({2 * LEASE}), train(*given))[1]
sys.meta_path.insert(0, Finder())
"""


def test_a_call_that_holds_the_interpreter_for_two_leases_loses_no_job(server):
    busy, idle = (Gradserve(server.folder, "worker", **server.settings) for _ in "ab")
    with idle:
        eventually(lambda: idle.logged("worker started"), 60)
        with busy.patched(HOLDING_THE_INTERPRETER):
            with database_of(server).write():  # on SQLite, so that it is not paused with the lock
                idle.process.send_signal(signal.SIGSTOP)
                os.waitpid(idle.process.pid, os.WUNTRACED)
            model = server.submit(B)
            eventually(lambda: busy.logged("job started"), 60)
            idle.process.send_signal(signal.SIGCONT)
            assert outcome(busy, model) == "ready"
    assert busy.logged("job ended")[0]["seconds"] >= 2 * LEASE
    assert job_row(server, model).attempt == 1


def test_a_worker_whose_heartbeat_dies_is_replaced(tmp_path):
    with Server(tmp_path, lease_seconds=LEASE) as server:
        [started] = eventually(lambda: server.logged("worker started"), 60)
        [heartbeat] = psutil.Process(started["pid"]).children()
        heartbeat.kill()
        assert server.train(B, **A_WHILE)["status"] == "ready"
        assert server.logged("process ended", pid=started["pid"])


def test_sigterm_hands_the_job_back_and_counts_no_crash(server, workers):
    model = server.submit(B, **ENDLESS)
    holder, other = holder_and_other(workers, model)
    assert holder.stop() == 0
    assert outcome(holder, model) == "handed_back"
    eventually(lambda: other.logged("job started", model_id=model["id"]))
    assert job_row(server, model).crashes == 0


def test_a_job_whose_worker_dies_three_times_fails_and_serve_carries_on(tmp_path, database_url):
    with Server(tmp_path, database_url=database_url, lease_seconds=LEASE) as server:
        model = server.submit(B, **ENDLESS)
        for attempt in (1, 2, 3):
            eventually(lambda attempt=attempt: server.logged("job started", attempt=attempt), 60)
            os.kill(server.logged("worker started")[-1]["pid"], signal.SIGKILL)
        failed = server.ended(model)
        assert (failed["status"], failed["error"]["code"]) == ("failed", "worker_died")
        assert "3 times" in failed["error"]["detail"]
        assert server.train(B)["status"] == "ready"
