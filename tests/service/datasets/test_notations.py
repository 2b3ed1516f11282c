"""Appended, imported and scored rows that are written otherwise than the dataset's."""

import io
from datetime import timedelta

import polars as pl
import pytest
from pytest import approx

from tests.harness.server import Server, notes, ok, refused

PERCENT, TIMES = "10% 20% 40%", "0:05 8:15 10:30"
DAY_FIRST = "31/01/2024 01/02/2024 15/02/2024"
MILLISECONDS = "1706659200000 1706745600000 1706832000000"

DISAGREEING = [
    (PERCENT, "15", "no % sign"),
    (PERCENT, "0.5 12.5", "no % sign"),
    ("60% 70% 90%", "1", "no % sign"),
    ("2% 20% 950%", "15", "no % sign"),
    ("1.5% 2% 4%", "0.75", "no % sign"),
    (PERCENT, "15% 0.2", "mixes percentages"),
    (PERCENT, "$15", "'%', '$'"),
    (PERCENT, "15kg", "'%', 'kg'"),
    ("10 20 40", "15%", "plain numbers"),
    ("$10 $20 $40", "15%", "'$', '%'"),
    ("$10 $20 $40", "15kg", "'$', 'kg'"),
    ("1kg 2kg 4kg", "$3", "'$', 'kg'"),
    ("1kg 2kg 4kg", "300%", "'%', 'kg'"),
    (TIMES, "9 11", "holds times"),
    (TIMES, "630", "holds times"),
    (TIMES, "37800000", "holds times"),
    (TIMES, "9:00 37800", "holds times"),
    (DAY_FIRST, "02/20/2024", "day first"),
    (MILLISECONDS, "1706918400", "not a date"),
]
AGREEING = [
    (PERCENT, "15% 0", [0.15, 0]),
    (PERCENT, "950%", [9.5]),
    (PERCENT, "0.15 0.02 0.5", [0.15, 0.02, 0.5]),
    (PERCENT, "0,15", [0.15]),
    ("0% 20% 100%", "0.5 1", [0.5, 1]),
    ("80% 120% 250%", "1 3", [1, 3]),
    ("0.1 0.2 0.4", "15% 1%", [0.15, 0.01]),
    ("10 20 40", "0.15 1500", [0.15, 1500]),
    ("$10 $20 $40", "1500", [1500]),
    (TIMES, "0:01 0", [60, 0]),
    (TIMES, "600 36000", [600, 36000]),
]


def table(cells):
    return "x;y\n" + "".join(f"{cell};{n * n}\n" for n, cell in enumerate(cells.split()))


def append(api, old, new, **params):
    dataset = ok(api.http.post("/datasets", content=table(old), params=params))
    return api.http.post("/datasets", content=new, params={"append_to": dataset["id"]})


def score(api, old, new):
    model = api.train_file(table(old).encode())
    return api.http.post(f"/models/{model['id']}/predict", files={"file": table(new).encode()})


def values(api, dataset):
    return [row["x"] for row in api.get(f"/datasets/{dataset['id']}/rows")["rows"]]


def parquet(*cells):
    pl.DataFrame({"x": cells, "y": 1}).write_parquet(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(("old", "new", "cause"), DISAGREEING)
def test_what_may_mean_something_else_is_refused_with_the_cause(api, old, new, cause):
    assert refused(append(api, old, table(new)), 422, "'x'", cause) == "column_retyped"
    assert refused(score(api, old, new), 422, "'x'", cause) == "unreadable_cell"


@pytest.mark.parametrize(("old", "new", "meant"), AGREEING)
def test_what_has_one_likely_meaning_is_read(api, old, new, meant):
    assert values(api, ok(append(api, old, table(new))))[3:] == meant
    assert score(api, old, new).is_success


def test_typed_numbers_are_held_to_the_same_scale(api):
    refused(append(api, PERCENT, parquet(15)), 422, "'15' in row 1", "no % sign")
    refused(append(api, TIMES, b'[{"x": 630, "y": 1}]'), 422, "'630' in record 1")
    fractions = ok(append(api, PERCENT, parquet(0.15)))
    assert values(api, fractions)[3] == 0.15 and "same_scale" in notes(fractions)
    assert values(api, ok(append(api, TIMES, parquet(timedelta(hours=9)))))[3] == 9 * 3600


def test_a_given_type_or_format_lets_no_other_writing_in(api):
    refused(append(api, "1 2 4", table("2:30"), types="x:number"), 422, "'2:30'")
    flipped = table("01/02/2024 01/20/2024")
    refused(append(api, DAY_FIRST, flipped, date_format="%d/%m/%Y"), 422, "'01/20/2024'")


def test_date_format_lets_the_order_change_for_good(api):
    old = ok(api.http.post("/datasets", content=table(DAY_FIRST)))
    params = {"append_to": old["id"], "date_format": "%m/%d/%Y"}
    new = ok(api.http.post("/datasets", content=table("02/20/2024"), params=params))
    last = api.http.post("/datasets", content=table("03/04/2024"), params={"append_to": new["id"]})
    assert values(api, ok(last))[3:] == ["2024-02-20", "2024-03-04"]


def test_a_query_has_plain_numbers_as_they_are_and_no_other_sign(api):
    model = api.train_file(b"x,y\n10%,1\n20%,2\n40%,4\n")
    assert api.predict(model, x="3")["prediction"] == approx(30)
    refused(api.http.get(f"/models/{model['id']}/predict?x=$3"), 422, "'$3'")


@pytest.mark.parametrize(
    ("old", "new", "is_alike"),
    [
        (PERCENT, "15 25", False),
        ("10 20 40", "15% 25%", False),
        (TIMES, "9 11", False),
        ("1 2 4", "1:30 2:45", False),
        ("$1 $2 $4", "€1 €2", False),
        (PERCENT, "0.15 0.25", True),
        ("$1 $2 $4", "100 200", True),
    ],
)
def test_a_stored_dataset_is_held_to_a_models_writing(api, old, new, is_alike):
    model = api.train_file(table(old).encode())
    rows = {"dataset_id": ok(api.http.post("/datasets", content=table(new)))["id"]}
    for route in ("evaluate", "retrain"):
        answer = api.http.post(f"/models/{model['id']}/{route}", json=rows)
        assert answer.is_success if is_alike else refused(answer, 422, "'x'", "Convert it")


def test_the_files_of_an_import_are_held_to_each_other(tmp_path):
    pairs = [("15 25", PERCENT), (TIMES, "9 11"), ("$1 $2", "1kg 2kg"), ("0.15 0.3", PERCENT)]
    for number, pair in enumerate(pairs):
        (folder := tmp_path / "in" / str(number)).mkdir(parents=True)
        for name, cells in zip("ab", pair, strict=True):
            (folder / f"{name}.csv").write_text(table(cells))
    with Server(tmp_path, import_url=tmp_path / "in") as server:
        *clashing, sound = (
            server.post("/datasets", {"path": f"{number}/"}, wait=60) for number in range(4)
        )
        for dataset, cause in zip(clashing, ("no % sign", "holds times", "'$', 'kg'"), strict=True):
            assert cause in dataset["columns"][0]["problem"]
        assert values(server, sound) == [0.15, 0.3, 0.1, 0.2, 0.4]
