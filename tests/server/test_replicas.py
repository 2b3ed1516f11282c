"""Two API processes and a worker that share Postgres and S3, and no disk."""

import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from pytest import approx

from tests.harness.s3 import BUCKET, S3
from tests.harness.server import Gradserve, Server, ok, refused
from tests.harness.tables import FILED, B


@pytest.fixture(scope="module")
def site(tmp_path_factory, postgres):
    folder = tmp_path_factory.mktemp("replicas")
    with ExitStack() as stack:
        s3 = stack.enter_context(S3(folder / "s3"))
        shared = {"database_url": postgres.new_database(), "storage_url": f"s3://{BUCKET}/data"}
        worker = stack.enter_context(Gradserve(folder / "worker", "worker", **shared, **s3.aws))
        one, other = (
            stack.enter_context(Server(folder / name, "--workers", 0, **shared, **s3.aws))
            for name in ("one", "other")
        )
        yield SimpleNamespace(s3=s3, worker=worker, one=one, other=other)


def after_a_second_of(ask):
    """The first answer that was asked for a second from now. Asking meanwhile keeps caches warm."""
    deadline = time.monotonic() + 1
    while time.monotonic() < deadline:
        ask()
    return ask()


def test_any_replica_serves_what_another_received(site):
    dataset = site.one.post("/datasets", {"data": FILED})
    url = f"/datasets/{dataset['id']}"
    assert site.other.get(f"{url}/rows")["rows"][2] == {"x": 3, "y": 5}
    model = site.other.train(dataset_id=dataset["id"])
    assert site.one.predict(model, x=10)["prediction"] == approx(8.2)
    scores = site.one.post(f"/models/{model['id']}/evaluate", {"dataset_id": dataset["id"]})
    assert scores["rmse"] == approx((2.4 / 5) ** 0.5)
    for process in (site.one, site.other, site.worker):
        assert [path for path in process.data_dir.rglob("*") if path.is_file()] == []

    assert site.other.http.delete(url).status_code == 204
    refused(site.one.http.get(url), 404)
    assert site.s3.keys(f"data/datasets/{dataset['id']}") == []


def test_a_delete_reaches_the_other_replica_within_a_second(site):
    model = site.one.train(B)
    assert site.other.predict(model, x=0)["prediction"] == approx(2.2)
    assert site.one.http.delete(f"/models/{model['id']}").status_code == 204
    answer = after_a_second_of(lambda: site.other.http.get(f"/models/{model['id']}/predict?x=0"))
    refused(answer, 404)


def test_a_change_of_live_version_reaches_the_other_replica_within_a_second(site):
    def live():
        return site.other.get("/models/rent/predict", x=1)["model_id"]

    first = site.one.train(B, name="rent")
    assert live() == first["id"]
    second = site.one.train(B, name="rent")
    assert after_a_second_of(live) == second["id"]
    ok(site.one.http.put("/names/rent", json={"version": 1}))
    assert after_a_second_of(live) == first["id"]


def test_a_backup_goes_from_s3_to_s3_and_back_to_a_folder(site, tmp_path):
    dataset = site.one.post("/datasets", {"data": FILED})
    backup = f"s3://{BUCKET}/backup"
    assert Gradserve(tmp_path / "old", "backup", backup, **site.one.settings).run() == 0
    assert Gradserve(tmp_path, "restore", backup, **site.s3.aws).run() == 0
    with Server(tmp_path, "--workers", 0) as restored:
        assert restored.get(f"/datasets/{dataset['id']}/rows")["rows"][2] == {"x": 3, "y": 5}


def test_a_silent_store_fails_the_readiness_check_before_a_probe_gives_up(site):
    with site.s3.frozen():
        assert refused(site.one.http.get("/ready", timeout=10), 503) == "storage_unavailable"
    assert site.one.get("/ready") == {"status": "ok"}


def test_a_store_that_is_gone_gives_retries_and_then_a_clear_failure(site):
    """Last in the module, since the store takes long to come back."""
    earlier = site.one.train(B)
    dataset = site.one.post("/datasets", {"data": FILED})
    site.s3.kill()
    model = site.one.submit(dataset_id=dataset["id"])
    refused(site.one.http.get("/ready", timeout=10), 503, "Storage")
    refused(site.one.http.post("/datasets", json={"data": FILED}), 503, "Storage")
    assert site.other.predict(earlier, x=0)["prediction"] == approx(2.2)
    model = site.one.ended(model)
    assert (model["status"], model["error"]["code"]) == ("failed", "storage_unavailable")
    assert len(site.worker.logged("job will retry", model_id=model["id"])) == 2
