"""Predictions over HTTP, against MLServer."""

import re
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlencode

import numpy as np
import orjson

from bench import peers
from bench.measure import Median, clear, compared, heading, ratio, row, shown, train, turn_about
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
        _kinds_of_row(folder, server)


def _tensor(rows, **how):
    return {"inputs": [{"name": "x", "datatype": "FP64", "shape": rows.shape, **how}]}


def _one_row(folder, server, plain, batching):
    one = frame(1, 20, seed=1).drop("y")
    url = f"{server.url}/models/fit/predict?{urlencode(one.to_dicts()[0])}"
    body = orjson.dumps(_tensor(one, data=one.row(0))).decode()
    for peer in (plain, batching):
        [theirs] = ok(peer.post(INFER, content=body, headers=JSON))["outputs"][0]["data"]
        np.testing.assert_allclose(ok(server.http.get(url))["prediction"], theirs, rtol=1e-9)
    script = _posting(folder, body)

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
    figures = [list(map(Median, zip(*s, strict=True))) for s in zip(*rounds, strict=True)]
    heading("one row, 20 features, 16 connections", "requests/s", "p99")
    for name, (rate, p99) in zip(sides, figures, strict=True):
        row(name, f"{rate:,.0f}", shown(p99))
    (rate, p99), *theirs, (_, busy_p99) = figures
    best = max(their_rate for their_rate, _ in theirs)
    print(
        f"\nThroughput is {ratio(rate, best)} MLServer {peers.version('mlserver')}"
        f" at its best (target 4×). Busy p99 is {busy_p99 / p99:.1f}× idle (target under 5×)."
    )


def _posting(folder, body):
    (script := folder / "post.lua").write_text(
        f'wrk.method = "POST"\nwrk.body = [==[{body}]==]\n'
        'wrk.headers["Content-Type"] = "application/json"\n'
    )
    return script


def _kinds_of_row(folder, server):
    table = frame(5000, 20, (30,))
    days = np.datetime64("2020-01-01") + np.arange(5000) % 1500
    data = table.to_dict(as_series=False) | {"day": days.astype(str).tolist()}
    numbers = [f"x{n}" for n in range(20)]
    one = {name: data[name][0] for name in numbers}
    data["wild"] = (table["y"].to_numpy() + np.random.default_rng(0).standard_t(2, 5000)).tolist()
    data["label"] = (table["y"] > table["y"].median()).to_list()

    def url(more=None, target="y", extra=(), **options):
        model = server.train(data, target, features=[*numbers, *extra], **options)
        return f"{server.url}/models/{model['id']}/predict?{urlencode(one | (more or {}))}"

    plain = url()
    kinds = {
        "plain": [plain],
        "a blank": [url({"x3": ""})],
        "a date": [url({"day": "2021-03-04"}, extra=["day"])],
        "a level": [url({"c30": "v0007"}, extra=["c30"])],
        "two curves": [url(splines=["x0", "x1"])],
        "a t interval": [url({"_interval": 0.9}, standard_errors="classical")],
        "a held-out interval": [url({"_interval": 0.9}, "wild")],
        "a label": [url(target="label")],
        "`POST` of one record": [
            plain.partition("?")[0],
            "-s",
            _posting(folder, orjson.dumps({"data": [one]}).decode()),
        ],
    }
    rounds = [[_load(*request, seconds=1)[0] for request in kinds.values()] for _ in range(4)]
    rates = [Median(own) for own in zip(*rounds[1:], strict=True)]
    heading("one row with", "requests/s", "share of the plain rate (target 67%)")
    for kind, rate in zip(kinds, rates, strict=True):
        row(kind, f"{rate:,.0f}", f"{rate / rates[0]:.0%}")


def _load(url, *more, seconds=3):
    """Requests a second and the 99th percentile."""
    command = ["wrk", "-t1", "-c16", f"-d{seconds}s", "--latency", *more, url]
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
    compared("JSON tensor, the same request", same, theirs, "1.5×")
    compared("JSON records", records, theirs, "1.5×")
