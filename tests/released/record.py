"""Record what a release stores, and what it answers, for `test_released.py` to open.

With that release's `gradserve` installed: python -m tests.released.record 0.1.0
"""

import json
import subprocess
import sys
import tarfile
import tempfile
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from tests.harness.postgres import Postgres, find_postgres
from tests.harness.server import Server

ROW = {"area": 93.5, "rooms": 3, "town": "west", "sold": "2024-03-05", "lift": "TRUE"}
ROWS = [ROW, {**ROW, "area": None}, {**ROW, "town": "moon"}, {**ROW, "area": 900, "town": None}]
PLAIN = {"exclude": ["twice", "share"]}
MODELS = [
    PLAIN,
    {"exclude": ["share"]},  # a column that drops out
    {"features": []},
    {"features": ["area"], "polynomial": {"area": 3}, "log": ["area"]},
    {**PLAIN, "log": ["price"], "interactions": [["area", "town"], ["town", "lift"]]},
    {**PLAIN, "categorical": ["rooms"], "date_parts": {"sold": ["month", "weekday"]}},
    {**PLAIN, "fit_intercept": False, "missing": "drop"},
    {"features": ["rooms", "town"], "missing": "error", "standard_errors": "hc3"},
    {"exclude": ["twice"], "weights": "share"},
    {**PLAIN, "penalty": {"strength": "auto", "l1_ratio": 1}},
    {**PLAIN, "penalty": {"strength": 0.5}, "cv_folds": 0},
    {**PLAIN, "learning_rate": 0.01, "max_iterations": 20},
    {**PLAIN, "learning_rate": 9},
    {**PLAIN, "name": "flats", "optimizer": "momentum"},
    {**PLAIN, "name": "flats", "init": {"model": "flats"}},
    {**PLAIN, "name": "flats", "target": "rooms"},  # held back
    {"features": ["area"], "name": "pinned"},
    {"features": ["rooms"], "name": "pinned"},
]


def flats(rows=90):
    random = np.random.default_rng(0)
    area, rooms = random.uniform(30, 150, rows).round(1), random.integers(1, 5, rows)
    town = random.integers(0, 3, rows)
    days = random.integers(0, 120, rows).tolist()
    price = 2000 * area + 9000 * rooms + 15_000 * town + random.normal(0, 8000, rows)
    return {
        "area": [None, *area[1:].tolist()],
        "rooms": rooms.tolist(),
        "twice": (2 * rooms).tolist(),
        "town": [("east", "north", "west")[code] for code in town],
        "sold": [str(date(2024, 1, 1) + timedelta(day)) for day in days],
        "lift": (random.random(rows) < 0.5).tolist(),
        "share": random.uniform(0.5, 2, rows).round(2).tolist(),
        "price": price.round().tolist(),
    }


def questions(datasets, models):
    """The method, path and body of every request whose answer must last."""
    yield from (("GET", path, None) for path in ("/datasets", "/names/flats", "/names/pinned"))
    yield from (("GET", f"/datasets/{each}/rows?limit=5", None) for each in datasets)
    query = "&".join(f"{name}={value}" for name, value in ROW.items())
    scored = {name: values[:20] for name, values in flats().items()}
    for reference in [*models, "flats", "pinned"]:
        path = f"/models/{reference}"
        for part in ("", "/summary", "/features", "/export", "/history?coefficients=true"):
            yield "GET", path + part, None
        for dialect in ("postgres", "sqlite"):
            yield "GET", f"{path}/export?format=sql&dialect={dialect}", None
        yield "GET", f"{path}/predict?{query}&_interval=0.9&_explain=true", None
        yield "POST", f"{path}/predict?_interval=0.8&_interval_of=mean", {"data": ROWS}
        yield "POST", f"{path}/predict?_unseen=average", {"data": ROWS}
        yield "POST", f"{path}/evaluate", {"data": scored}
        yield "GET", f"/v2{path}", None


def ask(server, method, path, body):
    response = server.http.request(method, path, json=body)
    is_json = "json" in response.headers["content-type"]
    return {"status": response.status_code, "body": response.json() if is_json else response.text}


def fill(folder, database_url):
    with Server(folder, database_url=database_url) as server:
        dataset = server.post("/datasets", {"data": flats()})["id"]
        trained = [server.train(**{"target": "price", **o}, dataset_id=dataset) for o in MODELS]
        trained.append(server.post("/train", {"X": [[1], [2], [4]], "y": [2, 5, 7]}, wait=60))
        server.http.put("/names/pinned", json={"version": 1}).raise_for_status()
        asked = questions([dataset], [model["id"] for model in trained])
        answers = [{"request": request, **ask(server, *request)} for request in asked]
        server.stop()
    with Server(folder, "--workers", 0, database_url=database_url) as server:
        warm = {"dataset_id": dataset, "init": {"model": "flats"}, **PLAIN}
        queued = server.submit(target="price", **warm)["id"]
        server.stop()
    recorded = {"answers": answers, "queued": queued, "twin": trained[0]["id"]}
    (folder / "recorded.json").write_text(json.dumps(recorded))


def archive(folder, path):
    with tarfile.open(path, "w:xz") as tar:
        for name in ("recorded.json", "dump.sql", "data/gradserve.db", "data/datasets"):
            if (folder / name).exists():
                tar.add(folder / name, name)


def main(release):
    here = Path(__file__).parent
    with tempfile.TemporaryDirectory() as folder:
        fill(Path(folder), None)
        archive(Path(folder), here / f"{release}-sqlite.tar.xz")
    with tempfile.TemporaryDirectory() as folder, Postgres(find_postgres()) as postgres:
        fill(Path(folder), url := postgres.new_database())
        dump = [postgres.programs / "pg_dump", "--inserts", "--no-owner", url]
        lines = subprocess.check_output(dump, text=True).splitlines(keepends=True)
        for_any_client = (line for line in lines if not line.startswith("\\"))
        Path(folder, "dump.sql").write_text("".join(for_any_client))
        archive(Path(folder), here / f"{release}-postgres.tar.xz")


if __name__ == "__main__":
    main(sys.argv[1])
