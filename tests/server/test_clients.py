"""Clients that go silent, come back, or ask for what is not there."""

import json
import shutil
import socket
import time
from contextlib import suppress

import pytest

from tests.harness.server import ENDLESS, Server, refused
from tests.harness.tables import FILED, B

SILENCE = 1
UPLOAD = b"POST /datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    folder = tmp_path_factory.mktemp("strict")
    with Server(folder, "--workers", 0, silence_seconds=SILENCE) as server:
        yield server


def having_sent(server, data):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=30)
    connection.sendall(data)
    return connection


def until_closed(connection):
    answer = b""
    with connection, suppress(ConnectionResetError):
        while chunk := connection.recv(2**16):
            answer += chunk
    return answer


def test_a_silent_client_is_dropped_at_any_point_of_its_request(strict):
    answered = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
    starts = [b"", b"POST /data", UPLOAD % 8_000_001 + bytes(8_000_000)]
    nothing, in_head, in_body = [having_sent(strict, start) for start in starts]
    with having_sent(strict, answered) as again:
        assert again.recv(1000).startswith(b"HTTP/1.1 200")
        again.sendall(b"GET /hea")
        until_closed(again)
    assert until_closed(nothing) == until_closed(in_head) == b""
    head, _, body = until_closed(in_body).partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 408")
    assert json.loads(body)["code"] == "client_silent"


def test_a_client_that_reads_nothing_is_dropped(strict):
    dataset = strict.post("/datasets", {"data": {"text": [f"{n:x>2000}" for n in range(10_000)]}})
    request = f"GET /datasets/{dataset['id']}/rows?limit=10000 HTTP/1.1\r\nHost: localhost\r\n\r\n"
    connection = having_sent(strict, request.encode())
    assert connection.recv(12) == b"HTTP/1.1 200"
    time.sleep(3 * SILENCE)
    assert len(until_closed(connection)) < 20_000_000


def test_a_slow_client_and_one_that_waits_for_a_job_are_left_alone(strict):
    rows = [b"x,y\n", *[b"1,2\n"] * 7]
    waiting = f"GET /models/{strict.submit(B)['id']}?wait=2 HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with having_sent(strict, waiting.encode()) as patient, having_sent(strict, UPLOAD % 32) as slow:
        for row in rows:
            time.sleep(SILENCE / 4)
            slow.sendall(row)
        assert slow.recv(12) == b"HTTP/1.1 201"
        assert patient.recv(12) == b"HTTP/1.1 200"


def test_a_client_that_reconnects_gets_only_the_events_that_it_missed(api):
    model = api.train(B, **ENDLESS | {"max_iterations": 9})

    def after(last):
        return api.http.get(f"/models/{model['id']}/events", headers={"Last-Event-ID": last})

    def ids(answer):
        return [line[4:] for line in answer.text.splitlines() if line.startswith("id: ")]

    assert ids(after("")) == [*"0123456789", "end"]
    assert ids(after("6")) == [*"789", "end"]
    assert after("end").status_code == 204
    refused(after("soon"), 422, "Last-Event-ID")


def test_a_405_lists_every_method_of_its_path(api):
    for path, operations in api.get("/openapi.json")["paths"].items():
        answer = api.http.request("TRACE", path)
        assert answer.status_code == 405
        methods = {*operations, "head"} if "get" in operations else set(operations)
        assert set(answer.headers["allow"].lower().split(", ")) == methods, path


DELETING_AS_IT_READS = """
from gradserve.server.processes import prepare
from gradserve.service.datasets.stored import delete_dataset
from gradserve.store.pieces import Piece
read, backend = Piece.read, prepare()
Piece.read = lambda piece: (delete_dataset(backend, piece.key.split("/")[1]), read(piece))[1]
"""


def test_a_dataset_that_is_deleted_during_a_read_is_not_found(tmp_path):
    with Server(tmp_path).patched(DELETING_AS_IT_READS) as server:
        one, other = server.train(FILED), server.train(FILED)
        for answer in (
            server.http.get(f"/datasets/{one['dataset_id']}/rows"),
            server.http.post(
                f"/models/{one['id']}/evaluate", json={"dataset_id": other["dataset_id"]}
            ),
        ):
            assert refused(answer, 404) == "dataset_not_found"


def test_a_dataset_that_has_lost_its_files_is_not_taken_for_deleted(api):
    dataset_id = api.post("/datasets", {"data": FILED})["id"]
    shutil.rmtree(api.data_dir / "datasets" / dataset_id)
    assert refused(api.http.get(f"/datasets/{dataset_id}/rows"), 503) == "storage_unavailable"
    api.http.delete(f"/datasets/{dataset_id}")
