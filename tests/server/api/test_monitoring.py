import json

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.harness.server import ENDLESS, Server, eventually, ok
from tests.harness.tables import B

AWKWARD = '../../x"\r\nSet-Cookie: a=1\n{"event":"forged"}\x00\x1b[0m é✓'


def test_a_request_and_its_job_can_be_followed_through_the_log(api):
    answer = api.http.post("/train?wait=60", json={"data": B, "target": "y"})
    request_id, model_id = answer.headers["x-request-id"], answer.json()["id"]
    [entry] = eventually(lambda: api.logged("request", request_id=request_id))
    assert entry.items() >= {"model_id": model_id, "path": "/train", "status": 200}.items()
    assert eventually(lambda: api.logged("job ended", model_id=model_id, outcome="ready"))


@pytest.mark.parametrize(
    ("given", "kept"), [("trace-1.a", True), ('a"b', False), ("a" * 65, False)]
)
def test_a_callers_request_id_is_kept_if_it_is_plain(api, given, kept):
    answer = api.http.get("/health", headers={"X-Request-Id": given})
    assert (answer.headers["x-request-id"] == given) is kept


def test_users_text_stays_text_in_headers_logs_and_paths(each_api):
    rows = {AWKWARD: [1, 2, 3, 4, 5, 7], "g": [AWKWARD, "b"] * 3, "y": [2, 4, 5, 4, 5, 8]}
    dataset = each_api.post("/datasets", {"data": rows, "name": AWKWARD})
    model = each_api.train(dataset_id=dataset["id"])
    assert (dataset["name"], model["status"]) == (AWKWARD, "ready")
    column = model["features"][0].replace('"', '""')
    scored = each_api.http.post(
        f"/models/{model['id']}/predict",
        files={"file": (AWKWARD, f'"{column}",g\n99,"new\r\nX: 1"\n99,b\n'.encode())},
    )
    assert scored.status_code == 200, scored.text
    assert json.loads(scored.headers["gradserve-notes"])
    assert not {"set-cookie", "x"} & set(scored.headers)
    upload = ok(each_api.http.post("/datasets", files={"file": ("../../up.csv", b"x\n1\n")}))
    assert upload["name"] == "../../up.csv"
    assert not list(each_api.folder.parent.rglob("up.csv"))
    each_api.http.get('/models/%0a{"event":"forged"}%0a', headers={"X-Request-Id": "awkward"})
    eventually(lambda: each_api.logged("request", request_id="awkward"))
    assert "forged" not in {json.loads(line)["event"] for line in each_api.log.split("\n")[:-1]}


def test_metrics_add_up_over_processes_and_outlive_them(tmp_path, database_url):
    def fresh(path):
        return httpx.get(server.url + path, trust_env=False, timeout=60, verify=False)

    with Server(tmp_path, "--processes", 2, database_url=database_url) as server:
        server.train(B)
        assert server.train(B, learning_rate=50)["status"] == "failed"
        for _ in range(3):
            server.submit(B, **ENDLESS)
        eventually(lambda: len(server.logged("job started")) == 3)
        first = psutil.Process(server.process.pid)
        [second] = [child for child in first.children() if "api" in child.cmdline()]
        for resting in (first, second):  # so that the other one answers
            resting.suspend()
            assert all(fresh(f"/nothing/{number}").status_code == 404 for number in range(5))
            resting.resume()
        eventually(lambda: len(server.logged("request", status=404)) == 10)
        second.kill()
        text = fresh("/metrics").text
        assert list(text_string_to_metric_families(text))
        expected = {
            'gradserve_requests_total{method="GET",route="other",status="404"}': 10,
            'gradserve_request_seconds_count{method="POST",route="/train"}': 5,
            'gradserve_queue_depth{kind="training"}': 2,
            'gradserve_jobs_running{kind="training"}': 1,
            'gradserve_jobs_total{kind="training",outcome="ready"}': 1,
            'gradserve_jobs_total{kind="training",outcome="diverged"}': 1,
            'gradserve_job_failures_total{kind="training"}': 1,
            'gradserve_job_seconds_count{kind="training"}': 2,
        }
        assert [line for line, n in expected.items() if f"{line} {n}.0\n" not in text] == []
        assert server.stop() == 0


def test_metrics_name_routes_and_never_what_users_sent(api):
    model = api.train(B)
    for _ in range(3):
        api.predict(model, x=1)
    api.http.get(f"/models/{model['id']}/history")
    api.http.request("PURGE", "/models")
    names = " ".join(api.metrics())
    assert 'route="/models/{id}/predict"' in names
    assert 'route="/models/{id}/history"' in names
    assert model["id"] not in names
    assert "PURGE" not in names
