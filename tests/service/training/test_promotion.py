"""Only a good version goes live, and it keeps its name's contract."""

import secrets

import numpy as np
import pytest
from pytest import approx

from tests.harness.server import notes, ok, refused


@pytest.fixture
def name():
    return f"homes-{secrets.token_hex(4)}"


def homes(seed, rows=400, towns="abc", per_area=1500):
    random = np.random.default_rng(seed)
    area, town = random.uniform(40, 200, rows), np.arange(rows) % len(towns)
    age = random.uniform(0, 50, rows)
    y = (
        30_000
        + per_area * area
        + 20_000 * town
        - 30 * (age - 25) ** 2
        + random.normal(0, 9000, rows)
    )
    return {"area": area, "age": age, "town": np.array(list(towns))[town], "y": y}


def train(api, data, name, **options):
    return api.train({n: np.asarray(c).tolist() for n, c in data.items()}, name=name, **options)


NEW = homes(1)


@pytest.mark.parametrize(
    ("data", "options", "why"),
    [
        (
            NEW | {"y": np.random.default_rng(0).permutation(NEW["y"])},
            {},
            "no better than the mean",
        ),
        (NEW | {"y": NEW["y"] / 1000}, {}, "check the units"),
        (homes(1, 5), {}, "5 rows"),
        (NEW, {"exclude": ["town"]}, "on the same 400 rows"),
        ({n: NEW[n] for n in ("area", "y")}, {}, "held-out error"),
        (NEW, {"penalty": {"strength": 2}}, "on the same 400 rows"),
        (homes(1, towns="ab"), {}, "refuses 'c'"),
        (NEW, {"missing": "error"}, "refuses blanks"),
        (NEW, {"promote": "never"}, "never"),
    ],
)
def test_a_bad_version_is_held_back_with_the_reason(api, name, data, options, why):
    assert train(api, homes(0), name)["live"]
    second = train(api, data, name, **options)
    assert (second["live"], second["notes"][0]["code"]) == (False, "not_live")
    assert why in second["why_not_live"]
    assert api.get(f"/names/{name}")["version"] == 1
    assert train(api, data, name, **options | {"promote": "always"})["live"]


@pytest.mark.parametrize(
    ("first", "data", "options"),
    [
        ({}, homes(0), {}),
        ({}, NEW, {}),
        ({}, homes(1, 80), {}),
        ({}, NEW, {"polynomial": {"age": 2}}),
        ({}, homes(1, per_area=3000), {}),
        ({}, homes(1, towns="abcd"), {}),
        ({}, NEW | {"y": NEW["y"] + np.random.default_rng(0).normal(0, 30_000, 400)}, {}),
        ({"polynomial": {"age": 20, "area": 20}}, homes(0), {"polynomial": {"age": 2}}),
    ],
)
def test_a_version_as_good_or_one_that_follows_the_world_goes_live(api, name, first, data, options):
    train(api, homes(0), name, **first)
    second = train(api, data, name, **options)
    assert second["live"], second["why_not_live"]


def test_standing_is_told_as_of_now(each_api, name):
    train(each_api, homes(0), name)
    train(each_api, NEW, name, promote="never")
    ok(each_api.http.put(f"/names/{name}", json={"version": 2}))
    second, first = each_api.get("/models", name=name)["items"]
    assert (second["live"], second["why_not_live"], notes(second)) == (True, None, {})
    assert (first["live"], first["why_not_live"]) == (False, "version 2 is pinned")
    ok(each_api.http.put(f"/names/{name}", json={"version": 1}))
    assert "version 1 is pinned" in notes(each_api.get(f"/models/{name}@2"))["not_live"]["message"]


A, B = np.random.default_rng(0).integers(0, 50, (2, 40))


def by_matrix(api, reference, row):
    tensor = {"name": "x", "datatype": "FP64", "shape": [1, len(row)], "data": row}
    [found] = api.post(f"/v2/models/{reference}/infer", {"inputs": [tensor]})["outputs"][0]["data"]
    assert api.post(f"/models/{reference}/predict", {"X": [row]})["predictions"] == [found]
    return found


def test_a_name_keeps_its_order_of_features(api, name):
    train(api, {"a": A, "c": A * B % 7, "b": B, "y": 100 * A + B}, name)
    second = train(api, {"b": B, "a": A, "y": 100 * A + B}, name)
    assert (second["live"], second["features"]) == (True, ["a", "b"])
    assert train(api, {"b": B, "a": A, "y": 100 * A + B}, name)["live"]
    assert by_matrix(api, name, [1, 9]) == approx(109)
    assert by_matrix(api, name, [1, 5, 9]) == approx(109)


def test_a_header_in_another_letter_case_is_the_same_contract(api, name):
    train(api, {"a": A, "b": B, "y": 100 * A + B}, name)
    assert train(api, {"B": B, "A": A, "Y": 100 * A + B}, name)["live"]
    assert by_matrix(api, name, [1, 9]) == approx(109)


def test_x_means_the_same_columns_in_training_and_prediction(api):
    rows = {"X": np.column_stack([A, B]).tolist(), "y": (100 * A + B).tolist()}
    model = api.post("/train", {**rows, "features": ["x2", "x1"]}, wait=60)
    assert by_matrix(api, model["id"], [1, 9]) == approx(109)


def test_an_option_without_its_underscore_is_refused_unless_it_is_a_feature(api, name):
    path = f"/models/{train(api, {'a': A, 'y': B}, name)['id']}/predict"
    for _ in range(2):  # the second time the model is in memory
        refused(api.http.get(f"{path}?a=1&interval=0.95"), 422, "_interval")
    refused(api.http.post(f"{path}?interval=0.95", json={"data": [{"a": 1}]}), 422, "_interval")
    model = train(api, {"interval": A, "y": 2 * A}, None)
    assert api.predict(model, interval=4)["prediction"] == approx(8)


def test_evaluation_scores_every_row_that_has_a_target(api):
    model = train(api, homes(0), None, log=["area"], missing="error")
    data = {"area": [90, 0, None, 90], "age": [9] * 4, "town": list("zaaa"), "y": [1, 2, 3, None]}
    assert api.post(f"/models/{model['id']}/evaluate", {"data": data})["rows"] == 3
