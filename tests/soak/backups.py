"""Backups taken while datasets are uploaded, trained on and deleted. Each is then restored."""

import itertools
import shutil
import time
from collections import deque

from pytest import approx

from gradserve.service.backups import back_up, restore
from gradserve.service.datasets.preview import read_rows
from gradserve.service.datasets.stored import list_datasets
from gradserve.service.registry.models import list_models
from tests.harness.server import Server, eventually, ok
from tests.soak.clients import client, in_background, line
from tests.store.inside import opened


def under_churn(folder, database_url, backups, storage_url=None):
    slopes, deleted, checked = itertools.count(1), [], 0
    with Server(folder, database_url=database_url, storage_url=storage_url) as server:

        def churn(done):
            own = deque()
            with client(server) as http:
                while not done.is_set():
                    own.append(_upload(http, next(slopes)))
                    if len(own) > 3:
                        paths = own.popleft()
                        assert all(http.delete(path).status_code == 204 for path in paths)
                        deleted.append(paths)
                    time.sleep(0.01)

        with in_background(churn, 2), opened(server) as live:
            for _ in range(backups):
                so_far = len(deleted)
                eventually(lambda so_far=so_far: len(deleted) > so_far, 60, pause=0.001)
                back_up(live, str(folder / "backup"))
                checked += _restore_and_check(folder)
    return {"backups": backups, "datasets checked": checked, "deleted meanwhile": len(deleted)}


def _upload(http, slope):
    dataset = ok(http.post("/datasets", json={"data": line(slope), "name": str(slope)}))["id"]
    model = ok(
        http.post("/train", json={"dataset_id": dataset, "target": "y", "name": f"s{slope}"})
    )
    return f"/models/{model['id']}", f"/datasets/{dataset}"


def _restore_and_check(folder):
    with opened(Server(folder / "restored")) as backend:
        assert not restore(backend, str(folder / "backup")).lost
        datasets = list_datasets(backend, 1000, None).items
        for dataset in datasets:
            rows = read_rows(backend, dataset.id, 0, 10_000).rows
            assert [row["y"] for row in rows] == line(int(dataset.name))["y"]
        for model in list_models(backend, 1000, None, None, None).items:
            assert model.dataset_id in {dataset.id for dataset in datasets}
            assert model.status == "queued" or model.coefficients == {
                "x": approx(int(model.name[1:]))
            }
    for name in ("backup", "restored"):
        shutil.rmtree(folder / name)
    return len(datasets)
