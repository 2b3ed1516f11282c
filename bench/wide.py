"""Everything else that users call, timed with no peer, to show where the next gap is."""

import gzip
import io
import shutil
import sqlite3
import statistics
import subprocess
import time
from contextlib import closing

import numpy as np
import orjson
import polars as pl

from bench.measure import PIECE, clear, heading, in_pieces, row, seconds, shown, train, turn_about
from bench.tables import frame
from gradserve import Client
from tests.harness.postgres import Postgres, find_postgres
from tests.harness.process import environment
from tests.harness.server import GRADSERVE, Server, ok

LINK = 100e6  # bytes a second


def run(folder):
    heading("work", "time")
    server = Server(folder / "sqlite")
    row("start-up, to the first answer", shown(seconds(server.start)))
    try:
        _formats(server)
        _over_a_link(server)
        _interfaces(server)
        _reading(server)
        _many_models(server)
    finally:
        server.__exit__()
    shutil.rmtree(server.data_dir)
    if programs := find_postgres():
        with (
            Postgres(programs) as postgres,
            Server(folder, database_url=postgres.new_database()) as s,
        ):
            for rows, rounds in ((300, 30), (700_000, 3)):
                content = frame(rows, 15).write_csv().encode()
                _time(
                    f"{rows:,} × 15 to a model, on Postgres", lambda c=content: train(s, c), rounds
                )


def _time(work, call, rounds=3):
    row(work, shown(*turn_about(call, rounds=rounds, warm=int(rounds > 1))))


def _written(write, **how):
    file = io.BytesIO()
    write(file, **how)
    return file.getvalue()


def _formats(server):
    table = frame(700_000, 15)
    small, csv = table.head(30_000), _written(table.write_csv)
    random = np.random.default_rng(0)
    gaps = table.with_columns(c.set(pl.Series(random.random(len(c)) < 0.2), None) for c in table)
    days = pl.date(2020, 1, 1) + pl.duration(days=pl.int_range(pl.len()) % 1500)
    times = pl.datetime(2020, 1, 1) + pl.duration(seconds=pl.int_range(pl.len()) * 77)
    files = {
        "300 × 15, CSV": _written(table.head(300).write_csv),
        "700,000 × 15, CSV": csv,
        "the same, semicolons and decimal commas": _written(
            table.write_csv, separator=";", decimal_comma=True
        ),
        "the same, a fifth of the cells empty": _written(gaps.write_csv),
        "the same, a fifth of the cells NA": _written(gaps.write_csv, null_value="NA"),
        "the same, every cell quoted": _written(table.write_csv, quote_style="always"),
        "the same, whole numbers": _written((table * 100).cast(pl.Int64).write_csv),
        "the same, with a date column": _written(table.with_columns(day=days).write_csv),
        "the same, with a column of times": _written(table.with_columns(at=times).write_csv),
        "the same, gzip": gzip.compress(csv, 1),
        "the same, Parquet": _written(table.write_parquet),
        "the same, Arrow": _written(table.write_ipc),
        "the same, JSON Lines": _written(table.write_ndjson),
        "300 × 15, Parquet": _written(table.head(300).write_parquet),
        "300 × 15, Arrow": _written(table.head(300).write_ipc_stream),
        "30,000 × 15, JSON records": _written(small.write_json),
        "30,000 × 15, xlsx": _written(small.write_excel),
    }
    for name, content in files.items():
        _time(f"to a model: {name}", lambda content=content: train(server, content))
        clear(server)
    _time("to a model: 700,000 × 15, CSV in a form", lambda: server.train_file(io.BytesIO(csv)))


def _over_a_link(server, rows=800_000):
    csv = _written(frame(rows, 23).write_csv)
    part = b'--cut\r\nContent-Disposition: form-data; name="file"; filename="t.csv"\r\n\r\n'
    form = {"Content-Type": "multipart/form-data; boundary=cut"}
    train_path = "/train?target=y&wait=900"
    for work, path, content, headers in (
        ("a model", train_path, csv, {}),
        ("a model, from a form", train_path, part + csv + b"\r\n--cut--", form),
        ("a model, from gzip", train_path, gzip.compress(csv, 1), {}),
        ("a dataset", "/datasets", csv, {}),
    ):
        lag = statistics.median(_lag(server, path, content, headers) for _ in range(3))
        row(f"{rows:,} × 24 at {LINK / 1e6:g} MB/s, from the last byte to {work}", shown(lag))
        clear(server)


def _lag(server, path, content, headers):
    sent = []

    def paced():
        began = time.perf_counter()
        for start in range(0, len(content), PIECE):
            time.sleep(max(began + start / LINK - time.perf_counter(), 0))
            yield content[start : start + PIECE]
        sent.append(time.perf_counter())

    answer = ok(server.http.post(path, content=paced(), headers=headers, timeout=900))
    assert answer["status"] == "ready", answer
    return time.perf_counter() - sent[0]


def _interfaces(server, sizes=(500, 300_000)):
    """Families, retraining, comparing and drift, by each way in."""
    with Client(server.url, on_note=repr, progress=False) as client:
        for rows in sizes:
            table = frame(rows, 12, (9,))
            targets = {
                "gaussian": pl.col("y"),
                "binomial": pl.col("y") > pl.col("y").median(),
                "poisson": (pl.col("y").rank() * 9 / rows).floor(),
                "quantile": pl.col("y"),
            }
            for family, target in targets.items():
                ways = _ways(server, client, table.with_columns(target), family)
                for work, call in ways.items():
                    _time(f"{rows:,} × 13, {family}: {work}", call)
                clear(server)


def _ways(server, client, table, family):
    """The new rows of a retrain are a hundredth as many."""
    whole, more = server.folder / "whole.csv", server.folder / "more.csv"
    table.write_csv(whole)
    (new := table.head(len(table) // 100)).write_csv(more)
    name, other = f"{family}{len(table)}", train(server, whole.read_bytes(), family=family)["id"]
    train(server, whole.read_bytes(), family=family, name=name)

    def post(tail, path):
        sent = in_pieces(path.read_bytes())
        ok(server.http.post(f"/models/{name}/{tail}", **sent))

    def command(*words):
        variables = environment(url=server.url)
        subprocess.run([GRADSERVE, *words], env=variables, check=True, capture_output=True)

    return {
        "train, HTTP": lambda: train(server, whole.read_bytes(), family=family),
        "train, client": lambda: client.train(table, "y", family=family),
        "train, command": lambda: command("train", whole, "--target", "y", "--family", family),
        "predict, client": lambda: client.predict(name, table),
        "predict, command": lambda: command("predict", name, whole),
        "compare, HTTP": lambda: post(f"evaluate?compare={other}", whole),
        "compare, client": lambda: client.evaluate(name, table, compare=other),
        "compare, command": lambda: command("evaluate", name, whole, "--compare", other),
        "drift, HTTP": lambda: post("drift", whole),
        "drift, client": lambda: client.drift(name, table),
        "drift, command": lambda: command("drift", name, whole),
        "retrain, HTTP": lambda: post("retrain?wait=900&promote=always", more),
        "retrain, client": lambda: client.retrain(name, new, promote="always"),
        "retrain, command": lambda: command("retrain", name, more, "--promote", "always"),
    }


def _reading(server):
    table = frame(700_000, 15, (40,))
    csv = _written(table.write_csv)
    model = train(server, csv)
    path, one = f"/models/{model['id']}", table.drop("y").row(0, named=True)
    records = orjson.dumps({"data": table.head(3000).to_dicts()})

    def get(tail, **params):
        return lambda: server.http.get(tail, params=params).raise_for_status()

    def post(tail, content):
        return lambda: server.http.post(path + tail, **in_pieces(content)).raise_for_status()

    for work, call in {
        "one row with a category": get(f"{path}/predict", **one),
        "one row with an interval": get(f"{path}/predict", **one, _interval=0.95),
        "one row as JSON": post("/predict", orjson.dumps({"data": [one]})),
        "3,000 records": post("/predict", records),
        "3,000 records, explained": post("/predict?_explain=true", records),
        "a model": get(path),
        "a summary": get(f"{path}/summary"),
        "an SQL export": get(f"{path}/export", format="sql"),
        "the residual plot": get(f"{path}/plots/residuals.svg"),
        "100 rows of a dataset": get(f"/datasets/{model['dataset_id']}/rows", offset=400_000),
    }.items():
        _time(work, call, 11)
    stored = orjson.dumps({"dataset_id": model["dataset_id"]})
    _time("score 700,000 rows", post("/predict", csv))
    _time("score 700,000 rows with intervals", post("/predict?_interval=0.95", csv))
    _time("evaluate 700,000 stored rows", post("/evaluate", stored))


def _many_models(server):
    """One real model's row, copied, since training 100,000 would take a quarter of an hour."""
    model = train(server, _written(frame(300, 15).write_csv))
    same = "created_at, status, progress, attempt, crashes, options, result, dataset_id, promoted"
    with (
        closing(sqlite3.connect(server.data_dir / "gradserve.db", timeout=30)) as database,
        database,
    ):
        database.executemany(
            f"INSERT INTO models (id, {same}) SELECT ?, {same} FROM models WHERE id = ?",
            ((f"m_{number:020x}", model["id"]) for number in range(100_000)),
        )
    _time("a page of 100,000 models", lambda: server.get("/models", cursor=50_000), 11)
    _time("the failed ones among them", lambda: server.get("/models", status="failed"), 11)
    _time("metrics with 100,000 models", lambda: server.http.get("/metrics").raise_for_status(), 11)
