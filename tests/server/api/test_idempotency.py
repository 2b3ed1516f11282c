import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.server import ok, refused
from tests.harness.tables import B

CSV = b"x,y\n" + b"1,2\n2,4\n3,5\n" * 3000  # enough for a file in storage


@pytest.fixture
def key():
    return {"Idempotency-Key": secrets.token_hex()}


def at_once(server, path, key, **request):
    with ThreadPoolExecutor(12) as pool:
        answers = pool.map(lambda _: server.http.post(path, headers=key, **request), range(12))
        return {ok(answer)["id"] for answer in answers}


def folders(server):
    return {path.name for path in server.data_dir.glob("datasets/*")}


def test_concurrent_retries_make_one_model_one_version_and_one_dataset(each_api, key):
    name, before = f"n{secrets.token_hex(4)}", folders(each_api)
    form = {"files": {"file": CSV}, "data": {"target": "y", "name": name}}
    [model_id] = at_once(each_api, "/train", key, **form)
    [model] = each_api.get("/models", name=name)["items"]
    assert (model["id"], model["version"]) == (model_id, 1)
    assert folders(each_api) - before == {model["dataset_id"]}
    assert each_api.train(B, name=name)["version"] == 2


def test_concurrent_retries_on_a_stored_dataset_make_one_model(each_api, key):
    request = {"dataset_id": each_api.post("/datasets", {"data": B})["id"], "target": "y"}
    assert len(at_once(each_api, "/train", key, json=request)) == 1


def test_concurrent_retries_of_an_upload_make_one_dataset(each_api, key):
    before = folders(each_api)
    assert at_once(each_api, "/datasets", key, content=CSV) == folders(each_api) - before
    assert len(folders(each_api) - before) == 1


@pytest.mark.parametrize(("query", "body"), [("target=x", CSV), ("target=y", CSV + b"4,4\n")])
def test_a_key_is_refused_with_another_request(each_api, key, query, body):
    first = ok(each_api.http.post("/train?target=y", content=CSV, headers=key))
    other = each_api.http.post(f"/train?{query}", content=body, headers=key)
    assert refused(other, 422, "Idempotency-Key") == "idempotency_key_reused"
    again = ok(each_api.http.post("/train?target=y&wait=60", content=CSV, headers=key))
    assert (again["id"], again["status"]) == (first["id"], "ready")


def test_a_refused_request_or_a_delete_frees_its_key(each_api, key):
    refused(each_api.http.post("/datasets", content=b"", headers=key), 422)
    first = ok(each_api.http.post("/datasets", content=CSV, headers=key))
    each_api.http.delete(f"/datasets/{first['id']}")
    assert ok(each_api.http.post("/datasets", content=CSV, headers=key))["id"] != first["id"]


def test_a_key_may_be_any_255_bytes(each_api):
    key = secrets.token_hex(5).encode() + b"'\xff" * 122 + b"%"
    assert len(at_once(each_api, "/datasets", {"Idempotency-Key": key}, content=CSV)) == 1
    too_long = {"Idempotency-Key": key + b"x"}
    refused(each_api.http.post("/datasets", content=CSV, headers=too_long), 422, "255")
