"""Clients whose every table is an exact line, so that a wrong or mixed-up model shows."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
from pytest import approx

from tests.harness.server import eventually, ok
from tests.store.inside import query


def line(slope):
    """With an odd slope it is long enough for a file, and else it is kept in the database."""
    rows = 9000 if slope % 2 == 1 else 20
    return {"x": list(range(rows)), "y": [7 + slope * x for x in range(rows)]}


def client(server):
    return httpx.Client(base_url=server.url, timeout=120, trust_env=False, verify=False)


def together(work, count):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, range(count)))


@contextmanager
def in_background(work, count):
    """Threads that run `work(done)`. Their failures are the block's."""
    done = threading.Event()
    with ThreadPoolExecutor(count) as pool:
        running = [pool.submit(work, done) for _ in range(count)]
        try:
            yield running
        finally:
            done.set()
            for one in running:
                one.result()


def insist(clients, method, path, **request):
    """A request, repeated on any replica until one answers. Every answer must be a success."""
    deadline = time.monotonic() + 300
    while True:
        try:
            return ok(random.choice(clients).request(method, path, **request))
        except httpx.TransportError:
            assert time.monotonic() < deadline, "no replica came back"
            time.sleep(0.05)


def check_model(server, model_id, slope):
    """That every part of a ready model is there, and is its own."""
    path = f"/models/{model_id}"
    model = server.get(path, wait=120)
    assert model["status"] == "ready", model
    assert (model["intercept"], model["coefficients"]) == (approx(7), {"x": approx(slope)})
    assert server.predict(model, x=100)["prediction"] == approx(7 + 100 * slope)
    assert server.get(f"{path}/summary")["terms"][1]["estimate"] == approx(slope)
    assert server.get(f"{path}/history")["iteration"][-1] == model["training"]["iterations"]


def check_no_others(server, model_ids, dataset_ids):
    """That these are all there is, in the database and in storage, once sweeps have run."""

    def ids(table):
        return sorted(row.id for row in query(server, f"SELECT id FROM {table}"))

    assert ids("models") == sorted(model_ids)
    eventually(lambda: ids("datasets") == sorted(dataset_ids))
    filed = query(
        server, "SELECT id FROM datasets WHERE CAST(contents AS TEXT) LIKE '%\"inline\":{}%'"
    )
    assert {path.name for path in server.data_dir.glob("datasets/*")} == {row.id for row in filed}


def published(server):
    return server.metrics()['gradserve_jobs_total{kind="training",outcome="ready"}']
