"""Names, versions, and which of them is live."""

import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest
from pytest import approx

from tests.harness.server import notes, ok, refused


@pytest.fixture
def name():
    return f"rent-{secrets.token_hex(4)}"


def line(slope, **more):
    return {"x": [1, 2, 3, 4], **more, "y": [slope * x for x in (1, 2, 3, 4)]}


def slope_of(api, reference):
    return round(api.get(f"/models/{reference}/predict", x=1, z=0)["prediction"], 6)


def pin(api, name, version):
    return api.http.put(f"/names/{name}", json={"version": version})


def test_the_newest_is_live_until_one_is_pinned(each_api, name):
    versions = [each_api.train(line(slope), name=name)["version"] for slope in (1, 2)]
    assert (versions, slope_of(each_api, name), slope_of(each_api, f"{name}@1")) == ([1, 2], 2, 1)
    assert ok(pin(each_api, name, 1))["pinned"]
    assert "pinned" in notes(each_api.train(line(3), name=name))["not_live"]["message"]
    assert slope_of(each_api, name) == 1
    refused(each_api.http.delete(f"/models/{name}@1"), 409, "pinned")
    assert ok(pin(each_api, name, None))["version"] == 3
    assert slope_of(each_api, name) == 3


@pytest.mark.parametrize(
    ("data", "options", "why"),
    [
        (line(2), {"max_iterations": 1}, "converge"),
        (line(2), {"learning_rate": 100}, None),
        (line(2, z=[0, 1, 0, 0]), {}, "'z'"),
        (line(2), {"target": "x"}, "'y'"),
    ],
)
def test_a_version_that_could_harm_callers_does_not_go_live(each_api, name, data, options, why):
    each_api.train(line(1), name=name)
    second = each_api.train(data, name=name, **options)
    assert slope_of(each_api, name) == 1
    assert second["status"] == "failed" or why in notes(second)["not_live"]["message"]


def test_unpinning_keeps_a_change_of_features_that_pinning_accepted(api, name):
    api.train(line(1), name=name)
    api.train(line(2, z=[0, 1, 0, 0]), name=name)
    ok(pin(api, name, 2))
    assert ok(pin(api, name, None))["version"] == 2


def test_a_name_with_no_live_version_does_not_predict(api, name):
    api.train(line(1), name=name, max_iterations=1)
    refused(api.http.get(f"/models/{name}/predict?x=1"), 409, f"{name}@1")
    refused(pin(api, name, 2), 404)


def test_deleting_the_live_version_rolls_back_and_its_number_is_not_reused(each_api, name):
    for slope in (1, 2):
        each_api.train(line(slope), name=name)
    assert slope_of(each_api, name) == 2
    refused(each_api.http.delete(f"/models/{name}"), 422, f"{name}@2")
    assert each_api.http.delete(f"/models/{name}@2").status_code == 204
    assert slope_of(each_api, name) == 1
    assert each_api.train(line(3), name=name)["version"] == 3


def test_retraining_never_interrupts_predictions(each_api, name):
    each_api.train(line(1), name=name)
    with ThreadPoolExecutor(1) as pool:
        rounds = [(slope, 100 if slope % 3 == 0 else "auto") for slope in range(2, 12)]
        trained = pool.submit(
            lambda: [each_api.train(line(s), name=name, learning_rate=r) for s, r in rounds]
        )
        seen = [slope_of(each_api, name)]
        while not trained.done():
            seen.append(slope_of(each_api, name))
    assert seen == sorted(seen)
    assert not {3, 6, 9} & set(seen)
    assert slope_of(each_api, name) == approx(11)
