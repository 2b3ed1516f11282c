import psutil

from tests.harness.server import ENDLESS, Server, eventually, refused
from tests.harness.tables import B, columns, problem
from tests.store.inside import job_row


def test_a_cancel_frees_the_worker_and_the_dataset(each_api):
    running, queued = each_api.submit(B, **ENDLESS), each_api.submit(B, **ENDLESS)
    eventually(lambda: each_api.get(f"/models/{running['id']}/history")["cost"])
    for model in (queued, running):
        dataset = f"/datasets/{model['dataset_id']}"
        assert refused(each_api.http.delete(dataset), 409, model["id"]) == "dataset_in_use"
        assert each_api.post(f"/models/{model['id']}/cancel")["status"] == "cancelled"
        assert each_api.http.delete(dataset).status_code == 204
    assert each_api.train(B)["status"] == "ready"
    assert each_api.ended(running)["status"] == "cancelled"
    assert not each_api.logged("job started", model_id=queued["id"])


def test_deleting_a_running_job_frees_the_worker(each_api):
    model = each_api.submit(B, **ENDLESS)
    eventually(lambda: each_api.logged("job started", model_id=model["id"]))
    assert each_api.http.delete(f"/models/{model['id']}").status_code == 204
    assert each_api.train(B)["status"] == "ready"
    refused(each_api.http.get(f"/models/{model['id']}"), 404)


def test_a_job_fails_at_its_time_limit(tmp_path):
    with Server(tmp_path, job_seconds=2) as server:
        error = server.train(B, **ENDLESS)["error"]
        assert error["code"] == "timed_out"
        assert "GRADSERVE_JOB_SECONDS" in error["detail"]
        assert server.train(B)["status"] == "ready"


def test_a_cancel_ends_a_long_computation_that_never_reports(tmp_path):
    x, y = problem(0, rows=2600, features=120)
    polynomial = {f"x{number}": 20 for number in range(1, 121)}
    with Server(tmp_path) as server:
        model = server.submit(columns(x, y), polynomial=polynomial, cv_folds=10)
        eventually(lambda: job_row(server, model).progress > 0)
        server.post(f"/models/{model['id']}/cancel")
        assert server.train(B)["status"] == "ready"
        worker = psutil.Process(server.logged("worker started")[0]["pid"])
        eventually(lambda: worker.cpu_percent(0.5) < 5 and worker.memory_info().rss < 250e6, 60)
        assert server.train(B)["status"] == "ready"
        assert not server.logged("process ended")
