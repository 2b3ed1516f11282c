"""From columns to terms, as a user meets it."""

import numpy as np
import pytest
from pytest import approx

from tests.harness.server import notes, refused
from tests.harness.tables import B, columns, estimates, problem, with_ones

REGIONS = {"region": ["west", "east", "west", "east"], "y": [20, 10, 20, 10]}


def test_a_row_with_no_target_is_dropped_and_counted(api):
    model = api.train({"x": [*B["x"], 6], "y": [*B["y"], None]})
    assert estimates(model) == approx([2.2, 0.6])
    assert "1 of 6" in notes(model)["rows_dropped"]["message"]
    assert api.predict(model, x="")["prediction"] == approx(4)  # the mean of the rows in use


def test_a_level_seen_only_in_dropped_rows_is_unseen(api):
    model = api.train({"region": [*REGIONS["region"], "central"], "y": [*REGIONS["y"], None]})
    assert model["coefficients"] == approx({"region=west": 10})
    refused(api.http.get(f"/models/{model['id']}/predict?region=central"), 422, "central")


def test_blanks_are_filled_dropped_or_refused(api):
    data = {"x": [*B["x"], None], "y": [*B["y"], 10]}
    filled = api.train(data)
    assert estimates(filled) == approx([3.2, 0.6])
    assert notes(filled)["blanks_filled"]["columns"] == ["x"]
    assert estimates(api.train(data, missing="drop")) == approx([2.2, 0.6])
    refused(
        api.http.post("/train", json={"data": data, "target": "y", "missing": "error"}), 422, "x"
    )


def test_a_blank_category_is_a_level(api):
    model = api.train({"region": [*REGIONS["region"], None], "y": [*REGIONS["y"], 50]})
    assert model["coefficients"] == approx({"region=west": 10, "region=(blank)": 40})
    assert api.predict(model, region="")["prediction"] == approx(50)


def test_na_is_a_country(api):
    model = api.train_file(b"country,y\nNA,10\nNA,10\nZA,20\nZA,20\n")
    assert model["coefficients"] == approx({"country=ZA": 10})
    assert api.predict(model, country="NA")["prediction"] == approx(10)


def test_with_no_intercept_the_first_category_keeps_every_level(api):
    data = {**REGIONS, "new": [True, True, False, False], "y": [21, 11, 20, 10]}
    model = api.train(data, fit_intercept=False)
    assert model["coefficients"] == approx({"region=east": 10, "region=west": 20, "new=true": 1})
    assert api.predict(model, region="east", new="TRUE")["prediction"] == approx(11)


def test_numbers_as_categories_sort_as_numbers(api):
    model = api.train({"size": [10, 9, 10, 9, 2.5], "y": [5, 3, 5, 3, 1]}, categorical=["size"])
    assert model["coefficients"] == approx({"size=9": 2, "size=10": 4})
    for spelling in ("9", "9.0", "09"):
        assert api.predict(model, size=spelling)["prediction"] == approx(3)


def test_a_date_is_a_trend_in_days_and_its_parts_are_categories(api):
    days = np.arange("2024-01-01", "2024-01-29", dtype="datetime64[D]")  # from a Monday
    y = 2 * np.arange(28) + 5 * (np.arange(28) % 7 == 5)
    model = api.train(
        {"on": days.astype(str).tolist(), "y": y.tolist()}, date_parts={"on": ["weekday"]}
    )
    assert (model["coefficients"]["on"], model["coefficients"]["weekday(on)=6"]) == approx((2, 5))
    assert api.predict(model, on="2024-02-03T12:00:00")["prediction"] == approx(2 * 33.5 + 5)


@pytest.mark.parametrize(
    ("name", "values", "code"),
    [
        ("customer_id", [7, 3, 9, 1, 4], "id_column"),
        ("OrderID", [7, 3, 9, 1, 4], "id_column"),
        ("comment", list("abcde"), "nearly_unique"),
        ("", [0, 1, 2, 5, 6], "row_index"),
        ("empty", [None] * 5, "empty"),
    ],
)
def test_useless_columns_are_left_out_with_a_note(api, name, values, code):
    model = api.train({name: values, **B})
    assert model["features"] == ["x"]
    assert code in notes(model)


@pytest.mark.parametrize(
    "name", ["paid", "grid", "humidity", "index", "number of rooms", "^a.*$", "*"]
)
def test_ordinary_names_are_features(api, name):
    data = {name: [10, 20, 30, 40, 50], f"{name}$": list("aabbb"), "y": [*B["y"][:4], None]}
    model = api.train(data, categorical=[f"{name}$"])
    assert model["features"] == [name, f"{name}$"]
    assert api.predict(model, **{name: "10", f"{name}$": "a"})["prediction"] == approx(2.75)


def test_naming_a_column_keeps_it(api):
    assert api.train({"id": B["x"], "y": B["y"]}, features=["id"])["coefficients"] == approx(
        {"id": 0.6}
    )


def test_transforms_equal_the_columns_built_by_hand(api):
    x, y = problem(3, 90, 3)
    a, b, area = x[:, 0], x[:, 1], np.exp(x[:, 2] / x[:, 2].std())
    g, h = np.arange(90) % 3, np.arange(90) % 2
    terms = {"a": a, "a^2": a**2, "a^3": a**3, "b": b, "log(area)": np.log(area)}
    terms |= {"g=q": g == 1, "g=r": g == 2, "h=v": h, "b:log(area)": b * np.log(area)}
    terms |= {"g=q:b": (g == 1) * b, "g=r:b": (g == 2) * b}
    terms |= {"g=q:h=v": (g == 1) * h, "g=r:h=v": (g == 2) * h}
    design = with_ones(np.column_stack(list(terms.values())))
    expected = np.linalg.lstsq(design, y)[0]
    data = {
        "a": a,
        "b": b,
        "area": area,
        "g": np.array(list("pqr"))[g],
        "h": np.array(list("uv"))[h],
    }
    data = columns(np.empty((90, 0)), np.exp(y), **data)
    products = [["b", "area"], ["g", "b"], ["g", "h"]]

    model = api.train(data, polynomial={"a": 3}, log=["area", "y"], interactions=products)

    answer = api.post(f"/models/{model['id']}/predict", {"data": data}, _explain=True)
    sums = [answer["baseline"] + sum(row.values()) for row in answer["contributions"]]
    assert list(model["coefficients"]) == list(terms)
    assert estimates(model) == approx(expected)
    assert answer["predictions"] == approx(np.exp(design @ expected))
    assert sums == approx(design @ expected)
    assert answer["baseline"] == approx(y.mean())


def test_a_thousand_levels_give_their_group_means(api):
    level = np.arange(20_000) % 1000
    y = np.random.default_rng(0).normal(size=20_000)
    means = np.bincount(level, y) / 20
    model = api.train({"g": [f"g{i:03}" for i in level], "y": y.tolist()})
    assert estimates(model) == approx([means[0], *(means[1:] - means[0])])


@pytest.mark.parametrize("seed", range(4))
def test_predictions_do_not_depend_on_row_or_column_order(api, seed):
    random = np.random.default_rng(seed)
    x, y = problem(seed, 60, 3)
    data = columns(x, y, g=random.choice(list("abc"), 60), sum=x[:, 0] + x[:, 1])
    data["x3"][5] = data["g"][7] = None
    rows = random.permutation(60)
    shuffled = {name: [data[name][i] for i in rows] for name in random.permutation(list(data))}
    first, second = (
        api.post(f"/models/{api.train(table)['id']}/predict", {"data": data})["predictions"]
        for table in (data, shuffled)
    )
    assert first == approx(second, rel=1e-10)


WIDE = {"code": [f"c{i % 3000}" for i in range(9000)], "x": [*range(9000)], "y": [*range(9000)]}


@pytest.mark.parametrize(
    ("data", "options", "code", "word"),
    [
        (B, {"target": "y1"}, "unknown_column", "'y'"),
        (B, {"features": ["x", "y"]}, "not_a_feature", "'y'"),
        (B, {"features": ["x", "x"]}, "repeated_column", "'x'"),
        (B, {"features": [], "log": ["x"]}, "not_a_feature", "'x'"),
        (B, {"date_parts": {"x": ["month"]}}, "wrong_column_type", "date"),
        (B, {"init": {"coefficients": {"z": 1}}}, "unknown_term", "'z'"),
        (B, {"polynomial": {"x": 5}}, "more_terms_than_rows", "penalty"),
        (REGIONS, {"target": "region", "family": "gaussian"}, "wrong_column_type", "'region'"),
        ({**B, "x^2": [1, 0, 0, 1, 1]}, {"polynomial": {"x": 2}}, "ambiguous_term", "'x^2'"),
        ({**B, "w": [1, 1, 1, 1, -2]}, {"weights": "w"}, "negative_weight", "-2"),
        ({**B, "w": [0] * 5}, {"weights": "w"}, "no_rows", "'w'"),
        ({**B, "x": [0, 1, 2, 3, 4]}, {"log": ["x"]}, "log_domain", "'x'"),
        ({**B, "x": [1e200, 1, 2, 3, 4]}, {}, "extreme_values", "'x'"),
        ({**B, "x": [1, 2, "12 approx", 4, 5]}, {}, "unreadable_column", "12 approx"),
        (B, {"penalty": {}, "cv_folds": 6}, "too_few_rows", "cv_folds"),
        (WIDE, {"interactions": [["code", "x"]]}, "too_many_terms", "'code'"),
    ],
)
def test_what_the_columns_show_is_refused_at_once(api, data, options, code, word):
    before = api.get("/datasets", limit=1)["items"]
    response = api.http.post("/train", json={"data": data, "target": "y", **options})
    assert refused(response, 422, word) == code
    assert api.get("/datasets", limit=1)["items"] == before


def test_an_unreadable_column_spoils_only_the_models_that_use_it(api):
    data = {**B, "size": [1, 2, "12 approx", 4, 5]}
    assert estimates(api.train(data, exclude=["size"])) == approx([2.2, 0.6])
