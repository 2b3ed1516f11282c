import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psutil
from pytest import approx

from tests.harness.server import ENDLESS, Server, eventually, ok
from tests.harness.tables import FILED, B
from tests.store.inside import job_row, query

CSV = b"x,y\n1,2\n2,4\n3,5\n4,4\n5,5\n"


def half_sent(server, body):
    """A connection on which an upload has begun, and the rest of its body."""
    connection = socket.create_connection(("127.0.0.1", server.port))
    head = f"POST /datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
    connection.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
    assert connection.recv(100).startswith(b"HTTP/1.1 100")
    connection.sendall(body[: len(body) // 2])
    return connection, body[len(body) // 2 :]


def files(data_dir):
    every = (
        path for path in data_dir.rglob("*") if path.is_file() or "datasets" in path.parent.name
    )
    return {path for path in every if not path.name.startswith("gradserve.db")}


def gone(child):
    with suppress(psutil.NoSuchProcess):
        return child.status() == psutil.STATUS_ZOMBIE
    return True


def test_all_that_was_acknowledged_survives_a_kill(tmp_path, database_url):
    with Server(tmp_path, database_url=database_url, lease_seconds=2) as server:
        model = server.train(B, name="line")
        paths = ["/models/line", "/models/line/history?coefficients=true", "/models/line/summary"]
        paths += ["/models/line/predict?x=5&_interval=0.9", f"/datasets/{model['dataset_id']}/rows"]
        before = [ok(server.http.get(path)) for path in paths]
        accepted = server.submit(B)
        server.kill()
        server.start()
        assert [ok(server.http.get(path)) for path in paths] == before
        assert server.ended(accepted)["coefficients"] == approx({"x": 0.6})


def test_a_model_predicts_without_its_dataset(each_api):
    model = each_api.train(FILED)
    assert each_api.http.delete(f"/datasets/{model['dataset_id']}").status_code == 204
    assert not (each_api.data_dir / "datasets" / model["dataset_id"]).exists()
    assert each_api.predict(model, x=5, _interval=0.9)["prediction"] == approx(5.2)


def test_a_dataset_is_either_deleted_or_trained_on(each_api):
    with ThreadPoolExecutor() as pool:
        for _ in range(15):
            dataset = each_api.post("/datasets", {"data": B})["id"]
            deleting = pool.submit(each_api.http.delete, f"/datasets/{dataset}")
            job = each_api.http.post("/train?wait=60", json={"dataset_id": dataset, "target": "y"})
            assert deleting.result().status_code in (204, 409)
            assert job.status_code == 404 or job.json()["status"] == "ready"


def test_sigterm_finishes_requests_and_hands_the_job_back(tmp_path, database_url):
    with Server(tmp_path, database_url=database_url) as server, ThreadPoolExecutor() as pool:
        waiting = pool.submit(server.train, B, **ENDLESS)
        eventually(lambda: server.logged("job started"), 60)
        children = psutil.Process(server.process.pid).children()
        connection, rest = half_sent(server, CSV)
        with connection:
            server.process.terminate()
            model = waiting.result()
            connection.sendall(rest)
            assert connection.recv(100).startswith(b"HTTP/1.1 201")
        assert server.process.wait(30) == 0
        eventually(lambda: all(map(gone, children)))
        row = job_row(server, model)
        assert (row.status, row.crashes) == ("queued", 0)


def test_no_child_outlives_a_killed_serve(tmp_path):
    with Server(tmp_path, "--processes", 2) as server:
        model = server.submit(B, **ENDLESS)
        eventually(lambda: server.logged("job started"), 60)
        children = psutil.Process(server.process.pid).children()
        server.process.kill()
        eventually(lambda: all(map(gone, children)))
        assert (len(children), job_row(server, model).status) == (3, "queued")


def test_an_upload_that_is_cut_off_or_killed_leaves_nothing(tmp_path, database_url):
    large = b"x,y\n" + b"1.5,2.5\n" * 8_000_000
    with Server(tmp_path, "--workers", 0, database_url=database_url, lease_seconds=2) as server:
        half_sent(server, large)[0].close()
        eventually(lambda: server.logged("request", path="/datasets", status=422))
        assert not files(server.data_dir)
        with ThreadPoolExecutor() as pool:
            upload = pool.submit(server.http.post, "/datasets", content=large)
            eventually(lambda: any(server.data_dir.glob("datasets/*/*")), pause=0.001)
            server.kill()
            assert isinstance(upload.exception(), httpx.TransportError)
        server.start()
        assert server.get("/datasets")["items"] == []
        eventually(lambda: not query(server, "SELECT id FROM datasets"))
        assert not files(server.data_dir)
