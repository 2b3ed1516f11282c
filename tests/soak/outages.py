"""Postgres stops and freezes by turns, for longer than a lease, while clients predict."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from pytest import approx

from tests.harness.postgres import Postgres
from tests.harness.server import ENDLESS, Server, eventually, ok, refused
from tests.soak.clients import check_model, client, in_background, line
from tests.store.inside import job_row

LEASE = 6
CROWD = 45  # more requests that wait for the database than there are threads to serve them


def through_outages(folder, programs, outages):
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres(programs))
        settings = {"database_url": postgres.new_database(), "lease_seconds": LEASE}
        server = stack.enter_context(Server(folder, "--workers", 2, **settings))
        http = stack.enter_context(client(server))
        idle = server.train(line(2), name="idle")
        server.train(line(3), name="busy")
        for name in ("idle", "busy"):
            server.get(f"/models/{name}/predict", x=1)
        running = server.submit(line(1), **ENDLESS)
        eventually(lambda: server.logged("job started", model_id=running["id"]), 60)
        seconds = []

        def predict(name, slope, **options):
            began = time.monotonic()
            answer = ok(http.get(f"/models/{name}/predict", params={"x": 1, **options}))
            seconds.append(time.monotonic() - began)
            assert answer["prediction"] == approx(7 + slope)

        def keep_predicting(done):
            while not done.wait(0.05):
                predict("busy", 3)
                predict("busy", 3, _explain=True)

        predict("busy", 3, _explain=True)
        with in_background(keep_predicting, 1):
            for number in range(outages):
                other = server.train(line(number + 1))  # since `idle` was last used
                outage = postgres.frozen() if number % 2 else postgres.stopped()
                with ThreadPoolExecutor(CROWD) as pool, outage:
                    over = time.monotonic() + LEASE
                    predict("idle", 2)
                    assert refused(server.http.get("/ready", timeout=40), 503)
                    crowd = [pool.submit(http.get, "/models") for _ in range(CROWD)]
                    time.sleep(max(over - time.monotonic(), 1))
                assert {answer.result().status_code for answer in crowd} <= {200, 503}
                eventually(lambda: server.http.get("/ready").is_success)
                check_model(server, other["id"], number + 1)
        eventually(lambda: job_row(server, running).lease_until > time.time())
        assert job_row(server, running).attempt == 1  # though the other worker was idle
        assert not server.logged("process ended")
        check_model(server, idle["id"], 2)
    return {"outages": outages, "predictions": len(seconds), "slowest": round(max(seconds), 2)}
