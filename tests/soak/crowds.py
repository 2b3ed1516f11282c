"""Many workers on one queue, and many clients on one database."""

import random
import time
from collections import Counter
from contextlib import ExitStack

from pytest import approx

from tests.harness.server import Gradserve, Server, eventually, ok
from tests.soak.clients import check_model, check_no_others, client, line, published, together


def many_workers(folder, database_url, workers, jobs):
    with Server(folder, "--workers", 0, database_url=database_url) as server, ExitStack() as stack:
        models = [server.submit(line(slope)) for slope in range(1, jobs + 1)]
        crew = [Gradserve(folder, "worker", **server.settings) for _ in range(workers)]
        for worker in crew:
            stack.enter_context(worker)
        for slope, model in enumerate(models, 1):
            check_model(server, model["id"], slope)
        ids = [model["id"] for model in models]

        def logged(event):
            return sorted(entry["model_id"] for worker in crew for entry in worker.logged(event))

        eventually(lambda: len(logged("job ended")) >= jobs)
        assert logged("job started") == logged("job ended") == sorted(ids)
        assert published(server) == jobs
        check_no_others(server, ids, [model["dataset_id"] for model in models])
        shares = [len(worker.logged("job ended")) for worker in crew]
        return {"published": jobs, "fewest by a worker": min(shares), "most": max(shares)}


def many_clients(folder, clients, seconds, seed):
    with Server(folder, "--processes", 2, "--workers", 2) as server:
        eventually(lambda: len(server.logged("worker started")) == 2, 120)
        deadline = time.monotonic() + seconds

        def visit(number):
            chance, statuses = random.Random(f"{seed}-{number}"), []
            with client(server) as http:
                http.event_hooks["response"] = [lambda answer: statuses.append(answer.status_code)]
                while time.monotonic() < deadline:
                    _life_cycle(http, chance.randint(1, 1000))
            return Counter(statuses)

        statuses = sum(together(visit, clients), Counter())
        assert "locked" not in server.log
        assert not server.logged("process ended")
        check_no_others(server, [], [])
        return {"requests": statuses.total(), "jobs": statuses[202], "worst status": max(statuses)}


def _life_cycle(http, slope):
    dataset = ok(http.post("/datasets", json={"data": line(slope)}))["id"]
    model = ok(http.post("/train", json={"dataset_id": dataset, "target": "y"}))["id"]
    ok(http.get("/models?limit=5"))
    assert ok(http.get(f"/models/{model}?wait=100"))["status"] == "ready"
    assert ok(http.get(f"/models/{model}/predict?x=1"))["prediction"] == approx(7 + slope)
    ok(http.get(f"/models/{model}/history"))
    for path in (f"/datasets/{dataset}", f"/models/{model}"):
        assert http.delete(path).status_code == 204
