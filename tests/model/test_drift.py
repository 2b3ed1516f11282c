import json

import numpy as np
import polars as pl
import pytest
from scipy.stats import ks_2samp

from gradserve.model.drift import counts_of, drift_of
from tests.harness.fits import fitted
from tests.harness.server import notes, ok, refused
from tests.harness.sources import days, long_tailed, mixed, patients, shops

col = pl.col


def trained(table, **options):
    return fitted(table.to_dict(), **options).model


def drift(model, table):
    return drift_of("m", model.distributions, counts_of(model, model.distributions, table), [])


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def model():
    return trained(mixed(np.random.default_rng(1), 3000))


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (mixed, {}),
        (mixed, {"missing": "drop"}),
        (long_tailed, {"features": ["store", "x"]}),
        (patients, {}),
        (days, {"date_parts": {"day": ["month", "weekday"]}}),
    ],
)
def test_fresh_rows_from_the_same_source_raise_no_alarm(random, source, options):
    models = [trained(source(random, rows), **options) for rows in (200, 200, 1000, 7000)]
    sizes = (1, 5, 30, 30, 300, 300, 5000)
    alarms = [drift(m, source(random, n, later=True)).notes for m in models for n in sizes]
    assert not any(alarms)


@pytest.mark.parametrize("count", [2, 3, 5, 7])
def test_the_rows_of_one_of_a_few_shops_are_no_drift_but_a_change_in_them_is(random, count):
    for traits in random.normal(size=(5, count, 3)):
        model, one = trained(shops(random, 1000, traits)), shops(random, 300, traits[:1])
        assert not drift(model, one).notes
        assert drift(model, one.with_columns(col("rain") + 2)).drifted == ["rain"]


def test_a_shops_rows_are_alike_though_customers_are_what_is_held_out(random):
    traits = random.normal(size=(5, 3))
    model = trained(shops(random, 1000, traits).with_columns(user_id=pl.int_range(1000) // 4))
    assert not drift(model, shops(random, 300, traits[:1])).notes


@pytest.mark.parametrize("rows", [50, 5000])
@pytest.mark.parametrize(
    "change",
    [
        col("area") * 1.5,
        pl.lit(100.0).alias("area"),  # stuck at its mean
        col("skewed") * 20,
        col("rooms") + 3,
        pl.lit(None, pl.Float64).alias("gappy"),
        col("town").replace("t0", "t3"),
        col("town").replace("t0", "elsewhere"),
    ],
    ids=str,
)
def test_the_one_feature_that_moved_is_named(model, random, change, rows):
    found = drift(model, mixed(random, rows).with_columns(change))
    assert found.drifted == [change.meta.output_name()] == found.notes[0].columns


def test_a_move_that_is_certain_but_slight_is_no_drift(model, random):
    assert not drift(model, mixed(random, 200_000).with_columns(col("area") + 2)).notes


def test_the_figures_are_those_of_the_rows_and_the_worst_comes_first(random):
    old = mixed(random, 3000)
    new = mixed(random, 2000).with_columns(
        col("area") * 1.2, col("town").replace("t0", "new"), col("gappy") + 10
    )
    found = drift(trained(old), new)
    area, town, gappy = (found.features[name] for name in ("area", "town", "gappy"))
    assert found.drifted == ["gappy", "town", "area"]
    assert area.distance == pytest.approx(ks_2samp(old["area"], new["area"]).statistic, abs=0.02)
    assert (area.mean, area.training_mean) == pytest.approx(
        (new["area"].mean(), old["area"].mean())
    )
    inside = new["area"].is_between(old["area"].min(), old["area"].max())
    assert area.out_of_range == pytest.approx(1 - inside.mean())
    assert town.unseen == pytest.approx((new["town"] == "new").mean())
    assert gappy.blank == pytest.approx(new["gappy"].is_null().mean())
    assert gappy.out_of_range == pytest.approx(1 - gappy.blank)
    assert found.prediction.drifted


def test_time_may_advance_but_neither_go_back_nor_hide_another_change(random):
    model, later = trained(days(random, 2000)), days(random, 300, later=True)
    found = drift(model, later)
    assert (found.drifted, found.features["day"].out_of_range) == ([], 1)
    assert not found.prediction.drifted
    assert found.prediction.mean > found.prediction.training_mean + 10
    assert drift(model, later.with_columns(col("day").dt.offset_by("-50y"))).drifted == ["day"]
    assert drift(model, later.with_columns(col("price") * 1.5)).drifted == ["price"]


def test_a_number_that_is_the_time_may_advance_too(random):
    old, new = (days(random, 500, n).with_columns(col("day").dt.epoch("d")) for n in (0, 1))
    model = trained(old, validation={"time": "day"})
    assert not drift(model, new.cast({"day": pl.Float64})).notes


def test_a_change_between_features_shows_in_the_prediction_alone(random):
    a, noise = random.normal(size=(2, 2000))
    model = trained(pl.DataFrame({"a": a, "b": a + 0.2 * noise, "y": noise}))
    found = drift(model, pl.DataFrame({"a": a, "b": random.permutation(a)}))
    assert (found.drifted, found.prediction.drifted, found.notes[0].code) == ([], True, "drift")


def test_every_form_of_rows_gets_the_same_answer_and_a_scored_file_a_warning(each_api, random):
    model = each_api.train_file(mixed(random, 1000).write_csv().encode())
    path, fresh = f"/models/{model['id']}", mixed(random, 200).drop("y")
    moved = fresh.with_columns(col("area") * 1.5)
    answer = ok(each_api.http.post(f"{path}/drift", content=moved.write_csv()))
    assert answer["drifted"] == ["area"]
    dataset = each_api.post("/datasets", {"data": moved.to_dicts()})
    for rows in ({"data": moved.to_dicts()}, {"X": moved.rows()}, {"dataset_id": dataset["id"]}):
        assert each_api.post(f"{path}/drift", rows) == answer

    def told(table):
        scored = each_api.http.post(f"{path}/predict", content=table.write_csv())
        return notes({"notes": json.loads(scored.headers["Gradserve-Notes"])}).get("drift")

    assert told(fresh) is None
    assert told(moved) == answer["notes"][0]
    assert told(moved)["severity"] == "warning"
    refused(each_api.http.post(f"{path}/drift", content="rooms\n1\n"), 422, "'area'")


def test_odd_models_and_rows_get_an_answer(api):
    data = {"x": [1, 2, 3, 4], "y": [2, 4, 5, 9]}
    for options in ({"features": []}, {"log": ["x", "y"]}, {"missing": "error"}):
        path = f"/models/{api.train(data, **options)['id']}/drift"
        for x in ([None], [1e308, 1e308], [-1e308, 0]):
            assert api.post(path, {"data": {"x": x}})["rows"] == len(x)
        refused(api.http.post(path, json={"data": {"x": []}}), 422)
