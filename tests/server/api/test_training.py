"""POST /train in all its forms, and the life of a job."""

import json

import pytest
from pytest import approx

from tests.harness.server import eventually, ok, refused
from tests.harness.tables import B, estimates

CSV = b"x,y\n1,2\n2,4\n3,5\n4,4\n5,5\n"
ENDLESS = {"data": B, "target": "y", "max_iterations": 10_000_000, "tolerance": 0}
RECORDS = [{"x": x, "y": y} for x, y in zip(*B.values(), strict=True)]
AS_CURL = {"Content-Type": "application/x-www-form-urlencoded"}


@pytest.mark.parametrize(
    "request_",
    [
        {"json": {"data": B, "target": "y"}},
        {"json": {"data": RECORDS, "target": "y"}},
        {"json": {"X": [[x] for x in B["x"]], "y": B["y"]}},
        {"content": json.dumps({"target": "y", "data": B}), "headers": AS_CURL},
        {"files": {"file": CSV}, "data": {"target": "y", "features": '["x"]', "cv_folds": "0"}},
        {"files": {"file": json.dumps(RECORDS).encode()}, "data": {"target": "y", "features": "x"}},
        {"content": "\n".join(map(json.dumps, RECORDS)), "params": {"target": "y"}},
        {"content": CSV.replace(b",", b"|"), "params": {"target": "y", "separator": "|"}},
    ],
)
def test_every_form_gives_the_same_fit(each_api, request_):
    response = each_api.http.post("/train", **request_)
    assert (response.status_code, response.json()["status"]) == (202, "queued")
    assert estimates(each_api.get(response.headers["location"], wait=60)) == approx([2.2, 0.6])


@pytest.mark.parametrize(
    "request_",
    [
        {"content": CSV, "headers": AS_CURL},
        {"files": {"file": CSV}},
        {"json": {"data": B}},
        {"json": RECORDS},
        {"content": json.dumps({"data": B}), "headers": AS_CURL},
    ],
)
def test_a_dataset_is_stored_read_trained_on_and_deleted(each_api, request_):
    created = each_api.http.post("/datasets", **request_)
    path = created.headers["location"]
    assert (created.status_code, created.json()["rows"]) == (201, 5)
    assert each_api.get(path) == created.json()
    assert each_api.get(f"{path}/rows", offset=1, limit=2)["rows"] == RECORDS[1:3]
    model = each_api.train(dataset_id=created.json()["id"])
    assert each_api.http.delete(path).status_code == 204
    refused(each_api.http.get(path), 404)
    assert each_api.predict(model, x=3)["prediction"] == approx(4)


def test_rows_show_each_type_as_understood(api):
    content = b"zip;sold;price\n02134;31.01.2024;1.234,5\n10001;;?\n"
    dataset = ok(api.http.post("/datasets", content=content))
    assert [column["type"] for column in dataset["columns"]] == ["category", "date", "number"]
    assert api.get(f"/datasets/{dataset['id']}/rows")["rows"] == [
        {"zip": "02134", "sold": "2024-01-31", "price": 1234.5},
        {"zip": "10001", "sold": None, "price": None},
    ]


@pytest.mark.parametrize("types", ['{"x": "category"}', "x:category"])
def test_overrides_come_in_the_query(api, types):
    dataset = ok(
        api.http.post("/datasets", content=CSV, params={"types": types, "missing_values": 5})
    )
    assert [(c["type"], c["missing"]) for c in dataset["columns"]] == [
        ("category", 1),
        ("number", 2),
    ]


@pytest.mark.parametrize(
    ("body", "word"),
    [
        ('{"data": {"x": [1, 1e999], "y": [1, 2]}, "target": "y"}', ""),
        ('{"data": {"x": [1, NaN], "y": [1, 2]}, "target": "y"}', ""),
        ('{"data": [{"x": [1], "y": 2}], "target": "y"}', "'x'"),
        ('{"data": [], "target": "y"}', "rows"),
        ('{"data": 5, "target": "y"}', "data"),
        ('{"X": [[1], [2, 3]], "y": [1, 2]}', "Row 2"),
        ('{"X": [[1], [2]], "y": [1]}', "y has 1"),
        ('{"target": "y"}', "dataset_id"),
        (json.dumps({"data": B}), "target"),
        (json.dumps({"data": B, "target": "y", "learnig_rate": 1}), "learnig_rate"),
        (json.dumps({"data": B, "target": "y", "learning_rate": -1}), "learning_rate"),
        (json.dumps({"data": B, "target": "y", "max_iterations": True}), "max_iterations"),
        (json.dumps({"data": B, "target": "y", "init": {"intercept": 1e300}}), "init"),
    ],
)
def test_a_bad_request_is_refused_and_spoils_nothing(each_api, body, word):
    response = each_api.http.post(
        "/train", content=body, headers={"Content-Type": "application/json"}
    )
    refused(response, 422, word)
    assert "items" in each_api.get("/models")
    assert "items" in each_api.get("/datasets")


@pytest.mark.parametrize("path", ["/models/nobody", "/models/a%00b", "/datasets/none", "/nowhere"])
def test_the_unknown_is_a_404(each_api, path):
    refused(each_api.http.get(path), 404)


def test_a_running_job_is_watched_and_cancelled(each_api):
    response = each_api.http.post("/train?wait=0.05", json=ENDLESS)
    path = response.headers["location"]
    assert response.status_code == 202
    eventually(lambda: each_api.get(f"{path}/history")["cost"])
    assert each_api.get(path)["status"] == "training"
    refused(each_api.http.get(f"{path}/predict?x=1"), 409, "training")
    refused(each_api.http.delete(f"/datasets/{response.json()['dataset_id']}"), 409)
    assert each_api.post(f"{path}/cancel")["status"] == "cancelled"
    finished = each_api.train(B)  # so the worker is free again
    refused(each_api.http.post(f"/models/{finished['id']}/cancel"), 409, "ready")


def test_events_give_the_progress_every_cost_and_the_end(each_api):
    path = f"/models/{each_api.post('/train', {**ENDLESS, 'max_iterations': 9000})['id']}"
    events = [block.split("\n") for block in each_api.http.get(f"{path}/events").text.split("\n\n")]
    events = [(e[0].removeprefix("event: "), json.loads(e[1][6:])) for e in events if e[0]]
    costs = [data["cost"] for name, data in events if name == "cost"]
    assert (events[0][0], events[-1]) == ("progress", ("end", each_api.get(path)))
    assert costs == each_api.get(f"{path}/history")["cost"]


def test_a_deleted_model_is_gone_at_once(each_api):
    model = each_api.train(B)
    each_api.predict(model, x=1)
    assert each_api.http.delete(f"/models/{model['id']}").status_code == 204
    for tail in ("", "/predict?x=1", "/history", "/summary"):
        refused(each_api.http.get(f"/models/{model['id']}{tail}"), 404)


def test_lists_page_from_the_newest(each_api):
    made = [each_api.train(B, name="paged")["id"] for _ in range(3)]
    first = each_api.get("/models", name="paged", limit=2)
    rest = each_api.get("/models", name="paged", limit=2, cursor=first["next"])
    assert [model["id"] for model in first["items"] + rest["items"]] == made[::-1]
    assert rest["next"] is None


def test_a_models_options_train_it_again(api):
    model = api.train(B, scaling="none", learning_rate=0.01, max_iterations=7, seed=4)
    again = api.post("/train", {**model["options"], "dataset_id": model["dataset_id"]}, wait=60)
    assert again["coefficients"] == model["coefficients"]


def test_a_table_that_curl_stripped_of_its_line_ends_is_refused(api):
    response = api.http.post("/datasets", content=CSV.replace(b"\n", b""), headers=AS_CURL)
    refused(response, 422, "--data-binary")
