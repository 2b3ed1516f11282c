"""A large table is read while it arrives, and comes out as if it had been read afterwards."""

import gzip
import http.client
import json
from contextlib import ExitStack, closing

import pytest

from gradserve.server.api.lanes import EARLY_THREADS, HEAVY_THREADS
from tests.harness.server import Server, eventually, ok, refused
from tests.harness.tables import B
from tests.store.inside import query

ROWS = 320_000
PADDING = "w" * 25
CSV = ("x,y,note\n" + "".join(f"{n}.5,{n % 7},{PADDING}\n" for n in range(ROWS))).encode()
FORM = {"Content-Type": "multipart/form-data; boundary=cut"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("arriving")) as server:
        yield server


def folders(server):
    return {path.parent.name for path in server.data_dir.glob("datasets/*/0.parquet")}


def begun(server, path, body, headers=None):
    """A connection on which all of a body has been sent but its last 1,000 bytes."""
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.request("POST", path, body[:-1000], {"Content-Length": len(body), **(headers or {})})
    return closing(connection)


def sent(server, path, body, headers=None):
    """The answer, and the folder in which pieces were stored before the end was sent."""
    before = folders(server)
    with begun(server, path, body, headers) as connection:
        [early] = eventually(lambda: folders(server) - before)
        connection.send(body[-1000:])
        return json.load(connection.getresponse()), early


def form(**after):
    part = '--cut\r\nContent-Disposition: form-data; name="{}"{}\r\n\r\n'
    fields = "".join(f"\r\n{part.format(name, '')}{value}" for name, value in after.items())
    return (
        part.format("file", '; filename="t.csv"').encode() + CSV + f"{fields}\r\n--cut--".encode()
    )


@pytest.mark.parametrize("how", ["raw", "form", "gzip file", "gzip body"])
def test_the_pieces_stored_before_the_last_byte_are_the_dataset(server, how):
    body, headers = {
        "raw": (CSV, {}),
        "form": (form(name="late"), FORM),
        "gzip file": (gzip.compress(CSV, 0), {}),
        "gzip body": (gzip.compress(CSV, 0), {"Content-Encoding": "gzip"}),
    }[how]
    dataset, early = sent(server, "/datasets", body, headers)
    assert (dataset["id"], dataset["rows"]) == (early, ROWS)
    assert dataset["name"] == ("late" if how == "form" else None)
    assert dataset["columns"][0]["mean"] == pytest.approx(ROWS / 2)
    last = server.get(f"/datasets/{early}/rows", offset=ROWS - 1)["rows"]
    assert last == [{"x": ROWS - 0.5, "y": (ROWS - 1) % 7, "note": PADDING}]


def test_options_after_the_file_hold(server):
    model, early = sent(server, "/train?wait=60", form(target="y", features="x"), FORM)
    assert (model["dataset_id"], model["metrics"]["rows"]) == (early, ROWS)
    dataset, early = sent(server, "/datasets", form(types="y:category"), FORM)
    assert dataset["columns"][1]["distinct"] == 7
    eventually(lambda: early not in folders(server))


def test_a_late_surprise_is_read_rightly(server):
    dataset, _ = sent(server, "/datasets", CSV + b"1.5,many,caf\xe9\n")
    assert f"'many' in line {ROWS + 2}" in dataset["columns"][1]["problem"]
    assert server.get(f"/datasets/{dataset['id']}/rows", offset=ROWS)["rows"][0]["note"] == "café"


def test_what_is_refused_repeated_or_cut_leaves_nothing(server):
    key = {"Idempotency-Key": "once"}
    first, _ = sent(server, "/datasets", CSV, key)
    before = folders(server), query(server, "SELECT id FROM datasets")
    assert sent(server, "/datasets", CSV, key)[0] == first
    assert sent(server, "/datasets", CSV + b"1,2,c\n", key)[0]["code"] == "idempotency_key_reused"
    assert sent(server, "/train?target=z", CSV)[0]["code"] == "unknown_column"
    refused(server.http.post("/datasets", content=CSV + b"1,2,3,4,5\n" + CSV), 422, f"{ROWS + 2}")
    with begun(server, "/datasets", CSV):
        eventually(lambda: folders(server) - before[0])
    eventually(lambda: (folders(server), query(server, "SELECT id FROM datasets")) == before)
    assert not server.logged("request crashed")


def test_silent_clients_hold_up_nobody(server):
    before = folders(server)
    with ExitStack() as clients:
        for _ in range(EARLY_THREADS + HEAVY_THREADS + 1):
            clients.enter_context(begun(server, "/datasets", CSV))
        eventually(lambda: len(folders(server) - before) == EARLY_THREADS)
        assert ok(server.http.post("/datasets", content=CSV))["rows"] == ROWS
        assert server.predict(server.train(B), x=5)["prediction"] == pytest.approx(5.2)
    eventually(lambda: len(folders(server) - before) == 1)


def test_a_small_table_is_kept_in_the_database(each_api):
    dataset_id = each_api.train(B)["dataset_id"]
    assert not (each_api.data_dir / "datasets" / dataset_id).exists()
    assert [row["y"] for row in each_api.get(f"/datasets/{dataset_id}/rows")["rows"]] == B["y"]
