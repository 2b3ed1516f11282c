"""A cap on the memory of `serve` and its children, under uploads that expand or stall."""

import gzip
import socket
import time
from contextlib import ExitStack, suppress

import psutil
from pytest import approx

from tests.harness.server import Server, eventually, ok
from tests.harness.tables import columns, problem
from tests.soak.clients import check_model, client, in_background, line, together

MIB = 2**20
STALLED = b"POST /datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: 8000001\r\n\r\n"


def under_cap(folder, megabytes, uploads):
    """Past the cap the largest process is killed, as the kernel does it for a container."""
    with Server(folder, lease_seconds=3, silence_seconds=2) as server, client(server) as http:
        model, peaks, victims, seconds = server.train(line(2)), [], [], []

        def enforce(done):
            api = psutil.Process(server.process.pid)
            while not done.wait(0.05):
                with suppress(psutil.NoSuchProcess):
                    held = {p: _private(p) for p in (api, *api.children(recursive=True))}
                    peaks.append(held[api])
                    if sum(held.values()) > megabytes * MIB:
                        victims.append(victim := max(held, key=held.get))
                        victim.kill()
                        assert victim != api, "the API was killed"

        def keep_predicting(done):
            while not done.wait(0.05):
                began = time.monotonic()
                answer = ok(http.post(f"/models/{model['id']}/predict", json={"data": {"x": [1]}}))
                seconds.append(time.monotonic() - began)
                assert answer["predictions"] == [approx(9)]

        with in_background(enforce, 1), in_background(keep_predicting, 1):
            _expand(http, uploads)
            _stall(server, uploads)
            assert not victims
            _overreach(server)
            check_model(server, server.submit(line(5))["id"], 5)
    return {
        "uploads": uploads,
        "the API's peak MiB": max(peaks) // MIB,
        "slowest prediction": round(max(seconds), 2),
        "workers killed": len(set(victims)),
    }


def _private(process):
    memory = process.memory_info()
    return memory.rss - memory.shared


def _expand(http, uploads):
    packed = gzip.compress(b"x,y\n" + b"1.25,2.5\n3.75,4.5\n" * 1_000_000, 1)

    def upload(_):
        dataset = ok(http.post("/datasets", content=packed))
        assert dataset["rows"] == 2_000_000
        http.delete(f"/datasets/{dataset['id']}")

    together(upload, uploads)


def _stall(server, uploads):
    before = len(server.logged("request", status=422))
    with ExitStack() as stack:
        for _ in range(uploads):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            connection.sendall(STALLED + bytes(8_000_000))
        eventually(lambda: len(server.logged("request", status=422)) == before + uploads, pause=0.2)


def _overreach(server):
    """A job that cannot fit fails, and takes nothing else with it."""
    polynomial = {f"x{number}": 20 for number in range(1, 241)}
    table = columns(*problem(0, rows=5000, features=240))
    job = server.submit(table, polynomial=polynomial, cv_folds=10)
    assert server.ended(job)["error"]["code"] == "worker_died"
