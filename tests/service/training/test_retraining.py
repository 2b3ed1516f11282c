import secrets
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from pytest import approx

from tests.harness.server import notes, ok, refused


def week(seed, rows=50, slope=2.0):
    x, z, noise = np.random.default_rng(seed).normal(size=(3, rows))
    return pl.DataFrame({"x": x, "z": z, "y": 10 + slope * x + 0.3 * noise})


def retrain(api, reference, table=None, headers=None, **params):
    content, params = (table is not None and table.write_csv()) or b"", {"wait": 60, **params}
    path = f"/models/{reference}/retrain"
    return api.http.post(path, content=content, params=params, headers=headers)


@pytest.fixture
def name():
    return f"weekly-{secrets.token_hex(4)}"


def first_version(api, name, **options):
    return api.train(week(0, 200).to_dicts(), name=name, **options)


def test_the_next_version_has_all_rows_and_tells_how_the_old_one_did(each_api, name):
    old, new_rows = first_version(each_api, name, exclude=["z"]), week(1, slope=2.2)
    new = ok(retrain(each_api, name, new_rows))
    every = pl.concat([week(0, 200), new_rows])
    slope, intercept = np.polyfit(every["x"], every["y"], 1)
    assert (new["intercept"], new["coefficients"]) == (approx(intercept), approx({"x": slope}))
    assert (new["version"], new["live"], new["options"]) == (2, True, old["options"])
    misses = new_rows["y"] - old["intercept"] - old["coefficients"]["x"] * new_rows["x"]
    previous = new["previous"]
    assert (previous["model_id"], previous["rows"]) == (old["id"], 50)
    assert previous["rmse"] == approx((misses**2).mean() ** 0.5)
    assert each_api.get(f"/datasets/{new['dataset_id']}")["appended_to"] == old["dataset_id"]


def test_new_rows_may_come_in_any_form(api, name):
    model, new = first_version(api, name), week(1, 10)
    alone = api.post("/datasets", {"data": new.to_dicts()})["id"]
    forms = [
        lambda: {"data": new.to_dicts()},
        lambda: {"X": new.drop("y").rows(), "y": new["y"].to_list()},
        lambda: {"dataset_id": alone},
        lambda: {"dataset_id": after(model["dataset_id"])},
    ]

    def after(old):
        return api.post("/datasets", {"data": new.to_dicts()}, append_to=old)["id"]

    for number, form in enumerate(forms, 1):
        model = api.post(f"/models/{name}/retrain", form(), wait=60)
        assert (model["metrics"]["rows"], model["previous"]["rows"]) == (200 + 10 * number, 10)
    for overlapping in (model["dataset_id"], after(alone)):
        answer = api.http.post(f"/models/{name}/retrain", json={"dataset_id": overlapping})
        assert refused(answer, 409) == "rows_overlap"


def test_options_may_be_changed_or_reset_and_a_way_past_the_gate_is_not_kept(api, name):
    start = {"model": api.train(week(0).to_dicts())["id"]}
    first_version(api, name, penalty={"strength": 1e-6}, seed=7, promote="always", init=start)
    api.http.delete(f"/models/{start['model']}")
    second = ok(retrain(api, name, week(1), exclude="z", penalty=""))
    kept = {"exclude": ["z"], "penalty": None, "seed": 7, "promote": "auto", "init": "random"}
    assert second["options"].items() >= kept.items()
    third = api.post(f"/models/{name}/retrain", {"seed": None}, wait=60)
    assert third["options"] == second["options"] | {"seed": 0}
    assert (third["dataset_id"], third["previous"]) == (second["dataset_id"], None)
    fourth = api.post(f"/models/{name}/retrain", {"penalty": {"strength": 1e-6}}, wait=60)
    assert fourth["penalty"]["strength"] == 1e-6


def test_a_refusal_stores_nothing(api, name):
    old, datasets = first_version(api, name), api.get("/datasets", limit=1)
    refused(retrain(api, name), 422, "Send new rows")
    refused(retrain(api, name, week(1).drop("z")), 422, "'z'")
    refused(retrain(api, name, week(1), log="x"), 422, "'x'")
    refused(retrain(api, name, week(1), learning_rat=1), 422, "learning_rat")
    refused(api.http.post(f"/models/{name}/retrain", json={"learning_rat": 1}), 422, "learning_rat")
    refused(retrain(api, "absent", week(1)), 404, "'absent'")
    assert (api.get("/datasets", limit=1), api.get(f"/models/{name}")) == (datasets, old)
    api.http.delete(f"/datasets/{old['dataset_id']}")
    refused(retrain(api, name, week(1)), 404, "was deleted")


def test_a_retry_adds_the_rows_once(api, name):
    first_version(api, name)
    other, key = api.train(week(0).to_dicts())["id"], {"Idempotency-Key": secrets.token_hex()}
    first, again = (ok(retrain(api, name, week(1), key)) for _ in range(2))
    assert (first, first["metrics"]["rows"]) == (again, 250)
    assert refused(retrain(api, other, week(1), key), 422) == "idempotency_key_reused"


def test_retrains_at_once_keep_each_others_rows(each_api, name):
    first_version(each_api, name)
    with ThreadPoolExecutor(6) as pool:
        new = list(pool.map(lambda n: ok(retrain(each_api, name, week(n, 2**n))), range(1, 7)))
    assert sorted(model["version"] for model in new) == [2, 3, 4, 5, 6, 7]
    assert each_api.get(f"/models/{name}")["metrics"]["rows"] == 200 + 126


def test_an_outdated_version_is_retrained_only_after_a_rollback(api, name):
    old = first_version(api, name)
    ok(retrain(api, old["id"], week(1)))
    for reference in (old["id"], f"{name}@1"):
        assert refused(retrain(api, reference, week(2)), 409, f"{name}@2") == "newer_rows"
    ok(api.http.put(f"/names/{name}", json={"version": 1}))
    third = ok(retrain(api, f"{name}@1", week(2, 30)))
    assert (third["metrics"]["rows"], third["live"]) == (230, False)
    assert f"{name}@2" in notes(third)["rows_left_out"]["message"]
    assert ok(retrain(api, name, week(3, 5)))["metrics"]["rows"] == 235


def test_bad_rows_are_held_back_and_spoil_no_later_version(api, name):
    first_version(api, name)
    bad = ok(retrain(api, name, week(1).with_columns(pl.col("y") * 1000)))
    assert not bad["live"]
    assert bad["previous"]["rmse"] > 5000
    good = ok(retrain(api, name, week(2, 30)))
    assert (good["live"], good["metrics"]["rows"]) == (True, 230)
    assert notes(good)["rows_left_out"]["severity"] == "warning"
    assert "rows_left_out" not in notes(ok(retrain(api, name, week(3))))


def test_the_rows_of_a_deleted_version_are_left_out_with_a_warning(api, name):
    first_version(api, name)
    ok(retrain(api, name, week(1)))
    assert api.http.delete(f"/models/{name}@2").status_code == 204
    third = ok(retrain(api, name, week(2, 30)))
    assert third["metrics"]["rows"] == 230
    assert f"{name}@2" in notes(third)["rows_left_out"]["message"]
    assert "rows_left_out" not in notes(ok(retrain(api, name, week(3))))


def test_rows_with_no_outcome_and_a_failed_model_give_no_report(api):
    failed = api.train(week(0).to_dicts(), learning_rate=100)
    mended = ok(retrain(api, failed["id"], week(1), learning_rate="auto"))
    blank = ok(retrain(api, mended["id"], week(2).with_columns(y=None)))
    for model in (mended, blank):
        assert (model["metrics"]["rows"], model["previous"]) == (100, None)
