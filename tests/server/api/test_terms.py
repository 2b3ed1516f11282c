"""Curves, pools and `auto_terms`, through a running server."""

import secrets
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from pytest import approx

from tests.harness.server import notes, ok, refused
from tests.harness.shapes import hourly_demand, stores

ROW = {"when": "2024-06-03T08:00:00", "warmth": 15, "weather": "hail", "damp": 50}


def csv_of(data):
    return pl.DataFrame(data).write_csv().encode()


def train(api, data, **options):
    query = {"target": "y", "wait": 100, **options}
    model = ok(api.http.post("/train", params=query, content=csv_of(data), timeout=100))
    assert model["status"] == "ready", model["error"]
    return model


def drawn(api, model, **options):
    answer = api.http.get(f"/models/{model['id']}/plots/effect.svg", params=options)
    assert answer.status_code == 200, answer.text
    return " ".join(ElementTree.fromstring(answer.text).itertext())


@pytest.fixture(scope="module")
def demand(api):
    return train(api, hourly_demand(0, 1500), auto_terms=True, name=f"n{secrets.token_hex(4)}")


def test_the_model_lists_its_choices_and_its_options_train_it_again(api, demand):
    choices = {choice["name"]: choice for choice in demand["search"]["choices"]}
    assert choices["hour(when)"]["gain"] > 0.1
    assert (demand["live"], demand["options"]["auto_terms"]) == (True, False)
    asked = demand["options"] | {"dataset_id": demand["dataset_id"], "name": None}
    assert api.post("/train", asked, wait=100)["coefficients"] == demand["coefficients"]


def test_every_way_to_predict_takes_a_new_level_and_a_new_month(api, demand):
    one = api.predict(demand, **ROW, _interval=0.9, _explain=True)
    assert 0 <= one["lower"] < one["prediction"] < one["upper"]
    assert "unseen_averaged" in notes(one)
    inputs = [
        {"name": n, "shape": [1], "datatype": "BYTES" if str(v) == v else "FP64", "data": [v]}
        for n, v in ROW.items()
    ]
    [output] = api.post(f"/v2/models/{demand['id']}/infer", {"inputs": inputs})["outputs"]
    assert output["data"] == approx([one["prediction"]])


def test_any_features_effect_is_drawn(api, demand):
    assert "predicted y" in drawn(api, demand, feature="warmth")
    assert "rain" in drawn(api, demand, feature="weather")
    assert "weekday(when) = 7" in drawn(api, demand, feature="hour(when)", by="weekday(when)")
    assert "when" in drawn(api, demand, feature="when", by="damp")
    answer = api.http.get(f"/models/{demand['id']}/plots/effect.svg?feature=wind")
    assert refused(answer, 422, "'wind'", "'warmth'") == "unknown_feature"


def test_the_other_plots_and_readings_take_curves_and_pools(api, demand):
    x = np.linspace(0, 6, 200)
    curve = train(api, {"x": x, "y": np.sin(x) + np.sin(99 * x) / 9}, splines="x")
    assert "prediction interval" in api.http.get(f"/models/{curve['id']}/plots/fit.svg").text
    labels = train(api, {"x": x, "y": np.array([*"abc"])[(x % 3).astype(int)]}, splines="x")
    assert "probability of each class" in drawn(api, labels, feature="x")
    only_pool = train(api, stores(0, 5000, 1500)[0], features="store", pooled="store")
    for model in (demand, curve, only_pool):
        for path in ("summary", "features", "history", "plots/fit.svg", "plots/residuals.svg"):
            assert api.http.get(f"/models/{model['id']}/{path}").status_code == 200, path
        for path in ("evaluate", "drift"):
            api.post(f"/models/{model['id']}/{path}", {"dataset_id": model["dataset_id"]})
    for kind in ("surface", "coefficients", "cost"):
        assert api.http.get(f"/models/{demand['id']}/plots/{kind}.svg").status_code == 200


def test_many_levels_are_pooled_and_stay_out_of_the_models_record(api):
    data, effects = stores(0, 60_000, 6000, spread=5)
    model = train(api, data)
    assert "pooled" in notes(model)
    assert len(api.http.get(f"/models/{model['id']}").content) < 5000
    answer = api.predict(model, store="s7", x=0, size=0, _explain=True)
    assert answer["contributions"]["store"] == approx(effects[7], abs=1)
    assert "the commonest 30 of" in drawn(api, model, feature="store")


def test_a_version_that_pools_goes_live_though_it_lacks_a_level(api):
    name, (data, _) = f"n{secrets.token_hex(4)}", stores(0, 2000, 20)
    del data["size"]
    fewer = pl.DataFrame(data).filter(pl.col("store") != "s3").to_dict()
    assert train(api, data, name=name)["live"]
    assert "'s3'" in train(api, fewer, name=name)["why_not_live"]
    assert train(api, fewer, name=name, pooled="store")["why_not_live"] is None
    assert "refuses new values" in train(api, data, name=name)["why_not_live"]
