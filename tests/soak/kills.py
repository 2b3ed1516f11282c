"""kill -9 of API replicas and workers at random, while clients upload and train."""

import itertools
import random
import time
from collections import Counter
from contextlib import ExitStack
from functools import partial

from tests.harness.server import Gradserve, Server, eventually
from tests.soak.clients import (
    check_model,
    check_no_others,
    client,
    in_background,
    insist,
    line,
    published,
)
from tests.store.inside import query

CLIENTS = 4


def under_kills(folder, database_url, kills, seed):
    settings = {"database_url": database_url, "lease_seconds": 3}
    with ExitStack() as stack:
        replicas = [stack.enter_context(Server(folder, "--workers", 0, **settings)) for _ in "ab"]
        workers = [stack.enter_context(Gradserve(folder, "worker", **settings)) for _ in "ab"]
        clients = [stack.enter_context(client(replica)) for replica in replicas]
        with in_background(partial(_load, clients, itertools.count(1)), CLIENTS) as loads:
            killed = _kill(replicas + workers, kills, random.Random(seed))
        accepted = [job for load in loads for job in load.result()]
        eventually(lambda: all(map(_is_up, replicas)), 120)
        return {f"{role} kills": count for role, count in killed.items()} | _audit(
            replicas[0], accepted
        )


def _load(clients, slopes, done):
    accepted = []
    while not done.is_set():
        slope = next(slopes)
        key, rows = {"Idempotency-Key": str(slope)}, {"data": line(slope)}
        if slope % 2:
            rows = {
                "dataset_id": insist(clients, "POST", "/datasets", json=rows, headers=key)["id"]
            }
        options = {"target": "y", "name": "line", "max_iterations": 5000, "tolerance": 0}
        model = insist(clients, "POST", "/train", json=rows | options, headers=key)
        accepted.append((slope, model))
        insist(clients, "GET", f"/models/{model['id']}?wait=1")
    return accepted


def _is_up(process):
    if isinstance(process, Server):
        return process._answers()
    assert process.process.poll() is None, process.log
    return process.logged("worker started", pid=process.process.pid)


def _kill(processes, kills, chance):
    killed = Counter()
    for _ in range(kills):
        victim = chance.choice(processes)
        eventually(lambda victim=victim: _is_up(victim), 120, pause=0.1)  # so that it is at work
        time.sleep(chance.uniform(0.05, 0.5))
        victim.kill()
        Gradserve.start(victim)  # which does not wait
        killed[victim.command[1]] += 1
    return killed


def _audit(server, accepted):
    given_up = 0
    for slope, model in accepted:
        table = line(slope)
        rows = server.get(f"/datasets/{model['dataset_id']}/rows", limit=10_000)["rows"]
        assert {name: [row[name] for row in rows] for name in table} == table
        if error := server.ended(model)["error"]:
            assert error["code"] == "worker_died"  # three kills hit one job
            given_up += 1
        else:
            check_model(server, model["id"], slope)
    models = [model for _, model in accepted]
    check_no_others(server, [m["id"] for m in models], [m["dataset_id"] for m in models])
    assert sorted(model["version"] for model in models) == list(range(1, len(models) + 1))
    assert published(server) == len(models) - given_up
    [(taken_over,)] = query(server, "SELECT count(*) FROM models WHERE crashes > 0")
    return {"jobs": len(models), "taken over": taken_over, "failed after three kills": given_up}
