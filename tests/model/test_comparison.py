import numpy as np
import polars as pl
import pytest
from scipy.stats import ttest_rel

from gradserve.model.comparison import comparison_of, pairs_of
from tests.harness.fits import fitted
from tests.harness.server import ok, refused
from tests.harness.sources import days, patients
from tests.harness.tables import B


def plain(random, rows, later=False):
    a, b, noise = random.normal(size=(3, rows))
    return pl.DataFrame({"a": a, "b": b, "y": a + 0.5 * b + noise})


def coverage(source, features, rows, trials, seed=0):
    """How often the 95% limits hold the difference in RMSE, and that in MAE."""
    random = np.random.default_rng(seed)
    table = source(random, 1000).to_dict()
    models = [fitted(table, features=own).model for own in features]

    def compared(rows):
        new = source(random, rows)
        new = new.with_columns(pl.col("y") - 0.02 * (np.arange(rows) // 5 - 100) * (source is days))
        pairs = pairs_of(*models, new, new.get_column("patient_id", default=None))
        found = comparison_of("m", pairs, 0.95, independent=source is plain)
        return found.rmse_difference, found.mae_difference

    truths = [difference.estimate for difference in compared(200_000)]
    held = [
        [own.lower <= truth <= own.upper for own, truth in zip(compared(rows), truths, strict=True)]
        for _ in range(trials)
    ]
    return np.mean(held, axis=0)


@pytest.mark.parametrize(
    ("source", "features", "rows"),
    [
        (plain, (["a", "b"], ["a"]), 100),
        (patients, (["age", "dose"], ["dose"]), 500),
        (days, (["weather", "price"], ["price"]), 1000),
    ],
)
def test_the_limits_hold_the_true_difference_as_often_as_they_say(source, features, rows):
    assert coverage(source, features, rows, trials=200) == pytest.approx([0.95] * 2, abs=0.045)


def test_the_difference_agrees_with_scipy_however_the_rows_come(api):
    random = np.random.default_rng(0)
    old, new = plain(random, 500), plain(random, 400)
    full, part = (api.train(old.to_dicts(), features=own) for own in (["a", "b"], ["a"]))
    misses = [
        abs(new["y"] - m["intercept"] - sum(new[n] * c for n, c in m["coefficients"].items()))
        for m in (full, part)
    ]
    rmse, limits = (
        [(m**2).mean() ** 0.5 for m in misses],
        ttest_rel(*misses).confidence_interval(0.9),
    )
    path = f"/models/{full['id']}/evaluate?compare={part['id']}&level=0.9"
    dataset = api.post("/datasets", {"data": new.to_dicts()})
    for rows in (
        {"content": new.write_csv()},
        {"json": {"data": new.to_dicts()}},
        {"json": {"X": new.drop("y").rows(), "y": new["y"].to_list()}},
        {"json": {"dataset_id": dataset["id"]}},
    ):
        answer = ok(api.http.post(path, **rows))
        other = answer["comparison"]
        assert [answer["rmse"], other["rmse"]] == pytest.approx(rmse)
        assert other["rmse_difference"]["estimate"] == pytest.approx(rmse[0] - rmse[1])
        assert [other["mae_difference"][end] for end in ("lower", "upper")] == pytest.approx(
            [*limits]
        )
        assert (other["model_id"], other["verdict"]) == (part["id"], "better")
    reverse = api.post(f"/models/{part['id']}/evaluate", rows["json"], compare=full["id"])
    assert reverse["comparison"]["verdict"] == "worse"


def test_rows_of_one_group_count_as_one_however_they_come(api):
    random = np.random.default_rng(0)
    old, new = patients(random, 500).to_dicts(), patients(random, 500)
    full, part = (api.train(old, features=own)["id"] for own in (["age", "dose"], ["dose"]))
    dataset = api.post("/datasets", {"data": new.to_dicts()})

    def width(**rows):
        answer = ok(api.http.post(f"/models/{full}/evaluate?compare={part}", **rows))
        return (gap := answer["comparison"]["mae_difference"])["upper"] - gap["lower"]

    once = width(json={"dataset_id": dataset["id"]})
    assert width(content=pl.concat([new] * 4).write_csv()) == pytest.approx(once)
    assert width(json={"data": new.to_dicts() * 4}) == pytest.approx(once)
    assert width(content=new.drop("patient_id").write_csv()) > 0


def test_a_model_and_itself_or_one_row_show_no_difference(api):
    line, mean = api.train(B)["id"], api.train(B, features=[])["id"]
    path = f"/models/{line}/evaluate"
    same = api.post(path, {"data": B}, compare=line)["comparison"]
    assert same["rmse_difference"] == {"estimate": 0, "lower": 0, "upper": 0}
    one = api.post(path, {"data": [{"x": 5, "y": 5}]}, compare=mean)["comparison"]
    assert one["mae_difference"] == {"estimate": pytest.approx(-0.8), "lower": None, "upper": None}
    assert same["verdict"] == one["verdict"] == "unclear"


def test_models_that_cannot_be_compared_are_refused(api):
    path, body = f"/models/{api.train(B)['id']}/evaluate?compare=", {"json": {"data": B}}
    refused(api.http.post(path + api.train(B, "x")["id"], **body), 422, "'x'", "'y'")
    refused(api.http.post(path + api.train({"z": B["x"], "y": B["y"]})["id"], **body), 422, "'z'")
    refused(api.http.post(path + "absent", **body), 404, "'absent'")
