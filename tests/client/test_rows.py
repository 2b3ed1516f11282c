"""Every form that rows may take, there and back."""

import gzip
import io
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from gradserve import Client, GradserveWarning, Problem
from tests.harness.tables import B

CSV = b"x,y\n1,2\n2,4\n3,5\n4,4\n5,5\n"  # the table B
X, Y = np.array(B["x"])[:, None], np.array(B["y"])


@pytest.fixture(scope="module")
def line(api):
    return api.train(B)["id"]


@pytest.mark.parametrize(
    ("rows", "target"),
    [
        (pl.LazyFrame(B), "y"),
        (pd.DataFrame({"x": B["x"]}), pd.Series(B["y"], name="price")),
        (pd.Series(B["x"], name="x"), pd.Series(B["y"])),
        (pd.DataFrame(np.column_stack([X, Y])), 1),
        (pd.DataFrame(B).astype(str), "y"),
        (X, Y),
        (X.tolist(), B["y"]),
        ({"x": X[:, 0], "y": pd.Series(Y)}, "y"),
        (pd.DataFrame(B).to_dict("records"), "y"),
        (io.BytesIO(CSV), "y"),
        (gzip.GzipFile(fileobj=io.BytesIO(gzip.compress(CSV))), "y"),
    ],
)
def test_any_form_trains_the_same_line(client, rows, target):
    model = client.train(rows, target)
    assert [model.intercept, *model.coefficients.values()] == pytest.approx([2.2, 0.6])


def test_a_path_and_a_stored_dataset_train_it_too(client, tmp_path):
    (path := tmp_path / "b.csv").write_bytes(CSV.replace(b",", b"|"))
    dataset = client.datasets.upload(path, separator="|")
    assert dataset.name == "b.csv"
    for rows in (path, str(path), dataset):
        assert client.train(rows, "y", exclude=[]).coefficients == pytest.approx({"x": 0.6})


def test_a_pandas_frame_keeps_its_index(client, line):
    frame = pd.DataFrame({"x": [3, 1], "prediction": ["a", "b"]}, index=pd.Index([7, 7], name="k"))
    answer = client.predict(line, frame)
    pd.testing.assert_frame_equal(answer, pd.DataFrame({"prediction": [4, 2.8]}, frame.index))
    answer.iloc[0, 0] = 0  # it is the caller's own


@pytest.mark.parametrize(
    ("rows", "kind", "columns"),
    [
        (pl.DataFrame({"x": [3]}), pl.DataFrame, lambda answer: answer.row(0, named=True)),
        (io.BytesIO(b"x\n3\n"), pl.DataFrame, lambda answer: answer.row(0, named=True)),
        (np.array([[3.0]]), np.ndarray, lambda a: {name: a[name][0] for name in a.dtype.names}),
        ([{"x": 3}], list, lambda answer: answer[0]),
        ([[3]], list, lambda answer: answer[0]),
        ({"x": [3]}, dict, lambda answer: {name: v[0] for name, v in answer.items()}),
        ({"x": 3}, dict, lambda answer: answer),
    ],
)
def test_the_answer_has_the_form_of_the_rows(client, line, rows, kind, columns):
    answer = client.predict(line, rows, interval=0.95, explain=True)
    margin = 3.182446305 * (0.8 * 1.2) ** 0.5  # t(3) × √(s²(1 + 1/n))
    limits = {"prediction": 4, "lower": 4 - margin, "upper": 4 + margin}
    assert type(answer) is kind
    assert columns(answer) == pytest.approx(limits | {"baseline": 4, "contribution:x": 0})


def test_a_frame_of_several_pieces_comes_back_in_order(client, line):
    x = np.random.default_rng(0).uniform(1, 5, 30_000)
    wide = pl.DataFrame({"x": x} | {f"other{n}": x for n in range(200)})
    np.testing.assert_allclose(client.predict(line, wide)["prediction"], 2.2 + 0.6 * x)


def test_pandas_types_arrive_as_they_are(client):
    frame = pd.DataFrame(
        {
            "exact": [0.1 + 0.2, np.nan],
            "count": pd.array([3, None], "Int64"),
            "flag": pd.array([True, None], "boolean"),
            "zip": pd.Categorical([2134, None]),
            "code": pd.Categorical(["007", None]),
            "town": ["NA", None],
            "store": ["12", None],
            "tags": [np.array([1, 2]), None],
            "at": pd.to_datetime(["2024-03-01 01:30", None]).tz_localize("Europe/Paris"),
            "day": [date(2024, 3, 1), None],
            "month": pd.PeriodIndex(["2024-03", None], freq="M"),
            "took": pd.to_timedelta([90, None], "s"),
            "cost": [Decimal("1.25"), None],
            "mixed": [1, np.float64(2.5)],
            5: np.array([1, 2], np.float16),
        }
    )
    first, second = client.datasets.rows(client.datasets.upload(frame))
    assert first == {
        "exact": 0.1 + 0.2,
        "count": 3,
        "flag": "true",
        "zip": "2134",
        "code": "007",
        "town": "NA",
        "store": "12",
        "tags": "[1 2]",
        "at": "2024-03-01T00:30:00",
        "day": "2024-03-01",
        "month": "2024-03-01",
        "took": 90,
        "cost": 1.25,
        "mixed": 1,
        "5": 1,
    }
    assert {name: value for name, value in second.items() if value} == {"mixed": 2.5, "5": 2}


def test_a_categorical_of_numbers_is_a_category_in_training_and_prediction(client):
    frame = pd.DataFrame({"store": pd.Categorical([1.0, 2, 3] * 4), "y": [5, 9, 6] * 4})
    model = client.train(frame, "y")
    for rows in (frame[:3], frame[:3].astype(float), {"store": [1, 2, 3]}):
        assert list(client.predict(model, rows)["prediction"]) == pytest.approx([5, 9, 6])


@pytest.mark.parametrize("level", ["Yes", "Zone 1", "1st Class", "Q3", "Covid-19"])
def test_a_categorical_of_words_matches_other_spellings(client, level):
    levels = [level, level, level.lower(), "other"] * 3
    model = client.train(pd.DataFrame({"x": pd.Categorical(levels), "y": [5, 5, 5, 9] * 3}), "y")
    assert len(model.coefficients) == 1
    assert client.predict(model, {"x": level.upper()})["prediction"] == pytest.approx(5)


def test_a_categorical_is_never_read_as_numbers_or_dates(client):
    forms = ("{}", "-{}.5", "{}%", "US${}", "USD {}", "kr. {}", "{} beds", "{}:30", "2024-0{}")
    forms += ("March {}, 2024", "Jan-2{}", "Q{} 2024", "Q{}2024", "({})")
    text = pl.DataFrame({form: [form.format(1), form.format(2), "NA", "NA"] for form in forms})
    for rows, is_category in ((text, False), (text.cast(pl.Categorical), True)):
        for column in client.datasets.upload(rows).columns:
            assert (column.type == "category") == is_category, column.name


@pytest.mark.parametrize(("last", "rows"), [((15, 20), 5), ((6, 7), 6)])
def test_a_frames_total_is_left_out_only_if_it_adds_up_as_in_any_format(api, line, last, rows):
    columns = {"firm": [*"aabbc", "Total"], "x": [*B["x"], last[0]], "y": [*B["y"], last[1]]}
    frame, told = pl.DataFrame(columns), []
    frame.write_parquet(parquet := io.BytesIO())
    with Client(api.url, on_note=told.append) as client:
        for form in (frame, pd.DataFrame(columns), columns, io.BytesIO(parquet.getvalue())):
            assert client.train(form, "y", features=["x"]).metrics.rows == rows
        for form in (frame, columns, frame.to_dicts(), io.BytesIO(parquet.getvalue())):
            assert client.evaluate(line, form).rows == rows
        assert client.drift(line, frame).rows == rows
        assert client.evaluate(line, frame, keep_totals=True).rows == 6
    assert sum(note.code == "total_rows" for note in told) == 9 * (6 - rows)


def test_a_total_that_is_left_out_is_a_warning(api, line):
    frame = pl.DataFrame({"firm": [*"aabbc", "Total"], "x": [*B["x"], 15], "y": [*B["y"], 20]})
    with Client(api.url) as client, pytest.warns(GradserveWarning, match="row 6"):
        client.evaluate(line, frame)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pl.LazyFrame])
def test_every_row_of_a_frame_is_predicted_though_it_looks_like_a_total(client, line, kind):
    rows = kind({"firm": ["a", "b", "Total"], "x": [1.0, 2, 3]})
    assert list(client.predict(line, rows)["prediction"]) == pytest.approx([2.8, 3.4, 4])


def test_records_may_hold_pythons_and_pandas_values(client):
    records = [
        {"x": np.float32(0.5), "at": datetime(2024, 3, 1, 12), "town": "NaN"},
        {"x": np.nan, "at": pd.NaT, "town": "Ayr"},
        {"x": pd.NA, "at": np.datetime64("2024-03-02", "ns"), "town": "Ayr"},
    ]
    assert client.datasets.rows(client.datasets.upload(records)) == [
        {"x": 0.5, "at": "2024-03-01T12:00:00", "town": "NaN"},
        {"x": None, "at": None, "town": "Ayr"},
        {"x": None, "at": "2024-03-02T00:00:00", "town": "Ayr"},
    ]


@pytest.mark.parametrize("rows", [[{"x": np.inf}], pd.DataFrame({"x": [np.inf]})])
def test_infinity_is_never_taken_for_a_blank(client, line, rows):
    with pytest.raises(Problem, match="'x'"):
        client.predict(line, rows)


@pytest.mark.parametrize(
    ("rows", "target", "code"),
    [
        (X, Y[:3], "bad_arrays"),
        (np.ones((5, 2, 2)), Y, "bad_arrays"),
        (pd.DataFrame(X), pd.Series(Y)[::-1], "bad_arrays"),
        (B, Y, "bad_arrays"),
        (pd.DataFrame([[1, 2, 3]], columns=["a", "a", "y"]), "y", "duplicate_column"),
    ],
)
def test_rows_that_do_not_line_up_are_refused(client, rows, target, code):
    with pytest.raises(Problem) as refusal:
        client.train(rows, target)
    assert refusal.value.code == code


def test_a_file_is_scored_to_a_file_and_a_refusal_writes_nothing(client, line, tmp_path):
    client.score_file(line, io.BytesIO(b"id,x\n007,3\n"), output := tmp_path / "scored.csv")
    with pytest.raises(Problem):
        client.score_file(line, io.BytesIO(b"id,z\n007,3\n"), output)
    header, row = output.read_text().split()
    assert (header, row[:6], float(row[6:])) == ("id,x,prediction", "007,3,", pytest.approx(4))
