"""Predictions over HTTP, against MLServer."""

import re
import statistics
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlencode

import numpy as np
import orjson

from bench import peers
from bench.measure import clear, compared, heading, row, shown, train, turn_about
from bench.tables import csv_file, frame
from tests.harness.server import Server, ok

JSON = {"Content-Type": "application/json"}
INFER = "/v2/models/fit/infer"
UNITS = {"us": 1e-6, "ms": 1e-3, "s": 1}


def run(folder):
    table = csv_file(10_000, 20)
    with (
        Server(folder) as server,
        peers.mlserver(folder / "plain", table, batching=False) as plain,
        peers.mlserver(folder / "batching", table, batching=True) as batching,
    ):
        train(server, table.read_bytes(), name="fit")
        _one_row(folder, server, plain, batching)
        _many_rows(server, plain)


def _tensor(rows, **how):
    return {"inputs": [{"name": "x", "datatype": "FP64", "shape": rows.shape, **how}]}


def _one_row(folder, server, plain, batching):
    one = frame(1, 20, seed=1).drop("y")
    url = f"{server.url}/models/fit/predict?{urlencode(one.to_dicts()[0])}"
    body = orjson.dumps(_tensor(one, data=one.row(0))).decode()
    for peer in (plain, batching):
        [theirs] = ok(peer.post(INFER, content=body, headers=JSON))["outputs"][0]["data"]
        np.testing.assert_allclose(ok(server.http.get(url))["prediction"], theirs, rtol=1e-9)
    script = folder / "post.lua"
    script.write_text(
        f'wrk.method = "POST"\nwrk.body = [==[{body}]==]\n'
        'wrk.headers["Content-Type"] = "application/json"\n'
    )

    def busy():
        with _uploading(server):
            return _load(url)

    sides = {
        "gradserve": lambda: _load(url),
        "MLServer": lambda: _load(f"{plain.base_url}{INFER}", "-s", script),
        "MLServer, batching": lambda: _load(f"{batching.base_url}{INFER}", "-s", script),
        "gradserve, while 1,000,000 × 20 tables upload and train": busy,
    }
    _warm, *rounds = [[side() for side in sides.values()] for _ in range(4)]
    figures = [
        list(map(statistics.median, zip(*s, strict=True))) for s in zip(*rounds, strict=True)
    ]
    heading("one row, 20 features, 16 connections", "requests/s", "p99")
    for name, (rate, p99) in zip(sides, figures, strict=True):
        row(name, f"{rate:,.0f}", shown(p99))
    (rate, p99), *theirs, (_, busy_p99) = figures
    best = max(their_rate for their_rate, _ in theirs)
    print(
        f"\nThroughput is {rate / best:.1f}× MLServer {peers.version('mlserver')}"
        f" at its best (target 3×). Busy p99 is {busy_p99 / p99:.1f}× idle (target under 5×)."
    )


def _load(url, *more):
    """Requests a second and the 99th percentile, over five seconds."""
    command = ["wrk", "-t1", "-c16", "-d5s", "--latency", *more, url]
    report = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert "Non-2xx" not in report and "Socket errors" not in report, report
    amount, unit = re.search(r"99%\s+([\d.]+)(\w+)", report).groups()
    return float(re.search(r"Requests/sec:\s+([\d.]+)", report)[1]), float(amount) * UNITS[unit]


@contextmanager
def _uploading(server):
    """A client that uploads and trains, again and again."""
    code = (
        "import httpx, sys\n"
        "for _ in range(100):\n"
        "    with open(sys.argv[2], 'rb') as file:\n"
        "        answer = httpx.post(sys.argv[1], content=file, timeout=60, trust_env=False)\n"
        "    print(answer.raise_for_status().json()['status'], flush=True)\n"
    )
    command = [sys.executable, "-c", code, f"{server.url}/train?target=y&wait=60"]
    with subprocess.Popen([*command, csv_file(1_000_000, 20)], stdout=subprocess.PIPE) as client:
        try:
            assert client.stdout.readline() == b"ready\n"
            yield
            assert client.poll() is None
        finally:
            client.kill()
    server.train({"x": [1, 2, 3], "y": [1, 2, 4]})  # behind whatever is still queued
    clear(server)


def _many_rows(server, peer):
    """Bodies are encoded beforehand, and answers decoded afterwards, on both sides."""
    table = frame(10_000, 20, seed=2).drop("y")
    rows = table.to_numpy(order="c")
    raw = rows.astype("<f8").tobytes()
    head = orjson.dumps(_tensor(rows, parameters={"binary_data_size": len(raw)}))
    tensor = orjson.dumps(_tensor(rows, data=rows.ravel().tolist()))
    requests = [
        (peer, INFER, tensor, JSON),
        (server.http, INFER, head + raw, {"Inference-Header-Content-Length": str(len(head))}),
        (server.http, INFER, tensor, JSON),
        (server.http, "/models/fit/predict", orjson.dumps({"data": table.to_dicts()}), JSON),
    ]
    calls = [
        lambda http=http, path=path, body=body, headers=headers: http.post(
            path, content=body, headers=headers
        ).raise_for_status()
        for http, path, body, headers in requests
    ]
    expected, *answers = (call().json() for call in calls)
    for answer in answers:
        found = answer.get("predictions") or answer["outputs"][0]["data"]
        np.testing.assert_allclose(found, expected["outputs"][0]["data"], rtol=1e-9, atol=1e-9)
    theirs, binary, same, records = turn_about(*calls, rounds=40, warm=5)
    heading("10,000 rows", "gradserve", "MLServer, JSON tensor", "ratio", "target")
    compared("binary tensor", binary, theirs, "2×")
    compared("JSON tensor, the same request", same, theirs, "")
    compared("JSON records", records, theirs, "0.5×")
